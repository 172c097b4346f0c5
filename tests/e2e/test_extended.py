"""The test, the finding and the vendor that tests/extended adds, each with one line in a list."""

import json
import subprocess

import pytest

from harness import formats, machine, schema
from harness.staging import verdicts

EXTENDED = machine.BUILD / "ddpbench_extended"


@pytest.fixture(autouse=True)
def manual(tmp_path, monkeypatch):
    """The extended build's own reference pages, whose schema its reports must meet."""
    subprocess.run([machine.BUILD / "write_manual_extended", tmp_path], check=True, timeout=60)
    monkeypatch.setattr(schema, "SCHEMA", json.loads((tmp_path / "report.schema.json").read_text()))
    schema.validator.cache_clear()
    yield tmp_path
    schema.validator.cache_clear()


def test_the_reference_pages_follow(manual):
    assert "A fan is still." in (manual / "findings.md").read_text()
    assert all(name in (manual / "options.md").read_text() for name in ("burst", "messages"))


def run(ddpbench, options, ranks=3, **settings):
    return ddpbench.run(options, ranks=ranks, program=EXTENDED, **settings)


def test_an_added_test_shows_in_every_format(ddpbench):
    result = run(ddpbench, f"--tests burst {formats.options()}")
    assert (result.exit_code, result.report["tests"]["burst"]) == (0, "finished")
    assert [(row["test"], row["bytes"], row["status"]) for row in result.rows()] == [
        ("burst", 1024, "pass")
    ]
    assert any(line.startswith("burst") for line in result.lines)
    for name in formats.NAMES.values():
        assert "burst" in (result.folder / name).read_text(), name
    again = ddpbench.run_command(EXTENDED, "report", result.folder / "report.json")
    assert (again.exit_code, "burst" in again.stdout) == (0, True)


def test_an_added_test_is_verified_and_its_culprit_named(ddpbench):
    result = run(ddpbench, "--tests burst", fault="flip:rank=1")
    assert (result.exit_code, result.blamed("wrong-data")) == (4, [1])


def test_an_added_vendor_is_detected_and_its_settings_are_compared(ddpbench):
    fans = {"ACME_FANS": "999"}
    result = run(ddpbench, "--tests barrier", env=fans)
    assert (result.exit_code, result.report["backend"], verdicts(result)) == (0, "messages", [])
    assert [rank["device"]["uuid"] for rank in result.report["ranks"]] == [
        f"ACME-{index}" for index in range(3)
    ]
    result = run(ddpbench, "doctor", env=fans, rank_env={2: {"ACME_MODE": "eco"}})
    assert "ACME_MODE" in result.findings("env-mismatch")[0]["message"]


@pytest.mark.parametrize(
    ("options", "exit_code", "severity"), [("", 3, "fail"), ("--waive stopped-fan", 0, "info")]
)
def test_an_added_finding_fails_drains_and_can_be_waived(
    ddpbench, testbed, options, exit_code, severity
):
    result = run(
        ddpbench,
        f"--tests barrier --drain drain.sh {options}",
        ranks=None,
        bed=testbed(4),
        env={"ACME_FANS": "9"},
        rank_env={1: {"ACME_FANS": "0"}},
    )
    (finding,) = result.findings("stopped-fan")
    assert (result.exit_code, finding["severity"], finding["ranks"]) == (exit_code, severity, [1])
    assert "card 0" in finding["message"]
    assert finding["remedy"] == "Replace the fan."
    script = (result.folder / "drain.sh").read_text()
    assert ("State=DRAIN" in script) == (severity == "fail")
