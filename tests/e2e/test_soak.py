"""--duration and -N repeat the tests, and report their course."""

import itertools
import re

import pytest

from harness import Simulator

CYCLE = "--tests bandwidth -b 8 -e 8K -f 32 -n 2 -w 0"
CALLS_PER_CYCLE = 6
PROGRESS = r"^\d{4}-\d\d-\d\dT[\d:]{8}Z  cycle 1 done, 0 failures, \d:\d\d:\d\d left$"


@pytest.mark.sanitize
def test_a_timed_soak_passes_with_the_same_rows_as_one_cycle(ddpbench):
    result = ddpbench.run(f"{CYCLE} --duration 1.5s", ranks=2)
    report = result.report
    assert (result.exit_code, report["interrupted_by"]) == (0, None)
    assert report["elapsed_s"] >= 1.5
    assert [row["bytes"] for row in result.rows()] == [8, 256, 8192]
    assert all(row["verified_iterations"] >= 2 * report["cycles"] for row in result.rows())
    assert sum(epoch["cycles"] for epoch in report["history"]) == report["cycles"]
    assert re.search(PROGRESS, result.stdout, re.MULTILINE)


def test_the_first_cycle_is_finished_however_short_the_time(ddpbench):
    result = ddpbench.run(f"{CYCLE} --duration 0.000001", ranks=2)
    assert (result.exit_code, result.report["cycles"], len(result.rows())) == (0, 1, 3)


def test_many_cycles_take_no_more_room_in_the_record(ddpbench):
    result = ddpbench.run(f"{CYCLE} -N 300", ranks=2)
    assert (result.exit_code, result.report["cycles"], len(result.rows())) == (0, 300, 3)
    assert [epoch["cycles"] for epoch in result.report["history"]] == [4] * 75
    assert result.report["timeline"]["name"].count("bandwidth") == 2


def test_drift_and_tails_are_reported(ddpbench):
    sim = Simulator(2, f"slow:factor=0.5,from={4 * CALLS_PER_CYCLE + 1}")
    result = ddpbench.run(f"{CYCLE} -N 6", ranks=2, sim=sim, env={"DDPSIM_INTRA_GB_S": "0.001"})
    speeds = [epoch["busbw_gb_s"] for epoch in result.report["history"]]
    assert speeds == pytest.approx([0.001] * 4 + [0.0005] * 2, rel=0.01)
    assert "drift from the first third to the last: busbw -50.0%" in " ".join(result.stdout.split())
    largest = result.rows()[-1]
    assert largest["p99_us"] == pytest.approx(2 * largest["p50_us"], rel=0.03)


def test_a_slump_of_the_whole_job_warns(ddpbench):
    sim = Simulator(2, "slow:factor=0.5,in=ncclAllReduce,from=7,until=12")
    result = ddpbench.run("--tests bandwidth -b 1M -e 1M -n 2 -w 0 -N 8", ranks=2, sim=sim)
    (finding,) = result.findings("flaky")
    assert (result.exit_code, finding["severity"], finding["ranks"]) == (0, "warn", [])
    assert (finding["first_cycle"], finding["last_cycle"]) == (4, 6)
    assert re.search(r"^soak +warn", result.stdout, re.MULTILINE)


@pytest.mark.long
def test_a_link_s_figure_covers_every_cycle(ddpbench):
    def speed(cycles, fault=None):
        result = ddpbench.run(f"--tests links -e 1M -N {cycles}", ranks=2, sim=Simulator(2, fault))
        return result.report["links"][0]["bandwidth_gb_s"]

    # A cycle has fewer than 300 sends and receives, pings included, and more than 100.
    midway = "slow:factor=0.25,from=301,until=900"
    usual = speed(1)
    assert speed(30) == pytest.approx(usual, rel=0.01)
    assert 0.3 * usual < speed(30, midway) < 0.9 * usual


def test_each_cycle_has_fresh_data(ddpbench):
    options = "--tests bandwidth -b 4K -e 4K -n 1 -w 0 -N 3"
    result = ddpbench.run(options, ranks=2, fault="replay:rank=1,call=3")
    assert (result.exit_code, result.findings("wrong-data")[0]["first_cycle"]) == (4, 3)


def test_a_fault_that_comes_and_goes_is_dated(ddpbench):
    # With one rank nothing is traced, so the calls are easy to count.
    fault = f"flip:call={CALLS_PER_CYCLE + 1};flip:call={3 * CALLS_PER_CYCLE + 1}"
    result = ddpbench.run(f"{CYCLE} -N 5", ranks=1, fault=fault)
    [finding] = result.findings("wrong-data")
    assert (result.exit_code, finding["first_cycle"], finding["last_cycle"]) == (4, 2, 4)
    assert [epoch["faulty_cycles"] for epoch in result.report["history"]] == [0, 1, 0, 1, 0]
    assert "First seen in cycle 2, and last in 4." in " ".join(result.stdout.split())


def test_the_timeline_shows_who_kept_the_others_waiting(ddpbench):
    sim = Simulator(2, "delay:in=cudaStreamCreateWithFlags,rank=1,us=1000000,call=1")
    timeline = ddpbench.run(CYCLE, ranks=2, sim=sim).report["timeline"]
    spans = [
        dict(zip(timeline, values, strict=True)) for values in zip(*timeline.values(), strict=True)
    ]
    waits = {0: 0, 1: 0}
    for before, span in itertools.pairwise(spans):
        if before["name"] == "devices and set-up checks" and span["name"].startswith("waiting"):
            waits[span["rank"]] = span["duration_us"]
    assert waits[0] > waits[1]
    names = [span["name"] for span in spans if span["rank"] == 1 and "waiting" not in span["name"]]
    assert (names[0], names[-1]) == ("MPI_Init", "bandwidth")
