"""A cut uplink, a small MTU and a firewall are told apart, and closed ports alone are no fault."""

import pytest

from harness import Simulator, machine

BRIEF = "--tests barrier -T 1"
MPIS_PORTS = "1024-1099"
UCX_PORTS = {"UCX_TCP_PORT_RANGE": MPIS_PORTS}  # Open MPI starts from 1024 unasked


def verdicts(result):
    return [(f["id"], f["severity"], f["hosts"], f["switches"]) for f in result.report["findings"]]


def assert_dead_leaf(result):
    assert (result.exit_code, verdicts(result)) == (6, [("dead-switch", "fail", [], ["leaf2"])])
    assert [s["name"] for s in result.report["switches"] if s["status"] == "dead"] == ["leaf2"]


def assert_stuck_in_mpi_init(result):
    """MPICH connects there, before any rank can be questioned."""
    assert (result.exit_code, verdicts(result)) == (6, [("hang", "fail", [], [])])
    assert "MPI_Init" in result.findings("hang")[0]["message"]
    assert "firewall" in result.findings("hang")[0]["remedy"]


@pytest.mark.long
def test_an_uplink_that_is_cut_from_the_start(ddpbench, testbed):
    bed = testbed(6, per_leaf=2)
    bed.stage("cut-uplink", "leaf2")
    places = {
        rank: {"SLURM_TOPOLOGY_ADDR": f"spine.leaf{rank // 2 + 1}.{host}"}
        for rank, host in enumerate(bed.hosts)
    }
    check = assert_stuck_in_mpi_init if machine.is_mpich() else assert_dead_leaf
    check(ddpbench.run("doctor -T 1", bed=bed, rank_env=places))


@pytest.mark.long
def test_an_uplink_that_is_cut_during_the_run(ddpbench, testbed, tmp_path):
    bed = testbed(6, per_leaf=2)
    (tmp_path / "topology.conf").write_text(bed.topology())
    options = f"{BRIEF} -N 0 --topology {tmp_path}/topology.conf --drain drain.sh"
    job = ddpbench.start(options, bed=bed, grace=False)
    job.wait_until(lambda job: job.report and job.report["cycles"] > 0)
    bed.stage("cut-uplink", "leaf2")
    result = job.wait()
    assert_dead_leaf(result)
    assert "State=DRAIN" not in (result.folder / "drain.sh").read_text()


@pytest.mark.long
def test_a_small_mtu_is_named_without_waiting_for_the_timeout(ddpbench, testbed):
    bed = testbed(3)
    bed.stage("mtu", "node2", 1400)
    # MPICH is not known to use TCP, so there the timeout is waited for.
    result = ddpbench.run("doctor -T 1" if machine.is_mpich() else "doctor", bed=bed)
    assert (result.exit_code, verdicts(result)) == (6, [("mtu", "fail", ["node2"], [])])
    for words in ("1 KiB gets", "2 KiB never arrives", "MTU is 1500", "10.77.0.2"):
        assert words in result.findings("mtu")[0]["message"]


@pytest.mark.long
def test_a_firewall_that_hangs_mpi_is_told_from_a_cut_cable(ddpbench, testbed):
    bed = testbed(3)
    bed.stage("firewall", "node1", "drop")
    result = ddpbench.run(BRIEF, bed=bed)
    if machine.is_mpich():
        assert_stuck_in_mpi_init(result)
        return
    assert (result.exit_code, verdicts(result)) == (6, [("dead-link", "fail", ["node1"], [])])
    assert "A firewall drops" in result.findings("dead-link")[0]["message"]


@pytest.mark.parametrize(("gpus", "code", "severity"), [(0, 0, "warn"), (1, 3, "fail")])
def test_a_range_of_ports_will_do_for_mpi_and_not_for_nccl(ddpbench, testbed, gpus, code, severity):
    bed = testbed(2)
    bed.stage("firewall", "node2", "reject", MPIS_PORTS)
    env = {"OMPI_MCA_btl_tcp_port_min_v4": "1024", **UCX_PORTS}
    result = ddpbench.run("doctor", bed=bed, env=env, sim=Simulator(gpus) if gpus else None)
    assert (result.exit_code, verdicts(result)) == (code, [("interface", severity, ["node2"], [])])
    assert "10.77.0.2, port" in result.findings("interface")[0]["message"]


def test_ports_that_are_closed_everywhere_are_only_noted(ddpbench, testbed):
    bed = testbed(2)
    bed.stage("firewall", "all", "reject", MPIS_PORTS)
    result = ddpbench.run("doctor --strict", bed=bed, env=UCX_PORTS)
    assert (result.exit_code, verdicts(result)) == (0, [])
    assert "the MTU was not checked" in result.report["notes"][0]["text"]
