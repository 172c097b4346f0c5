#!/usr/bin/env python3
"""How often a healthy run on host memory fails or warns against an earlier one as its baseline.

Every run of a scenario is judged against every other. It takes about three minutes, and exits with
1 if any of them fails.
"""

from __future__ import annotations

import argparse
import itertools
import subprocess
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

from detection import ROOT, busy_loop

SOLO = ROOT / "tests/testbed/solo"
RUNS = 10
SCENARIOS = [
    (2, False),
    (4, False),
    (2, True),
    (4, True),
]  # ranks, and whether a busy loop competes


def record_runs(program: Path, folder: Path, ranks: int, busy: bool) -> list[Path]:
    reports = [folder / f"{ranks}-{'busy' if busy else 'idle'}-{run}.json" for run in range(RUNS)]
    launch = [str(SOLO), "mpirun", "-np", str(ranks), str(program)]
    with busy_loop() if busy else nullcontext():
        for report in reports:
            options = ["--backend", "mpi", "--tests", "bandwidth", "--json", str(report)]
            subprocess.run([*launch, *options], check=True, capture_output=True, timeout=600)
    return reports


def judge(program: Path, new: Path, old: Path) -> tuple[bool, bool]:
    """Whether it fails, and whether it only warns."""
    command = [str(program), "report", str(new), "--baseline", str(old)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    return done.returncode != 0, done.returncode == 0 and "[regression]" in done.stdout


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "build/ddpbench")
    parser.add_argument("--reports", type=Path, help="an existing folder that keeps every report")
    arguments = parser.parse_args()
    program = arguments.program.resolve()

    print("ranks  machine    pairs  failed  warned", flush=True)
    failures = 0
    with tempfile.TemporaryDirectory() as scratch:
        for ranks, busy in SCENARIOS:
            reports = record_runs(program, arguments.reports or Path(scratch), ranks, busy)
            outcomes = [judge(program, *pair) for pair in itertools.permutations(reports, 2)]
            failed, warned = map(sum, zip(*outcomes, strict=True))
            machine = "busy loop" if busy else "idle"
            print(
                f"{ranks:>5}  {machine:<9} {len(outcomes):>6} {failed:>7} {warned:>7}", flush=True
            )
            failures += failed
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
