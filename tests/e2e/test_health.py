"""What the simulated NVML says of a GPU reaches the report, and names exactly that GPU."""

from harness import Simulator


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
