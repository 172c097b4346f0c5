"""What the real NCCL returns when something is wrong, and what we make of it."""

import signal

import pytest

from harness import RealNccl

QUICK = "--tests bandwidth -b 1K -e 1K -n 2 -w 0"
# Long enough for a busy machine to run kernels on its CPUs.
FOREVER = f"{QUICK} -N 0 -T 5"


def failure(result):
    (finding,) = [f for f in result.report["findings"] if f["severity"] == "fail"]
    return finding


def test_a_duplicate_gpu_is_refused_on_the_ranks_that_share_it(ddpbench):
    result = ddpbench.run(f"{QUICK} --waive too-few-devices", ranks=3, sim=RealNccl(2))
    finding = failure(result)
    assert (result.exit_code, finding["id"], finding["ranks"]) == (7, "library-error", [])
    assert "ncclCommInitRank: invalid usage (NCCL error 5)" in finding["message"]
    assert "Duplicate GPU detected : rank " in finding["message"]


@pytest.mark.parametrize(("rank", "call"), [(0, "ncclGetUniqueId"), (1, "ncclCommInitRank")])
def test_an_interface_that_we_refuse_is_one_that_nccl_refuses(ddpbench, rank, call):
    result = ddpbench.run(
        f"{QUICK} --waive interface",
        ranks=2,
        sim=RealNccl(),
        rank_env={rank: {"NCCL_SOCKET_IFNAME": "absent"}},
    )
    assert result.blamed("interface") == [rank]
    finding = failure(result)
    assert (result.exit_code, finding["id"]) == (7, "library-error")
    assert f"{call}: internal error (NCCL error 3)" in finding["message"]
    assert "Bootstrap : no socket interface found" in finding["message"]


def test_a_killed_peer_is_named_and_gives_its_neighbours_a_remote_error(
    ddpbench, testbed, monkeypatch
):
    # Or mpirun would end the others before NCCL could tell them anything.
    monkeypatch.setenv("OMPI_MCA_orte_enable_recovery", "1")
    # Only NCCL makes this call, so rank 1 dies while the others are in their first collective.
    sim = RealNccl(1, "stall:rank=1,in=cudaStreamWaitEvent")
    log = {1: {"DDPSIM_CALL_LOG": "calls"}}
    job = ddpbench.start(FOREVER, bed=testbed(3), sim=sim, rank_env=log, grace=False)
    calls = job.folder / "calls"
    job.wait_until(lambda _: calls.exists() and "cudaStreamWaitEvent" in calls.read_text())
    job.signal_rank(1, signal.SIGKILL)
    result = job.wait(compare_exit_codes=False)
    assert (result.report["exit_code"], result.blamed("hang")) == (6, [1])
    (error,) = result.findings("library-error")
    assert "NCCL, in the background" in error["message"]
    assert "(NCCL error 6)" in error["message"]
    assert error["ranks"] == []


def test_a_cut_link_is_named_though_nccl_says_nothing(ddpbench, testbed):
    bed = testbed(3)
    job = ddpbench.start(FOREVER, bed=bed, sim=RealNccl(1), grace=False)
    job.wait_until(lambda job: job.report and job.report["tests"]["bandwidth"] == "finished")
    bed.cut("node2", "node3")
    result = job.wait()
    finding = failure(result)
    assert (result.exit_code, finding["id"], finding["ranks"]) == (6, "dead-link", [1, 2])
    assert "NCCL error" not in finding["message"]


@pytest.mark.parametrize(
    ("sim", "words", "blamed"),
    [
        (RealNccl(fault="device-error:rank=1,in=cudaLaunchKernel,call=6,code=214"), "214", [1]),
        (RealNccl(fault="error:rank=1,in=cudaIpcOpenMemHandle,code=205"), "NCCL error 1", []),
        (RealNccl(nvml="init_error=9"), "NCCL error 2", []),
    ],
    ids=["device", "runtime", "nvml"],
)
def test_a_fault_beneath_nccl_convicts_only_a_failed_device(ddpbench, sim, words, blamed):
    result = ddpbench.run(QUICK, ranks=2, sim=sim)
    finding = failure(result)
    assert (result.exit_code, finding["id"], finding["ranks"]) == (7, "library-error", blamed)
    assert words in finding["message"]
