"""Sound GPUs pass with every NCCL that is accepted, whatever bugs and habits it has."""

import pytest

from harness import Simulator
from harness.staging import verdicts

pytestmark = pytest.mark.long

FLOATS = {"float16", "bfloat16", "float32", "float64"}
FP8 = {"f8e4m3", "f8e5m2"}


def skipped_for(result, words):
    rows = [row for row in result.rows(status="skipped") if words in row["reason"]]
    return {(row["collective"], row["dtype"], row["op"], row["in_place"]) for row in rows}


@pytest.mark.parametrize(
    ("version", "loses_tail", "refuses_fp8"),
    [
        (21207, False, False),
        (21806, False, False),
        (21901, True, False),
        (22403, True, True),
        (22903, True, True),
        (22907, False, True),
        (23007, False, True),
    ],
)
def test_the_default_run_passes_on_one_gpu(ddpbench, version, loses_tail, refuses_fp8):
    result = ddpbench.run("-e 32K -f 64", ranks=1, sim=Simulator(1, nccl_version=version))
    assert (result.exit_code, verdicts(result)) == (0, [("coverage", "warn", [])])
    assert skipped_for(result, "NCCL bug, fixed in 2.29.7") == {
        ("allreduce", dtype, "avg", False) for dtype in FLOATS if loses_tail
    }
    assert skipped_for(result, "NCCL bug, not yet fixed") == {
        ("allreduce", dtype, "avg", in_place)
        for dtype in FP8
        for in_place in (False, True)
        if refuses_fp8
    }


def test_the_bug_of_one_rank_excuses_no_other_wrong_average(ddpbench):
    sim = Simulator(2, "short:rank=1,in=ncclAllReduce", nccl_version=22809)
    result = ddpbench.run("--tests correctness -d float32 -o avg -e 32K", ranks=2, sim=sim)
    assert (result.exit_code, result.blamed("wrong-data")) == (4, [1])


def test_a_group_of_one_has_that_bug_too(ddpbench, testbed):
    options = "--tests bandwidth --split node -o sum,avg -b 16388 -e 16388 -n 1"
    result = ddpbench.run(options, bed=testbed(2, 2), ranks=3, sim=Simulator(2, nccl_version=22809))
    assert result.exit_code == 0
    assert skipped_for(result, "fixed in 2.29.7") == {("allreduce", "float32", "avg", False)}


@pytest.mark.parametrize(
    ("version", "refused"), [(22403, {"broadcast", "allgather"}), (22803, set())]
)
def test_moving_fp8_when_one_gpu_is_old(ddpbench, version, refused):
    result = ddpbench.run(
        "--tests correctness --collective all -d f8e4m3 -o sum -e 256",
        ranks=2,
        sim=Simulator(2, nccl_version=version),
        rank_env={1: {"DDPSIM_CAPABILITY": 80}},
    )
    assert result.exit_code == 0
    assert {case[0] for case in skipped_for(result, "fixed in 2.28.3")} == refused
    assert {row["collective"] for row in result.rows(status="pass")} == {
        *("broadcast", "allgather", "alltoall", "sendrecv", "gather", "scatter")
    } - refused


def test_nccls_own_timeout_is_a_hang(ddpbench):
    sim = Simulator(3, "async-error:rank=1,in=ncclAllReduce,call=3,code=8", nccl_version=23007)
    result = ddpbench.run("--tests correctness -e 4K", ranks=3, sim=sim)
    assert (result.exit_code, verdicts(result)) == (6, [("hang", "fail", [])])
    assert "NCCL error 8" in result.findings("hang")[0]["message"]


def test_connecting_in_a_first_call_is_no_hang(ddpbench):
    """Each algorithm connects when a size first takes it, and each pair at its first transfer."""
    options = "-T 1 -d float32 -o sum -b 2M -e 2M -n 1 --tests links,bandwidth"
    result = ddpbench.run(options, ranks=2, sim=Simulator(2), env={"DDPSIM_CONNECT_MS": 1500})
    assert (result.exit_code, verdicts(result)) == (0, [])


@pytest.mark.parametrize("warm_up", ["", "-w 1"])
def test_connecting_does_not_set_the_pace(ddpbench, warm_up):
    options = f"--tests bandwidth -b 1K -e 1K {warm_up}"
    result = ddpbench.run(options, ranks=2, sim=Simulator(2), env={"DDPSIM_CONNECT_MS": 300})
    [row] = result.rows()
    assert row["iterations"] >= 5  # a slow call is timed only three times
    assert row["time_us"] == pytest.approx(11, abs=0.1)


@pytest.mark.parametrize("version", [21403, 22105, 22809])
def test_the_banner_stays_out_of_standard_output(ddpbench, version):
    result = ddpbench.run("--tests barrier", ranks=2, sim=Simulator(2, nccl_version=version))
    assert result.exit_code == 0
    assert "NCCL version" not in result.stdout + result.stderr


@pytest.mark.parametrize(
    ("code", "nvml", "blamed"),
    [
        (214, "", [2]),
        *((code, "", []) for code in (46, 220, 226, 700, 702, 719, 999)),
        (719, "gpu=2,from=2,ecc=1", [2]),
        (999, "gpu=2,from=2,error=15", [2]),
        (700, "gpu=2,from=2,error=16", [2]),
        (226, "gpu=2,from=2,nvlinks=12", []),  # as when the far end dies
    ],
)
def test_a_cuda_error_convicts_only_with_evidence(ddpbench, code, nvml, blamed):
    sim = Simulator(3, f"device-error:rank=2,in=ncclAllReduce,call=5,code={code}")
    result = ddpbench.run(
        "--tests correctness -e 4K --drain drain", ranks=3, sim=sim, env={"DDPSIM_NVML": nvml}
    )
    assert (result.exit_code, verdicts(result)) == (7, [("library-error", "fail", blamed)])
    message = result.findings("library-error")[0]["message"]
    assert f"CUDA error {code}" in message
    assert ("NVML says" in message) == bool(nvml)
    assert ("State=DRAIN" in (result.folder / "drain").read_text()) == bool(blamed)


@pytest.mark.parametrize(("version", "graphs"), [(22105, 3), (22403, 1)])
def test_a_graph_takes_no_more_multicast_objects_than_a_switch_has(ddpbench, version, graphs):
    result = ddpbench.run(
        "--tests bandwidth -b 1K -e 1K -n 60 -G 1",
        ranks=2,
        sim=Simulator(2, nccl_version=version),
        rank_env={0: {"DDPSIM_CALL_LOG": "calls"}},
    )
    assert result.exit_code == 0
    assert (result.folder / "calls").read_text().count("cudaStreamEndCapture") == graphs


@pytest.mark.parametrize(
    ("nvml", "name", "severity", "words"),
    [
        ("gpu=1,lanes=4,most_lanes=4", "simulated GPU", None, ""),
        ("gpu=1,lanes=4", "simulated GPU", "fail", "x4"),
        ("nvswitch=0;gpu=1,nvlinks=0", "simulated A40", "warn", "without a bridge"),
        ("gpu=1,nvlinks=0", "simulated H100 PCIe", "warn", "without a bridge"),
        ("nvswitch=0;gpu=1,nvlinks=0", "simulated A100-SXM4", "fail", "0 active NVLinks"),
        ("gpu=1,nvlinks=0", "simulated GPU", "fail", "0 active NVLinks"),
        ("nvswitch=0;gpu=1,nvlinks=8", "simulated A40", "fail", "8 active NVLinks"),
        ("gpu=1,error=16", "simulated GPU", "fail", "nvidia-smi -r"),
    ],
)
def test_what_nvml_says_of_one_gpu_among_three(ddpbench, nvml, name, severity, words):
    env = {"DDPSIM_NVML": nvml, "DDPSIM_NAME": name}
    result = ddpbench.run("doctor", ranks=3, sim=Simulator(3), env=env)
    health = result.findings("device-health")
    assert [(f["severity"], f["ranks"]) for f in health] == [(severity, [1])] * bool(severity)
    assert all(words in finding["message"] for finding in health)


def test_an_error_in_a_capture_is_not_put_down_to_our_own_question(ddpbench):
    sim = Simulator(2, "error:in=ncclAllReduce,from=6,code=1")
    result = ddpbench.run("--tests bandwidth -b 1K -e 1K -w 0 -n 8 -G 2", ranks=2, sim=sim)
    (finding,) = result.report["findings"]
    assert (result.exit_code, finding["ranks"]) == (7, [])
    assert "NCCL error 1" in finding["message"]
    assert "cudaStreamQuery" not in finding["message"]
