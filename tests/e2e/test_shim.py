"""The shims themselves: a fault that quietly never fired would let other tests pass unearned."""

import pytest

from harness import machine

BOTH_WAYS = [
    "allreduce",
    "allgather",
    "reducescatter",
    "reduce",
    "alltoall",
    "sendrecv",
    "gather",
    "scatter",
]
IN_PLACE = {f"{name}-in-place" for name in [*BOTH_WAYS, "broadcast"]}
CALLS = {*BOTH_WAYS, *IN_PLACE, "isend"}
# There the root's output is right before the call.
AT_HOME = {"broadcast-in-place", "scatter-in-place"}

# With rank 1 at fault, and the root: what it finds damaged, and in which calls.
ON_THE_RANK = {
    "flip": ("output", CALLS),
    "stale": ("output", CALLS - AT_HOME),
    "short": ("output", CALLS - AT_HOME),
    "swap": ("output", CALLS),
    "nan": ("output", CALLS),
    "overrun": ("guard", CALLS - {"reducescatter-in-place"}),
    "underrun": ("guard", CALLS),
    "flip:in=MPI_Gather": ("output", {"gather", "gather-in-place"}),
    "flip:peer=0": ("output", {"sendrecv", "sendrecv-in-place", "isend"}),
}
ON_ANY_RANK = {"send-flip": CALLS, "drop": CALLS, "duplicate": CALLS - {"isend"}}
FAULTS = [*ON_THE_RANK, *ON_ANY_RANK, "clobber", "replay"]
# Each fault has a size to itself, and the last size has none.
SIZES = {fault: 48 + 12 * index for index, fault in enumerate([*FAULTS, None])}


def rule_for(fault):
    separator = "," if ":" in fault else ":"
    return f"{fault}{separator}rank=1,min_bytes={SIZES[fault]},max_bytes={SIZES[fault]}"


@pytest.mark.parametrize(
    "shim", ["ddpshim", pytest.param("ddpshim-cuda", marks=pytest.mark.sanitize)]
)
def test_every_fault_strikes_every_function(ddpbench, tmp_path, shim):
    if shim == "ddpshim-cuda":
        machine.require_cuda_build()
    result = ddpbench.run_command(
        *(machine.mpirun(), "-n", "3", "env", f"LD_PRELOAD={machine.BUILD}/tests/lib{shim}.so"),
        *(f"DDPSHIM_FAULT={';'.join(map(rule_for, FAULTS))}", f"DDPSHIM_LOG={tmp_path}/log"),
        *("DDPSIM_GPUS=1", machine.BUILD / "tests/shim_exercise", *map(str, SIZES.values())),
    )
    assert result.exit_code == 0
    seen = {size: set() for size in SIZES.values()}
    for size, call, rank, damage in map(str.split, result.stdout.splitlines()):
        seen[int(size)].add((call, int(rank), damage))

    assert seen[SIZES[None]] == set()
    for fault, (damage, calls) in ON_THE_RANK.items():
        assert seen[SIZES[fault]] == {(call, 1, damage) for call in calls}, fault
    for fault, calls in ON_ANY_RANK.items():
        assert {(call, damage) for call, _, damage in seen[SIZES[fault]]} == {
            (call, "output") for call in calls
        }, fault
    clobbered = {(call, 1, "input") for call in BOTH_WAYS} | {("broadcast-in-place", 1, "output")}
    assert seen[SIZES["clobber"]] == clobbered
    # The first output of each length has none before it.
    assert seen[SIZES["replay"]] == {
        (call, 1, "output") for call in CALLS - {"allreduce", "reducescatter"}
    }

    counts = dict(map(str.split, (tmp_path / "log.0").read_text().splitlines()))
    assert counts["fired"] == "0"
    for name in [
        "Allreduce",
        "Allgather",
        "Reduce_scatter_block",
        "Reduce",
        "Alltoall",
        "Gather",
        "Scatter",
    ]:
        assert int(counts[f"MPI_{name}"]) == 2 * len(SIZES)
    for name in ["Bcast", "Sendrecv", "Sendrecv_replace", "Isend", "Irecv"]:
        assert int(counts[f"MPI_{name}"]) == len(SIZES)


@pytest.mark.parametrize(
    "fault",
    [
        "flop:rank=1",
        "flip:rnak=1",
        "flip:rank",
        "flip:rank=one",
        "flip:call=0",
        "flip:in=MPI_Barrier",
        "flip:type=complex",
        "flip:min_bytes=9,max_bytes=8",
        "flip;;stale",
        "delay:rank=1",
        "duplicate",
    ],
)
def test_malformed_fault(ddpbench, fault):
    preload = f"LD_PRELOAD={machine.BUILD}/tests/libddpshim.so"
    command = ["env", preload, f"DDPSHIM_FAULT={fault}", machine.PROGRAM, "--version"]
    result = ddpbench.run_command(*command)
    assert result.exit_code != 0
    assert "DDPSHIM_FAULT" in result.stderr
