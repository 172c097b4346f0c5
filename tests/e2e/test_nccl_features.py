"""What it takes to trust a figure from NCCL: buffers, algorithms, channels and its own status."""

import csv
import re
from collections import Counter

import pytest

from harness import Simulator
from harness.staging import verdicts

SWEEP = "--tests bandwidth -b 2K -e 2M -f 32 -w 1 -n 2"
ONE_SIZE = "--tests bandwidth -b 1K -e 1K -w 1 -n 2"
VARIANTS = "--tests correctness --variants -e 256"
RING = {"Ring/LL", "Ring/LL128", "Ring/Simple"}
TREE = {"Tree/LL", "Tree/LL128", "Tree/Simple"}


def calls_of(ddpbench, options, **settings):
    """The result, and how often all ranks together called each of the simulator's functions."""
    env = {"DDPSIM_CALL_LOG": "calls", **settings.pop("env", {})}
    result = ddpbench.run(options, ranks=2, env=env, **settings)
    lines = (result.folder / "calls").read_text().splitlines()
    return result, Counter(line.split()[0] for line in lines)


def notes(result):
    return " ".join(note["text"] for note in result.report["notes"])


def methods(rows):
    return [(row["algorithm"], row["protocol"]) for row in rows]


@pytest.mark.parametrize(("version", "count"), [(21806, 0), (21901, 2)])
def test_buffers_come_from_nccl_where_it_has_an_allocator(ddpbench, version, count):
    result, calls = calls_of(ddpbench, ONE_SIZE, sim=Simulator(2, nccl_version=version))
    assert (result.exit_code, calls["ncclMemAlloc"], calls["ncclMemFree"]) == (0, count, count)
    assert calls["ncclCommRegister"] + calls["ncclCommWindowRegister"] == 0


def test_cudas_allocator_serves_where_nccls_cannot(ddpbench):
    sim = Simulator(2, "error:in=ncclMemAlloc,code=1")
    result, calls = calls_of(ddpbench, ONE_SIZE, sim=sim)
    assert (result.exit_code, calls["ncclMemFree"]) == (0, 0)


@pytest.mark.parametrize(
    ("mode", "version", "env", "local", "windows", "note"),
    [
        (1, 22809, {}, 2, 0, ""),
        pytest.param(2, 22809, {}, 0, 2, "", marks=pytest.mark.sanitize),
        (2, 22605, {}, 2, 0, "registered as by -R 1"),
        (1, 21806, {}, 0, 0, "does not register"),
        (2, 22809, {"NCCL_LOCAL_REGISTER": 0}, 0, 0, "does not register"),
    ],
)
def test_registration(ddpbench, mode, version, env, local, windows, note):
    sim = Simulator(2, nccl_version=version)
    result, calls = calls_of(ddpbench, f"{ONE_SIZE} -R {mode}", sim=sim, env=env)
    assert result.exit_code == 0
    assert (calls["ncclCommDeregister"], calls["ncclCommWindowDeregister"]) == (local, windows)
    assert note in notes(result)
    assert bool(note) == bool(notes(result))
    assert (result.rows()[0]["algorithm"] == "Symmetric") == (windows > 0)


def test_where_nccl_gives_no_window_the_buffers_are_still_registered(ddpbench, testbed):
    sim = Simulator(1, nccl_version=23007)
    result = ddpbench.run(f"{ONE_SIZE} -R 2", bed=testbed(2), sim=sim)
    assert result.exit_code == 0
    assert "registered as by -R 1" in notes(result)


def test_the_groups_of_a_split_are_registered_too(ddpbench):
    result, calls = calls_of(ddpbench, f"{ONE_SIZE} -R 1 --split node", sim=Simulator(2))
    assert (result.exit_code, calls["ncclCommRegister"]) == (0, 4)


def test_a_baseline_on_plain_buffers_says_nothing_of_registered_ones(ddpbench):
    plain = ddpbench.run(ONE_SIZE, ranks=2, sim=Simulator(2))
    options = f"{ONE_SIZE} -R 2 --baseline {plain.folder / 'report.json'}"
    result = ddpbench.run(options, ranks=2, sim=Simulator(2))
    assert result.exit_code == 2
    assert "registered buffers (-R 2)" in result.stderr


@pytest.mark.parametrize("option", ["-R 1", "--variants"])
def test_other_back_ends_refuse_nccls_options(ddpbench, option):
    result = ddpbench.run(option, ranks=1)
    assert result.exit_code == 2
    assert "only the nccl " in result.stderr


@pytest.mark.parametrize("version", [22005, 22809])
@pytest.mark.parametrize("debug", ["", "INFO"])
def test_each_row_gives_nccls_choice(ddpbench, version, debug):
    result = ddpbench.run(
        f"{SWEEP} --csv rows.csv",
        sim=Simulator(4, nccl_version=version),
        env={"NCCL_DEBUG": debug},
    )
    assert methods(result.rows()) == [("Ring", "LL"), ("Ring", "LL128"), ("NVLS", "Simple")]
    with open(result.folder / "rows.csv") as rows:
        assert set(methods(csv.DictReader(rows))) == set(methods(result.rows()))
    assert re.findall(r"by (\S+):", result.stdout) == ["Ring/LL", "Ring/LL128", "NVLS/Simple"]
    assert "Bytes ->" not in result.stdout
    assert ("NCCL INFO Using network" in result.stdout) == bool(debug)


def test_a_user_who_asks_for_the_tuning_log_gets_all_of_it(ddpbench):
    env = {"NCCL_DEBUG": "INFO", "NCCL_DEBUG_SUBSYS": "init,tuning", "NCCL_DEBUG_FILE": "log.%p"}
    result = ddpbench.run(ONE_SIZE, ranks=2, sim=Simulator(2), env=env)
    log = "".join(path.read_text() for path in result.folder.glob("log.*"))
    assert (log.count("Bytes -> Algo"), methods(result.rows())) == (3, [("Ring", "LL")])


def test_timed_calls_are_not_logged(ddpbench):
    result, calls = calls_of(ddpbench, f"{ONE_SIZE} -n 50", sim=Simulator(2))
    assert (calls["ncclAllReduce"], calls["tuning-log"]) == (102, 1)
    assert calls["ncclGroupEnd"] == 1, "an empty group has NCCL reopen its log before the timing"
    assert methods(result.rows()) == [("Ring", "LL")]


@pytest.mark.parametrize(
    ("options", "version"), [("--collective sendrecv", 22809), ("", 21904)], ids=["sends", "old"]
)
def test_no_algorithm_is_made_up(ddpbench, options, version):
    result = ddpbench.run(f"{ONE_SIZE} {options}", ranks=2, sim=Simulator(2, nccl_version=version))
    assert methods(result.rows()) == [(None, None)]


def test_each_group_has_its_own_choice(ddpbench, testbed):
    options = "--tests bandwidth --split node -b 2M -e 2M -w 1 -n 1"
    result = ddpbench.run(options, bed=testbed(2, 3), ranks=5, sim=Simulator(3))
    assert methods(result.rows()) == [("NVLS", "Simple"), ("Ring", "Simple")]


@pytest.mark.parametrize(
    ("version", "env", "expected"),
    [
        pytest.param(22809, {}, RING | TREE | {"NVLS/Simple"}, marks=pytest.mark.sanitize),
        (21403, {}, RING | TREE),
        (22809, {"DDPSIM_NVML": "nvlinks=0"}, (RING | TREE) - {"Ring/LL128", "Tree/LL128"}),
        (22809, {"NCCL_ALGO": "Ring", "NCCL_PROTO": "^LL"}, RING - {"Ring/LL"}),
    ],
    ids=["NVSwitch", "old", "PCIe", "the user's limits"],
)
def test_variants_are_those_that_the_job_can_use(ddpbench, version, env, expected):
    options = f"{VARIANTS} -d float32 -o sum"
    result = ddpbench.run(options, ranks=3, sim=Simulator(3, nccl_version=version), env=env)
    rows = [row for row in result.rows(status="pass") if row["variant"]]
    assert (result.exit_code, len(rows)) == (0, 2 * len(expected))
    assert {row["variant"] for row in rows} == expected
    assert all(row["variant"] == f"{row['algorithm']}/{row['protocol']}" for row in rows)


def test_a_variant_is_given_only_what_it_can_do(ddpbench):
    options = f"{VARIANTS} --collective allreduce,broadcast,alltoall -d int8,float32 -o sum,max"
    result = ddpbench.run(
        f"{options} --tests correctness,bandwidth -e 16 -n 1", ranks=3, sim=Simulator(3)
    )
    assert result.exit_code == 0
    nvls = result.rows(variant="NVLS/Simple", status="pass")
    assert {(row["collective"], row["dtype"], row["op"]) for row in nvls} == {
        ("allreduce", "float32", "sum")
    }
    assert {row["variant"] for row in result.rows(collective="broadcast")} == RING | {None}
    assert {row["variant"] for row in result.rows(collective="alltoall")} == {None}
    assert set(methods(result.rows(test="bandwidth", collective="allreduce"))) == {("Ring", "LL")}


def test_between_nodes_nvls_gets_only_what_the_switches_can_do(ddpbench, testbed):
    options = f"{VARIANTS} -e 16 --collective allreduce,allgather -d bfloat16,float32 -o sum"
    env = {"NCCL_COLLNET_ENABLE": 1, "NCCL_ALGO": "NVLS,Ring", "NCCL_PROTO": "Simple"}
    result = ddpbench.run(options, bed=testbed(2, 3), sim=Simulator(3), env=env)
    assert result.exit_code == 0
    nvls = result.rows(variant="NVLS/Simple", status="pass")
    assert {(row["collective"], row["dtype"]) for row in nvls} == {("allreduce", "float32")}


def test_a_variant_that_nccl_replaces_has_not_passed(ddpbench):
    sim, env = Simulator(2, nccl_version=22105), {"DDPSIM_NO_TREE": 1}
    result = ddpbench.run(f"{VARIANTS} -d int32 -o sum", ranks=2, sim=sim, env=env)
    assert result.exit_code == 0
    assert {row["variant"] for row in result.rows(status="pass")} == RING | {None}
    assert {row["reason"] for row in result.rows(status="skipped")} == {
        "NCCL ran Ring/Simple instead"
    }


def test_variants_need_the_correctness_test(ddpbench):
    result = ddpbench.run(f"{ONE_SIZE} --variants", ranks=2, sim=Simulator(2))
    assert result.exit_code == 2
    assert "--tests correctness" in result.stderr


@pytest.mark.parametrize("variant", ["Tree/LL128", "NVLS/Simple"])
def test_corruption_that_lives_in_one_variant(ddpbench, variant):
    launch = {
        "ranks": 3,
        "sim": Simulator(3, "flip:rank=1"),
        "env": {"DDPSIM_FAULT_UNDER": variant},
    }
    options = "--tests correctness -e 256 -d float32 -o sum"
    assert ddpbench.run(options, **launch).exit_code == 0
    result = ddpbench.run(f"{options} --variants", **launch)
    assert (result.exit_code, result.failures) == (4, {"wrong-data"})
    assert {row["variant"] for row in result.rows(status="fail")} == {variant}
    assert f"under {variant}" in result.findings("wrong-data")[0]["message"]
    assert set(result.blamed("wrong-data")) <= {1}


def test_variants_that_cannot_be_known_are_reported_as_skipped(ddpbench):
    env = {"NCCL_DEBUG": "INFO", "NCCL_DEBUG_SUBSYS": "^TUNING"}
    result = ddpbench.run(f"{VARIANTS} -d int32 -o sum", ranks=2, sim=Simulator(2), env=env)
    assert "--variants was skipped" in notes(result)


def link_speeds(result, scope):
    links = [link for link in result.report["links"] if link["scope"] == scope]
    return {round(link["bandwidth_gb_s"], 2) for link in links}


@pytest.mark.parametrize(
    ("version", "nvlinks", "inside"),
    [(22809, 18, 0.32), (22809, 0, 0.02), (22105, 18, 0.32), (22105, 0, 0.02)],
)
def test_each_pair_gets_the_channels_of_its_own_path(ddpbench, testbed, version, nvlinks, inside):
    env = {"DDPSIM_CHANNEL_GB_S": 0.01, "DDPSIM_NVML": f"nvlinks={nvlinks}"}
    sim = Simulator(2, nccl_version=version)
    result = ddpbench.run("--tests links -e 1M", bed=testbed(2, 2), sim=sim, env=env)
    assert result.exit_code == 0
    assert link_speeds(result, "intra-node") == {inside}
    assert link_speeds(result, "inter-node") == {0.08}
    assert not result.report["links_on_few_channels"]


def test_too_few_channels_are_owned_up_to(ddpbench, testbed):
    env = {"NCCL_NCHANNELS_PER_NET_PEER": 2}
    result = ddpbench.run("--tests links -e 16K", bed=testbed(2), sim=Simulator(1), env=env)
    assert result.report["links_on_few_channels"]
    assert "NCCL gave a pair 2 channels" in notes(result)


def test_short_transfers_are_timed_several_at_a_time(ddpbench):
    result, calls = calls_of(ddpbench, "--tests links -e 16K", sim=Simulator(2))
    # Each way: two to choose the size, one to connect, and three samples of four. Then the pings.
    assert (result.exit_code, calls["ncclSend"]) == (0, 2 * (2 + 1 + 3 * 4) + 2 * (1 + 3 * 16))


def hang(ddpbench, version=22809, fault="", **settings):
    sim = Simulator(3, f"freeze:rank=1,in=ncclAllReduce,call=3;{fault}", nccl_version=version)
    result = ddpbench.run("--tests correctness -T 1 -e 4K", ranks=3, sim=sim, **settings)
    assert (result.exit_code, verdicts(result)) == (6, [("hang", "fail", [1])])
    return result


def test_a_hang_quotes_ras(ddpbench):
    result = hang(ddpbench, env={"NCCL_DEBUG": "INFO"})
    message = result.findings("hang")[0]["message"]
    assert 'RAS says: "#0-0 (0000000000000000) MISMATCH; Communicator ranks have' in message
    assert "Rank 1 has launched up to operation 2" in message
    assert len(set(re.findall(r"RAS client listening socket at (\S+)", result.stdout))) == 3


def test_a_silent_ras_does_not_hold_up_the_report(ddpbench):
    result = hang(ddpbench, fault="stall:in=ras")
    assert "RAS gave no status in time" in result.findings("hang")[0]["message"]


@pytest.mark.parametrize(("version", "env"), [(22304, {}), (22809, {"NCCL_RAS_ENABLE": 0})])
def test_no_ras_is_no_remark(ddpbench, version, env):
    assert "RAS" not in hang(ddpbench, version, env=env).findings("hang")[0]["message"]


@pytest.mark.parametrize(
    "fault", ["stall:rank=1,in=ncclSend,call=2", "stall:rank=1,in=ncclAllReduce,call=3"]
)
def test_a_hang_inside_one_node_gets_no_advice_on_the_network(ddpbench, fault):
    result = ddpbench.run("-T 1 -e 4K", ranks=3, sim=Simulator(3, fault))
    [finding] = result.report["findings"]
    assert result.exit_code == 6
    assert "NVLink" in finding["remedy"]
    assert not re.search("cable|firewall|switch|network|interface", finding["remedy"])


@pytest.mark.parametrize("layout", ["text", "nccl-tests"])
def test_warnings_are_out_before_anything_connects(ddpbench, layout):
    job = ddpbench.start(
        f"{ONE_SIZE} --format {layout}",
        ranks=2,
        sim=Simulator(2, "stall:in=ncclGetUniqueId"),
        env={"DDPSIM_NVML": "gpu=1,processes=1"},
    )
    job.wait_for_output("[device-busy]")
    assert (job.report["verdict"], verdicts(job)) == ("incomplete", [("device-busy", "warn", [1])])


def test_an_early_warning_is_given_once_and_recalled_at_the_end(ddpbench):
    result = ddpbench.run(ONE_SIZE, ranks=2, sim=Simulator(2), env={"DDPSIM_NVML": "processes=1"})
    assert result.stdout.count("[device-busy]") == 1
    assert "WARN  Read the set-up warnings at the top of this report: device-busy" in result.lines
    assert "1 finding, above; NCCL connected over IB" in result.stdout
