"""The copy and compute tests, on simulated devices."""

import csv

import pytest

from harness import Simulator, formats, machine
from harness.staging import after, verdicts, words, write_tree

BOTH = "--tests copy,compute"
QUICK = "-d int8 -o sum -e 64 -w 0 -n 1"
LARGE_COPY = "in=cudaMemcpyAsync,min_bytes=65536"
FIGURES = ("copy_in_gb_s", "copy_out_gb_s", "compute_tflops")


def figures(result, rank):
    return [result.report["ranks"][rank]["device"][key] for key in FIGURES]


@pytest.mark.sanitize
def test_healthy_mixed_devices_name_nobody_and_show_in_every_format(ddpbench):
    # The size follows the faster model.
    faster = {"DDPSIM_NAME": "simulated GPU 2", "DDPSIM_PCIE_GB_S": 0.2, "DDPSIM_TFLOPS": 0.002}
    older = {"DDPSIM_CAPABILITY": 80}
    models = {0: older, 1: older, 2: faster, 3: faster}
    result = ddpbench.run(f"{BOTH} -v {formats.options()}", sim=Simulator(4), rank_env=models)
    assert result.exit_code == 0
    assert {finding["id"] for finding in result.report["findings"]} == {"hardware-mismatch"}
    assert [rank["status"] for rank in result.report["ranks"]] == ["ok"] * 4
    assert figures(result, 0) == pytest.approx([0.05, 0.05, 0.0005], rel=0.01)
    assert figures(result, 3) == pytest.approx([0.2, 0.2, 0.002], rel=0.01)
    assert [row["bytes"] for row in result.rows(test="copy")] == [512 * 1024] * 4
    assert [row["count"] for row in result.rows(test="compute")] == [128]
    assert all(row["verified_iterations"] == row["iterations"] > 0 for row in result.rows())
    assert "0.0005 to 0.0020 TFLOPS" in result.stdout
    assert "compute TFLOPS" in result.stdout
    assert max(map(len, result.stdout.splitlines())) <= 80
    for kind in ("csv", "junit", "prometheus", "html"):
        text = (result.folder / formats.NAMES[kind]).read_text()
        assert "matmul" in text, kind
        assert "host-to-device" in text, kind
    with (result.folder / formats.NAMES["csv"]).open() as file:
        rates = [row["compute_tflops"] for row in csv.DictReader(file) if row["test"] == "compute"]
    assert list(map(float, rates)) == pytest.approx([0.0005, 0.0005, 0.002, 0.002], rel=0.01)
    stored = result.folder / "report.json"
    again = ddpbench.run_command(machine.PROGRAM, "report", stored, "--format", "nccl-tests")
    assert (again.exit_code, "0.0005 to 0.0020 TFLOPS" in again.stdout) == (0, True)


def test_a_slow_copy_and_a_low_clock_name_their_devices_and_a_dip_does_not(ddpbench):
    fault = (
        f"slow:rank=1,{LARGE_COPY};slow:rank=2,in=cublasGemmEx,factor=0.8;"
        "slow:rank=0,in=cublasGemmEx,until=4"
    )
    result = ddpbench.run(BOTH, ranks=3, sim=Simulator(3, fault))
    assert result.exit_code == 5
    assert [(f["id"], f["test"], f["ranks"]) for f in result.report["findings"]] == [
        ("slow-device", "copy", [1]),
        ("slow-device", "compute", [2]),
    ]
    assert all("Under load: clock" in f["message"] for f in result.report["findings"])


def test_a_binding_far_from_the_device_is_given_as_a_cause(ddpbench, tmp_path):
    write_tree(tmp_path, {"pci/0000:1d:00.0/local_cpulist": 1023})
    wrapper = after(f"mount --bind {tmp_path}/pci /sys/bus/pci/devices")
    sim = Simulator(2, f"slow:rank=1,{LARGE_COPY}")
    result = ddpbench.run("--tests copy", ranks=2, sim=sim, wrapper=wrapper)
    assert result.blamed("slow-device") == [1]
    assert "bound to CPUs far from the device" in words(result, "slow-device")


def test_a_very_slow_device_gets_fewer_calls_and_rounds(ddpbench):
    sim = Simulator(2, "slow:rank=1,in=cublasGemmEx,factor=0.01")
    result = ddpbench.run("--tests compute", ranks=2, sim=sim, env={"DDPSIM_TFLOPS": 0.002})
    assert result.blamed("slow-device") == [1]
    # Each of three passes has one round of two calls, where healthy devices get two of four.
    assert [(row["count"], row["iterations"]) for row in result.rows()] == [(128, 6)]


def test_each_wrong_copy_or_product_names_its_device(ddpbench):
    fault = (
        f"flip:rank=0,{LARGE_COPY},call=5;flip:rank=1,{LARGE_COPY},call=8;"
        f"stale:rank=2,{LARGE_COPY},call=9;stale:rank=3,in=cublasGemmEx,call=4"
    )
    result = ddpbench.run(BOTH, sim=Simulator(4, fault))
    assert verdicts(result) == [("wrong-data", "fail", [rank]) for rank in range(4)]
    deeds = ["copies to the host", "copies from the host", "copies to the host", "multiplies"]
    for finding, deed in zip(result.report["findings"], deeds, strict=True):
        assert deed in finding["message"]


def test_one_wrong_bit_in_a_product_convicts_a_lone_gpu(ddpbench):
    sim = Simulator(1, "flip:in=cublasGemmEx,call=3")
    result = ddpbench.run("--tests compute", ranks=1, sim=sim)
    assert (result.exit_code, result.blamed("wrong-data")) == (4, [0])
    assert [row["wrong"] for row in result.rows()] == [1]


def test_devices_behind_one_switch_are_slow_only_together(ddpbench, testbed):
    result = ddpbench.run(
        "--tests copy",
        bed=testbed(2, slots=2),
        sim=Simulator(2, "share-pcie:rank=2,peer=3"),
        env={"DDPSIM_PCIE_GB_S": 0.001},  # so that the copies overlap on a busy machine too
    )
    assert (result.exit_code, result.blamed("slow-device")) == (5, [2, 3])
    assert figures(result, 2) == figures(result, 0)


def test_shared_devices_are_verified_and_not_judged(ddpbench):
    sim = Simulator(1, "slow:rank=1,in=cublasGemmEx")
    result = ddpbench.run(
        "--tests compute --waive too-few-devices",
        ranks=2,
        sim=sim,
        rank_env={rank: {"NCCL_HOSTID": f"host{rank}"} for rank in range(2)},
    )
    assert (result.exit_code, len(result.rows(status="pass"))) == (0, 1)


def without_cublas(folder):
    for library in (machine.BUILD / "sim").glob("libcublas.so.*"):
        (folder / library.name).touch()
    return {"LD_LIBRARY_PATH": f"{folder}:{machine.BUILD / 'sim'}"}


def test_without_cublas_the_default_run_skips_compute_and_says_why(ddpbench, tmp_path):
    everyone = dict.fromkeys(range(2), without_cublas(tmp_path))
    result = ddpbench.run(QUICK, ranks=2, sim=Simulator(2), rank_env=everyone)
    (row,) = result.rows(test="compute")
    assert (result.exit_code, row["status"]) == (0, "skipped")
    assert "cuBLAS cannot be loaded" in row["reason"]
    assert [value is None for value in figures(result, 0)] == [False, False, True]


def test_one_rank_without_cublas_is_skipped_alone(ddpbench, tmp_path):
    result = ddpbench.run(
        f"--tests compute,links -e 1M -N 2 {formats.options()}",
        ranks=3,
        sim=Simulator(3),
        rank_env={0: without_cublas(tmp_path)},
    )
    assert (result.exit_code, verdicts(result)) == (0, [("coverage", "warn", [0])])
    assert "skipped in compute: cuBLAS cannot be loaded" in words(result, "coverage")
    assert [figures(result, rank)[2] is None for rank in range(3)] == [True, False, False]
    (node,) = result.report["nodes"]
    assert (node["verdict"], node["gaps"]) == ("retest", ["cut-short"])


def test_a_default_run_on_gaudis_copies_and_has_no_section_for_compute(ddpbench):
    sim = Simulator(0, "slow:rank=1,in=synMemCopyAsync", gaudis=2, memory_mib=16)
    result = ddpbench.run(QUICK, ranks=2, sim=sim)
    assert verdicts(result) == [("slow-device", "fail", [1])]
    assert "\ncompute" not in result.stdout


def test_a_size_that_pinned_memory_holds_down_is_not_judged(ddpbench):
    sim = Simulator(0, "slow:rank=1,in=synMemCopyAsync", gaudis=2)
    result = ddpbench.run("--tests copy", ranks=2, sim=sim, env={"DDPSIM_PCIE_GB_S": 50})
    assert (result.exit_code, figures(result, 0)) == (0, [None] * 3)
    assert "too little memory" in result.stdout


def test_a_default_run_on_host_memory_is_as_in_0_1_0_down_to_its_data(ddpbench):
    result = ddpbench.run(f"{QUICK} --seed 7", ranks=2, shim=True)
    assert result.exit_code == 0
    assert [result.report["tests"][test] for test in ("copy", "compute")] == ["not-asked"] * 2
    assert "skip" not in result.stdout
    result = ddpbench.run(f"--tests copy,bandwidth {QUICK} --seed 7", ranks=2, shim=True)
    assert [row["status"] for row in result.rows(test="copy")] == ["skipped"]
    assert result.shim[0]["input_digest"] == 9691715605788687300


@pytest.mark.sanitize
def test_in_a_soak_products_and_collectives_overlap_and_both_are_checked(ddpbench):
    # The first two products choose the size, and the next two run beside the allreduce.
    fault = "delay:in=cublasGemmEx,us=50000,call=3;flip:rank=1,in=cublasGemmEx,call=4"
    result = ddpbench.run(
        "--tests compute -N 2",
        ranks=2,
        sim=Simulator(2, fault),
        rank_env={0: {"DDPSIM_CALL_LOG": "calls"}},
    )
    assert verdicts(result) == [("wrong-data", "fail", [1])]
    (row,) = result.rows(test="compute", collective="allreduce", status="pass")
    assert row["verified_iterations"] >= 16
    names = [line.split()[0] for line in (result.folder / "calls").read_text().splitlines()]
    order = [name for name in names if name in ("cublasGemmEx", "ncclAllReduce")]
    assert order[:5] == ["cublasGemmEx"] * 4 + ["ncclAllReduce"]


@pytest.mark.long
def test_a_product_that_never_ends_is_a_hang_of_that_rank(ddpbench):
    sim = Simulator(2, "stall:rank=1,in=cublasGemmEx,call=3")
    result = ddpbench.run("--tests compute -N 2 -T 1", ranks=2, sim=sim)
    assert (result.exit_code, result.blamed("hang")) == (6, [1])
