"""--tests ddp and fsdp. tests/models has the calls that PyTorch 2.13 made."""

import json
import shutil
import signal
import sys

import pytest

from harness import Simulator, machine

MODELS = machine.ROOT / "tests/models"
TINY = f"--model {MODELS / 'gpt-neox-tiny.csv'}"
GIB = 1 << 30

# Runs a rank, and then writes its peak resident memory in KiB.
WEIGH = """
import os, resource, subprocess, sys
code = subprocess.call(sys.argv[1:], close_fds=False)
with open(f"peak.{os.getpid()}", "w") as file:
    print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=file)
sys.exit(code)
"""


def calls_of(workload):
    return [{key: call[key] for key in ("collective", "bytes")} for call in workload["calls"]]


def recorded(name):
    return json.loads((MODELS / f"{name}.json").read_text())["calls"]


def peaks(result):
    return [1024 * int(path.read_text()) for path in result.folder.glob("peak.*")]


@pytest.mark.parametrize(
    "sim",
    [
        pytest.param(None, marks=pytest.mark.sanitize),
        Simulator(gpus=4),
        Simulator(gpus=0, gaudis=4),
    ],
    ids=["mpi", "nccl", "hccl"],
)
def test_both_replays_make_the_recorded_calls_and_verify_them(ddpbench, sim):
    result = ddpbench.run(f"--tests ddp,fsdp {TINY}", ranks=4, sim=sim)
    assert result.exit_code == 0
    ddp, fsdp = result.report["workloads"]
    assert calls_of(ddp) == recorded("gpt-neox-tiny.ddp")
    assert calls_of(fsdp) == recorded("gpt-neox-tiny.fsdp4")
    for workload, factor in ((ddp, 1.5), (fsdp, 0.75)):
        assert (workload["steps"], workload["verified_steps"], workload["wrong"]) == (3, 3, 0)
        step_us = workload["step_time_us"]
        assert workload["fastest_step_us"] <= step_us <= workload["slowest_step_us"]
        assert 0 < workload["fastest_rank_us"] <= step_us
        total = sum(call["bytes"] for call in workload["calls"])
        assert workload["busbw_gb_s"] == pytest.approx(factor * total / step_us / 1e3, rel=1e-3)
        rows = result.rows(test=workload["test"], status="pass")
        assert sum(row["verified_iterations"] for row in rows) == 3 * len(workload["calls"])
    assert result.stdout.count("slowest call") == 2
    assert max(map(len, result.lines)) <= 80


def test_the_calls_that_are_reported_are_the_ones_that_reach_mpi(ddpbench):
    size = recorded("gpt-neox-tiny.ddp")[1]["bytes"]
    fault = f"delay:in=MPI_Allreduce,us=1,min_bytes={size},max_bytes={size},type=float32,op=sum"
    result = ddpbench.run(f"--tests ddp,fsdp {TINY} --steps 2", ranks=2, fault=fault)
    # One step warms up.
    counts = {"fired": 3, "MPI_Allreduce": 6, "MPI_Allgather": 21, "MPI_Reduce_scatter_block": 12}
    assert counts.items() <= result.shim[1].items()


@pytest.mark.long
def test_the_default_model_makes_the_recorded_calls_in_under_1_gib(ddpbench):
    options = "--tests ddp -d bfloat16 --steps 1 -w 0"
    result = ddpbench.run(options, ranks=2, wrapper=[sys.executable, "-c", WEIGH], timeout=600)
    assert result.exit_code == 0
    assert calls_of(result.report["workloads"][0]) == recorded("gpt-neox-1.4b.ddp")
    assert [peak < GIB for peak in peaks(result)] == [True, True]


@pytest.mark.large
def test_its_largest_calls_in_float32_stay_under_2_gib(ddpbench, tmp_path):
    """The root and one block of it, since the other blocks only repeat that one."""
    lines = (MODELS / "gpt-neox-1.4b.csv").read_text().splitlines(keepends=True)
    model = tmp_path / "one-block.csv"
    model.write_text("".join(line for line in lines if "layers" not in line or ".23." in line))
    options = f"--tests ddp,fsdp --model {model} --steps 1 -w 0"
    result = ddpbench.run(options, ranks=2, wrapper=[sys.executable, "-c", WEIGH], timeout=600)
    assert result.exit_code == 0
    assert [peak < 2 * GIB for peak in peaks(result)] == [True, True]


def test_shares_that_a_sweep_would_round_are_exact(ddpbench):
    result = ddpbench.run("--tests ddp,fsdp --model toy", ranks=3)
    ddp, fsdp = result.report["workloads"]
    assert calls_of(ddp) == recorded("toy.ddp")
    padded = 4 * (6 + 6 * 10 + 12 + 12 * 10)
    assert [call["bytes"] for call in fsdp["calls"]] == [padded, padded]
    assert [row["bytes"] for row in result.rows(test="fsdp", status="pass")] == [padded, padded]


def test_a_partly_frozen_model_makes_the_recorded_calls(ddpbench):
    options = f"--tests ddp,fsdp --model {MODELS}/frozen/top-blocks.csv --bucket-mb {512 / 2**20}"
    result = ddpbench.run(options, ranks=3)
    assert result.exit_code == 0
    letters = {"allreduce": "A", "allgather": "G", "reducescatter": "S"}
    lines = (MODELS / "frozen/calls.txt").read_text().splitlines()
    for test, workload in zip(("ddp", "fsdp"), result.report["workloads"], strict=True):
        calls = " ".join(f"{letters[c['collective']]}{c['bytes']}" for c in workload["calls"])
        assert f"top-blocks {test} {calls}" in lines


def test_bucket_sizes_are_compared_and_a_soak_merges_into_them(ddpbench):
    result = ddpbench.run(f"--tests ddp {TINY} --bucket-mb 0.5,25 --steps 2 -N 3", ranks=2)
    figures = [(w["bucket_mb"], len(w["calls"]), w["steps"]) for w in result.report["workloads"]]
    assert figures == [(0.5, 6, 6), (25, 1, 6)]
    assert sum(row["iterations"] for row in result.rows(test="ddp")) == 7 * 6
    assert "took the least time" in result.stdout


@pytest.mark.parametrize(
    ("test", "fault"),
    [
        ("ddp", "send-flip:in=MPI_Allreduce,rank=2"),
        ("fsdp", "send-flip:in=MPI_Reduce_scatter_block,rank=2"),
        ("fsdp", "flip:in=MPI_Allgather,rank=2"),
    ],
)
def test_wrong_data_is_traced_to_its_rank(ddpbench, test, fault):
    result = ddpbench.run(f"--tests {test} --model toy", ranks=4, fault=fault)
    assert (result.exit_code, result.blamed("wrong-data")) == (4, [2])
    assert result.report["workloads"][0]["status"] == "fail"


@pytest.mark.parametrize(("kind", "call"), [("flip", 1), ("replay", 8)], ids=["warm-up", "last"])
def test_one_wrong_call_fails_the_replay(ddpbench, kind, call):
    fault = f"{kind}:in=MPI_Allreduce,rank=1,call={call}"
    result = ddpbench.run(f"--tests ddp {TINY}", ranks=2, fault=fault)
    assert (result.faults_fired, result.exit_code) == (1, 4)
    assert result.report["workloads"][0]["wrong"] == result.report["ranks"][1]["wrong"] > 0


def test_a_signal_ends_the_replay_with_the_steps_so_far(ddpbench):
    job = ddpbench.start("--tests fsdp --model toy --steps 2000000000", ranks=2)
    job.wait_until(lambda job: job.report and job.report["workloads"])
    job.signal_rank(1, signal.SIGUSR1)
    result = job.wait()
    assert (result.exit_code, result.report["verdict"]) == (8, "incomplete")
    assert result.report["workloads"][0]["steps"] > 0


def test_without_checks_no_step_counts_as_verified(ddpbench):
    (workload,) = ddpbench.run("--tests ddp --model toy -c 0", ranks=2).report["workloads"]
    assert (workload["steps"], workload["verified_steps"], workload["wrong"]) == (3, 0, None)


def test_a_type_that_the_back_end_lacks_is_skipped_with_the_reason(ddpbench):
    result = ddpbench.run("--tests fsdp --model llama-3-70b -d f8e4m3", ranks=2)
    (workload,) = result.report["workloads"]
    assert (workload["status"], workload["step_time_us"]) == ("skipped", None)
    assert "8-bit floats" in workload["reason"]
    assert "8-bit floats" in result.stdout
    assert result.exit_code == 3


def test_a_call_that_fits_nowhere_is_out_of_memory(ddpbench):
    result = ddpbench.run("--tests ddp --model llama-3-70b -N 2", ranks=2, sim=Simulator(gpus=2))
    assert (result.exit_code, result.failures) == (3, {"out-of-memory"})
    assert result.blamed("out-of-memory") == []
    (finding,) = result.findings("out-of-memory")
    assert "3.91 GiB" in finding["message"]


def test_the_rank_that_is_short_of_memory_is_named_and_smaller_buckets_run(ddpbench, tmp_path):
    model = tmp_path / "model.csv"
    model.write_text("name,shape\n" + "w,1024x5120\n" * 2)
    result = ddpbench.run(
        f"--tests ddp --model {model} --bucket-mb 100,1 --steps 1 -w 0",
        ranks=2,
        sim=Simulator(gpus=2),
        rank_env={1: {"DDPSIM_MEMORY_MIB": 32}},
    )
    assert (result.exit_code, result.blamed("out-of-memory")) == (3, [1])
    assert [workload["status"] for workload in result.report["workloads"]] == ["skipped", "pass"]


def test_only_one_rank_needs_to_see_the_file(ddpbench, tmp_path):
    shutil.copy(MODELS / "toy.csv", tmp_path / "mine.csv")
    result = ddpbench.run(
        "--tests ddp --model mine.csv",
        ranks=3,
        rank_env={1: {"FOLDER": tmp_path}},
        wrapper=["sh", "-c", 'cd "${FOLDER:-.}" && exec "$@"', "sh"],
    )
    assert calls_of(result.report["workloads"][0]) == recorded("toy.ddp")


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ("name,shape\na,8\nb,8xx8\n", "model.csv:3: shape '8xx8' is not a shape"),
        ("", "is empty"),
        ('{"model_type": "llama"}', "after running: python -m ddpbench.export /"),
        (None, "the built-in models are toy, gpt-neox-1.4b, llama-3-8b, llama-3-70b"),
    ],
)
def test_a_bad_model_is_refused_once_with_its_cause(ddpbench, tmp_path, contents, cause):
    model = tmp_path / "model.csv"
    if contents is not None:
        model.write_text(contents)
    result = ddpbench.run(f"--tests fsdp --model {model}", ranks=2)
    assert result.exit_code == 2
    assert [cause in line for line in result.lines] == [True]
