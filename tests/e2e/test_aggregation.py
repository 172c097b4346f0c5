"""-m, -z, and --split into blocks and strides."""

from collections import Counter

import pytest

from harness import Simulator, machine

ONE_SIZE = "--tests bandwidth -b 1K -e 1K -w 1 -n 3"


def test_calls_are_aggregated_and_its_log_is_no_baseline_for_plain_calls(ddpbench):
    options = f"{ONE_SIZE} -m 4 -z 1 --format nccl-tests --placement in-place"
    result = ddpbench.run(options, ranks=2, sim=Simulator(2), env={"DDPSIM_CALL_LOG": "calls"})
    [row] = result.rows()
    assert (result.exit_code, row["iterations"], row["verified_iterations"]) == (0, 12, 12)
    lines = (result.folder / "calls").read_text().splitlines()
    calls = Counter(line.split()[0] for line in lines)
    assert calls["ncclAllReduce"] == 2 * 16
    assert calls["ncclGroupEnd"] >= 2 * 4

    (log := result.folder / "log").write_text(result.stdout)
    stored = result.folder / "report.json"
    stored.write_text(stored.read_text().replace('"aggregation": 4', '"aggregation": 1'))
    refusal = ddpbench.run_command(machine.PROGRAM, "report", stored, "--baseline", log)
    assert (refusal.exit_code, "(-m 4) that block (-z 1), and" in refusal.stderr) == (2, True)


def test_a_wrong_bit_inside_a_group_is_found(ddpbench):
    sim = Simulator(2, "flip:rank=1,call=7")
    result = ddpbench.run(f"{ONE_SIZE} -m 4 -z 1", ranks=2, sim=sim)
    assert (result.exit_code, result.rows()[0]["per_rank"]["wrong"]) == (4, [0, 1])


def test_groups_shrink_where_memory_runs_out(ddpbench):
    options = "--tests bandwidth --collective alltoall -b 1M -e 4M -f 4 -w 0 -n 1 -m 4 -G 1"
    result = ddpbench.run(options, ranks=2, sim=Simulator(2, memory_mib=24))
    assert (result.exit_code, [row["iterations"] for row in result.rows()]) == (0, [4, 2])
    assert "aggregated from 4 MiB" in result.stdout


def test_a_blocking_sweep_includes_the_wait_for_a_late_rank(ddpbench):
    options = f"{ONE_SIZE} --collective broadcast -z 1"
    result = ddpbench.run(options, ranks=2, fault="delay:in=MPI_Bcast,rank=1,us=20000")
    assert min(result.rows()[0]["per_rank"]["time_us"]) > 15000


@pytest.mark.parametrize(
    ("split", "groups", "is_local"),
    [("block:2", [[0, 1], [2, 3]], True), ("stride:2", [[0, 2], [1, 3]], False)],
)
def test_blocks_and_strides(ddpbench, testbed, split, groups, is_local):
    result = ddpbench.run(f"{ONE_SIZE} --split {split}", bed=testbed(2, 2))
    assert (result.exit_code, [row["per_rank"]["rank"] for row in result.rows()]) == (0, groups)
    assert (result.report["split_size"], result.report["groups_inside_nodes"]) == (2, is_local)


@pytest.mark.parametrize(
    ("options", "words"), [("--split block:2", "a job of 1 rank"), ("-m 2", "nccl and rccl")]
)
def test_what_does_not_suit_the_job_is_refused(ddpbench, options, words):
    result = ddpbench.run_command(machine.PROGRAM, "--backend", "mpi", *options.split())
    assert (result.exit_code, words in result.stderr) == (2, True)
