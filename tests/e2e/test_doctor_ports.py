"""Ports, their counters and addresses, and where they sit, on machines staged in /sys."""

import signal
import struct

import pytest

from harness import Bed, machine
from harness.staging import (
    GPUS,
    after,
    alone,
    inventory,
    recorded_machine,
    verdicts,
    with_rdma,
    words,
    write_tree,
)

PORT = "infiniband/mlx5_0/ports/1"


@pytest.fixture(scope="module")
def bed():
    with Bed(3) as hosts:
        yield hosts


def each_host(bed, files):
    return {f"{host}/{name}": text for host in bed.hosts for name, text in files.items()}


@pytest.mark.parametrize(
    ("sim", "culprit", "nic", "seen"),
    [
        (GPUS, 0, "mlx5_0:1", "symbol_error of mlx5_0:1 grew by 900"),
        (None, 2, "eth0", "rx_crc_errors of eth0 grew by 70000"),
    ],
    ids=["RDMA", "TCP"],
)
def test_errors_count_on_the_ports_in_use(ddpbench, bed, tmp_path, sim, culprit, nic, seen):
    if not sim:
        machine.require_open_mpi("no other is known to use TCP beside RDMA ports")
    before = {
        f"{PORT}/counters/symbol_error": 5000,
        f"{PORT}/counters/port_rcv_errors": "N/A (no PMA)",
        f"{PORT}/counters/port_xmit_wait": 0,
        "net/eth0/statistics/rx_crc_errors": 0,
        "net/eth0/statistics/rx_dropped": 0,
    }
    wrapper = with_rdma(tmp_path, bed, each_host(bed, before))
    job = ddpbench.start("--tests barrier -N 0", bed=bed, sim=sim, wrapper=wrapper, grace=False)
    job.wait_until(lambda job: job.report and job.report["tests"]["barrier"] == "finished")
    changes = {
        f"node1/{PORT}/counters/symbol_error": 5900,
        "node2/infiniband/mlx5_1/ports/1/counters/link_downed": 3,
        f"node2/{PORT}/counters/port_xmit_wait": 10**9,
        "node2/net/eth0/statistics/rx_dropped": 10**6,
        "node3/net/eth0/statistics/rx_crc_errors": 70000,
    }
    write_tree(tmp_path, changes)
    job.signal_rank(0, signal.SIGUSR1)
    result = job.wait()
    assert verdicts(result) == [("lossy-link", "fail", [culprit]), ("port-health", "fail", [1])]
    assert seen in words(result, "lossy-link")
    assert "link_downed of mlx5_1:1 grew by 1" in words(result, "port-health")
    assert {rank["nic"]["name"] for rank in result.report["ranks"]} == {nic}


def test_no_subnet_manager_and_no_topology_file(ddpbench, bed, tmp_path):
    stuck = {f"infiniband/mlx5_{i}/ports/1/state": "2: INIT" for i in range(2)}
    wrapper = with_rdma(tmp_path, bed, each_host(bed, stuck))
    env = {"NCCL_TOPO_FILE": "/opt/absent.xml", "DDPSIM_NET": "Socket"}
    result = ddpbench.run("doctor", bed=bed, sim=GPUS, wrapper=wrapper, env=env)
    assert verdicts(result) == [("port-health", "fail", []), ("slow-path", "warn", [])]
    assert "subnet manager" in words(result, "port-health")
    assert "NCCL_TOPO_FILE=/opt/absent.xml cannot be read" in words(result, "slow-path")


def roce_port(host, address, first_index, port=PORT):
    """As a ConnectX lists them: link-local and then IPv4, each for RoCE v1 and v2."""
    table = ["fe80::1"] * 2 + ["::"] * (first_index - 2) + [f"::ffff:{address}"] * 2
    files = {"link_layer": "Ethernet"}
    for index, gid in enumerate(table):
        files[f"gids/{index}"] = gid
        files[f"gid_attrs/types/{index}"] = "RoCE v2" if index % 2 else "IB/RoCE v1"
        files[f"gid_attrs/ndevs/{index}"] = "eth0"
    return {f"{host}/{port}/{name}": text for name, text in files.items()}


def test_a_gid_that_has_moved_and_a_subnet_apart(ddpbench, bed, tmp_path):
    tables = roce_port("node1", "10.1.0.1", 2) | roce_port("node2", "10.9.0.2", 2)
    tables |= roce_port("node3", "10.1.0.3", 2)
    tables |= roce_port("node3", "10.1.0.13", 4, "infiniband/mlx5_1/ports/1")
    wrapper = with_rdma(tmp_path, bed, tables)
    env = {"NCCL_IB_GID_INDEX": 3}
    result = ddpbench.run("doctor", bed=bed, sim=GPUS, wrapper=wrapper, env=env)
    assert verdicts(result) == [("interface", "warn", [1]), ("interface", "warn", [2])]
    message = words(result, "interface")
    assert "GID 3 of mlx5_1:1 is empty, and its IPv4 RoCE v2 address is GID 5" in message
    assert "unset NCCL_IB_GID_INDEX" in message
    assert "mlx5_0:1 has 10.9.0.2/24 and no gateway" in message


def test_a_routed_fabric_is_no_fault(ddpbench, tmp_path):
    """Each node has a subnet of its own, and its gateway in a table of its own."""
    with Bed(2) as bed:
        tables = roce_port("node1", "10.1.0.1", 2) | roce_port("node2", "10.2.0.1", 4)
        routed = after("ip route add 10.0.0.0/14 via 10.77.0.254 table 101")
        wrapper = with_rdma(tmp_path, bed, tables) + routed
        assert verdicts(ddpbench.run("doctor", bed=bed, sim=GPUS, wrapper=wrapper)) == []


def test_a_root_address_that_resolves_to_the_loopback(ddpbench, bed, tmp_path):
    lines = "# 10.0.0.1 first\n127.0.0.1 localhost\n127.0.1.1\tfirst.site First # installer"
    write_tree(tmp_path, {"hosts": lines})
    wrapper = after(f"mount --bind {tmp_path}/hosts /etc/hosts")
    env = {"NCCL_COMM_ID": "first:5000"}
    result = ddpbench.run("doctor", bed=bed, sim=GPUS, wrapper=wrapper, env=env)
    assert verdicts(result) == [("interface", "fail", [0, 1, 2])]
    assert "NCCL_COMM_ID=first:5000 means 127.0.1.1" in words(result, "interface")


def test_a_link_local_interface_and_a_setting_that_matches_nothing(ddpbench):
    cables = (
        "mount -t sysfs sys /sys && ip link add ib0 up type veth peer eth0 && ip link set eth0 up "
        "&& ip address add 169.254.3.1/16 dev ib0 && ip address add 10.0.0.1/24 dev eth0 && "
        "until ip link show ib0 | grep -q 'state UP'; do sleep 0.05; done"
    )
    wrapper = after(cables, "--net", "--mount")
    result = alone(ddpbench, env={"NCCL_IB_HCA": "mlx9"}, wrapper=wrapper)
    assert [verdict[:2] for verdict in verdicts(result)] == [
        ("interface", "warn"),
        ("socket-fallback", "warn"),
    ]
    assert "ib0, with the address 169.254.3.1" in words(result, "interface")
    assert "NCCL_SOCKET_IFNAME=eth0" in words(result, "interface")
    assert inventory(result, "RDMA ports") == ["none"]


GPU = [f"0000:{0x1A + 3 * i:02x}:00.0" for i in range(4)]
NIC = [f"0000:a{i}:00.0" for i in range(4)]
PAIRS = [[GPU[i], NIC[3 - i]] for i in range(4)]


def on_machine(ddpbench, root, sockets, flags="fpu sse2", acs=0, iommu="identity"):
    """Four GPUs and four NICs. `acs` is set on GPU 1's switch port, and `iommu` is GPU 2's."""
    (root / "machine.xml").write_text(recorded_machine(sockets))
    write_tree(root, {"cpuinfo": f"flags\t\t: {flags}", f"pci/{GPU[2]}/iommu_group/type": iommu})
    for index, bus_id in enumerate(NIC):
        device = root / f"class/infiniband/mlx5_{index}"
        write_tree(device, {"ports/1/state": "4: ACTIVE", "ports/1/rate": "400 Gb/sec (4X NDR)"})
        (root / "pci" / bus_id).mkdir()
        (device / "device").symlink_to(root / "pci" / bus_id)
    port = root / f"pci/{GPU[1][:7]}:1f.0"
    port.mkdir()
    # Error reporting comes first among the extended capabilities, and then ACS.
    capabilities = struct.pack("<I60xIHH", 0x140 << 20 | 0x01, 0x0D, 0x5F, acs)
    (port / "config").write_bytes(bytes(256) + capabilities)
    wrapper = after(
        f"mount --bind {root}/class /sys/class && mount --bind {root}/pci /sys/bus/pci/devices && "
        f"mount --bind {root}/cpuinfo /proc/cpuinfo && mount -t tmpfs dev /dev && "
        "mkdir /dev/infiniband /dev/shm"
    )
    return alone(
        ddpbench, "--waive", "memlock", env={"HWLOC_XMLFILE": root / "machine.xml"}, wrapper=wrapper
    )


def warnings(result):
    return [verdict for verdict in verdicts(result) if verdict[0] != "memlock"]


@pytest.mark.sanitize
def test_each_gpu_gets_its_nearest_nic_and_numa_node(ddpbench, tmp_path):
    result = on_machine(ddpbench, tmp_path, [PAIRS[:2], PAIRS[2:]], acs=0x01)
    assert warnings(result) == []
    assert [(rank["numa_node"], rank["nic"]["name"]) for rank in result.report["ranks"]] == [
        (0, "mlx5_3:1"),
        (0, "mlx5_2:1"),
        (1, "mlx5_1:1"),
        (1, "mlx5_0:1"),
    ]


def test_a_gpu_without_the_nic_that_its_siblings_have(ddpbench, tmp_path):
    result = on_machine(ddpbench, tmp_path, [[*PAIRS[:2], NIC[0]], [PAIRS[2], GPU[3]]])
    assert warnings(result) == [("hardware-mismatch", "warn", [3])]
    assert "mlx5_1:1, is only on the same NUMA node" in words(result, "hardware-mismatch")


@pytest.mark.parametrize(
    ("sockets", "flags", "ranks"),
    [
        ([PAIRS[:2], PAIRS[2:]], "fpu sse2", [1, 2]),
        ([PAIRS[:2], PAIRS[2:]], "fpu hypervisor sse2", None),
        ([[[GPU[0], GPU[1]], *NIC[:2]], [[GPU[2], GPU[3]], *NIC[2:]]], "fpu sse2", None),
    ],
    ids=["bare metal", "a virtual machine", "no NIC on a switch"],
)
def test_acs_and_the_iommu(ddpbench, tmp_path, sockets, flags, ranks):
    result = on_machine(ddpbench, tmp_path, sockets, flags, acs=0x1D, iommu="DMA-FQ")
    assert warnings(result) == ([("slow-path", "warn", ranks)] if ranks else [])
    message = words(result, "slow-path")
    assert not ranks or "ACS redirects at the switch port 0000:1d:1f.0" in message
    assert not ranks or "the IOMMU translates" in message
