"""Holds ddpbench's reports against what the guest's kernel said. scripts/rdma-check runs this."""

import json
import os
import re
from pathlib import Path

import pytest

RESULTS = Path(os.environ["DDPBENCH_RDMA_RESULTS"])
DEVICES = {"node1": "rxe1", "node2": "rxe2"}


class Case:
    def __init__(self, name):
        self.folder = RESULTS / name
        print(self.text("output"))
        self.report = self.json("report")
        assert self.report["exit_code"] == int(self.text("exit-code"))
        findings = self.report["findings"]
        self.outcome = (
            self.report["exit_code"],
            [(f["id"], f["severity"], f["hosts"]) for f in findings],
        )
        self.message = " ".join(f["message"] for f in findings)

    def text(self, name):
        return (self.folder / name).read_text()

    def json(self, name):
        return json.loads(self.text(f"{name}.json"))

    def of_device(self, name, device):
        (entry,) = [entry for entry in self.json(name) if entry["ifname"] == device]
        return entry

    def growth(self, device, counter):
        before, after = (self.of_device(f"counters-{at}", device) for at in ("before", "after"))
        return after[counter] - before[counter]

    def devinfo(self, device, key):
        return re.search(rf"\t{key}:\s+(.*)", self.text(f"{device}.devinfo"))[1]

    def ipv4_gids(self, device):
        entries = r"GID\[ *(\d+)\]:\s+::ffff:([\d.]+), RoCE v2"
        return re.findall(entries, self.text(f"{device}.devinfo"))

    def rate(self, device):
        return float(re.search(rf"/{device}/.*:([\d.]+) Gb/sec", self.text("rates"))[1])

    def fact(self, name, host):
        facts = [fact for fact in self.report["inventory"] if fact["name"] == name]
        (value,) = [f["value"] for f in facts if f["hostlist"] in (host, "node[1-2]", "")]
        return value


def test_every_collective_passes_with_no_finding():
    case = Case("healthy")
    assert case.outcome == (0, [])
    for test in ("links", "correctness", "barrier", "bandwidth"):
        assert case.report["tests"][test] == "finished"
    rows = [row for row in case.report["results"] if row["test"] == "bandwidth"]
    assert len({row["collective"] for row in rows}) == 9
    assert {(row["status"], row["verified_iterations"], row["wrong"]) for row in rows} == {
        ("pass", 2, 0)
    }


@pytest.mark.parametrize(("host", "device"), DEVICES.items())
def test_the_ports_carried_the_data(host, device):
    case = Case("healthy")
    # Each of two ranks sends and receives the whole buffer in these.
    least = sum(
        row["bytes"] * row["iterations"]
        for row in case.report["results"]
        if row["test"] == "bandwidth" and row["collective"] in ("allreduce", "sendrecv")
    )
    assert least > 4 << 20
    mtu = int(case.devinfo(device, "active_mtu").split()[0])
    assert case.growth(device, "sent_pkts") * mtu >= least
    assert case.growth(device, "rcvd_pkts") * mtu >= least
    assert case.growth(device, "link_downed") == 0
    assert case.fact("port errors", host) == "none"


@pytest.mark.parametrize("name", ["healthy", "port-down", "no-address"])
def test_the_ports_are_as_the_kernel_has_them(name):
    case = Case(name)
    for host, device in DEVICES.items():
        is_up = case.of_device("links", device)["state"] == "ACTIVE"
        state = f"up at {case.rate(device):g} Gb/s" if is_up else "down"
        assert case.fact("RDMA ports", host) == f"{device}:1 {state}"


def test_each_rank_has_its_hosts_port():
    case = Case("healthy")
    assert {rank["host"]: rank["nic"] for rank in case.report["ranks"]} == {
        host: {"name": f"{device}:1", "firmware": None, "gbit_s": case.rate(device)}
        for host, device in DEVICES.items()
    }


def test_a_run_over_tcp_says_so_and_leaves_the_ports_idle():
    case = Case("no-ucx")
    assert case.outcome == (0, [("slow-path", "warn", [])])
    assert [case.growth(device, "sent_pkts") for device in DEVICES.values()] == [0, 0]
    assert {rank["nic"]["name"] for rank in case.report["ranks"]} == {"eth1"}


def test_a_flap_names_its_node():
    case = Case("flap")
    assert case.outcome == (3, [("port-health", "fail", ["node2"])])
    assert f"link_downed of rxe2:1 grew by {case.growth('rxe2', 'link_downed')}." in case.message
    interface = case.of_device("links", "rxe2")["netdev"]
    assert f"carrier_changes of {interface} grew by 2" in case.fact("port errors", "node2")


def test_a_port_that_is_down_names_its_node():
    case = Case("port-down")
    assert case.outcome == (3, [("port-health", "fail", ["node2"])])
    assert "rxe2:1 is down" in case.message


def test_an_empty_gid_is_told_with_the_right_one():
    case = Case("empty-gid")
    assert [finding[:2] for finding in case.outcome[1]] == [("interface", "warn")]
    assert case.devinfo("rxe1", "link_layer") == "Ethernet"
    ((index, _),) = case.ipv4_gids("rxe1")
    assert f"GID 3 of rxe1:1 is empty, and its IPv4 RoCE v2 address is GID {index}." in case.message


def test_a_port_without_an_address_names_its_node():
    case = Case("no-address")
    assert case.outcome == (0, [("interface", "warn", ["node2"])])
    assert case.ipv4_gids("rxe2") == []
    assert "GID 1 of rxe2:1 is empty, and the port has no IPv4 address" in case.message


def test_two_subnets_name_nobody():
    case = Case("subnets")
    assert case.outcome == (0, [("interface", "warn", [])])
    for device in DEVICES.values():
        ((_, address),) = case.ipv4_gids(device)
        assert f"{device}:1 has {address}/24 and no gateway" in case.message
