"""A file system that stalls is no node's fault, and one that is slow still gets its reports."""

import signal

import pytest

from harness import formats

BRIEF = "-T 1 --tests barrier,bandwidth -e 8 -n 5"


def failures(report):
    return [(f["id"], f["ranks"]) for f in report["findings"] if f["severity"] == "fail"]


def words(result):
    return " ".join(result.stdout.split())


# Each save renames the JSON and then the CSV. Only the last save syncs them.
@pytest.mark.parametrize("call", ["rename,call=2", "rename,call=8", "fsync,call=2"])
@pytest.mark.long(call="rename,call=2")
@pytest.mark.long(call="fsync,call=2")
def test_a_file_that_stalls_ends_the_job_and_blames_nobody(ddpbench, call):
    # One rank for the end, since mpirun may not survive others that are ended in MPI_Finalize.
    ranks = 3 if call == "rename,call=8" else 1
    result = ddpbench.run(f"{BRIEF} --csv out.csv", ranks=ranks, fault=f"stall:rank=0,in={call}")
    assert (result.exit_code, result.report["exit_code"], failures(result.report)) == (7, 7, [])
    assert "--csv: 'out.csv' cannot be written: the file system has not answered" in words(result)
    assert "PASS" not in result.stdout


def test_a_last_report_may_take_longer_than_the_timeout(ddpbench):
    result = ddpbench.run(BRIEF, ranks=2, fault="delay:in=fsync,us=2500000")
    assert (result.exit_code, result.report["verdict"], result.faults_fired) == (0, "pass", 1)


@pytest.mark.long
def test_the_slow_reports_of_a_hang_are_not_cut_off(ddpbench):
    # Together they outlast the turn of every other rank. Rank 3 hears nothing of rank 0's.
    fault = "stop:rank=2,in=MPI_Allreduce,call=3;delay:rank=0,in=fsync,us=5000000"
    result = ddpbench.run(f"{BRIEF} --csv out.csv --junit out.xml", ranks=5, fault=fault)
    assert (result.exit_code, failures(result.report)) == (6, [("hang", [2])])
    assert formats.verdict_in("junit", formats.read_junit(result.folder / "out.xml")) == "fail"
    assert result.stdout.count("[hang]") == 1
    assert [result.shim[rank]["fsync"] for rank in range(5)] == [3, 0, 0, 0, 0]


@pytest.mark.long
@pytest.mark.parametrize("call", ["MPI_Init_thread", "MPI_Allreduce,call=3"])
def test_rank_0_does_not_overwrite_the_report_of_its_hang(ddpbench, call):
    # The other rank's second file keeps the job alive while rank 0 wakes up to a signal.
    fault = f"stop:rank=0,in={call};delay:rank=1,in=fsync,call=2,us=3000000"
    job = ddpbench.start(f"{BRIEF} --csv out.csv", ranks=2, fault=fault, grace=False)
    job.wait_until(lambda job: job.report and job.report["exit_code"] == 6)
    job.signal_rank(0, signal.SIGTERM)
    job.signal_rank(0, signal.SIGCONT)
    result = job.wait()
    assert (result.exit_code, result.report["exit_code"]) == (6, 6)
    assert "INCOMPLETE" not in result.stdout
