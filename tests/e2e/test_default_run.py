"""A healthy job passes, whatever its size and back end."""

import pytest

from harness import Simulator, machine

QUICK = "-e 16K -f 8 -w 1 -n 2"


@pytest.fixture(scope="module")
def default_run(module_ddpbench):
    module_ddpbench.naps = False
    return module_ddpbench.run(shim=True)


def assert_healthy(result, ranks, backend):
    assert result.exit_code == 0
    assert result.report["verdict"] == "pass"
    assert result.report["backend"] == backend
    assert result.failures == set()
    assert [(rank["rank"], rank["status"]) for rank in result.report["ranks"]] == [
        (rank, "ok") for rank in range(ranks)
    ]
    assert result.rows(status="fail") == []
    for test in ("correctness", "barrier", "bandwidth"):
        assert result.rows(test=test, status="pass"), test


@pytest.mark.portable
@pytest.mark.timed
def test_default_run_passes(default_run):
    assert_healthy(default_run, 4, "mpi")


@pytest.mark.timed
def test_header_names_the_back_end(default_run):
    assert "mpi" in default_run.stdout.replace("\r", "").split("\n\n")[0]


@pytest.mark.timed
def test_default_sweep_doubles_from_8_bytes_to_64_mib(default_run):
    sizes = [row["bytes"] for row in default_run.rows(test="bandwidth", status="pass")]
    assert sizes == [2**power for power in range(3, 27)]


@pytest.mark.timed
def test_every_call_is_verified(default_run):
    for test in ("correctness", "bandwidth"):
        for row in default_run.rows(test=test, status="pass"):
            assert row["verified_iterations"] >= row["iterations"] > 0
            assert row["wrong"] == 0


@pytest.mark.timed
def test_mpi_is_initialised_and_finalised_once(default_run):
    assert sorted(default_run.shim) == [0, 1, 2, 3]
    for counts in default_run.shim.values():
        assert counts["MPI_Init"] + counts["MPI_Init_thread"] == 1
        assert counts["MPI_Finalize"] == 1


@pytest.mark.timed
def test_text_fits_80_columns(default_run):
    assert max(map(len, default_run.stdout.splitlines())) <= 80


@pytest.mark.parametrize("ranks", [1, 2, pytest.param(3, marks=pytest.mark.sanitize), 5, 16])
@pytest.mark.large(ranks=16)
def test_rank_counts(ddpbench, ranks):
    assert_healthy(ddpbench.run(QUICK, ranks=ranks), ranks, "mpi")


def test_one_rank_warns_that_no_communication_was_tested(ddpbench):
    result = ddpbench.run("--tests bandwidth -e 64 -n 2", ranks=1)
    assert result.exit_code == 0
    assert [finding["severity"] for finding in result.findings("coverage")] == ["warn"]


@pytest.mark.long
def test_default_run_on_four_simulated_gpus(ddpbench):
    result = ddpbench.run(sim=Simulator(gpus=4, memory_mib=8), timeout=240)
    assert_healthy(result, 4, "nccl")
    assert "simulated" in result.stdout
    assert max(map(len, result.stdout.splitlines())) <= 80
    # The default sweep ends where memory does, without failing.
    assert max(row["bytes"] for row in result.rows(test="bandwidth", status="pass")) < 8 * 2**20


@pytest.mark.sanitize
@pytest.mark.portable_cuda
def test_odd_rank_count_on_simulated_gpus(ddpbench):
    result = ddpbench.run(f"-d bfloat16 {QUICK}", ranks=3, sim=Simulator())
    assert_healthy(result, 3, "nccl")


def test_two_hosts(ddpbench, testbed):
    result = ddpbench.run(f"-d int32 {QUICK}", bed=testbed(2, slots=2))
    assert_healthy(result, 4, "mpi")
    ranks = result.report["ranks"]
    assert [rank["host"] for rank in ranks] == ["node1", "node1", "node2", "node2"]
    assert [rank["local_rank"] for rank in ranks] == [0, 1, 0, 1]
    assert ranks[0]["node"] == ranks[1]["node"] != ranks[2]["node"] == ranks[3]["node"]


@pytest.mark.parametrize("option", ["--help", "--version"])
def test_help_and_version_need_no_launcher(ddpbench, option):
    result = ddpbench.run_command(machine.PROGRAM, option)
    assert (result.exit_code, result.stderr) == (0, "")
    assert "ddpbench" in result.stdout
