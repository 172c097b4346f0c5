"""Where the build is, and what this machine can do."""

import contextlib
import fcntl
import functools
import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("DDPBENCH_BUILD_DIR", ROOT / "build")).resolve()
PROGRAM = BUILD / "ddpbench"


@functools.cache
def found_by_cmake(name):
    cache = (BUILD / "CMakeCache.txt").read_text()
    found = re.search(rf"^{name}:\w+=(/.+)$", cache, re.MULTILINE)
    return found and found[1]


def mpirun():
    """The launcher of the MPI that the build found."""
    return found_by_cmake("MPIEXEC_EXECUTABLE") or "mpirun"


def mpi_library():
    return found_by_cmake("MPI_mpi(?:ch)?_LIBRARY")


@functools.cache
def mpi_version(launcher):
    return subprocess.check_output([launcher, "--version"], text=True, timeout=30)


def is_mpich(version=""):
    return bool(re.search(rf"HYDRA.*\s+Version:\s+{re.escape(version)}", mpi_version(mpirun())))


def is_open_mpi_4():
    return bool(re.search(r"\) 4\.", mpi_version(mpirun())))


def compares_wrongly(dtype, op):
    """MPICH 4.0.2 compares unsigned integers as signed."""
    return op in ("min", "max") and dtype.startswith("u") and is_mpich("4.0.2")


def srun_mpi():
    """The flag with which srun starts ranks of this MPI."""
    return "--mpi=pmi2" if is_mpich() else "--mpi=pmix"


@functools.cache
def can_make_namespaces():
    probe = subprocess.run(["unshare", "--net", "--mount", "true"], capture_output=True, timeout=30)
    return probe.returncode == 0


@contextlib.contextmanager
def turn_to_make():
    """Held around a command that calls make in the build folder, which takes one at a time."""
    with open(BUILD / "make.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def has_gpu():
    return any(Path("/dev").glob("nvidia[0-9]*"))


def require_namespaces():
    if not can_make_namespaces():
        pytest.skip("making namespaces needs root")


def require_open_mpi(why):
    if is_mpich():
        pytest.skip(f"needs Open MPI: {why}")


def require_default_mpi():
    if mpi_version("mpiexec") != mpi_version(mpirun()):
        pytest.skip("needs a build with the MPI that is on PATH")


def require_cuda_build():
    if not (BUILD / "ddpbench-cuda.so").exists():
        pytest.skip("built without CUDA")


def require_no_gpu():
    if has_gpu():
        pytest.skip("needs a machine without a GPU")
