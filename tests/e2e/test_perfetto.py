"""Perfetto opens the trace, and drops nothing of it."""

import json
from collections import Counter

import pytest

from harness import formats, machine, made_up
from harness.perfetto import Perfetto

pytestmark = pytest.mark.large

SLICES = """
    select slice.name, slice.ts / 1000, slice.dur / 1000, thread.tid from slice
    left join thread_track on thread_track.id = slice.track_id left join thread using (utid)
"""


@pytest.fixture(scope="module")
def perfetto(tmp_path_factory):
    with Perfetto(tmp_path_factory.mktemp("perfetto")) as perfetto:
        yield perfetto


def assert_opens_whole(perfetto, folder):
    events = formats.read(folder, "trace")["traceEvents"]
    assert perfetto.load(folder / "trace.json") == "opened"
    assert perfetto.import_problems() == []
    written = [(e["name"], e["ts"], e["dur"], e["tid"]) for e in events if e["ph"] == "X"]
    written += [(e["name"], e["ts"], 0, None) for e in events if e["ph"] == "i"]
    assert Counter(perfetto.query(SLICES)) == Counter(written)
    values = [event["args"]["value"] for event in events if event["ph"] == "C"]
    read = [value for (value,) in perfetto.query("select value from counter")]
    assert sorted(read) == pytest.approx(sorted(values))


def test_a_soak_with_findings_has_a_track_for_each_rank_in_its_node(perfetto, ddpbench, tmp_path):
    report = json.loads((machine.ROOT / "tests/fixtures/simulated-report-v1.json").read_text())
    assert_opens_whole(perfetto, formats.render(ddpbench, report, tmp_path, "trace").folder)
    tracks = perfetto.tracks()
    assert tracks["node2 (Slurm: gpu2) 9"] == ["rank 2 (unknown) 3", "rank 3 (faulty) 4"]
    assert {"the run 7", "busbw_gb_s value"} < set(tracks["ddpbench 7"])
    assert len(tracks) == report["nodes"] + 1


def test_a_run_that_hangs_shows_its_phases_up_to_the_hang(perfetto, ddpbench):
    options = f"--tests barrier,bandwidth -e 4K -T 1 {formats.options('trace')}"
    result = ddpbench.run(options, ranks=3, fault="stop:rank=1,in=MPI_Allreduce,call=3")
    assert_opens_whole(perfetto, result.folder)
    names = perfetto.query("""
        select name from slice where depth = 0 and extract_arg(arg_set_id, 'args.rank') = 1
        order by ts
    """)
    assert names[:1] + names[-2:] == [("MPI_Init",), ("barrier",), ("unfinished bandwidth",)]


def test_hostile_names_stay_names(perfetto, ddpbench, tmp_path):
    report = made_up.with_slow_rank(nodes=4, width=1)
    names = [*made_up.HOSTILE_NAMES[:2], made_up.HOSTILE_NAMES[3], "n\u0153ud\U0001f600"]
    for rank, name in zip(report["ranks"], names, strict=True):
        rank["host"] = rank["slurm_node"] = report["findings"][0]["message"] = name
    assert_opens_whole(perfetto, formats.render(ddpbench, report, tmp_path, "trace").folder)
    read = perfetto.query("select name from process where name is not null order by pid")
    assert [name for (name,) in read] == ["ddpbench", *names[:2], names[2] + " ", names[3]]


def test_a_damaged_trace_would_be_noticed(perfetto, ddpbench, tmp_path):
    path = formats.render(ddpbench, made_up.healthy(), tmp_path, "trace").folder / "trace.json"
    path.write_text(path.read_text()[:900])
    assert "incomplete" in perfetto.load(path)
