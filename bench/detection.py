#!/usr/bin/env python3
"""How often ddpbench names the right culprit, and how often it cries wolf.

`bed` runs it on pretend hosts joined by real TCP (tests/testbed), and needs root. `model` drives
its pairing and judging code from random fat trees. Exits with 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
HOSTS = ROOT / "tests/testbed/hosts"
SHAPED = "throttle all 200mbit"
TIERED = f"{SHAPED}; throttle-uplink leaf1 160mbit; throttle-uplink leaf3 160mbit"
BRIEF = "-T 1 -e 64K"
SOAK = f"{BRIEF} -N 0"
CALLS = "--tests barrier,bandwidth -e 64 -n 20"
NAMED_TARGET = 0.99


@dataclass(frozen=True)
class Case:
    name: str
    layout: str  # the hosts, and how many hang off each leaf
    faults: str = SHAPED  # commands of the test bed
    expected: str = ""  # each finding's id, and the hosts or switches that it names
    exit_code: int = 0
    words: str = ""  # that a message must hold
    options: str = ""  # {stem} is a path to which a suffix can be added
    command: str = ""  # "doctor", in place of a run
    later: str = ""  # a command of the test bed, for after the first cycle
    shim: str = ""
    slots: int = 1
    is_busy: bool = False
    runs: int = 20


# fmt: off
FROM_THE_START = [
    Case("a cut uplink", "6 2", "cut-uplink leaf2", "dead-switch leaf2", 6),
    Case("a cut uplink, undeclared", "6 2", "cut-uplink leaf2", "dead-switch", 6, "node[3-4]"),
    Case("a small MTU", "4", "mtu node2 1400", "mtu node2", 6, "2 KiB never arrives"),
    # Rank 0 waits for the others to connect, so MPI hangs. The last rank connects to them.
    Case("rank 0's firewall rejects", "4", "firewall node1", "dead-link node1", 6, "rejects"),
    Case("rank 0's firewall drops", "4", "firewall node1 drop", "dead-link node1", 6, "drops"),
    Case("a firewall rejects", "4", "firewall node2", "interface node2", 3, "rejects"),
    Case("a firewall drops", "4", "firewall node2 drop", "interface node2", 3, "drops"),
    Case("healthy, only MPI's ports open", "4", "firewall all drop 1024-1099", runs=5),
]
CASES = [
    Case("a host at 80%", "4", f"{SHAPED}; throttle node2 160mbit", "slow-node node2", 5),
    Case("a slow uplink", "6 2", f"{TIERED}; throttle-uplink leaf2 80mbit", "slow-switch leaf2", 5),
    Case("a slow uplink, 3 + 3", "6 3", f"{SHAPED}; throttle-uplink leaf2 80mbit",
         "slow-switch leaf1 leaf2", 5),
    Case("a slow uplink, undeclared", "6 2", f"{SHAPED}; throttle-uplink leaf2 80mbit",
         "slow-group", 0, "node[3-4]"),
    Case("4 of 6 at half speed", "6",
         "throttle all 100mbit; throttle node1 200mbit; throttle node6 200mbit",
         "; ".join(f"slow-node node{n}" for n in range(2, 6)), 5, options="--partners all"),
    Case("3% loss", "4", f"{SHAPED}; lose node2 3", "lossy-link node2", 5),
    Case("10% loss", "4", f"{SHAPED}; lose node2 10", "lossy-link node2", 5, options="-e 256K"),
    Case("added latency", "4", SHAPED, "slow-node node3", 5,
         shim="delay:in=MPI_Isend,rank=2,us=4000"),
    Case("slow sending", "4", f"{SHAPED}; throttle-out node2 100mbit", "slow-node node2", 5,
         "when sending"),
    *(replace(case, name=f"{case.name}{suffix}", command=command, options=f"{BRIEF} {case.options}")
      for case in FROM_THE_START for suffix, command in [("", ""), (", doctor", "doctor")]),
    Case("a cut uplink, mid-run", "6 2", "heal", "dead-switch leaf2", 6, options=SOAK,
         later="cut-uplink leaf2"),
    Case("rank 0's cut uplink, mid-run", "6 2", "heal", "dead-switch leaf1", 6, options=SOAK,
         later="cut-uplink leaf1"),
    Case("a cut uplink, mid-run, undeclared", "6 2", "heal", "dead-switch", 6, "node[3-4]", SOAK,
         later="cut-uplink leaf2"),
    Case("a killed rank", "4", "heal", "lost-rank node3", 7, "SIGKILL", CALLS,
         shim="kill:rank=2,in=MPI_Allreduce,call=5"),
    Case("a segfault", "4", "heal", "lost-rank node3", 7, "SIGSEGV", CALLS,
         shim="segv:rank=2,in=MPI_Allreduce,call=5"),
    Case("a stalled file system", "4", "heal", "", 7, options=f"{CALLS} -T 1 --csv {{stem}}.csv",
         shim="stall:rank=0,in=rename,call=8"),
    Case("healthy, flat", "4", runs=25),
    Case("healthy, flat, beside a busy loop", "8", is_busy=True, runs=10),
    Case("healthy, flat, unshaped", "4", "heal", runs=10),
    Case("healthy, flat, 2 ranks a host", "3", slots=2, runs=5),
    Case("healthy, two tiers", "6 2", f"{TIERED}; throttle-uplink leaf2 160mbit", runs=30),
    Case("healthy, two tiers, undeclared", "6 2", f"{TIERED}; throttle-uplink leaf2 160mbit"),
]
# fmt: on


@contextmanager
def busy_loop() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as loop:
        try:
            yield
        finally:
            loop.kill()


def control(case: Case, *arguments: str, check: bool = True) -> str:
    environment = {
        **os.environ,
        "TESTBED_PREFIX": f"detect{os.getpid()}_{CASES.index(case)}",
        "TESTBED_SLOTS": str(case.slots),
    }
    command = [str(HOSTS), *arguments]
    return subprocess.run(
        command, env=environment, check=check, capture_output=True, text=True, timeout=600
    ).stdout


def has_cycled(report: Path) -> bool:
    return report.exists() and bool(json.loads(report.read_text())["cycles"])


def run_once(case: Case, build: Path, report: Path, options: list[str]) -> tuple[bool, bool]:
    """Whether the verdict was right, and whether it named a healthy host."""
    # Ranks that wait must sleep, since they have no cores of their own to spin on.
    preload = f"{build}/tests/libddpyield.so" + f":{build}/tests/libddpshim.so" * bool(case.shim)
    settings = [f"LD_PRELOAD={preload}", f"DDPSHIM_FAULT={case.shim}"]
    command = ["env", *settings, str(build / "ddpbench"), *case.command.split()]
    report.unlink(missing_ok=True)
    with ThreadPoolExecutor() as pool:
        job = pool.submit(
            control, case, "mpirun", *command, "--json", str(report), *options, check=False
        )
        while case.later and not job.done() and not has_cycled(report):
            time.sleep(0.1)
        if case.later:
            control(case, *case.later.split())
        job.result()
    control(case, "clear")
    if case.later:
        control(case, "heal")

    result = json.loads(report.read_text())
    failures = [f for f in result["findings"] if f["severity"] == "fail" or f["test"] == "links"]
    found = "; ".join(" ".join([f["id"], *f["hosts"], *f["switches"]]) for f in failures)
    is_right = (found, result["exit_code"]) == (case.expected, case.exit_code)
    is_right &= all(case.words in f["message"] for f in failures)
    if not is_right:
        print(f"{report}: exit {result['exit_code']}, {found or 'nothing'}", file=sys.stderr)
    guilty = case.expected.replace(";", "").split()
    return is_right, any(host not in guilty for f in failures for host in f["hosts"])


def run_case(case: Case, build: Path, folder: Path, share: float) -> bool:
    stem = folder / str(CASES.index(case))
    options = ["--backend", "mpi", "--tests", "links", *case.options.format(stem=stem).split()]
    with ExitStack() as stack:
        stack.callback(control, case, "down")
        control(case, "up", *case.layout.split())
        for fault in case.faults.split(";"):
            control(case, *fault.split())
        if " " in case.layout and "undeclared" not in case.name:
            stem.with_suffix(".conf").write_text(control(case, "topology"))
            options += ["--topology", f"{stem}.conf"]
        if case.is_busy:
            stack.enter_context(busy_loop())
        runs = range(max(1, round(case.runs * share)))
        reports = [Path(f"{stem}-{run}.json") for run in runs]
        scores = [run_once(case, build, reports[n], [*options, f"--seed={n}"]) for n in runs]
    right, innocent = (sum(column) for column in zip(*scores, strict=True))
    print(f"{case.name:<40} {len(runs):>4} {right:>6} {innocent:>20}", flush=True)
    return bool(right == len(runs))


def run_bed(arguments: argparse.Namespace) -> bool:
    print(f"{'case':<40} runs  right  healthy host named", flush=True)
    cases = [case for case in CASES if re.search(arguments.only, case.name)]
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(arguments.jobs) as pool:
        place = arguments.build.resolve(), (arguments.reports or Path(scratch)).resolve()
        return all(list(pool.map(lambda case: run_case(case, *place, arguments.share), cases)))


def run_model(arguments: argparse.Namespace) -> bool:
    command = [
        arguments.build / "bench/fat_trees",
        "0",
        str(round(10000 * arguments.share)),
        "4096",
    ]
    score = json.loads(subprocess.check_output(command))
    for name, count in score.items():
        print(f"{name.replace('_', ' '):<24} {count:>6}")
    named = (score["named_nodes"] + score["named_uplinks"]) / (
        score["slow_nodes"] + score["slow_uplinks"]
    )
    print(f"{'named':<24} {named:>6.1%}")
    return bool(named >= NAMED_TARGET and score["healthy_nodes_named"] == 0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["bed", "model"])
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--share", type=float, default=1, help="of the runs to make")
    parser.add_argument("--only", default="", help="a regular expression for the cases' names")
    parser.add_argument("--jobs", type=int, default=1, help="cases at a time")
    parser.add_argument("--reports", type=Path, help="an existing folder that keeps every report")
    arguments = parser.parse_args()
    return 0 if (run_bed if arguments.part == "bed" else run_model)(arguments) else 1


if __name__ == "__main__":
    sys.exit(main())
