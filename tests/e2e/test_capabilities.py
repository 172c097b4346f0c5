"""Every type and operation either runs or is reported as skipped, with a reason."""

from itertools import product

import pytest

from harness import Simulator, machine

CORRECTNESS = "--tests correctness -e 256"
OPERATIONS = {"sum", "prod", "min", "max", "avg"}
WIDE_TYPES = {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)} | {
    "float16",
    "bfloat16",
    "float32",
    "float64",
}
SHORT_INTEGERS = {"int16", "uint16"}


def cases(rows):
    return {(row["dtype"], row["op"], row["in_place"]) for row in rows}


def all_cases(types, operations):
    return set(product(types, operations, (False, True)))


def fp8_types(result):
    types = {row["dtype"] for row in result.rows()} - WIDE_TYPES
    assert len(types) == 2
    return types


def assert_covers_everything(result):
    assert result.exit_code == 0
    expected = all_cases(WIDE_TYPES | fp8_types(result), OPERATIONS)
    assert cases(result.rows()) == expected
    assert len(result.rows()) == len(expected)
    assert all(row["reason"] for row in result.rows(status="skipped"))
    assert "skip" in result.stdout.lower()


def test_mpi_lacks_avg_and_fp8(ddpbench):
    result = ddpbench.run(CORRECTNESS, ranks=2)
    assert_covers_everything(result)
    offered = all_cases(WIDE_TYPES, OPERATIONS - {"avg"})
    sound = {case for case in offered if not machine.compares_wrongly(*case[:2])}
    assert cases(result.rows(status="pass")) == sound


@pytest.mark.sanitize
def test_nccl_lacks_16_bit_integers(ddpbench):
    result = ddpbench.run(CORRECTNESS, ranks=2, sim=Simulator(nccl_version=22400, capability=90))
    assert_covers_everything(result)
    assert cases(result.rows(status="skipped")) == all_cases(SHORT_INTEGERS, OPERATIONS)


@pytest.mark.parametrize(
    "sim",
    [
        Simulator(nccl_version=21200, capability=90),
        Simulator(nccl_version=22304, capability=90),
        Simulator(nccl_version=22400, capability=89),
    ],
    ids=["nccl-2.12", "nccl-2.23", "capability-89"],
)
def test_fp8_needs_nccl_2_24_and_capability_90(ddpbench, sim):
    result = ddpbench.run(CORRECTNESS, ranks=2, sim=sim)
    assert_covers_everything(result)
    lacking = SHORT_INTEGERS | fp8_types(result)
    assert cases(result.rows(status="skipped")) == all_cases(lacking, OPERATIONS)


def test_a_run_in_which_nothing_can_run_is_not_a_pass(ddpbench):
    result = ddpbench.run("--tests correctness,bandwidth -o avg -e 64", ranks=2)
    assert result.exit_code == 3
    assert result.rows(status="pass") == []


@pytest.mark.parametrize(
    ("alias", "name"), [("half", "float16"), ("float", "float32"), ("double", "float64")]
)
def test_type_names_of_nccl_tests_are_accepted(ddpbench, alias, name):
    result = ddpbench.run(f"--tests bandwidth -e 8 -n 2 -d {alias}", ranks=1)
    assert [row["dtype"] for row in result.rows(status="pass")] == [name]
