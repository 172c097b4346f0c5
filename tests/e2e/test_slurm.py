"""The shipped batch job, the drain script and the node check, under a real Slurm."""

import json
import re
import shlex

import pytest

from harness import Bed, Simulator, machine
from harness.launcher import exports, shim_environment
from harness.slurm import Slurm

ACCEPTANCE = machine.ROOT / "scripts/slurm/acceptance.sbatch"
NODE_CHECK = [machine.ROOT / "scripts/slurm/node-check", "--program", machine.PROGRAM]
STAGES = ("nodes", "rails", "whole")
SMALL = "-d float32 -o sum -b 4K -e 4K -n 2"
HOST = f"--backend mpi {SMALL}"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Bed(4) as bed, Slurm(bed, tmp_path_factory.mktemp("slurm")) as slurm:
        yield slurm


@pytest.fixture
def slurm(cluster):
    yield cluster
    cluster.reset()


def submit(slurm, allocation, options, *own_options, **settings):
    script = [ACCEPTANCE, "--program", machine.PROGRAM, *own_options]
    return slurm.sbatch(*allocation.split(), *script, "--", *options.split(), **settings)


def report(job, stage, folder="."):
    path = job.folder / folder / f"ddpbench-{job.id}-{stage}.json"
    return json.loads(path.read_text()) if path.exists() else None


def summary(job):
    return dict(re.findall(r"^acceptance: (nodes|rails|whole): (.*)$", job.output, re.MULTILINE))


def drain(slurm, job):
    return slurm.run_command("sh", job.folder / f"ddpbench-{job.id}-drain.sh")


def write_script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def set_state(slurm, node, state, reason):
    slurm.ask("scontrol", "update", f"NodeName={node}", f"State={state}", f"Reason={reason}")


@pytest.mark.timed
def test_exactly_the_throttled_node_is_drained(slurm):
    slurm.bed.throttle("all", "200mbit")
    slurm.bed.throttle("node3", "20mbit")
    # The links are timed at up to 1 MiB, but the sweep has only its first size.
    options = "--backend mpi --tests links,bandwidth -b 4K -f 1024 -e 1M -n 2"
    job = submit(slurm, "-N4 --ntasks-per-node=1", options, timeout=180)
    assert job.wait() == 5
    assert summary(job) == {"nodes": "pass", "rails": "pass", "whole": "too slow"}
    assert f"sh {job.folder}/ddpbench-{job.id}-drain.sh" in job.output
    assert slurm.drained() == {}
    assert "fewer tasks than GPUs" in job.output
    nodes_text = (job.folder / f"ddpbench-{job.id}-nodes.txt").read_text()
    assert "Speed was not judged" in " ".join(nodes_text.split())  # each node has one rank

    assert drain(slurm, job).exit_code == 0
    assert slurm.drained() == {"gpu3": f"ddpbench: slow-node (job {job.id})"}

    set_state(slurm, "gpu3", "DRAIN", "new cable on order")
    result = drain(slurm, job)
    assert (result.exit_code, slurm.drained()) == (0, {"gpu3": "new cable on order"})
    assert "gpu3 is left as it is" in result.stdout


@pytest.mark.parametrize(
    "launcher", [pytest.param("srun --mpi=pmix", marks=pytest.mark.sanitize), "mpirun"]
)
def test_simulated_gpus_are_accepted(slurm, launcher):
    own_options = ["--launcher", launcher, "--reports", "the reports"]
    job = submit(slurm, "-N2 --gpus-per-node=2", SMALL, *own_options, sim=Simulator(gpus=2))
    assert job.wait() == 0
    assert job.output.endswith(f"acceptance: PASS (job {job.id}, exit code 0)\n")
    for stage, split in zip(STAGES, ("node", "rail", "none"), strict=True):
        stored = report(job, stage, "the reports")
        assert (stored["verdict"], stored["backend"], stored["split"]) == ("pass", "nccl", split)
        assert stored["slurm_job_id"] == job.id
        names = [(rank["host"], rank["slurm_node"]) for rank in stored["ranks"]]
        assert names == 2 * [("node1", "gpu1")] + 2 * [("node2", "gpu2")]
        assert len({rank["device"]["uuid"] for rank in stored["ranks"]}) == 4
    files = {f"{stage}.{kind}" for stage in STAGES for kind in ("json", "txt", "html")}
    assert {path.name for path in (job.folder / "the reports").iterdir()} == {
        f"ddpbench-{job.id}-{name}" for name in files | {"drain.sh"}
    }
    result = slurm.run_command("sh", job.folder / f"the reports/ddpbench-{job.id}-drain.sh")
    assert (result.exit_code, slurm.drained()) == (0, {})
    assert "nobody is drained: the run passed" in result.stdout


@pytest.mark.long
def test_a_job_that_asks_for_some_of_the_gpus_tests_those(slurm):
    job = submit(
        slurm, "-N1 --gpus-per-node=1", f"--tests bandwidth {SMALL}", sim=Simulator(gpus=2)
    )
    assert (job.wait(), len(report(job, "whole")["ranks"])) == (0, 1)
    assert "some were not tested" in job.output


def test_a_full_disk_costs_the_job_neither_its_verdict_nor_leaves_half_a_file(ddpbench):
    machine.require_namespaces()
    on_small_disk = 'mkdir disk && mount -t tmpfs -o size=32k tmpfs disk && "$@"; code=$?'
    result = ddpbench.run_command(
        *("unshare", "--mount", "sh", "-c", f"{on_small_disk}; cp -a disk left; exit $code", "sh"),
        *(ACCEPTANCE, "--program", machine.PROGRAM, "--launcher", machine.mpirun()),
        *("--reports", "disk", "--", *SMALL.split()),
        env=Simulator(2, "flip:rank=1").environment()
        | {"SLURM_JOB_ID": "7", "SLURM_JOB_NUM_NODES": "1", "SLURM_NTASKS": "2"},
    )
    assert "acceptance: nodes: wrong data" in result.stdout
    assert "could not be written" in result.stdout
    left = list((result.folder / "left").iterdir())
    assert all(path.stat().st_size > 0 and path.suffix != ".tmp" for path in left)


@pytest.mark.long
def test_each_stage_gets_its_own_marks_and_baseline(slurm, tmp_path):
    marks = {"nodes": tmp_path / "low marks.csv", "whole": tmp_path / "high marks.csv"}
    marks["nodes"].write_text("collective,bytes,nodes,min_busbw_gb_s\nallreduce,4K,1,0.001\n")
    marks["whole"].write_text("collective,bytes,nodes,min_busbw_gb_s\nallreduce,4K,2,1000\n")
    arguments = [
        slurm,
        "-N2 --gpus-per-node=2",
        f"--tests bandwidth {SMALL}",
        "--reports",
        tmp_path,
    ]
    criteria = ["--node-criteria", marks["nodes"], f"--criteria={marks['whole']}"]
    first = submit(*arguments, *criteria, sim=Simulator(gpus=2))
    assert first.wait() == 5
    assert summary(first) == {"nodes": "pass", "rails": "pass", "whole": "too slow"}

    slower = Simulator(gpus=2, fault="slow:scope=inter,factor=0.1")
    second = submit(*arguments, "--baseline-job", first.id, sim=slower)
    assert second.wait() == 5
    assert summary(second) == {"nodes": "pass", "rails": "too slow", "whole": "too slow"}


@pytest.mark.long
def test_the_verdict_is_the_json_s_and_the_stages_together_can_name_too_many(slurm, tmp_path):
    launcher = write_script(
        tmp_path / "forgiving",
        f"""{exports(shim_environment(tmp_path, None))}
        case $* in
        *"--split rail"*) DDPSHIM_FAULT=flip:rank=1 ;;
        *"--split node"*) ;;
        *) DDPSHIM_FAULT=flip:rank=3 ;;
        esac
        shim=$LD_PRELOAD && unset LD_PRELOAD
        srun --mpi=pmix -K --export=ALL,LD_PRELOAD="$shim" "$@" || true""",
    )
    job = submit(slurm, "-N4 -n4", f"--tests bandwidth {HOST}", "--launcher", launcher)
    assert job.wait() == 4
    assert summary(job) == {"nodes": "pass", "rails": "wrong data", "whole": "wrong data"}
    assert "2 of 4 nodes look bad" in drain(slurm, job).stdout
    assert slurm.drained() == {}


@pytest.mark.parametrize(
    ("launch", "outcome"),
    [
        ('shift 2; exec srun --mpi=pmix -N2 -n2 "$@"', "wrong rank count: 2 ranks on 2 nodes"),
        ('exec srun --mpi=pmix -N1 "$@"', "wrong rank count: 4 ranks on 1 node"),
        ("exit 0", "no report"),
    ],
    ids=["too few ranks", "too few nodes", "no ranks"],
)
@pytest.mark.long
def test_a_launch_that_is_not_what_was_asked_for_fails(slurm, tmp_path, launch, outcome):
    launcher = write_script(tmp_path / "launcher", f"unset SLURM_NTASKS_PER_NODE; {launch}")
    job = submit(slurm, "-N2 --ntasks-per-node=2", HOST, "--launcher", launcher)
    assert job.wait() == 3
    assert summary(job)["nodes"].startswith(outcome)
    assert summary(job)["whole"] == "not run"
    assert "nobody is drained" in drain(slurm, job).stdout


@pytest.mark.parametrize(
    ("allocation", "own_options", "options", "words"),
    [
        ("-N1 -n1", ["--criteria", "absent.csv"], "", "cannot read absent.csv"),
        ("-N1 -n1", ["-e", "4K"], "", "-e: unknown option"),
        ("-N1 -n1", [], "--json mine.json", "names its reports itself"),
        ("-N1 -n1", [], "-e many", "nodes: bad usage"),
    ],
)
@pytest.mark.long
def test_a_mistake_in_the_submission_is_exit_2(slurm, allocation, own_options, options, words):
    job = submit(slurm, allocation, options, *own_options)
    assert job.wait() == 2
    assert words in job.output


def warn_of_the_time_limit(slurm, job, condition):
    """Sends what the script's --signal asks Slurm for, which checks its limits only every 30 s."""
    assert re.search(r"^#SBATCH --signal=B:USR1@\d+$", ACCEPTANCE.read_text(), re.MULTILINE)
    job.wait_until(condition)
    slurm.ask("scancel", "--batch", "--signal=USR1", job.id)


@pytest.mark.parametrize("launcher", ["srun --mpi=pmix", "mpirun"])
@pytest.mark.long
def test_the_warning_stops_the_job_cleanly(slurm, launcher):
    job = submit(slurm, "-N2 -n4", f"{HOST} -n 2000000000", "--launcher", launcher)
    warn_of_the_time_limit(slurm, job, lambda: "set-up" in job.output)
    assert job.wait() == 8
    assert summary(job) == {"nodes": "incomplete", "rails": "not run", "whole": "not run"}
    stored = report(job, "nodes")
    assert (stored["verdict"], stored["interrupted_by"]) == ("incomplete", "SIGUSR1")
    assert "did not finish" in drain(slurm, job).stdout


@pytest.mark.long
def test_the_warning_ends_a_soak_with_the_verdict_that_it_earned(slurm):
    job = submit(slurm, "-N2 -n2", f"--tests bandwidth {HOST}", "--duration", "1h")
    warn_of_the_time_limit(slurm, job, lambda: (report(job, "whole") or {}).get("cycles"))
    assert job.wait() == 0
    assert report(job, "whole")["interrupted_by"] == "SIGUSR1"
    text = (job.folder / f"ddpbench-{job.id}-whole.txt").read_text()
    assert "SIGUSR1 ended the soak after 0:" in " ".join(text.split())


@pytest.fixture(scope="module")
def convicted(module_ddpbench):
    """The report of a run in which rank 1 was convicted."""
    result = module_ddpbench.run(f"--tests bandwidth {HOST}", ranks=3, fault="flip:rank=1")
    assert result.blamed("wrong-data") == [1]
    return result.report


def drain_stored(slurm, folder, stored, name):
    ranks = [rank | {"slurm_node": name} for rank in stored["ranks"]]
    (folder / "run.json").write_text(json.dumps(stored | {"ranks": ranks}))
    script = folder / "drain.sh"
    rendering = slurm.run_command(machine.PROGRAM, "report", folder / "run.json", "--drain", script)
    assert rendering.exit_code == 4
    return slurm.run_command("sh", script)


@pytest.mark.sanitize
@pytest.mark.parametrize("name", ["gpu[1-2]", "gpu1,gpu2", "ALL", "gpu9", "'; touch x; $(touch y)"])
def test_a_name_that_is_not_one_node_s_drains_nobody(slurm, tmp_path, convicted, name):
    result = drain_stored(slurm, tmp_path, convicted, name)
    assert (result.exit_code, slurm.drained()) == (1, {})
    assert f"{name} is not drained" in result.stderr
    assert {path.name for path in result.folder.iterdir()} == {"stdout", "stderr"}


@pytest.mark.parametrize(
    ("reason", "expected"),
    [("power work", "power work"), ("Not responding", "ddpbench: wrong-data")],
)
def test_a_down_node_keeps_a_person_s_reason(slurm, tmp_path, convicted, reason, expected):
    set_state(slurm, "gpu4", "DOWN", reason)
    assert drain_stored(slurm, tmp_path, convicted, "gpu4").exit_code == 0
    assert slurm.ask("sinfo", "--noheader", "--nodes=gpu4", "--format=%E").strip() == expected


@pytest.mark.parametrize(
    ("fault", "line"),
    [(None, "ddpbench: PASS 2 ranks on 1 node"), ("flip:rank=1", "ddpbench: FAIL [wrong-data] ")],
)
@pytest.mark.long
def test_the_node_check_as_a_prolog(slurm, tmp_path, fault, line):
    check = shlex.join(map(str, [*NODE_CHECK, "--json", tmp_path / "node.json", "--", "-e", "4K"]))
    variables = Simulator(gpus=2, fault=fault).environment() | {"TMPDIR": tmp_path}
    guard = '[ -n "$SLURM_JOB_GPUS" ] || exit 0'
    write_script(slurm.prolog, f"{guard}\n{exports(variables)}exec {check} >{tmp_path}/log 2>&1")
    slurm.run_command("srun", "--nodelist=gpu2", "--gpus-per-node=2", "true")
    lines = (tmp_path / "log").read_text().splitlines()
    assert len(lines) == 1
    assert lines[0].startswith(line)
    assert list(slurm.drained()) == (["gpu2"] if fault else [])
    stored = json.loads((tmp_path / "node.json").read_text())
    assert stored["slurm_job_id"].isdigit()
    assert [rank["slurm_node"] for rank in stored["ranks"]] == ["gpu2", "gpu2"]


def node_check(ddpbench, *arguments, **settings):
    result = ddpbench.run_command(*NODE_CHECK, *arguments, **settings)
    assert (len(result.stdout.splitlines()), result.stderr) == (1, "")
    return result.exit_code, result.stdout


def test_the_node_check_says_what_its_pass_lacks(ddpbench):
    env = Simulator(gpus=2).environment() | {"DDPSIM_NVML": "processes=1"}
    code, line = node_check(ddpbench, "--ranks=2", "--", "-e", "4K", "-c", "0", env=env)
    assert code == 0
    assert re.search(r"PASS .*warnings: .*device-busy.* Verification is off", line)


def test_the_node_check_keeps_an_input_that_is_also_its_report(ddpbench, tmp_path):
    path, env = tmp_path / "last.json", Simulator(gpus=2).environment()
    own, rolling = ("--ranks=2", "--json", path), ("--", "-e", "4K", f"--baseline={path}")
    assert node_check(ddpbench, *own, *rolling[:-1], env=env)[0] == 0
    assert node_check(ddpbench, *own, *rolling, env=env)[0] == 0
    passed = path.read_text()
    assert node_check(ddpbench, *own, "--launcher=true", *rolling, env=env)[0] == 3
    code, line = node_check(ddpbench, *own, "--criteria", path, env=env)
    assert (code, "overwritten" in line, path.read_text()) == (2, True, passed)


def test_the_node_check_fails_on_a_missing_gpu(ddpbench):
    code, line = node_check(ddpbench, "--ranks=3", env=Simulator(gpus=2).environment())
    assert code == 3
    assert line.startswith("ddpbench: FAIL [too-few-devices] ")


@pytest.mark.parametrize(
    ("launch", "code", "words"),
    [
        ('shift 2; exec mpirun -n 1 "$@"', 3, "2 ranks were asked for, but 1 rank on 1 node ran"),
        ("echo 'no slots' >&2", 3, "returned 0: no slots"),
        ("exec sleep 600", 6, "did not finish in 1 s"),
    ],
)
def test_the_node_check_never_passes_a_bad_launch(ddpbench, tmp_path, launch, code, words):
    launcher = write_script(tmp_path / "launcher", launch)
    limit = "--limit=1" if code == 6 else "--limit=60"
    result = node_check(ddpbench, "--ranks=2", limit, "--launcher", launcher, "--", *HOST.split())
    assert result[0] == code
    assert words in result[1]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--ranks 0", "--ranks: 0"),
        ("--limit", "needs a value"),
        ("-- -e many", "-e: 'many'"),
        ("-- --json x", "give it before --"),
    ],
)
def test_a_mistake_in_calling_the_node_check_is_exit_2(ddpbench, arguments, words):
    code, line = node_check(ddpbench, *arguments.split())
    assert code == 2
    assert words in line
