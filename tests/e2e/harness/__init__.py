"""Starts ddpbench as a user would, within a time limit and away from any real network."""

from .bed import Bed
from .job import Job
from .launcher import Launcher
from .real_nccl import RealNccl
from .result import Result
from .simulator import Simulator

__all__ = ["Bed", "Job", "Launcher", "RealNccl", "Result", "Simulator"]
