"""What the real NCCL returns when something is wrong, and what we make of it."""

import re
import signal

import pytest

from harness import RealNccl, Simulator, machine
from harness.staging import after, verdicts

QUICK = "--tests bandwidth -b 1K -e 1K -n 2 -w 0"
# Long enough for a busy machine to run kernels on its CPUs.
FOREVER = f"{QUICK} -N 0 -T 5"


def simulated(gpus=4, fault=None):
    return Simulator(gpus, fault, nccl_version=21403)


# The simulator has to fail as the real library does.
on_both = pytest.mark.parametrize("nccl", [RealNccl, simulated])
SOCKETS = {"NCCL_IB_DISABLE": 1}


def failure(result):
    (finding,) = [f for f in result.report["findings"] if f["severity"] == "fail"]
    return finding


@on_both
def test_a_duplicate_gpu_is_refused_on_the_ranks_that_share_it(ddpbench, nccl):
    result = ddpbench.run(f"{QUICK} --waive too-few-devices", ranks=3, sim=nccl(2))
    finding = failure(result)
    assert (result.exit_code, finding["id"], finding["ranks"]) == (7, "library-error", [])
    assert "ncclCommInitRank: invalid usage (NCCL error 5)" in finding["message"]
    assert "Duplicate GPU detected : rank " in finding["message"]
    assert re.search(r"device 1a000\. It was reported by ranks? (0|2|0,2) ", finding["message"])


@on_both
@pytest.mark.parametrize(("rank", "call"), [(0, "ncclGetUniqueId"), (1, "ncclCommInitRank")])
def test_an_interface_that_we_refuse_is_one_that_nccl_refuses(ddpbench, nccl, rank, call):
    result = ddpbench.run(
        f"{QUICK} --waive interface",
        ranks=2,
        sim=nccl(),
        rank_env={rank: {"NCCL_SOCKET_IFNAME": "absent"}},
    )
    assert result.blamed("interface") == [rank]
    finding = failure(result)
    assert (result.exit_code, finding["id"]) == (7, "library-error")
    assert f"{call}: internal error (NCCL error 3)" in finding["message"]
    assert "Bootstrap : no socket interface found" in finding["message"]


# NCCL's first kernel follows six of ours. Which later ones are its own depends on how many calls
# a batch has, and so on the machine's load.
@pytest.mark.parametrize(
    ("nccl", "call", "number"),
    [(RealNccl, "cudaLaunchKernel", 7), (simulated, "ncclAllReduce", 60)],
)
def test_a_killed_peer_is_named_and_the_remote_error_of_its_neighbours_is_not(
    ddpbench, testbed, monkeypatch, nccl, call, number
):
    # So that mpirun leaves the others running, as srun does.
    monkeypatch.setenv("OMPI_MCA_orte_enable_recovery", "1")
    # Rank 1 dies in a collective, where the others can only be waiting in NCCL.
    job = ddpbench.start(
        f"{FOREVER} -n 200",
        bed=testbed(3),
        sim=nccl(1, f"stall:rank=1,in={call},call={number}"),
        env=SOCKETS,
        rank_env={1: {"DDPSIM_CALL_LOG": "calls"}},
        grace=False,
    )
    calls = job.folder / "calls"
    job.wait_until(lambda _: calls.exists() and calls.read_text().count(call) >= number)
    job.signal_rank(1, signal.SIGKILL)
    result = job.wait(compare_exit_codes=False)
    finding = failure(result)
    assert (result.report["exit_code"], finding["id"], finding["ranks"]) == (7, "lost-rank", [1])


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


def test_the_warning_of_a_small_shm_stands_beside_the_crash_that_it_foretells(ddpbench):
    result = ddpbench.run_command(
        *after("mount -t tmpfs -o size=64m shm /dev/shm"),
        *(machine.mpirun(), "-np", "4", machine.PROGRAM, *QUICK.split(), "--json", "report.json"),
        env=RealNccl().environment() | {"NCCL_P2P_DISABLE": "1"},
    )
    assert (result.exit_code, failure(result)["id"]) == (7, "lost-rank")
    assert "crashed with SIGBUS" in failure(result)["message"]
    assert ("small-shm", "warn", [0, 1, 2, 3]) in verdicts(result)
    assert "--shm-size" in result.stdout
