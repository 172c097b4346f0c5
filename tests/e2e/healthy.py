"""Healthy jobs of mixed shapes must pass and blame nobody. scripts/robustness runs them, beside a
busy loop. A run's number fixes its shape, its options and its seed."""

import random

import pytest

from harness import Simulator

RUNS = 1000

# Between them these try every test. The few calls and types keep a run to about a second.
ONE_TYPE = "-d float32 -o sum -w 1 -n 3"
OPTIONS = [
    "-e 64K -f 8 -w 1 -n 3",
    f"-e 4M -f 16 {ONE_TYPE}",
    f"-e 1M -f 16 --partners all {ONE_TYPE}",
    "-e 256K -f 32 -d bfloat16 -o max --placement both",
    f"-e 16K -f 64 --collective all {ONE_TYPE}",
    f"-e 1M -f 16 -N 3 --tests links,bandwidth {ONE_TYPE}",
    f"-e 1M -f 16 --mpi-threads single {ONE_TYPE}",
    "--tests links,barrier",  # one rank has no links, and a run of nothing is no pass
    "--tests ddp,fsdp --model {model} --steps 2",
]
SPLITS = [f"-e 1M -f 16 --split {split} {ONE_TYPE}" for split in ("node", "rail")]


def one_host(draw, testbed, folder):
    return draw.choice(OPTIONS), {"ranks": draw.choice([1, 2, 2, 3, 4, 4, 5, 8])}


def simulated(vendor):
    def devices(draw, testbed, folder):
        ranks = draw.randint(2, 4)
        sim = Simulator(**{"gpus": 0, vendor: ranks}, memory_mib=draw.choice([8, 16]))
        return draw.choice(OPTIONS[1:]), {"ranks": ranks, "sim": sim}

    return devices


def network(draw, testbed, folder):
    bed = testbed(*draw.choice([(2, 1), (2, 2), (3, 1), (3, 1), (3, 2), (4, 1), (4, 1), (5, 1)]))
    if rate := draw.choice([None, "400mbit", "1000mbit"]):
        bed.throttle("all", rate)
    return draw.choice(OPTIONS[1:7] + SPLITS), {"bed": bed}


def two_tiers(draw, testbed, folder):
    bed = testbed(*draw.choice([(4, 1, 2), (6, 1, 2), (6, 1, 3)]))
    bed.throttle("all", "400mbit")
    (folder / "topology.conf").write_text(bed.topology())
    topology = draw.choice(["", f"--topology {folder}/topology.conf"])
    return f"-e 1M -f 16 {ONE_TYPE} {topology}", {"bed": bed}


SHAPES = {
    "one host": (one_host, 45),
    "NVIDIA": (simulated("gpus"), 15),
    "AMD": (simulated("amd_gpus"), 5),
    "Gaudi": (simulated("gaudis"), 5),
    "network": (network, 25),
    "two tiers": (two_tiers, 5),
}


@pytest.mark.parametrize("run", range(RUNS))
def test_a_healthy_job_passes(ddpbench, testbed, tmp_path, record_property, run):
    draw = random.Random(run)
    [shape] = draw.choices(list(SHAPES), [weight for _, weight in SHAPES.values()])
    options, settings = SHAPES[shape][0](draw, testbed, tmp_path)
    model = tmp_path / "model.csv"
    model.write_text("name,shape\nlayers.0.w,70001\nlayers.1.w,4096\nhead.w,333\n")
    result = ddpbench.run(f"{options.format(model=model)} --seed {run}", timeout=600, **settings)

    report = result.report
    is_judged = any(scope["resolution_percent"] for scope in report["link_coverage"].values())
    warnings = sorted({f["id"] for f in report["findings"] if f["severity"] == "warn"})
    record_property("run", [shape, is_judged, warnings])
    assert (result.exit_code, report["verdict"], result.failures) == (0, "pass", set())
    assert "faulty" not in [rank["status"] for rank in report["ranks"]]
