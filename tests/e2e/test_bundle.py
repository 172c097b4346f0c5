"""The bundle, in a root that has a shell and a C library, and no MPI, jansson or compiler."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from harness import machine
from harness.bed import HOSTS

pytestmark = pytest.mark.long

BUNDLE = machine.ROOT / "scripts/bundle"
THIS_BUILD = {"DDPBENCH_BUILD_DIR": str(machine.BUILD)}
QUICK = ["--tests", "bandwidth", "-b", "1K", "-e", "1K", "-n", "2", "--json", "report.json"]
TOOLS = "bash cat dirname env false getconf grep mkdir mktemp realpath rm sed sort timeout wc"
NOBODY = 65534
WHEEL = "lib/python3.12/site-packages/nvidia/nccl/lib"

# ENTER ROOT SITE USER COMMAND...: the site is read-only at its own path, and /work is the current
# folder.
ENTER = """set -e
root=$1 site=$2 user=$3; shift 3
for folder in /dev /proc /sys; do mount --rbind $folder "$root$folder"; done
mount --bind -o ro "$site" "$root$site"
chmod a+rwx . && mount --bind . "$root/work"
exec chroot --userspec "$user:$user" "$root" env -C /work "$@"
"""


def output_of(*command, **settings):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **settings)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def copy(file, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(file, target)


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/usr/bin/env bash\n{text}\n")
    path.chmod(0o755)
    return path


class Node:
    """The bare root, and the folder `site` with all that a user brings to it."""

    def __init__(self, folder, tarball):
        self.root, self.site = folder / "root", folder / "site"
        self._make_root()
        self.site.mkdir()
        output_of("tar", "-xf", tarball, "-C", self.site)
        [self.top] = self.site.iterdir()
        self.mpirun, self.ddpbench = self.top / "bin/mpirun", self.top / "bin/ddpbench"
        # The simulated GPUs are the node's driver, and come without NCCL.
        shutil.copytree(machine.BUILD / "sim", self.site / "driver")
        for file in self.site.glob("driver/libnccl*"):
            file.unlink()
        for place in ("own", f"env/{WHEEL}"):
            copy(machine.BUILD / "sim/libnccl.so.2", self.site / place / "libnccl.so.2")
        self.gpus = {"LD_LIBRARY_PATH": self.site / "driver", "DDPSIM_GPUS": 2}

    def _make_root(self):
        for name in ("dev", "proc", "sys", "tmp", "work", f".{self.site}"):
            (self.root / name).mkdir(parents=True, exist_ok=True)
        (self.root / "tmp").chmod(0o1777)
        tools = [shutil.which(name) for name in TOOLS.split()]
        for tool in tools:
            copy(tool, self.root / "usr/bin" / Path(tool).name)
        self.add_libraries_of(*tools)
        [libc] = self.root.rglob("libc.so.6")
        for name in ("libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1"):
            copy(Path("/", libc.relative_to(self.root)).with_name(name), libc.with_name(name))

    def add_libraries_of(self, *programs):
        for library in set(re.findall(r"(/\S+) \(0x", output_of("ldd", *programs))):
            copy(library, self.root / f".{library}")

    def enter(self, user=0):
        return ["unshare", "--mount", "sh", "-c", ENTER, "-", self.root, self.site, str(user)]

    def run(self, launcher, *command, user=0, **env):
        """With no variable but these, and the mark by which the harness finds stray processes."""
        clean = ["bash", "-c", 'exec env -i E2E_JOB="$E2E_JOB" "$@"', "-"]
        settings = [f"{name}={value}" for name, value in env.items()]
        return launcher.run_command(*self.enter(user), *clean, *settings, *command)

    def launch(self, launcher, **env):
        return self.run(launcher, self.mpirun, "-np", "2", self.ddpbench, *QUICK, **env)


@pytest.fixture(scope="module")
def tarball(tmp_path_factory):
    machine.require_cuda_build()
    if Path(machine.mpirun()).resolve() != Path("/usr/bin/orterun"):
        pytest.skip("needs a build with Debian's Open MPI 4")
    file = tmp_path_factory.mktemp("tarball") / "bundle.tar.gz"
    # With the simulator on, which must not get packed.
    simulator = {"LD_LIBRARY_PATH": str(machine.BUILD / "sim")}
    with machine.turn_to_make():
        output_of(BUNDLE, file, env=os.environ | THIS_BUILD | simulator)
    return file


@pytest.fixture(scope="module")
def node(tmp_path_factory, tarball):
    machine.require_namespaces()
    machine.require_no_gpu()
    return Node(tmp_path_factory.mktemp("node"), tarball)


def inventory(result, name):
    [value] = [row["value"] for row in result.report["inventory"] if row["name"] == name]
    return value


def passed(result):
    assert (result.exit_code, result.stderr) == (0, "")
    return result.report["backend"], len(result.report["ranks"])


def test_the_root_has_no_mpi_jansson_or_compiler(node):
    unwanted = re.compile(r"mpi|orte|open-|hwloc|event|jansson|cuda|nccl|^g?cc|clang|python|^ssh")
    files = [path.name for path in node.root.rglob("*") if path.is_file()]
    assert "libc.so.6" in files
    assert not list(filter(unwanted.search, files))


def test_the_size_and_the_layout(tarball, node):
    assert tarball.stat().st_size < 60e6
    for name in ("ddpbench", "mpirun", "gpu-check"):
        assert os.access(node.top / "bin" / name, os.X_OK)
    for path in node.top.rglob("*"):
        assert path.resolve(strict=True).is_relative_to(node.top)
    [runtime] = node.top.glob("lib/libcudart.so.*")
    assert runtime.read_bytes() == Path(machine.found_by_cmake("CUDA_cudart_LIBRARY")).read_bytes()


def test_no_library_can_stand_in_for_one_of_the_hosts(node):
    libraries = [path.name for path in node.top.glob("lib/lib*")]
    assert [name for name in libraries if not re.search(r"^libcudart|\.bundled$", name)] == []
    assert not re.search(r"verbs|rdma|libnl|fabric|libuc|stdc|nccl|libcuda\.", " ".join(libraries))


def test_every_file_has_a_licence(node):
    folder = node.top / "licences"
    rows = [line.split("\t") for line in (folder / "INDEX").read_text().splitlines()]
    licences = {node.top / path: licence for path, licence, _ in rows}
    files = [path for path in node.top.rglob("*") if path.is_file() and not path.is_symlink()]
    assert {path for path in files if folder not in path.parents} == licences.keys()
    for name in set(licences.values()) - {"-"}:
        text = (folder / name).read_text()
        assert "copyright" in text.lower()
        for standard in re.findall(r"/usr/share/(common-licenses/[-\w.]*\w)", text):
            assert (folder / standard).is_file()
    ours = {path.name for path, licence in licences.items() if licence == "-"}
    assert {name for name in ours if ".so" in name} == {"ddpbench-cuda.so"}


def test_a_missing_licence_leaves_no_bundle(ddpbench, node):
    hide = 'mount -t tmpfs none "$(realpath /usr/share/doc/libjansson4)" && exec "$@"'
    command = ["unshare", "--mount", "sh", "-c", hide, "-", BUNDLE, "bundle.tar.gz"]
    with machine.turn_to_make():
        result = ddpbench.run_command(*command, env=THIS_BUILD, timeout=300)
    assert result.exit_code == 1
    assert re.search(r"no licence for \S+libjansson", result.stderr)
    assert not list(result.folder.glob("bundle*"))


@pytest.mark.parametrize(
    ("arguments", "code"), [([], 2), (["bundle.zip"], 2), (["absent/bundle.tar.gz"], 1)]
)
def test_a_bad_file_name_is_refused(ddpbench, arguments, code):
    result = ddpbench.run_command(BUNDLE, *arguments, env=THIS_BUILD)
    assert result.exit_code == code
    assert ".tar.gz" in result.stderr.splitlines()[-1]


@pytest.mark.parametrize("user", [0, NOBODY])
def test_the_main_job_needs_no_setting(ddpbench, node, user):
    result = node.run(ddpbench, node.mpirun, "-np", "4", node.ddpbench, *QUICK, user=user)
    assert passed(result) == ("mpi", 4)


def test_the_commands_that_need_no_launcher(ddpbench, node):
    version = ddpbench.run_command(machine.PROGRAM, "--version").stdout
    assert node.run(ddpbench, node.ddpbench, "--version").stdout == version

    doctor = node.run(ddpbench, node.ddpbench, "doctor", "--json", "report.json")
    assert passed(doctor) == ("mpi", 1)
    assert "no NVIDIA driver" in inventory(doctor, "back end nccl")  # so says the real runtime
    suggested = doctor.stdout.split("To test this node:\n")[1].split()
    assert passed(node.run(ddpbench, *suggested, *QUICK)) == ("mpi", 2)

    alone = node.run(ddpbench, node.ddpbench, *QUICK)
    assert passed(alone) == ("mpi", 1)
    stored = shutil.copy(alone.folder / "report.json", node.site)
    report = node.run(ddpbench, node.ddpbench, "report", stored)
    assert (report.exit_code, "PASS" in report.stdout) == (0, True)


def test_spaces_links_and_other_names(ddpbench, node):
    top = shutil.copytree(node.top, node.site / "a b", symlinks=True, copy_function=os.link)
    link = node.site / "launch"
    link.symlink_to(top / "bin/mpirun")
    program = top / "libexec/ddpbench/nccl-tests/all_gather_perf"
    options = ["-b", "1K", "-e", "1K", "--json", "report.json"]
    result = node.run(ddpbench, link, "-np", "2", program, *options)
    assert passed(result) == ("mpi", 2)
    assert result.rows(collective="allgather")
    result = node.run(ddpbench, node.top / program.relative_to(top), "-g", "2", *options)
    assert (passed(result), bool(result.rows(collective="allgather"))) == (("mpi", 2), True)

    refusal = node.run(ddpbench, link, "--host", "localhost", program)
    assert (refusal.exit_code, "without spaces" in refusal.stderr) == (2, True)
    refusal = node.run(ddpbench, top.rename(node.site / "a:b") / "bin/ddpbench")
    assert (refusal.exit_code, "without ':'" in refusal.stderr) == (2, True)


def test_a_sites_open_mpi_is_not_mixed_in(ddpbench, node):
    site, etc = node.site / "ompi", node.root / "etc/openmpi"
    for name in ("mpirun", "orted"):
        script(site / name, "exit 99")
    for library in node.top.glob("lib/*.bundled"):
        (site / library.stem).write_text("not a library")
    etc.mkdir(parents=True)
    for folder in (site, etc):
        (folder / "openmpi-mca-params.conf").write_text("btl = absent\n")
    module = {"PATH": f"{site}:/usr/bin", "LD_LIBRARY_PATH": site, "OPAL_PREFIX": site}
    module |= {"OPAL_SYSCONFDIR": site, "OPAL_DESTDIR": site}
    module |= {"OMPI_MCA_pml": "ucx", "OMPI_MCA_btl": "^vader,tcp"}
    result = node.launch(ddpbench, **module)
    shutil.rmtree(etc)
    assert passed(result) == ("mpi", 2)


@pytest.mark.parametrize("variable", ["VIRTUAL_ENV", "CONDA_PREFIX"])
def test_nccl_is_found_in_the_active_environment(ddpbench, node, variable):
    result = node.launch(ddpbench, **node.gpus, **{variable: node.site / "env"})
    assert passed(result) == ("nccl", 2)
    assert WHEEL in inventory(result, "NCCL")


def test_nccl_is_found_by_the_python_on_path(ddpbench, node):
    python, stdlib = node.site / "python", Path(sysconfig.get_path("stdlib"))
    copy(sys.executable, python / "bin/python3")
    node.add_libraries_of(sys.executable)
    for file in [*stdlib.glob("*.py"), *stdlib.glob("encodings/*.py")]:
        copy(file, python / "lib" / file.relative_to(stdlib.parent))
    env = node.gpus | {"PATH": f"{python}/bin:/usr/bin", "PYTHONHOME": python}
    doctor = [node.ddpbench, "doctor", "--json", "report.json"]

    without = node.run(ddpbench, *doctor, **env)
    assert (without.exit_code, without.failures) == (3, {"no-device"})
    packages = (node.site / "env" / WHEEL).parents[2]
    assert WHEEL in inventory(node.run(ddpbench, *doctor, **env, PYTHONPATH=packages), "NCCL")


def test_the_users_own_nccl_wins(ddpbench, node):
    env = node.gpus | {"LD_LIBRARY_PATH": f"{node.site}/driver:{node.site}/own"}
    result = node.launch(ddpbench, **env, VIRTUAL_ENV=node.site / "env")
    assert passed(result) == ("nccl", 2)
    assert inventory(result, "NCCL").endswith("/own/libnccl.so.2")


def test_nccl_can_travel_in_the_bundle(ddpbench, node):
    top = shutil.copytree(node.top, node.site / "with-nccl", symlinks=True, copy_function=os.link)
    shutil.copy(node.site / "own/libnccl.so.2", top / "lib")
    doctor = [top / "bin/ddpbench", "doctor", "--json", "report.json"]
    result = node.run(ddpbench, *doctor, **node.gpus, VIRTUAL_ENV=node.site / "env")
    assert inventory(result, "NCCL").endswith("/with-nccl/lib/libnccl.so.2")


@pytest.mark.parametrize(("version", "uses_ours"), [("2.28", True), ("2.99", False)])
def test_the_newer_glibc_is_used(ddpbench, node, version, uses_ours):
    getconf = script(node.site / version / "getconf", f"echo glibc {version}")
    env = node.gpus | {"PATH": f"{getconf.parent}:/usr/bin", "VIRTUAL_ENV": node.site / "env"}
    result = node.launch(ddpbench, **env, LD_DEBUG="libs", LD_DEBUG_OUTPUT="/work/loader")
    assert passed(result) == ("nccl", 2)
    logs = [path.read_text() for path in result.folder.glob("loader.*")]
    processes = sum(f"calling init: {node.top}/lib/glibc/libc.so.6" in log for log in logs)
    assert processes == (3 if uses_ours else 0)


def test_other_nodes_need_neither_mpi_nor_the_environment(ddpbench, node, testbed):
    bed = testbed(2)
    enter = shlex.join(map(str, node.enter()))
    ssh = script(
        node.site / "agent",
        f'exec {HOSTS} exec "$1" env -i PATH="$PATH" {enter} bash -c "${{*:2}}"',
    )
    forwarded = [word for name, value in node.gpus.items() for word in ("-x", f"{name}={value}")]
    result = ddpbench.run_command(
        *[HOSTS, "exec", "head", "env", "-u", "OMPI_MCA_btl", "-u", "OMPI_MCA_oob_tcp_if_include"],
        *[node.mpirun, "--mca", "plm_rsh_agent", ssh, "--mca", "plm_rsh_no_tree_spawn", "1"],
        *["--host", ",".join(bed.hosts), "--wdir", "/work", *forwarded, node.ddpbench, *QUICK],
        env=bed.environment() | {"VIRTUAL_ENV": str(node.site / "env")},
    )
    assert passed(result) == ("nccl", 2)
    assert [rank["host"] for rank in result.report["ranks"]] == bed.hosts
    assert WHEEL in inventory(result, "NCCL")


def test_gpu_check_needs_no_python_and_no_writable_folder(ddpbench, node):
    command = ["env", "-C", node.top, "bin/gpu-check", "--allow-simulated", "--quick"]
    env = node.gpus | {"VIRTUAL_ENV": node.site / "env", "TMPDIR": "/work"}
    result = node.run(ddpbench, *command, user=NOBODY, **env)
    assert (result.exit_code, result.stderr) == (0, "")
    assert re.search(r"verdict +PASS .*; skipped: large speed$", result.stdout)
    [report] = result.folder.glob("gpu-check.*/collectives.json")
    assert json.loads(report.read_text())["verdict"] == "pass"


def test_the_benchmarks_of_gpu_check_start(ddpbench, node):
    bench = node.top / "libexec/gpu-check/bench"
    env = node.gpus | {"VIRTUAL_ENV": node.site / "env"}
    assert "float32" in node.run(ddpbench, bench / "kernel_speed", "1", **env).stdout
    bare = node.run(ddpbench, node.mpirun, "-np", "2", bench / "bare_nccl", *"8812", **env)
    assert (bare.exit_code, bare.stdout.split()[0]) == (0, "8")
    assert "BENCHMARK" in output_of(sys.executable, "-B", bench / "ratios.py", "--help")
