"""What a release wrote or read must always open whole, and cannot be edited into a pass."""

import json
import re

import pytest

from harness import formats, machine, schema
from harness.formats import cut_down

FOLDER = machine.ROOT / "tests/fixtures/0.1.0"
EXIT_CODES = {
    **dict.fromkeys(("pass", "nccl", "hccl", "soak", "split", "training", "doctor", "waived"), 0),
    **{"strict": 3, "stopped-in-set-up": 3, "wrong-data": 4, "marks": 5, "drop-in": 5, "hang": 6},
}
BASELINES = ("pass", "nccl", "hccl", "soak", "split", "marks", "drop-in", "wrong-data")
CONTROLS = "\x1b[2J\x07\r\x7f\x9b\u202e"
CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")


def stored(name):
    return formats.read_json(FOLDER / f"{name}.json")


def report(ddpbench, path, *options):
    return ddpbench.run_command(machine.PROGRAM, "report", path, *options)


def test_every_report_is_covered_here_and_by_the_schema():
    assert {path.stem for path in FOLDER.glob("*.json")} == {*EXIT_CODES, "refused"}
    for name in (*EXIT_CODES, "refused"):
        schema.validate(stored(name))


@pytest.mark.parametrize(("name", "code"), EXIT_CODES.items())
def test_it_opens_whole_in_every_format(ddpbench, name, code):
    old = stored(name)
    wanted = [*formats.options(*formats.NAMES).split(), "--drain", "drain.sh", "-v"]
    result = report(ddpbench, FOLDER / f"{name}.json", *wanted)
    files = formats.Files(result.folder)
    assert cut_down(result.report, old) == old
    assert (result.exit_code, files.verdict) == (code, old["verdict"])
    assert all(f"[{finding['id']}]" in result.stdout for finding in old["findings"])
    drained = re.findall(r"NodeName=(\w+) State", (result.folder / "drain.sh").read_text())
    assert drained == {"wrong-data": ["gpu1"], "hang": ["node1"]}.get(name, [])
    assert report(ddpbench, FOLDER / f"{name}.json", "--format", "nccl-tests").exit_code == code


@pytest.mark.parametrize(
    ("name", "code"),
    [("slow-switch", 5), ("slow-device", 5), ("marks", 0), ("lost-rank", 7), ("merged", 0)],
)
def test_a_report_of_the_second_release_opens_whole(ddpbench, name, code):
    path = FOLDER.with_name("0.2.0") / f"{name}.json"
    old = formats.read_json(path)
    result = report(ddpbench, path, "--json", "report.json", "--html", "page.html")
    assert result.exit_code == code
    assert cut_down(result.report, old) == old


def test_a_refused_run_still_says_why(ddpbench):
    result = report(ddpbench, FOLDER / "refused.json")
    assert result.exit_code == 2
    assert stored("refused")["usage_error"] in result.stderr


@pytest.mark.parametrize("name", BASELINES)
def test_it_serves_as_a_baseline(ddpbench, name):
    path = FOLDER / f"{name}.json"
    result = report(ddpbench, path, "--baseline", path, "--json", "report.json")
    assert {m["status"] for m in result.report["marks"] if m["kind"] == "baseline"} == {"met"}
    assert result.exit_code == EXIT_CODES[name]


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_its_criteria_give_the_same_marks(ddpbench, release):
    path = FOLDER.with_name(release) / "marks.json"
    criteria = path.with_name("criteria.csv")
    result = report(ddpbench, path, "--criteria", criteria, "--json", "report.json")
    new, old = (
        [mark for mark in run["marks"] if mark["kind"] == "criteria"]
        for run in (result.report, formats.read_json(path))
    )
    assert old
    assert cut_down(new, old) == old


def test_its_model_gives_the_same_calls(ddpbench):
    result = ddpbench.run(f"--tests ddp,fsdp --model {FOLDER / 'model.csv'} --steps 1")
    new, old = (
        [[(call["collective"], call["bytes"]) for call in w["calls"]] for w in run["workloads"]]
        for run in (result.report, stored("training"))
    )
    assert old
    assert new == old


def test_judging_again_leaves_no_stale_note(ddpbench, tmp_path):
    def notes(run):
        return [note["text"].split(":")[0] for note in run["notes"]]

    lenient = tmp_path / "lenient.csv"
    lenient.write_text("collective,bytes,min_busbw_gb_s\nallreduce,1M,0.0001\n")
    path = FOLDER / "marks.json"
    result = report(ddpbench, path, "--criteria", lenient, "--json", "report.json")
    assert {"Pass marks", "Baseline"} <= set(notes(stored("marks")))
    assert notes(result.report) == [n for n in notes(stored("marks")) if n != "Pass marks"]
    assert result.failures == {"regression"}


def test_groups_that_were_not_compared_are_not_said_to_be(ddpbench):
    result = report(ddpbench, FOLDER / "split.json", "--json", "report.json")
    assert result.report["groups_not_compared"]
    assert "among peers" not in " ".join(result.stdout.split())


@pytest.mark.parametrize(
    ("name", "code"), [("wrong-data", 4), ("marks", 5), ("hang", 2), ("strict", 2)]
)
def test_removing_its_findings_makes_no_pass(ddpbench, tmp_path, name, code):
    result = formats.render(ddpbench, stored(name) | {"findings": []}, tmp_path, "csv")
    assert result.exit_code == code
    said = " ".join((result.stdout + result.stderr).split())
    assert ("not the finding behind it" if code == 2 else "its finding is missing") in said


def test_a_hang_that_is_edited_into_a_pass_is_refused_for_its_exit_code(ddpbench, tmp_path):
    edited = stored("hang") | {"findings": [], "verdict": "pass", "finished": True}
    for rank in edited["ranks"]:
        rank["status"] = "ok"
    result = formats.render(ddpbench, edited, tmp_path, "csv")
    assert result.exit_code == 2
    assert "not the finding behind it" in " ".join(result.stderr.split())


def with_controls(value, rule):
    """Adds control characters to every string that the schema leaves free."""
    if isinstance(value, dict):
        return {key: with_controls(item, rule["properties"][key]) for key, item in value.items()}
    if isinstance(value, list):
        return [with_controls(item, rule["items"]) for item in value]
    return CONTROLS + (value or "") if "string" in rule.get("type", ()) else value


@pytest.mark.parametrize("name", ["wrong-data", "marks", "training", "soak", "doctor"])
@pytest.mark.parametrize("layout", ["text", "nccl-tests"])
def test_no_string_brings_a_control_character_out(ddpbench, tmp_path, name, layout):
    old = stored(name)
    kept = {"usage_error": None, "output_error": None}
    edited = with_controls(old, schema.SCHEMA) | kept
    for option, original in zip(edited["options"], old["options"], strict=True):
        option["name"] = original["name"]
    path = tmp_path / "edited.json"
    path.write_text(json.dumps(edited))
    result = report(ddpbench, path, "-v", "--format", layout, "--drain", "drain.sh")
    assert result.exit_code == EXIT_CODES[name]
    for output in ("stdout", "stderr", "drain.sh"):
        lines = (result.folder / output).read_bytes().decode().split("\n")
        assert [line for line in lines if CONTROL.search(line)] == []
