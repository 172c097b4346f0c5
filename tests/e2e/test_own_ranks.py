"""-g starts ranks by itself, or gives the launch that would."""

import shlex
import signal

import pytest

from harness import Bed, Simulator, machine
from harness.launcher import CROWDED_MACHINE
from harness.slurm import Slurm

PERF = machine.BUILD / "nccl-tests/all_gather_perf_mpi"
SMALL = ["-b", "1K", "-e", "1K", "-n", "2", "--json", "report.json"]
HOST = [*SMALL, "--backend", "mpi"]
# As a user has it: nothing allows root, or more ranks than cores.
BARE = ["env", *(f"--unset={name}" for name in CROWDED_MACHINE)]
NOTICE = "-" * 70  # Open MPI draws a line around each


def passed(result):
    assert (result.exit_code, result.report["verdict"]) == (0, "pass")
    return [rank["host"] for rank in result.report["ranks"]]


@pytest.mark.portable
def test_a_drop_in_on_path_keeps_its_name_and_leaves_the_input_alone(ddpbench):
    script = f'echo rest | {{ PATH="{PERF.parent}:$PATH" "$@" && cat; }}'
    result = ddpbench.run_command(
        *BARE, "sh", "-c", script, "-", PERF.name, "-t3", "-g", "1", *HOST
    )
    assert len(passed(result)) == 3
    rows = [line.split()[0] for line in result.stdout.splitlines() if line[0] != "#"]
    assert rows == ["1008", "rest"]


def test_all_is_a_rank_for_each_device_and_a_fault_gives_its_exit_code(ddpbench):
    env = Simulator(3, "device-error:code=214,rank=1,min_bytes=512").environment()
    env["OMPI_MCA_odls_base_sigkill_timeout"] = "0"
    result = ddpbench.run_command(*BARE, PERF, "-g", "all", *SMALL, env=env)
    assert [rank["device"]["index"] for rank in result.report["ranks"]] == [0, 1, 2]
    assert (result.exit_code, result.failures) == (7, {"library-error"})
    assert NOTICE not in result.stderr or not machine.is_open_mpi_4()


def test_more_than_there_are_devices_gets_the_right_number(ddpbench):
    env = Simulator(1).environment() | {"OMPI_MCA_odls_base_sigkill_timeout": "0"}
    result = ddpbench.run_command(PERF, "-g", "2", *SMALL, env=env)
    [finding] = result.findings("too-few-devices")
    assert (result.exit_code, "ddpbench -g 1," in finding["remedy"]) == (3, True)
    assert NOTICE not in result.stderr or not machine.is_open_mpi_4()


def test_a_launch_that_fails_is_explained_by_mpirun(ddpbench):
    if not machine.is_open_mpi_4():
        pytest.skip("needs Open MPI 4")
    result = ddpbench.run_command(PERF, "-g", "2", env={"OMPI_MCA_plm": "absent"})
    assert (result.exit_code, NOTICE in result.stderr, "absent" in result.stderr) == (1, True, True)


def test_all_is_refused_on_host_memory(ddpbench):
    result = ddpbench.run_command(machine.PROGRAM, "-g", "all", "--backend", "mpi")
    assert (result.exit_code, "give a number" in result.stderr) == (2, True)


@pytest.mark.portable
def test_a_signal_reaches_the_ranks(ddpbench):
    script = (
        '"$@" >out & until grep -q "^ *1024" out; do sleep 0.1; done; sleep 0.5; '
        f"kill -{signal.SIGUSR1:d} $!; wait $!"
    )
    result = ddpbench.run_command("sh", "-c", script, "-", PERF, "-g2", "-N0", *HOST)
    assert (len(passed(result)), result.report["interrupted_by"]) == (2, "SIGUSR1")


@pytest.mark.portable
def test_sigterm_gives_the_verdict_and_its_exit_code_though_it_comes_twice(ddpbench):
    script = (
        '"$@" >out & until grep -q "^ *1024" out; do sleep 0.1; done; '
        "kill $!; sleep 0.1; kill $!; wait $!"
    )
    result = ddpbench.run_command("sh", "-c", script, "-", PERF, "-g2", "-N0", *HOST)
    assert (result.exit_code, result.report["interrupted_by"]) == (8, "SIGTERM")
    if machine.is_open_mpi_4() or machine.is_mpich():  # Open MPI 5 drops the ranks' last output
        assert "INCOMPLETE" in (result.folder / "out").read_text()


@pytest.mark.portable
def test_the_only_process_of_a_launcher_starts_them_too(ddpbench):
    result = ddpbench.run_command(machine.mpirun(), "-np", "1", PERF, "-g", "2", *HOST)
    assert len(passed(result)) == 2


@pytest.mark.portable
def test_several_processes_get_a_line_that_works(ddpbench):
    refusal = ddpbench.run_command(machine.mpirun(), "-np", "2", PERF, "-g", "2", *HOST)
    assert refusal.exit_code == 2
    line = refusal.report["usage_error"].split("use: ")[1]
    assert len(passed(ddpbench.run_command(*shlex.split(line)))) == 4


@pytest.mark.long
def test_under_slurm(tmp_path, monkeypatch):
    # These ranks go without libddpyield.so, and MPICH 4.0's MPI_Finalize may hang over TCP.
    monkeypatch.setenv("UCX_TLS", "self,sm")
    with Bed(2) as bed, Slurm(bed, tmp_path) as slurm:
        for start in ("salloc -N2 -n2", f"srun {machine.srun_mpi()} -n1", "srun --mpi=none -n1"):
            hosts = passed(slurm.run_command(*start.split(), PERF, "-g", "3", *HOST))
            assert hosts == hosts[:1] * 3
        refusal = slurm.run_command(
            "srun", machine.srun_mpi(), "-N2", "-n2", PERF, "-g", "2", *HOST
        )
        line = refusal.report["usage_error"].split("use: ")[1]
        assert len(passed(slurm.run_command(*shlex.split(line)))) == 4
