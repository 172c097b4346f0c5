"""Turns a test's wishes into a command line and an environment."""

import os
import shlex
import tempfile
from pathlib import Path

from . import machine
from .bed import HOSTS
from .job import REPORT_NAME, SHIM_LOG_NAME, Job, new_tag

DEFAULT_TIMEOUT_SECONDS = 90
SOLO = machine.ROOT / "tests/testbed/solo"
YIELD = machine.BUILD / "tests/libddpyield.so"

# The caller's settings of these kinds would change what a test sees.
FOREIGN_PREFIXES = ("CUDA_VISIBLE_", "DDPBENCH_", "DDPSHIM_", "DDPSIM_", "NCCL_", "SLURM")

# What tests/testbed/solo sets, for a user who cannot make namespaces.
LOOPBACK_ONLY = {
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "HYDRA_IFACE": "lo",
    "UCX_NET_DEVICES": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
}

CROWDED_MACHINE = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
}

# Open MPI would spend a third of a small launch on a survey of the PCI bus and of each CPU, and on
# loading hwloc's plug-ins.
BRIEF_SURVEY = {"HWLOC_COMPONENTS": "-x86,-linux:pci,-linux:io", "HWLOC_PLUGINS_PATH": ""}

# Much of the rest goes on components that it does not choose.
FEW_COMPONENTS = {
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_coll": "^adapt,han,monitoring,sm,sync",
    "OMPI_MCA_osc": "^monitoring,pt2pt,rdma,ucx",
    "OMPI_MCA_shmem": "^posix,sysv",
    "OMPI_MCA_schizo": "^flux,jsm",
    "OMPI_MCA_pmix": "^flux,isolated",
    "OMPI_MCA_state": "^novm,tool",
    "OMPI_MCA_errmgr": "^default_tool",
    "OMPI_MCA_reachable": "^netlink",
}
# It spares PMIx its shared memory, but MPI_Init then fails on several hosts of several ranks.
ONE_HOST = {"PMIX_MCA_gds": "hash"}

NO_GRACE = {"OMPI_MCA_odls_base_sigkill_timeout": "0"}

# The shim is preloaded ahead of ASan, which is harmless since it wraps nothing but MPI. ASan's
# guess at the thread-local blocks of loaded libraries now and then crashes its leak check.
ASAN = "verify_asan_link_order=0:protect_shadow_gap=0:intercept_tls_get_addr=0"
# Open MPI has no frame pointers, so its leaks can be told from ours only by the slow unwinder.
LEAK_CHECK = {"ASAN_OPTIONS": f"{ASAN}:fast_unwind_on_malloc=0"}
SANITIZERS = {
    "ASAN_OPTIONS": f"{ASAN}:detect_leaks=0",
    "LSAN_OPTIONS": f"suppressions='{Path(__file__).with_name('leaks.supp')}':print_suppressions=0",
    "TSAN_OPTIONS": f"suppressions='{Path(__file__).with_name('races.supp')}'",
    "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1",
}


def exports(variables):
    return "".join(
        f"export {name}={shlex.quote(str(value))}; " for name, value in variables.items()
    )


def write_rank_script(folder, common, by_rank, is_wrapped):
    """The variables go in a script so that they reach remote ranks, and not the launcher."""
    # A test that may stage a machine needs all of hwloc's components.
    is_staged = is_wrapped or any("HWLOC_" in exports(own) for own in (common, *by_rank.values()))
    cases = "".join(f"{rank}) {exports(variables)};;\n" for rank, variables in by_rank.items())
    script = folder / "rank.sh"
    script.write_text(
        f"{'unset HWLOC_COMPONENTS' * is_staged}\n{exports(common)}\n"
        f'case ${{OMPI_COMM_WORLD_RANK:-$PMI_RANK}} in\n{cases}esac\nexec "$@"\n'
    )
    return script


def shim_environment(folder, fault, cuda_aware=False):
    return {
        "LD_PRELOAD": machine.BUILD / f"tests/libddpshim{'-cuda' * cuda_aware}.so",
        "DDPSHIM_FAULT": fault or "",
        "DDPSHIM_LOG": folder / SHIM_LOG_NAME,
    }


class Launcher:
    def __init__(self, folder, naps=True):
        """naps: whether ranks that wait long in MPI sleep, which makes their times coarser."""
        self.naps = naps
        self._folder = folder
        self._jobs = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for job in self._jobs:
            job.kill()

    def run(self, options="", *, grace=False, **settings):
        """Like start(), then waits for the result. No grace saves 2 s of each failing launch."""
        return self.start(options, grace=grace, **settings).wait()

    def start(
        self,
        options="",
        *,
        ranks=None,
        fault=None,
        shim=False,
        cuda_aware=False,
        program=machine.PROGRAM,
        sim=None,
        bed=None,
        env=None,
        rank_env=None,
        wrapper=(),
        report=True,
        grace=True,
        timeout=DEFAULT_TIMEOUT_SECONDS,
    ):
        """Starts ddpbench under mpirun, in a folder of its own.

        options:  its command line, split as a shell would
        ranks:    by default 4, or all the slots of `bed`
        fault:    DDPSHIM_FAULT; `shim` loads the shim for its counts alone
        cuda_aware: whether the shim lets MPI take simulated GPU buffers
        program:  ddpbench, or a link to it
        sim:      a Simulator
        env:      variables for all ranks; `rank_env` maps a rank to its own
        wrapper:  a command that each rank runs ddpbench through
        report:   whether to add --json
        grace:    whether mpirun pauses between the signals with which it ends a failed job
        """
        folder = self._new_folder()
        tag = new_tag()
        arguments = shlex.split(options)
        if report:
            arguments += ["--json", folder / REPORT_NAME]
        if machine.has_gpu() and not sim and "--backend" not in options:
            arguments += ["--backend", "mpi"]

        variables = {**tag, **SANITIZERS}
        if fault or shim or cuda_aware:
            variables |= shim_environment(folder, fault, cuda_aware)
        if self.naps or machine.is_mpich():
            variables["LD_PRELOAD"] = f"{YIELD} {variables.get('LD_PRELOAD', '')}"
        if sim:
            variables |= sim.environment()
        script = write_rank_script(folder, variables | (env or {}), rank_env or {}, bool(wrapper))

        if ranks is None:
            ranks = bed.ranks if bed else 4
        words = ["-n", str(ranks), "sh", script, *wrapper, program, *arguments]
        launcher_variables = tag | BRIEF_SURVEY | FEW_COMPONENTS | ({} if grace else NO_GRACE)
        if bed:
            # The tag is forwarded from the start, so that it marks ranks that are still shells.
            forwarded = [] if machine.is_mpich() else ["-x", *tag]  # MPICH forwards everything
            command = [HOSTS, "mpirun", *forwarded, *words]
            return self._start(command, folder, launcher_variables | bed.environment(), timeout)
        launcher_variables |= ONE_HOST
        return self._start_alone([machine.mpirun(), *words], folder, launcher_variables, timeout)

    def run_command(self, *command, env=None, timeout=DEFAULT_TIMEOUT_SECONDS, **checks):
        """Runs anything else, such as a script. A report.json that it writes is read back."""
        variables = {**new_tag(), **SANITIZERS, **(env or {})}
        return self._start_alone(command, self._new_folder(), variables, timeout).wait(**checks)

    def _new_folder(self):
        return Path(tempfile.mkdtemp(prefix=f"launch{len(self._jobs)}-", dir=self._folder))

    def _start_alone(self, command, folder, variables, timeout):
        if machine.can_make_namespaces():
            return self._start([SOLO, *command], folder, CROWDED_MACHINE | variables, timeout)
        return self._start(command, folder, CROWDED_MACHINE | LOOPBACK_ONLY | variables, timeout)

    def _start(self, command, folder, variables, timeout):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(FOREIGN_PREFIXES)}
        job = Job(command, folder, inherited | variables, timeout)
        self._jobs.append(job)
        return job
