"""A path that is worse than the hardware allows warns, and one that it dictates does not."""

import pytest

from harness import Bed, Simulator, machine
from harness.staging import after, inventory, shared_library, verdicts, with_rdma, words

QUICK = "--tests barrier"
RACK = "cluster=7"
SHARED_BY_ALL = [("slow-path", "warn", [])]


@pytest.fixture(scope="module")
def bed():
    with Bed(2, 3) as hosts:
        yield hosts


@pytest.mark.parametrize(
    ("env", "seen"),
    [
        ({}, None),
        pytest.param({"DDPSIM_GPUDIRECT": "no"}, "no NIC can reach", marks=pytest.mark.sanitize),
        ({"DDPSIM_GPUDIRECT": "far"}, "too far"),
        ({"NCCL_NET_GDR_LEVEL": "LOC"}, "NCCL_NET_GDR_LEVEL=LOC is set"),
        ({"DDPSIM_GPUDIRECT": "far", "DDPSIM_NVML": "nvlinks=0"}, None),
        ({"DDPSIM_NET": "Socket"}, None),
    ],
    ids=["used", "no driver", "no topology", "a setting", "far by design", "no RDMA"],
)
def test_gpudirect(ddpbench, bed, env, seen):
    result = ddpbench.run(QUICK, bed=bed, sim=Simulator(3), env=env)
    assert (result.exit_code, verdicts(result)) == (0, SHARED_BY_ALL if seen else [])
    assert not seen or seen in words(result, "slow-path")


def test_one_node_without_gpudirect_is_named(ddpbench, bed):
    rank_env = {rank: {"DDPSIM_GPUDIRECT": "no"} for rank in (3, 4, 5)}
    result = ddpbench.run(QUICK, bed=bed, sim=Simulator(3), rank_env=rank_env)
    assert verdicts(result) == [("slow-path", "warn", [3, 4, 5])]


@pytest.mark.parametrize(
    ("nvml", "gpus", "warns"),
    [("", 4, True), ("nvswitch=0", 2, True), ("nvswitch=0", 4, False), ("nvlinks=0", 2, False)],
    ids=["switches", "a bridge", "perhaps two bridges", "PCIe"],
)
def test_shared_memory(ddpbench, nvml, gpus, warns):
    env = {"NCCL_P2P_DISABLE": 1, "DDPSIM_NVML": nvml}
    result = ddpbench.run(QUICK, ranks=2, sim=Simulator(gpus), env=env)
    assert verdicts(result) == (SHARED_BY_ALL if warns else [])
    assert ("NCCL_P2P_DISABLE=1 is set" in words(result, "slow-path")) == warns


@pytest.mark.parametrize(
    ("sim", "nvml", "warns"),
    [
        (Simulator(3), "", True),
        (Simulator(3, capability=80), "", False),
        (Simulator(3), "nvswitch=0", False),
        (Simulator(3, nccl_version=21403), "", False),
    ],
    ids=["Hopper", "Ampere", "no switches", "old NCCL"],
)
def test_nvls(ddpbench, sim, nvml, warns):
    env = {"NCCL_NVLS_ENABLE": 0, "DDPSIM_NVML": nvml}
    result = ddpbench.run("doctor", ranks=3, sim=sim, env=env)
    assert verdicts(result) == (SHARED_BY_ALL if warns else [])
    assert ("NCCL_NVLS_ENABLE=0 is set" in words(result, "slow-path")) == warns


@pytest.mark.parametrize(
    ("state", "seen"), [("fabric_state=2", "not finished"), ("cluster=0", "no cluster UUID")]
)
def test_the_gpu_that_spoils_multi_node_nvlink_is_named(ddpbench, bed, state, seen):
    result = ddpbench.run(
        QUICK,
        bed=bed,
        sim=Simulator(3),
        env={"DDPSIM_NVML": RACK},
        rank_env={4: {"DDPSIM_NVML": f"{RACK};{state}"}},
    )
    assert (result.exit_code, verdicts(result)) == (0, [("slow-path", "warn", [4])])
    assert seen in words(result, "slow-path")


def test_multi_node_nvlink_that_is_switched_off(ddpbench, bed):
    env = {"DDPSIM_NVML": RACK, "NCCL_MNNVL_ENABLE": 0}
    result = ddpbench.run(f"{QUICK} --strict", bed=bed, sim=Simulator(3), env=env)
    assert (result.exit_code, verdicts(result)) == (3, [("slow-path", "fail", [])])
    assert "NCCL_MNNVL_ENABLE=0 is set" in words(result, "slow-path")


def test_inside_a_rack_the_nics_go_untested(ddpbench, bed):
    options = "--tests links,barrier -e 16K --strict"
    result = ddpbench.run(options, bed=bed, sim=Simulator(3), env={"DDPSIM_NVML": RACK})
    assert (result.exit_code, verdicts(result)) == (0, [("coverage", "info", [])])
    assert "NICs of ranks 0-5 (node[1-2]) went untested" in " ".join(result.stdout.split())


def test_between_racks_they_are_tested(ddpbench, bed):
    rank_env = {rank: {"DDPSIM_NVML": f"cluster={1 + rank // 3}"} for rank in range(6)}
    result = ddpbench.run(QUICK, bed=bed, sim=Simulator(3), rank_env=rank_env)
    assert verdicts(result) == []


@pytest.mark.parametrize(
    ("options", "unset", "warns"),
    [("", True, True), ("--mpi-threads single", True, False), ("", False, False)],
    ids=["fallen back", "without threads", "asked for"],
)
def test_open_mpi_without_ucx_on_rdma(ddpbench, bed, tmp_path, options, unset, warns):
    """The test bed's adapters exist only in /sys/class, so UCX does not find them."""
    machine.require_open_mpi("the rule is about its PML")
    # Debian's own settings exclude UCX.
    settings = "/etc/openmpi/openmpi-mca-params.conf"
    forget = (
        after(f"unset OMPI_MCA_pml; export OMPI_MCA_mtl=^ofi; mount --bind /dev/null {settings}")
        if unset
        else ()
    )
    result = ddpbench.run(
        f"doctor {options}", bed=bed, wrapper=(*with_rdma(tmp_path, bed), *forget)
    )
    assert inventory(result, "Open MPI's PML") == ["ob1"]
    assert bool(result.findings("slow-path")) == warns
    assert ("--mpi-threads single" in words(result, "slow-path")) == warns


def pretend_mpi(folder, version, has_cuda, pml):
    """Changes what Open MPI says of itself, and renames the PML once it has been chosen."""
    source = f"""
        #define _GNU_SOURCE
        #include <dlfcn.h>
        #include <stdio.h>
        #include <string.h>
        int MPIX_Query_cuda_support(void) {{ return {has_cuda}; }}
        int MPI_Get_library_version(char *text, int *length)
        {{
            *length = sprintf(text, "Open MPI v{version}, pretend");
            return 0;
        }}
        __attribute__((constructor))
        static void load_ucx(void) {{ dlopen("libucp.so.0", RTLD_LAZY); }}
        int MPI_Query_thread(int *level)
        {{
            char *component = dlsym(RTLD_DEFAULT, "mca_pml_base_selected_component");
            strcpy(component + 84, "{pml}");
            return ((int (*)(int *))dlsym(RTLD_NEXT, "PMPI_Query_thread"))(level);
        }}
    """
    return shared_library(folder / "libpretend.so", source)


@pytest.mark.parametrize(
    ("version", "has_cuda", "pml", "seen"),
    [("5.0.5", 0, "ob1", "component did not load"), ("4.1.4", 1, "ucx", "UCX, which has no CUDA")],
)
def test_what_open_mpis_word_on_cuda_is_worth(ddpbench, tmp_path, version, has_cuda, pml, seen):
    env = {"LD_PRELOAD": pretend_mpi(tmp_path, version, has_cuda, pml)}
    result = ddpbench.run("--backend mpi-cuda", ranks=2, sim=Simulator(2), env=env)
    assert (result.exit_code, result.rows()) == (3, [])
    assert seen in words(result, "no-device")
