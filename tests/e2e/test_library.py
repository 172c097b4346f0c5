"""ddpbench_run, called from programs that already run MPI. tests/library has the main one."""

import itertools
import json
import re
import statistics
import subprocess

import pytest

from harness import Simulator, machine
from harness.package import python_with_mpi4py, stage_package

HOST = machine.BUILD / "tests/library_host"
LIBRARY = machine.BUILD / "libddpbench.so"
QUICK = "--tests correctness,bandwidth,ddp -d float32 -o sum -e 1K -n 2 -w 1 --model toy"
SMALLEST = "--tests bandwidth -b 1K -e 1K -n 1 -w 0"
# What may differ between two lines of the host's log.
VARYING = {"code", "heap", "mapped"}


def call(ddpbench, options=QUICK, ranks=2, env=None, **settings):
    variables = {f"HOST_{name.upper()}": value for name, value in (env or {}).items()}
    return ddpbench.run(options, ranks=ranks, wrapper=[HOST], env=variables, **settings)


def log_of(result, rank):
    return [json.loads(line) for line in (result.folder / f"host.{rank}").read_text().splitlines()]


def assert_returned(result, codes, ranks=(0, 1)):
    """Each of these ranks got these codes, and found all that it owns unchanged each time."""
    for rank in ranks:
        before, *after = log_of(result, rank)
        assert [state["code"] for state in after] == codes
        for state in after:
            assert {key for key in before if state[key] != before[key]} <= VARYING


@pytest.mark.sanitize
@pytest.mark.portable
def test_every_test_runs_twice_and_leaves_the_host_as_it_was(ddpbench):
    options = "--tests all -d float16 -o sum -e 1K -n 2 --model toy --csv rows.csv"
    result = call(ddpbench, options, ranks=3)
    assert_returned(result, [0, 0], ranks=range(3))
    assert result.report["mpi_threads"] == "multiple"
    assert len(result.report["workloads"]) == 2
    assert "bandwidth" in (result.folder / "rows.csv").read_text()
    assert len(re.findall("^PASS", result.stdout, re.MULTILINE)) == 2


@pytest.mark.parametrize(("level", "name"), enumerate(["single", "funneled", "serialized"]))
def test_the_host_chooses_the_thread_level(ddpbench, level, name):
    result = call(ddpbench, env={"threads": level})
    assert_returned(result, [0, 0])
    assert result.report["mpi_threads"] == name


def test_two_sub_communicators_at_once_while_a_rank_stays_out(ddpbench):
    result = call(
        ddpbench,
        f"{QUICK} --json group.json",
        ranks=6,
        env={"groups": "012121"},
        fault="flip:rank=3,in=MPI_Allreduce,every=3",
        report=False,
    )
    assert log_of(result, 0) == []
    assert_returned(result, [4, 4], ranks=[1, 3, 5])
    assert_returned(result, [0, 0], ranks=[2, 4])
    faulty, healthy = (json.loads((result.folder / n / "group.json").read_text()) for n in "12")
    assert [rank["status"] for rank in faulty["ranks"]] == ["ok", "faulty", "ok"]
    assert [rank["status"] for rank in healthy["ranks"]] == ["ok", "ok"]


def test_memory_does_not_grow_with_the_calls(ddpbench):
    # Without the allocator's caches, its count of bytes in use is exact.
    exact = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
    calls = 64  # enough that a handful of steps in MPI's pools cannot move the median
    result = call(ddpbench, env={"calls": calls}, rank_env={0: exact, 1: exact})
    assert_returned(result, [0] * calls)
    for rank in (0, 1):
        log = log_of(result, rank)[4:]
        for key in ("heap", "mapped"):
            # MPI's own pools grow now and then, and a leak would grow every time.
            growths = sorted(b[key] - a[key] for a, b in zip(log, log[2:], strict=False))
            assert growths[len(growths) // 2] <= 0, (key, growths)


def test_the_hosts_timer_does_not_cut_a_report_that_waits_for_its_reader(ddpbench):
    full_pipe = '{ yes "" | head -c 65536; "$@"; } | { sleep 3; cat; }'
    wrapper = ["sh", "-c", full_pipe, "sh", HOST]
    result = ddpbench.run(QUICK, ranks=1, wrapper=wrapper, env={"HOST_CALLS": 1})
    assert_returned(result, [0], ranks=[0])
    assert result.stdout.count("\nPASS ") == result.stdout.count("\nset-up ") == 1


@pytest.mark.parametrize(("chosen", "tested"), [([3, 1], [3, 1]), ([-1, -1], [0, 1])])
def test_the_current_device_is_tested_if_there_is_one_and_stays(ddpbench, chosen, tested):
    runtime = next((machine.BUILD / "sim").glob("libcudart.so.*"), "")
    devices = {rank: {"HOST_DEVICE": device} for rank, device in enumerate(chosen)}
    result = call(ddpbench, sim=Simulator(gpus=4), env={"cudart": runtime}, rank_env=devices)
    assert_returned(result, [0, 0])
    assert [log_of(result, rank)[-1]["device"] for rank in (0, 1)] == [max(d, 0) for d in chosen]
    assert [rank["device"]["index"] for rank in result.report["ranks"]] == tested


def test_gaudis_are_given_back_after_each_call(ddpbench):
    result = call(ddpbench, sim=Simulator(gpus=0, gaudis=2))
    assert_returned(result, [0, 0])
    assert result.report["backend"] == "hccl"


def test_numbers_have_decimal_points_in_any_locale(ddpbench, tmp_path):
    subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "de"], check=True)
    german = {"LOCPATH": tmp_path, "LC_ALL": "de"}
    result = call(ddpbench, f"{QUICK} --bucket-mb 0.5", rank_env={0: german, 1: german})
    assert_returned(result, [0, 0])
    assert log_of(result, 0)[0]["decimal_point"] == ","
    assert result.report["workloads"][0]["bucket_mb"] == 0.5
    assert "0.5 MiB" in result.stdout


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        ("--frobnicate", 2, "--frobnicate"),
        ("--tests ddp --model missing.csv", 2, "missing.csv"),
        (f"{SMALLEST} --json missing/report.json", 2, "missing/report.json"),
        ("report old.json", 2, "not of the library"),
        ("--tests bandwidth -b 1T -e 1T", 3, "[out-of-memory]"),
        (f"{SMALLEST} --json /dev/full", 7, "/dev/full"),
        ("--version", 0, "ddpbench 0."),
    ],
)
def test_every_rank_gets_the_code_and_one_prints_the_cause(ddpbench, options, code, message):
    result = call(ddpbench, options, report=False)
    assert_returned(result, [code, code])
    assert sum(message in line for line in result.lines) == 2


@pytest.mark.parametrize(("ranks", "threads"), [(1, 3), (3, 3), (2, 0)])
def test_an_error_on_every_rank_returns(ddpbench, ranks, threads):
    fault = "error:in=MPI_Allreduce,call=1"
    result = call(ddpbench, SMALLEST, ranks=ranks, env={"threads": threads}, fault=fault)
    assert_returned(result, [7, 0], ranks=range(ranks))
    assert "[library-error]" in result.stdout
    assert "faulty" not in result.stdout


def test_such_errors_leak_nothing(ddpbench):
    exact = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
    fault, calls = "error:in=MPI_Allreduce", 24
    result = call(ddpbench, ranks=1, env={"calls": calls}, fault=fault, rank_env={0: exact})
    assert_returned(result, [7] * calls, ranks=[0])
    heaps = [state["heap"] for state in log_of(result, 0)[4:]]
    assert statistics.median(b - a for a, b in itertools.pairwise(heaps)) == 0


@pytest.mark.parametrize(("ranks", "first"), [(2, 1), (2, 3), (1, 20), (1, 100), (1, 200)])
def test_running_out_of_host_memory_returns(ddpbench, ranks, first):
    """The second call has memory again, and must find all as it was."""
    failing = {"LD_PRELOAD": machine.BUILD / "tests/libfailing_calloc.so", "FAIL_CALLOC": first}
    result = call(
        ddpbench, ranks=ranks, rank_env=dict.fromkeys(range(ranks), failing), report=False
    )
    assert_returned(result, [7, 0], ranks=range(ranks))
    assert "out of host memory" in result.stderr


@pytest.mark.parametrize("words", ["0", '(char *[]){0, "-n", 0}'])
def test_missing_words_are_bad_usage(ddpbench, tmp_path, words):
    source = f"""#include <ddpbench.h>
        int main(void) {{
            MPI_Init(0, 0);
            int code = ddpbench_run(MPI_COMM_WORLD, 3, {words});
            return MPI_Finalize() || code != 2;
        }}"""
    program = tmp_path / "host"
    build = [
        machine.found_by_cmake("MPI_C_COMPILER"),
        "-x",
        "c",
        "-",
        "-I",
        machine.ROOT / "include",
        "-o",
        program,
    ]
    link = ["-L", machine.BUILD, f"-Wl,-rpath,{machine.BUILD}", "-lddpbench"]
    subprocess.run(build + link, input=source, text=True, check=True, timeout=60)
    result = ddpbench.run("", ranks=1, program=program, report=False)
    assert result.exit_code == 0
    assert result.stderr.count("ddpbench: ") == 1


def test_device_memory_is_freed_after_such_an_error(ddpbench):
    """The second call would not fit beside the first one's buffers."""
    sim = Simulator(gpus=2, memory_mib=32, fault="error:in=ncclAllReduce,code=3,call=1")
    result = call(ddpbench, "--tests bandwidth -b 10M -e 10M -n 1 -w 0", sim=sim)
    assert_returned(result, [7, 0])


@pytest.mark.parametrize(
    "trouble",
    [
        {"fault": "error:in=MPI_Allreduce,rank=1"},
        {"sim": Simulator(gpus=2, fault="async-error:in=ncclAllReduce,code=3")},
    ],
    ids=["a rank", "a device"],
)
def test_an_error_that_leaves_another_waiting_ends_the_job(ddpbench, trouble):
    result = call(ddpbench, SMALLEST, **trouble)
    assert (result.exit_code, result.failures) == (7, {"library-error"})
    assert_returned(result, [])


def test_a_hang_ends_the_job_and_is_explained(ddpbench):
    result = call(ddpbench, f"{SMALLEST} -T 2", fault="stop:in=MPI_Allreduce,rank=1", ranks=3)
    assert (result.exit_code, result.blamed("hang")) == (6, [1])


def test_calls_at_the_wrong_time_or_place_return_3_with_a_message(ddpbench):
    result = call(ddpbench, SMALLEST, env={"misuse": 1})
    for rank in (0, 1):
        (codes,) = log_of(result, rank)
        assert codes.pop("proper") == 0
        assert list(codes.values()) == [3] * 6
    for cause in ("before MPI_Init", "after MPI_Finalize", "MPI_COMM_NULL", "intercommunicator"):
        assert result.stderr.count(cause) == 2
    assert result.stderr.count("in a forked child") == 4


def test_a_child_that_loads_the_library_after_the_fork_is_refused(ddpbench, tmp_path):
    program = tmp_path / "forks.py"
    program.write_text(
        "import ctypes, os\nfrom mpi4py import MPI\n"
        "if (child := os.fork()) == 0:\n"
        f"    os._exit(ctypes.CDLL('{LIBRARY}').ddpbench_run(None, 0, None))\n"
        "print('child:', os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))\n"
    )
    result = launch(ddpbench, 1, python_with_mpi4py(), program)
    assert "child: 3" in result.stdout
    assert "in a forked child" in result.stderr


def test_only_the_interface_is_exported():
    table = subprocess.check_output(["nm", "--dynamic", "--defined-only", LIBRARY], text=True)
    assert [line.split()[-1] for line in table.splitlines()] == ["ddpbench_run", "ddpbench_version"]


def launch(ddpbench, ranks, *command, env=None):
    launcher = [machine.mpirun(), "-n", str(ranks)]
    options = [*QUICK.split(), "--backend", "mpi", "--json", "report.json"]
    return ddpbench.run_command(*launcher, *command, *options, env=env)


@pytest.mark.parametrize("name", ["check_then_train.c", "check_then_train.py"])
def test_the_examples_run_and_are_those_in_the_docs(ddpbench, name, tmp_path):
    source = machine.ROOT / "examples" / name
    built = machine.BUILD / "examples/check_then_train"
    command = [built] if name.endswith(".c") else [python_with_mpi4py(), source]
    result = launch(ddpbench, 2, *command, env=stage_package(tmp_path))
    assert (result.exit_code, len(result.report["ranks"])) == (0, 2)
    assert result.stdout.endswith("found no fault; training starts here\n")
    assert source.read_text() in (machine.ROOT / "docs/library.md").read_text()
