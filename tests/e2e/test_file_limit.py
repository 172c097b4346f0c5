"""No rank connects to every other, and a limit on open files that is too low is named."""

import pytest

from harness import Simulator, machine

SMALL = "-e 1K -f 32 -w 0 -n 1 -d float32 -o sum"


def limited(limit):
    return ("sh", "-c", f'ulimit {limit}; exec "$@"', "sh")


def verdicts(result):
    return [
        (f["id"], f["severity"], f["ranks"])
        for f in result.report["findings"]
        if f["id"] != "preload"
    ]


@pytest.mark.large
def test_16_hosts_of_4_ranks_pass_with_64_descriptors(ddpbench, testbed):
    machine.require_open_mpi("MPICH's launcher passes down dozens of its own descriptors")
    result = ddpbench.run(SMALL, bed=testbed(16, 4), wrapper=limited("-n 64"), timeout=300)
    assert (result.exit_code, verdicts(result)) == (0, [])
    assert result.rows(test="barrier")[0]["verified_iterations"] == 16


@pytest.mark.large
def test_a_hang_is_traced_with_64_descriptors(ddpbench, testbed):
    """Rank 42 is no neighbour of rank 0's or of the backup's, so the evidence is relayed."""
    machine.require_open_mpi("MPICH's launcher passes down dozens of its own descriptors")
    result = ddpbench.run(
        f"{SMALL} --tests bandwidth -T 5",
        bed=testbed(16, 4),
        wrapper=limited("-n 64"),
        fault="stop:rank=42,in=MPI_Allreduce",
        timeout=300,
    )
    assert (result.exit_code, verdicts(result)) == (6, [("hang", "fail", [42])])


@pytest.mark.long
def test_running_out_of_descriptors_is_no_dead_link(ddpbench, testbed):
    machine.require_open_mpi("the limit is chosen to let it start, and no more")
    result = ddpbench.run(
        f"{SMALL} --tests correctness --collective alltoall,gather",
        bed=testbed(7, 3),
        wrapper=limited("-n 37"),
    )
    assert result.report["exit_code"] == 3
    assert [verdict[:2] for verdict in verdicts(result)] == [
        ("file-limit", "warn"),
        ("file-limit", "fail"),
    ]
    assert "ulimit -n is 37" in result.findings("file-limit")[1]["message"]


@pytest.mark.parametrize("rank", [0, 2])
def test_mpi_crashing_for_want_of_descriptors(ddpbench, rank):
    fault = f"exhaust:rank={rank},in=MPI_Allreduce,call=3"
    result = ddpbench.run(SMALL, fault=fault, wrapper=limited("-n 100"))
    assert (result.exit_code, verdicts(result)) == (3, [("file-limit", "fail", [])])
    assert f"rank {rank} " in result.findings("file-limit")[0]["message"]
    assert "Segmentation" not in result.stderr


@pytest.mark.parametrize("ranks", ["*", "2"])
def test_too_few_descriptors_to_start_mpi(ddpbench, ranks):
    script = f'case $OMPI_COMM_WORLD_RANK$PMI_RANK in {ranks}) ulimit -n 14;; esac; exec "$@"'
    result = ddpbench.run(SMALL, wrapper=("sh", "-c", script, "sh"))
    assert (result.exit_code, verdicts(result)) == (3, [("file-limit", "fail", [])])
    assert result.stdout.count("[file-limit]") == 1


def test_a_soft_limit_is_raised(ddpbench):
    result = ddpbench.run(SMALL, sim=Simulator(), wrapper=limited("-S -n 14"))
    assert (result.exit_code, verdicts(result)) == (0, [])
