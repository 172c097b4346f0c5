"""Launches ddpbench, the bare loops and the peers on the same sweep, and reads their figures."""

from __future__ import annotations

import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
LIMIT_SECONDS = 900


@dataclass(frozen=True)
class Sweep:
    """Allreduces of float32 sums, at sizes that double."""

    first_bytes: int
    last_bytes: int
    warm_ups: int
    calls: int


@dataclass
class Figures:
    wall_s: float
    output: str
    time_us: dict[int, float] = field(default_factory=dict)  # by size, on the slowest rank


def execute(*command: object) -> Figures:
    words = [str(word) for word in command]
    start = time.monotonic()
    done = subprocess.run(
        words, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=LIMIT_SECONDS
    )
    if done.returncode != 0:
        raise SystemExit(f"{done.stdout}{done.stderr}exit {done.returncode}: {' '.join(words)}")
    return Figures(time.monotonic() - start, done.stdout)


def with_table(figures: Figures, column: int) -> Figures:
    """Takes the times from the lines that start with a size."""
    rows = (line.split() for line in figures.output.splitlines())
    figures.time_us = {int(row[0]): float(row[column]) for row in rows if row and row[0].isdigit()}
    return figures


@dataclass(frozen=True)
class Stage:
    build: Path
    launch: Sequence[object]  # the launcher and its options
    backend: str = "mpi"

    def run(self, *options: object) -> tuple[Figures, dict[str, Any]]:
        """One run of ddpbench, and its report."""
        with tempfile.TemporaryDirectory() as folder:
            report = Path(folder, "report.json")
            program = self.build / "ddpbench", "--backend", self.backend, "--json", report
            return execute(*self.launch, *program, *options), json.loads(report.read_text())

    def ddpbench(self, sweep: Sweep) -> Figures:
        figures, report = self.run(
            *("--tests", "bandwidth", "-b", sweep.first_bytes, "-e", sweep.last_bytes),
            *("-w", sweep.warm_ups, "-n", sweep.calls),
        )
        figures.time_us = {row["bytes"]: row["time_us"] for row in report["results"]}
        return figures

    def bare(self, sweep: Sweep, *options: str) -> Figures:
        program = self.build / f"bench/bare_{self.backend}", *options
        sizes = sweep.first_bytes, sweep.last_bytes
        return with_table(execute(*self.launch, *program, *sizes, sweep.warm_ups, sweep.calls), 1)

    def osu(self, program: Path, sweep: Sweep, checks: bool) -> Figures:
        options = ["-f", "-T", "mpi_float", "-m", f"{sweep.first_bytes}:{sweep.last_bytes}"]
        options += ["-M", str(4 * sweep.last_bytes), "-x", str(sweep.warm_ups)]
        options += ["-i", str(sweep.calls), *["-c"] * checks]
        return with_table(execute(*self.launch, program, *options), 3)

    def imb(self, program: Path, sweep: Sweep) -> Figures:
        """It checks data only if it was built to."""
        logs = f"{sweep.first_bytes.bit_length() - 1}:{sweep.last_bytes.bit_length() - 1}"
        options = ["Allreduce", "-msglog", logs, "-zero_size", "off", "-iter_policy", "off"]
        options += ["-iter", str(sweep.calls), "-time", str(LIMIT_SECONDS)]
        return with_table(execute(*self.launch, program, *options), 3)


def alternate(rounds: int, contenders: Mapping[str, Callable[[], T]]) -> dict[str, list[T]]:
    """Each runs once a round, and a different one goes first each time."""
    names = list(contenders)
    results: dict[str, list[T]] = {name: [] for name in names}
    for turn in range(rounds):
        for name in names[turn % len(names) :] + names[: turn % len(names)]:
            results[name].append(contenders[name]())
    return results


def median_ratio(values: Sequence[float], references: Sequence[float]) -> float:
    """Over the rounds, so that a slow minute counts against neither side."""
    return statistics.median(a / b for a, b in zip(values, references, strict=True))
