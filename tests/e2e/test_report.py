"""The JSON report has the promised keys, and its figures agree with each other."""

import re

import pytest

RANKS = 3
SWEEP = "--tests bandwidth -b 1K -e 16K -f 4 -w 1 -n 3"


@pytest.fixture(scope="module")
def result(module_ddpbench):
    options = "-d float64 -o max --placement both -b 1K -e 16K -f 4 -w 1 -n 3"
    result = module_ddpbench.run(options, ranks=RANKS)
    assert result.exit_code == 0
    return result


def assert_keys(entries, names):
    assert entries
    for entry in entries:
        assert set(names.split()) <= entry.keys()


@pytest.mark.sanitize
def test_keys(result):
    report = result.report
    assert report["schema_version"] == 1
    assert_keys([report], "verdict exit_code backend seed ranks results links workloads findings")
    assert_keys(report["ranks"], "rank host slurm_node node local_rank status device")
    assert_keys(
        report["results"],
        "test collective dtype op in_place root group bytes count status reason iterations "
        "verified_iterations wrong time_us algbw_gb_s busbw_gb_s",
    )
    assert_keys(report["links"], "ranks scope bytes bandwidth_gb_s status")


def test_keys_of_a_finding_and_of_a_failed_correctness_row(ddpbench):
    result = ddpbench.run("--tests correctness -d int32 -o sum -e 64", ranks=2, fault="flip:rank=1")
    assert_keys(result.report["findings"], "id severity ranks hosts message remedy")
    assert_keys([row["per_rank"] for row in result.rows(status="fail")], "time_us wrong")


def test_ranks_on_host_memory(result):
    ranks = result.report["ranks"]
    assert [rank["local_rank"] for rank in ranks] == list(range(RANKS))
    assert len({rank["node"] for rank in ranks}) == 1
    assert all(isinstance(rank["node"], int) for rank in ranks)
    assert all(rank["device"] is None and rank["slurm_node"] is None for rank in ranks)


def test_text_has_a_line_for_each_rank(result):
    for rank in result.report["ranks"]:
        line = rf"^\s*{rank['rank']}\s+{re.escape(rank['host'][:4])}.*\bok\b"
        assert re.search(line, result.stdout, re.MULTILINE)


def test_rows_follow_the_options(result):
    rows = result.rows(test="bandwidth", collective="allreduce", dtype="float64", op="max")
    assert sorted((row["bytes"], row["count"], row["in_place"]) for row in rows) == [
        (size, size // 8, in_place) for size in (1024, 4096, 16384) for in_place in (False, True)
    ]
    assert sorted(
        (row["dtype"], row["op"], row["in_place"]) for row in result.rows(test="correctness")
    ) == [("float64", "max", False), ("float64", "max", True)]


def test_bandwidth_formulas(result):
    rows = result.rows(test="bandwidth")
    assert rows
    for row in rows:
        assert len(row["per_rank"]["time_us"]) == RANKS
        assert row["per_rank"]["wrong"] == [0] * RANKS
        assert row["time_us"] == pytest.approx(max(row["per_rank"]["time_us"]), rel=1e-3)
        algbw = row["bytes"] / row["time_us"] / 1e3
        assert row["algbw_gb_s"] == pytest.approx(algbw, rel=1e-3)
        assert row["busbw_gb_s"] == pytest.approx(algbw * 2 * (RANKS - 1) / RANKS, rel=1e-3)


def test_barrier_has_a_latency(result):
    (row,) = result.rows(test="barrier")
    assert row["time_us"] > 0


def test_sizes_can_step_by_an_increment(ddpbench):
    result = ddpbench.run("--tests bandwidth -b 1K -e 4K -i 1K -n 2", ranks=2)
    assert [row["bytes"] for row in result.rows(test="bandwidth")] == [1024, 2048, 3072, 4096]


def test_the_reported_seed_repeats_the_data(ddpbench):
    def digests(result):
        return [result.shim[rank]["input_digest"] for rank in range(2)]

    first = ddpbench.run(SWEEP, ranks=2, shim=True)
    again = ddpbench.run(f"{SWEEP} --seed {first.report['seed']}", ranks=2, shim=True)
    other = ddpbench.run(f"{SWEEP} --seed 12345678", ranks=2, shim=True)
    assert again.report["seed"] == first.report["seed"] != other.report["seed"]
    assert digests(again) == digests(first) != digests(other)
    assert len(set(digests(first))) == 2


def test_checking_can_be_turned_off_and_the_reports_say_so(ddpbench):
    result = ddpbench.run(f"{SWEEP} -c 0", ranks=2, fault="flip:in=MPI_Allreduce")
    assert result.faults_fired > 0
    assert result.exit_code == 0
    assert [row["verified_iterations"] for row in result.rows(test="bandwidth")] == [0, 0, 0]
    assert re.search(r"-c 0|(\bnot |\bun|\bno )(verif|check)|\boff\b", result.stdout, re.IGNORECASE)
