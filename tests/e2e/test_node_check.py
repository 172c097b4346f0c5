"""scripts/slurm/node-check, by itself. test_slurm.py runs it as a prolog."""

import re

import pytest

from harness import Simulator
from harness.slurm import NODE_CHECK, write_script
from harness.staging import after, write_tree

HOST = "--backend mpi -d float32 -o sum -b 4K -e 4K -n 2"


def node_check(ddpbench, *arguments, **settings):
    result = ddpbench.run_command(*NODE_CHECK, *arguments, **settings)
    assert (len(result.stdout.splitlines()), result.stderr) == (1, "")
    return result.exit_code, result.stdout


def test_the_node_check_says_what_its_pass_lacks(ddpbench):
    env = Simulator(gpus=2).environment() | {"DDPSIM_NVML": "processes=1"}
    code, line = node_check(ddpbench, "--ranks=2", "--", "-e", "4K", "-c", "0", env=env)
    assert code == 0
    assert re.search(r"PASS .*warnings: .*device-busy.* Verification is off", line)


@pytest.mark.parametrize(
    ("ranks", "code", "line"),
    [(2, 0, "NOT TESTED: other processes"), (3, 3, "FAIL [too-few-devices] ")],
)
def test_busy_gpus_excuse_a_lack_of_memory_but_not_of_a_gpu(ddpbench, ranks, code, line):
    env = Simulator(gpus=2, memory_mib=64).environment() | {"DDPSIM_NVML": "processes=1"}
    result = node_check(ddpbench, f"--ranks={ranks}", env=env)
    assert result[0] == code
    assert result[1].startswith(f"ddpbench: {line}")


@pytest.mark.parametrize(
    ("mask", "line"),
    [
        ("MIG-1,MIG-2", "NOT TESTED: only MIG slices"),
        ("MIG-1,MIG-2,1", "PASS 1 rank on 1 node.* MIG slices were not tested"),
    ],
)
def test_mig_slices_are_left_out(ddpbench, mask, line):
    env = Simulator(gpus=2).environment() | {"CUDA_VISIBLE_DEVICES": mask}
    code, printed = node_check(ddpbench, "--", "-e", "4K", env=env)
    assert code == 0
    assert re.match(f"ddpbench: {line}", printed)


@pytest.mark.parametrize(
    ("env", "ranks"),
    [
        ({"ROCR_VISIBLE_DEVICES": "1"}, 1),
        ({"ROCR_VISIBLE_DEVICES": "0,1", "HIP_VISIBLE_DEVICES": "1"}, 1),
        ({"DDPSIM_AMD_ARCH": "gfx1036,gfx942"}, 3),
    ],
    ids=["by Slurm", "by HIP within that", "all but a display adapter"],
)
def test_amd_gpus_are_counted(ddpbench, env, ranks):
    env = Simulator(gpus=0, amd_gpus=4).environment() | env
    code, line = node_check(ddpbench, "--", "-e", "4K", env=env)
    assert (code, f"PASS {ranks} rank" in line) == (0, True)


def test_an_amd_gpu_that_does_not_answer_fails_the_check(ddpbench, tmp_path):
    instinct = {"vendor": "0x1002", "device": "0x74a1", "class": "0x120000"}
    for bus in range(3):
        write_tree(tmp_path / f"pci/0000:3{bus}:00.0", instinct)
    wrapper = after(f"mount --bind {tmp_path}/pci /sys/bus/pci/devices")
    env = Simulator(gpus=0, amd_gpus=2).environment()
    result = ddpbench.run_command(*wrapper, *NODE_CHECK, "--", "-e", "4K", env=env)
    assert (result.exit_code, "FAIL [too-few-devices]" in result.stdout) == (3, True)


@pytest.mark.large
def test_the_node_check_keeps_an_input_that_is_also_its_report(ddpbench, tmp_path):
    path, env = tmp_path / "last.json", Simulator(gpus=2).environment()
    own, rolling = ("--ranks=2", "--json", path), ("--", "-e", "4K", f"--baseline={path}")
    assert node_check(ddpbench, *own, *rolling[:-1], env=env)[0] == 0
    assert node_check(ddpbench, *own, *rolling, env=env)[0] == 0
    passed = path.read_text()
    assert node_check(ddpbench, *own, "--launcher=true", *rolling, env=env)[0] == 3
    code, line = node_check(ddpbench, *own, "--criteria", path, env=env)
    assert (code, "overwritten" in line, path.read_text()) == (2, True, passed)


@pytest.mark.parametrize(
    ("launch", "code", "words"),
    [
        ('shift 2; exec mpirun -n 1 "$@"', 3, "2 ranks were asked for, but 1 rank on 1 node ran"),
        ("echo 'no slots' >&2", 3, "returned 0: no slots"),
        ("exec sleep 600", 6, "did not finish in 1 s"),
    ],
)
def test_the_node_check_never_passes_a_bad_launch(ddpbench, tmp_path, launch, code, words):
    launcher = write_script(tmp_path / "launcher", launch)
    limit = "--limit=1" if code == 6 else "--limit=60"
    result = node_check(ddpbench, "--ranks=2", limit, "--launcher", launcher, "--", *HOST.split())
    assert result[0] == code
    assert words in result[1]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--ranks 0", "--ranks: 0"),
        ("--limit", "needs a value"),
        ("-- -e many", "-e: 'many'"),
        ("-- --json x", "give it before --"),
    ],
)
def test_a_mistake_in_calling_the_node_check_is_exit_2(ddpbench, arguments, words):
    code, line = node_check(ddpbench, *arguments.split())
    assert code == 2
    assert words in line
