"""Where the build is, and what this machine can do."""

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
def mpirun():
    """The launcher of the MPI that the build found."""
    cache = (BUILD / "CMakeCache.txt").read_text()
    found = re.search(r"^MPIEXEC_EXECUTABLE:\w+=(/.+)$", cache, re.MULTILINE)
    return found[1] if found else "mpirun"


@functools.cache
def can_make_namespaces():
    probe = subprocess.run(["unshare", "--net", "--mount", "true"], capture_output=True, timeout=30)
    return probe.returncode == 0


def has_gpu():
    return any(Path("/dev").glob("nvidia[0-9]*"))


def require_namespaces():
    if not can_make_namespaces():
        pytest.skip("making namespaces needs root")


def require_cuda_build():
    if not (BUILD / "ddpbench-cuda.so").exists():
        pytest.skip("built without CUDA")


def require_no_gpu():
    if has_gpu():
        pytest.skip("needs a machine without a GPU")
