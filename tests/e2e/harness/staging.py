"""Staging a machine beneath a launch, and reading what the set-up checks made of it."""

import subprocess

from . import machine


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
    write_tree(folder, changes or {})
    return after(f"mount --bind {folder}/$(hostname) /sys/class")
