"""The Python package without PyTorch, which tests/pytorch adds; and the doctor under torchrun."""

import json
import shlex
import shutil
import subprocess
import sys
import textwrap
import zipfile

import pytest

from harness import Simulator, machine
from harness.launcher import BRIEF_SURVEY, YIELD
from harness.package import PREAMBLE, python_with_mpi4py, saved, stage_package, told

QUICK = "--backend mpi -e 1K -d float -o sum -n 2"


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    return stage_package(tmp_path_factory.mktemp("package"))


@pytest.fixture
def script(ddpbench, package, tmp_path):
    def run(body, ranks=0, sim=None, **variables):
        path = tmp_path / "script.py"
        path.write_text(PREAMBLE + textwrap.dedent(body))
        command = [python_with_mpi4py(), path]
        if ranks:
            command = [machine.mpirun(), "-n", str(ranks), "env", f"LD_PRELOAD={YIELD}", *command]
        env = package | BRIEF_SURVEY | (sim.environment() if sim else {}) | variables
        result = ddpbench.run_command(*command, env=env)
        assert result.exit_code == 0
        return result

    return run


def test_the_doctor_loads_nothing_and_knows_a_fork_from_a_forked_runtime(script):
    body = """
        def in_child(name):
            if (child := os.fork()) == 0:
                os._exit(check(name))
            os.waitpid(child, 0)

        check("alone")
        in_child("early")
        assert not {"mpi4py", "torch", "numpy"} & set(sys.modules)
        maps = open("/proc/self/maps").read()
        assert not [name for name in ("libmpi", "libcuda", "libddpbench") if name in maps]
        load_cuda()
        in_child("loaded")
        use(1)
        in_child("started")
        check("parent", waive=["preload"])
        ctypes.CDLL("libSynapse.so")
        in_child("gaudi")
        try:
            ddpbench.doctor(waive=["hang"])
        except ValueError as error:
            print(error)
        long = ddpbench.Finding("hang", "fail", [], [], [], "It waits. " * 9, "Use --a-flag. " * 9)
        print(ddpbench.SetupError([long]))
    """
    result = script(body, sim=Simulator(2, nccl_version=22809))
    assert [told(result, name) for name in ("alone", "early", "loaded", "parent")] == [[]] * 4
    for name, runtime in (("started", "CUDA"), ("gaudi", "Synapse")):
        assert told(result, name) == [("forked-runtime", "fail", [0])]
        assert runtime in saved(result, name)[0]["message"]
    assert f"1 with a device; NCCL 2.28.9 from {machine.BUILD}/sim/libnccl.so.2" in result.stderr
    assert "--waive" in result.stdout
    wrapped = result.stdout.partition("a check has failed\n")[2].splitlines()
    assert [len(line) for line in wrapped] == [74, 28, 75, 53]


def test_ranks_are_compared_through_mpi4py_and_one_that_stays_away_is_named(script):
    body = """
        from mpi4py import MPI
        rank = MPI.COMM_WORLD.rank
        check(f"cpu{rank}")
        use(0)
        check(f"same{rank}")
        for caller in range(2):
            if rank == caller:
                check(f"lone{rank}", timeout=0.1)
            MPI.COMM_WORLD.Barrier()
        use(rank)
        check(f"own{rank}")
        assert not MPI.COMM_WORLD.Iprobe()
    """
    result = script(body, ranks=2, sim=Simulator(2))
    for rank in range(2):
        assert told(result, f"cpu{rank}") == told(result, f"own{rank}") == []
        assert told(result, f"same{rank}") == [("duplicate-device", "fail", [0, 1])]
        assert told(result, f"lone{rank}") == [("coverage", "warn", [])]
        assert f"rank {1 - rank}" in saved(result, f"lone{rank}")[-1]["message"]


def test_a_spawned_worker_is_stopped_before_it_starts_mpi_again(script):
    body = """
        import multiprocessing
        if __name__ != "__main__" and check("worker"):
            sys.exit()
        {}
        if __name__ == "__main__":
            from mpi4py import MPI
            (worker := multiprocessing.get_context("spawn").Process()).start()
            worker.join()
    """
    assert told(script(body.format(""), ranks=1), "worker") == []
    result = script(body.format("from mpi4py import MPI"), ranks=1)
    assert told(result, "worker") == [("nested-launch", "fail", [])]


def test_a_child_that_imports_ddpbench_only_after_the_fork(ddpbench, package):
    body = """
        import ctypes, os
        def in_child():
            if (child := os.fork()) == 0:
                ctypes.CDLL("libSynapse.so")
                import ddpbench
                print([f.id for f in ddpbench.doctor(waive=["forked-runtime"])], flush=True)
                os._exit(0)
            os.waitpid(child, 0)
        in_child()
        ctypes.CDLL("libSynapse.so")
        in_child()
    """
    env = package | Simulator(0, gaudis=1).environment()
    result = ddpbench.run_command(sys.executable, "-c", textwrap.dedent(body), env=env)
    assert result.stdout.splitlines() == ["[]", "['forked-runtime']"]


def test_without_the_cuda_module_the_process_still_names_its_own_device(script, tmp_path):
    package = stage_package(tmp_path / "bare")
    shutil.rmtree(tmp_path / "bare/ddpbench/lib/ddpbench", ignore_errors=True)
    body = """
        from mpi4py import MPI
        for name, device in (("same", 1), ("own", MPI.COMM_WORLD.rank)):
            use(device)
            check(f"{name}{MPI.COMM_WORLD.rank}")
    """
    result = script(body, ranks=2, sim=Simulator(2), **package)
    assert told(result, "same1") == [("duplicate-device", "fail", [0, 1])]
    assert told(result, "own1") == []


def test_a_driver_that_hangs_does_not_hang_the_doctor(script):
    body = """
        load_cuda()
        ddpbench._doctor.PROGRAM_SECONDS = 0.5
        os.environ["DDPSIM_FAULT"] = "delay:in=cudaGetDeviceCount,us=100000000"
        real = ddpbench._doctor.ask_program
        def patient_later(*arguments):
            try:
                return real(*arguments)
            finally:
                ddpbench._doctor.PROGRAM_SECONDS = 60
        ddpbench._doctor.ask_program = patient_later
        check("hung")
    """
    assert told(script(body, sim=Simulator(2)), "hung") == [("no-device", "warn", [0])]


def test_run_gives_every_rank_the_report(script):
    body = f"""
        from mpi4py import MPI
        comm = MPI.COMM_WORLD
        report = ddpbench.run(comm, "--tests", "barrier", *{QUICK.split()})
        out = open(f"rank{{comm.rank}}", "w")  # the ranks' standard output would interleave
        print(report["verdict"], len(report["ranks"]), file=out)
        for arguments in ([comm, "--tests", "nonesuch"], [MPI.COMM_NULL]):
            try:
                ddpbench.run(*arguments)
            except (ValueError, TypeError) as error:
                print(type(error).__name__, error, file=out, flush=True)
    """
    result = script(body, ranks=2)
    for rank in range(2):
        lines = (result.folder / f"rank{rank}").read_text().splitlines()
        starts = [" ".join(line.split()[:2]) for line in lines]
        assert starts == ["pass 2", "ValueError --tests:", "TypeError ddpbench.run"]


def torchrun(ddpbench, workers, wrapper="", **variables):
    """The workers run in turn, and the worst exit code counts."""
    own = f"RANK=$r LOCAL_RANK=$r WORLD_SIZE={workers} LOCAL_WORLD_SIZE={workers} {wrapper}"
    loop = f'for r in $(seq 0 {workers - 1}); do {own} TORCHELASTIC_RUN_ID=a "$@" || code=$?; done'
    command = ["sh", "-c", loop + "; exit ${code:-0}", "sh", machine.PROGRAM, "doctor"]
    env = Simulator(4).environment() | variables
    return ddpbench.run_command(*command, "--json", "report.json", env=env)


def test_the_doctor_under_torchrun(ddpbench):
    result = torchrun(ddpbench, 3, CUDA_VISIBLE_DEVICES="1,3")
    assert (result.exit_code, result.blamed("too-few-devices")) == (3, [2])
    [finding] = result.findings("too-few-devices")
    assert "(CUDA_VISIBLE_DEVICES=1,3)" in finding["message"]
    assert "The node has 4" in finding["message"]
    assert "--nproc-per-node=2" in finding["remedy"]
    assert result.stdout.count("[too-few-devices]") == 1

    result = torchrun(ddpbench, 2)
    assert (result.exit_code, result.stdout.count("PASS")) == (0, 1)
    result = torchrun(ddpbench, 2, "CUDA_VISIBLE_DEVICES=$r")
    assert (result.exit_code, result.stdout.count("PASS")) == (0, 2)


def install_and_run(ddpbench, folder, source, *pip_options):
    venv, wheels = folder / "venv", folder / "wheels"
    pip = [venv / "bin/pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([sys.executable, "-m", "venv", venv], check=True, timeout=300)
    subprocess.run([*pip, "wheel", "-w", wheels, *pip_options, source], check=True, timeout=3000)
    [wheel] = wheels.iterdir()
    subprocess.run([*pip, "install", "--no-index", wheel], check=True, timeout=300)
    version = subprocess.check_output([venv / "bin/ddpbench", "--version"], text=True).split()[1]
    assert wheel.name.startswith(f"ddpbench-{version}-py3-none-")
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
    sources = (machine.ROOT / "python").rglob("*.py")
    assert {str(path.relative_to(machine.ROOT / "python")) for path in sources} <= names
    assert {"ddpbench/py.typed", "ddpbench/lib/libddpbench.so.0"} <= names

    options = [*shlex.split(QUICK)[2:], "--json", "report.json"]
    launch = ["sh", "-c", '. "$0"/bin/activate; exec "$@"', venv, machine.mpirun(), "-np", "2"]
    result = ddpbench.run_command(*launch, "ddpbench", *options, env=Simulator(2).environment())
    assert (result.report["verdict"], result.report["backend"]) == ("pass", "nccl")
    doctor = [venv / "bin/python", "-c", "import ddpbench; print(ddpbench.doctor())"]
    assert json.loads(ddpbench.run_command(*doctor).stdout) == []


@pytest.mark.long
def test_a_wheel_of_the_finished_build_runs_in_a_fresh_environment(ddpbench, tmp_path):
    source = tmp_path / "source"
    stage_package(source / "python")
    (source / "src/base").mkdir(parents=True)
    for name in ("pyproject.toml", "README.md", "src/base/version.h"):
        shutil.copy(machine.ROOT / name, source / name)
    install_and_run(ddpbench, tmp_path, source, "--config-settings=wheel.cmake=false")


@pytest.mark.large
def test_pip_builds_from_a_git_url(ddpbench, tmp_path):
    if not (machine.ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    machine.require_cuda_build()
    # The simulator's toolkit, which need not be the one on PATH.
    settings = ["ARCHITECTURES=80", f"COMPILER={machine.found_by_cmake('CMAKE_CUDA_COMPILER')}"]
    options = [f"--config-settings=cmake.define.CMAKE_CUDA_{setting}" for setting in settings]
    install_and_run(ddpbench, tmp_path, f"git+{machine.ROOT.as_uri()}", *options)
