#!/usr/bin/env python3
"""The time of `ddpbench explain` over that of `grep -c` with one fixed word, and its memory.

Each log is made up, and is read from the page cache. bench/run holds the figures to targets.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
REPEATS = 5
LAST_LINE = "\n[rank11]: RuntimeError: CUDA error: uncorrectable ECC error encountered\n"


def training(n: int) -> str:
    prefix = f"gpu{n // 8 % 64:02}:{811 + n % 8}:{900 + n % 8} [{n % 8}] NCCL INFO"
    return (
        f"{prefix} Channel {n % 32:02}/0 : {n}[0] -> {n + 1}[1] via P2P/CUMEM\n"
        f"{prefix} AllReduce: opCount {n:x} sendbuff 0x7f{n * 7919:010x} count 6553600 op 0\n"
        f"[rank{n % 512}]: 2026-03-01 10:00:{n % 60:02} step {n} | loss {9 / (n + 1):.5f}\n"
    )


def coloured(n: int) -> str:
    return "".join(f"\033[36m(worker)\033[0m {line}\r\n" for line in training(n).splitlines())


def echoes(n: int) -> str:
    return (
        f"[rank{n}]:[E301 10:00:00.1 ProcessGroupNCCL.cpp:616] [Rank {n}] Watchdog caught "
        "collective operation timeout: WorkNCCL(SeqNum=808, OpType=ALLREDUCE) ran for 600020 ms\n"
    )


LOGS: list[tuple[str, Callable[[int], str], str]] = [
    ("training", training, "utf-8"),
    ("coloured, CRLF", coloured, "utf-8"),
    ("one line", lambda n: training(n).replace("\n", " "), "utf-8"),
    ("errors only", echoes, "utf-8"),
    ("UTF-16", training, "utf-16"),
]


def write_log(path: Path, lines: Callable[[int], str], encoding: str, size: int) -> None:
    block = "".join(map(lines, range(4096)))
    with path.open("w", encoding=encoding, newline="") as log:
        while log.tell() < size:
            log.write(block)
        log.write(LAST_LINE)


def measure(command: list[str], codes: set[int]) -> tuple[float, float]:
    """CPU seconds, and peak MiB, which is never below this script's own."""
    # grep stops at the first match if its output is /dev/null.
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | {"LC_ALL": "C"}) as run:
        _, status, usage = os.wait4(run.pid, 0)
    if os.waitstatus_to_exitcode(status) not in codes:
        sys.exit(f"{command[0]} gave the wrong answer")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "build/ddpbench")
    parser.add_argument("--megabytes", type=int, default=1000)
    arguments = parser.parse_args()
    print("log              grep s  explain s  ratio   MiB")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "job.log"
        for name, lines, encoding in LOGS:
            write_log(path, lines, encoding, arguments.megabytes * 10**6)
            grep = ["grep", "-acF", "uncorrectable", str(path)]
            explain = [str(arguments.program), "explain", str(path)]
            pairs = [(measure(grep, {0, 1}), measure(explain, {3})) for _ in range(REPEATS)]
            theirs, ours = (min(pair[side][0] for pair in pairs) for side in (0, 1))
            mib = max(pair[1][1] for pair in pairs)
            print(f"{name:15} {theirs:7.3f} {ours:10.3f} {ours / theirs:6.1f} {mib:5.0f}")


if __name__ == "__main__":
    main()
