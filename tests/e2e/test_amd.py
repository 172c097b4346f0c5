"""The rccl back end, on simulated AMD GPUs and on the real HIP without a driver."""

import re

import pytest

from harness import Simulator, machine
from harness.staging import after, alone, inventory, write_tree

QUICK = "--tests bandwidth -b 64 -e 64 -w 1 -n 2"
DISPLAY = "gfx1036"


def amd(count=2, fault=None, **settings):
    return Simulator(gpus=0, amd_gpus=count, fault=fault, **settings)


def the_failure(result, exit_code, finding_id, blamed):
    """The words of the one finding that fails the run, which speak of no other vendor."""
    [finding] = [f for f in result.report["findings"] if f["severity"] == "fail"]
    assert (result.exit_code, finding["id"], finding["ranks"]) == (exit_code, finding_id, blamed)
    assert result.report["backend"] == "rccl"
    words = f"{finding['message']} {finding['remedy']}"
    assert re.findall(r"(?i:nvidia)|NVLink|NVML|Xid|cuda[A-Z]|\bNCCL\b|\bCUDA\b", words) == []
    return words


@pytest.mark.sanitize
def test_auto_picks_rccl_and_the_default_tests_pass(ddpbench):
    result = ddpbench.run("-e 4K -f 8", sim=amd(4))
    assert (result.exit_code, result.report["backend"], result.report["findings"]) == (
        0,
        "rccl",
        [],
    )
    passed = {row["test"] for row in result.rows(status="pass")}
    assert passed >= {"copy", "compute", "correctness", "barrier", "bandwidth"}
    skipped = {row["dtype"] for row in result.rows(status="skipped")}
    assert skipped == {"int16", "uint16", "f8e4m3", "f8e5m2"}
    devices = [rank["device"] for rank in result.report["ranks"]]
    assert len({d["uuid"] for d in devices if re.fullmatch("GPU-[0-9a-f]{16}", d["uuid"])}) == 4
    identity = [devices[2][key] for key in ("serial", "part_number", "vbios")]
    assert identity == ["simulated-2", "simulated-part", "simulated-vbios"]
    health = ["PCIe lanes 16, XGMI links 7, uncorrected ECC errors 0"]
    assert inventory(result, "device health") == health


def test_an_old_rccl_runs_its_own_alltoall_in_a_graph_and_prints_nothing(ddpbench):
    options = f"{QUICK} --collective alltoall,gather,scatter -d f8e4m3 -G 2"
    log = {0: {"DDPSIM_CALL_LOG": "calls"}}
    result = ddpbench.run(options, ranks=2, sim=amd(nccl_version=22105), rank_env=log)
    assert (result.exit_code, len(result.rows(status="pass"))) == (0, 3)
    calls = set((result.folder / "calls").read_text().split())
    assert calls >= {"ncclAllToAll", "ncclGather", "ncclScatter", "hipGraphLaunch"}
    assert not re.search("version +:|Librccl", result.stdout)


@pytest.mark.parametrize(
    ("options", "function"), [(QUICK, "ncclAllReduce"), ("--tests compute", "rocblas_gemm_ex")]
)
def test_wrong_data_names_its_device(ddpbench, options, function):
    result = ddpbench.run(options, ranks=3, sim=amd(3, f"flip:rank=1,in={function}"))
    the_failure(result, 4, "wrong-data", [1])


def test_new_ecc_errors_name_their_device(ddpbench):
    env = {"DDPSIM_AMD_SMI": "gpu=1,from=2,ecc=3"}
    result = ddpbench.run(QUICK, ranks=2, sim=amd(), env=env)
    words = the_failure(result, 3, "device-health", [1])
    assert "3 new uncorrected ECC errors" in words
    assert "amd-smi metric --gpu 0000:08:00.0" in words


def test_ecc_errors_explain_an_error_of_hip(ddpbench):
    sim = amd(fault="device-error:rank=1,in=ncclAllReduce,code=719")
    result = ddpbench.run(QUICK, ranks=2, sim=sim, env={"DDPSIM_AMD_SMI": "gpu=1,from=2,ecc=1"})
    words = the_failure(result, 7, "library-error", [1])
    assert "HIP error 719" in words
    assert "AMD SMI says of the GPU: 1 new uncorrected ECC error" in words


def test_a_slow_device_is_described(ddpbench):
    sim = amd(3, "slow:rank=2,in=rocblas_gemm_ex")
    env = {"DDPSIM_AMD_SMI": "gpu=2,mhz=990,celsius=88,watt_limit=400"}
    result = ddpbench.run("--tests compute", ranks=3, sim=sim, env=env)
    words = the_failure(result, 5, "slow-device", [2])
    for figure in ("clock 990 of 1980 MHz", "88 C", "power limit 400 of 700 W"):
        assert figure in words


def test_a_link_that_is_down_fails_the_doctor(ddpbench):
    result = alone(ddpbench, sim=amd(3), env={"DDPSIM_AMD_SMI": "gpu=2,nvlinks=6"})
    assert "6 active XGMI links, and its peers 7" in the_failure(result, 3, "device-health", [2])


@pytest.mark.parametrize(
    ("code", "listed"), [(2, []), (7, ["unknown: the GPU's identity (error 7)"])]
)
def test_what_amd_smi_does_not_tell_is_unknown(ddpbench, code, listed):
    result = alone(ddpbench, sim=amd(), env={"DDPSIM_AMD_SMI": f"gpu=1,ecc=5,lanes=1,error={code}"})
    assert (result.exit_code, result.report["findings"]) == (0, [])
    assert "health of 1 unknown" in " ".join(result.stdout.split())
    assert inventory(result, "AMD SMI") == listed


def test_gpus_that_variables_hide_are_a_finding(ddpbench):
    # HIP counts within what ROCr leaves.
    env = {"ROCR_VISIBLE_DEVICES": "1", "CUDA_VISIBLE_DEVICES": "1"}
    result = alone(ddpbench, sim=amd(), env=env)
    words = the_failure(result, 3, "no-device", [0])
    assert "ROCR_VISIBLE_DEVICES=1 with CUDA_VISIBLE_DEVICES=1 leaves no GPU visible" in words


@pytest.mark.parametrize(
    ("nvidia", "architectures", "backend", "indices"),
    [(0, DISPLAY, "mpi", [None]), (1, DISPLAY, "nccl", [0]), (0, f"{DISPLAY},gfx942", "rccl", [1])],
)
def test_a_display_adapter_is_passed_over(ddpbench, nvidia, architectures, backend, indices):
    machine.require_no_gpu()
    if nvidia:
        machine.require_cuda_build()
    result = alone(
        ddpbench, sim=Simulator(nvidia, amd_gpus=2), env={"DDPSIM_AMD_ARCH": architectures}
    )
    assert (result.exit_code, result.report["backend"]) == (0, backend)
    assert [r["device"] and r["device"]["index"] for r in result.report["ranks"]] == indices


@pytest.mark.parametrize(
    ("device", "device_class", "outcome"),
    [("0x740f", "0x038000", (3, "rccl")), ("0x164e", "0x030000", (0, "mpi"))],
    ids=["MI210", "Ryzen"],
)
def test_the_real_hip_without_a_driver(ddpbench, tmp_path, device, device_class, outcome):
    amd().environment()  # skips a build without HIP
    machine.require_no_gpu()
    files = {"vendor": "0x1002", "device": device, "class": device_class}
    write_tree(tmp_path / "pci/0000:3b:00.0", files)
    wrapper = after(f"mount --bind {tmp_path}/pci /sys/bus/pci/devices")
    result = ddpbench.run(QUICK, ranks=1, wrapper=wrapper)
    assert (result.exit_code, result.report["backend"]) == outcome
    if result.exit_code:
        assert "the driver offers no GPU" in the_failure(result, 3, "no-device", [0])
