"""scripts/run and scripts/gpu-check, as a user starts them."""

import json

import pytest

from harness import Simulator, machine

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
    return ddpbench.run_command(
        *WITHOUT_ALLOWANCES, RUN, *arguments, env=THIS_BUILD | env, timeout=300
    )


def gpu_check(ddpbench, sim, *arguments):
    command = [GPU_CHECK, "--build", machine.BUILD, "--reports", "reports", *arguments]
    env = sim.environment() if sim else {}
    return ddpbench.run_command(*WITHOUT_ALLOWANCES, *command, env=env, timeout=800)


def ranks_by_step(result):
    reports = (result.folder / "reports").glob("*.json")
    return {path.stem: len(json.loads(path.read_text())["ranks"]) for path in reports}


def test_run_takes_a_rank_count(ddpbench):
    result = run(ddpbench, *QUICK, "--backend", "mpi", DDPBENCH_RANKS="3")
    assert len(result.report["ranks"]) == 3


def test_run_refuses_a_bad_rank_count(ddpbench):
    result = run(ddpbench, DDPBENCH_RANKS="many")
    assert result.exit_code == 2
    assert "DDPBENCH_RANKS" in result.stderr


@pytest.mark.parametrize(("mask", "ranks"), [(None, 3), ("2,0", 2), ("1,7,0", 1)])
def test_run_starts_one_rank_per_visible_gpu(ddpbench, mask, ranks):
    env = Simulator(gpus=3).environment() | ({"CUDA_VISIBLE_DEVICES": mask} if mask else {})
    result = run(ddpbench, *QUICK, **env)
    assert result.exit_code == 0
    assert (result.report["backend"], len(result.report["ranks"])) == ("nccl", ranks)


def test_run_passes_on_the_exit_code(ddpbench):
    assert run(ddpbench, "-b", "junk").exit_code == 2


@pytest.mark.parametrize("option", ["--help", "--version"])
def test_run_needs_no_launcher_for(ddpbench, option):
    result = run(ddpbench, option, DDPBENCH_MPIRUN="false")
    assert result.exit_code == 0
    assert result.stdout == ddpbench.run_command(machine.PROGRAM, option).stdout


def test_gpu_check_refuses_the_simulator(ddpbench):
    result = gpu_check(ddpbench, Simulator(gpus=2), "--quick")
    assert result.exit_code == 2
    assert "--allow-simulated" in result.stderr
    assert "PASS" not in result.stdout


def test_gpu_check_refuses_a_machine_without_gpus(ddpbench):
    assert gpu_check(ddpbench, Simulator(gpus=0), "--allow-simulated").exit_code == 2


@pytest.mark.parametrize(
    ("gpus", "steps"),
    [
        (
            1,
            {"probe": 1, "default": 1, "shared-2": 2, "shared-3": 3, "collectives": 2, "graphs": 2},
        ),
        (2, {"probe": 1, "default": 2, "collectives": 2, "graphs": 2}),
    ],
)
def test_gpu_check_labels_a_simulated_pass(ddpbench, gpus, steps):
    result = gpu_check(ddpbench, Simulator(gpus=gpus), "--allow-simulated", "--quick")
    assert result.exit_code == 0
    assert "PASS" in result.stdout.splitlines()[-1]
    assert all("simulated" in line for line in result.stdout.splitlines())
    assert ranks_by_step(result) == steps
    assert "speed          ran, and not measured" in result.stdout


def test_gpu_check_fails_on_wrong_data(ddpbench):
    sim = Simulator(gpus=2, fault="flip:in=ncclAllReduce,rank=1,min_bytes=64,call=1")
    result = gpu_check(ddpbench, sim, "--allow-simulated", "--quick")
    assert result.exit_code == 1
    assert "FAIL" in result.stdout.splitlines()[-1]
    assert "wrong-data" in result.stdout


@pytest.mark.hardware
def test_gpu_check_on_hardware(ddpbench):
    if not machine.has_gpu():
        pytest.skip("no GPU")
    assert gpu_check(ddpbench, None).exit_code == 0
