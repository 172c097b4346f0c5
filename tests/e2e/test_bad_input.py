"""Bad usage gets one line for the whole job, which names the option as it was typed."""

import re

import pytest


def assert_refused(result, *named):
    assert result.exit_code == 2
    (line,) = result.lines
    for name in named:
        assert re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", line)


@pytest.mark.parametrize(
    "options",
    [
        pytest.param("-b junk", marks=pytest.mark.sanitize),
        "--minbytes 4Q",
        "-e -8",
        "--maxbytes=99999999999999999999",
        "-e 17179869184G",
        "-n 1x",
        "--iters -1",
        "-d float128",
        "-o xor",
        "--backend gloo",
        "--tests bandwidth,nonsense",
        "--placement sideways",
        "--seed junk",
        "--waive no-such-finding",
        "--no-such-option",
        "-y 1",
        "-b",
    ],
)
def test_bad_option(ddpbench, options):
    typed = re.split("[ =]", options)[0]
    assert_refused(ddpbench.run(options, ranks=3, report=False), typed)


def test_start_above_end(ddpbench):
    result = ddpbench.run("--minbytes 2M -e 1M", ranks=3, report=False)
    assert_refused(result, "--minbytes", "-e")


def test_an_unwritable_report_is_found_before_any_test(ddpbench, tmp_path):
    result = ddpbench.run(f"--json {tmp_path}/absent/out.json", ranks=2, report=False, shim=True)
    assert_refused(result)
    assert "absent/out.json" in result.lines[0]
    assert not any(
        counts["MPI_Allreduce"] or counts["MPI_Isend"] for counts in result.shim.values()
    )
