"""What the simulated NVML says of a GPU reaches the report, and names exactly that GPU."""

import signal

import pytest

from harness import Simulator
from harness.staging import inventory, verdicts, words

QUICK = "--tests bandwidth -b 1K -e 1K -w 0 -n 2"


def test_identity_and_clique(ddpbench):
    nvml = "cluster=171,clique=7;gpu=1,fabric_state=2;gpu=2,cluster=0;gpu=3,fabric_status=999"
    env = {"DDPSIM_NVML": f"{nvml};gpu=4,error=3"}
    result = ddpbench.run("doctor", ranks=5, sim=Simulator(5), env=env)
    *known, unknown = (rank["device"] for rank in result.report["ranks"])
    assert [device["clique"] for device in known] == [f"ab{'0' * 30}.7", None, None, None]
    assert len({device["serial"] for device in known} - {None}) == 4
    assert {(device["part_number"], device["vbios"]) for device in known} == {
        ("000-SIMULATED-000", "96.00.00.00.01")
    }
    assert not any(unknown[key] for key in ("serial", "part_number", "vbios", "clique"))


@pytest.mark.sanitize
def test_an_xid_during_the_run_names_its_gpu(ddpbench):
    """The second sample is the first under load. A program's Xid and a deaf GPU name nobody."""
    nvml = "gpu=1,from=2,until=2,xid=119;gpu=2,xid=31;gpu=3,events=0,xid=79"
    result = ddpbench.run(QUICK, ranks=4, sim=Simulator(4), env={"DDPSIM_NVML": nvml})
    assert (result.exit_code, verdicts(result)) == (3, [("device-health", "fail", [1])])
    assert "Xid 119, its GSP firmware failed or timed out (reset" in words(result, "device-health")
    events = {value.split(",")[0] for value in inventory(result, "device events")}
    assert events == {"no Xid", "Xid 119", "Xid 31", "unknown"}


def test_growing_link_errors_name_their_gpus(ddpbench):
    """Each generation of NVLink has other counters. Errors from before the run do not count."""
    nvml = (
        "gpu=0,nvlink_errors=900000,nvlink_failures=4,pcie_replays=900000;"
        "gpu=1,nvlink_version=3;gpu=1,from=2,nvlink_failures=1;"
        "gpu=2,from=2,nvlink_errors=900000;"
        "gpu=3,nvlink_version=5;gpu=3,from=2,nvlink_errors=3,pcie_replays=5"
    )
    result = ddpbench.run(QUICK, ranks=4, sim=Simulator(4), env={"DDPSIM_NVML": nvml})
    assert verdicts(result) == [("device-health", "fail", [1, 2]), ("device-health", "warn", [3])]
    for seen in (
        "GPU 1): 1 new NVLink failure.",
        "GPU 2): 900000 new NVLink transmission errors.",
        "GPU 3): 3 new NVLink transmission errors.",
    ):
        assert seen in words(result, "device-health")


def test_what_is_outstanding_before_the_run(ddpbench):
    nvml = "gpu=0,ecc=37;gpu=1,recovery_action=2;gpu=2,watt_limit=400;gpu=3,recovery_action=3"
    result = ddpbench.run("doctor", ranks=4, sim=Simulator(4), env={"DDPSIM_NVML": nvml})
    assert verdicts(result) == [("device-health", "fail", [0, 1]), ("device-health", "warn", [2])]


def test_a_low_clock_counts_only_at_work(ddpbench):
    nvml = "clocks=0;gpu=1,mhz=990;gpu=2,mhz=345,clocks=1"
    result = ddpbench.run(QUICK, ranks=3, sim=Simulator(3), env={"DDPSIM_NVML": nvml})
    assert verdicts(result) == [("device-health", "fail", [1])]


def test_an_xid_explains_an_error(ddpbench):
    sim = Simulator(3, "device-error:rank=2,in=ncclAllReduce,call=2,code=719")
    result = ddpbench.run(QUICK, ranks=3, sim=sim, env={"DDPSIM_NVML": "gpu=2,xid=95"})
    assert (result.exit_code, verdicts(result)) == (7, [("library-error", "fail", [2])])
    assert "Xid 95, an uncontained memory error" in words(result, "library-error")


def test_a_soak_tells_of_a_fault_at_once_and_keeps_it(ddpbench):
    env = {"DDPSIM_NVML": "gpu=1,from=3,until=3,xid=48"}
    job = ddpbench.start(f"{QUICK} -N 0", ranks=2, sim=Simulator(2), env=env)
    job.wait_until(lambda job: "GPU 0000:1d:00.0: Xid 48" in job.stderr and job.report["set_up"])
    job.signal_rank(0, signal.SIGUSR1)
    result = job.wait()
    assert (result.exit_code, verdicts(result)) == (3, [("device-health", "fail", [1])])
    assert result.stderr.count("Xid 48") == 1


def test_an_xid_explains_a_hang(ddpbench):
    sim = Simulator(3, "stall:rank=1,in=ncclAllReduce,call=2")
    env = {"DDPSIM_NVML": "gpu=1,xid=119;gpu=2,xid=74"}
    result = ddpbench.run(f"{QUICK} -T 1", ranks=3, sim=sim, env=env)
    assert (result.exit_code, verdicts(result)) == (6, [("hang", "fail", [1])])
    assert "Xid 119" in words(result, "hang")
