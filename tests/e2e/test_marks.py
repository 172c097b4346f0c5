"""Pass marks and baselines, in a run and in `ddpbench report`."""

import json
import os
import shutil

import pytest

from harness import Simulator, machine, made_up

pytestmark = pytest.mark.long

HEADER = "collective,bytes,min_busbw_gb_s,max_time_us,ranks,nodes,device\n"
SMALL = "--tests bandwidth -b 1K -e 2K -n 2 -w 0"
LARGE = "--tests links,bandwidth -b 1M -e 4M -n 3 -w 0"


@pytest.fixture
def marks(tmp_path):
    """marks(rows) writes a criteria file, and gives its path."""

    def write(rows):
        path = tmp_path / "marks.csv"
        path.write_text(HEADER + rows)
        return path

    return write


@pytest.fixture(scope="module")
def stored(module_ddpbench):
    """A healthy run on 4 simulated GPUs, whose bus bandwidth is just under 1 GB/s."""
    result = module_ddpbench.run(LARGE, sim=Simulator())
    assert result.exit_code == 0
    return result.folder / "report.json"


def report(ddpbench, *arguments):
    return ddpbench.run_command(machine.PROGRAM, "report", *arguments, "--json", "report.json")


def edited(path, folder, change):
    record = json.loads(path.read_text())
    change(record)
    (folder / "edited.json").write_text(json.dumps(record))
    return folder / "edited.json"


def assert_refused(result, *parts):
    assert result.exit_code == 2
    (line,) = result.lines
    assert all(part in line for part in parts)


@pytest.mark.sanitize
def test_the_sizes_of_applicable_rows_are_measured_and_judged(ddpbench, marks):
    path = marks(
        "allreduce,3001,0.01\nallreduce,64K,0.5,200,4,1,simulated\nallgather,5000,,1\n"
        "allreduce,128K,999,,8\nbroadcast,8,999\n"
    )
    result = ddpbench.run(
        f"{SMALL} --collective allreduce,allgather --criteria {path}", sim=Simulator()
    )
    assert (result.exit_code, result.failures) == (5, {"below-criteria"})
    assert result.blamed("below-criteria") == []
    sizes = [row["bytes"] for row in result.rows(collective="allreduce")]
    assert sizes == [1024, 2048, 3000, 65536]
    judged = sorted((mark["bytes"], mark["status"]) for mark in result.report["marks"])
    assert judged == [(3000, "met"), (4992, "missed"), (65536, "met")]
    assert "marks.csv:4" in result.findings("below-criteria")[0]["message"]
    assert [note["text"] for note in result.report["notes"] if "left out" in note["text"]] == [
        "Pass marks: 1 row left out, at line 5, as it is for another scale or device.",
        "Pass marks: 1 row left out, at line 6, as it is for what --collective, -d and -o do not "
        "choose.",
    ]
    assert max(map(len, result.stdout.splitlines())) <= 80


def test_a_file_of_which_no_row_applies_is_refused_before_any_test(ddpbench, marks):
    path = marks("allreduce,1K,1,,8\nallreduce,1K,1,,,,H100\n")
    result = ddpbench.run(f"{SMALL} --criteria {path}", ranks=2)
    assert_refused(result, "marks.csv: no row applies", "2 ranks on 1 node")
    assert (result.report["results"], result.report["verdict"]) == ([], "fail")


@pytest.mark.sanitize
def test_one_rank_sees_the_files(ddpbench, marks, stored, tmp_path):
    text = "Our marks\r\nCollective\tBytes\tMin_busbw_GB_s\r\nALLREDUCE\t1 MiB\t0,5\r\n"
    marks("").write_text(text, encoding="utf-16")
    shutil.copy(stored, tmp_path / "old.json")
    result = ddpbench.run(
        f"{LARGE} --criteria marks.csv --baseline old.json --strict",
        sim=Simulator(),
        rank_env={2: {"FOLDER": tmp_path}},
        wrapper=("sh", "-c", 'cd "${FOLDER:-.}" && exec "$@"', "sh"),
    )
    assert (result.exit_code, result.report["findings"]) == (0, [])
    kinds = [(mark["kind"], mark["status"]) for mark in result.report["marks"]]
    assert kinds == [("criteria", "met")] + 3 * [("baseline", "met")]


def test_a_bad_or_missing_file_is_reported_once(ddpbench, marks):
    path = marks("allreduce,1K,1\nallreduce,1K,fast\n")
    assert_refused(ddpbench.run(f"--criteria {path}"), "marks.csv:3:", "'fast' is not a number")
    assert_refused(ddpbench.run("--baseline gone.json"), "gone.json", "No such file")


def test_a_split_names_the_node_that_misses_its_mark(ddpbench, marks, testbed):
    bed = testbed(2, 2)
    path = marks("allreduce,64K,0.7,,2,1\nallreduce,64K,999,,4\n")
    result = ddpbench.run(
        f"{SMALL} --split node --criteria {path}", bed=bed, sim=Simulator(2, "slow:rank=3")
    )
    assert (result.exit_code, result.blamed("below-criteria")) == (5, [2, 3])
    assert result.findings("below-criteria")[0]["hosts"] == [bed.host_of(3)]


def test_groups_of_unequal_size_get_their_own_rows(ddpbench, marks):
    path = marks("allgather,5000,,1e9,3\nallgather,5000,,0.001,2\n")
    result = ddpbench.run(
        f"{SMALL} --placement out-of-place --criteria {path}",
        ranks=5,
        env={"NCCL_TESTS_SPLIT": "MOD 2"},
        wrapper=("bash", "-c", 'exec -a all_gather_perf "$@"', "bash"),
    )
    assert (result.exit_code, result.blamed("below-criteria")) == (5, [])
    judged = [(mark["group"], mark["bytes"], mark["status"]) for mark in result.report["marks"]]
    assert judged == [(0, 4992, "met"), (1, 3328, "missed")]


def test_a_hang_keeps_the_marks_of_what_was_measured(ddpbench, marks):
    path = marks("allreduce,1K,999\nallreduce,64K,0.01\n")
    sim = Simulator(2, "stall:rank=1,min_bytes=65536")
    result = ddpbench.run(f"{SMALL} -T 3 --criteria {path}", ranks=2, sim=sim)
    assert (result.exit_code, result.failures) == (6, {"hang", "below-criteria"})
    assert [mark["status"] for mark in result.report["marks"]] == ["missed", "not-measured"]
    again = report(ddpbench, result.folder / "report.json", "--criteria", marks("allreduce,1G,1"))
    assert (again.exit_code, again.failures) == (6, {"hang"})


def test_shared_devices_are_not_judged(ddpbench, marks):
    path = marks("allreduce,1K,999\n")
    result = ddpbench.run(
        f"{SMALL} --waive too-few-devices --criteria {path}",
        ranks=2,
        sim=Simulator(1),
        rank_env={1: {"NCCL_HOSTID": "other"}},  # or NCCL refuses to share
    )
    assert (result.exit_code, result.findings("below-criteria")) == (0, [])
    assert "not judged, since ranks share devices" in result.stdout


def test_a_default_run_names_the_published_mark(ddpbench):
    h100 = {"ranks": 8, "sim": Simulator(8), "env": {"DDPSIM_NAME": "simulated H100 80GB HBM3"}}
    result = ddpbench.run(SMALL, **h100)
    assert result.exit_code == 0
    assert "is 460 GB/s at 16 GiB" in " ".join(result.stdout.split())
    # The mark's size is asked for, and a simulated GPU has 1 GiB.
    result = ddpbench.run(f"{SMALL} --criteria published", **h100)
    assert (result.exit_code, result.failures) == (3, {"out-of-memory"})


def test_a_device_that_has_slowed_is_named_at_its_new_rank(ddpbench, stored):
    result = ddpbench.run(
        f"{LARGE} --baseline {stored}",
        sim=Simulator(fault="slow:rank=1,factor=0.87"),
        env={"CUDA_VISIBLE_DEVICES": "2,3,0,1"},
    )
    assert result.exit_code == 5
    sweep, device = result.findings("regression")
    assert [(f["severity"], f["ranks"]) for f in (sweep, device)] == [("fail", []), ("fail", [1])]
    assert json.loads(stored.read_text())["ranks"][3]["device"]["uuid"] in device["message"]


@pytest.mark.timed
def test_on_host_memory_a_slowdown_of_every_call_fails(ddpbench):
    options = "--tests bandwidth -b 1M -e 1M -n 10"
    old = ddpbench.run(options, ranks=2)
    options += f" --baseline {old.folder / 'report.json'}"
    delay = int(2 * max(row["max_us"] for row in old.rows()))
    slow = ddpbench.run(f"{options} -w 0", ranks=2, fault=f"delay:rank=1,us={delay}")
    assert (slow.exit_code, slow.failures) == (5, {"regression"})


def test_a_baseline_that_is_also_the_output_is_not_lost(ddpbench, stored, tmp_path):
    path, copy = tmp_path / "last.json", tmp_path / "last.json.previous"
    shutil.copy(stored, path)
    options = f"{LARGE} --baseline {path} --json {path}"
    assert ddpbench.run(options, sim=Simulator(), report=False).exit_code == 0
    passed = path.read_text()
    assert (len(json.loads(passed)["marks"]), copy.exists()) == (3, False)

    refused = ddpbench.run(options, ranks=2, sim=Simulator(), report=False)
    assert_refused(refused, "another scale", copy.name)
    assert json.loads(path.read_text())["verdict"] == "fail"
    assert copy.read_text() == passed
    assert ddpbench.run(options, sim=Simulator(), report=False).exit_code == 0
    assert not copy.exists()


@pytest.mark.parametrize(
    ("fault", "exit_code"), [("slow:factor=0.5", 5), ("stall:rank=1,in=ncclAllReduce", 6)]
)
def test_a_failed_run_never_becomes_the_baseline(ddpbench, stored, tmp_path, fault, exit_code):
    path = shutil.copy(stored, tmp_path / "last.json")
    options = f"{LARGE} -T 3 --baseline {path} --json {path}"
    assert ddpbench.run(options, sim=Simulator(fault=fault), report=False).exit_code == exit_code
    slow = Simulator(fault="slow:factor=0.5,in=ncclAllReduce")
    assert ddpbench.run(options, sim=slow, report=False).exit_code == 5
    assert {mark["source"] for mark in json.loads(path.read_text())["marks"]} == {
        "last.json.previous"
    }
    assert (tmp_path / "last.json.previous").read_text() == stored.read_text()


@pytest.mark.parametrize("narrower", ["-e 2M", "--tests links", "--tests bandwidth"])
def test_a_narrower_pass_does_not_replace_the_baseline(ddpbench, stored, tmp_path, narrower):
    path, copy = shutil.copy(stored, tmp_path / "last.json"), tmp_path / "last.json.previous"
    options = f"{LARGE} --baseline {path} --json {path}"
    for _ in range(2):
        assert ddpbench.run(f"{options} {narrower}", sim=Simulator(), report=False).exit_code == 0
        assert copy.read_text() == stored.read_text()
    path.unlink()
    assert ddpbench.run(options, sim=Simulator(), report=False).exit_code == 0
    assert (len(json.loads(path.read_text())["marks"]), copy.exists()) == (3, False)


def test_a_mistyped_option_does_not_cost_the_baseline(ddpbench, stored, tmp_path):
    path = shutil.copy(stored, tmp_path / "last.json")
    command = (machine.PROGRAM, "--baseline", path, "--json", path, "--tolerence", "5")
    assert_refused(ddpbench.run_command(*command), "--tolerence")
    assert (tmp_path / "last.json.previous").read_text() == stored.read_text()


TORCHRUN = {"WORLD_SIZE": "4", "LOCAL_RANK": "0", "TORCHELASTIC_RUN_ID": "a"}


@pytest.mark.parametrize("rank", [0, 2], ids=["first node", "another node"])
def test_a_refused_launch_costs_no_input(ddpbench, marks, stored, tmp_path, rank):
    launch = {"env": TORCHRUN | {"RANK": str(rank)}}
    path = shutil.copy(stored, tmp_path / "last.json")
    result = ddpbench.run_command(machine.PROGRAM, "--baseline", path, "--json", path, **launch)
    assert (result.exit_code, json.loads(path.read_text())["exit_code"]) == (3, 3)
    assert (tmp_path / "last.json.previous").read_text() == stored.read_text()

    path = marks("allreduce,1K,1\n")
    result = ddpbench.run_command(machine.PROGRAM, "--criteria", path, "--csv", path, **launch)
    assert_refused(result, "overwritten")
    assert path.read_text() == HEADER + "allreduce,1K,1\n"


@pytest.mark.parametrize("sees_the_same_file", [True, False])
def test_a_rank_that_takes_over_keeps_the_baseline(ddpbench, tmp_path, sees_the_same_file):
    options = "--tests links,bandwidth -b 1K -e 2K -n 2 -w 0 -T 3"
    old = (ddpbench.run(options, ranks=3).folder / "report.json").read_text()
    folders = [tmp_path / "shared", tmp_path / ("shared" if sees_the_same_file else "local")]
    for folder in folders:
        folder.mkdir(exist_ok=True)
        (folder / "last.json").write_text(old)
    result = ddpbench.run(
        f"{options} --baseline last.json --json last.json",
        ranks=3,
        report=False,
        fault="stop:rank=0,in=MPI_Allreduce,call=3",
        rank_env={rank: {"FOLDER": folders[rank > 0]} for rank in range(3)},
        wrapper=("sh", "-c", 'cd "$FOLDER" && exec "$@"', "sh"),
    )
    assert result.exit_code == json.loads((folders[1] / "last.json").read_text())["exit_code"] == 6
    assert [(folder / "last.json.previous").read_text() for folder in folders] == [old, old]


def test_an_output_never_overwrites_another_input(ddpbench, marks, stored):
    path = marks("allreduce,1K,1\n")
    assert_refused(ddpbench.run(f"--criteria {path} --csv {path}", ranks=2), "overwritten")
    assert path.read_text() == HEADER + "allreduce,1K,1\n"
    assert_refused(report(ddpbench, stored, "--html", stored), "overwritten")
    other = shutil.copy(stored, path.with_name("other.json"))
    command = (machine.PROGRAM, "report", other, "--baseline", stored, "--json", stored)
    assert_refused(ddpbench.run_command(*command), "overwritten")


def test_a_baseline_with_nothing_in_common_is_refused_before_any_test(ddpbench, stored):
    result = ddpbench.run(f"{SMALL} --baseline {stored}", sim=Simulator())
    assert_refused(result, "no size of this run's sweeps")


def test_a_sweep_that_the_baseline_lacks_warns_though_the_links_are_compared(ddpbench, stored):
    result = ddpbench.run(f"{LARGE} -d int32 --baseline {stored}", sim=Simulator())
    (finding,) = result.findings("regression")
    assert (result.exit_code, finding["severity"]) == (0, "warn")
    assert "allreduce int32" in finding["message"]


def test_a_baseline_without_graphs_says_nothing_of_a_run_with_them(ddpbench, stored):
    result = ddpbench.run(f"{LARGE} -G 2 --baseline {stored}", sim=Simulator())
    assert_refused(result, "plain calls", "CUDA graphs")


def test_our_own_choice_of_channels_is_no_regression(ddpbench, testbed):
    launch = {
        "bed": testbed(2),
        "sim": Simulator(1, nccl_version=22707),
        "env": {"DDPSIM_CHANNEL_GB_S": "0.01"},
    }
    options = "--tests links,bandwidth -b 1M -e 1M -n 1 -w 0"
    old = ddpbench.run(options, **launch)
    options += f" --collective allreduce,sendrecv --baseline {old.folder / 'report.json'}"
    new = ddpbench.run(options, **launch)
    speeds = [run.report["links"][0]["bandwidth_gb_s"] for run in (old, new)]
    assert speeds[1] < speeds[0] / 2
    assert new.exit_code == 0
    assert "links between nodes are not compared" in " ".join(new.stdout.split())


def test_a_lone_rank_is_held_to_no_bandwidth(ddpbench, marks):
    result = ddpbench.run(f"{SMALL} --split node --criteria {marks('allreduce,1K,1')}", ranks=1)
    assert_refused(result, "no row applies", "one rank has no bus bandwidth")


@pytest.mark.parametrize(("time", "exit_code"), [("1e9", 0), ("0.000001", 5)])
def test_a_lone_rank_is_still_held_to_a_time(ddpbench, marks, time, exit_code):
    result = ddpbench.run(f"{SMALL} --criteria {marks(f'allreduce,1K,1,{time}')}", ranks=1)
    limits = [mark["min_busbw_gb_s"] for mark in result.report["marks"]]
    assert (result.exit_code, limits) == (exit_code, [None])


def test_rails_are_held_to_the_rows_of_their_size(ddpbench, marks, testbed):
    path = marks("allreduce,1K,,1e9,3,3\nallreduce,1K,999,,6,3\nallreduce,1K,999,,2,1\n")
    result = ddpbench.run(f"{SMALL} --split rail --criteria {path}", bed=testbed(3, 2))
    judged = [(mark["group"], mark["status"]) for mark in result.report["marks"]]
    assert judged == [(0, "met"), (1, "met")]


def test_a_second_criteria_file_does_not_hide_the_first(ddpbench, marks, stored):
    arguments = ("--criteria", marks("allreduce,1M,999"), "--criteria", "published")
    assert_refused(report(ddpbench, stored, *arguments), "given twice")


@pytest.mark.parametrize(("busbw", "exit_code"), [(461, 0), (459, 5)])
def test_report_applies_the_published_mark(ddpbench, tmp_path, busbw, exit_code):
    record = made_up.healthy(nodes=1, width=8)
    for rank in record["ranks"]:
        rank["device"]["name"] = "NVIDIA H100 80GB HBM3"
    record["results"][-1] |= made_up.key(16 << 30) | {"busbw_gb_s": busbw}
    (tmp_path / "h100.json").write_text(json.dumps(record))
    result = report(ddpbench, tmp_path / "h100.json", "--criteria", "published")
    limits = [m["min_busbw_gb_s"] for m in result.report["marks"] if m["kind"] == "criteria"]
    assert (result.exit_code, limits) == (exit_code, [460])


@pytest.mark.parametrize(
    ("rate", "words"), [(400, None), (800, "80% of the NIC's rate"), (None, "rate is not known")]
)
def test_report_holds_links_to_a_share_of_the_nic(ddpbench, marks, tmp_path, rate, words):
    record = made_up.healthy()
    for rank in record["ranks"]:
        rank["nic"] = {"name": "mlx5_0", "gbit_s": rate}
    (tmp_path / "run.json").write_text(json.dumps(record))
    result = report(ddpbench, tmp_path / "run.json", "--criteria", marks("link,,80%"))
    assert result.exit_code == (5 if words else 0)
    if words:
        (finding,) = result.findings("below-criteria")
        assert (words in finding["message"], finding["hosts"]) == (True, [])
    assert report(ddpbench, result.folder / "report.json").exit_code == result.exit_code


def test_a_link_row_alone_judges_a_run_between_nodes(ddpbench, marks, testbed):
    options = f"--tests links -e 1M --criteria {marks('link,,999')}"
    assert_refused(ddpbench.run(options, ranks=2), "marks.csv:2", "the run has one node")
    result = ddpbench.run(options, bed=testbed(2))
    assert (result.exit_code, result.blamed("below-criteria")) == (5, [])
    again = report(ddpbench, result.folder / "report.json", "--criteria", marks("link,,1e-9,1e9"))
    assert (again.exit_code, again.report["marks"][0]["status"]) == (0, "met")


def test_a_lone_device_is_held_to_its_marks_and_its_baseline(ddpbench, tmp_path):
    path = tmp_path / "marks.md"
    path.write_text(
        "| collective | bytes | min_busbw_gb_s | min_tflops |\n|---|---|---|---|\n"
        "| copy | | 0.045 | |\n| compute | | | 0.00045 |\n"
    )
    options = f"--tests copy,compute --criteria {path}"
    old = ddpbench.run(options, ranks=1, sim=Simulator(1))
    assert (old.exit_code, [mark["status"] for mark in old.report["marks"]]) == (0, 2 * ["met"])
    options += f" --baseline {old.folder / 'report.json'}"
    new = ddpbench.run(options, ranks=1, sim=Simulator(1, "slow:in=cublasGemmEx,factor=0.8"))
    failures = [f for f in new.report["findings"] if f["severity"] == "fail"]
    assert [(f["id"], f["test"], f["ranks"]) for f in failures] == [
        ("below-criteria", "compute", [0]),
        ("regression", "compute", [0]),
    ]


def test_report_shows_a_run_as_it_was_without_mpi(ddpbench, stored):
    # MPI_Init would fail on a component that does not exist.
    command = (machine.PROGRAM, "report", stored, "--json", "report.json")
    result = ddpbench.run_command(*command, env={"OMPI_MCA_pml": "absent"})
    assert result.exit_code == 0
    assert result.report == json.loads(stored.read_text())
    assert result.stdout == (stored.parent / "stdout").read_text()


@pytest.mark.sanitize
def test_report_replaces_an_earlier_judgement(ddpbench, marks, stored):
    failed = report(ddpbench, stored, "--criteria", marks("allreduce,4M,2"), "--baseline", stored)
    assert (failed.exit_code, failed.failures) == (5, {"below-criteria"})
    path = failed.folder / "report.json"
    assert report(ddpbench, path).exit_code == 5
    passed = report(ddpbench, path, "--criteria", marks("allreduce,4M,0.9"))
    assert (passed.exit_code, passed.report["findings"]) == (0, [])
    assert [mark["kind"] for mark in passed.report["marks"]] == 3 * ["baseline"] + ["criteria"]
    assert {rank["status"] for rank in passed.report["ranks"]} == {"ok"}


def test_report_passes_no_mark_that_was_not_measured(ddpbench, marks, stored):
    assert_refused(report(ddpbench, stored, "--criteria", marks("allreduce,8G,1")), "8 GiB")
    assert_refused(report(ddpbench, stored, "--criteria", "published"), "no row applies")
    partly = report(ddpbench, stored, "--criteria", marks("allreduce,8G,1\nallreduce,1M,0.1"))
    assert (partly.exit_code, partly.failures) == (5, {"below-criteria"})


@pytest.mark.parametrize(
    ("sizes", "options", "exit_code", "severities"),
    [
        (3, (), 5, ["fail"]),
        (3, ("--tolerance", "25"), 0, []),
        (2, (), 0, ["warn"]),
        (2, ("--strict",), 5, ["fail"]),
    ],
)
def test_report_against_a_faster_baseline(
    ddpbench, stored, tmp_path, sizes, options, exit_code, severities
):
    def speed_up(record):
        for row in record["results"][:sizes]:
            row["time_us"] /= 1.25
            row["busbw_gb_s"] *= 1.25

    result = report(ddpbench, stored, "--baseline", edited(stored, tmp_path, speed_up), *options)
    assert result.exit_code == exit_code
    assert [finding["severity"] for finding in result.findings("regression")] == severities


def test_an_nccl_tests_log_is_a_baseline(ddpbench, stored, tmp_path):
    lines = report(ddpbench, stored, "--format", "nccl-tests").stdout.splitlines()
    log = tmp_path / "old.log"
    log.write_text("".join(f"[1,0]<stdout>:{line}\r\n" for line in lines))
    same = report(ddpbench, stored, "--baseline", log, "--strict")
    assert (same.exit_code, [mark["status"] for mark in same.report["marks"]]) == (0, 3 * ["met"])
    options = f"--tests bandwidth -b 1M -e 4M -n 3 -w 0 --baseline {log}"
    slow = ddpbench.run(options, sim=Simulator(fault="slow:factor=0.5"))
    assert (slow.exit_code, slow.failures) == (5, {"regression"})


def test_report_says_what_the_baseline_lacks(ddpbench, stored, tmp_path):
    baseline = edited(stored, tmp_path, lambda record: record["results"].pop())
    result = report(ddpbench, stored, "--baseline", baseline)
    assert result.exit_code == 0
    assert "1 of 3 sizes were not compared with the baseline" in " ".join(result.stdout.split())


def test_report_applies_strict_and_waive_to_stored_findings(ddpbench):
    path = ddpbench.run(SMALL, ranks=1).folder / "report.json"
    strict = report(ddpbench, path, "--strict")
    assert strict.exit_code == 3
    assert "coverage" in strict.failures
    waived = report(ddpbench, strict.folder / "report.json", "--waive", ",".join(strict.failures))
    assert (waived.exit_code, waived.findings("coverage")[0]["severity"]) == (0, "info")


def test_only_what_can_be_waived_is_offered(ddpbench, stored):
    result = report(ddpbench, stored, "--waive", "memlok")
    assert_refused(result, "memlock", "port-health")
    assert "wrong-data" not in result.stderr


def test_report_refuses_what_it_cannot_read_or_write(ddpbench, stored, tmp_path):
    newer = edited(stored, tmp_path, lambda record: record.update(schema_version=2))
    assert_refused(report(ddpbench, newer), "edited.json", "schema_version is 2")
    newer.write_text(stored.read_text()[:2000])
    assert_refused(report(ddpbench, stored, "--baseline", newer), "edited.json", "line ")
    os.truncate(newer, 1 << 40)
    assert_refused(report(ddpbench, newer), "limit of 1 GiB")
    assert_refused(report(ddpbench, stored, "--criteria", "/dev/zero"), "limit of 32 MiB")
    assert_refused(report(ddpbench, tmp_path), "Is a directory")
    os.mkfifo(tmp_path / "pipe")
    assert_refused(report(ddpbench, stored, "--criteria", tmp_path / "pipe"), "is empty")
    command = (machine.PROGRAM, "report", stored, "--csv", "absent/x.csv")
    assert_refused(ddpbench.run_command(*command), "absent/x.csv", "cannot be written")
