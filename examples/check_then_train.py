"""Checks the cluster before it trains. Its arguments are ddpbench's options."""

import ctypes
import sys

from mpi4py import MPI  # type: ignore[import-not-found]


def ddpbench_run(comm: MPI.Comm, options: list[str]) -> int:
    # An MPI_Comm is an int in MPICH and a pointer in Open MPI.
    is_int = MPI._sizeof(MPI.Comm) == ctypes.sizeof(ctypes.c_int)
    handle = (ctypes.c_int if is_int else ctypes.c_void_p).from_address(MPI._addressof(comm))
    words = [word.encode() for word in ["ddpbench", *options]]
    argv = (ctypes.c_char_p * (len(words) + 1))(*words)
    sys.stdout.flush()
    return int(ctypes.CDLL("libddpbench.so.0").ddpbench_run(handle, len(words), argv))


code = ddpbench_run(MPI.COMM_WORLD, sys.argv[1:])
if code == 0 and MPI.COMM_WORLD.rank == 0:
    print("ddpbench found no fault; training starts here")
sys.exit(code)
