"""Under nccl-tests' names, the output suits the scripts that parse nccl-tests."""

import re
import statistics

import pytest

from harness import Simulator, machine

PROGRAMS = {
    "all_reduce_perf": ("allreduce", "sum", "-1"),
    "all_gather_perf": ("allgather", "none", "-1"),
    "reduce_scatter_perf": ("reducescatter", "sum", "-1"),
    "broadcast_perf": ("broadcast", "none", "0"),
    "reduce_perf": ("reduce", "sum", "0"),
    "alltoall_perf": ("alltoall", "none", "-1"),
    "sendrecv_perf": ("sendrecv", "none", "-1"),
    "gather_perf": ("gather", "none", "0"),
    "scatter_perf": ("scatter", "none", "0"),
}
COLUMNS = "size count type redop root" + " time algbw busbw #wrong" * 2
DECIMAL = re.compile(r"\d+(\.\d+)?")
SMALL = "-b 1K -e 4K -f 2 -n 2"


def perf(ddpbench, options, program="all_reduce_perf", ranks=2, **settings):
    path = machine.BUILD / "nccl-tests" / program
    return ddpbench.run(options, program=path, ranks=ranks, **settings)


def table(result):
    """The rows, after checking everything that any script relies on."""
    lines = result.stdout.splitlines()
    rows = [line.split() for line in lines if not line.startswith("#")]
    for row in rows:
        assert len(row) == 13
        assert all(DECIMAL.fullmatch(row[at]) for at in (0, 1, 5, 6, 7, 9, 10, 11))
        assert all(row[at] == "N/A" or row[at].isdigit() for at in (8, 12))
    if rows:
        [at] = [
            at for at, line in enumerate(lines) if "out-of-place" in line and "in-place" in line
        ]
        assert lines[at + 1].split()[1:] == COLUMNS.split()
        assert lines[at + 2].split()[1:3] == ["(B)", "(elements)"]
    assert all("Avg bus" in line for line in lines if "bandwidth" in line)
    assert all("Avg bus" in line or "Out of bounds" in line for line in lines if "FAILED" in line)
    assert all(line.startswith("#  Rank") for line in lines if " on " in line)
    return rows


def azure_reads(result):
    """The first line with "bandwidth" gives the figure, unless "FAILED" comes before it."""
    for line in result.stdout.splitlines():
        if "bandwidth" in line:
            return float(line.split(":")[1].split()[0])
        if "FAILED" in line:
            return "corruption"
    return None


def google_drains(result):
    return {
        line.split(" on ")[1].split()[0] for line in result.stdout.splitlines() if " on " in line
    }


@pytest.mark.parametrize("program", PROGRAMS)
def test_each_name_runs_its_own_sweep_and_nothing_else(ddpbench, program):
    collective, op, root = PROGRAMS[program]
    result = perf(ddpbench, f"{SMALL} -g 1", program, sim=Simulator(2))
    rows = table(result)
    assert result.exit_code == 0
    assert [(row[0], *row[2:5]) for row in rows] == [
        (size, "float", op, root) for size in ("1024", "2048", "4096")
    ]
    unchecked = collective in ("alltoall", "sendrecv")
    assert {(row[8], row[12]) for row in rows} == {("0", "N/A" if unchecked else "0")}
    assert {(row["test"], row["collective"]) for row in result.rows()} == {
        ("bandwidth", collective)
    }
    assert result.report["links"] == []
    assert "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : " in result.stdout
    mean = statistics.mean(float(row[at]) for row in rows for at in (7, 11))
    assert azure_reads(result) == pytest.approx(mean, abs=0.006)


def test_the_defaults_are_those_of_nccl_tests(ddpbench):
    result = perf(ddpbench, "", shim=True)
    assert [row[:3] for row in table(result)] == [["33554432", "8388608", "float"]]
    assert [(row["in_place"], row["iterations"]) for row in result.rows()] == [(0, 20), (1, 20)]
    assert result.shim[0]["MPI_Allreduce"] == 2 * 21
    stepped = perf(ddpbench, "-b 1M -e 3M -n 1 -T 0")
    assert [int(row[0]) >> 20 for row in table(stepped)] == [1, 2, 3]


@pytest.mark.sanitize
def test_flags_are_taken_as_scripts_write_them(ddpbench):
    options = (
        "--minbytes 1K --maxbytes=3K -i1024 --stepfactor 1 --ngpus 1 --iters 2 -c0 -d half -o max"
    )
    rows = table(perf(ddpbench, options))
    assert [(row[0], row[2], row[3], row[8], row[12]) for row in rows] == [
        (size, "half", "max", "N/A", "N/A") for size in ("1024", "2048", "3072")
    ]


def test_a_root_of_minus_one_is_every_root(ddpbench):
    rows = table(perf(ddpbench, "-b 1K -e 1K -n 1 -r -1", "broadcast_perf"))
    assert [row[4] for row in rows] == ["0", "1"]


@pytest.mark.parametrize("sim", [None, Simulator(2)], ids=["host", "device"])
def test_a_size_without_an_element_has_a_row_and_passes_with_a_warning(ddpbench, sim):
    result = perf(ddpbench, "-b 1 -e 1 -g 1", sim=sim)
    assert (result.exit_code, azure_reads(result)) == (0, 0)
    assert [row[:2] for row in table(result)] == [["0", "0"]]
    assert "no communication" in result.findings("coverage")[0]["message"]
    assert "PASS  No data was checked." in result.stdout


def test_a_sweep_beyond_the_memory_is_shortened(ddpbench):
    result = perf(ddpbench, "-b 1M -e 16G -f 2 -n 1", sim=Simulator(2, memory_mib=16))
    assert (result.exit_code, [int(row[0]) >> 20 for row in table(result)]) == (0, [1, 2, 4])
    assert re.search(r"# Reducing maxBytes to \d+ due to memory limitation\n", result.stdout)


def test_the_limit_is_that_of_nccl_tests_and_a_full_device_fails(ddpbench):
    sim = Simulator(2, memory_mib=2048 + 3)
    assert [row[0] for row in table(perf(ddpbench, "-b 8G -e 8G -n 1", sim=sim))] == ["1048576"]
    full = Simulator(
        2, "error:in=ncclMemAlloc,code=1;error:in=cudaMalloc,code=2,min_bytes=1048576", 8192
    )
    assert perf(ddpbench, "-b 8G -e 8G -n 1", sim=full).failures == {"out-of-memory"}


def test_each_rank_has_a_line_with_its_host_after_on(ddpbench, testbed):
    result = perf(ddpbench, SMALL, ranks=4, bed=testbed(2, 2), sim=Simulator(2))
    assert google_drains(result) == {"node1", "node2"}
    line = r"Rank +(\d+) Group +0 Pid +(\d+) on +(\S+) device +(\d) \[\w{4}:\w\w:\w\w\] \w"
    lines = re.findall(line, result.stdout)
    assert lines == [
        (str(rank["rank"]), str(rank["pid"]), rank["host"], str(rank["device"]["index"]))
        for rank in result.report["ranks"]
    ]


def test_corruption_reads_as_corruption(ddpbench):
    result = perf(ddpbench, SMALL, ranks=3, fault="flip:rank=1,call=2")
    assert (result.exit_code, azure_reads(result)) == (4, "corruption")
    assert table(result)[0][8] == "1"
    assert "# Out of bounds values : 1 FAILED" in result.stdout
    assert google_drains(result) == {result.report["ranks"][0]["host"]}


def test_a_run_that_stops_prints_no_footer(ddpbench):
    result = perf(ddpbench, SMALL, sim=Simulator(2, "device-error:code=700,rank=1,min_bytes=4096"))
    assert (result.exit_code, azure_reads(result)) == (7, None)
    assert len(table(result)) == 2
    assert "[library-error]" in result.stdout
    assert "Out of bounds" not in result.stdout


def test_the_format_alone_keeps_the_other_tests_and_every_average(ddpbench):
    result = ddpbench.run(f"--format nccl-tests {SMALL} -d float -o sum", ranks=3)
    assert result.rows(test="correctness")
    times = result.rows(test="bandwidth")[0]["per_rank"]["time_us"]
    assert float(table(result)[0][5]) == pytest.approx(statistics.mean(times), abs=0.006, rel=1e-4)
    for average, expected in enumerate([times[0], statistics.mean(times), min(times), max(times)]):
        words = ["report", result.folder / "report.json", "--format=nccl-tests", f"-a{average}"]
        shown = ddpbench.run_command(machine.PROGRAM, *words)
        assert float(table(shown)[0][5]) == pytest.approx(expected, abs=0.006, rel=1e-4)


@pytest.mark.parametrize(
    ("variable", "value", "groups"),
    [
        ("NCCL_TESTS_SPLIT", "AND 0x1", [[0, 2], [1, 3]]),
        ("NCCL_TESTS_SPLIT", "|1", [[0, 1], [2, 3]]),
        ("NCCL_TESTS_SPLIT", "mod 3", [[0, 3], [1], [2]]),
        ("NCCL_TESTS_SPLIT", "/ 0b11", [[0, 1, 2], [3]]),
        ("NCCL_TESTS_SPLIT_MASK", "a", [[0, 1], [2, 3]]),
        ("NCCL_TESTS_SPLIT_MASK", "0x7", [[0], [1], [2], [3]]),
    ],
)
def test_the_split_variables_form_groups(ddpbench, variable, value, groups):
    result = perf(ddpbench, "-b 1K -e 1K -n 2", ranks=4, env={variable: value})
    assert (result.exit_code, len(table(result))) == (0, 1)
    assert [row["per_rank"]["rank"] for row in result.rows(in_place=False)] == groups
    assert bool(result.findings("coverage")) == (len(groups) == 4)
    assert "Speed was not judged" in result.stdout


def test_the_least_bandwidth_fails_a_mean_under_nine_tenths_of_it(ddpbench):
    mean = azure_reads(perf(ddpbench, SMALL, sim=Simulator(2)))
    for share, code, word in [(0.91, 0, "OK"), (0.89, 5, "FAILED")]:
        result = perf(ddpbench, SMALL, sim=Simulator(2), env={"NCCL_TESTS_MIN_BW": mean / share})
        assert (result.exit_code, azure_reads(result), len(table(result))) == (code, mean, 3)
        assert re.search(rf"^# Avg bus bandwidth .* {word}$", result.stdout, re.MULTILINE)


@pytest.mark.parametrize(
    ("words", "env", "named"),
    [
        (["-C", "1"], {}, "-C"),
        (["--local_register=1"], {}, "-R, --local_register"),
        (["-o", "mulsum"], {}, "-o"),
        (["-e", "8M"], {}, "-b"),
        ([], {"NCCL_TESTS_SPLIT": "MOD 0"}, "NCCL_TESTS_SPLIT"),
        ([], {"NCCL_TESTS_SPLIT": "XOR 1"}, "NCCL_TESTS_SPLIT"),
        ([], {"NCCL_TESTS_MIN_BW": "fast"}, "NCCL_TESTS_MIN_BW"),
        ([], {"NCCL_TESTS_DEVICE": "1"}, "NCCL_TESTS_DEVICE"),
    ],
)
def test_what_is_not_offered_is_refused_by_name(ddpbench, words, env, named):
    result = ddpbench.run_command(machine.BUILD / "nccl-tests/all_reduce_perf", *words, env=env)
    assert result.exit_code == 2
    [line] = result.lines
    assert line.startswith(f"ddpbench: {named}: ")
