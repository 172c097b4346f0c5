"""Checks the cluster before it trains. Its arguments are ddpbench's options."""

import sys

from mpi4py import MPI

import ddpbench

report = ddpbench.run(MPI.COMM_WORLD, *sys.argv[1:])
if report["verdict"] == "pass" and MPI.COMM_WORLD.rank == 0:
    print("ddpbench found no fault; training starts here")
sys.exit(report["exit_code"])
