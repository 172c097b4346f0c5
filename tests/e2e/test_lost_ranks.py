"""A process that dies is named, its victims are not, and a cancelled job names nobody."""

import signal
import time

import pytest

from harness import Bed, machine
from harness.launcher import YIELD, shim_environment
from harness.slurm import Slurm

BRIEF = "--backend mpi --tests barrier,bandwidth -e 8 -n 5"
WORDS = {"kill": "SIGKILL", "segv": "crashed with SIGSEGV"}


def fault(kind, rank):
    return f"{kind}:rank={rank},in=MPI_Allreduce,call=3"


def abort_delay(kind):
    """Over TCP, Open MPI 5 would abort the peers of a killed rank before they can report."""
    is_needed = kind == "kill" and not machine.is_open_mpi_4()
    return {"OMPI_MCA_opal_abort_delay": "5"} if is_needed else {}


def failures(result):
    return [(f["id"], f["ranks"]) for f in result.report["findings"] if f["severity"] == "fail"]


def assert_lost(job, kind, rank, has_our_code=True):
    # A launcher that has seen the process die returns a code of its own.
    result = job.wait(compare_exit_codes=kind != "kill" and has_our_code)
    assert (result.report["exit_code"], failures(result)) == (7, [("lost-rank", [rank])])
    assert result.exit_code != 0
    assert result.rows(test="barrier", status="pass")
    assert WORDS[kind] in result.findings("lost-rank")[0]["message"]
    assert result.stdout.count("[lost-rank]") == 1
    return result


@pytest.mark.parametrize(
    ("kind", "rank", "threads"),
    [("kill", 1, "single"), ("segv", 0, "multiple"), ("segv", 2, "single")],
)
@pytest.mark.portable(rank=2)
def test_a_rank_that_dies_is_named(ddpbench, kind, rank, threads):
    options = f"{BRIEF} --mpi-threads {threads} --drain drain.sh"
    job = ddpbench.start(options, ranks=3, fault=fault(kind, rank), grace=kind == "kill")
    if kind == "kill" and machine.is_mpich():
        # Its mpiexec kills the others at once, before they can tell this from a cancelled job.
        result = job.wait(compare_exit_codes=False)
        assert (result.report["verdict"], failures(result)) == ("incomplete", [])
        assert result.exit_code != 0
    else:
        result = assert_lost(job, kind, rank)
    assert "State=DRAIN" not in (result.folder / "drain.sh").read_text()
    assert kind == "kill" or "MPI_Allreduce" in result.stderr


@pytest.mark.parametrize(("slots", "rank"), [(1, 0), (2, 3)])
@pytest.mark.long(slots=2)
def test_a_rank_is_named_from_another_host(ddpbench, testbed, slots, rank):
    bed = testbed(3, slots)
    kind = "segv" if machine.is_mpich() else "kill"
    job = ddpbench.start(BRIEF, bed=bed, fault=fault(kind, rank), env=abort_delay(kind))
    result = assert_lost(job, kind, rank)
    assert result.findings("lost-rank")[0]["hosts"] == [bed.host_of(rank)]


@pytest.mark.long
def test_a_rank_that_is_killed_after_a_signal_is_not_lost(ddpbench):
    stuck = "stall:rank=0,in=MPI_Allreduce,call=3"
    job = ddpbench.start(BRIEF, ranks=3, fault=stuck)
    job.wait_until(lambda job: job.shim.get(0, {}).get("fired"))
    job.signal_rank(1, signal.SIGTERM)
    time.sleep(1)  # nothing shows that it has told its neighbours
    job.signal_rank(1, signal.SIGKILL)
    result = job.wait()
    assert (result.report["exit_code"], failures(result)) == (8, [])


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    with Bed(3) as bed, Slurm(bed, tmp_path_factory.mktemp("slurm")) as cluster:
        yield cluster


def start_srun(slurm, tmp_path, flags, options, rule=None, env=None):
    shim = shim_environment(tmp_path, rule)
    shim["LD_PRELOAD"] = f"{YIELD} {shim['LD_PRELOAD']}"
    return slurm.start_command(
        *("srun", machine.srun_mpi(), "-N3", *flags.split(), "env"),
        *(f"{name}={value}" for name, value in shim.items()),
        *(machine.PROGRAM, *options.split(), "--json", "report.json"),
        env=env,
    )


@pytest.mark.long
@pytest.mark.parametrize(
    ("flags", "kind", "rank"),
    [("", "kill", 1), ("--kill-on-bad-exit", "kill", 0), ("--ntasks-per-node=2", "segv", 3)],
)
def test_under_srun(slurm, tmp_path, flags, kind, rank):
    job = start_srun(slurm, tmp_path, flags, BRIEF, fault(kind, rank), abort_delay(kind))
    # Under PMI-2, MPI_Abort has Slurm kill the step, and srun returns 137.
    assert_lost(job, kind, rank, has_our_code=not machine.is_mpich())


@pytest.mark.long
@pytest.mark.parametrize("how", [(), ("--signal=KILL",)])
def test_scancel_names_nobody(slurm, tmp_path, how):
    job = start_srun(slurm, tmp_path, "", f"{BRIEF} -N 0", "delay:us=20000")
    job.wait_until(lambda job: job.report and job.report["cycles"] > 0)
    slurm.ask("scancel", *how, job.report["slurm_job_id"])
    result = job.wait(compare_exit_codes=False)
    assert (result.report["exit_code"], failures(result)) == (8, [])
