"""A report file holds one run's own result, and a stream gets a whole document or a refusal."""

import json
import os
import signal
import subprocess

import pytest

from harness import formats, machine, made_up

BRIEF = "--tests bandwidth -e 8 -n 2"


@pytest.fixture
def stored(tmp_path):
    path = tmp_path / "stored.json"
    path.write_text(json.dumps(made_up.healthy()))
    return path


@pytest.fixture
def old_pass(ddpbench, stored, tmp_path):
    """The options that write every format, to files that now say pass."""
    (tmp_path / "out").mkdir()
    options = formats.options(*formats.NAMES, folder=tmp_path / "out")
    assert ddpbench.run_command(machine.PROGRAM, "report", stored, *options.split()).exit_code == 0
    assert passes_in(tmp_path / "out") == set(formats.NAMES)
    return options


def passes_in(folder):
    return {
        kind
        for kind, name in formats.NAMES.items()
        if (folder / name).exists()
        and formats.verdict_in(kind, formats.READERS[kind](folder / name)) == "pass"
    }


@pytest.mark.parametrize("mistake", ["-e", "--criteria", "--tests", "--nonsense", "-n x"])
def test_bad_usage_leaves_no_old_pass(ddpbench, old_pass, tmp_path, mistake):
    result = ddpbench.run_command(machine.PROGRAM, *mistake.split(), *old_pass.split())
    assert result.exit_code == 2
    assert passes_in(tmp_path / "out") == set()


def test_nor_does_bad_usage_in_a_job_that_dies_while_it_starts(ddpbench, old_pass, tmp_path):
    absent = {"OMPI_MCA_pml": "absent", "MPIR_CVAR_CH4_NETMOD": "absent"}
    result = ddpbench.run(f"-n x {old_pass}", ranks=1, env=absent, report=False)
    assert result.exit_code != 0
    assert passes_in(tmp_path / "out") == set()


def test_only_under_a_launcher_does_bad_usage_make_a_report(ddpbench, tmp_path):
    path = tmp_path / "new.json"
    assert ddpbench.run_command(machine.PROGRAM, "-e", "many", "--json", path).exit_code == 2
    assert not path.exists()
    assert ddpbench.run(f"-e many --json {path}", ranks=2, report=False).exit_code == 2
    report = json.loads(path.read_text())
    assert (report["exit_code"], "many" in report["usage_error"]) == (2, True)


@pytest.mark.parametrize("command", ["doctor", BRIEF])
def test_a_limit_on_file_sizes_leaves_no_old_pass(ddpbench, old_pass, tmp_path, command):
    limited = '{ ulimit -f 0; "$@"; echo "exit $?"; } 2>&1 | cat'
    words = (machine.PROGRAM, *command.split(), *old_pass.split())
    result = ddpbench.run_command("sh", "-c", limited, "sh", *words)
    assert command != "doctor" or "File too large" in result.stdout
    assert "exit 0" not in result.stdout
    assert passes_in(tmp_path / "out") == set()
    assert not list((tmp_path / "out").glob(".*"))


def test_a_second_run_is_kept_off_the_file_of_one_that_is_under_way(ddpbench):
    first = ddpbench.start(f"{BRIEF} -N 0", ranks=1)
    first.wait_until(lambda job: job.report and job.report["cycles"] > 0)
    path, run_id = first.folder / "report.json", first.report["run_id"]
    second = ddpbench.run(f"{BRIEF} --json {path}", ranks=1, report=False)
    assert (second.exit_code, "another ddpbench is writing it" in second.stderr) == (2, True)
    assert first.report["run_id"] == run_id
    first.signal_rank(0, signal.SIGUSR1)
    assert first.wait().exit_code == 0
    assert ddpbench.run(f"{BRIEF} --json {path}", ranks=1, report=False).exit_code == 0


def test_a_pipe_that_nobody_reads_is_refused_before_any_test(ddpbench, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    result = ddpbench.run(f"{BRIEF} --json {tmp_path}/pipe", ranks=1, shim=True, report=False)
    assert (result.exit_code, "nothing is reading from it" in result.stderr) == (2, True)
    assert not any(counts.get("MPI_Allreduce") for counts in result.shim.values())


def test_a_pipe_with_a_reader_gets_the_final_report(ddpbench, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with subprocess.Popen(
        ["timeout", "60", "cat", tmp_path / "pipe"], stdout=subprocess.PIPE
    ) as cat:
        assert ddpbench.run(f"{BRIEF} --json {tmp_path}/pipe", ranks=2, report=False).exit_code == 0
        assert json.load(cat.stdout)["verdict"] == "pass"


def test_standard_output_holds_the_document_alone(ddpbench, stored):
    for result in (
        ddpbench.run(f"{BRIEF} --json /dev/stdout", ranks=2, report=False),
        ddpbench.run_command(machine.PROGRAM, "doctor", "--backend=mpi", "--json", "/dev/stdout"),
        ddpbench.run_command(machine.PROGRAM, "report", stored, "--json", "/dev/fd/1"),
    ):
        assert json.loads(result.stdout)["verdict"] == "pass"
        assert "PASS" in result.stderr
