"""A run that is cut short leaves a whole report, which never says pass."""

import signal

import pytest

pytestmark = pytest.mark.long

LONG = "--tests correctness,bandwidth -e 64K -n 2000000"


def start_and_wait_for_results(ddpbench, options=LONG, **settings):
    job = ddpbench.start(options, **settings)
    job.wait_until(lambda job: job.report and job.report["tests"]["correctness"] == "finished")
    return job


def assert_incomplete(result):
    assert (result.report["verdict"], result.report["exit_code"]) == ("incomplete", 8)
    assert result.rows(test="correctness", status="pass")
    assert {rank["status"] for rank in result.report["ranks"]} == {"unknown"}
    assert "PASS" not in result.stdout


@pytest.mark.parametrize(
    ("rank", "number"),
    [
        (0, signal.SIGTERM),
        (2, signal.SIGINT),
        pytest.param(3, signal.SIGUSR1, marks=pytest.mark.sanitize),
    ],
)
def test_a_signal_to_one_rank_ends_the_run(ddpbench, rank, number):
    job = start_and_wait_for_results(ddpbench, grace=False)
    job.signal_rank(rank, number)
    result = job.wait()
    assert_incomplete(result)
    assert (result.exit_code, result.report["interrupted_by"]) == (8, number.name)
    assert "INCOMPLETE" in result.stdout


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1])
@pytest.mark.portable(number=signal.SIGTERM)
def test_a_signal_to_the_launcher_ends_the_run(ddpbench, number):
    job = start_and_wait_for_results(ddpbench)
    job.signal_launcher(number)
    assert_incomplete(job.wait())


def test_a_signal_ends_a_run_that_is_stuck_in_a_call(ddpbench):
    fault = "stall:rank=1,in=MPI_Allreduce,min_bytes=65536,from=97"
    job = start_and_wait_for_results(ddpbench, LONG.replace("-e", "-b 64K -e"), fault=fault)
    job.signal_rank(0, signal.SIGTERM)
    result = job.wait()
    assert_incomplete(result)
    assert result.faults_fired == 1


@pytest.mark.parametrize("rank", [0, 2])
def test_after_sigkill_the_report_is_whole_and_no_pass(ddpbench, rank):
    job = start_and_wait_for_results(ddpbench, grace=False)
    job.signal_rank(rank, signal.SIGKILL)
    result = job.wait()
    # Without grace, the others outlive it for long enough to tell only if mpirun is held up.
    if result.findings("lost-rank"):
        assert (result.report["exit_code"], result.blamed("lost-rank")) == (7, [rank])
    else:
        assert_incomplete(result)


def test_an_old_pass_is_replaced_before_mpi_starts(ddpbench, tmp_path):
    report = tmp_path / "kept.json"
    options = f"--tests barrier --json {report}"
    assert ddpbench.run(options, report=False).exit_code == 0
    assert '"verdict": "pass"' in report.read_text()
    job = ddpbench.start(options, report=False, fault="stall:in=MPI_Init_thread")
    job.wait_until(lambda _: '"verdict": "incomplete"' in report.read_text())


def test_cycles_merge_into_the_same_rows(ddpbench):
    result = ddpbench.run("-N 3 -e 1K -b 512 -n 7 -d int32 -o max")
    assert (result.exit_code, result.report["cycles"]) == (0, 3)
    assert [row["iterations"] for row in result.rows(test="bandwidth")] == [21, 21]
    assert len(result.rows(test="correctness")) == 2
    assert len(result.report["links"]) == 12


@pytest.mark.parametrize(
    ("number", "verdict"), [(signal.SIGUSR1, "pass"), (signal.SIGTERM, "incomplete")]
)
def test_sigusr1_ends_a_soak_with_the_verdict_that_it_earned(ddpbench, number, verdict):
    # The second line of progress comes after 5 s, which slow calls spend without using the CPU.
    job = ddpbench.start("-N 0 --tests bandwidth -e 64 -n 5", fault="delay:us=5000", grace=False)
    job.wait_until(lambda job: job.stdout.count(" done, ") >= 2)
    job.signal_rank(1, number)
    assert job.wait().report["verdict"] == verdict


@pytest.mark.portable
@pytest.mark.parametrize(("most_us", "code"), [(1e9, 0), (1e-6, 5)])
def test_a_soak_ended_through_the_launcher_returns_its_verdict(ddpbench, tmp_path, most_us, code):
    marks = tmp_path / "marks.csv"
    marks.write_text(f"collective,bytes,max_time_us\nallreduce,64,{most_us:f}\n")
    options = f"-N 0 --tests bandwidth -e 64 -n 5 --criteria {marks}"
    job = ddpbench.start(options, ranks=2, grace=False)
    job.wait_until(lambda job: job.report and job.report["cycles"] > 1)
    job.signal_launcher(signal.SIGUSR1)
    result = job.wait()
    assert (result.exit_code, result.report["exit_code"]) == (code, code)
    assert result.stdout.count("[below-criteria]" if code else "PASS") == 1


def test_a_failure_outranks_the_interruption(ddpbench):
    job = start_and_wait_for_results(ddpbench, fault="flip:rank=1,call=5", grace=False)
    job.signal_rank(0, signal.SIGTERM)
    result = job.wait()
    assert (result.exit_code, result.report["verdict"]) == (4, "fail")
