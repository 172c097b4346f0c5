"""Every report file says what the record says, however the run ended."""

import csv
import io
import re
import signal

import pytest

from harness import formats, machine, made_up
from harness.formats import Files

ALL = formats.options()
SMALL = "-e 4K -d int32 -o sum -n 2"
RANKS = 3


@pytest.fixture
def rendered(ddpbench, tmp_path):
    return lambda report: Files(formats.render(ddpbench, report, tmp_path).folder)


@pytest.fixture(scope="module")
def passed(module_ddpbench):
    result = module_ddpbench.run(f"{SMALL} {ALL}", ranks=RANKS, env={"SLURM_JOB_ID": "4242"})
    assert result.exit_code == 0
    return Files(result.folder)


@pytest.mark.sanitize
def test_a_pass_and_its_job_id_are_in_every_file(passed):
    assert passed.verdict == "pass"
    assert {row["slurm_job_id"] for row in passed.csv} == {"4242"}
    assert passed.junit.find(".//property[@name='slurm_job_id']").get("value") == "4242"
    assert passed.metrics.value("slurm_job_id") == 4242
    assert "4242" in [value.text for value in passed.page.root.iter("dd")]
    assert passed.trace["otherData"]["slurm_job_id"] == "4242"


def test_csv_has_a_row_for_each_rank_and_result(passed):
    rows = [row for row in passed.csv if row["test"] != "links"]
    expected = [(result, rank) for result in passed.report["results"] for rank in range(RANKS)]
    for row, (result, rank) in zip(rows, expected, strict=True):
        assert (row["test"], row["status"]) == (result["test"], result["status"])
        assert (int(row["rank"]), row["host"]) == (rank, passed.report["ranks"][rank]["host"])
        if result["test"] == "bandwidth":
            assert (int(row["bytes"]), row["wrong"]) == (result["bytes"], "0")
            assert float(row["time_us"]) == pytest.approx(result["per_rank"]["time_us"][rank])
            assert float(row["busbw_gb_s"]) == pytest.approx(result["busbw_gb_s"])


def test_csv_has_a_row_for_each_link(passed):
    rows = [row for row in passed.csv if row["test"] == "links"]
    assert len(rows) == RANKS * (RANKS - 1)
    for row, link in zip(rows, passed.report["links"], strict=True):
        assert [int(row["rank"]), int(row["peer"])] == link["ranks"]
        assert float(row["algbw_gb_s"]) == pytest.approx(link["bandwidth_gb_s"])


def test_junit_has_a_case_of_its_own_for_each_result(passed):
    for test in ("correctness", "barrier", "bandwidth"):
        cases = passed.junit.findall(f"testsuite[@name='{test}']/testcase")
        results = [result for result in passed.report["results"] if result["test"] == test]
        assert len({case.get("name") for case in cases}) == len(results) > 0


def test_metrics_are_in_base_units(passed):
    result, value = passed.report["results"][-1], passed.metrics.value
    assert value("call_seconds", bytes="4096") == pytest.approx(result["time_us"] / 1e6)
    assert value("busbw_bytes_per_second", bytes="4096") == pytest.approx(
        result["busbw_gb_s"] * 1e9
    )
    assert value("ranks", status="ok") == RANKS


def test_a_stored_run_gives_the_files_of_the_run(passed, rendered):
    again = rendered(passed.report)
    assert [row["rank"] for row in again.csv] == [row["rank"] for row in passed.csv]
    assert [s[:2] for s in again.metrics.samples] == [s[:2] for s in passed.metrics.samples]
    assert again.junit.attrib == passed.junit.attrib
    assert again.page.text("verdict") == passed.page.text("verdict")
    assert len(again.events()) == len(passed.events())


def test_a_slow_switch_is_named_in_every_file_and_no_node_is(rendered):
    report = made_up.under_switches(made_up.healthy(nodes=6), per_leaf=2)
    files = rendered(made_up.with_slow_switch(report, "leaf1"))
    assert files.failed_cases("findings") == ["fail: slow-switch, switch leaf1"]
    assert (files.failed_cases("switches"), files.failed_cases("nodes")) == (["leaf1"], [])
    failure = files.junit.find("testsuite[@name='switches']/testcase/failure")
    assert failure.text == "slow-switch: uplink 20.0 GB/s\ngpu[002-003]"
    assert "leaf1" in files.page.text("verdict")
    value = files.metrics.value
    assert files.metrics.series("switch_faulty") == [({"switch": "leaf1"}, 1)]
    assert not files.metrics.series("host_faulty_ranks")
    assert (value("switches", status="ok"), value("bisection_bytes_per_second")) == (2, 120e9)
    assert value("switch_uplink_bytes_per_second", switch="leaf1") == 20e9
    assert value("tier_bandwidth_bytes_per_second", tier="2") == pytest.approx(40e9, rel=0.03)
    assert value("tier_latency_seconds", tier="1") == 3e-6
    assert value("tier_loaded_latency_seconds", tier="2") == 10e-6


def test_wrong_data_names_its_rank_in_every_file(ddpbench):
    result = ddpbench.run(f"--tests correctness {SMALL} {ALL}", ranks=RANKS, fault="flip:rank=1")
    files = Files(result.folder)
    assert (files.verdict, files.metrics.value("exit_code")) == ("fail", 4)
    assert {row["rank"] for row in files.csv if int(row["wrong"] or 0)} == {"1"}
    assert {row["rank"] for row in files.csv if "wrong-data" in row["findings"]} == {"1"}
    assert "wrong-data, rank 1 (" in files.failed_cases("findings")[0]
    assert files.failed_cases("correctness")
    assert files.metrics.value("host_faulty_ranks") == 1
    assert files.metrics.value("wrong_elements") == result.report["ranks"][1]["wrong"]
    assert result.findings("wrong-data")[0]["message"] in files.page.text("findings")
    assert files.page.rows("ranks")[0][:2] == ["1", "faulty"]
    assert files.events(ph="i", name="wrong-data")


@pytest.mark.parametrize(
    "fault", ["stop:rank=0,in=MPI_Allreduce,call=3", "stall:rank=1,in=MPI_Init_thread"]
)
def test_a_hang_reaches_every_file(ddpbench, fault):
    result = ddpbench.run(f"--tests bandwidth -e 4K -T 1 {ALL}", ranks=RANKS, fault=fault)
    files = Files(result.folder)
    assert (files.verdict, files.metrics.value("exit_code")) == ("fail", 6)
    assert files.metrics.value("findings", id="hang", severity="fail") == 1
    assert not files.metrics.series("test_status", test="bandwidth", status="pass")
    assert "hang" in files.failed_cases("findings")[0]
    assert "hang" in files.page.text("verdict")
    (run,) = files.events(cat="run")
    spans = files.events(cat="unfinished")
    name = "unfinished" if "MPI_Init" in fault else "unfinished bandwidth"
    assert [(span["name"], span["ts"] + span["dur"]) for span in spans] == RANKS * [
        (name, run["dur"])
    ]


def test_no_file_shows_a_pass_during_a_run_or_after_a_signal(ddpbench):
    job = ddpbench.start(
        f"--tests correctness,bandwidth -d int32 -o sum -e 4K -n 2000000 {ALL}",
        ranks=2,
        grace=False,
    )
    job.wait_until(lambda job: job.report and job.report["tests"]["correctness"] == "finished")
    assert Files(job.folder).verdict == "incomplete"
    job.signal_rank(0, signal.SIGTERM)
    files = Files(job.wait().folder)
    assert files.verdict == "incomplete"
    assert "SIGTERM" in files.junit.find(".//testcase[@name='verdict']/error").get("message")
    assert "not a pass" in files.page.text("verdict")
    assert {row["rank_status"] for row in files.csv} == {"unknown"}


def test_bad_usage_replaces_every_old_pass(ddpbench, tmp_path):
    folder = formats.render(ddpbench, made_up.healthy(), tmp_path).folder
    assert Files(folder).verdict == "pass"
    paths = formats.options(*formats.NAMES, folder=folder)
    assert ddpbench.run(f"{paths} -b 8K -e 4K", ranks=2, report=False).exit_code == 2
    files = Files(folder)
    assert (files.verdict, files.metrics.value("exit_code")) == ("fail", 2)
    why = files.report["usage_error"]
    assert files.junit.find(".//error").get("message") == why
    assert files.csv[0]["reason"].endswith(why)
    assert why in files.page.text("verdict")


def test_every_file_says_that_verification_was_off(rendered):
    files = rendered(made_up.healthy() | {"verified": False})
    assert files.junit.find(".//property[@name='verified']").get("value") == "false"
    assert files.metrics.value("verified") == 0
    assert not files.metrics.series("wrong_elements")
    assert "no data was checked" in files.page.text("verdict")
    assert files.trace["otherData"]["verified"] is False
    assert {row["verified"] for row in files.csv} == {"false"}


@pytest.mark.sanitize
def test_marks_links_workloads_and_a_soak_are_shown(rendered):
    files = rendered(made_up.with_slow_rank())
    limit = files.report["marks"][0]["min_busbw_gb_s"]
    (row,) = [row for row in files.csv if row["bytes"] == str(8 << 30) and row["rank"] == "0"]
    assert (row["mark_status"], float(row["min_busbw_gb_s"])) == ("missed", pytest.approx(limit))
    assert [row["time_us"] for row in files.csv if row["model"] == "toy"] == ["630"]

    assert files.failed_cases("marks") == [
        "criteria: allreduce float32 sum, 8 GiB, out of place (criteria file)"
    ]
    assert files.failed_cases("nodes") == ["gpu001"]
    assert len(files.failed_cases("links")) == 2
    assert files.junit.find(".//property[@name='inventory.driver']").get("value") == "1.2.3"

    value = files.metrics.value
    assert value("mark_busbw_bytes_per_second", kind="criteria") == pytest.approx(limit * 1e9)
    assert value("links", scope="inter-node", status="slow") == 2
    assert value("host_faulty_ranks", host="gpu001", slurm_node="gpu001") == 1
    assert value("step_seconds", model="toy") == pytest.approx(630e-6)
    assert (value("cycles"), value("faulty_cycles")) == (60, 2)
    assert value("phase_seconds", phase="links") == 9
    assert value("start_timestamp_seconds") == 1767225600

    assert files.page.rows("marks")[0][:2] == ["missed", "criteria"]
    assert files.page.rows("inventory") == [["driver", "1.2.3", "4", "all"]]
    assert "2 with a fault; drift from the first third" in files.page.text("soak")
    assert len(files.page.rows("soak")) == len(files.events(ph="C", name="busbw_gb_s")) == 12


def test_what_only_warns_is_no_failure_in_junit(rendered):
    report = made_up.healthy()
    report["marks"][-1] = made_up.mark(report["results"][-1], "baseline", 1.1)
    report["links"][0]["status"] = "slow"
    report["findings"] = [
        made_up.finding("regression", "warn", [], "One size fell short.", "bandwidth"),
        made_up.finding("slow-link", "warn", report["ranks"][:2], "Slow under load.", "links"),
    ]
    files = rendered(report)
    assert files.verdict == "pass"
    assert "2 warnings" in files.page.text("verdict")


def test_the_trace_has_a_track_for_each_rank_in_its_node(rendered):
    files = rendered(made_up.healthy())
    hosts = {event["pid"]: event["args"]["name"] for event in files.events(name="process_name")}
    for rank in files.report["ranks"]:
        (track,) = files.events(name="thread_name", args={"name": f"rank {rank['rank']} (ok)"})
        spans = files.events(ph="X", pid=track["pid"], tid=track["tid"])
        assert hosts[track["pid"]] == rank["host"]
        assert {span["name"]: span["dur"] / 1e6 for span in spans} == made_up.PHASES


def test_the_trace_of_a_run_has_each_phase_and_test_of_each_rank(passed):
    for rank in range(RANKS):
        tests = passed.events(cat="test", args={"rank": rank})
        phases = passed.events(cat="phase", args={"rank": rank})
        assert [span["name"] for span in tests] == ["links", "correctness", "barrier", "bandwidth"]
        assert phases[0]["name"] == "MPI_Init"


def test_findings_and_a_soaks_figures_stand_at_their_time(rendered):
    report = made_up.with_slow_rank()
    _, slow_rank, below_criteria = report["findings"]
    slow_rank["first_cycle"], below_criteria["first_cycle"] = 1, 40
    files = rendered(report)
    found = {event["name"]: event["ts"] / 1e6 for event in files.events(ph="i")}
    assert found == {"slow-rank": 11.6, "below-criteria": 2.6 + 8 * 3600, "memlock": 12 * 3600}
    (faulty,) = files.events(name="faulty_cycles", args={"value": 2})
    assert faulty["ts"] / 1e6 == 2.6 + 7 * 3600


def test_a_wait_stays_inside_its_phase(rendered):
    timeline = {"rank": [0] * 3, "name": ["links", "waiting", "barrier"]}
    timeline |= {"start_us": [0, 60, 100], "duration_us": [100, 50, 100]}
    files = rendered(made_up.healthy() | {"timeline": timeline})
    assert [(span["ts"], span["dur"]) for span in files.events(cat="wait")] == [(60, 40)]
    assert [row[0] for row in files.page.rows("timeline")] == ["links", "barrier"]


def test_the_trace_is_bounded_and_rounds_without_overlaps(rendered):
    steps = range(1000)
    timeline = {"rank": [0 for _ in steps], "name": ["links" for _ in steps]}
    timeline |= {"start_us": [1.6 * step for step in steps], "duration_us": [1.6 for _ in steps]}
    assert len(rendered(made_up.healthy() | {"timeline": timeline}).events(name="links")) == 64


def test_series_are_bounded_and_keep_the_worst_host(ddpbench, tmp_path):
    report = made_up.with_slow_rank(nodes=1100, width=1)
    metrics = formats.read(
        formats.render(ddpbench, report, tmp_path, "prometheus").folder, "prometheus"
    )
    assert len(metrics.series("host_link_bandwidth_bytes_per_second")) == 1000
    assert metrics.value("host_link_bandwidth_bytes_per_second", host="gpu003") < 30e9
    assert metrics.value("omitted_series") == 100
    assert len(metrics.samples) < 1200


def test_groups_and_hosts_of_one_name_merge_into_their_worst(rendered):
    report = made_up.healthy() | {"split": "node"}
    row = report["results"][0]
    report["results"] = [row | {"group": 0, "time_us": 5.0}, row | {"group": 1, "time_us": 9.0}]
    for rank in report["ranks"]:
        rank["host"] = rank["slurm_node"] = "localhost"
    files = rendered(report)
    assert files.metrics.value("call_seconds") == pytest.approx(9e-6)
    assert len(files.metrics.series("host_link_bandwidth_bytes_per_second")) == 1
    assert [row[0] for row in files.page.rows("bandwidth")] == ["8 B", "1", "0"]


def test_a_node_and_a_gpu_are_named_so_that_they_can_be_found(rendered):
    report = made_up.with_slow_rank() | {"split": "node"}
    report["marks"][0]["group"] = 1
    for rank in report["ranks"]:
        rank["device"]["index"] = 0  # as with --gpus-per-task=1
    files = rendered(report)
    assert "node 1 (gpu001)" in files.failed_cases("marks")[0]
    assert files.failed_cases("findings")[0].endswith("rank 3 (gpu001, GPU 0000:29:00.0)")


@pytest.mark.parametrize("name", made_up.HOSTILE_NAMES)
def test_a_hostile_name_stays_text(ddpbench, tmp_path, name):
    result = formats.render(ddpbench, made_up.named(name), tmp_path)
    assert not re.search(
        r"[\x00-\x09\x0b-\x1f]|^(=3|ddpbench_success)", result.stdout, re.MULTILINE
    )
    folder = result.folder
    files = Files(folder)
    kept = re.sub("[\u202e\uffff]", "???", re.sub("[\x01-\x08\x0b-\x1f]", " ", name))
    assert files.failed_cases("nodes") == [kept]
    assert files.metrics.value("host_faulty_ranks", host=kept) == 1
    assert files.page.rows("ranks")[0][2] == kept
    assert len(files.page.root.findall(".//script")) == 1
    assert files.events(name="process_name", args={"name": re.sub(r"\\$", r"\\ ", kept)})
    assert files.csv[0]["host"].replace("'", "") == kept.replace("'", "")
    text = (folder / "report.csv").read_text("utf-8")
    for separator in ",;\t":
        cells = [cell for row in csv.reader(io.StringIO(text), delimiter=separator) for cell in row]
        assert not [cell for cell in cells if cell.lstrip(' "').startswith(tuple("=+-@"))]


def test_names_that_are_not_utf8_reach_every_file_as_text(ddpbench):
    machine.require_namespaces()
    rename = r"""printf '=<i>"\377\300\1' >/proc/sys/kernel/hostname && exec "$@" """
    result = ddpbench.run(
        f"--tests barrier {ALL} --drain '<b>\udcff.sh'",
        ranks=1,
        wrapper=("unshare", "--uts", "sh", "-c", rename, "sh"),
    )
    files = Files(result.folder)
    assert files.csv[0]["host"].startswith("'=<i>\"")
    assert files.page.rows("ranks")[0][2].startswith('=<i>"')
    assert "--drain <b>" in files.page.text("inventory")
