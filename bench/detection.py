#!/usr/bin/env python3
"""How often the links test names a host at 80% of its peers' speed, and how often it cries wolf.

Runs ddpbench on pretend hosts joined by real TCP (tests/testbed), so it needs root. It takes about
ten minutes, and exits with 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
HOSTS = ROOT / "tests/testbed/hosts"
RATE_MBIT = 400
SLOW_SHARE = 0.8
NAMED_TARGET = 19 / 20


@dataclass(frozen=True)
class Scenario:
    hosts: int
    slots: int
    runs: int
    shaped: bool = False
    busy: bool = False
    has_slow_host: bool = False

    def __str__(self) -> str:
        parts = [f"{self.hosts} x {self.slots}", "shaped" if self.shaped else "unshaped"]
        parts += ["busy loop"] * self.busy + ["one host at 80%"] * self.has_slow_host
        return ", ".join(parts)


SCENARIOS = [
    Scenario(4, 1, 10, shaped=True, has_slow_host=True),
    Scenario(8, 1, 10, shaped=True, has_slow_host=True),
    Scenario(4, 1, 15, shaped=True),
    Scenario(8, 1, 15, shaped=True),
    Scenario(8, 1, 10, shaped=True, busy=True),
    Scenario(3, 2, 10, shaped=True),
    Scenario(4, 1, 10),
    Scenario(8, 1, 10),
    Scenario(4, 1, 10, busy=True),
    Scenario(4, 2, 5, busy=True),
    Scenario(1, 4, 5),
    Scenario(1, 8, 10, busy=True),
]


@dataclass
class Score:
    named: int = 0  # runs that named the slow host
    innocent: int = 0  # runs that named any other
    alarms: int = 0  # healthy runs with any finding, or a non-zero exit code
    resolutions: list[float] = field(default_factory=list)


@contextmanager
def busy_loop() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as loop:
        try:
            yield
        finally:
            loop.kill()


def control(scenario: Scenario, *arguments: str, check: bool = True) -> None:
    environment = {
        **os.environ,
        "TESTBED_PREFIX": f"detect{os.getpid()}",
        "TESTBED_SLOTS": str(scenario.slots),
    }
    command = [str(HOSTS), *arguments]
    subprocess.run(command, env=environment, check=check, capture_output=True, timeout=600)


def run_once(
    scenario: Scenario, program: Path, report: Path, slow: str | None, score: Score
) -> None:
    if scenario.shaped:
        control(scenario, "throttle", "all", f"{RATE_MBIT}mbit")
    if slow:
        control(scenario, "throttle", slow, f"{round(RATE_MBIT * SLOW_SHARE)}mbit")
    options = ["--backend", "mpi", "--tests", "links", "--json", str(report)]
    control(scenario, "mpirun", str(program), *options, check=False)

    record = json.loads(report.read_text())
    named = {host for finding in record["findings"] for host in finding["hosts"]}
    score.named += slow in named
    score.innocent += bool(named - {slow})
    score.alarms += not slow and (record["exit_code"] != 0 or bool(record["findings"]))
    scope = "inter_node" if scenario.hosts > 1 else "intra_node"
    score.resolutions.append(record["link_coverage"][scope]["resolution_percent"] or 100)


def run_scenario(scenario: Scenario, program: Path, folder: Path) -> Score:
    score = Score()
    with ExitStack() as stack:
        stack.callback(control, scenario, "down")
        control(scenario, "up", str(scenario.hosts))
        if scenario.busy:
            stack.enter_context(busy_loop())
        for run in range(scenario.runs):
            slow = f"node{run % scenario.hosts + 1}" if scenario.has_slow_host else None
            report = folder / f"{SCENARIOS.index(scenario)}-{run}.json"
            run_once(scenario, program, report, slow, score)
    return score


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "build/ddpbench")
    parser.add_argument("--reports", type=Path, help="an existing folder that keeps every report")
    arguments = parser.parse_args()

    print(f"{'hosts x ranks':<40} runs  named  innocent  alarms  resolution", flush=True)
    scores = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.reports or Path(scratch)).resolve()
        for scenario in SCENARIOS:
            score = run_scenario(scenario, arguments.program.resolve(), folder)
            scores.append(score)
            print(
                f"{scenario!s:<40} {scenario.runs:>4} {score.named:>6} {score.innocent:>9}"
                f" {score.alarms:>7} {statistics.median(score.resolutions):>10.0f}%",
                flush=True,
            )

    faulty = sum(scenario.runs for scenario in SCENARIOS if scenario.has_slow_host)
    healthy = sum(scenario.runs for scenario in SCENARIOS) - faulty
    named = sum(score.named for score in scores)
    innocent = sum(score.innocent for score in scores)
    alarms = sum(score.alarms for score in scores)
    print(f"named in {named} of {faulty}; an innocent host in {innocent}; ", end="")
    print(f"false alarms in {alarms} of {healthy}")
    return 0 if named >= NAMED_TARGET * faulty and innocent == 0 and alarms == 0 else 1


if __name__ == "__main__":
    sys.exit(main())
