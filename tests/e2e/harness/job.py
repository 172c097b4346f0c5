"""One running command, and the checks that hold for every launch."""

import json
import os
import re
import signal
import subprocess
import time
import uuid
from contextlib import suppress

import pytest

from . import schema
from .result import Result

REPORT_NAME = "report.json"
SHIM_LOG_NAME = "shim"
SANITIZER_COMPLAINT = re.compile(r"(ERROR|WARNING|FATAL): \w+Sanitizer|: runtime error: ")
# Open MPI 5 says so and aborts, whatever the error handler, if a peer's TCP connection is reset.
MPI_GAVE_UP = "An error occurred in Socket closed"
POLL_SECONDS = 0.02
EXIT_GRACE_SECONDS = 5


def refuse_constant(name):
    raise ValueError(f"{name} is not JSON")


def environments_by_pid():
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{pid}/environ", "rb", buffering=0) as file:
            yield int(pid), file.read()


def new_tag():
    """An environment that marks the processes of one job, wherever they are re-parented."""
    return {"E2E_JOB": uuid.uuid4().hex}


class Job:
    def __init__(self, command, folder, environment, timeout):
        self.folder = folder
        self._tag = f"E2E_JOB={environment['E2E_JOB']}".encode()
        self._timeout = timeout
        self._launcher_has_own_code = False
        self._is_gone = False
        print("$", *command)
        self._started = time.monotonic()
        with open(folder / "stdout", "wb") as stdout, open(folder / "stderr", "wb") as stderr:
            self._process = subprocess.Popen(
                command,
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )

    @property
    def stdout(self):
        return (self.folder / "stdout").read_text(errors="replace")

    @property
    def stderr(self):
        return (self.folder / "stderr").read_text(errors="replace")

    @property
    def report(self):
        """The JSON report as it stands, or None. One that is not whole fails the test."""
        try:
            text = (self.folder / REPORT_NAME).read_text()
        except FileNotFoundError:
            return None
        return json.loads(text, parse_constant=refuse_constant)

    @property
    def shim(self):
        logs = {}
        for path in self.folder.glob(f"{SHIM_LOG_NAME}.*"):
            counts = (line.split() for line in path.read_text().splitlines())
            logs[int(path.suffix[1:])] = {name: int(count) for name, count in counts}
        return {rank: counts for rank, counts in logs.items() if counts}

    def wait_until(self, condition):
        """Returns once condition(job) holds. Fails if the job ends, or its time is up, before."""
        while not condition(self):
            if self._process.poll() is not None or self._elapsed() > self._timeout:
                self._fail("the awaited condition never held")
            time.sleep(POLL_SECONDS)

    def wait_for_output(self, text):
        self.wait_until(lambda job: text in job.stdout)

    def signal_launcher(self, number):
        self._launcher_has_own_code = True
        self._process.send_signal(number)

    def signal_rank(self, rank, number):
        names = {f"{name}={rank}".encode() for name in ("OMPI_COMM_WORLD_RANK", "PMI_RANK")}
        pids = [pid for pid, variables in self._processes() if names.intersection(variables)]
        assert len(pids) == 1, f"rank {rank} should be one process"
        self._launcher_has_own_code |= number == signal.SIGKILL
        os.kill(pids[0], number)

    def wait(self, *, compare_exit_codes=True):
        try:
            self._process.wait(max(self._timeout - self._elapsed(), 0))
        except subprocess.TimeoutExpired:
            self._fail(f"still running after {self._timeout} s")
        elapsed = self._elapsed()
        if survivors := self._survivors_after(EXIT_GRACE_SECONDS):
            self._fail(f"left processes behind: {survivors}")
        self._is_gone = True

        code = self._process.returncode
        print(self.stdout, self.stderr, f"exit {code}", sep="\n")
        result = Result(
            code, self.stdout, self.stderr, self.report, elapsed, self.shim, self.folder
        )
        assert not SANITIZER_COMPLAINT.search(result.stderr)
        self._launcher_has_own_code |= MPI_GAVE_UP in result.stderr
        if result.report:
            schema.validate(result.report)
        if result.report and compare_exit_codes and not self._launcher_has_own_code:
            assert result.report["exit_code"] == result.exit_code
        if result.report and compare_exit_codes and result.report["exit_code"] != 0:
            assert result.exit_code != 0
        return result

    def kill(self):
        """Ends all that is left of the job. SIGTERM first lets the launcher remove its files."""
        if self._is_gone:
            return
        if self._process.poll() is None:
            self._process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(EXIT_GRACE_SECONDS)
        for pid, _ in self._processes():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self._process.wait()

    def _elapsed(self):
        return time.monotonic() - self._started

    def _processes(self):
        return [
            (pid, text.split(b"\0")) for pid, text in environments_by_pid() if self._tag in text
        ]

    def _survivors_after(self, seconds):
        deadline = time.monotonic() + seconds
        while (processes := self._processes()) and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
        return [pid for pid, _ in processes]

    def _fail(self, reason):
        self.kill()
        pytest.fail(f"{reason}\n{self.stdout}\n{self.stderr}")
