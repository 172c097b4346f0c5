"""Reports of clusters that do not exist. No figure here was measured."""

import random

MIB = 1 << 20
SIZES = [8 << power for power in range(0, 31, 3)]
SLOW_RANK = 3
PHASES = {"MPI start": 2.0, "set-up": 0.6, "links": 9.0, "correctness": 4.0, "bandwidth": 20.0}
HOSTILE_NAMES = [
    "</script><script>alert(1)</script><img src=x onerror=alert(1)>",
    "\"' onmouseover='alert(1)' ]]><!-- &amp; %s%n",
    "=cmd|' /C calc'!A0;@SUM(1),+1\t-2\n=3",
    'a\\"} 1\nddpbench_success 1\n\\',
    "n\u0153ud\x01\x1b[2J\r\u202e\uffff\U0001f600",
]


def rank_entry(rank, width):
    node, local = divmod(rank, width)
    device = {
        "index": local,
        "uuid": f"GPU-{rank:08x}-0000-4000-8000-000000000000",
        "bus_id": f"0000:{0x18 + 17 * local:02x}:00.0",
        "name": "Made-up GPU",
    }
    names = {"host": f"gpu{node:03}", "slurm_node": f"gpu{node:03}"}
    place = {"rank": rank, "node": node, "local_rank": local}
    return place | names | {"status": "ok", "wrong": 0, "device": device}


def partners(rank, nodes, width):
    node, local = divmod(rank, width)
    inside = [node * width + (local ^ step) for step in (1, 2, 3) if local ^ step < width]
    between = [(node ^ step) * width + local for step in (1, 2, 3) if node ^ step < nodes]
    return [(peer, "intra-node") for peer in inside] + [(peer, "inter-node") for peer in between]


def links(nodes, width, chance):
    return [
        {
            "ranks": [rank, peer],
            "scope": scope,
            "bytes": 256 * MIB,
            "bandwidth_gb_s": (48 if scope == "inter-node" else 360) * chance.gauss(1, 0.02),
            "status": "ok",
        }
        for rank in range(nodes * width)
        for peer, scope in partners(rank, nodes, width)
    ]


def result(size, ranks, chance):
    time_us = 30 + size / 150e3
    times = [time_us] + [round(time_us * chance.uniform(0.9, 1), 1) for _ in range(ranks - 1)]
    algbw = size / time_us / 1e3
    return {
        **key(size),
        **{"status": "pass", "reason": None, "wrong": 0},
        **{"iterations": 20, "verified_iterations": 20, "slowest_rank": 0},
        **{"time_us": time_us, "p50_us": time_us, "p99_us": 1.2 * time_us + 20},
        **{"algbw_gb_s": algbw, "busbw_gb_s": algbw * 2 * (ranks - 1) / ranks},
        "per_rank": {"rank": list(range(ranks)), "time_us": times, "wrong": [0] * ranks},
    }


def key(size):
    case = {"test": "bandwidth", "collective": "allreduce", "dtype": "float32", "op": "sum"}
    return case | {
        "in_place": False,
        "root": None,
        "group": None,
        "bytes": size,
        "count": size // 4,
    }


def mark(row, kind, share):
    """A limit at this share of what `row` reached."""
    limit = share * row["busbw_gb_s"]
    entry = key(row["bytes"]) | {"kind": kind, "status": "met" if share <= 1 else "missed"}
    entry |= {"min_busbw_gb_s": limit, "busbw_gb_s": row["busbw_gb_s"], "time_us": row["time_us"]}
    if kind == "baseline":
        entry["baseline_busbw_gb_s"] = limit / 0.9
        entry["baseline_time_us"] = row["time_us"] * 0.9 / share
    return entry | {"source": f"{kind} file"}


def epoch(index):
    return {
        **{"first_cycle": 1 + 5 * index, "cycles": 5, "faulty_cycles": 0},
        **{"ended": f"2026-01-01T{index + 1:02}:00:00Z", "elapsed_s": 3600.0 * (index + 1)},
        **{"busbw_gb_s": 220.0 - index, "worst_busbw_gb_s": 210.0 - 2 * index},
        **{"latency_us": 30.0 + index % 3, "worst_latency_us": 41.0 + index % 4},
    }


def timeline(ranks):
    starts = [1e6 * sum(list(PHASES.values())[:at]) for at in range(len(PHASES))]
    return {
        "rank": [rank for rank in range(ranks) for _ in PHASES],
        "name": list(PHASES) * ranks,
        "start_us": starts * ranks,
        "duration_us": [1e6 * seconds for seconds in PHASES.values()] * ranks,
    }


def workload():
    calls = [{"collective": "allreduce", "bytes": 25 * MIB, "time_us": 210.0}] * 3
    return {
        **{"test": "ddp", "model": "toy", "dtype": "float32", "status": "pass", "wrong": 0},
        **{"bytes": 75 * MIB, "steps": 3, "verified_steps": 3, "step_time_us": 630.0},
        **{"busbw_gb_s": 187.0, "calls": calls},
    }


def finding(name, severity, ranks, message, test=None):
    who = {"ranks": [rank["rank"] for rank in ranks], "hosts": [rank["host"] for rank in ranks]}
    words = {"message": message, "remedy": "Check the hardware that is named."}
    return {"id": name, "severity": severity, "test": test} | who | words


def healthy(nodes=2, width=2):
    """A pass, with something in every part of the record."""
    chance, ranks = random.Random(1), nodes * width
    results = [result(size, ranks, chance) for size in SIZES]
    coverage = {"rounds": 3, "resolution_percent": 10.0}
    tests = dict.fromkeys(("links", "bandwidth", "ddp"), "finished")
    return {
        **{"schema_version": 1, "version": "0.1.0", "command": "run", "split": "none"},
        **{"verdict": "pass", "exit_code": 0, "set_up": True, "finished": True, "verified": True},
        **{"backend": "nccl", "library": "made-up NCCL", "memory": "cuda", "seed": 7},
        **{"started": "2026-01-01T00:00:00Z", "elapsed_s": 43200.0, "cycles": 60},
        **{"node_count": nodes, "slurm_job_id": "4242", "findings": []},
        "tests": dict.fromkeys(("correctness", "barrier", "fsdp"), "not-asked") | tests,
        "link_coverage": {"intra_node": coverage, "inter_node": coverage},
        "options": [{"name": "duration", "value": "12h"}],
        "ranks": [rank_entry(rank, width) for rank in range(ranks)],
        "results": results,
        "links": links(nodes, width, chance),
        "workloads": [workload()],
        "marks": [mark(results[-1], "criteria", 0.8)]
        + [mark(row, "baseline", 0.92) for row in results[-4:]],
        "inventory": [{"name": "driver", "value": "1.2.3", "hostlist": "", "rank_count": ranks}],
        "history": [epoch(index) for index in range(12)],
        "timeline": timeline(ranks),
    }


def with_slow_rank(nodes=2, width=2):
    """SLOW_RANK has half its speed between nodes, and the largest size misses its pass mark."""
    report = healthy(nodes, width) | {"verdict": "fail", "exit_code": 5}
    for link in report["links"]:
        if SLOW_RANK in link["ranks"] and link["scope"] == "inter-node":
            link |= {"status": "slow", "bandwidth_gb_s": link["bandwidth_gb_s"] / 2}
    for rank in report["ranks"]:
        rank["status"] = "faulty" if rank["rank"] == SLOW_RANK else "unknown"
    report["marks"][0] = mark(report["results"][-1], "criteria", 1.2)
    report["history"][7]["faulty_cycles"] = 2
    slow = [report["ranks"][SLOW_RANK]]
    report["findings"] = [
        finding("memlock", "warn", [], "Locked memory is limited."),
        finding("slow-rank", "fail", slow, "It reaches half the speed of its peers.", "links"),
        finding("below-criteria", "fail", [], "8 GiB is under its pass mark.", "bandwidth"),
    ]
    return report


def under_switches(report, per_leaf, leaves_per_pod=None):
    """Hangs the nodes off leaf0, leaf1... under a spine. Links across leaves are 1/6 slower."""
    ranks, switches = report["ranks"], [{"name": "spine", "parent": None, "status": "not-judged"}]
    parent, per_pod = 0, per_leaf * (leaves_per_pod or report["node_count"])
    for rank in ranks:
        node, is_first = rank["node"], rank["local_rank"] == 0
        if is_first and leaves_per_pod and node % per_pod == 0:
            parent = len(switches)
            switches.append({"name": f"pod{node // per_pod}", "parent": 0, "status": "not-judged"})
        if is_first and node % per_leaf == 0:
            leaf = {"name": f"leaf{node // per_leaf}", "parent": parent, "status": "ok"}
            switches.append(leaf | {"uplink_gb_s": 40.0 * per_leaf})
        rank["leaf"] = len(switches) - 1
    for link in report["links"]:
        a, b = (ranks[rank]["node"] for rank in link["ranks"])
        tier = sum(a // size != b // size for size in (1, per_leaf, per_pod))
        link |= {"tier": tier, "latency_us": 2.0 + tier, "loaded_latency_us": 4.0 + 3 * tier}
        link["bandwidth_gb_s"] *= 5 / 6 if tier > 1 else 1
    return report | {"switches": switches, "bisection_gb_s": 20.0 * report["node_count"]}


def with_slow_switch(report, name):
    """The uplink of that switch carries a quarter of what it should."""
    (switch,) = [entry for entry in report["switches"] if entry["name"] == name]
    switch |= {"status": "slow", "uplink_gb_s": switch["uplink_gb_s"] / 4}
    slow = finding("slow-switch", "fail", [], "Its uplink is behind its peers.", "links")
    findings = [*report["findings"], slow | {"switches": [name]}]
    return report | {"verdict": "fail", "exit_code": 5, "findings": findings}


def named(name):
    """A failure in which everything that comes from outside has this name."""
    report = under_switches(with_slow_rank(), per_leaf=1)
    for rank in report["ranks"]:
        rank |= {"host": name, "slurm_node": name}
        rank["device"] |= dict.fromkeys(("name", "uuid", "bus_id"), name)
    free_text = {
        "findings": ("message", "remedy"),
        "results": ("reason",),
        "marks": ("source",),
        "workloads": ("model", "reason"),
        "inventory": ("name", "value", "hostlist"),
        "options": ("value",),
        "switches": ("name",),
    }
    for part, keys in free_text.items():
        for entry in report[part]:
            entry |= dict.fromkeys(keys, name)
    return report | dict.fromkeys(("library", "network", "slurm_job_id", "set_up_summary"), name)
