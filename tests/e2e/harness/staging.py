"""Staging a machine beneath a launch, and reading what the set-up checks made of it."""

import os
import subprocess
from contextlib import suppress

from . import Simulator, machine

GPUS = Simulator(gpus=4)
FIRST_NIC = "0000:a0:00.0"  # in a recorded machine; the simulated GPUs come before it


def verdicts(result):
    return sorted((f["id"], f["severity"], f["ranks"]) for f in result.report["findings"])


def words(result, finding_id):
    return " ".join(f"{f['message']} {f['remedy']}" for f in result.findings(finding_id))


def inventory(result, name):
    return [item["value"] for item in result.report["inventory"] if item["name"] == name]


def after(script, *namespaces):
    """A wrapper that first runs a script in namespaces of its own."""
    machine.require_namespaces()
    return ["unshare", *(namespaces or ["--mount"]), "sh", "-c", f'{script} && exec "$@"', "sh"]


def write_tree(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")


def shared_library(path, source="int unused;"):
    path.parent.mkdir(exist_ok=True)
    command = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", path]
    subprocess.run(command, input=source, text=True, check=True, timeout=60)
    return path


def alone(ddpbench, *options, sim=GPUS, env=None, wrapper=()):
    """The doctor without a launcher."""
    command = [*wrapper, machine.PROGRAM, "doctor", *options, "--json", "report.json"]
    return ddpbench.run_command(*command, env=(sim.environment() if sim else {}) | (env or {}))


def recorded_machine(sockets):
    """hwloc's XML for two sockets, of which the second has CPU 1023 alone.

    Each socket is a list of bus ids. A list within it is a PCIe switch, whose port towards the
    device on bus BB is 0000:BB:1f.0.
    """

    def bitmap(cpus):
        return ",".join(f"0x{cpus >> at & 0xFFFFFFFF:08x}" for at in range(992, -1, -32))

    def part(kind, index, cpus, nodes, inside=""):
        sets = "".join(
            f' {prefix}cpuset="{bitmap(cpus)}" {prefix}nodeset="{nodes:#x}"'
            for prefix in ("", "complete_")
        )
        return f'<object type="{kind}" os_index="{index}"{sets}>{inside}</object>'

    def bridge(bus_id, inside):
        return (
            f'<object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[00-ff]" '
            f'pci_busid="{bus_id}" pci_type="0604 [1000:c030] [0:0] b0">{inside}</object>'
        )

    def pci(item):
        if isinstance(item, list):
            ports = "".join(bridge(f"{bus_id[:7]}:1f.0", pci(bus_id)) for bus_id in item)
            return bridge(f"{item[0][:7]}:1e.0", ports)
        model = "0207 [15b3:1021]" if item >= FIRST_NIC else "0302 [10de:2330]"
        return f'<object type="PCIDev" pci_busid="{item}" pci_type="{model} [0:0] a1"/>'

    def socket(index, cpus):
        mask, node = sum(1 << cpu for cpu in cpus), 1 << index
        inside = part("NUMANode", index, mask, node)
        inside += "".join(part("PU", cpu, 1 << cpu, node) for cpu in cpus)
        return part("Package", index, mask, node, inside + "".join(map(pci, sockets[index])))

    own = sorted(os.sched_getaffinity(0))
    everything = sum(1 << cpu for cpu in [*own, 1023])
    root = part("Machine", 0, everything, 3, socket(0, own) + socket(1, [1023]))
    root = root.replace(">", f' allowed_cpuset="{bitmap(everything - (1 << 1023))}">', 1)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<topology version="2.0">{root}</topology>\n'


def with_rdma(folder, bed, changes=None):
    """A wrapper under which each host has two fast ports, and one that nobody has plugged in."""
    for host in bed.hosts:
        for name, state in {
            "mlx5_0": "4: ACTIVE",
            "mlx5_1": "4: ACTIVE",
            "mlx5_2": "1: DOWN",
        }.items():
            port = {"state": state, "rate": "400 Gb/sec (4X NDR)", "counters/link_downed": 2}
            write_tree(folder / host / "infiniband" / name / "ports/1", port)
            write_tree(folder / host / "infiniband" / name, {"fw_ver": "28.39.1002"})
        # UCX takes its interfaces from the links in this folder.
        (folder / host / "eth0").mkdir(exist_ok=True)
        (folder / host / "net").mkdir(exist_ok=True)
        with suppress(FileExistsError):
            (folder / host / "net/eth0").symlink_to("../eth0")
    write_tree(folder, changes or {})
    # Under MPICH the bed sets that variable, which says that the job shuns these ports.
    return after(f"unset UCX_NET_DEVICES; mount --bind {folder}/$(hostname) /sys/class")
