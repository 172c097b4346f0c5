"""The command around the rules, which tests/unit/test_compare.c covers."""

import json
import re
import subprocess

import pytest

from harness import machine, made_up
from harness.browser import Browser

RELEASED = machine.ROOT / "tests/fixtures/0.1.0"
NO_FIGURES = {"doctor", "refused", "stopped-in-set-up"}


def compare(folder, *words):
    command = [machine.BUILD / "ddpbench", "compare", *words]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60)


def save(folder, *reports):
    for at, report in enumerate(reports):
        (folder / f"{at}.json").write_text(json.dumps(report))
    return [f"{at}.json" for at in range(len(reports))]


def at_speed(share):
    report = made_up.healthy(nodes=4) | {"marks": []}
    for row in report["results"]:
        row |= {"time_us": row["time_us"] / share, "busbw_gb_s": row["busbw_gb_s"] * share}
    return report


def test_a_slow_decline_in_every_format(tmp_path):
    reports = [at_speed(0.96**night) for night in range(5)]
    for link in reports[-1]["links"]:
        link["bandwidth_gb_s"] /= 2 if 3 in link["ranks"] and link["scope"] == "inter-node" else 1
    hostile = made_up.HOSTILE_NAMES[0] + made_up.HOSTILE_NAMES[-1]
    reports[-1]["inventory"][0]["value"] = hostile
    files = save(tmp_path, *reports)
    assert compare(tmp_path, *files[2:4]).returncode == 0
    assert compare(tmp_path, *files, "--tolerance", "60").returncode == 0

    done = compare(tmp_path, *files, "--json", "out.json", "--html", "out.html")
    written = json.loads((tmp_path / "out.json").read_text())
    assert done.returncode == written["exit_code"] == 5
    assert [finding["hosts"] for finding in written["findings"]] == [[], ["gpu001"]]
    assert [(c["run"], c["name"], c["before"]) for c in written["changes"]] == [
        (4, "driver", "1.2.3")
    ]
    assert [f["host"] for f in written["figures"] if f["status"] == "slower" and f["host"]] == [
        "gpu001"
    ]
    largest = written["figures"][-1]
    assert largest["values"] == pytest.approx([r["results"][-1]["busbw_gb_s"] for r in reports])
    assert largest["speed_change_percent"] == pytest.approx(100 * (0.96**4 - 1))
    assert re.search(r"^slower .* -15%  allreduce float32 sum, 8 GiB$", done.stdout, re.M)
    assert max(map(len, done.stdout.split("\n"))) < 80
    assert not set(done.stdout) & set("\x01\x1b\u202e")

    manual = (machine.ROOT / "docs/dev/compare.md").read_text()
    lists = [written[key][0] for key in ("findings", "runs", "changes", "figures")]
    assert [
        k for part in (written, *lists) for k in part if not re.search(f"`{k}[`[]", manual)
    ] == []

    with Browser(tmp_path) as browser:
        browser.open(tmp_path / "out.html")
        assert browser.each("h1") == ["REGRESSED"]
        assert set(browser.each("#trend figure > svg .main polyline", "e.points.length")) == {5}
        assert browser.each("#trend figcaption")[0] == "links between nodes, gpu001"
        assert browser.each("#changes td:last-child")[0].startswith(made_up.HOSTILE_NAMES[0])
        assert (len(browser.requests), browser.complaints) == (1, [])


def test_released_reports():
    for path in RELEASED.glob("*.json"):
        done = compare(RELEASED, path, path)
        assert done.returncode == (2 if path.stem in NO_FIGURES else 0), path
    assert compare(RELEASED, "pass.json", "hang.json").returncode == 5


def test_a_log_of_nccl_tests_as_either_run(tmp_path):
    (report,) = save(tmp_path, at_speed(1))
    command = [machine.BUILD / "ddpbench", "report", report, "--format", "nccl-tests"]
    (tmp_path / "old.log").write_bytes(subprocess.check_output(command, cwd=tmp_path, timeout=60))
    assert compare(tmp_path, report, "old.log").returncode == 0
    (slow,) = save(tmp_path, at_speed(0.5))
    done = compare(tmp_path, "old.log", slow, "--json", "/dev/stdout")
    written = json.loads(done.stdout)
    assert (done.returncode, written["changes"], written["runs"][0]["verdict"]) == (5, [], None)


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("0.json", "two runs or more"),
        ("0.json absent.json 1.json --json out.json", "absent.json"),
        ("0.json notes.txt --html notes.txt", "neither a JSON report nor"),
        ("0.json 1.json --json ./1.json", "would be overwritten"),
        ("0.json 1.json --html link", "would be overwritten"),
        ("--json 0.json 1.json 1.json", "would be overwritten"),
        ("0.json 1.json out.json --json out.json", "is a comparison"),
        ("0.json 1.json --json same --html same", "is also the file"),
        ("0.json 1.json --html absent/page.html", "cannot be written"),
        (f"0.json {RELEASED}/pass.json --json out.json", "cannot be compared"),
    ],
)
def test_a_refusal_changes_no_file(tmp_path, words, reason):
    files = save(tmp_path, at_speed(1), at_speed(1))
    (tmp_path / "link").symlink_to("0.json")
    (tmp_path / "notes.txt").write_text("Nothing of note.\n")
    assert compare(tmp_path, *files, "--json", "out.json").returncode == 0
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = compare(tmp_path, *words.split())
    assert done.returncode == 2
    assert reason in done.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
