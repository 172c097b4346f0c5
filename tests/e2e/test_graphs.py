"""-G launches the sweep's batches as CUDA graphs, and still verifies every call."""

import pytest

from harness import Simulator

ONE_SIZE = "--tests bandwidth -b 64 -e 64 -n 4 -w 1"


@pytest.mark.sanitize
@pytest.mark.parametrize("version", [None, 22705])
def test_every_collective_can_be_captured(ddpbench, version):
    sim = Simulator(3, nccl_version=version)
    result = ddpbench.run(f"{ONE_SIZE} -G 3 --collective all", ranks=3, sim=sim)
    assert result.exit_code == 0
    assert len(result.rows(status="pass", iterations=12, verified_iterations=12)) == 9


def test_a_graph_takes_the_cost_of_launching_out_of_the_time(ddpbench):
    plain, graph = (
        ddpbench.run(f"{ONE_SIZE} -G {launches}", ranks=2, sim=Simulator(2)).rows()[0]["time_us"]
        for launches in (0, 2)
    )
    assert graph < plain  # on the simulator's modelled clock


# One warm-up call, then four calls in each of one untimed and three timed launches.
@pytest.mark.parametrize("fault", ["flip:call=3", "flip:call=17", "stale:call=11"])
def test_one_wrong_call_in_any_launch_fails_the_run(ddpbench, fault):
    result = ddpbench.run(f"{ONE_SIZE} -G 3", ranks=2, sim=Simulator(2, f"{fault},rank=1"))
    assert (result.exit_code, result.blamed("wrong-data")) == (4, [1])


@pytest.mark.parametrize("backend", ["mpi", "hccl", "mpi-cuda"])
def test_other_back_ends_refuse(ddpbench, backend):
    sim = Simulator(gpus=2, gaudis=2)
    result = ddpbench.run(f"-G 2 --backend {backend}", ranks=2, sim=sim, cuda_aware=True)
    assert result.exit_code == 2
    [line] = result.lines
    assert line.startswith("ddpbench: -G")
    assert line.endswith(backend)
