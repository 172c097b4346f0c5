"""Learning the switches in a real launch. tests/unit/test_topology.c has the forms of the input."""

import pytest

from harness import Simulator, machine
from harness.slurm import Slurm

TREE = [["spine", "leaf1"], ["spine", "leaf1"], ["spine", "leaf2"]]


def switches_above_ranks(report):
    def path(place):
        switch = None if place is None else report["switches"][place]
        return [*path(switch["parent"]), switch["name"]] if switch else []

    return [path(rank["leaf"]) for rank in report["ranks"]]


@pytest.mark.sanitize
def test_a_file_that_one_rank_can_read_gives_the_switches(ddpbench, testbed, tmp_path):
    bed = testbed(3, per_leaf=2)
    (tmp_path / "topology.conf").write_text(bed.topology())
    result = ddpbench.run(
        "doctor --topology topology.conf",
        bed=bed,
        wrapper=["sh", "-c", 'cd "${FOLDER:-.}" && exec "$@"', "sh"],
        rank_env={2: {"FOLDER": tmp_path}},
    )
    assert result.exit_code == 0
    assert switches_above_ranks(result.report) == TREE


def test_nvlink_cliques_stand_in_for_leaves(ddpbench, testbed):
    cliques = [7, 7, 8]
    result = ddpbench.run(
        "doctor",
        bed=testbed(3),
        sim=Simulator(gpus=1),
        rank_env={r: {"DDPSIM_NVML": f"cluster=171,clique={c}"} for r, c in enumerate(cliques)},
    )
    assert [rank["domain"] for rank in result.report["ranks"]] == [0, 0, None]
    assert switches_above_ranks(result.report) == [[f"nvlink-ab{'0' * 30}.{c}"] for c in cliques]


def test_a_node_that_the_file_lacks_is_refused_by_name(ddpbench, testbed, tmp_path):
    path = tmp_path / "topology.conf"
    path.write_text("SwitchName=leaf1 Nodes=node1\n")
    result = ddpbench.run(f"--topology {path}", bed=testbed(2))
    assert result.exit_code == 2
    assert "lacks 1 of this job's 2 nodes: node2." in " ".join(result.stderr.split())


def test_a_lone_doctor_checks_the_file_and_never_overwrites_it(ddpbench, tmp_path):
    path, text = tmp_path / "topology.conf", "# racks\nSwitchName=leaf1 Nodes=n[4-1]\n"
    path.write_text(text)
    doctor = [machine.PROGRAM, "doctor", "--topology", path]
    for more, cause in [([], f"{path}:2: 'n[4-1]'"), (["--csv", path], "would be overwritten")]:
        result = ddpbench.run_command(*doctor, *more)
        assert result.exit_code == 2
        assert cause in " ".join(result.stderr.split())
    assert path.read_text() == text


@pytest.mark.long
def test_slurm_tells_the_switches_by_its_variable_and_by_scontrol(testbed, tmp_path):
    with Slurm(testbed(3, per_leaf=2), tmp_path) as slurm:
        shown = tmp_path / "shown.txt"
        shown.write_text(slurm.ask("scontrol", "show", "topology"))
        for options in ("", f"--topology {shown}"):
            result = slurm.srun("-N3 -n3", f"doctor --backend mpi {options}")
            assert result.exit_code == 0
            assert switches_above_ranks(result.report) == TREE
