"""Ranks get distinct GPUs, or the run stops before NCCL starts and says why."""

import pytest

from harness import Simulator, machine

QUICK = "--tests bandwidth -b 64 -e 64 -w 1 -n 2"
NVIDIA, GPU_CLASS, AUDIO_CLASS = "0x10de", "0x030200", "0x040300"


def uuids(result):
    assert result.exit_code == 0
    return [rank["device"]["uuid"] for rank in result.report["ranks"]]


def visible(*masks):
    return {rank: {"CUDA_VISIBLE_DEVICES": mask} for rank, mask in enumerate(masks)}


def assert_stopped_by(result, finding_id):
    assert result.exit_code == 3
    assert result.failures == {finding_id}
    assert all(finding["remedy"] for finding in result.findings(finding_id))
    assert result.rows(status="pass") == []


@pytest.fixture(scope="module")
def all_gpus(module_ddpbench):
    return module_ddpbench.run(QUICK, ranks=4, sim=Simulator(gpus=4))


def test_each_rank_takes_the_gpu_of_its_local_rank(all_gpus):
    devices = [rank["device"] for rank in all_gpus.report["ranks"]]
    assert [device["index"] for device in devices] == [0, 1, 2, 3]
    assert len(set(uuids(all_gpus))) == len({device["bus_id"] for device in devices}) == 4
    assert all(device["uuid"].startswith("GPU-") for device in devices)
    assert all("simulated" in device["name"].lower() for device in devices)


@pytest.mark.parametrize(
    ("masks", "expected"),
    [
        pytest.param(["3,1"] * 2, [3, 1], id="indices"),
        pytest.param(["{2},{0}"] * 2, [2, 0], id="uuids"),
        pytest.param(["{1:.20},{3:.20}"] * 2, [1, 3], id="uuid-prefixes"),
        pytest.param(["2", "0", "3"], [2, 0, 3], id="one-gpu-per-task"),
        pytest.param(["0,1", "2,3", "0,1", "2,3"], [0, 2, 1, 3], id="two-gpus-per-pair"),
    ],
)
def test_visible_devices(ddpbench, all_gpus, masks, expected):
    known = uuids(all_gpus)
    rank_env = visible(*(mask.format(*known) for mask in masks))
    result = ddpbench.run(QUICK, ranks=len(masks), sim=Simulator(), rank_env=rank_env)
    assert uuids(result) == [known[index] for index in expected]


@pytest.mark.sanitize
def test_more_ranks_than_gpus(ddpbench):
    assert_stopped_by(ddpbench.run(QUICK, ranks=3, sim=Simulator(gpus=2)), "too-few-devices")


def test_the_mask_ends_at_its_first_invalid_entry(ddpbench):
    result = ddpbench.run(QUICK, ranks=2, sim=Simulator(), env={"CUDA_VISIBLE_DEVICES": "0,9,1"})
    assert_stopped_by(result, "too-few-devices")


def test_overlapping_masks_that_lead_to_one_gpu(ddpbench):
    result = ddpbench.run(QUICK, ranks=3, sim=Simulator(), rank_env=visible("0", "1,2", "1,3"))
    assert_stopped_by(result, "duplicate-device")
    assert 2 in result.blamed("duplicate-device")
    assert 0 not in result.blamed("duplicate-device")


def test_auto_does_not_fall_back_when_one_rank_sees_no_gpu(ddpbench):
    result = ddpbench.run(QUICK, ranks=3, sim=Simulator(), rank_env=visible("0", "", "2"))
    assert_stopped_by(result, "no-device")
    assert result.blamed("no-device") == [1]


def test_nccl_without_any_gpu(ddpbench):
    result = ddpbench.run(f"{QUICK} --backend nccl", ranks=2, sim=Simulator(gpus=0))
    assert_stopped_by(result, "no-device")


def test_host_memory_can_be_chosen_beside_gpus(ddpbench):
    result = ddpbench.run(f"{QUICK} --backend mpi", ranks=3, sim=Simulator(gpus=2))
    assert (result.exit_code, result.report["backend"]) == (0, "mpi")


@pytest.mark.parametrize(
    ("finding_id", "masks", "expected"),
    [
        ("too-few-devices", ["0,1"] * 3, [0, 1, 0]),
        ("duplicate-device", ["0", "1,2", "1,3"], [0, 1, 1]),
    ],
)
def test_a_waiver_shares_gpus(ddpbench, all_gpus, finding_id, masks, expected):
    # NCCL itself refuses a shared GPU unless the ranks seem to be on different hosts.
    rank_env = {
        rank: {**variables, "NCCL_HOSTID": f"host{rank}"}
        for rank, variables in visible(*masks).items()
    }
    options = f"{QUICK} --waive {finding_id}"
    result = ddpbench.run(options, ranks=3, sim=Simulator(), rank_env=rank_env)
    assert uuids(result) == [uuids(all_gpus)[index] for index in expected]
    assert result.findings(finding_id)
    assert result.rows(status="pass")


def test_gpus_are_counted_node_by_node(ddpbench, testbed):
    result = ddpbench.run(QUICK, bed=testbed(2, slots=2), sim=Simulator(gpus=2))
    assert len(set(uuids(result))) == 4
    assert [rank["device"]["index"] for rank in result.report["ranks"]] == [0, 1, 0, 1]


def with_pci_device(folder, device_class):
    """A wrapper under which the only PCI device is an NVIDIA one of this class."""
    machine.require_namespaces()
    machine.require_no_gpu()
    device = folder / "pci/0000:3b:00.0"
    device.mkdir(parents=True)
    for name, value in {"vendor": NVIDIA, "device": "0x2330", "class": device_class}.items():
        (device / name).write_text(f"{value}\n")
    script = 'mount --bind "$0" /sys/bus/pci/devices && exec "$@"'
    return ["unshare", "--mount", "sh", "-c", script, device.parent]


def test_auto_does_not_fall_back_beside_an_unusable_gpu(ddpbench, tmp_path):
    result = ddpbench.run(QUICK, ranks=2, wrapper=with_pci_device(tmp_path, GPU_CLASS))
    assert_stopped_by(result, "no-device")


def test_auto_ignores_an_nvidia_device_that_is_no_gpu(ddpbench, tmp_path):
    result = ddpbench.run(QUICK, ranks=2, wrapper=with_pci_device(tmp_path, AUDIO_CLASS))
    assert (result.exit_code, result.report["backend"]) == (0, "mpi")


def test_the_real_libraries_without_a_driver(ddpbench):
    machine.require_cuda_build()
    machine.require_no_gpu()
    result = ddpbench.run(f"{QUICK} --backend nccl", ranks=2)
    assert_stopped_by(result, "no-device")
    assert all("driver" in finding["message"].lower() for finding in result.findings("no-device"))
