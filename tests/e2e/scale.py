"""The largest real jobs that one small machine can hold. scripts/robustness runs them."""

import pytest

pytestmark = pytest.mark.timed

SMALL = "-e 64K -f 16 -w 1 -n 2 -d float32 -o sum"


def test_128_ranks_pass(ddpbench):
    result = ddpbench.run(SMALL, ranks=128, timeout=900)
    print(f"scale: 128 ranks in {result.elapsed:.0f} s")
    assert (result.exit_code, result.failures) == (0, set())
    assert [rank["status"] for rank in result.report["ranks"]] == ["ok"] * 128
    assert result.report["link_coverage"]["intra_node"]["rounds"] == 3
    assert {len(row["per_rank"]["time_us"]) for row in result.rows(test="bandwidth")} == {128}


def test_the_slow_one_of_16_hosts_is_named(ddpbench, testbed):
    bed = testbed(16)
    bed.throttle("all", "100mbit")
    bed.throttle("node11", "50mbit")
    result = ddpbench.run("-e 1M -f 16 -w 1 -n 2 -d float32 -o sum", bed=bed, timeout=900)
    print(f"scale: 16 hosts in {result.elapsed:.0f} s")
    findings = [(finding["id"], finding["hosts"]) for finding in result.report["findings"]]
    assert (result.exit_code, findings) == (5, [("slow-node", ["node11"])])
    assert result.report["link_coverage"]["inter_node"]["rounds"] == 3
    assert {row["status"] for row in result.report["results"]} == {"pass"}
