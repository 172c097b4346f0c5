"""The benchmarks run and print their figures. How good those are is no matter for a test."""

import pytest

from harness import machine

BUILD = {"DDPBENCH_BUILD_DIR": str(machine.BUILD)}


@pytest.mark.long
def test_each_ratio_is_printed_beside_its_target(ddpbench):
    command = (machine.ROOT / "bench/run", "time", "sweep", "patterns")
    with machine.turn_to_make():
        result = ddpbench.run_command(*command, "--rounds", "1", "--largest-mib", "1", env=BUILD)
    assert result.exit_code == 0
    lines = result.stdout.splitlines()
    assert len(lines) == 11
    assert all(float(line[34:44]) > 0 and (" met" in line or " MISSED" in line) for line in lines)


def test_the_links_rounds_do_not_grow_with_the_cluster(ddpbench):
    def rounds(nodes):
        result = ddpbench.run_command(machine.BUILD / "bench/large_run", str(nodes))
        assert result.exit_code == 0
        return dict(map(str.split, result.stdout.splitlines()))["survey_rounds"]

    assert rounds(8) == rounds(128) == "6"
