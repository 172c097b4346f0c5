"""A version 1 report must always open whole. The fixture is never regenerated or edited.

It comes from simulated GPUs on three pretend hosts under Slurm, with rank 3 slowed.
"""

import jsonschema
import pytest

from harness import formats, machine, schema

FIXTURE = machine.ROOT / "tests/fixtures/simulated-report-v1.json"
STORED = formats.read_json(FIXTURE)
PARTS = "findings notes options ranks results links workloads marks inventory history timeline"


@pytest.fixture(scope="module")
def result(module_ddpbench):
    files = formats.options(*formats.NAMES).split()
    return module_ddpbench.run_command(machine.PROGRAM, "report", FIXTURE, *files)


@pytest.fixture(scope="module")
def files(result):
    return formats.Files(result.folder)


@pytest.mark.sanitize
def test_nothing_is_lost(result, files):
    assert all(STORED[part] for part in PARTS.split())
    assert formats.cut_down(files.report, STORED) == STORED
    assert (result.exit_code, files.verdict) == (5, "fail")
    assert "[slow-rank]" in result.stdout


def test_every_format_shows_all_of_it(files):
    count = {part: len(STORED[part]) for part in PARTS.split()}
    rows = count["ranks"] * count["results"] + count["links"] + count["workloads"]
    assert len(files.csv) == rows
    assert len(files.failed_cases("findings")) == count["findings"]
    assert files.failed_cases("nodes") == ["node2 (Slurm: gpu2)"]
    assert files.metrics.value("host_faulty_ranks", host="node2", slurm_node="gpu2") == 1
    assert sum(value for _, value in files.metrics.series("marks")) == count["marks"]
    for part in ("marks", "links", "ranks", "inventory"):
        assert len(files.page.rows(part)) == count[part]
    assert files.page.rows("ranks")[0][:4] == ["3", "faulty", "node2", "gpu2"]
    assert len(files.events(ph="X")) == len(STORED["timeline"]["rank"]) + 1


def test_it_can_still_be_a_baseline(ddpbench):
    result = ddpbench.run_command(
        machine.PROGRAM, "report", FIXTURE, "--baseline", FIXTURE, "--json", "report.json"
    )
    assert {m["status"] for m in result.report["marks"] if m["kind"] == "baseline"} == {"met"}


def test_the_published_schema_is_sound_and_accepts_it():
    jsonschema.Draft202012Validator.check_schema(schema.SCHEMA)
    jsonschema.validate(STORED | {"a_later_key": 1}, schema.SCHEMA)


@pytest.mark.parametrize(
    "change",
    [
        {"schema_version": 2},
        {"verdict": "pass"},
        {"exit_code": 0},
        {"ranks": [{"rank": 0}]},
        {"results": [STORED["results"][0] | {"time_us": "fast"}]},
        {"findings": [STORED["findings"][0] | {"id": "unheard-of"}]},
    ],
)
def test_the_schema_refuses_what_no_run_writes(change):
    with pytest.raises(AssertionError, match="breaks docs/report"):
        schema.validate(STORED | change)
