"""A stuck job ends in time, with its results so far, and names who stopped it."""

import signal
import time

import pytest

from harness import Simulator, machine

TIMEOUT, START_UP_TIMEOUTS, GRACE = 1, 5, 15
FOREVER = f"-T {TIMEOUT} -N 0 -e 64K -d float32 -o sum"
SHORT = f"-T {TIMEOUT} -e 4K -n 3 -d float32 -o sum"


def verdicts(result):
    """Every finding but the warning about the shim itself, as (id, ranks)."""
    return sorted((f["id"], f["ranks"]) for f in result.report["findings"] if f["id"] != "preload")


def after_first_cycle(job):
    job.wait_until(lambda job: job.report and job.report["tests"]["bandwidth"] == "finished")


def wait_for_hang(job, deadline=TIMEOUT):
    disturbed = time.monotonic()
    result = job.wait()
    assert time.monotonic() - disturbed < deadline + GRACE
    assert (result.exit_code, result.report["verdict"]) == (6, "fail")
    assert "PASS" not in result.stdout
    assert "INCOMPLETE" not in result.stdout
    return result


@pytest.mark.parametrize(("ranks", "stopped"), [(4, 0), (4, 1), (4, 3), (2, 1)])
@pytest.mark.portable(ranks=4, stopped=1)
def test_a_stopped_rank_is_named(ddpbench, ranks, stopped):
    job = ddpbench.start(FOREVER, ranks=ranks)
    after_first_cycle(job)
    job.signal_rank(stopped, signal.SIGSTOP)
    result = wait_for_hang(job)
    assert verdicts(result) == [("hang", [stopped])]
    assert result.rows(test="bandwidth", status="pass")
    assert result.stdout.count("[hang]") == 1


@pytest.mark.parametrize(("hosts", "stopped"), [(4, 0), (2, 1)])
@pytest.mark.long
def test_a_stopped_rank_on_another_host_is_not_taken_for_a_link(ddpbench, testbed, hosts, stopped):
    job = ddpbench.start(FOREVER, bed=testbed(hosts), grace=False)
    after_first_cycle(job)
    job.signal_rank(stopped, signal.SIGSTOP)
    result = wait_for_hang(job)
    assert verdicts(result) == [("hang", [stopped])]
    assert result.findings("hang")[0]["hosts"] == [f"node{stopped + 1}"]


@pytest.mark.long
def test_the_finding_survives_the_loss_of_both_recorders(ddpbench):
    job = ddpbench.start(FOREVER, ranks=5, grace=False)
    after_first_cycle(job)
    job.signal_rank(0, signal.SIGSTOP)
    job.signal_rank(4, signal.SIGSTOP)
    result = wait_for_hang(job)
    assert verdicts(result) == [("hang", [0, 4])]
    assert result.rows(test="bandwidth", status="pass")


@pytest.mark.parametrize("ends", [(0, 2), (1, 2), (0, 3)], ids=["rank 0", "others", "recorders"])
@pytest.mark.parametrize("when", ["before", "during"])
@pytest.mark.long(when="before")
@pytest.mark.long(ends=(0, 3))
@pytest.mark.portable(ends=(1, 2), when="during")
def test_a_cut_link_is_named_by_its_ends(ddpbench, testbed, ends, when):
    bed = testbed(4)
    hosts = [bed.host_of(rank) for rank in ends]
    if when == "before":
        bed.cut(*hosts)
    job = ddpbench.start(FOREVER, bed=bed, grace=False)
    if when == "during":
        after_first_cycle(job)
        bed.cut(*hosts)
    result = wait_for_hang(job, START_UP_TIMEOUTS * TIMEOUT if when == "before" else TIMEOUT)
    if when == "before" and machine.is_mpich() and result.findings("hang"):
        # It connects in MPI_Init, and a rank that is stuck there cannot be questioned.
        assert result.failures == {"hang"}
        assert set(result.blamed("hang")) <= set(ends)
        return
    assert verdicts(result) == [("dead-link", list(ends))]
    assert result.findings("dead-link")[0]["hosts"] == hosts
    dead = {tuple(link["ranks"]) for link in result.report["links"] if link["status"] == "dead"}
    assert dead == {ends, ends[::-1]}


@pytest.mark.parametrize(("hosts", "slots"), [(2, 1), (3, 2)])
@pytest.mark.long
def test_a_cut_between_two_nodes_is_one_finding(ddpbench, testbed, hosts, slots):
    bed = testbed(hosts, slots)
    job = ddpbench.start(FOREVER, bed=bed, grace=False)
    after_first_cycle(job)
    bed.cut("node1", "node2")
    result = wait_for_hang(job)
    assert [(f["id"], f["hosts"]) for f in result.report["findings"]] == [
        ("dead-link", ["node1", "node2"])
    ]


@pytest.mark.long
def test_a_dead_rail_that_mpi_does_not_see(ddpbench, testbed):
    sim = Simulator(4, "dead-nic:rank=6")
    job = ddpbench.start("-T 3 -e 64K", bed=testbed(3, 4), sim=sim, grace=False)
    result = wait_for_hang(job, 3 * START_UP_TIMEOUTS)
    assert verdicts(result) in ([("dead-link", [2, 6])], [("dead-link", [6, 10])])
    assert "links" in result.findings("dead-link")[0]["message"]


@pytest.mark.parametrize(
    ("fault", "phase", "blamed"),
    [
        ("stall:rank=2,in=MPI_Init_thread", "MPI_Init", []),
        ("stop:rank=0,in=MPI_Init_thread", "MPI_Init", []),
        ("stop:rank=1,in=MPI_Comm_split_type", "first exchange", [1]),
        ("stop:rank=2,in=MPI_Comm_dup,call=2", "communicator set-up", [2]),
        ("stop:rank=1,in=MPI_Allreduce,call=3", "allreduce float32 sum, 12 B, call 3", [1]),
        ("stall:rank=1,in=MPI_Allreduce,call=3", "correctness", []),
    ],
)
def test_every_phase_has_a_deadline(ddpbench, fault, phase, blamed):
    result = wait_for_hang(ddpbench.start(SHORT, fault=fault, grace=False), START_UP_TIMEOUTS)
    assert verdicts(result) == [("hang", blamed)]
    assert phase in result.findings("hang")[0]["message"]


@pytest.mark.parametrize(
    ("fault", "phase", "blamed"),
    [
        ("stall:rank=1,in=cudaSetDevice", "device set-up", [1]),
        ("stall:rank=1,in=ncclCommInitRank", "communicator set-up", []),
        ("freeze:rank=2,in=ncclAllReduce,call=3", "correctness", [2]),
        ("stall:rank=3,in=ncclCommDestroy", "teardown", [3]),
    ],
)
def test_every_phase_on_a_gpu_has_a_deadline(ddpbench, fault, phase, blamed):
    job = ddpbench.start(SHORT, sim=Simulator(4, fault), grace=False)
    result = wait_for_hang(job, START_UP_TIMEOUTS)
    assert verdicts(result) == [("hang", blamed)]
    assert phase in result.findings("hang")[0]["message"]


def test_mpi_finalize_has_a_deadline(ddpbench):
    # Not awaited: Open MPI 4.1's mpirun may crash or hang once any program dies in MPI_Finalize.
    job = ddpbench.start(SHORT, fault="stall:rank=2,in=MPI_Finalize")
    job.wait_for_output("[hang] The job stopped in MPI_Finalize")
    assert (job.report["exit_code"], verdicts(job)) == (6, [("hang", [])])
    assert "PASS" not in job.stdout


def test_a_stuck_exit_handler_does_not_keep_the_job(ddpbench):
    result = ddpbench.run(f"{SHORT} --tests barrier", ranks=2, fault="stall:in=exit", timeout=GRACE)
    assert (result.exit_code, result.faults_fired) == (0, 2)


@pytest.mark.parametrize("stopped", [0, 2])
@pytest.mark.portable(stopped=2)
def test_without_mpi_threads_a_hang_still_ends(ddpbench, stopped):
    fault = f"stop:rank={stopped},in=MPI_Allreduce,call=30"
    job = ddpbench.start(f"{SHORT} --mpi-threads single", fault=fault)
    job.wait_until(lambda job: job.shim.get(stopped, {}).get("fired"))
    result = wait_for_hang(job)
    assert verdicts(result) == [("hang", [])]
    assert result.report["mpi_threads"] == "single"
    assert result.rows(test="correctness", status="pass")


@pytest.mark.long
def test_a_large_call_on_a_slow_link_is_not_a_hang(ddpbench, testbed):
    bed = testbed(2)
    bed.throttle("all", "40mbit")
    result = ddpbench.run(f"-T {TIMEOUT} --tests bandwidth -b 12M -e 12M -n 1 -w 0", bed=bed)
    assert result.exit_code == 0
    assert result.rows(test="bandwidth")[0]["time_us"] > 2e6 * TIMEOUT


@pytest.mark.long
def test_a_job_that_is_suspended_as_a_whole_has_not_hung(ddpbench):
    job = ddpbench.start("-T 2 -N 0 -e 64K -f 32 -d float32 -o sum -w 1 -n 3")
    after_first_cycle(job)
    for number in (signal.SIGSTOP, signal.SIGCONT):
        for rank in range(4):
            job.signal_rank(rank, number)
        time.sleep(3 if number == signal.SIGSTOP else 0)
    cycles = job.report["cycles"]
    job.wait_until(lambda job: job.report["cycles"] > cycles + 1)
    job.signal_rank(0, signal.SIGUSR1)
    assert job.wait().exit_code == 0


@pytest.mark.parametrize("rank", [0, 2])
@pytest.mark.parametrize("threads", ["multiple", "single"])
def test_an_mpi_error_ends_the_job_with_its_message(ddpbench, rank, threads):
    fault = f"error:rank={rank},in=MPI_Allreduce,call=30"
    result = ddpbench.run(f"-e 4K --mpi-threads {threads}", fault=fault, grace=True)
    assert (result.exit_code, verdicts(result)) == (7, [("library-error", [])])
    words = "Other MPI error" if machine.is_mpich() else "MPI_ERR_OTHER"
    assert words in result.findings("library-error")[0]["message"]
    assert result.report["links"]


@pytest.mark.parametrize(
    ("fault", "words", "blamed"),
    [
        ("error:rank=1,in=ncclCommInitRank,code=2", "ncclCommInitRank", []),
        ("async-error:rank=3,in=ncclAllReduce,call=5,code=6", "NCCL error 6", []),
        ("device-error:rank=2,in=ncclAllReduce,call=5,code=214", "CUDA error 214", [2]),
        ("error:rank=2,in=cudaEventRecord,code=2", "CUDA error 2)", []),  # out of memory
        ("device-error:rank=2,in=cudaEventRecord,call=5,code=719", "CUDA error 719", []),
        ("error:rank=2,in=ncclAllReduce,call=5,code=1", "NCCL error 1", []),
    ],
)
def test_only_a_device_error_convicts_the_rank_that_saw_it(ddpbench, fault, words, blamed):
    result = ddpbench.run("-e 4K", sim=Simulator(4, fault))
    assert (result.exit_code, verdicts(result)) == (7, [("library-error", blamed)])
    assert words in result.findings("library-error")[0]["message"]


def test_a_network_error_in_a_pair_is_a_dead_link(ddpbench, testbed):
    sim = Simulator(1, "async-error:rank=1,in=ncclRecv,peer=2,code=6")
    result = ddpbench.run("-e 4K", bed=testbed(3), sim=sim)
    assert (result.exit_code, verdicts(result)) == (6, [("dead-link", [1, 2])])
    assert "NCCL error 6" in result.findings("dead-link")[0]["message"]
