"""The links test names the slow rank, node or path, and nobody else."""

import itertools
import subprocess
import sys

import pytest

from harness import Simulator, machine

RATE, HALF = "400mbit", "200mbit"
LINKS = "--tests links"
# Small transfers at a low rate are as long to time, and far cheaper to fill and check.
SLOW_FABRIC = {"DDPSIM_INTRA_GB_S": "0.2", "DDPSIM_INTER_GB_S": "0.03"}


def verdicts(result):
    """Every finding, as (id, ranks)."""
    return sorted((finding["id"], finding["ranks"]) for finding in result.report["findings"])


def pairs(result, scope):
    return {tuple(link["ranks"]) for link in result.report["links"] if link["scope"] == scope}


def shaped(testbed, hosts, slots=1):
    bed = testbed(hosts, slots)
    bed.throttle("all", RATE)
    return bed


@pytest.mark.timed
def test_a_healthy_bed_passes_and_states_its_coverage(ddpbench, testbed):
    result = ddpbench.run(LINKS, bed=shaped(testbed, 8))
    assert (result.exit_code, verdicts(result)) == (0, [])
    coverage = result.report["link_coverage"]["inter_node"]
    assert coverage["pairs"] >= 12
    assert (coverage["possible_pairs"], coverage["rounds"]) == (28, 3)
    assert 10 <= coverage["resolution_percent"] <= 100
    assert f"{coverage['pairs']} of 28" in result.stdout
    assert {link["status"] for link in result.report["links"]} == {"ok"}


@pytest.mark.parametrize(("hosts", "slow"), [(4, [0]), (8, [2, 7])])
@pytest.mark.timed
@pytest.mark.large(hosts=8)
def test_hosts_at_half_speed_are_named_alone(ddpbench, testbed, hosts, slow):
    bed = shaped(testbed, hosts)
    for rank in slow:
        bed.throttle(bed.host_of(rank), HALF)
    result = ddpbench.run(LINKS, bed=bed)
    assert (result.exit_code, verdicts(result)) == (5, [("slow-node", [rank]) for rank in slow])
    assert [f["hosts"] for f in result.report["findings"]] == [[bed.host_of(r)] for r in slow]
    statuses = [rank["status"] for rank in result.report["ranks"]]
    assert statuses == ["faulty" if rank in slow else "ok" for rank in range(hosts)]


@pytest.mark.parametrize(("hosts", "options"), [(4, ""), (8, "--partners all")])
@pytest.mark.timed
@pytest.mark.large(hosts=8)
def test_a_pair_at_half_speed_is_named_as_a_link(ddpbench, testbed, hosts, options):
    bed = shaped(testbed, hosts)
    bed.throttle_pair("node2", "node4", HALF)
    result = ddpbench.run(f"{LINKS} {options}", bed=bed)
    assert (result.exit_code, verdicts(result)) == (5, [("slow-link", [1, 3])])
    assert pairs(result, "inter-node") == set(itertools.permutations(range(hosts), 2))
    slow = {tuple(link["ranks"]) for link in result.report["links"] if link["status"] == "slow"}
    assert slow == {(1, 3), (3, 1)}
    assert result.report["ranks"][1]["status"] == "suspect"


@pytest.mark.parametrize(
    "case", ["a slow uplink, 3 . 3", "3% loss", "slow sending", "added latency"]
)
@pytest.mark.timed
@pytest.mark.large(case="slow sending")
@pytest.mark.large(case="added latency")
def test_a_case_of_the_detection_benchmark(case):
    machine.require_namespaces()
    machine.require_default_mpi()  # the benchmark starts the mpirun on PATH
    script = machine.ROOT / "bench/detection.py"
    options = ["--build", machine.BUILD, "--share", "0", "--only", f"^{case}$"]
    # It makes a bed of its own, which a launch that is held to loopback could not use.
    table = subprocess.check_output([sys.executable, script, "bed", *options], timeout=300)
    assert table.split()[-3:] == [b"1", b"1", b"0"]


def test_speed_is_not_judged_at_a_size_too_small_to_time(ddpbench, testbed):
    bed = shaped(testbed, 3)
    bed.throttle("node2", HALF)
    result = ddpbench.run(f"{LINKS} -e 1K", bed=bed)
    assert (result.exit_code, verdicts(result)) == (0, [])
    assert {link["status"] for link in result.report["links"]} == {"not-judged"}
    assert "not judged" in " ".join(result.stdout.split())


def on_three_nodes(ddpbench, testbed, fault, options=LINKS):
    return ddpbench.run(options, bed=testbed(3, 4), sim=Simulator(4, fault), env=SLOW_FABRIC)


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        (None, []),
        ("slow:rank=6", [("slow-rank", [6])]),
        pytest.param(
            "share-nic:rank=4,peer=5", [("slow-node", [4, 5, 6, 7])], marks=pytest.mark.timed
        ),
        (
            "slow:rank=1,scope=inter;slow:rank=8,peer=11;slow:rank=6,peer=10",
            [("slow-link", [6, 10]), ("slow-link", [8, 11]), ("slow-rank", [1])],
        ),
    ],
    ids=["healthy", "one GPU", "shared NIC", "three faults"],
)
@pytest.mark.long
def test_three_simulated_nodes_of_four_gpus(ddpbench, testbed, fault, expected):
    result = on_three_nodes(ddpbench, testbed, fault)
    assert (result.exit_code, verdicts(result)) == (5 if expected else 0, expected)


SENDRECV = "--tests links,bandwidth --collective sendrecv -b 1M -e 1M -n 1"


@pytest.mark.parametrize(
    ("options", "version", "expected", "note"),
    [
        (LINKS, 22707, [("slow-node", [1])], "=8 was set"),
        (SENDRECV, 22707, [], "can then pass"),
        (SENDRECV, 22803, [("slow-node", [1])], "3 of 3 pairs tested"),
    ],
    ids=["widened for all", "left alone", "widened for the rails"],
)
def test_few_channels_do_not_hide_a_slow_nic(ddpbench, testbed, options, version, expected, note):
    env = SLOW_FABRIC | {"DDPSIM_CHANNEL_GB_S": "0.005"}
    sim = Simulator(1, "slow:rank=1", nccl_version=version)
    result = ddpbench.run(options, bed=testbed(3), sim=sim, env=env)
    assert verdicts(result) == expected
    assert note in " ".join(result.stdout.split())


def test_uneven_nodes_leave_nobody_out(ddpbench, testbed):
    result = ddpbench.run(f"{LINKS} -e 64K", bed=testbed(2, 5), ranks=7)
    assert result.exit_code == 0
    for scope in ("intra-node", "inter-node"):
        assert {sender for sender, _ in pairs(result, scope)} == set(range(7))


# The rank makes about 100 transfers in a cycle, the last 54 of them in the retest.
@pytest.mark.parametrize(
    ("cycles", "slow_transfers", "words"),
    [(1, 80, "some retests"), pytest.param(2, 110, "cycle 2", marks=pytest.mark.sanitize)],
)
def test_a_fault_that_goes_away_is_flaky(ddpbench, cycles, slow_transfers, words):
    sim = Simulator(4, f"slow:rank=2,until={slow_transfers}")
    result = ddpbench.run(f"{LINKS} -N {cycles}", sim=sim, env=SLOW_FABRIC)
    assert (result.exit_code, verdicts(result)) == (5, [("flaky", [2])])
    assert words in result.findings("flaky")[0]["message"]


@pytest.mark.parametrize(
    ("split", "groups", "expected"),
    [
        ("node", [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]], [("slow-node", [4, 5, 6, 7])]),
        ("rail", [[0, 4, 8], [1, 5, 9], [2, 6, 10], [3, 7, 11]], [("slow-link", [])]),
    ],
)
@pytest.mark.long
def test_a_split_sweep_compares_its_groups(ddpbench, testbed, split, groups, expected):
    options = f"--tests bandwidth --split {split} -b 512K -e 1M"
    result = on_three_nodes(ddpbench, testbed, "slow:rank=6", options)
    assert (result.exit_code, verdicts(result)) == (5, expected)
    rows = result.rows(bytes=1 << 20)
    assert [(row["group"], row["per_rank"]["rank"]) for row in rows] == list(enumerate(groups))
    for row, members in zip(rows, groups, strict=True):
        factor = 2 * (len(members) - 1) / len(members)
        assert row["busbw_gb_s"] == pytest.approx(row["algbw_gb_s"] * factor)


def test_healthy_groups_pass(ddpbench, testbed):
    result = ddpbench.run("--tests bandwidth --split node -b 1M -e 2M", bed=testbed(3, 2))
    assert (result.exit_code, verdicts(result)) == (0, [])
    assert len(result.rows(status="pass")) == 6
