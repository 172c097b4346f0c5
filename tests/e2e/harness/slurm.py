"""A real Slurm on a Bed: a thin layer over tests/testbed/slurm."""

import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from . import machine
from .job import REPORT_NAME, SANITIZER_COMPLAINT, new_tag
from .launcher import (
    BRIEF_SURVEY,
    DEFAULT_TIMEOUT_SECONDS,
    FEW_COMPONENTS,
    SANITIZERS,
    YIELD,
    Launcher,
)

SLURM = machine.ROOT / "tests/testbed/slurm"
PROGRAMS = ("slurmctld", "slurmd", "sbatch", "munged")
NODE_CHECK = [machine.ROOT / "scripts/slurm/node-check", "--program", machine.PROGRAM]
POLL_SECONDS = 0.2


def write_script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


class BatchJob:
    def __init__(self, slurm, submission, timeout):
        self._slurm = slurm
        self._submission = submission
        self._deadline = time.monotonic() + timeout
        self.folder = submission.folder
        self.id = None
        self.wait_until(lambda: submission.stdout.endswith("\n") or submission.stderr)
        assert submission.stdout, submission.stderr
        self.id = submission.stdout.strip()

    @property
    def output(self):
        return "".join(path.read_text() for path in self.folder.glob(f"*-{self.id}.out"))

    def wait_until(self, condition):
        while not condition():
            assert time.monotonic() < self._deadline, f"waited too long\n{self.output}"
            time.sleep(POLL_SECONDS)

    def wait_for_end(self):
        """Until the job has left no process. sbatch --wait polls slowly."""
        # Entering the bed costs far more than asking, so one command asks for a while.
        poll = 'for _ in $(seq 25); do [ "$(squeue -hj$0)" ] || exit 0; sleep 0.2; done; echo on'
        self.wait_until(lambda: not self._slurm.ask("sh", "-c", poll, self.id))
        self._submission.wait()
        print(self.output)
        assert not SANITIZER_COMPLAINT.search(self.output)

    def wait(self):
        """The script's exit code."""
        self.wait_for_end()
        code = re.search(r" ExitCode=(\d+):0", self._slurm.ask("scontrol", "show", "job", self.id))
        assert code, "a signal ended the script"
        return int(code[1])


class Slurm(Launcher):
    """Slurm calls the bed's host nodeI gpuI. Each has `gpus` GPUs, and two CPUs for each GPU.

    with Bed(2) as bed, Slurm(bed, tmp_path) as slurm:
        result = slurm.srun("-N2 -n4 --gpus-per-task=1", "-e 4K", sim=Simulator(gpus=2))
    """

    def __init__(self, bed, folder, gpus=2):
        super().__init__(folder)
        self.bed = bed
        self.nodes = [host.replace("node", "gpu") for host in bed.hosts]
        self._settings = {**bed.environment(), "TESTBED_GPUS": str(gpus)}
        state = Path(f"/run/testbed-{self._settings['TESTBED_PREFIX']}")
        self.prolog = state / "slurm/prolog.d/test"  # a test may put a program here

    def __enter__(self):
        path = f"{os.environ['PATH']}:/usr/sbin"
        if not all(shutil.which(program, path=path) for program in PROGRAMS):
            pytest.skip("needs slurmctld, slurmd, slurm-client and munge")
        try:
            self._control("up")
        except BaseException:
            self._control("down")
            raise
        return self

    def __exit__(self, *_):
        super().__exit__()
        self._control("down")

    def start_command(self, *command, sim=None, env=None, timeout=DEFAULT_TIMEOUT_SECONDS):
        """Starts a command on the head node, in a folder of its own. Jobs inherit its variables."""
        variables = new_tag() | SANITIZERS | self._settings | BRIEF_SURVEY | FEW_COMPONENTS
        variables |= (sim.environment() if sim else {}) | (env or {})
        return self._start([SLURM, "exec", *command], self._new_folder(), variables, timeout)

    def run_command(self, *command, **settings):
        return self.start_command(*command, **settings).wait()

    def srun(self, allocation, options="", **settings):
        """Runs ddpbench under srun, with a JSON report."""
        program = [machine.PROGRAM, *options.split(), "--json", REPORT_NAME]
        srun = ["srun", machine.srun_mpi(), *allocation.split()]
        if machine.is_mpich():
            srun += ["env", f"LD_PRELOAD={YIELD}"]
        return self.run_command(*srun, *program, **settings)

    def sbatch(self, *arguments, **settings):
        """Submits a batch job, and returns it at once."""
        submission = self.start_command("sbatch", "--parsable", *arguments, **settings)
        return BatchJob(self, submission, settings.get("timeout", DEFAULT_TIMEOUT_SECONDS))

    def reset(self):
        """Ends every job, and puts every node back in service."""
        self.ask("scancel", "--full", "--signal=KILL", "--user=root", "--quiet")
        self.prolog.unlink(missing_ok=True)
        if nodes := self.drained():
            self.ask("scontrol", "update", f"NodeName={','.join(nodes)}", "State=RESUME")
            # Until they have answered the controller, a job would be given other nodes.
            self.ask("sh", "-c", 'while [ "$(sinfo -h --dead --Node)" ]; do sleep 0.2; done')

    def ask(self, *command):
        """What one of Slurm's clients prints. It must succeed."""
        return self._control("exec", *command)

    def drained(self):
        """The reason of each node that is drained or draining."""
        lines = self.ask("sinfo", "--noheader", "--Node", "--states=drain", "--format=%N %E")
        return dict(re.findall(r"^(\S+) (.*)$", lines, re.MULTILINE))

    def _control(self, *arguments):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("SLURM")}
        return subprocess.run(
            [SLURM, *arguments],
            env=inherited | self._settings,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
            check=True,
            timeout=180,
        ).stdout
