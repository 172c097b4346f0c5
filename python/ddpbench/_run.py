"""The tests, through libddpbench."""

import ctypes
import json
import os
import sys
import tempfile
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from . import _process
from ._files import LIBRARY

if TYPE_CHECKING:
    from mpi4py import MPI


def load_library(mpi: Any) -> ctypes.CDLL:
    library, started = ctypes.CDLL(LIBRARY), ctypes.c_int()
    # The name is looked up in the MPI that the library links, which must be the one that runs.
    if library.MPI_Initialized(ctypes.byref(started)) == 0 and started.value:
        return library
    name = ctypes.create_string_buffer(8192)
    library.MPI_Get_library_version(name, ctypes.byref(ctypes.c_int()))
    ours, theirs = (
        " ".join(text.partition("\n")[0].partition(",")[0].split())
        for text in (name.value.decode(errors="replace"), mpi.Get_library_version())
    )
    raise RuntimeError(
        f"mpi4py runs on {theirs}, and ddpbench was built with {ours}. Build ddpbench with "
        "mpi4py's MPI: pip install --force-reinstall -Ccmake.define.MPI_C_COMPILER=/path/to/mpicc ."
    )


def run(comm: "MPI.Comm", *options: str | os.PathLike[str]) -> dict[str, Any]:
    """Runs the tests on the ranks of `comm`, with the program's options, one word in each.

    Every rank calls it, and gets the JSON report, whether its "verdict" is "pass" or not. Bad
    options raise ValueError. A hang ends the job.
    """
    mpi = _process.running_mpi()
    if not mpi or _process.inherited():
        where = "in a forked child" if mpi else "while MPI is not running"
        raise RuntimeError(f"ddpbench.run was called {where}; call it in a rank that uses mpi4py")
    if not isinstance(comm, mpi.Intracomm) or comm == mpi.COMM_NULL:
        raise TypeError("ddpbench.run needs an intracommunicator of mpi4py, such as MPI.COMM_WORLD")
    library = load_library(mpi)
    # An MPI_Comm is an int in MPICH and a pointer in Open MPI.
    is_int = mpi._sizeof(mpi.Comm) == ctypes.sizeof(ctypes.c_int)
    handle = (ctypes.c_int if is_int else ctypes.c_void_p).from_address(mpi._addressof(comm))
    words = [b"ddpbench", *map(os.fsencode, options)]
    asked = [word[7:] for word in words if word.startswith(b"--json=")]
    asked += [words[i + 1] for i in range(len(words) - 1) if words[i] == b"--json"]

    with tempfile.TemporaryDirectory(prefix="ddpbench-") as folder:
        path = asked[-1] if asked else os.fsencode(f"{folder}/report.json")
        if not asked:
            words.insert(1, b"--json=" + path)
        sys.stdout.flush()
        code = library.ddpbench_run(handle, len(words), (ctypes.c_char_p * len(words))(*words))
        report: dict[str, Any] = {}
        if comm.Get_rank() == 0 and os.path.isfile(path):
            with suppress(OSError, ValueError), open(path, "rb") as file:
                report = json.load(file)
    report = comm.bcast(report)
    if code == 2:
        raise ValueError(report.get("usage_error") or "bad options; rank 0 has printed why")
    if report.get("exit_code") != code:
        raise RuntimeError(f"ddpbench ended with code {code}, and left no report in a plain file")
    return report
