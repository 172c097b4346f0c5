"""Faults beneath the product, from the PMPI shim and from the simulator, are all caught."""

import pytest

from harness import Simulator

WARM_UP_CALLS, TIMED_CALLS = 2, 3
CALLS = f"-w {WARM_UP_CALLS} -n {TIMED_CALLS}"
BANDWIDTH = f"--tests bandwidth -b 4K -e 4K {CALLS}"
CORRECTNESS = "--tests correctness -d float32 -o sum -e 4K"
BARRIER = f"--tests barrier {CALLS}"


def sanitized(*values):
    return pytest.param(*values, marks=pytest.mark.sanitize)


COMMON_KINDS = [
    sanitized("flip"),
    "stale",
    "short",
    "swap",
    "nan",
    "overrun",
    "send-flip",
    "drop",
    "duplicate",
]


def assert_wrong_data(result):
    assert result.exit_code == 4
    assert result.report["verdict"] == "fail"
    assert "wrong-data" in result.failures
    assert result.rows(status="fail")


def run_on_shim(ddpbench, options, kind, selectors="rank=1"):
    result = ddpbench.run(options, ranks=3, fault=f"{kind}:in=MPI_Allreduce,{selectors}")
    assert result.faults_fired > 0
    return result


def run_on_simulator(ddpbench, options, kind, selectors="rank=1"):
    # The lower bound spares the barrier, which is a one-element allreduce.
    fault = f"{kind}:in=ncclAllReduce,min_bytes=64,{selectors}"
    return ddpbench.run(options, ranks=3, sim=Simulator(fault=fault))


on_both = pytest.mark.parametrize("run", [run_on_shim, run_on_simulator], ids=["mpi", "nccl"])


@on_both
@pytest.mark.parametrize("kind", COMMON_KINDS)
def test_bandwidth_catches_a_fault_in_one_call(ddpbench, run, kind):
    assert_wrong_data(run(ddpbench, BANDWIDTH, kind, "rank=1,call=4"))


@pytest.mark.parametrize("kind", ["replay", "underrun"])
def test_bandwidth_catches_the_shims_own_faults(ddpbench, kind):
    assert_wrong_data(run_on_shim(ddpbench, BANDWIDTH, kind, "rank=1,call=4"))


@on_both
@pytest.mark.parametrize(("kind", "wrong"), [("stale", 1024), ("short", 1)])
def test_unwritten_output_is_caught_over_an_earlier_answer(ddpbench, run, kind, wrong):
    # The timed calls take the slots of the warm-up's last batch, which are not poisoned again.
    result = run(ddpbench, "--tests bandwidth -b 4K -e 4K -w 5 -n 3", kind, "rank=1,call=7")
    assert_wrong_data(result)
    assert result.rows(test="bandwidth")[0]["per_rank"]["wrong"] == [0, wrong, 0]
    [message] = [f["message"] for f in result.report["findings"] if f["id"] == "wrong-data"]
    assert "never to have been written" in message
    assert "0xffffffff" not in message


@on_both
@pytest.mark.parametrize("kind", ["stale", "short"])
def test_unwritten_output_is_caught_in_place(ddpbench, run, kind):
    assert_wrong_data(run(ddpbench, f"{BANDWIDTH} --placement in-place", kind))


@on_both
@pytest.mark.parametrize("kind", ["flip", "short", sanitized("overrun"), "duplicate", "clobber"])
def test_correctness_catches(ddpbench, run, kind):
    assert_wrong_data(run(ddpbench, CORRECTNESS, kind))


def test_a_flip_is_caught_for_every_type_and_operation(ddpbench):
    result = run_on_shim(ddpbench, "--tests correctness -e 256", "flip")
    assert_wrong_data(result)
    assert result.rows(status="pass") == []


def test_a_flip_is_caught_in_each_call_that_mpi_sees(ddpbench):
    calls = ddpbench.run(BANDWIDTH, ranks=3, shim=True).shim[0]["MPI_Allreduce"]
    assert calls >= WARM_UP_CALLS + TIMED_CALLS
    for call in range(1, calls + 1):
        result = run_on_shim(ddpbench, BANDWIDTH, "flip", f"rank={call % 3},call={call}")
        assert result.faults_fired == 1
        assert_wrong_data(result)


@pytest.mark.parametrize("call", range(1, WARM_UP_CALLS + TIMED_CALLS + 1))
def test_a_flip_is_caught_in_each_call_on_a_device(ddpbench, call):
    assert_wrong_data(run_on_simulator(ddpbench, BANDWIDTH, "flip", f"rank={call % 3},call={call}"))


@on_both
def test_wrong_elements_are_counted_by_rank(ddpbench, run):
    result = run(ddpbench, BANDWIDTH, "flip", "rank=2,call=3")
    (row,) = result.rows(test="bandwidth")
    assert (row["wrong"], row["per_rank"]["wrong"]) == (1, [0, 0, 1])
    assert max(map(len, result.stdout.splitlines())) <= 80


@pytest.mark.parametrize("selector", [sanitized(""), ",rank=0", ",rank=2"])
def test_mpi_barrier_that_does_not_wait(ddpbench, selector):
    result = ddpbench.run(BARRIER, ranks=3, fault=f"no-wait:in=MPI_Barrier{selector}")
    assert result.faults_fired > 0
    assert result.exit_code == 4
    assert "broken-barrier" in result.failures


@pytest.mark.parametrize("selector", ["", ",rank=1"])
def test_nccl_barrier_that_does_not_wait(ddpbench, selector):
    fault = f"no-wait:in=ncclAllReduce,max_bytes=8{selector}"
    result = ddpbench.run(BARRIER, ranks=3, sim=Simulator(fault=fault))
    assert result.exit_code == 4
    assert "broken-barrier" in result.failures


@pytest.mark.parametrize(
    ("run", "code"), [(run_on_shim, ""), (run_on_simulator, ",code=2")], ids=["mpi", "nccl"]
)
def test_a_library_error_is_not_a_pass(ddpbench, run, code):
    result = run(ddpbench, BANDWIDTH, "error", f"rank=1,call=2{code}")
    assert result.exit_code == 7
    assert "library-error" in result.failures


def test_a_late_rank_is_not_wrong_data(ddpbench):
    result = ddpbench.run(f"--tests barrier,bandwidth -e 64 {CALLS}", fault="delay:rank=1,us=2000")
    assert result.faults_fired > 0
    assert result.rows(status="fail") == []
    assert not result.failures & {"wrong-data", "broken-barrier"}
