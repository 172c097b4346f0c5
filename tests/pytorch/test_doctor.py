"""ddpbench.doctor() under real launchers, on simulated devices: five mistakes, and their fixes.

This PyTorch has no CUDA, so the scripts call the simulated runtime where PyTorch would call the
real one, and their groups use Gloo.
"""

import json
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from harness import Simulator, machine
from harness.package import PREAMBLE, saved, stage_package, told

TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--master-addr=127.0.0.1"]
IMPORTS = """
import torch, torch.distributed as dist, torch.multiprocessing as mp
local_rank = int(os.environ.get("LOCAL_RANK", 0))

def join(rank):
    dist.init_process_group("gloo", "tcp://127.0.0.1:29600", rank=rank, world_size=2)
"""


def torchrun(workers, *options):
    return [*TORCHRUN, f"--nproc-per-node={workers}", *options]


def mpirun(ranks):
    return [machine.mpirun(), "-n", str(ranks), sys.executable]


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    return stage_package(tmp_path_factory.mktemp("package"))


@pytest.fixture
def launch(ddpbench, package, tmp_path):
    def run(launcher, body, *, sim=None, imports=IMPORTS, fails=False, **variables):
        path = tmp_path / "train.py"
        path.write_text(PREAMBLE + imports + textwrap.dedent(body))
        env = package | (sim or Simulator(2)).environment() | {"GLOO_SOCKET_IFNAME": "lo"}
        result = ddpbench.run_command(*launcher, path, env=env | variables, timeout=240)
        assert (result.exit_code != 0) == fails
        return result

    return run


def assert_explain_agrees(result, finding, fix):
    """The log of the real failure gets the same id and the same fix."""
    answer = result.folder / "why.json"
    explain = [machine.PROGRAM, "explain", "--json", answer]
    subprocess.run(explain, input=result.stdout + result.stderr, text=True, timeout=60)
    [cause] = json.loads(answer.read_text())["findings"]
    assert cause["id"] == finding["id"]
    assert fix in cause["remedy"]
    assert fix in finding["remedy"]


def test_a_script_that_never_sets_its_device(launch):
    body = """
        load_cuda()
        dist.init_process_group("gloo")
        check(f"unset{local_rank}")
        use(0)
        check(f"same{local_rank}")
        class Id(ctypes.Structure):
            _fields_ = [("bytes", ctypes.c_byte * 128)]
        nccl, ids = ctypes.CDLL("libnccl.so.2"), [Id()]
        nccl.ncclGetUniqueId(ctypes.byref(ids[0]))
        dist.broadcast_object_list(ids := [bytes(ids[0])])
        comm = ctypes.byref(ctypes.c_void_p())
        code = nccl.ncclCommInitRank(comm, 2, Id.from_buffer_copy(ids[0]), local_rank)
        sys.exit(code)
    """
    result = launch(torchrun(2), body, fails=True, NCCL_DEBUG="WARN")
    for name in ("unset0", "unset1", "same0", "same1"):
        assert told(result, name) == [("duplicate-device", "fail", [0, 1])]
    assert_explain_agrees(result, saved(result, "same0")[0], "torch.cuda.set_device(local_rank)")


def test_the_sound_ways_to_choose_a_device(launch):
    body = """
        load_cuda()
        check(f"early{local_rank}")
        dist.init_process_group("gloo")

        dist.group.WORLD.bound_device_id = torch.device("cuda", local_rank)  # as device_id= does
        check(f"bound{local_rank}")
        dist.group.WORLD.bound_device_id = None

        from unittest.mock import patch
        with patch.multiple(  # model.to(local_rank), with no set_device
            torch.cuda, is_initialized=lambda: True, current_device=lambda: 0,
            device_count=lambda: 2, memory_reserved=lambda device: device == local_rank,
        ):
            check(f"moved{local_rank}")

        use(local_rank)
        check(f"set{local_rank}")
        if local_rank == 1:
            check("lone", timeout=0.2)
        dist.barrier()
        check(f"again{local_rank}")

        def collate(batch):
            return check(f"loader{local_rank}")
        loader = torch.utils.data.DataLoader(
            [0], num_workers=1, collate_fn=collate, multiprocessing_context="fork"
        )
        assert list(loader) == [False]
        check(f"last{local_rank}")
        dist.all_reduce(total := torch.ones(1))
        assert total == 2
        dist.destroy_process_group()
    """
    result = launch(torchrun(2), body)
    for name in ("early", "bound", "set", "again", "loader", "last"):
        assert told(result, f"{name}0") == told(result, f"{name}1") == []
    assert told(result, "moved0") == [("duplicate-device", "warn", [1])]
    assert told(result, "lone") == [("coverage", "warn", [])]
    assert result.stderr.count("2 ranks were compared; 2 with a device") == 5


def test_more_workers_than_visible_devices(launch):
    body = """
        load_cuda()
        check(f"early{local_rank}")
        dist.init_process_group("gloo")
        check(f"joined{local_rank}")
        dist.barrier()
        use(local_rank)
    """
    result = launch(torchrun(2), body, fails=True, CUDA_VISIBLE_DEVICES="1")
    for rank in range(2):
        assert told(result, f"early{rank}") == [("too-few-devices", "warn", [1])]
        assert told(result, f"joined{rank}") == [("too-few-devices", "fail", [1])]
    finding = saved(result, "early0")[0]
    assert "(CUDA_VISIBLE_DEVICES=1)" in finding["message"]
    assert "The node has 2, and that variable hides the rest" in finding["message"]
    assert_explain_agrees(result, finding, "--nproc-per-node=1")


def test_a_device_for_each_worker_and_a_job_on_cpus(launch):
    body = """
        dist.init_process_group("gloo")
        os.environ["CUDA_VISIBLE_DEVICES"] = "0"
        check(f"cpus{local_rank}")
        dist.destroy_process_group()
        os.environ["CUDA_VISIBLE_DEVICES"] = str(local_rank)
        use(0)
        check(f"early{local_rank}")
        store = f"file://{os.getcwd()}/store"
        dist.init_process_group("gloo", store, rank=local_rank, world_size=2)
        check(f"joined{local_rank}")
    """
    result = launch(torchrun(2), body)
    for name in ("cpus", "early", "joined"):
        assert told(result, f"{name}0") == told(result, f"{name}1") == []


def test_mp_spawn_inside_mpirun(launch):
    body = """
        def work(index):
            check("worker")
            from mpi4py import MPI

        if __name__ == "__main__":
            from mpi4py import MPI
            mp.spawn(work)
    """
    # Without -m mpi4py, the parent would hang in MPI_Finalize.
    result = launch([*mpirun(1), "-m", "mpi4py"], body, fails=True)
    assert told(result, "worker") == [("nested-launch", "fail", [])]
    assert_explain_agrees(result, saved(result, "worker")[0], "Use one launcher only")


def test_mpirun_alone(launch):
    body = """
        from mpi4py import MPI
        rank = MPI.COMM_WORLD.Split_type(MPI.COMM_TYPE_SHARED).rank
        use(rank)
        check(f"mpi{rank}")
        join(rank)
        check(f"torch{rank}")
        report = ddpbench.run(MPI.COMM_WORLD, "--tests", "barrier")
        assert (report["verdict"], report["backend"]) == ("pass", "nccl")
    """
    result = launch(mpirun(2), body)
    assert [told(result, name) for name in ("mpi0", "mpi1", "torch0", "torch1")] == [[]] * 4
    assert result.stderr.count("2 ranks were compared; 2 with a device") == 2


def test_mp_spawn_alone_with_ranks_that_load_different_nccls_and_then_freeze(launch):
    body = """
        def work(rank):
            os.environ["DDPSIM_NCCL_VERSION"] = ["22809", "22304"][rank]
            use(rank)
            join(rank)
            check(f"differ{rank}")
            check(f"waived{rank}", waive=["version-mismatch"])
            dist.all_gather_object(pids := [0, 0], os.getpid())
            if rank == 0:  # which holds the store
                dist.recv(torch.ones(1), 1)
                return
            import signal
            os.kill(pids[0], signal.SIGSTOP)
            check("frozen", timeout=0.5)
            os.kill(pids[0], signal.SIGCONT)
            dist.send(torch.ones(1), 0)

        if __name__ == "__main__":
            mp.spawn(work, nprocs=2)
    """
    result = launch([sys.executable], body)
    assert told(result, "differ0") == told(result, "differ1") == [("version-mismatch", "fail", [])]
    assert "NCCL 2.23.4 from" in saved(result, "differ1")[0]["message"]
    assert told(result, "waived1") == [("version-mismatch", "info", [])]
    assert told(result, "frozen") == [("coverage", "warn", [])]


def test_gaudi_workers_forked_before_and_after_the_runtime_loads(launch):
    body = """
        def work(rank, name):
            ctypes.CDLL("libSynapse.so")
            join(rank)
            check(f"{name}{rank}")

        mp.start_processes(work, ["before"], nprocs=2, start_method="fork")
        ctypes.CDLL("libSynapse.so")
        mp.start_processes(work, ["after"], nprocs=2, start_method="fork")
    """
    result = launch([sys.executable], body, sim=Simulator(0, gaudis=2))
    assert told(result, "before0") == told(result, "before1") == []
    assert told(result, "after0") == told(result, "after1") == [("forked-runtime", "fail", [0, 1])]
    # The error itself comes from Habana's PyTorch bridge, which is not simulated.
    result.stderr = (machine.ROOT / "tests/fixtures/logs/gaudi-fork.log").read_text()
    assert_explain_agrees(result, saved(result, "after0")[0], "fork before the runtime loads")


def test_a_tracing_launcher_that_loads_numpy_first(launch, tmp_path):
    tracer = tmp_path / "tracer.py"
    tracer.write_text(
        "import runpy, sys\nbefore = set(sys.modules)\nimport numpy\n"
        "for name in set(sys.modules) - before:\n    del sys.modules[name]\n"
        "runpy.run_path(sys.argv[1], run_name='__main__')\n"
    )
    body = "check('first')\nimport numpy\ncheck('second')"
    result = launch([*torchrun(1), tracer], body, imports="", fails=True)
    assert told(result, "first") == [("not-the-cluster", "fail", []), ("preload", "warn", [])]
    cause, wrapper = saved(result, "first")[:2]
    assert str(tracer) in wrapper["message"]
    assert_explain_agrees(result, cause, "under plain torchrun")
    result = launch(torchrun(1), body, imports="")
    assert told(result, "first") == told(result, "second") == []


def test_the_program_under_torchrun(ddpbench):
    def run(workers, *arguments):
        command = torchrun(workers, "--no-python", machine.PROGRAM, *arguments)
        return ddpbench.run_command(*command, env=Simulator(2).environment(), timeout=240)

    result = run(2, "doctor")
    assert (result.exit_code, result.stdout.count("PASS")) == (0, 1)
    result = run(3, "doctor")
    assert (result.exit_code, result.stdout.count("--nproc-per-node=2")) == (1, 1)
    result = run(2)
    assert (result.exit_code, result.stdout.count("[launcher-mismatch]")) == (1, 1)


def test_an_mpi4py_on_another_mpi_is_refused(launch, tmp_path):
    machine.require_open_mpi()
    if not shutil.which("mpirun.mpich"):
        pytest.skip("needs Debian's MPICH")
    body = "from mpi4py import MPI\nddpbench.run(MPI.COMM_WORLD)"
    launcher = ["mpirun.mpich", "-n", "1", sys.executable]
    # PyPI's mpi4py knows it by its usual name.
    (tmp_path / "libmpi.so.12").symlink_to(next(Path("/usr/lib").glob("*/libmpich.so.12")))
    mpich = {"LD_LIBRARY_PATH": str(tmp_path), "MPI4PY_MPIABI": "mpich"}
    result = launch(launcher, body, imports="", fails=True, **mpich)
    assert "mpi4py runs on MPICH" in result.stderr
    assert "ddpbench was built with Open MPI" in result.stderr
