"""A real Slurm on a Bed: a thin layer over tests/testbed/slurm."""

import os
import re
import shutil
import subprocess

import pytest

from . import machine
from .job import REPORT_NAME, new_tag
from .launcher import DEFAULT_TIMEOUT_SECONDS, SANITIZERS, Launcher

SLURM = machine.ROOT / "tests/testbed/slurm"
PROGRAMS = ("slurmctld", "slurmd", "sbatch", "munged")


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
        variables = new_tag() | SANITIZERS | self._settings
        variables |= (sim.environment() if sim else {}) | (env or {})
        return self._start([SLURM, "exec", *command], self._new_folder(), variables, timeout)

    def run_command(self, *command, **settings):
        return self.start_command(*command, **settings).wait()

    def srun(self, allocation, options="", **settings):
        """Runs ddpbench under srun --mpi=pmix, with a JSON report."""
        program = [machine.PROGRAM, *options.split(), "--json", REPORT_NAME]
        return self.run_command("srun", "--mpi=pmix", *allocation.split(), *program, **settings)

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
