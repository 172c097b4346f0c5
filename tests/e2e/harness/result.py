"""What a finished launch left."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

# Open MPI frames its own remarks, such as the one on a non-zero exit, in lines of dashes.
LAUNCHER_REMARK = re.compile(r"^-{70,}\n.*?^-{70,}\n", re.MULTILINE | re.DOTALL)


@dataclass(repr=False)
class Result:
    exit_code: int
    stdout: str
    stderr: str
    report: dict | None
    elapsed: float
    shim: dict[int, dict[str, int]]  # the shim's counts, by rank
    folder: Path  # the working directory

    def __repr__(self):
        return f"<exit {self.exit_code} after {self.elapsed:.1f} s in {self.folder}>"

    @property
    def lines(self):
        """All that was printed, less blank lines and the launcher's remarks."""
        text = self.stdout + LAUNCHER_REMARK.sub("", self.stderr)
        return [line for line in text.splitlines() if line.strip()]

    @property
    def faults_fired(self):
        return sum(counts["fired"] for counts in self.shim.values())

    @property
    def failures(self):
        """The ids of the findings that fail the run."""
        return {f["id"] for f in self.report["findings"] if f["severity"] == "fail"}

    def findings(self, finding_id):
        return [f for f in self.report["findings"] if f["id"] == finding_id]

    def blamed(self, finding_id):
        """The ranks that the findings with this id hold to be at fault."""
        return sorted({rank for f in self.findings(finding_id) for rank in f["ranks"]})

    def rows(self, **wanted):
        """The results with these values, as in rows(test="bandwidth", status="pass")."""
        return [row for row in self.report["results"] if wanted.items() <= row.items()]
