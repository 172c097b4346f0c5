"""Sizes at and beyond the limits of memory and of MPI's int counts."""

import re

import pytest

from harness import Simulator

SIZE = re.compile(r"\d+(?:\.\d+)? ?(?:[KMGTPE](?:i?B)?|B|bytes)\b")
PAST_INT32 = 2**31 + 4099
HUGE_CALL = (
    f"--tests bandwidth -d int8 --placement in-place -b {PAST_INT32} -e {PAST_INT32} -w 0 -n 1"
)


@pytest.mark.parametrize(
    ("size", "sim"),
    [
        pytest.param("1048576G", None, id="host", marks=pytest.mark.sanitize),
        pytest.param("2G", Simulator(), id="device"),
    ],
)
def test_a_size_that_cannot_fit(ddpbench, size, sim):
    result = ddpbench.run(f"--tests bandwidth -b {size} -e {size}", ranks=2, sim=sim)
    assert result.exit_code == 3
    assert result.failures == {"out-of-memory"}
    finding = result.findings("out-of-memory")[0]
    need_free_and_largest = SIZE.findall(f"{finding['message']} {finding['remedy']}")
    assert len(set(need_free_and_largest)) >= 3


@pytest.mark.xdist_group("gibibytes")
@pytest.mark.large
def test_more_than_2_to_the_31_elements(ddpbench):
    result = ddpbench.run(HUGE_CALL, ranks=2, shim=True, timeout=240)
    assert result.exit_code == 0
    (row,) = result.rows(test="bandwidth", status="pass")
    assert row["count"] == row["bytes"] == PAST_INT32
    assert result.shim[0]["MPI_Allreduce"] > row["verified_iterations"] > 0
    assert "split" in result.stdout.lower()


@pytest.mark.xdist_group("gibibytes")
@pytest.mark.large
def test_a_later_piece_of_a_split_call_is_verified(ddpbench):
    # The second of three pieces, and again in the first repeat, or a dozen more would look for it.
    fault = "flip:in=MPI_Allreduce,rank=1,call=2;flip:in=MPI_Allreduce,rank=1,call=5"
    result = ddpbench.run(HUGE_CALL, ranks=2, fault=fault, timeout=240)
    assert result.faults_fired == 2
    assert result.exit_code == 4
