"""The verdict on each node, the lists of nodes, and merged reports. test_nodes.c has the rules."""

import json
import re
import shlex

import pytest

from harness import formats, machine, made_up
from harness.simulator import Simulator

LISTS = ("--good-nodes", "good", "--bad-nodes", "bad", "--drain", "drain.sh")
OTHER_COUNTS = {"DDPBENCH_NODE_GPUS": ",n11=8,n1=2"}


def report(launcher, *words):
    return launcher.run_command(machine.PROGRAM, "report", *words)


def store(path, run):
    path.write_text(json.dumps(run))
    return path


def verdicts(run):
    return {node["name"]: node["verdict"] for node in run["nodes"]}


def lines(result, name):
    return (result.folder / name).read_text().splitlines()


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Six nodes, of which gpu001 is slow, and then the other five."""
    folder = tmp_path_factory.mktemp("runs")
    rerun = made_up.healthy(5) | {"started": "2026-01-02T00:00:00Z"}
    for rank in rerun["ranks"][2:]:
        rank |= dict.fromkeys(("host", "slurm_node"), f"gpu{rank['node'] + 1:03}")
    first = made_up.under_switches(made_up.with_slow_rank(6), per_leaf=3)
    first["findings"] = first["findings"][1:]
    return store(folder / "first.json", first), store(folder / "rerun.json", rerun)


@pytest.fixture(scope="module")
def merged(module_ddpbench, runs):
    files = formats.options("json", "csv", "junit", "prometheus", "html").split()
    return report(module_ddpbench, *runs, *LISTS, *files)


def test_one_slow_node_leaves_the_others_to_be_retested(ddpbench, runs):
    result = report(ddpbench, runs[0], *LISTS, "--json", "report.json")
    assert (lines(result, "good"), lines(result, "bad")) == ([], ["gpu001"])
    slow = result.report["nodes"][1]
    assert (slow["reasons"], slow["switches"]) == (["slow-rank"], ["spine", "leaf0"])
    assert "0 of 6 nodes accepted, 1 rejected, 5 to retest" in result.stdout


@pytest.mark.sanitize
def test_a_rerun_without_it_accepts_them(merged):
    assert merged.exit_code == 5
    assert lines(merged, "good") == ["gpu000", "gpu002", "gpu003", "gpu004", "gpu005"]
    assert lines(merged, "bad") == ["gpu001"]
    assert [(f["id"], f["hosts"]) for f in merged.report["findings"]] == [("slow-rank", ["gpu001"])]
    (command,) = [line for line in lines(merged, "drain.sh") if "State=DRAIN R" in line]
    assert re.search(
        r"gpu001 .*='GPU 1 2\d\.\d GB/s vs 4\d\.\d; ddpbench: slow-rank \(job 4242\)'$", command
    )
    assert max(map(len, merged.stdout.splitlines())) < 80


def test_every_format_of_a_merged_report_agrees(merged):
    documents = {
        kind: formats.read(merged.folder, kind) for kind in ("json", "junit", "prometheus", "html")
    }
    assert {formats.verdict_in(*item) for item in documents.items()} == {"fail"}
    failed = documents["junit"].findall("testsuite[@name='nodes']/testcase[failure]")
    assert [case.get("name") for case in failed] == ["gpu001"]
    assert documents["prometheus"].value("node_verdicts", verdict="accept") == 5
    assert len({row["started"] for row in formats.read(merged.folder, "csv")}) == 2


@pytest.mark.sanitize
def test_it_opens_again_and_grows(ddpbench, merged, tmp_path):
    edited = merged.report | {"findings": []}
    edited["nodes"] = [node | {"verdict": "accept"} for node in edited["nodes"]]
    path = store(tmp_path / "all.json", edited)
    again = report(ddpbench, path, "--json", "report.json")
    assert (again.report, again.stdout) == (merged.report, merged.stdout)

    mended = store(
        tmp_path / "mended.json", made_up.healthy(6) | {"started": "2026-01-03T00:00:00Z"}
    )
    grown = report(ddpbench, path, mended, "--json", path)
    assert grown.exit_code == 0
    assert "gpu001: had slow-rank, but passed when a later run repeated" in grown.stdout
    run = formats.read_report(path)
    assert (set(verdicts(run).values()), len(run["runs"])) == ({"accept"}, 3)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("--trace t.json", "--trace: applies to one run"),
        ("--criteria published", "--criteria: applies to one run"),
        ("--format nccl-tests", "shows one whole run"),
        ("--node gpu9", "'gpu9' is not the name of one node"),
        ("--json {rerun}", "is the stored run, and would be overwritten"),
        ("--good-nodes {rerun}", "is the stored run, and would be overwritten"),
        ("missing.json", "missing.json"),
    ],
)
def test_what_cannot_be_merged_is_refused(ddpbench, runs, words, complaint):
    before = runs[1].read_text()
    result = report(ddpbench, *runs, *words.format(rerun=runs[1]).split())
    assert (result.exit_code, runs[1].read_text()) == (2, before)
    assert complaint in result.stderr


@pytest.mark.parametrize(
    ("gpus", "granted", "gaps"),
    [
        (2, {"SLURM_GPUS_ON_NODE": "2"}, []),
        (2, {"SLURM_GPUS_ON_NODE": "2", "SLURM_JOB_GPUS": "0,1,2,3"}, ["untested-devices"]),
        (2, {"SLURM_JOB_GPUS": "0,1,2,3", "SLURMD_NODENAME": "n1"} | OTHER_COUNTS, []),
        (0, {"SLURM_GPUS_ON_NODE": "2"}, ["host-memory"]),
    ],
)
def test_granted_gpus_must_be_tested(ddpbench, tmp_path, gpus, granted, gaps):
    marks = tmp_path / "marks.csv"
    marks.write_text("collective,bytes,max_time_us\nallreduce,8,100000000\n")
    options = f"--tests bandwidth -e 8 -n 1 --criteria {marks} --good-nodes good"
    result = ddpbench.run(options, ranks=2, env=granted, sim=Simulator(gpus=gpus) if gpus else None)
    (node,) = result.report["nodes"]
    assert (result.exit_code, node["gaps"]) == (0, gaps)
    assert lines(result, "good") == ([] if gaps else [node["name"]])


def test_the_page_to_sign(merged):
    page = formats.read(merged.folder, "html")
    assert "5 of 6 nodes accepted, 1 rejected" in page.text("verdict")
    assert [row[:2] for row in page.rows("nodes")][:2] == [
        ["reject", "gpu001"],
        ["accept", "gpu000"],
    ]
    assert [row[1] for row in page.rows("runs")] == ["fail", "pass"]
    assert [row[0] for row in page.rows("marks")] == ["missed", "met"]
    assert re.search(r"Not tested\s+copy, compute, correctness", page.text("nodes"))
    assert "Signature" in page.text("sign-off")


@pytest.mark.sanitize
def test_the_evidence_on_one_node(ddpbench, runs, tmp_path):
    first = formats.read_json(runs[0])
    first["ranks"][made_up.SLOW_RANK]["device"]["serial"] = "1650000000042"
    first["ranks"][made_up.SLOW_RANK]["nic"] = {"name": "mlx5_3", "firmware": "28.1", "gbit_s": 400}
    first["inventory"] = [
        {"name": "driver", "value": "1.2", "hostlist": "gpu[000,002-005]", "rank_count": 10},
        {"name": "driver", "value": "0.9", "hostlist": "a[1-2],gpu[001-001]", "rank_count": 2},
    ]
    path = store(tmp_path / "first.json", first)
    result = report(ddpbench, path, runs[1], "--node", "gpu001", "--html", "report.html")
    page = formats.read(result.folder, "html")
    assert result.exit_code == 5
    assert max(map(len, result.stdout.splitlines())) < 80
    for text in (result.stdout, " ".join(page.root.find("body").itertext())):
        words = " ".join(text.replace("\\\n", "").split())
        assert "serial 1650000000042" in words
        assert "NIC mlx5_3, firmware 28.1, 400 Gb/s" in words
        assert re.search(r"GPU 1 3\d\d 2\d\.\d .* peers 3\d\d 4\d\.\d", words)
        assert ("driver 0.9" in words, "driver 1.2" in words) == (True, False)
        assert "It reaches half the speed of its peers." in words
        assert "-w 'gpu001,gpu000,gpu002,gpu003' ddpbench --duration 12h --seed 7" in words


def test_the_command_of_the_evidence_repeats_the_fault(ddpbench):
    fault = {"ranks": 3, "fault": "flip:in=MPI_Allgather,rank=1"}
    first = ddpbench.run("--tests correctness --collective allgather -d int8 -e 64", **fault)
    (node,) = first.report["nodes"]
    shown = report(ddpbench, first.folder / "report.json", "--node", node["name"])
    words = shlex.split(shown.stdout.split("To repeat run 1:")[1].replace("\\\n", ""))
    assert words[:6] == ["mpirun", "-np", "3", "-host", f"{node['host']}:3", "ddpbench"]
    again = ddpbench.run(" ".join(words[6:-2]), **fault)
    assert again.report["findings"] == first.report["findings"] != []


@pytest.mark.parametrize("name", made_up.HOSTILE_NAMES)
def test_names_stay_text(ddpbench, tmp_path, name):
    run = made_up.named(name)
    run["findings"] = run["findings"][1:]  # without the warning that excuses the slow rank
    for rank in run["ranks"][2:]:
        rank["slurm_node"] = "gpu1"
        rank["device"]["serial"] = name
    path = store(tmp_path / "named.json", run)
    for words in (["--node", "gpu1"], [path]):
        result = report(ddpbench, path, *words, *LISTS, "--html", "report.html")
        page = formats.read(result.folder, "html")
        assert (len(page.root.findall(".//script")), page.root.findall(".//img")) == (1, [])
        assert not re.search("[\x00-\x09\x0b-\x1f\u202e]", result.stdout)
        assert (result.exit_code, lines(result, "bad")) == (5, ["gpu1"])
