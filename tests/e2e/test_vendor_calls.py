"""A vendor's call that fails on one rank fails the run, unless all it gave was a fact."""

import json
import re
import subprocess
from collections import Counter
from dataclasses import replace

import pytest

from harness import Simulator, machine

pytestmark = pytest.mark.long

RANKS, STRUCK = 3, 1
SMALL = "-T 20 -b 96 -e 96 -w 0 -n 2 -d float32 -o sum"
EVERYTHING = f"{SMALL} --tests all --collective all --model toy --steps 1"
GPUS, GAUDIS = Simulator(RANKS, memory_mib=16), Simulator(0, gaudis=RANKS, memory_mib=16)
# A call is failed in the first of these that makes it. On a rail of one node, each rank is the
# first of its group.
RUNS = [
    # First, since a later NCCL allocates the buffers, and would hide our own calls behind its own.
    (EVERYTHING, replace(GPUS, nccl_version=21806)),
    (EVERYTHING, GPUS),
    (f"{SMALL} --tests bandwidth --split rail -G 2 -R 1", GPUS),
    (f"{SMALL} --tests bandwidth -R 2", GPUS),
    (EVERYTHING, GAUDIS),
    (f"{SMALL} --tests bandwidth --split rail", GAUDIS),
    # More than the staging buffers hold, and a wrong element to fetch.
    (f"{SMALL} --tests bandwidth -b 9M -e 9M -n 1", replace(GAUDIS, memory_mib=128)),
    (f"{SMALL} --tests bandwidth", replace(GAUDIS, fault=f"flip:rank={STRUCK}")),
]

# Each library's code for an error that it cannot explain.
CODES = {"cuda": 999, "cublas": 14, "nvml": 999, "nccl": 3, "hccl": 3, "syn": 26}

NOT_SWEPT = {
    "cudaGetErrorString": "only words an error",
    "ncclGetErrorString": "only words an error",
    "ncclGetLastError": "only words an error",
    "hcclGetErrorString": "only words an error",
    "hcclGetLastErrorMessage": "only words an error",
    "hcclCommGetAsyncErrorMessage": "only words an error",
    "synStatusGetBriefDescription": "only words an error",
    "synGetLastErrorMessage": "only words an error",
    "cudaGetLastError": "only clears an error",
    "ncclResetDebugInit": "cannot fail",
    "ncclCommInitRankConfig": "needs two hosts, and so has a test of its own",
    "nvmlShutdown": "comes after the last report",
}

# These only give facts, which the inventory then calls unknown.
OPTIONAL = re.compile("nvml|cuda(Driver|Runtime)GetVersion")


def vendor_calls():
    """The functions of the simulated libraries whose names are in the product."""
    libraries = list((machine.BUILD / "sim").glob("*.so"))
    if not libraries:
        return []
    command = ["nm", "--dynamic", "--defined-only", *libraries]
    symbols = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    names = re.findall(rf" T ((?:{'|'.join(CODES)})[A-Z]\w+)", symbols)
    product = machine.PROGRAM.read_bytes() + (machine.BUILD / "ddpbench-cuda.so").read_bytes()
    used = {name for name in names if f"{name}\0".encode() in product}
    # CUDA 12's header renames this one, and the simulator logs the name in the source.
    return sorted({name.replace("Properties_v2", "Properties") for name in used} - set(NOT_SWEPT))


def run_logged(launcher, options, sim):
    """The result, and the struck rank's calls, each with whether it was failed."""
    result = launcher.run(
        options, ranks=RANKS, sim=sim, rank_env={STRUCK: {"DDPSIM_CALL_LOG": "calls"}}
    )
    lines = (line.split() for line in (result.folder / "calls").read_text().splitlines())
    return result, [(name, code != "0") for name, code in lines]


def count_unknown(result):
    return sum("unknown" in item["value"] for item in result.report["inventory"])


@pytest.fixture(scope="module")
def census(module_ddpbench):
    """For each call: a run that makes it, how much that run leaves unknown, and how often."""
    found = {}
    for options, sim in RUNS:
        result, calls = run_logged(module_ddpbench, options, sim)
        assert result.exit_code == (4 if sim.fault else 0)
        for name, count in Counter(name for name, _ in calls).items():
            found.setdefault(name, (options, sim, count_unknown(result), count))
    return found


def fail_call(ddpbench, census, name, ordinal):
    """False if the run did not get as far as that call, since polls vary in number."""
    options, sim, unknown_before, _ = census[name]
    code = CODES[re.match("[a-z]+", name)[0]]
    fault = f"error:rank={STRUCK},in={name},call={ordinal},code={code}"
    result, calls = run_logged(ddpbench, options, replace(sim, fault=f"{fault};{sim.fault or ''}"))
    if (name, True) not in calls:
        return False
    findings = result.report["findings"]
    assert {rank for finding in findings for rank in finding["ranks"]} <= {STRUCK}, fault
    if OPTIONAL.match(name):
        assert (result.exit_code, findings) == (0, []), fault
        assert count_unknown(result) > unknown_before, fault
    else:
        assert result.exit_code in ((4, 7) if sim.fault else (3, 7)), fault
        assert name in json.dumps(findings), fault
    return True


def test_the_sweep_reaches_every_call_of_the_product(census):
    assert sorted(census.keys() - NOT_SWEPT.keys()) == vendor_calls()


@pytest.mark.parametrize(
    "name",
    [
        "cudaDeviceGetPCIBusId",
        "cudaRuntimeGetVersion",
        "ncclGroupEnd",
        "nvmlDeviceGetNvLinkState",
        "synHostFree",
    ],
)
def test_a_sample_of_the_calls(ddpbench, census, name):
    assert fail_call(ddpbench, census, name, 1)


@pytest.mark.slow
@pytest.mark.parametrize("name", vendor_calls())
def test_each_call(ddpbench, census, name):
    count = census[name][-1]
    assert fail_call(ddpbench, census, name, 1)
    for ordinal in sorted({min(2, count), (count + 1) // 2, count} - {1}):
        while not fail_call(ddpbench, census, name, ordinal):
            ordinal //= 2


def test_the_communicator_of_a_rail(ddpbench, testbed):
    sim = Simulator(1, f"error:rank={STRUCK},in=ncclCommInitRankConfig,code=3")
    result = ddpbench.run("--tests links -e 1K", bed=testbed(2), sim=sim)
    (finding,) = result.report["findings"]
    assert (result.exit_code, finding["ranks"]) == (7, [])
    assert "ncclCommInitRankConfig" in finding["message"]
