"""--loopback tests the NICs of a single node."""

import pytest

from harness import Simulator
from harness.staging import verdicts

LOOPBACK = "--loopback --tests links"
SLOW_NICS = {"DDPSIM_INTER_GB_S": "0.03"}


def test_the_slow_nic_of_a_lone_node_is_named(ddpbench, tmp_path):
    marks = tmp_path / "marks.csv"
    marks.write_text("collective,bytes,min_busbw_gb_s\nlink,1M,0.001\n")
    sim = Simulator(3, "slow:rank=1,scope=inter")
    result = ddpbench.run(f"{LOOPBACK} --criteria {marks}", ranks=3, sim=sim, env=SLOW_NICS)
    assert (result.exit_code, verdicts(result)) == (5, [("slow-rank", "fail", [1])])
    assert "NIC" in result.findings("slow-rank")[0]["remedy"]
    assert max(link["bandwidth_gb_s"] for link in result.report["links"]) < 0.04
    assert {mark["status"] for mark in result.report["marks"]} == {"met"}


def test_sockets_prove_nothing_of_a_nic(ddpbench):
    env = {"NCCL_NET": "Socket"}
    result = ddpbench.run(f"{LOOPBACK} -e 1K", ranks=2, sim=Simulator(2), env=env)
    assert verdicts(result) == [("coverage", "warn", [])]


@pytest.mark.parametrize(
    ("sim", "words"), [(None, "only the nccl and rccl"), (Simulator(1), "1 rank on 1 node")]
)
def test_where_it_cannot_work_it_is_refused(ddpbench, sim, words):
    result = ddpbench.run(LOOPBACK, ranks=1, sim=sim)
    assert result.exit_code == 2
    assert words in result.stderr
