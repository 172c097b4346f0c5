#!/usr/bin/env python3
"""The CPU time and peak memory of `ddpbench report` on a large run, beside another build's.

Both read the same made-up report, from the page cache. bench/run holds the figures to targets.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from explain_speed import ROOT, measure

GPUS_PER_NODE, EXIT_SLOW = 8, 5  # in large_run, whose run has a slow node
FEWER = 8  # a smaller run shows how the cost grows
FORMATS = ("json", "csv", "junit", "prometheus", "html", "trace", "drain")


def write_report(build: Path, ranks: int, path: Path) -> None:
    """As release 0.1.0 can read it too, with a count under `nodes` in place of today's list."""
    command = [str(build / "bench/large_run"), str(ranks // GPUS_PER_NODE), "--json"]
    edits = ["-e", r'/^ "nodes": \[/,/^ \]/d', "-e", 's/^ "node_count"/ "nodes"/']
    with subprocess.Popen(command, stdout=subprocess.PIPE) as run, path.open("wb") as report:
        subprocess.run(["sed", *edits], stdin=run.stdout, stdout=report, check=True)
    if run.returncode != 0:
        sys.exit("large_run failed")


def compare(commands: list[list[str]], rounds: int) -> list[tuple[float, float]]:
    """For each, its least seconds and its most MiB, from rounds in which they take turns."""
    turns = [[measure(command, {EXIT_SLOW}) for command in commands] for _ in range(rounds)]
    return [
        (min(seconds for seconds, _ in own), max(mib for _, mib in own))
        for own in zip(*turns, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the other build's ddpbench")
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--ranks", type=int, default=131072)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--files", action="store_true", help="write seven file formats too")
    arguments = parser.parse_args()
    programs = [str(arguments.other), str(arguments.build / "ddpbench")]
    print("  ranks  file MiB  other s  this s  ratio  other MiB  this MiB  ratio")
    ours = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "run.json"
        files = [f"--{name}={folder}/out.{name}" for name in FORMATS if arguments.files]
        for ranks in (arguments.ranks // FEWER, arguments.ranks):
            write_report(arguments.build, ranks, path)
            commands = [[program, "report", str(path), *files] for program in programs]
            (other_s, other_mib), (seconds, mib) = compare(commands, arguments.rounds)
            print(
                f"{ranks:7} {path.stat().st_size / 2**20:9.0f} {other_s:8.2f} {seconds:7.2f} "
                f"{other_s / seconds:6.1f} {other_mib:10.0f} {mib:9.0f} {other_mib / mib:6.1f}"
            )
            ours.append((seconds, mib))
    growth = [many / few for few, many in zip(*ours, strict=True)]
    print(f"{FEWER} times the ranks: {growth[0]:.1f} times the time, {growth[1]:.1f} the memory")


if __name__ == "__main__":
    main()
