"""The installed tree and the packages work wherever they are put."""

import os
import shutil
import subprocess

import pytest

from harness import Simulator, machine

pytestmark = pytest.mark.long

QUICK = "-e 1K -d float -o sum -n 2"


def output_of(*command, **settings):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **settings)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def without_the_build():
    """A wrapper under which the build folder is empty."""
    machine.require_namespaces()
    script = 'mount -t tmpfs none "$0" && exec "$@"'
    return ["unshare", "--mount", "sh", "-c", script, machine.BUILD]


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    output_of("cmake", "--install", machine.BUILD, "--prefix", folder / "before")
    return (folder / "before").rename(folder / "moved")


def test_nothing_installed_needs_the_source_or_the_build(prefix):
    for path in [prefix / "bin/ddpbench", *prefix.rglob("*.so")]:
        assert str(machine.BUILD) not in output_of("readelf", "-d", path)
    mpi = machine.found_by_cmake("MPI_C_COMPILER")
    for path in [*prefix.glob("lib/cmake/*/*"), *prefix.glob("lib/pkgconfig/*")]:
        assert str(machine.ROOT) not in path.read_text().replace(mpi, "")
    assert [path.name for path in (prefix / "bin").iterdir()] == ["ddpbench"]
    assert not [path for path in prefix.rglob("*.so*") if "ddpbench" not in path.name]
    assert "usage: sbatch" in output_of(prefix / "share/ddpbench/slurm/acceptance.sbatch", "--help")


def test_the_installed_node_check_runs_the_installed_program(ddpbench, prefix):
    check = [prefix / "share/ddpbench/slurm/node-check", "--launcher", machine.mpirun()]
    options = ["--json", "report.json", "--", "--backend", "mpi", "-e", "1K"]
    path = {"PATH": f"{prefix}/bin:{os.environ['PATH']}"}
    result = ddpbench.run_command(*without_the_build(), *check, *options, env=path)
    assert (result.exit_code, result.report["verdict"]) == (0, "pass")


def test_a_moved_tree_finds_its_gpu_module_also_by_an_nccl_tests_name(ddpbench, prefix, tmp_path):
    links = sorted((prefix / "libexec/ddpbench/nccl-tests").iterdir())
    assert [link.resolve() for link in links] == [prefix / "bin/ddpbench"] * 18
    machine.require_cuda_build()
    result = ddpbench.run(
        "-b 1K -e 1K",
        program=links[0],
        ranks=2,
        sim=Simulator(2),
        env={"LD_LIBRARY_PATH": shutil.copytree(machine.BUILD / "sim", tmp_path / "sim")},
        wrapper=without_the_build(),
    )
    assert (result.exit_code, result.report["backend"]) == (0, "nccl")


def test_an_outside_project_links_the_library(ddpbench, prefix, tmp_path):
    source = machine.ROOT / "examples/check_then_train.c"
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(outside C)\n"
        "find_package(ddpbench REQUIRED)\n"
        f"add_executable(outside {source})\ntarget_link_libraries(outside ddpbench::ddpbench)\n"
    )
    output_of("cmake", "-S", tmp_path, "-B", tmp_path / "b", f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", tmp_path / "b")
    result = ddpbench.run(QUICK, program=tmp_path / "b/outside", ranks=2)
    assert result.exit_code == 0
    assert "PASS" in result.stdout

    flags = output_of("pkg-config", "--cflags", "--libs", prefix / "lib/pkgconfig/ddpbench.pc")
    output_of(
        machine.found_by_cmake("MPI_C_COMPILER"), source, *flags.split(), "-o", tmp_path / "linked"
    )


def test_the_man_page_and_the_completion_know_the_options(prefix):
    page = (prefix / "share/man/man1/ddpbench.1").read_text().replace("\\-", "-")
    help_text = output_of(prefix / "bin/ddpbench", "--help")
    flags = {word.strip(",.)") for word in help_text.split() if word.startswith("--")}
    assert len(flags) > 40
    assert all(flag in page for flag in flags)

    def complete(before, typed, command=""):
        script = 'source "$1"; COMP_WORDS=(ddpbench "$4"); '
        script += '_ddpbench ddpbench "$2" "$3"; echo "${COMPREPLY[@]}"'
        path = prefix / "share/bash-completion/completions/ddpbench"
        return output_of("bash", "-c", script, "-", path, typed, before, command).split()

    assert complete("ddpbench", "--ba") == ["--backend", "--baseline", "--bad-nodes"]
    assert complete("--tests", "links,f") == ["links,fsdp"]
    assert complete("-n", "") == []
    assert complete("ddpbench", "ex") == ["explain"]
    assert complete("a.log", "--", "explain") == ["--json", "--help", "--version"]
    assert complete("a.log", "", "explain") == []
    assert "ddpbench explain [LOG...]" in page
    assert "ddpbench explain [LOG...]" in help_text


def test_the_main_job_runs_from_each_package(ddpbench, tmp_path):
    with machine.turn_to_make():
        output_of("cpack", "--config", machine.BUILD / "CPackConfig.cmake", "-B", tmp_path)
    [deb], [tarball] = tmp_path.glob("*.deb"), tmp_path.glob("*.tar.gz")
    unpacked = tmp_path / "unpacked"
    output_of("dpkg-deb", "--extract", deb, unpacked)
    output_of("tar", "-xf", tarball, "-C", unpacked)
    programs = list(unpacked.glob("*/bin/ddpbench"))
    assert len(programs) == 2
    for program in programs:
        result = ddpbench.run(QUICK, program=program, wrapper=without_the_build())
        assert (result.exit_code, result.report["verdict"]) == (0, "pass")
    mpi = "mpich" if machine.is_mpich() else "openmpi-bin"
    libraries = "libhwloc15, libjansson4, libyajl2, libunistring2 | libunistring5"
    assert output_of("dpkg-deb", "--field", deb, "Depends") == f"{mpi}, {libraries}\n"


@pytest.mark.large
def test_the_list_that_0_1_0_has_cached_costs_the_deb_no_library(tmp_path):
    parts = [f"-DDDPBENCH_{part}=OFF" for part in ("CUDA", "HIP", "TESTS")]
    cached = "-DCPACK_DEBIAN_PACKAGE_DEPENDS=openmpi-bin, libjansson4"
    output_of("cmake", "-S", machine.ROOT, "-B", tmp_path, *parts, cached)
    needs = "openmpi-bin, libjansson4, libhwloc15, libyajl2, libunistring2 | libunistring5"
    assert f'PACKAGE_DEPENDS "{needs}"' in (tmp_path / "CPackConfig.cmake").read_text()


@pytest.mark.large
def test_a_fresh_clone_runs_and_installs_and_is_then_not_needed(ddpbench, tmp_path):
    machine.require_no_gpu()
    machine.require_default_mpi()
    if not (machine.ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    clone = tmp_path / "fresh clone"
    output_of("git", "clone", "--quiet", machine.ROOT, clone)
    first = ddpbench.run_command(
        clone / "scripts/run",
        *f"{QUICK} --json report.json".split(),
        # Optimising would take most of this test's time, and the other tests cover it.
        env={
            "DDPBENCH_CMAKE_ARGS": "-DDDPBENCH_CUDA=OFF -DDDPBENCH_HIP=OFF "
            "-DCMAKE_C_FLAGS_RELEASE=-O0"
        },
        timeout=600,
    )
    assert (first.exit_code, first.report["backend"], len(first.report["ranks"])) == (0, "mpi", 4)
    assert first.stdout.startswith("ddpbench")
    assert not (clone / "build/tests/libddpshim.so").exists()

    output_of("cmake", "--install", clone / "build", "--prefix", tmp_path / "prefix")
    shutil.rmtree(clone)
    result = ddpbench.run(QUICK, program=tmp_path / "prefix/bin/ddpbench")
    assert (result.exit_code, result.report["verdict"]) == (0, "pass")
