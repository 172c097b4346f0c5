"""The shim refuses a malformed fault, which would otherwise quietly never fire."""

import pytest

from harness import machine


@pytest.mark.parametrize(
    "fault",
    [
        "flop:rank=1",
        "flip:rnak=1",
        "flip:rank",
        "flip:rank=one",
        "flip:call=0",
        "flip:in=MPI_Barrier",
        "flip:type=complex",
        "flip:min_bytes=9,max_bytes=8",
        "flip;;stale",
        "delay:rank=1",
        "duplicate",
    ],
)
def test_malformed_fault(ddpbench, fault):
    preload = f"LD_PRELOAD={machine.BUILD}/tests/libddpshim.so"
    command = ["env", preload, f"DDPSHIM_FAULT={fault}", machine.PROGRAM, "--version"]
    result = ddpbench.run_command(*command)
    assert result.exit_code != 0
    assert "DDPSHIM_FAULT" in result.stderr
