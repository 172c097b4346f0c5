"""A control group's limit bounds the sweep on host memory. The group's files are staged."""

import sys

import pytest

from harness import machine
from harness.staging import after, words, write_tree

MIB = 2**20
GROUPS = "4:memory:/job/task\n0::/job/task"
# Runs the rest of its arguments, and notes their peak of memory in KiB.
PEAK = """import os, sys
_, status, usage = os.wait4(os.spawnvp(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print(usage.ru_maxrss, file=open(f"peak.{os.getpid()}", "w"))
sys.exit(os.waitstatus_to_exitcode(status))"""


def in_group(folder, files):
    write_tree(folder, files | {"groups": GROUPS})
    return after(
        f"mount --bind {folder} /sys/fs/cgroup && mount --bind {folder}/groups /proc/$$/cgroup"
    )


@pytest.mark.parametrize(
    ("folder", "limit", "usage", "cache"),
    [
        ("job", "memory.max", "memory.current", "inactive_file"),
        ("job/task", "memory.high", "memory.current", "inactive_file"),
        ("memory/job", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
    ],
)
def test_what_a_group_has_left_is_shared_with_mpi(ddpbench, tmp_path, folder, limit, usage, cache):
    files = {limit: 300 * MIB, usage: 250 * MIB, "memory.stat": f"{cache} {150 * MIB}"}
    wrapper = in_group(tmp_path / "groups", {f"{folder}/{k}": v for k, v in files.items()})
    options = "--backend mpi --tests bandwidth -b 64M -e 64M --json report.json"
    result = ddpbench.run_command(*wrapper, machine.PROGRAM, *options.split())
    assert result.exit_code == 3
    assert "90 MiB is free" in words(result, "out-of-memory")


@pytest.mark.long
def test_the_sweep_and_mpi_together_stay_under_the_limit(ddpbench, tmp_path):
    limit = 220 * MIB  # nine tenths of it would just hold the buffers of 16 MiB
    group = in_group(tmp_path / "groups", {"memory.max": limit, "memory.current": 0})

    def run(sizes):
        options = f"--tests bandwidth --collective all --placement in-place -n 1 -w 0 {sizes}"
        result = ddpbench.run(options, ranks=6, wrapper=[sys.executable, "-Sc", PEAK, *group])
        assert result.exit_code == 0
        return result, [1024 * int(path.read_text()) for path in result.folder.glob("peak.*")]

    (_, at_rest), (result, peaks) = run("-b 1K -e 1K"), run("-b 4M")
    assert "there is no memory for" in result.stdout
    assert len(peaks) == 6
    assert limit / 4 < sum(peaks) - sum(at_rest) < limit
