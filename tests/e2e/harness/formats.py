"""Reads each report file with a parser that is not ours, and holds it to its format's rules."""

import csv
import itertools
import json
import re
import shutil
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from . import machine, schema
from .job import refuse_constant

NAMES = {
    "json": "report.json",
    "csv": "report.csv",
    "junit": "report.xml",
    "prometheus": "report.prom",
    "html": "report.html",
    "trace": "trace.json",
}
SAMPLE = re.compile(r"ddpbench_(\w+)(?:\{(.*)\})? (\S+)")
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


def options(*kinds, folder="."):
    """Asks for these files; by default for all but the JSON, which the launcher adds."""
    kinds = kinds or [kind for kind in NAMES if kind != "json"]
    return " ".join(f"--{kind} {folder}/{NAMES[kind]}" for kind in kinds)


def render(launcher, report, folder, *kinds):
    """Stores `report` in `folder`, and gives the result of `ddpbench report` on it."""
    stored = folder / "stored.json"
    stored.write_text(json.dumps(report))
    return launcher.run_command(
        machine.PROGRAM, "report", stored, *options(*(kinds or NAMES)).split()
    )


def cut_down(new, old):
    """`new`, without the keys that `old` does not have, and with 0.1.0's key for the node count."""
    if isinstance(old, dict):
        if "node_count" in new and "node_count" not in old:
            new = new | {"nodes": new["node_count"]}
        return {key: cut_down(new[key], value) for key, value in old.items()}
    if isinstance(old, list):
        return [cut_down(*pair) for pair in zip(new, old, strict=True)]
    return new


def read_json(path):
    return json.loads(path.read_text("utf-8"), parse_constant=refuse_constant)


def read_report(path):
    report = read_json(path)
    schema.validate(report)
    return report


def read_csv(path):
    with open(path, newline="", encoding="utf-8") as file:
        heading, *rows = csv.reader(file, strict=True)
    assert len(set(heading)) == len(heading)
    return [dict(zip(heading, row, strict=True)) for row in rows]


def read_junit(path):
    root = ElementTree.parse(path).getroot()
    tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    assert set(root.attrib) == {"name", "time", "tests", "failures", "errors"}
    for suite, (total, tag) in itertools.product([root, *root], tags.items()):
        if suite is not root or total != "skipped":
            assert int(suite.get(total)) == len(suite.findall(f".//{tag}"))
    return root


class Metrics:
    def __init__(self, path):
        if not shutil.which("promtool"):
            pytest.skip("needs promtool")
        check = subprocess.run(
            ["promtool", "check", "metrics"], input=path.read_bytes(), capture_output=True
        )
        assert (check.returncode, check.stdout + check.stderr) == (0, b"")
        lines = [line for line in path.read_text("utf-8").split("\n")[:-1] if line[0] != "#"]
        # Unlike promtool, node_exporter refuses a timestamp and a repeated series.
        found = [SAMPLE.fullmatch(line).groups("") for line in lines]
        assert len({sample[:2] for sample in found}) == len(found)
        self.samples = [(name, self._labels(text), float(value)) for name, text, value in found]

    @staticmethod
    def _labels(text):
        return {name: json.loads(f'"{value}"', strict=False) for name, value in LABEL.findall(text)}

    def series(self, name, **wanted):
        return [
            (s[1], s[2]) for s in self.samples if s[0] == name and wanted.items() <= s[1].items()
        ]

    def value(self, name, **wanted):
        ((_, value),) = self.series(name, **wanted)
        return value


class Page(HTMLParser):
    """The page as it is without its script. Every tag must be closed."""

    def __init__(self, path):
        super().__init__()
        self._tree = ElementTree.TreeBuilder()
        self.feed(path.read_text("utf-8"))
        self.root = self._tree.close()
        assert self.root.tail is None

    def handle_starttag(self, tag, attrs):
        self._tree.start(tag, {name: value or "" for name, value in attrs})
        if tag == "meta":
            self._tree.end(tag)

    def handle_endtag(self, tag):
        assert self._tree.end(tag).tag == tag

    def handle_data(self, data):
        self._tree.data(data)

    def part(self, name):
        return self.root.find(f".//*[@id='{name}']")

    def text(self, name):
        return " ".join(self.part(name).itertext())

    def rows(self, name):
        rows = self.part(name).findall(".//tbody/tr")
        return [["".join(cell.itertext()) for cell in row] for row in rows]


def read_trace(path):
    trace = read_json(path)
    ends = {}
    spans = [event for event in trace["traceEvents"] if event["ph"] == "X"]
    # A viewer drops a span that overlaps another only in part.
    for span in sorted(spans, key=lambda span: (span["ts"], -span["dur"])):
        around = [end for end in ends.get((span["pid"], span["tid"]), []) if end > span["ts"]]
        assert 0 <= span["ts"] <= span["ts"] + span["dur"] <= min(around, default=2**63)
        ends[span["pid"], span["tid"]] = [*around, span["ts"] + span["dur"]]
    return trace


READERS = {
    "json": read_report,
    "csv": read_csv,
    "junit": read_junit,
    "prometheus": Metrics,
    "html": Page,
    "trace": read_trace,
}


def read(folder, kind):
    return READERS[kind](folder / NAMES[kind])


def verdict_in(kind, document):
    if kind == "json":
        return document["verdict"]
    if kind == "csv":
        (verdict,) = {row["verdict"] for row in document}
    elif kind == "junit":
        verdict = document.find(".//property[@name='verdict']").get("value")
        assert (document.get("failures") == document.get("errors") == "0") == (verdict == "pass")
    elif kind == "prometheus":
        (verdict,) = [labels["verdict"] for labels, value in document.series("verdict") if value]
        assert document.value("success") == (verdict == "pass")
    elif kind == "html":
        verdict = document.root.find(".//h1").text.lower()
        assert document.root.find("head/title").text.lower().startswith(verdict)
    else:
        verdict = document["otherData"]["verdict"]
        assert f"verdict: {verdict}" in [event["name"] for event in document["traceEvents"]]
    return verdict


class Files:
    """All the files of one run, which must agree on its verdict."""

    def __init__(self, folder):
        documents = {kind: read(folder, kind) for kind in NAMES}
        (self.verdict,) = {verdict_in(*item) for item in documents.items()}
        self.report, self.csv, self.junit, self.metrics, self.page, self.trace = documents.values()

    def failed_cases(self, suite):
        cases = self.junit.findall(f"testsuite[@name='{suite}']/testcase[failure]")
        return [case.get("name") for case in cases]

    def events(self, **wanted):
        return [event for event in self.trace["traceEvents"] if wanted.items() <= event.items()]
