"""However long a soak runs, no rank takes more memory, descriptors or threads."""

import os
import re
import signal
import time
from pathlib import Path

import pytest

from harness import Simulator

SECONDS = float(os.environ.get("DDPBENCH_SOAK_SECONDS", "600"))
CYCLE = "--tests all --collective all -e 4K -f 8 -w 0 -n 2 -d float32 -o sum --model toy --steps 1"
FILES = "--csv r.csv --junit r.xml --prometheus r.prom --html r.html --trace r.trace --drain r.sh"
SAMPLES, WARM_UP_SAMPLES, WINDOW = 100, 20, 10
MOST_GROWTH = {"heap KiB": 256, "descriptors": 0, "threads": 0}
LEAST_CYCLES = 100


def holdings(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    fields = dict(re.findall(r"^(\w+):\s+(\d+)", status, re.MULTILINE))
    return {
        "heap KiB": int(fields["RssAnon"]) + int(fields["VmSwap"]),
        "descriptors": len(os.listdir(f"/proc/{pid}/fd")),
        "threads": int(fields["Threads"]),
    }


def soak(ddpbench, seconds, **settings):
    job = ddpbench.start(f"-N 0 {CYCLE} {FILES}", ranks=2, timeout=seconds + 120, **settings)
    job.wait_until(lambda job: job.report and job.report["cycles"] > 0)
    pids = [rank["pid"] for rank in job.report["ranks"]]
    samples = []
    for _ in range(SAMPLES):
        time.sleep(seconds / SAMPLES)
        samples.append([holdings(pid) for pid in pids])
    job.signal_rank(0, signal.SIGUSR1)
    result = job.wait()

    growth = {}
    for rank in range(len(pids)):
        for name in MOST_GROWTH:
            # The least in a window, since writing a report takes a little for a moment.
            series = [sample[rank][name] for sample in samples[WARM_UP_SAMPLES:]]
            early, late = min(series[:WINDOW]), min(series[-WINDOW:])
            print(f"soak: rank {rank}, {name}: {early} after warming up, {late} at the end")
            growth[rank, name] = late - early
    print(f"soak: {result.report['cycles']} cycles of {result.report['backend']} in {seconds:g} s")
    assert {key: grown for key, grown in growth.items() if grown > MOST_GROWTH[key[1]]} == {}
    assert result.exit_code == 0
    assert result.report["cycles"] >= LEAST_CYCLES


def test_on_host_memory(ddpbench):
    soak(ddpbench, SECONDS)


@pytest.mark.parametrize("sim", [Simulator(2), Simulator(0, gaudis=2)], ids=["gpus", "gaudis"])
def test_on_simulated_devices(ddpbench, sim):
    soak(ddpbench, SECONDS / 10, sim=sim)
