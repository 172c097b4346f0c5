"""Answers gpu-check's questions about a JSON report. Exits with 0 for yes and 1 for no."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path
from typing import Any


def print_device(report: dict[str, Any]) -> bool:
    names = [rank["device"]["name"] for rank in report["ranks"] if rank["device"]]
    if names:
        print(names[0])
    return bool(names)


def ran_out_of_memory(report: dict[str, Any]) -> bool:
    return any(finding["id"] == "out-of-memory" for finding in report["findings"])


def find_flaw(report: dict[str, Any], ranks: int) -> str | None:
    """Says why the report does not prove the NCCL back end on this many ranks."""
    ran = [row for row in report["results"] if row["status"] != "skipped"]
    if report["verdict"] != "pass":
        failures = sorted({f["id"] for f in report["findings"] if f["severity"] == "fail"})
        return f"verdict {report['verdict']} ({', '.join(failures) or 'no finding'})"
    if report["backend"] != "nccl":
        return f"the back end was {report['backend']}"
    if len(report["ranks"]) != ranks:
        return f"{len(report['ranks'])} ranks ran instead of {ranks}"
    if not any(row["verified_iterations"] for row in ran):
        return "no call was verified"
    return None


def print_judgement(report: dict[str, Any], ranks: int) -> bool:
    flaw = find_flaw(report, ranks)
    if flaw:
        print(flaw)
        return False
    passed = [row for row in report["results"] if row["status"] == "pass"]
    calls = sum(row["verified_iterations"] or 0 for row in passed)
    largest = max(row["bytes"] or 0 for row in passed)
    print(f"{ranks} rank(s), {calls} calls verified, up to {largest} bytes")
    return True


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("question", choices=["device", "out-of-memory", "judge"])
    parser.add_argument("report", type=Path)
    parser.add_argument("ranks", type=int, nargs="?", default=1, help="how many should have run")
    arguments = parser.parse_args()
    try:
        report = json.loads(arguments.report.read_text(encoding="utf-8"))
    except (OSError, ValueError):
        if arguments.question == "judge":
            print("no readable report")
        return False
    if arguments.question == "device":
        return print_device(report)
    if arguments.question == "out-of-memory":
        return ran_out_of_memory(report)
    return print_judgement(report, arguments.ranks)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
