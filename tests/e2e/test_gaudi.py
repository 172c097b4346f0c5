"""The hccl back end, on simulated Gaudis."""

import pytest

from harness import Simulator, machine
from harness.staging import after, inventory, write_tree

QUICK = "--tests bandwidth -b 64 -e 64 -w 1 -n 2"
SHORT = "-T 2 -e 4K -n 3 -d float32 -o sum"
HCCL_TYPES = {"int32", "uint32", "float16", "bfloat16", "float32"}
HABANA, ACCELERATOR_CLASS = "0x1da3", "0x120000"


def gaudis(count=4, fault=None, **settings):
    return Simulator(gpus=0, gaudis=count, fault=fault, **settings)


def visible(*lists):
    return {rank: {"HABANA_VISIBLE_MODULES": modules} for rank, modules in enumerate(lists)}


def devices(result, key):
    assert result.exit_code == 0
    return [rank["device"][key] for rank in result.report["ranks"]]


def the_failure(result, exit_code, finding_id, blamed):
    """The words of the one finding that fails the run, which speak of no other vendor."""
    [finding] = [f for f in result.report["findings"] if f["severity"] == "fail"]
    assert (result.exit_code, finding["id"], finding["ranks"]) == (exit_code, finding_id, blamed)
    assert result.report["backend"] == "hccl"
    assert finding["remedy"]
    words = f"{finding['message']} {finding['remedy']}"
    assert [word for word in ("GPU", "NCCL", "nvidia", "NVLink", "Xid") if word in words] == []
    return words


@pytest.fixture(scope="module")
def default_run(module_ddpbench):
    return module_ddpbench.run("-e 256K -f 8", sim=gaudis())


@pytest.mark.sanitize
def test_auto_picks_hccl_and_the_default_tests_pass(default_run):
    assert (default_run.exit_code, default_run.report["backend"]) == (0, "hccl")
    assert default_run.report["findings"] == []
    for test in ("correctness", "barrier", "bandwidth"):
        rows = default_run.rows(test=test, status="pass")
        assert rows
        assert all(row["verified_iterations"] >= row["iterations"] for row in rows)
    assert {link["status"] for link in default_run.report["links"]} == {"ok"}


def test_each_rank_takes_the_module_of_its_local_rank(default_run):
    assert devices(default_run, "index") == [0, 1, 2, 3]
    assert len(set(devices(default_run, "uuid"))) == len(set(devices(default_run, "bus_id"))) == 4
    assert all(bus_id.startswith("0000:") for bus_id in devices(default_run, "bus_id"))
    assert all("simulated" in name for name in devices(default_run, "name"))


def test_what_hccl_lacks_is_skipped_with_the_reason(default_run):
    rows = default_run.rows(test="correctness")
    passed = {(row["dtype"], row["op"]) for row in rows if row["status"] == "pass"}
    assert passed == {(dtype, op) for dtype in HCCL_TYPES for op in ("sum", "min", "max")}
    skipped = default_run.rows(status="skipped")
    assert len(skipped) == len(rows) - 2 * len(passed)
    for row in skipped:
        assert ("sum, min and max" if row["dtype"] in HCCL_TYPES else "bfloat16") in row["reason"]


def test_a_type_that_hccl_cannot_even_move_is_no_pass(ddpbench):
    result = ddpbench.run(f"{QUICK} --collective broadcast -d int8", ranks=2, sim=gaudis())
    assert result.exit_code == 3
    assert {(row["status"], row["reason"][:13]) for row in result.rows()} == {
        ("skipped", "HCCL has only")
    }


@pytest.mark.parametrize(
    ("lists", "expected"),
    [
        pytest.param(["2,3"] * 2, [2, 3], id="a-container's-pair"),
        pytest.param(["3", "0", "2"], [3, 0, 2], id="one-module-per-task"),
        pytest.param(["1,0", "2,3", "1,0", "2,3"], [1, 2, 0, 3], id="two-pairs"),
    ],
)
def test_visible_modules(ddpbench, default_run, lists, expected):
    result = ddpbench.run(QUICK, ranks=len(lists), sim=gaudis(), rank_env=visible(*lists))
    assert devices(result, "index") == expected
    for key in ("uuid", "bus_id"):
        assert devices(result, key) == [devices(default_run, key)[index] for index in expected]


@pytest.mark.parametrize(
    ("lists", "finding_id", "blamed"),
    [
        (["2,3"] * 3, "too-few-devices", [2]),
        (["0", "1,2", "1,3"], "duplicate-device", [1, 2]),
        (["0", "", "2"], "no-device", [1]),
        (["0", "1", "6"], "no-device", [2]),
    ],
)
def test_a_wrong_placement_stops_the_run_before_any_acquires(ddpbench, lists, finding_id, blamed):
    sim = gaudis(fault="stall:in=synDeviceAcquireByModuleId")
    result = ddpbench.run(f"{QUICK} -T 2", ranks=3, sim=sim, rank_env=visible(*lists))
    assert "HABANA_VISIBLE_MODULES" in the_failure(result, 3, finding_id, blamed)


def test_a_waiver_cannot_share_a_gaudi(ddpbench):
    result = ddpbench.run(f"{QUICK} --waive too-few-devices", ranks=2, sim=gaudis(1))
    assert (result.exit_code, result.failures) == (3, {"no-device"})
    assert "synDeviceAcquireByModuleId" in result.findings("no-device")[0]["message"]


@pytest.mark.parametrize("function", ["synInitialize", "synDeviceAcquireByModuleId"])
def test_auto_does_not_fall_back_from_a_gaudi_that_fails(ddpbench, function):
    result = ddpbench.run(QUICK, ranks=1, sim=gaudis(fault=f"error:in={function},code=26"))
    assert function in the_failure(result, 3, "no-device", [0])


def test_without_a_gaudi_only_auto_takes_host_memory(ddpbench):
    machine.require_no_gpu()
    result = ddpbench.run(QUICK, ranks=2, sim=gaudis(0))
    assert (result.exit_code, result.report["backend"]) == (0, "mpi")
    result = ddpbench.run(f"{QUICK} --backend hccl", ranks=2, sim=gaudis(0))
    assert "no Gaudi" in the_failure(result, 3, "no-device", [0, 1])


def with_files(folder, mount_point, files):
    """A wrapper under which a folder of /sys holds only these files."""
    machine.require_namespaces()
    for name, value in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{value}\n")
    script = f'mount --bind "$0" {mount_point} && exec "$@"'
    return ["unshare", "--mount", "sh", "-c", script, folder]


def test_auto_does_not_fall_back_beside_a_gaudi_without_synapse(ddpbench, tmp_path):
    machine.require_no_gpu()
    card = {"0000:19:00.0/vendor": HABANA, "0000:19:00.0/class": ACCELERATOR_CLASS}
    wrapper = with_files(tmp_path / "pci", "/sys/bus/pci/devices", card)
    result = ddpbench.run(QUICK, ranks=2, wrapper=wrapper)
    assert "libSynapse.so" in the_failure(result, 3, "no-device", [0, 1])


def test_the_driver_tells_a_modules_bus_id_before_it_is_acquired(ddpbench, tmp_path):
    slots = {}
    for index, (module, bus_id) in enumerate([(1, "0000:19:00.0"), (0, "0000:67:00.0")]):
        slots[f"accel/accel{index}/device/module_id"] = module
        slots[f"accel/accel{index}/device/pci_addr"] = bus_id
    wrapper = with_files(tmp_path / "class", "/sys/class", slots)
    result = ddpbench.run(
        QUICK, ranks=2, sim=gaudis(), rank_env=visible("0,1", "0"), wrapper=wrapper
    )
    assert "0000:67:00.0" in the_failure(result, 3, "duplicate-device", [0, 1])


def test_doctor_under_a_launcher(ddpbench):
    result = ddpbench.run("doctor", ranks=2, sim=gaudis(), rank_env=visible("3,2", "3,2"))
    assert (result.report["backend"], devices(result, "index")) == ("hccl", [3, 2])
    assert result.rows() == []


@pytest.mark.parametrize(("modules", "exit_code"), [("2,3", 0), ("2,7", 3)])
def test_doctor_alone(ddpbench, modules, exit_code):
    env = gaudis().environment() | {"HABANA_VISIBLE_MODULES": modules}
    result = ddpbench.run_command(machine.PROGRAM, "doctor", "--json", "report.json", env=env)
    assert (result.exit_code, result.report["backend"]) == (exit_code, "hccl")
    assert result.failures == ({"no-device"} if exit_code else set())


def test_links_names_a_slow_gaudi(ddpbench):
    result = ddpbench.run("--tests links -e 256K", sim=gaudis(fault="slow:rank=2"))
    the_failure(result, 5, "slow-rank", [2])


def test_links_names_a_slow_path_between_nodes(ddpbench, testbed):
    sim = gaudis(1, "slow:rank=1,peer=3")
    result = ddpbench.run("--tests links -e 256K", bed=testbed(4), sim=sim)
    the_failure(result, 5, "slow-link", [1, 3])
    assert len({rank["device"]["uuid"] for rank in result.report["ranks"]}) == 4


@pytest.mark.parametrize(
    ("kind", "word"),
    [pytest.param("send-flip", "sent", marks=pytest.mark.sanitize), ("flip", "received")],
)
def test_wrong_data_is_traced(ddpbench, kind, word):
    result = ddpbench.run("--tests bandwidth -b 4K -e 4K -n 3", sim=gaudis(fault=f"{kind}:rank=2"))
    assert word in the_failure(result, 4, "wrong-data", [2])


def test_a_barrier_that_does_not_wait(ddpbench):
    sim = gaudis(fault="no-wait:in=hcclAllReduce,rank=1")
    result = ddpbench.run("--tests barrier -w 1 -n 2", ranks=3, sim=sim)
    assert result.exit_code == 4
    assert "broken-barrier" in result.failures


def test_buffers_far_larger_than_the_staging_are_checked(ddpbench):
    # The simulator maps 32 MiB of host memory at most.
    sim = gaudis(fault="flip:rank=1,min_bytes=50000000")
    options = "--tests bandwidth -b 48M -e 48M -w 0 -n 1 --placement in-place"
    result = ddpbench.run(options, ranks=2, sim=sim, env={"DDPSIM_INTRA_GB_S": "100"})
    assert f"index {48 * 2**20 // 4 // 2} " in the_failure(result, 4, "wrong-data", [1])
    assert [row["per_rank"]["wrong"] for row in result.rows()] == [[0, 1]]


def test_a_size_that_does_not_fit(ddpbench):
    result = ddpbench.run("--tests bandwidth -b 8M -e 8M", ranks=2, sim=gaudis(memory_mib=4))
    assert (result.exit_code, result.failures) == (3, {"out-of-memory"})


@pytest.mark.parametrize(
    ("fault", "phase", "blamed"),
    [
        ("freeze:rank=2,in=hcclAllReduce,call=3", "correctness", [2]),
        ("stall:rank=1,in=hcclAllReduce,call=3", "correctness", []),
        ("stall:rank=1,in=synMemCopyAsyncMultiple,call=9", "copy", [1]),
    ],
    ids=["a frozen device", "a stalled call", "a stalled copy"],
)
def test_a_hang_ends_with_a_report(ddpbench, fault, phase, blamed):
    result = ddpbench.run(SHORT, ranks=3, sim=gaudis(fault=fault))
    assert phase in the_failure(result, 6, "hang", blamed)


@pytest.mark.parametrize(
    ("fault", "words", "blamed"),
    [
        ("error:rank=0,in=hcclGetUniqueId,code=9", "hcclGetUniqueId", []),
        ("async-error:rank=0,in=hcclAllReduce,call=5,code=6", "HCCL error 6", []),
        ("device-error:rank=2,in=hcclAllReduce,call=5,code=17", "Synapse error 17", [2]),
        ("device-error:rank=2,in=hcclCommGetAsyncError,call=9,code=17", "Synapse error 17", [2]),
        ("error:rank=2,in=synEventElapsedTime,code=42", "Synapse error 42", []),
    ],
)
def test_only_a_reset_convicts_the_rank_that_saw_it(ddpbench, fault, words, blamed):
    result = ddpbench.run("--tests correctness -e 4K", ranks=3, sim=gaudis(fault=fault))
    assert words in the_failure(result, 7, "library-error", blamed)


@pytest.mark.parametrize(("ranks", "suspects"), [("rank=2,", [2]), ("", [])], ids=["one", "all"])
def test_a_terminated_synapse_is_only_suspected(ddpbench, ranks, suspects):
    sim = gaudis(fault=f"device-error:{ranks}in=hcclAllReduce,call=5,code=31")
    result = ddpbench.run("--tests correctness -e 4K --drain drain", ranks=3, sim=sim)
    assert "Synapse error 31" in the_failure(result, 7, "library-error", suspects)
    assert [r["rank"] for r in result.report["ranks"] if r["status"] == "suspect"] == suspects
    assert "State=DRAIN" not in (result.folder / "drain").read_text()


@pytest.mark.parametrize(
    ("fault", "outcome"),
    [
        ("stall:rank=1,in=hcclRecv,peer=2", (6, "dead-link", [1, 2])),
        ("async-error:rank=1,in=hcclRecv,peer=2,code=16", (7, "library-error", [1])),
    ],
    ids=["a cut link is a hang", "a port of its own"],
)
def test_a_failed_transfer_between_nodes(ddpbench, testbed, fault, outcome):
    result = ddpbench.run("--tests links -T 2 -e 4K", bed=testbed(3), sim=gaudis(1, fault))
    the_failure(result, *outcome)


@pytest.mark.parametrize("down", [None, 2])
def test_a_port_that_is_down_from_the_start(ddpbench, tmp_path, down):
    """HCCL does without it, and reports nothing. All three have an uncabled port 24."""
    bus_ids = devices(ddpbench.run(QUICK, ranks=3, sim=gaudis()), "bus_id")
    for rank, bus_id in enumerate(bus_ids):
        device = tmp_path / f"class/infiniband/hbl_{7 - rank}"
        is_down = {24, 5} if rank == down else {24}
        states = {
            f"ports/{port}/state": "1: DOWN" if port in is_down else "4: ACTIVE"
            for port in range(1, 25)
        }
        write_tree(device, states)
        (tmp_path / bus_id).mkdir()
        (device / "device").symlink_to(tmp_path / bus_id)
    wrapper = after(f"mount --bind {tmp_path}/class /sys/class")
    result = ddpbench.run(QUICK, ranks=3, sim=gaudis(), wrapper=wrapper)
    assert inventory(result, "RDMA ports") == ["none"]
    if down is None:
        assert (result.exit_code, inventory(result, "device ports")) == (0, ["23 of 24 up"])
    else:
        assert "22 of its 24 ports are up" in the_failure(result, 3, "port-health", [down])


def test_nodes_with_unequal_ranks_are_refused_before_hccl_sees_them(ddpbench, testbed):
    bed, sim = testbed(2, 2), gaudis(2)
    result = ddpbench.run(QUICK, bed=bed, ranks=3, sim=sim)
    assert "ppr:N:node" in the_failure(result, 3, "launcher-mismatch", [])
    assert result.rows() == []
    assert ddpbench.run(QUICK, bed=bed, sim=sim).exit_code == 0
