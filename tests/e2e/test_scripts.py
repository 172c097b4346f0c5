"""scripts/run and scripts/gpu-check, as a user starts them."""

import json
import os
import re
import shutil
import subprocess

import pytest

from harness import Simulator, machine
from harness.launcher import BRIEF_SURVEY, FEW_COMPONENTS, ONE_HOST

RUN = machine.ROOT / "scripts/run"
GPU_CHECK = machine.ROOT / "scripts/gpu-check"
QUICK = ["--tests", "bandwidth", "-e", "64", "-n", "2", "--json", "report.json"]
THIS_BUILD = {"DDPBENCH_BUILD_DIR": str(machine.BUILD)}

# The harness's own allowances would hide whether the scripts make them.
WITHOUT_ALLOWANCES = [
    "env",
    "--unset=OMPI_ALLOW_RUN_AS_ROOT",
    "--unset=OMPI_MCA_rmaps_base_oversubscribe",
    "--unset=PRTE_MCA_rmaps_default_mapping_policy",
    "--unset=OMPI_MCA_btl",
]


def run(ddpbench, *arguments, **env):
    with machine.turn_to_make():
        return ddpbench.run_command(
            *WITHOUT_ALLOWANCES, RUN, *arguments, env=THIS_BUILD | env, timeout=300
        )


def gpu_check(ddpbench, sim, *arguments, **env):
    command = [GPU_CHECK, "--build", machine.BUILD, "--reports", "reports", *arguments]
    if sim:
        env |= sim.environment() | BRIEF_SURVEY | FEW_COMPONENTS | ONE_HOST
    return ddpbench.run_command(*WITHOUT_ALLOWANCES, *command, env=env, timeout=800)


def ranks_by_step(result):
    reports = (result.folder / "reports").glob("*.json")
    return {path.stem: len(json.loads(path.read_text())["ranks"]) for path in reports}


def judge(report, ranks):
    reader = machine.ROOT / "scripts/inspect_report.sh"
    command = ["bash", "-c", 'source "$0" && judge_report "$@"', reader, report, str(ranks)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=30)
    return done.returncode, done.stdout.strip()


@pytest.fixture(scope="module")
def passing_run(module_ddpbench):
    return module_ddpbench.run("--tests bandwidth -e 64 -n 2", ranks=2, sim=Simulator(gpus=2))


def test_run_takes_a_rank_count(ddpbench):
    env = {"DDPBENCH_RANKS": "3", "DDPBENCH_MPIRUN": str(machine.mpirun())}
    result = run(ddpbench, *QUICK, "--backend", "mpi", **env)
    assert len(result.report["ranks"]) == 3


def test_run_lets_g_choose_the_rank_count(ddpbench):
    result = run(ddpbench, *QUICK, "--backend", "mpi", "-g", "2", DDPBENCH_RANKS="3")
    assert len(result.report["ranks"]) == 2


def test_run_refuses_a_bad_rank_count(ddpbench):
    result = run(ddpbench, DDPBENCH_RANKS="many")
    assert result.exit_code == 2
    assert "DDPBENCH_RANKS" in result.stderr


@pytest.mark.parametrize(("mask", "ranks"), [(None, 3), ("2,0", 2), ("1,7,0", 1)])
@pytest.mark.long
def test_run_starts_one_rank_per_visible_gpu(ddpbench, mask, ranks):
    env = Simulator(gpus=3).environment() | ({"CUDA_VISIBLE_DEVICES": mask} if mask else {})
    result = run(ddpbench, *QUICK, **env)
    assert result.exit_code == 0
    assert (result.report["backend"], len(result.report["ranks"])) == ("nccl", ranks)


@pytest.mark.parametrize(
    ("env", "ranks"),
    [({"DDPSIM_AMD_ARCH": "gfx1036,gfx942"}, 2), ({"ROCR_VISIBLE_DEVICES": "1"}, 1)],
    ids=["beside a display adapter", "hidden"],
)
@pytest.mark.long
def test_run_starts_one_rank_per_visible_instinct(ddpbench, env, ranks):
    result = run(ddpbench, *QUICK, **Simulator(gpus=0, amd_gpus=3).environment() | env)
    assert result.exit_code == 0
    assert (result.report["backend"], len(result.report["ranks"])) == ("rccl", ranks)


def test_run_passes_on_the_exit_code(ddpbench):
    assert run(ddpbench, "-b", "junk").exit_code == 2


@pytest.mark.parametrize("option", ["--help", "--version", "explain"])
def test_run_needs_no_launcher_for(ddpbench, option):
    result = run(ddpbench, option, DDPBENCH_MPIRUN="false")
    assert result.exit_code == 0
    assert result.stdout == ddpbench.run_command(machine.PROGRAM, option).stdout


def test_gpu_check_refuses_the_simulator(ddpbench):
    result = gpu_check(ddpbench, Simulator(gpus=2), "--quick")
    assert result.exit_code == 2
    assert "--allow-simulated" in result.stderr
    assert "PASS" not in result.stdout


@pytest.mark.parametrize(
    ("sim", "cause"),
    [(Simulator(gpus=0), "no NVIDIA driver"), (Simulator(nccl_version=21000), "NCCL 2.12")],
)
def test_gpu_check_refuses_a_machine_without_gpus_or_nccl(ddpbench, sim, cause):
    result = gpu_check(ddpbench, sim, "--allow-simulated")
    assert result.exit_code == 2
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("gpus", "steps"),
    [
        (1, {"probe": 1, "default": 1, "shared-2": 2, "shared-3": 3}),
        (2, {"probe": 2, "default": 2}),
    ],
)
@pytest.mark.large
def test_gpu_check_labels_a_simulated_pass(ddpbench, gpus, steps):
    result = gpu_check(ddpbench, Simulator(gpus=gpus), "--allow-simulated", "--quick")
    assert result.exit_code == 0
    assert "PASS" in result.stdout.splitlines()[-1]
    assert all("simulated" in line for line in result.stdout.splitlines())
    on_two_ranks = ["collectives", "graphs", "soak", "variants", "register-1", "register-2"]
    on_each_gpu = dict.fromkeys(["copy", "compute"], gpus)
    assert ranks_by_step(result) == steps | on_each_gpu | dict.fromkeys(on_two_ranks, 2)
    assert "speed          ran, and not measured" in result.stdout


@pytest.fixture
def finished_build(tmp_path):
    """The build, less its slow steps: no benchmarks, and a kernel test that passes at once."""
    machine.require_cuda_build()
    build = tmp_path / "build"
    (build / "tests").mkdir(parents=True)
    (build / "tests/cuda_pattern_test").symlink_to(shutil.which("true"))
    for name in ("ddpbench", "ddpbench-cuda.so", "CMakeCache.txt"):
        (build / name).symlink_to(machine.BUILD / name)
    return build


@pytest.mark.long
def test_gpu_check_fails_on_wrong_data(ddpbench, finished_build):
    sim = Simulator(gpus=2, fault="flip:in=ncclAllReduce,rank=1,min_bytes=64,call=1")
    result = gpu_check(ddpbench, sim, "--build", finished_build, "--allow-simulated", "--quick")
    assert result.exit_code == 1
    assert "FAIL" in result.stdout.splitlines()[-1]
    assert "wrong-data" in result.stdout


@pytest.mark.long
def test_gpu_check_shares_no_exclusive_gpu_and_stays_on_its_node(ddpbench, finished_build):
    tool = finished_build / "nvidia-smi"
    tool.write_text("#!/bin/sh\ncase $1 in *compute_mode) echo Exclusive_Process ;; esac\n")
    tool.chmod(0o755)
    job = {"SLURM_JOBID": "7", "SLURM_NODELIST": "gpu[1-2]", "SLURM_TASKS_PER_NODE": "1(x2)"}
    options = ["--build", finished_build, "--allow-simulated", "--quick"]
    path = f"{finished_build}:{os.environ['PATH']}"
    result = gpu_check(ddpbench, Simulator(gpus=1), *options, PATH=path, **job)
    assert result.exit_code == 0
    assert "skipped: shared variants" in result.stdout.splitlines()[-1]
    assert set(ranks_by_step(result).values()) == {1}


@pytest.mark.parametrize(
    ("change", "ranks", "flaw"),
    [
        (None, 3, "2 ranks ran instead of 3"),
        ((r'"backend": "nccl"', '"backend": "mpi"'), 2, "the back end was mpi"),
        ((r'"verified_iterations": \d+', '"verified_iterations": 0'), 2, "no call was verified"),
        ((r'\n "verdict": "pass"', '\n "verdict": "incomplete"'), 2, "verdict incomplete"),
        ((r"(?s).*", ""), 2, "no report"),
    ],
)
def test_gpu_check_takes_no_report_that_proves_less(passing_run, tmp_path, change, ranks, flaw):
    text = (passing_run.folder / "report.json").read_text()
    (tmp_path / "changed.json").write_text(re.sub(*change, text) if change else text)
    assert judge(tmp_path / "changed.json", ranks) == (1, flaw)


def test_gpu_check_counts_what_a_report_holds(passing_run):
    calls = sum(row["verified_iterations"] for row in passing_run.rows(status="pass"))
    summary = f"2 rank(s), {calls} calls verified, up to 64 bytes"
    assert judge(passing_run.folder / "report.json", 2) == (0, summary)


@pytest.mark.hardware
def test_gpu_check_on_hardware(ddpbench):
    if not machine.has_gpu():
        pytest.skip("no GPU")
    assert gpu_check(ddpbench, None).exit_code == 0
