"""The real NCCL, on simulated GPUs. docs/dev/real-nccl.md describes it."""

import functools
import os
import subprocess
from dataclasses import dataclass

from . import machine
from .simulator import Simulator

SETUP = machine.ROOT / "tests/realnccl/setup"
PREFIXES = ("DDPSIM_", "LD_LIBRARY_PATH", "NCCL_")


@functools.cache
def wrapper():
    """The script that wraps a rank. The first call on a machine installs NCCL."""
    machine.require_cuda_build()
    command = [SETUP, "--cache", machine.BUILD]
    return subprocess.check_output(command, text=True, timeout=900).strip()


@dataclass(frozen=True)
class RealNccl(Simulator):
    """`fault` strikes only CUDA and NVML. `nvml` is DDPSIM_NVML."""

    nvml: str = ""

    def environment(self):
        given = super().environment() | {
            "PATH": os.environ["PATH"],
            "DDPSIM_NVML": self.nvml,
            # Another checkout may share the cache, and point it at its own simulator.
            "DDPBENCH_REALNCCL_SIM": str(machine.BUILD / "sim"),
        }
        listing = subprocess.check_output([wrapper(), "env"], env=given, text=True, timeout=30)
        return dict(
            line.split("=", 1) for line in listing.splitlines() if line.startswith(PREFIXES)
        )
