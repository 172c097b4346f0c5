"""Checks a training job's processes, and the cluster that they run on.

Importing this loads neither MPI, PyTorch nor a device runtime.
"""

from ._doctor import Finding, SetupError, doctor
from ._run import run

__all__ = ["Finding", "SetupError", "doctor", "run"]
