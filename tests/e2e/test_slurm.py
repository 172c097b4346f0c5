"""The shipped batch job, the drain script and the prolog, under a real Slurm."""

import json
import re
import shlex
import shutil

import pytest

from harness import Bed, Simulator, machine
from harness.launcher import YIELD, exports
from harness.slurm import NODE_CHECK, Slurm, write_script

pytestmark = pytest.mark.long

ACCEPTANCE = machine.ROOT / "scripts/slurm/acceptance.sbatch"
STAGES = ("nodes", "rails", "whole")
SMALL = "-d float32 -o sum -b 4K -e 4K -n 2"
SWEEP = f"--tests bandwidth {SMALL}"
HOST = f"--backend mpi {SMALL}"
# The links are timed at up to 1 MiB, but the sweep has only its first size.
LINKS = "--tests links,bandwidth -b 4K -f 1024 -e 1M -n 2"
GPUS = Simulator(gpus=2)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    machine.require_open_mpi("the batch job's default launcher is srun --mpi=pmix")
    with Bed(6) as bed, Slurm(bed, tmp_path_factory.mktemp("slurm")) as slurm:
        yield slurm


@pytest.fixture
def slurm(cluster):
    yield cluster
    cluster.reset()


@pytest.fixture
def marks(tmp_path):
    """Pass marks that every job meets, so that speed is judged without timing its links."""
    (tmp_path / "low marks.csv").write_text("collective,bytes,max_time_us\nallreduce,4K,9000000\n")
    return ["--criteria", tmp_path / "low marks.csv"]


@pytest.fixture
def program(tmp_path):
    """Makes a ddpbench whose waits sleep. Its faults go by node, since ranks change in a rerun."""

    def write(**faults):
        cases = "".join(f"{node}) export DDPSIM_FAULT={rule} ;;\n" for node, rule in faults.items())
        start = f'LD_PRELOAD={YIELD} exec {machine.PROGRAM} "$@"'
        return write_script(
            tmp_path / "ddpbench", f"case $SLURMD_NODENAME in\n{cases}esac\n{start}"
        )

    return write


@pytest.fixture
def submit(slurm, program):
    def submit(allocation, options, *own_options, faults=None, **settings):
        script = [ACCEPTANCE, "--program", program(**faults or {}), *own_options]
        return slurm.sbatch(*allocation.split(), *script, "--", *options.split(), **settings)

    return submit


def path_of(job, ending, folder="."):
    return job.folder / folder / f"ddpbench-{job.id}{ending}"


def report(job, run=None, folder="."):
    path = path_of(job, f"-{run}.json" if run else ".json", folder)
    return json.loads(path.read_text()) if path.exists() else None


def verdicts(job, folder="."):
    return [node["verdict"] for node in report(job, folder=folder)["nodes"]]


def nodes_of(stored):
    return sorted({rank["slurm_node"] for rank in stored["ranks"]})


def summary(job):
    return dict(re.findall(r"^acceptance: ((?:nodes|rails|whole)\S*): (.*)$", job.output, re.M))


def drain(slurm, job, folder="."):
    return slurm.run_command("sh", path_of(job, "-drain.sh", folder))


def set_state(slurm, node, state, reason):
    slurm.ask("scontrol", "update", f"NodeName={node}", f"State={state}", f"Reason={reason}")


def test_a_slow_node_and_a_wrong_one_are_drained_and_the_rest_accepted(slurm, submit):
    faults = {"gpu2": "slow:scope=inter,factor=0.3", "gpu5": "send-flip:in=ncclAllReduce"}
    job = submit("-N6 --gpus-per-node=2", LINKS, sim=GPUS, faults=faults, timeout=300)
    assert job.wait() == 4
    assert verdicts(job) == ["accept", "reject", "accept", "accept", "reject", "accept"]
    good = path_of(job, "-good-nodes").read_text().split()
    assert good == ["gpu1", "gpu3", "gpu4", "gpu6"]
    assert path_of(job, "-bad-nodes").read_text().split() == ["gpu2", "gpu5"]
    last = report(job)["runs"][-1]
    assert (nodes_of(last), last["verdict"], last["split"]) == (good, "pass", "none")
    assert (last["findings"], {link["status"] for link in last["links"]}) == ([], {"ok"})
    assert "4 of 6 nodes accepted" in path_of(job, ".html").read_text()
    assert f"sh {path_of(job, '-drain.sh')}" in job.output

    assert slurm.drained() == {}
    assert drain(slurm, job).exit_code == 0
    reasons = slurm.drained()
    assert list(reasons) == ["gpu2", "gpu5"]
    assert re.search(rf"[\d.]+ GB/s.*ddpbench: slow-node \(job {job.id}\)", reasons["gpu2"])
    assert f"ddpbench: wrong-data (job {job.id})" in reasons["gpu5"]

    set_state(slurm, "gpu2", "DRAIN", "new cable on order")
    assert "gpu2 is left as it is" in drain(slurm, job).stdout
    assert slurm.drained()["gpu2"] == "new cable on order"


def test_the_job_goes_on_without_a_node_that_hangs(slurm, submit, marks):
    own_options = ["--launcher", machine.mpirun(), "--drain-limit", "0", *marks]
    faults = {"gpu2": "freeze:rank=2,in=ncclAllReduce"}
    job = submit("-N3 --gres=gpu:2", f"{SWEEP} -T 3", *own_options, sim=GPUS, faults=faults)
    assert job.wait() == 6
    assert verdicts(job) == ["accept", "reject", "accept"]
    assert list(summary(job)) == ["nodes", "nodes-2", "rails", "whole"]
    assert nodes_of(report(job, "whole")) == ["gpu1", "gpu3"]
    assert report(job, "whole")["findings"] == []
    assert "nobody is drained" in drain(slurm, job).stdout
    assert slurm.drained() == {}


@pytest.mark.sanitize
def test_a_program_in_a_container_and_stale_variables(slurm, program, marks, tmp_path):
    # As under pyxis, only what srun starts with this option can find the program.
    srun = write_script(
        tmp_path / "srun",
        f'[ "$1" = --container-image=image ] && shift && PATH=$PATH:{program().parent} '
        f'exec {shutil.which("srun")} "$@"',
    )
    stale = {"SLURM_NTASKS": "2", "SLURM_NTASKS_PER_NODE": "1", "SLURM_GPUS_PER_NODE": "1"}
    job = slurm.sbatch(
        *("-N2", "--gres=gpu:2", ACCEPTANCE, "--reports", "the reports", *marks),
        *("--launcher", f"{srun} --container-image=image --mpi=pmix", "--", *SWEEP.split()),
        sim=GPUS,
        env=stale | {"DDPSIM_NVML": "gpu=1,clocks=32"},
    )
    assert job.wait() == 0
    assert job.output.endswith(f"acceptance: PASS (job {job.id}, exit code 0)\n")
    assert verdicts(job, "the reports") == ["accept", "accept"]
    text = path_of(job, ".txt", "the reports").read_text()
    assert text in job.output
    assert re.search(r"warning +gpu\[1-2\]: device-health", text)
    for stage, split in zip(STAGES, ("node", "rail", "none"), strict=True):
        stored = report(job, stage, "the reports")
        assert (stored["verdict"], stored["backend"], stored["split"]) == ("pass", "nccl", split)
        assert stored["slurm_job_id"] == job.id
        names = [(rank["host"], rank["slurm_node"]) for rank in stored["ranks"]]
        assert names == 2 * [("node1", "gpu1")] + 2 * [("node2", "gpu2")]
    runs = ["", *(f"-{stage}" for stage in STAGES)]
    files = [f"{run}.{kind}" for run in runs for kind in ("json", "txt", "html")]
    assert set((job.folder / "the reports").iterdir()) == {
        path_of(job, ending, "the reports")
        for ending in [*files, "-drain.sh", "-good-nodes", "-bad-nodes"]
    }
    assert (drain(slurm, job, "the reports").exit_code, slurm.drained()) == (0, {})


@pytest.mark.parametrize(
    ("allocation", "options", "has_marks", "gap"),
    [
        ("--gpus-per-node=1", "", True, "untested-devices"),
        ("--gpus-per-node=2", "--backend mpi", True, "host-memory"),
        ("--gpus-per-node=2", "", False, "speed-not-judged"),
    ],
)
@pytest.mark.large(allocation="--gpus-per-node=2")
def test_a_partial_test_accepts_nobody(submit, marks, allocation, options, has_marks, gap):
    job = submit(f"-N1 {allocation}", f"{SWEEP} {options}", *marks * has_marks, sim=GPUS)
    assert job.wait() == 0
    assert job.output.endswith(f"acceptance: RETEST (job {job.id}, exit code 0)\n")
    [node] = report(job)["nodes"]
    assert (node["verdict"], node["gaps"]) == ("retest", [gap])
    assert path_of(job, "-good-nodes").read_text() == ""


@pytest.mark.large
def test_each_node_answers_for_the_gpus_that_it_holds(slurm, marks, program, tmp_path):
    # Without the script's own --exclusive, the job holds two GPUs on one node and one on the other.
    shared = write_script(tmp_path / "job", 'exec "$@"')
    script = [shared, ACCEPTANCE, "--program", program(), *marks, "--", *SWEEP.split()]
    job = slurm.sbatch("-N2", "-n2", "--gpus=3", *script, sim=GPUS)
    assert job.wait() == 0
    granted = [rank["granted_devices"] for rank in report(job, "whole")["ranks"]]
    assert sorted(zip(granted, verdicts(job), strict=True)) == [(1, "accept"), (2, "retest")]


def test_the_saved_state_stands_if_the_batch_host_dies(slurm, marks, program, tmp_path):
    launcher = write_script(
        tmp_path / "launcher",
        'case $* in *"--split rail"*) kill -KILL $PPID ;; *) exec srun --mpi=pmix "$@" ;; esac',
    )
    script = [ACCEPTANCE, "--program", program(), "--launcher", launcher, "--node-criteria"]
    job = slurm.sbatch("-N1", "--gres=gpu:2", *script, marks[1], "--", *SMALL.split(), sim=GPUS)
    job.wait_for_end()
    assert (report(job, "nodes")["verdict"], report(job)["verdict"]) == ("pass", "incomplete")
    assert (verdicts(job), path_of(job, "-good-nodes").read_text()) == (["retest"], "")
    for ending in (".txt", ".html"):
        assert "INCOMPLETE" in path_of(job, ending).read_text()


@pytest.mark.large
def test_a_baseline_job_with_fewer_nodes_is_compared_where_it_can_be(submit, tmp_path):
    old = submit("-N1 --gpus-per-node=2", SWEEP, "--reports", tmp_path, sim=GPUS)
    assert old.wait() == 0
    own_options = ["--reports", tmp_path, "--baseline-job", old.id]
    job = submit("-N2 --gpus-per-node=2", SWEEP, *own_options, sim=GPUS)
    assert job.wait() == 0
    assert summary(job) == dict.fromkeys(STAGES, "pass")
    compared = [
        mark for mark in report(job, "nodes", tmp_path)["marks"] if mark["kind"] == "baseline"
    ]
    assert [(mark["group"], mark["status"]) for mark in compared] == [(0, "met")]
    assert "Nothing was compared" in path_of(job, "-whole.txt", tmp_path).read_text()


@pytest.mark.large
def test_each_stage_gets_its_own_marks_and_baseline(submit, tmp_path):
    marks = {"nodes": tmp_path / "low marks.csv", "whole": tmp_path / "high marks.csv"}
    marks["nodes"].write_text("collective,bytes,nodes,min_busbw_gb_s\nallreduce,4K,1,0.001\n")
    marks["whole"].write_text("collective,bytes,nodes,min_busbw_gb_s\nallreduce,4K,2,1000\n")
    arguments = ["-N2 --gpus-per-node=2", SWEEP, "--reports", tmp_path]
    criteria = ["--node-criteria", marks["nodes"], f"--criteria={marks['whole']}"]
    first = submit(*arguments, *criteria, sim=GPUS)
    assert first.wait() == 5
    assert summary(first) == {"nodes": "pass", "rails": "pass", "whole": "too slow"}

    slower = Simulator(gpus=2, fault="slow:scope=inter,factor=0.1")
    second = submit(*arguments, "--baseline-job", first.id, sim=slower)
    assert second.wait() == 5
    assert summary(second) == {"nodes": "pass", "rails": "too slow", "whole": "too slow"}


@pytest.mark.large
def test_marks_for_all_the_nodes_accept_none_of_fewer(submit, tmp_path):
    (tmp_path / "marks.csv").write_text("collective,bytes,nodes,max_time_us\nallreduce,4K,3,9e6\n")
    own_options = ["--criteria", tmp_path / "marks.csv"]
    job = submit("-N3 --gpus=6", SWEEP, *own_options, sim=GPUS, faults={"gpu1": "flip"})
    assert job.wait() == 4
    assert (summary(job)["rails"], summary(job)["whole"]) == ("pass", "bad usage or input")
    assert verdicts(job) == ["reject", "retest", "retest"]


@pytest.mark.large
def test_neither_a_full_disk_nor_the_launcher_changes_the_verdict(slurm, program, tmp_path):
    # Only the job's own children see the disk, so mpirun must not go through Slurm.
    launcher = write_script(
        tmp_path / "forgiving", f'env -u SLURM_JOBID {machine.mpirun()} "$@" || true'
    )
    on_small_disk = 'mkdir disk && mount -t tmpfs -o size=96k tmpfs disk && "$@"; code=$?'
    job = slurm.sbatch(
        *("-N1", "--gres=gpu:2", "--exclusive"),
        write_script(tmp_path / "job", 'exec unshare --mount "$@"'),
        *("sh", "-c", f"{on_small_disk}; cp -a disk left; exit $code", "sh", ACCEPTANCE),
        *("--program", program(gpu1="flip:rank=1"), "--launcher", launcher),
        *("--reports", "disk", "--", *SMALL.split()),
        sim=GPUS,
    )
    assert job.wait() == 4
    assert summary(job)["nodes"] == "wrong data"
    assert "could not be written" in job.output
    left = list((job.folder / "left").glob("*.*"))
    assert all(path.stat().st_size > 0 and path.suffix != ".tmp" for path in left)


@pytest.mark.parametrize(
    ("launch", "outcome"),
    [
        ('shift 2; exec srun --mpi=pmix -N2 -n2 "$@"', "wrong rank count: 2 ranks on 2 nodes"),
        pytest.param(
            'exec srun --mpi=pmix -N1 "$@"',
            "wrong rank count: 4 ranks on 1 node",
            marks=pytest.mark.large,
        ),
        ("exit 0", "no report"),
    ],
    ids=["too few ranks", "too few nodes", "no ranks"],
)
def test_a_launch_that_is_not_what_was_asked_for_fails(slurm, submit, tmp_path, launch, outcome):
    launcher = write_script(tmp_path / "launcher", launch)
    job = submit("-N2 --ntasks-per-node=2", HOST, "--launcher", launcher)
    assert job.wait() == 3
    assert summary(job)["nodes"].startswith(outcome)
    assert (summary(job)["whole"], report(job)["verdict"]) == ("not run", "incomplete")
    assert "nobody is drained" in drain(slurm, job).stdout


@pytest.mark.parametrize(
    ("allocation", "own_options", "options", "words"),
    [
        ("-N1 -n1", ["--criteria", "absent.csv"], "", "cannot read absent.csv"),
        ("-N1 -n1", ["-e", "4K"], "", "-e: unknown option"),
        ("-N1 -n1", ["--drain-limit", "few"], "", "--drain-limit: 'few'"),
        ("-N1 -n1", [], "--json mine.json", "names its reports itself"),
        ("-N1 -n1", [], "-e many", "nodes: bad usage"),
        pytest.param("-N1 -n1 : -N1 -n1", [], "", "heterogeneous", id="heterogeneous"),
    ],
)
def test_a_mistake_in_the_submission_is_exit_2(submit, allocation, own_options, options, words):
    job = submit(allocation, options, *own_options)
    assert job.wait() == 2
    assert words in job.output


def warn_of_the_time_limit(slurm, job, condition):
    """Sends what the script's --signal asks Slurm for, which checks its limits only every 30 s."""
    assert re.search(r"^#SBATCH --signal=B:USR1@\d+$", ACCEPTANCE.read_text(), re.MULTILINE)
    job.wait_until(condition)
    slurm.ask("scancel", "--batch", "--signal=USR1", job.id)


@pytest.mark.parametrize(
    "launcher", [pytest.param("srun --mpi=pmix", marks=pytest.mark.large), "mpirun"]
)
def test_the_warning_stops_the_job_cleanly(slurm, submit, launcher):
    job = submit("-N2 -n4", f"{HOST} -n 2000000000", "--launcher", launcher)
    warn_of_the_time_limit(slurm, job, lambda: "set-up" in job.output)
    assert job.wait() == 8
    assert summary(job) == {"nodes": "incomplete", "rails": "not run", "whole": "not run"}
    stored = report(job, "nodes")
    assert (stored["verdict"], stored["interrupted_by"]) == ("incomplete", "SIGUSR1")
    assert verdicts(job) == ["retest", "retest"]


def test_the_warning_ends_a_soak_with_the_verdict_that_it_earned(slurm, submit, marks):
    job = submit("-N1 --gpus-per-node=2", SWEEP, "--duration", "1h", *marks, sim=GPUS)
    warn_of_the_time_limit(slurm, job, lambda: (report(job, "whole") or {}).get("cycles"))
    assert job.wait() == 0
    assert (report(job, "whole")["interrupted_by"], verdicts(job)) == ("SIGUSR1", ["accept"])
    text = path_of(job, "-whole.txt").read_text()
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
    assert (
        slurm.ask("sinfo", "--noheader", "--nodes=gpu4", "--format=%E").strip().endswith(expected)
    )


@pytest.mark.parametrize(
    ("fault", "line"),
    [(None, "ddpbench: PASS 2 ranks on 1 node"), ("flip:rank=1", "ddpbench: FAIL [wrong-data] ")],
)
@pytest.mark.large(fault=None)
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
