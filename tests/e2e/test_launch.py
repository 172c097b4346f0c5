"""A launch that cannot work is explained, once. One that would have worked is never refused."""

import re
import shlex
import shutil
import sys

import pytest

from harness import Bed, Simulator, machine
from harness.slurm import Slurm

DDPBENCH = [machine.PROGRAM, "--backend", "mpi", "--tests", "barrier", "--json", "report.json"]

# Loads MPI, starts it if asked to, and runs a command through a shell on the ranks listed.
PARENT = """
import ctypes, os, subprocess, sys
starts, ranks, command = sys.argv[1] == "start", sys.argv[2].split(","), sys.argv[3]
mpi = ctypes.CDLL(sys.argv[4], ctypes.RTLD_GLOBAL)
if starts:
    mpi.MPI_Init(None, None)
if os.environ.get("OMPI_COMM_WORLD_RANK", os.environ.get("PMI_RANK", "0")) in ranks:
    code = subprocess.call(command + '; exit', shell=True, close_fds=False)
    print(f"child returned {code}", flush=True)
if starts:
    mpi.MPI_Finalize()
"""


def parent(action, ranks):
    library = machine.mpi_library()
    return [sys.executable, "-c", PARENT, action, ranks, shlex.join(map(str, DDPBENCH)), library]


def assert_refused_once(result, finding_id):
    assert result.exit_code == 3
    assert [f["id"] for f in result.report["findings"]] == [finding_id]
    assert result.stdout.count(f"[{finding_id}]") == 1
    assert result.report["results"] == []
    assert "MPI_Init" not in result.stderr


def ids(result):
    return [finding["id"] for finding in result.report["findings"]]


@pytest.mark.portable
@pytest.mark.sanitize
def test_the_launcher_of_another_mpi(ddpbench):
    other = "mpirun.openmpi" if machine.is_mpich() else "mpirun.mpich"
    if not shutil.which(other):
        pytest.skip(f"needs Debian's {other}")
    result = ddpbench.run_command(other, "-np", "3", *DDPBENCH)
    assert_refused_once(result, "launcher-mismatch")
    (finding,) = result.findings("launcher-mismatch")
    assert "MPICH" in finding["message"]
    advised = re.search(r"(\S+) -np 3 ddpbench", finding["remedy"])[1]
    assert ddpbench.run_command(advised, "-np", "2", *DDPBENCH).exit_code == 0


@pytest.mark.parametrize(
    "variables",
    [
        pytest.param("RANK=$r LOCAL_RANK=$r WORLD_SIZE=2 TORCHELASTIC_RUN_ID=a", id="torchrun"),
        pytest.param("PMI_RANK=$r PMI_SIZE=2", id="seen-only-after-mpi-init"),
    ],
)
def test_lone_ranks_report_once(ddpbench, variables):
    script = f'for r in 0 1; do {variables} "$@"; sum=$((sum + $?)); done; exit $sum'
    assert_refused_once(
        ddpbench.run_command("sh", "-c", script, "sh", *DDPBENCH), "launcher-mismatch"
    )


@pytest.mark.parametrize(
    "variables",
    [{"LOCAL_RANK": "3"}, {"LOCAL_RANK": "0", "TORCHELASTIC_RUN_ID": "a"}],
    ids=["left over in a shell", "torchrun on another node"],
)
def test_a_lone_rank_with_no_rank_0_beside_it_does_not_pass(ddpbench, variables):
    result = ddpbench.run_command(*DDPBENCH, env={"RANK": "3", "WORLD_SIZE": "4", **variables})
    assert (result.exit_code, ids(result)) == (3, ["launcher-mismatch"])


def test_torchrun_inside_a_task(ddpbench):
    worker = "RANK=$r WORLD_SIZE=2 LOCAL_WORLD_SIZE=2 TORCHELASTIC_RUN_ID=a"
    script = f'for r in 0 1; do {worker} "$@"; sum=$((sum + $?)); done; exit $sum'
    result = ddpbench.run_command(machine.mpirun(), "-np", "1", "sh", "-c", script, "sh", *DDPBENCH)
    assert (result.exit_code, ids(result)) == (3, ["launcher-mismatch"])
    assert result.stdout.count("[launcher-mismatch]") == 1
    assert "torchrun" in result.findings("launcher-mismatch")[0]["message"]


def test_mpirun_inside_torchrun_works(ddpbench):
    worker = {"RANK": "0", "WORLD_SIZE": "8", "LOCAL_WORLD_SIZE": "8", "TORCHELASTIC_RUN_ID": "a"}
    wrapper = ["sh", "-c", '"$@"; exit', "sh"]
    result = ddpbench.run_command(machine.mpirun(), "-np", "2", *wrapper, *DDPBENCH, env=worker)
    assert (result.exit_code, ids(result)) == (0, [])


def test_a_failed_start_suggests_fewer_threads(ddpbench):
    result = ddpbench.run(ranks=1, fault="error:in=MPI_Init_thread")
    assert "--mpi-threads single" in result.findings("library-error")[0]["remedy"]


def test_variables_exported_for_pytorch_are_no_launcher(ddpbench):
    result = ddpbench.run_command(*DDPBENCH, env={"RANK": "1", "WORLD_SIZE": "4"})
    assert (result.exit_code, ids(result)) == (0, ["coverage"])


@pytest.mark.parametrize("ranks", ["0,1", "1"])
def test_a_start_from_inside_an_mpi_process(ddpbench, ranks):
    script = parent("start", ranks)
    # The parents succeed, and the harness expects the exit code that is in the report.
    result = ddpbench.run_command(
        "sh", "-c", '"$@" && exit 3', "sh", machine.mpirun(), "-np", "2", *script
    )
    assert result.failures == {"nested-launch"}
    assert result.stdout.count("child returned 3") == len(ranks.split(","))
    assert "[nested-launch]" in result.stdout + result.stderr


@pytest.mark.parametrize(
    ("launcher", "action", "expected"),
    [
        pytest.param(["-np", "2"], "load", [], id="a-profiler-linked-with-mpi"),
        pytest.param(None, "start", ["coverage"], id="a-parent-that-started-mpi-alone"),
    ],
)
def test_parents_that_do_no_harm(ddpbench, launcher, action, expected):
    script = parent(action, "0,1")
    result = ddpbench.run_command(*([machine.mpirun(), *launcher] if launcher else []), *script)
    assert (result.report["verdict"], ids(result)) == ("pass", expected)


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    with Bed(2) as bed, Slurm(bed, tmp_path_factory.mktemp("slurm")) as cluster:
        yield cluster


@pytest.mark.parametrize("options", ["--mpi=none -N2 -n4", "--mpi=pmi2 -N1 -n2"])
def test_srun_without_a_pmi_that_this_mpi_speaks(slurm, options):
    if machine.srun_mpi() in options:
        pytest.skip("this MPI speaks it")
    result = slurm.run_command("srun", *options.split(), *DDPBENCH)
    assert_refused_once(result, "launcher-mismatch")
    assert f"srun {machine.srun_mpi()}" in result.findings("launcher-mismatch")[0]["remedy"]


def test_one_process_in_an_allocation_says_what_went_untested(slurm):
    result = slurm.run_command("salloc", "-N2", "-n4", *DDPBENCH)
    assert (result.exit_code, ids(result)) == (0, ["coverage"])
    assert "has 2 nodes, and the ranks are on 1" in result.findings("coverage")[0]["message"]
    assert f"srun {machine.srun_mpi()} -N2" in result.findings("coverage")[0]["remedy"]


@pytest.mark.parametrize(("nvml", "expected"), [("", []), ("fenced=1", ["fenced-devices"])])
def test_one_gpu_for_each_task(slurm, nvml, expected):
    result = slurm.srun(
        "-N2 --ntasks-per-node=2 --gpus-per-task=1",
        "--tests barrier",
        sim=Simulator(gpus=2),
        env={"DDPSIM_NVML": nvml},
    )
    assert (result.exit_code, ids(result)) == (0, expected)
    devices = [rank["device"] for rank in result.report["ranks"]]
    assert {device["index"] for device in devices} == {0}
    assert len({device["uuid"] for device in devices}) == 4
