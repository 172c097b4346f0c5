"""The installed tree and the packages work wherever they are put."""

import subprocess

import pytest

from harness import Simulator, machine

QUICK = "-e 1K -d float -o sum -n 2"


def output_of(*command, **settings):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **settings)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    output_of("cmake", "--install", machine.BUILD, "--prefix", folder / "before")
    return (folder / "before").rename(folder / "moved")


def test_nothing_installed_needs_the_source_or_the_build(prefix):
    for path in ("bin/ddpbench", "lib/libddpbench.so"):
        assert str(machine.BUILD) not in output_of("readelf", "-d", prefix / path)
    for path in [*prefix.glob("lib/cmake/*/*"), *prefix.glob("lib/pkgconfig/*")]:
        assert str(machine.ROOT) not in path.read_text()
    assert [path.name for path in (prefix / "bin").iterdir()] == ["ddpbench"]
    assert not [path for path in prefix.rglob("*.so*") if "ddpbench" not in path.name]
    assert (prefix / "share/ddpbench/slurm/acceptance.sbatch").exists()


def test_a_moved_tree_finds_its_gpu_module_also_by_an_nccl_tests_name(ddpbench, prefix):
    links = sorted((prefix / "libexec/ddpbench/nccl-tests").iterdir())
    assert [link.resolve() for link in links] == [prefix / "bin/ddpbench"] * 9
    result = ddpbench.run("-b 1K -e 1K", program=links[0], ranks=2, sim=Simulator(2))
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
    result = ddpbench.run(program=tmp_path / "b/outside", ranks=2, report=False)
    assert result.exit_code == 0
    assert "PASS" in result.stdout

    flags = output_of("pkg-config", "--cflags", "--libs", prefix / "lib/pkgconfig/ddpbench.pc")
    output_of("mpicc", source, *flags.split(), "-o", tmp_path / "linked")


def test_the_man_page_and_the_completion_know_the_options(prefix):
    page = (prefix / "share/man/man1/ddpbench.1").read_text().replace("\\-", "-")
    help_text = output_of(prefix / "bin/ddpbench", "--help")
    flags = {word.strip(",.)") for word in help_text.split() if word.startswith("--")}
    assert len(flags) > 40
    assert all(flag in page for flag in flags)

    def complete(before, typed):
        script = 'source "$1"; _ddpbench ddpbench "$2" "$3"; echo "${COMPREPLY[@]}"'
        path = prefix / "share/bash-completion/completions/ddpbench"
        return output_of("bash", "-c", script, "-", path, typed, before).split()

    assert complete("ddpbench", "--ba") == ["--backend", "--baseline"]
    assert complete("--tests", "links,f") == ["links,fsdp"]
    assert complete("-n", "") == []


def test_the_main_job_runs_from_each_package(ddpbench, tmp_path):
    output_of("cpack", "--config", machine.BUILD / "CPackConfig.cmake", "-B", tmp_path)
    [deb], [tarball] = tmp_path.glob("*.deb"), tmp_path.glob("*.tar.gz")
    unpacked = tmp_path / "unpacked"
    output_of("dpkg-deb", "--extract", deb, unpacked)
    output_of("tar", "-xf", tarball, "-C", unpacked)
    programs = list(unpacked.glob("*/bin/ddpbench"))
    assert len(programs) == 2
    for program in programs:
        assert ddpbench.run(QUICK, program=program).exit_code == 0
