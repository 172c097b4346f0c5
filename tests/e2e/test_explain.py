"""The command around the rules, which tests/unit/test_explain.c covers."""

import json
import os
import shutil
import subprocess

import pytest

from harness import machine

LOGS = machine.ROOT / "tests/fixtures/logs"


def explain(*words, **settings):
    settings.setdefault("input", "")
    command = [machine.BUILD / "ddpbench", "explain", *words]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, **settings)


def test_a_cause_among_several_logs(tmp_path):
    report = tmp_path / "why.json"
    done = explain(LOGS / "healthy.log", "--json", report, LOGS / "too-few-gpus.log")
    written = json.loads(report.read_text())
    (finding,) = written["findings"]
    assert done.returncode == written["exit_code"] == 3
    assert (finding["id"], finding["severity"]) == ("too-few-devices", "fail")
    assert (finding["ranks"], finding["hosts"]) == ([2, 3], ["gpu01.example.org"])
    assert "too-few-gpus.log:8: RuntimeError: CUDA error: invalid device ordinal\n" in done.stdout
    assert "CUDA_VISIBLE_DEVICES=4,5" in finding["message"]

    assert explain(LOGS / "healthy.log", "--json", report).returncode == 0
    assert json.loads(report.read_text())["findings"] == []


def test_a_pipe_under_a_launcher_whose_mpi_could_not_start():
    launcher = {"OMPI_COMM_WORLD_SIZE": "4", "OMPI_COMM_WORLD_RANK": "0", "OMPI_MCA_pml": "absent"}
    log = (LOGS / "gaudi-fork.log").read_text()
    done = explain("--json", "/dev/stdout", input=log, env=os.environ | launcher)
    assert done.returncode == 3
    assert json.loads(done.stdout)["findings"][0]["id"] == "forked-runtime"
    assert "stdin:3: what():  Host barrier Key error" in done.stderr


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("job.log absent.log", "absent.log: cannot be read"),
        (".", "Is a directory"),
        ("--json job.log", "would be overwritten"),
        ("job.json --json ./job.json", "would be overwritten"),
        ("--json job.log -n 5", "-n: is not an option of ddpbench explain"),
        ("job.log --json absent/why.json", "cannot be written"),
    ],
)
def test_a_refusal_leaves_the_logs_alone(tmp_path, words, reason):
    copies = [shutil.copy(LOGS / "mpi-twice.log", tmp_path / n) for n in ("job.log", "job.json")]
    done = explain(*words.split(), cwd=tmp_path)
    assert done.returncode == 2
    assert reason in done.stderr
    assert {copy.read_text() for copy in copies} == {(LOGS / "mpi-twice.log").read_text()}
