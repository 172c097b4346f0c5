"""Hands this process's facts to the program, whose rules judge them."""

import json
import math
import os
import subprocess
import sys
import tempfile
import textwrap
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any, Literal

from . import _peers, _process
from ._files import PROGRAM

PROGRAM_SECONDS = 120  # a sick driver can hang any call
LINES = textwrap.TextWrapper(
    79, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
)


@dataclass(frozen=True)
class Finding:
    """As in the JSON report. `ranks` and `hosts` list only those at fault."""

    id: str
    severity: Literal["fail", "warn", "info"]
    ranks: list[int]
    hosts: list[str]
    switches: list[str]
    message: str
    remedy: str

    def __str__(self) -> str:
        return describe(self)


def describe(finding: Finding, lead: str = "") -> str:
    message = f"{lead}{finding.severity.upper()} [{finding.id}] {finding.message}"
    return "\n".join(map(LINES.fill, [message, f"  {finding.remedy}"]))


class SetupError(RuntimeError):
    """A check has failed. `findings` holds the warnings too."""

    __module__ = "ddpbench"  # for tracebacks

    def __init__(self, findings: list[Finding]) -> None:
        super().__init__(findings)
        self.findings = findings

    def __str__(self) -> str:
        return "\n".join(["a check has failed", *map(str, self.findings)])


def ask_program(step: str, options: list[str], facts: dict[str, Any], given: bytes = b"") -> bytes:
    """The answer comes in a file, since a preloaded tracer may write to standard output."""
    known = {name: value for name, value in facts.items() if value is not None}
    variables = {f"DDPBENCH_WORKER_{name.upper()}": str(value) for name, value in known.items()}
    with tempfile.TemporaryFile() as answer:
        program = subprocess.Popen(
            [PROGRAM, "doctor", *options, "--json", f"/dev/fd/{answer.fileno()}"],
            env=os.environ | variables | {"DDPBENCH_WORKER": step},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            pass_fds=[answer.fileno()],
        )
        try:
            complaint = program.communicate(given, PROGRAM_SECONDS)[1].decode(errors="replace")
        finally:
            program.kill()  # and no wait, since a driver may not let it end
        if program.returncode == 2:
            raise ValueError(complaint.strip())
        if program.returncode != 0:
            raise RuntimeError(f"{PROGRAM} ended with code {program.returncode}: {complaint}")
        answer.seek(0)
        return answer.read()


def doctor(
    *, waive: Iterable[str] = (), strict: bool = False, timeout: float = 30
) -> list[Finding]:
    """Checks this process as it stands, and compares it with the other ranks.

    Call it on every rank, after choosing the device and before the first collective. It returns
    the findings, and raises SetupError if one of them is a failure.

    waive:   ids of findings that are intended, and so fail nothing
    strict:  warnings fail too
    timeout: the seconds that rank 0 waits for the others; they wait twice as long for it
    """
    if not 0 < timeout < math.inf:
        raise ValueError(f"timeout must be a positive number of seconds, and is {timeout}")
    waived = waive if isinstance(waive, str) else ",".join(waive)
    options = ["--waive", waived] * bool(waived) + ["--strict"] * bool(strict)
    group = _process.process_group()
    if (fork := _process.inherited()) and group is fork.group:
        group = None
    channel = _peers.connect(group, timeout)
    facts = _process.gather(group)
    if channel:
        facts |= {"rank": channel.rank, "size": channel.size}
    try:
        own = ask_program("probe", options, facts)
    except subprocess.TimeoutExpired:
        own = ask_program("probe", options, facts | {"stalled": 1})

    def judge(packed: list[bytes]) -> bytes:
        # Another version's facts are left out, and the rules then miss that rank.
        workers = [w for w in map(zlib.decompress, packed) if len(w) == len(own)]
        answer = ask_program("judge", options, {}, b"".join(workers))
        summary, findings = read(answer)
        if not any(finding.severity == "fail" for finding in findings):
            lines = [f"ddpbench: {summary}"] if summary else []
            lines += [describe(finding, "ddpbench: ") for finding in findings]
            sys.stderr.write("".join(f"{line}\n" for line in lines))
        return answer

    packed = zlib.compress(own)
    answer = _peers.consult(channel, packed, judge, timeout) if channel else judge([packed])
    _, findings = read(answer)
    if any(finding.severity == "fail" for finding in findings):
        raise SetupError(findings)
    return findings


def read(answer: bytes) -> tuple[str, list[Finding]]:
    summary, _, document = answer.decode().partition("\n")
    names = [field.name for field in fields(Finding)]
    return summary, [Finding(*map(entry.get, names)) for entry in json.loads(document)["findings"]]
