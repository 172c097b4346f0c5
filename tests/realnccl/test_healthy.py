"""On the real NCCL, a healthy job passes, and we read its log correctly."""

import json
from itertools import product

import pytest

from harness import RealNccl, machine, real_nccl
from harness.staging import verdicts

INTEGERS = ["int8", "uint8", "int32", "uint32", "int64", "uint64"]
TYPES = [*INTEGERS, "float16", "bfloat16", "float32", "float64"]
OPERATIONS = ["sum", "prod", "min", "max", "avg"]
REDUCING = ["allreduce", "reducescatter", "reduce"]
MOVING = ["allgather", "broadcast", "alltoall", "sendrecv", "gather", "scatter"]
DEFAULT_TESTS = ["copy", "compute", "links", "correctness", "barrier", "bandwidth"]
MODELS = machine.ROOT / "tests/models"
LONG_SECONDS = 300


def assert_passed(result):
    assert (result.exit_code, result.report["findings"]) == (0, [])
    assert result.report["library"] == "NCCL 2.14.3"
    assert all("simulated" in rank["device"]["name"] for rank in result.report["ranks"])
    rows = result.rows(status="pass")
    assert rows
    assert all(row["verified_iterations"] == row["iterations"] > 0 for row in rows)


def cases(result, collective):
    rows = result.rows(test="correctness", collective=collective, status="pass")
    return {(row["dtype"], row["op"]) for row in rows}


def paths(result):
    items = result.report["inventory"]
    return {item["value"] for item in items if item["name"] == "NCCL connected by"}


def assert_default_run(result):
    assert_passed(result)
    assert all(result.report["tests"][test] == "finished" for test in DEFAULT_TESTS)
    assert result.report["network"] == "Socket"
    assert "NCCL version" not in result.stdout + result.stderr
    assert cases(result, "allreduce") == set(product(TYPES, OPERATIONS))
    ranks = len(result.report["ranks"])
    assert len(result.report["links"]) == ranks * (ranks - 1)


def test_the_default_run_on_one_host_needs_only_the_wrapper(ddpbench):
    wrapper = [real_nccl.wrapper()]
    result = ddpbench.run("--backend nccl -e 64K", wrapper=wrapper, timeout=LONG_SECONDS)
    assert_default_run(result)
    assert paths(result) == {"peer to peer"}
    assert "simulated GPU" in result.stdout


def test_the_default_run_on_three_hosts(ddpbench, testbed):
    result = ddpbench.run("-e 4K", bed=testbed(3), sim=RealNccl(1), timeout=LONG_SECONDS)
    assert_default_run(result)
    assert paths(result) == {"the network"}
    assert not result.report["links_on_few_channels"]


def test_every_collective_type_and_operation(ddpbench):
    options = "--tests correctness --collective all -e 1K"
    result = ddpbench.run(options, ranks=3, sim=RealNccl(), timeout=LONG_SECONDS)
    assert_passed(result)
    for collective in REDUCING:
        assert cases(result, collective) == set(product(TYPES, OPERATIONS))
    for collective in MOVING:
        assert {dtype for dtype, _ in cases(result, collective)} == set(TYPES)


P2P = ({}, "", "peer to peer", "via P2P/IPC\n")
NVLINK = ({}, "nvlinks=2", "peer to peer", "via P2P/IPC/read")
SHM = ({"NCCL_P2P_DISABLE": 1}, "", "shared memory", "via SHM/direct/direct")
NET = ({"NCCL_P2P_DISABLE": 1, "NCCL_SHM_DISABLE": 1}, "", "the network", "via NET/Socket/0")
OWN_LOG = {"NCCL_DEBUG": "INFO", "NCCL_DEBUG_SUBSYS": "INIT,ENV", "NCCL_DEBUG_FILE": "log.%p"}


@pytest.mark.parametrize(
    ("algorithm", "protocol", "path"),
    [
        pytest.param("Ring", "LL128", NVLINK, id="Ring-LL128-NVLink"),
        pytest.param("Ring", "Simple", NET, id="Ring-Simple-NET"),
        pytest.param("Tree", "LL", SHM, id="Tree-LL-SHM"),
        pytest.param("Tree", "LL128", P2P, id="Tree-LL128-P2P"),
        pytest.param("Tree", "Simple", SHM, id="Tree-Simple-SHM"),
    ],
)
def test_each_other_algorithm_protocol_and_path(ddpbench, algorithm, protocol, path):
    variables, nvml, our_words, its_words = path
    variables = variables | {"NCCL_ALGO": algorithm, "NCCL_PROTO": protocol}
    result = ddpbench.run(
        "--tests correctness -d int8,bfloat16,float64 -o max,avg -e 64K",
        ranks=3,
        sim=RealNccl(nvml=nvml),
        env=variables | OWN_LOG,
    )
    assert_passed(result)
    assert len(cases(result, "allreduce")) == 6
    assert paths(result) == {our_words}
    log = "".join(file.read_text() for file in result.folder.glob("log.*"))
    assert its_words in log
    assert f"NCCL_ALGO set by environment to {algorithm}\n" in log
    assert f"NCCL_PROTO set by environment to {protocol}\n" in log


@pytest.mark.parametrize(
    ("nvml", "protocols"), [("", ["LL", "Simple"]), ("nvlinks=2", ["LL", "LL128", "Simple"])]
)
def test_variants_are_read_from_its_own_table(ddpbench, nvml, protocols):
    options = "--tests correctness --variants -d float32 -o sum -e 1K"
    result = ddpbench.run(options, ranks=2, sim=RealNccl(nvml=nvml), timeout=LONG_SECONDS)
    assert_passed(result)
    expected = {f"{a}/{p}" for a, p in product(["Ring", "Tree"], protocols)}
    assert {row["variant"] for row in result.rows(status="pass")} == expected | {None}


def test_shared_memory_between_gpus_that_have_nvlinks(ddpbench):
    sim, env = RealNccl(nvml="nvlinks=2"), {"NCCL_P2P_DISABLE": 1}
    result = ddpbench.run("--tests barrier", ranks=2, sim=sim, env=env)
    assert (result.exit_code, verdicts(result)) == (0, [("slow-path", "warn", [])])


def test_a_ddp_replay_makes_the_recorded_calls(ddpbench):
    options = f"--tests ddp --model {MODELS / 'gpt-neox-tiny.csv'} --steps 1 -w 0"
    result = ddpbench.run(options, ranks=2, sim=RealNccl())
    assert_passed(result)
    (ddp,) = result.report["workloads"]
    recorded = json.loads((MODELS / "gpt-neox-tiny.ddp.json").read_text())["calls"]
    assert [call["bytes"] for call in ddp["calls"]] == [call["bytes"] for call in recorded]
    assert (ddp["verified_steps"], ddp["wrong"]) == (1, 0)


def test_communicators_come_and_go_without_a_leak(ddpbench):
    result = ddpbench.run(
        "--tests bandwidth --collective allreduce,alltoall -b 1K -e 1K -n 1 -w 0",
        ranks=2,
        sim=RealNccl(),
        # The host has a timer, and this NCCL fails if a signal interrupts its set-up.
        wrapper=["env", "--block-signal=ALRM", machine.BUILD / "tests/library_host"],
        env={"HOST_CALLS": 3},
    )
    assert_passed(result)
    for rank in range(2):
        _, *states = map(json.loads, (result.folder / f"host.{rank}").read_text().splitlines())
        assert [state["code"] for state in states] == [0] * 3
        assert len({state["descriptors"] for state in states}) == 1


def test_loopback_leaves_it_only_the_network(ddpbench):
    options = "--loopback --tests links -e 1K"
    result = ddpbench.run(options, ranks=2, sim=RealNccl(2), timeout=LONG_SECONDS)
    assert (result.exit_code, verdicts(result)) == (0, [("coverage", "warn", [])])
    facts = {fact["name"]: fact["value"] for fact in result.report["inventory"]}
    assert facts["NCCL connected by"] == "the network"
