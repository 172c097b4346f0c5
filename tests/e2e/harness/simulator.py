"""Settings of the simulated vendor libraries."""

from __future__ import annotations

from dataclasses import dataclass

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

    def environment(self):
        machine.require_cuda_build()
        settings = {
            "LD_LIBRARY_PATH": machine.BUILD / "sim",
            "DDPSIM_GPUS": self.gpus,
            "DDPSIM_GAUDIS": self.gaudis,
            "DDPSIM_FAULT": self.fault,
            "DDPSIM_MEMORY_MIB": self.memory_mib,
            "DDPSIM_NCCL_VERSION": self.nccl_version,
            "DDPSIM_CAPABILITY": self.capability,
        }
        return {name: str(value) for name, value in settings.items() if value is not None}
