"""Settings of the simulated vendor libraries."""

from __future__ import annotations

from dataclasses import dataclass

import pytest

from . import machine


@dataclass(frozen=True)
class Simulator:
    """What is None keeps the simulator's default."""

    gpus: int = 4
    fault: str | None = None
    memory_mib: int | None = None
    nccl_version: int | None = None
    capability: int | None = None
    gaudis: int = 0
    amd_gpus: int = 0

    def environment(self):
        if not self.amd_gpus:
            machine.require_cuda_build()
        elif not (machine.BUILD / "ddpbench-hip.so").exists():
            pytest.skip("built without HIP")
        settings = {
            "LD_LIBRARY_PATH": machine.BUILD / "sim",
            "DDPSIM_GPUS": self.gpus,
            "DDPSIM_AMD_GPUS": self.amd_gpus,
            "DDPSIM_GAUDIS": self.gaudis,
            "DDPSIM_FAULT": self.fault,
            "DDPSIM_MEMORY_MIB": self.memory_mib,
            "DDPSIM_NCCL_VERSION": self.nccl_version,
            "DDPSIM_CAPABILITY": self.capability,
        }
        return {name: str(value) for name, value in settings.items() if value is not None}
