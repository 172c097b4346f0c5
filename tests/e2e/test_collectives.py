"""Every collective on every back end: right when healthy, caught and traced when not."""

import itertools

import pytest

from harness import Simulator, machine

REDUCING = ["allreduce", "reducescatter", "reduce"]
MOVING = ["allgather", "broadcast", "alltoall", "sendrecv", "gather", "scatter"]
COLLECTIVES = REDUCING + MOVING
ROOTED = {"reduce", "broadcast", "gather", "scatter"}
WITH_SHARES = {"allgather", "reducescatter", "alltoall", "gather", "scatter"}
SIZES = {
    **{f"{sign}int{bits}": bits // 8 for bits in (8, 16, 32, 64) for sign in ("", "u")},
    **{"float16": 2, "bfloat16": 2, "float32": 4, "float64": 8, "f8e4m3": 1, "f8e5m2": 1},
}
OPS = ["sum", "prod", "min", "max", "avg"]
BACK_ENDS = ["mpi", "nccl", "hccl", "mpi-cuda"]
BEFORE_ALLTOALL = 22705
EXTENDED = machine.BUILD / "ddpbench_extended"  # see tests/extended


def run(ddpbench, backend, options, ranks, fault=None, nccl_version=None, program=machine.PROGRAM):
    if backend in ("mpi", "messages"):
        settings = {"fault": fault}
    elif backend == "mpi-cuda":
        settings = {"fault": fault, "cuda_aware": True, "sim": Simulator(ranks)}
    elif backend == "hccl":
        settings = {"sim": Simulator(gpus=0, gaudis=8, fault=fault)}
    else:
        settings = {"sim": Simulator(ranks, fault, nccl_version=nccl_version)}
    options = f"--backend {backend} {options}"
    return ddpbench.run(options, ranks=ranks, timeout=240, program=program, **settings)


def is_offered(backend, collective, dtype, op, in_place):
    """What each library has, from its documentation."""
    if backend.startswith("mpi"):
        if machine.compares_wrongly(dtype, op):
            return False
        lacking = {"f8e4m3", "f8e5m2"} | ({"float16", "bfloat16"} if backend != "mpi" else set())
        return op is None or (op != "avg" and dtype not in lacking)
    if in_place and collective in ("alltoall", "sendrecv"):
        return False
    if backend == "nccl":
        return dtype not in ("int16", "uint16")
    five = ("int32", "uint32", "float16", "bfloat16", "float32")
    return dtype in five and op in (None, "sum", "min", "max")


def bus_factor(collective, ranks):
    shares = (ranks - 1) / ranks
    return 2 * shares if collective == "allreduce" else shares if collective in WITH_SHARES else 1


def assert_follows_the_formulas(row, ranks):
    shares = ranks if row["collective"] in WITH_SHARES else 1
    assert row["bytes"] == row["count"] * SIZES[row["dtype"]] * shares
    assert row["algbw_gb_s"] == pytest.approx(row["bytes"] / row["time_us"] / 1e3)
    factor = bus_factor(row["collective"], ranks)
    assert row["busbw_gb_s"] == pytest.approx(row["algbw_gb_s"] * factor)
    assert row["verified_iterations"] == row["iterations"] > 0


@pytest.mark.parametrize("ranks", [1, 2, 3, 4, 7])
@pytest.mark.parametrize("backend", BACK_ENDS)
@pytest.mark.portable(backend="mpi", ranks=3)
@pytest.mark.portable_cuda(backend="nccl", ranks=3)
@pytest.mark.long(ranks=3)
@pytest.mark.large(ranks=4)
@pytest.mark.large(ranks=7)
def test_the_whole_matrix_passes(ddpbench, backend, ranks):
    options = f"--tests correctness --collective all -r {ranks - 1} -e 16"
    result = run(ddpbench, backend, options, ranks)
    assert (result.exit_code, result.report["backend"]) == (0, backend)
    found = {
        (row["collective"], row["dtype"], row["op"], row["in_place"]): row for row in result.rows()
    }
    cases = [
        *itertools.product(REDUCING, SIZES, OPS, (False, True)),
        *itertools.product(MOVING, SIZES, [None], (False, True)),
    ]
    assert sorted(found, key=str) == sorted(cases, key=str)
    for case, row in found.items():
        if (backend, ranks, case[2]) == ("nccl", 1, "avg") and "bug" in (row["reason"] or ""):
            assert "f" in case[1], row  # test_nccl_versions.py has which, by version
        elif is_offered(backend, *case):
            assert (row["status"], row["wrong"]) == ("pass", 0), row
            assert row["verified_iterations"] > 0
        else:
            assert (row["status"], bool(row["reason"])) == ("skipped", True), row
        assert row["root"] == (ranks - 1 if case[0] in ROOTED else None)


@pytest.mark.parametrize(
    ("backend", "version"),
    [
        pytest.param("mpi", None, marks=pytest.mark.sanitize),
        pytest.param("nccl", BEFORE_ALLTOALL, marks=pytest.mark.sanitize),
        *((backend, None) for backend in BACK_ENDS[1:]),
    ],
)
def test_every_root_at_awkward_counts_and_the_bus_bandwidths(ddpbench, backend, version):
    if backend.startswith("mpi") and machine.is_mpich("4.0.2"):
        pytest.skip("MPICH 4.0.2 crashes in a large MPI_Reduce in place, unless the root is 0")
    options = "--tests correctness,bandwidth --collective all -r all -d float --placement both"
    options += " -o sum -b 1000 -e 100000 -f 100 -n 2 -w 1"
    result = run(ddpbench, backend, options, 3, nccl_version=version)
    assert result.exit_code == 0
    for collective in COLLECTIVES:
        rows = result.rows(test="bandwidth", collective=collective, status="pass", in_place=False)
        roots = [0, 1, 2] if collective in ROOTED else [None]
        # A share is rounded down to 16 bytes.
        sizes = [960, 99984] if collective in WITH_SHARES else [1000, 100000]
        assert [(row["root"], row["bytes"]) for row in rows] == [*itertools.product(roots, sizes)]
        in_place = result.rows(test="bandwidth", collective=collective, in_place=True)
        offered = is_offered(backend, collective, "float32", None, True)
        assert {row["status"] for row in in_place} == {"pass" if offered else "skipped"}
    for row in result.rows(test="bandwidth", status="pass"):
        assert_follows_the_formulas(row, 3)


@pytest.mark.parametrize(
    ("backend", "version"), [*((backend, None) for backend in BACK_ENDS), ("nccl", BEFORE_ALLTOALL)]
)
@pytest.mark.parametrize("fault", ["flip", "stale"])
@pytest.mark.portable(backend="mpi", fault="flip")
@pytest.mark.portable_cuda(backend="nccl", fault="flip")
def test_corruption_is_caught_in_every_collective(ddpbench, backend, version, fault):
    # Rank 1 is the root, so it receives in every collective but, on MPI, a broadcast.
    options = "--tests bandwidth -b 3K -e 3K -n 2 -w 0 -r 1 --collective all"
    result = run(ddpbench, backend, options, 3, f"{fault}:rank=1;{fault}:rank=2", version)
    assert (result.exit_code, result.failures) == (4, {"wrong-data"})
    statuses = {row["collective"]: row["status"] for row in result.rows()}
    assert statuses == dict.fromkeys(COLLECTIVES, "fail")
    assert 0 not in result.blamed("wrong-data")


@pytest.mark.parametrize("collective", COLLECTIVES[1:])
def test_a_corrupting_sender_is_named_and_not_the_rank_that_saw_it(ddpbench, collective):
    root = 2 if collective in ("broadcast", "scatter") else 0
    options = f"--tests bandwidth -b 4K -e 4K -n 2 -w 0 -r {root} --collective {collective}"
    result = run(ddpbench, "mpi", options, 4, "send-flip:rank=2")
    assert (result.exit_code, result.blamed("wrong-data")) == (4, [2])


def test_an_error_that_only_the_root_could_see_is_not_blamed_on_it(ddpbench):
    options = "--tests bandwidth -b 4K -e 4K -n 2 -w 0 --collective gather"
    result = run(ddpbench, "mpi", options, 4, "send-flip:rank=2,call=1")
    assert (result.exit_code, result.blamed("wrong-data")) == (4, [])


def test_mpi_makes_the_plain_call_of_each_collective(ddpbench):
    options = "--tests bandwidth --collective all -b 1K -e 1K -n 3 -w 1"
    result = ddpbench.run(options, ranks=2, shim=True)
    functions = "Allreduce Allgather Reduce_scatter_block Bcast Reduce Alltoall Sendrecv Gather"
    for function in [*functions.split(), "Scatter"]:
        assert result.shim[1][f"MPI_{function}"] == 4


@pytest.mark.xdist_group("gibibytes")
@pytest.mark.large
def test_mpi_splits_the_shares_of_a_call_above_a_gibibyte(ddpbench):
    options = "--tests bandwidth --collective allgather,reducescatter,alltoall,gather,scatter"
    options += " --placement in-place -r 1 -d int32 -b 1025M -e 1025M -n 1 -w 0 -T 2000"
    result = ddpbench.run(options, ranks=2, timeout=300)
    assert result.exit_code == 0
    assert len(result.rows(status="pass", bytes=1025 << 20, wrong=0)) == 5
    assert "split" in result.stdout


def test_groups_of_unequal_size_each_have_their_own_bytes(ddpbench, testbed):
    options = "--tests bandwidth --split node --collective allgather,gather -b 3K -e 3K -n 2 -r 2"
    result = ddpbench.run(options, bed=testbed(2, 3), ranks=5)
    assert result.exit_code == 0
    rows = result.rows(collective="allgather")
    assert [row["bytes"] for row in rows] == [3072, 2048]
    for row, ranks in zip(rows, (3, 2), strict=True):
        assert_follows_the_formulas(row, ranks)
    assert [row["status"] for row in result.rows(collective="gather")] == ["skipped"]


def test_an_mpi_without_cuda_is_refused_with_a_remedy(ddpbench):
    result = ddpbench.run("--backend mpi-cuda", ranks=2, sim=Simulator(2))
    assert (result.exit_code, result.rows()) == (3, [])
    [finding] = result.findings("no-device")
    assert "does not support CUDA" in finding["message"]
    assert "--with-cuda" in finding["remedy"]


@pytest.mark.sanitize
def test_mpi_cuda_runs_every_test_and_waits_for_its_kernels(ddpbench):
    sim = Simulator(3, "delay:in=cudaLaunchKernel,us=500")
    options = "--backend mpi-cuda -d float -o sum -e 1K -f 16 -n 3"
    result = ddpbench.run(options, ranks=3, sim=sim, cuda_aware=True)
    assert (result.exit_code, result.report["memory"]) == (0, "cuda")
    assert {row["test"] for row in result.rows()} == {
        "copy",
        "compute",
        "correctness",
        "barrier",
        "bandwidth",
    }
    assert len(result.report["links"]) == 6


@pytest.mark.parametrize("backend", BACK_ENDS)
def test_an_added_collective_runs_on_every_back_end(ddpbench, backend):
    """With three ranks, the middle one sends to itself."""
    options = "--tests correctness,bandwidth --collective mirror -d float -b 64K -e 64K -n 2 -w 0"
    result = run(ddpbench, backend, options, 3, program=EXTENDED)
    assert result.exit_code == 0
    assert [(row["collective"], row["in_place"], row["status"]) for row in result.rows()] == [
        ("mirror", False, "pass"),
        ("mirror", True, "skipped"),
        ("mirror", False, "pass"),
    ]


@pytest.mark.sanitize
def test_an_added_back_end_builds_what_it_lacks_from_messages(ddpbench):
    options = "--collective all -r all -d float -o sum -b 64K -e 64K -n 2 -w 0"
    result = run(ddpbench, "messages", options, 3, program=EXTENDED)
    assert (result.exit_code, result.report["backend"]) == (0, "messages")
    built = {"mirror", "alltoall", "sendrecv", "gather", "scatter"}
    for test in ("correctness", "bandwidth"):
        passed = {row["collective"] for row in result.rows(test=test, status="pass")}
        assert passed == built | {"allreduce"}
    assert result.rows(test="barrier", status="pass")

    options = f"--tests bandwidth --collective {','.join(built)} -r 1 -b 3K -e 3K -n 2 -w 0"
    result = run(ddpbench, "messages", options, 4, "flip:rank=1", program=EXTENDED)
    assert (result.exit_code, result.blamed("wrong-data")) == (4, [1])
    assert [row["status"] for row in result.rows()] == ["fail"] * len(built)
