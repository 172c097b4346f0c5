"""Wrong data is traced to the rank that sent or received it, or to nobody."""

import pytest

from harness import Simulator

pytestmark = pytest.mark.long

SWEEP = "--tests bandwidth -b 4K -e 8K -n 3"


@pytest.mark.parametrize("tests", [SWEEP, "--tests links -e 16K"], ids=["allreduce", "links"])
@pytest.mark.parametrize(("kind", "word"), [("send-flip", "sent"), ("flip", "received")])
@pytest.mark.parametrize(("ranks", "culprit"), [(3, 0), (5, 3)])
def test_a_corrupting_rank_is_named(ddpbench, tests, kind, word, ranks, culprit):
    result = ddpbench.run(tests, ranks=ranks, fault=f"{kind}:rank={culprit}")
    assert (result.exit_code, result.blamed("wrong-data")) == (4, [culprit])
    assert word in result.findings("wrong-data")[0]["message"]


@pytest.mark.sanitize
@pytest.mark.parametrize("kind", ["send-flip", "flip"])
def test_a_corrupting_gpu_is_named(ddpbench, kind):
    one_each = {rank: {"CUDA_VISIBLE_DEVICES": rank} for rank in range(4)}
    result = ddpbench.run(SWEEP, sim=Simulator(4, f"{kind}:rank=2"), rank_env=one_each)
    assert (result.exit_code, result.blamed("wrong-data")) == (4, [2])
    assert (
        result.report["ranks"][2]["device"]["bus_id"] in result.findings("wrong-data")[0]["message"]
    )


def test_two_corrupting_ranks_are_both_named(ddpbench):
    result = ddpbench.run(SWEEP, ranks=6, fault="send-flip:rank=1;flip:rank=4")
    assert (result.exit_code, result.blamed("wrong-data")) == (4, [1, 4])


def test_a_corrupting_path_is_named_by_its_ends(ddpbench):
    result = ddpbench.run("--tests links -e 16K", fault="flip:rank=1,peer=2")
    assert (result.exit_code, result.blamed("wrong-data")) == (4, [1, 2])
    assert [rank["status"] for rank in result.report["ranks"]] == ["ok", "suspect", "suspect", "ok"]


@pytest.mark.parametrize("peer", [1, 4])
@pytest.mark.parametrize("sizes", ["", "-b 8K"], ids=["two sizes", "one size"])
def test_a_collective_over_a_corrupting_path_drains_nobody(ddpbench, sizes, peer):
    sim = Simulator(6, f"flip:rank=2,peer={peer}")
    result = ddpbench.run(f"{SWEEP} {sizes} --drain drain.sh", ranks=6, sim=sim)
    assert result.exit_code == 4
    assert "faulty" not in {rank["status"] for rank in result.report["ranks"]}
    assert "nobody is drained" in (result.folder / "drain.sh").read_text()


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ("-n 2 -T 2", ";async-error:code=6,rank=2,peer=1,in=ncclAllReduce,from=12"),
        ("-n 400", ",every=80"),
    ],
    ids=["dies while it is traced", "is seldom wrong"],
)
def test_an_unsteady_path_drains_nobody(ddpbench, options, fault):
    sim = Simulator(4, f"flip:rank=2,peer=1{fault}")
    result = ddpbench.run(f"--tests bandwidth -b 4K -e 4K -w 0 {options} --drain drain.sh", sim=sim)
    assert (result.exit_code, result.blamed("wrong-data")) == (4, [2])
    assert "State=DRAIN" not in (result.folder / "drain.sh").read_text()


def test_a_rank_that_is_seldom_wrong_in_a_soak_is_not_taken_for_a_path(ddpbench):
    result = ddpbench.run("--tests correctness -e 4K -N 8", fault="flip:rank=2,every=501")
    assert (result.exit_code, result.blamed("wrong-data")) == (4, [2])
    assert result.report["ranks"][2]["status"] == "faulty"


@pytest.mark.parametrize(
    ("tests", "fault"),
    [
        (SWEEP, "send-flip:rank=2,call=3"),
        ("--tests links -e 16K", "send-flip:rank=2,call=3"),
        (SWEEP, "flip"),
    ],
    ids=["sent once", "sent once in a transfer", "on every rank"],
)
def test_an_error_that_cannot_be_traced_fails_and_names_nobody(ddpbench, tests, fault):
    result = ddpbench.run(tests, fault=fault)
    assert (result.exit_code, result.failures) == (4, {"wrong-data"})
    assert result.blamed("wrong-data") == []
    assert {rank["status"] for rank in result.report["ranks"]} == {"unknown"}


def test_one_of_two_nodes_is_not_blamed_for_what_the_wire_may_have_done(ddpbench, testbed):
    result = ddpbench.run(SWEEP, bed=testbed(2), fault="flip:rank=1")
    assert (result.exit_code, result.blamed("wrong-data")) == (4, [])


def test_the_finding_gives_call_index_bits_and_seed(ddpbench):
    options = "--tests bandwidth -b 4 -e 4 -w 0 -n 5 --seed 99"
    result = ddpbench.run(options, fault="flip:rank=1,call=4")
    [finding] = result.findings("wrong-data")
    assert finding["ranks"] == [1]
    assert all(part in finding["message"] for part in ("call 4 ", "index 0 ", "seed 99"))
    actual, expected = (int(word, 16) for word in finding["message"].split() if word[:2] == "0x")
    assert actual ^ expected == 1
