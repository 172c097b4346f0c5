"""Each set-up and hardware finding, beside a healthy twin that stays silent."""

import os
import subprocess

import pytest

from harness import Bed, Simulator, machine
from harness.bed import HOSTS
from harness.staging import (
    GPUS,
    after,
    alone,
    inventory,
    recorded_machine,
    shared_library,
    verdicts,
    with_rdma,
    words,
    write_tree,
)

QUICK = "--tests barrier"
LOW_MEMLOCK = ["prlimit", "--memlock=65536", "setpriv", "--bounding-set=-ipc_lock"]


@pytest.fixture(scope="module")
def bed():
    """Three hosts, each with Docker's bridge at Docker's address."""
    with Bed(3) as hosts:
        bridge = (
            "ip link add docker0 type veth peer container && ip link set container up && "
            "ip address add 172.17.0.1/16 dev docker0 && ip link set docker0 up"
        )
        for host in hosts.hosts:
            command = [HOSTS, "exec", host, "sh", "-c", bridge]
            subprocess.run(command, env=os.environ | hosts.environment(), check=True, timeout=60)
        yield hosts


@pytest.mark.sanitize
def test_a_healthy_cluster_is_silent(ddpbench, bed, tmp_path):
    """The twin of all that follows, with the settings that may differ between nodes."""
    plugin = shared_library(tmp_path / "libnccl-net.so", "int ncclNetPlugin_v9;")
    result = ddpbench.run(
        f"{QUICK} --strict",
        bed=bed,
        sim=GPUS,
        wrapper=with_rdma(tmp_path, bed),
        env={"NCCL_ALGO": "Ring", "NCCL_NET_PLUGIN": plugin},
        rank_env={0: {"NCCL_SOCKET_IFNAME": "eth", "NCCL_IB_HCA": "mlx5", "NCCL_HOSTID": "a"}},
    )
    assert (result.exit_code, verdicts(result)) == (0, [])
    assert " over IB " in result.stdout.splitlines()[1]
    assert "NCCL INFO" not in result.stdout + result.stderr
    assert inventory(result, "network plug-in") == [f"libnccl-net.so, API v9 from {plugin}"]
    assert inventory(result, "RDMA ports") == [
        "mlx5_0:1 up at 400 Gb/s, mlx5_1:1 up at 400 Gb/s, mlx5_2:1 down"
    ]
    nic = {"name": "mlx5_0:1", "firmware": "28.39.1002", "gbit_s": 400}
    assert [rank["nic"] for rank in result.report["ranks"]] == [nic] * 3
    assert inventory(result, "port errors") == ["none"]
    assert str(machine.BUILD / "sim/libnccl.so.2") in inventory(result, "NCCL")[0]


def test_doctor_under_a_launcher_runs_no_test(ddpbench):
    result = ddpbench.run("doctor --strict", ranks=3)
    assert (result.exit_code, verdicts(result), result.report["results"]) == (0, [], [])
    assert max(map(len, result.stdout.splitlines())) <= 80


def test_other_options_on_one_rank_stop_the_run(ddpbench):
    wrapper = ["sh", "-c", 'exec "$@" $MORE', "sh"]
    result = ddpbench.run(QUICK, ranks=3, wrapper=wrapper, rank_env={2: {"MORE": "-n 7"}})
    assert (verdicts(result), result.report["results"]) == ([("option-mismatch", "fail", [2])], [])
    assert "--iters 7" in words(result, "option-mismatch")


def test_another_nccl_on_one_node_stops_the_run(ddpbench, bed):
    result = ddpbench.run(QUICK, bed=bed, sim=GPUS, rank_env={1: {"DDPSIM_NCCL_VERSION": 22304}})
    assert verdicts(result) == [("version-mismatch", "fail", [1])]
    assert (result.exit_code, result.report["results"]) == (3, [])
    message = words(result, "version-mismatch")
    assert message.index("node2") < message.index("2.23.4") < message.index("node[1,3]")
    assert "sim/libnccl.so.2" in message


def test_a_plugin_that_one_node_lacks_stops_the_run(ddpbench, bed, tmp_path):
    shared_library(tmp_path / "libnccl-net.so", "int ncclNetPlugin_v9;")
    path = {"LD_LIBRARY_PATH": f"{machine.BUILD}/sim:{tmp_path}"}
    result = ddpbench.run(QUICK, bed=bed, sim=GPUS, rank_env={0: path, 1: path})
    assert verdicts(result) == [("version-mismatch", "fail", [2])]


def test_another_driver_and_another_gpu_only_warn(ddpbench, bed):
    odd = {0: {"DDPSIM_NVML": "driver=570"}, 2: {"DDPSIM_NAME": "simulated A100", "DDPSIM_GPUS": 3}}
    result = ddpbench.run(QUICK, bed=bed, sim=GPUS, rank_env=odd)
    assert verdicts(result) == [
        ("hardware-mismatch", "warn", [2]),
        ("version-mismatch", "warn", [0]),
    ]
    assert result.exit_code == 0
    assert result.rows(status="pass")
    assert "number of devices" in words(result, "hardware-mismatch")


@pytest.mark.parametrize("forwards", [False, True])
def test_a_variable_that_reaches_only_the_launching_host(ddpbench, bed, forwards):
    machine.require_open_mpi("MPICH forwards every variable")
    forwarded = ["E2E_JOB", *GPUS.environment(), *["NCCL_PROTO"] * forwards]
    result = ddpbench.run_command(
        *(HOSTS, "exec", "node1", machine.mpirun(), "--host", ",".join(bed.hosts)),
        *("--mca", "oob_tcp_if_include", "eth0", "--mca", "plm_rsh_no_tree_spawn", "1"),
        *("--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", "eth0"),
        *("--mca", "plm_rsh_agent", HOSTS),
        *(word for name in forwarded for word in ("-x", name)),
        *(machine.PROGRAM, "doctor", "--json", "report.json"),
        env=bed.environment() | GPUS.environment() | {"NCCL_PROTO": "Simple"},
    )
    assert verdicts(result) == ([] if forwards else [("env-mismatch", "warn", [0])])
    assert forwards or "mpirun -x NCCL_PROTO" in words(result, "env-mismatch")


def test_configuration_files_count_and_secrets_stay_hidden(ddpbench, tmp_path):
    write_tree(tmp_path, {".nccl.conf": "NCCL_ALGO=Tree\nNCCL_PROTO=LL\nNCCL_SITE_KEY=hunter2"})
    secrets = dict.fromkeys(["NCCL_API_TOKEN", "UCX_PASSWORD", "AWS_SECRET_ACCESS_KEY"], "hunter2")
    files = "--csv r.csv --junit r.xml --prometheus r.prom --html r.html --trace t.json --drain d"
    result = ddpbench.run(
        f"{QUICK} -v {files}",
        ranks=3,
        sim=GPUS,
        env={"NCCL_PROTO": "Simple"},
        rank_env={1: {"HOME": tmp_path, **secrets}},
    )
    assert verdicts(result) == [("env-mismatch", "warn", [1])]
    message = words(result, "env-mismatch")
    assert "Tree, from a configuration file" in message
    assert "NCCL_API_TOKEN" in message
    assert "NCCL_PROTO" not in message
    outputs = [path for path in result.folder.iterdir() if path.name != "rank.sh"]
    assert len(outputs) >= 9
    assert not [path.name for path in outputs if "hunter2" in path.read_text()]


def test_nccl_settings_mean_nothing_on_host_memory(ddpbench, bed):
    odd = {0: {"NCCL_ALGO": "Tree", "NCCL_SOCKET_IFNAME": "lo"}}
    assert verdicts(ddpbench.run("doctor", bed=bed, rank_env=odd)) == []


@pytest.mark.parametrize(
    ("ifname", "severity", "seen"),
    [
        ("^docker0", "fail", "lo, the loopback"),
        ("docker", "fail", "172.17.0.1"),
        ("bond7", "fail", "no running interface"),
        ("eth0,docker0", "warn", "172.17.0.1"),
    ],
)
def test_an_interface_that_leads_nowhere(ddpbench, bed, ifname, severity, seen):
    result = ddpbench.run(QUICK, bed=bed, sim=GPUS, env={"NCCL_SOCKET_IFNAME": ifname})
    assert verdicts(result) == [("interface", severity, [0, 1, 2])]
    assert bool(result.report["results"]) == (severity == "warn")
    assert seen in words(result, "interface")
    assert "btl_tcp_if_include eth0 -x NCCL_SOCKET_IFNAME=eth0" in words(result, "interface")


def test_an_interface_that_hangs_mpi_is_named_with_the_hang(ddpbench, bed):
    machine.require_open_mpi("the setting is its own")
    result = ddpbench.run(
        f"{QUICK} -T 0.5", bed=bed, env={"OMPI_MCA_btl_tcp_if_include": "docker0"}
    )
    assert result.exit_code != 0
    assert "docker0" in words(result, "interface")


def test_sockets_between_nodes_that_have_rdma(ddpbench, bed, tmp_path):
    settings = {"bed": bed, "sim": GPUS, "wrapper": with_rdma(tmp_path, bed)}
    result = ddpbench.run(QUICK, env={"DDPSIM_NET": "Socket"}, **settings)
    assert verdicts(result) == [("socket-fallback", "fail", [0, 1, 2])]
    assert result.exit_code == 3
    assert result.rows(status="pass")
    assert " over Socket " in result.stdout
    assert result.report["ranks"][0]["nic"]["name"] == "eth0"
    # The wish for sockets is heard even among more settings than are kept.
    many = {f"NCCL_SITE_SETTING_{i}": 1 for i in range(200)}
    result = ddpbench.run("doctor", env=many | {"NCCL_IB_DISABLE": 1}, **settings)
    assert verdicts(result) == []
    assert "some settings unread" in result.report["set_up_summary"]


def test_sockets_and_a_low_memlock_are_no_fault_without_rdma(ddpbench, bed):
    result = ddpbench.run(
        "doctor", bed=bed, sim=GPUS, env={"DDPSIM_NET": "Socket"}, wrapper=LOW_MEMLOCK
    )
    assert (verdicts(result), result.report["network"]) == ([], "Socket")


def test_a_low_memlock_with_rdma(ddpbench, bed, tmp_path):
    result = ddpbench.run("doctor", bed=bed, wrapper=with_rdma(tmp_path, bed) + LOW_MEMLOCK)
    assert verdicts(result) == [("memlock", "warn", [0, 1, 2])]
    assert "64 KiB" in words(result, "memlock")


def test_ports_that_are_down_or_slow(ddpbench, bed, tmp_path):
    changes = {
        "node1/infiniband/mlx5_0/ports/1/state": "1: DOWN",
        "node3/infiniband/mlx5_1/ports/1/rate": "100 Gb/sec (1X NDR)",
    }
    result = ddpbench.run(QUICK, bed=bed, sim=GPUS, wrapper=with_rdma(tmp_path, bed, changes))
    assert verdicts(result) == [("port-health", "fail", [0, 2])]
    assert result.rows(status="pass")
    assert "mlx5_0:1 is down" in words(result, "port-health")
    assert "mlx5_1:1 runs at 100 Gb/s" in words(result, "port-health")


@pytest.mark.parametrize(
    ("name", "ranks", "seen"),
    [
        ("$(hostname | tr 2 1)", [0, 1], "called node1"),
        ("gpu.$(hostname)", [0, 1, 2], '"gpu."'),
        (f"$(hostname | sed s/3/{'x' * 55}/)", [2], "56 characters"),
    ],
    ids=["equal", "equal-up-to-a-dot", "long"],
)
def test_confusing_hostnames_leave_placement_alone(ddpbench, bed, name, ranks, seen):
    if "characters" in seen and not machine.is_open_mpi_4():
        pytest.skip("the limit is Open MPI 4's")
    result = ddpbench.run("doctor", bed=bed, wrapper=after(f"hostname {name}", "--uts"))
    assert verdicts(result) == [("hostname", "warn", ranks)]
    assert seen in words(result, "hostname")
    assert [rank["node"] for rank in result.report["ranks"]] == [0, 1, 2]


@pytest.mark.parametrize(
    ("size", "backend", "expected"),
    [("64m", "nccl", [("small-shm", "warn", [0, 1])]), ("256m", "nccl", []), ("64m", "mpi", [])],
)
def test_dockers_shared_memory(ddpbench, size, backend, expected):
    result = ddpbench.run_command(
        *after(f"mount -t tmpfs -o size={size} shm /dev/shm"),
        *(machine.mpirun(), "-np", "2", machine.PROGRAM, "doctor", "--backend", backend),
        *("--json", "report.json"),
        env=GPUS.environment(),
    )
    assert verdicts(result) == expected
    assert not expected or "--shm-size" in words(result, "small-shm")


@pytest.fixture
def two_cpus():
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    return cpus[:2]


def test_ranks_bound_to_the_same_cpu(ddpbench, two_cpus):
    result = ddpbench.run("doctor", ranks=2, wrapper=["taskset", "-c", str(two_cpus[0])])
    assert verdicts(result) == [("cpu-binding", "warn", [0, 1])]


def test_one_core_is_too_few_only_beside_a_device(ddpbench, bed, two_cpus):
    pinned = ["taskset", "-c", str(two_cpus[0])]
    assert verdicts(ddpbench.run("doctor", bed=bed, wrapper=pinned)) == []
    result = ddpbench.run("doctor", bed=bed, sim=GPUS, wrapper=pinned)
    assert "pinned to one core" in words(result, "cpu-binding")


def test_a_rank_far_from_its_gpu(ddpbench, tmp_path):
    topology = tmp_path / "machine.xml"
    topology.write_text(recorded_machine([["0000:1a:00.0"], ["0000:1d:00.0"]]))
    result = alone(ddpbench, env={"HWLOC_XMLFILE": topology, "HWLOC_THISSYSTEM": "1"})
    assert verdicts(result) == [("cpu-binding", "warn", [1])]
    assert "NUMA node 1" in words(result, "cpu-binding")
    assert verdicts(alone(ddpbench, env={"HWLOC_XMLFILE": topology})) == []


def test_an_injected_library_that_is_a_second_cuda(ddpbench, tmp_path):
    injected = shared_library(tmp_path / "libcudart.so.11")
    result = ddpbench.run("doctor", ranks=2, sim=GPUS, rank_env={1: {"LD_PRELOAD": injected}})
    assert verdicts(result) == [("preload", "warn", [1])] * 2
    assert f"{injected} and {machine.BUILD}/sim/libcudart" in words(result, "preload")


@pytest.mark.parametrize(
    ("nvml", "expected"),
    [
        ("", []),
        ("init_error=9;lanes=4", []),
        ("error=3;gpu=1,lanes=4,remap_failed=1", []),
        ("gpu=0,processes=2", [("device-busy", "warn", [0])]),
        ("gpu=1,lanes=8", [("device-health", "fail", [1])]),
        ("gpu=2,nvlinks=16", [("device-health", "fail", [2])]),
        ("gpu=3,remap_failed=1", [("device-health", "fail", [3])]),
        ("gpu=3,error=15", [("device-health", "fail", [3])]),
        (
            "gpu=0,remap_pending=1;gpu=2,ecc=5",
            [("device-health", "fail", [2]), ("device-health", "warn", [0])],
        ),
        ("lanes=8", [("device-health", "warn", [0, 1, 2, 3])]),
        ("lanes=8,most_lanes=8,nvlinks=0", []),
        ("gpu=1,lanes=2,pstate=8", []),
    ],
)
def test_gpu_health(ddpbench, nvml, expected):
    assert verdicts(alone(ddpbench, env={"DDPSIM_NVML": nvml})) == expected


def test_a_narrow_link_is_judged_by_its_slot(ddpbench, tmp_path):
    """A slot of 16 lanes, one of 8, and a virtual machine's, which is unknown."""
    slots = {"1a": {"max_link_width": 16}, "1d": {"max_link_width": 8}, "20": {}}
    (tmp_path / "devices").mkdir()
    for bus, slot in slots.items():
        write_tree(tmp_path / bus, slot | {"card/numa_node": -1})
        (tmp_path / f"devices/0000:{bus}:00.0").symlink_to(tmp_path / bus / "card")
    wrapper = after(f"mount --bind {tmp_path}/devices /sys/bus/pci/devices")
    result = alone(ddpbench, sim=Simulator(gpus=3), env={"DDPSIM_NVML": "lanes=8"}, wrapper=wrapper)
    assert verdicts(result) == [("device-health", "warn", [0])]


@pytest.mark.sanitize
def test_gpu_health_during_the_tests(ddpbench):
    # The first sample is taken at set-up, and the second under load.
    nvml = "gpu=1,from=2,ecc=3;gpu=2,from=2,until=2,clocks=64;gpu=3,processes=1"
    result = ddpbench.run(QUICK, ranks=3, sim=GPUS, env={"DDPSIM_NVML": nvml})
    assert verdicts(result) == [("device-health", "fail", [1]), ("device-health", "warn", [2])]
    assert result.exit_code == 3
    assert result.rows(status="pass")
    assert "3 new uncorrected ECC errors" in words(result, "device-health")


@pytest.mark.parametrize(
    ("options", "exit_code", "severities"),
    [
        ("--waive device-health", 0, ["warn", "info"]),
        ("--waive device-health --strict", 3, ["fail", "info"]),
        ("--waive device-health,device-busy --strict", 0, ["info", "info"]),
    ],
)
def test_strict_and_waive(ddpbench, options, exit_code, severities):
    result = alone(ddpbench, *options.split(), env={"DDPSIM_NVML": "gpu=1,processes=1,lanes=8"})
    assert (result.exit_code, [v[1] for v in verdicts(result)]) == (exit_code, severities)


@pytest.mark.parametrize(
    ("level", "to_file", "has_information"),
    [("VERSION", False, False), ("INFO", False, True), ("WARN", True, False), ("INFO", True, True)],
)
def test_the_users_own_log_is_left_as_it_was(ddpbench, level, to_file, has_information):
    variables = {"NCCL_DEBUG": level} | ({"NCCL_DEBUG_FILE": "log.%h.%p"} if to_file else {})
    result = ddpbench.run("doctor", ranks=2, sim=GPUS, env=variables)
    assert result.report["network"] == "IB"
    files = [path.read_text() for path in result.folder.glob("log.*")]
    assert len(files) == 2 * to_file
    log = "".join(files) if to_file else result.stdout
    assert ("NCCL version" in log, "NCCL INFO" in log) == (True, has_information)
    assert not to_file or "NCCL version" not in result.stdout


@pytest.mark.parametrize(
    ("sim", "backend", "ranks"),
    [(None, "mpi", 2), (Simulator(gpus=3), "nccl", 3), (Simulator(gpus=0, gaudis=2), "hccl", 2)],
)
def test_alone_it_lists_the_back_ends_and_a_launch_that_works(ddpbench, sim, backend, ranks):
    machine.require_no_gpu()
    result = alone(ddpbench, sim=sim)
    assert (result.exit_code, result.report["backend"], verdicts(result)) == (0, backend, [])
    for name in ("nccl", "hccl", "mpi"):
        (state,) = inventory(result, f"back end {name}")
        assert state.startswith("loads" if name in (backend, "mpi") else "cannot be used: ")

    # With none of the harness's help for root or for a small machine.
    line = result.stdout.split("To test this node:\n")[1].strip()
    plain = "unset OMPI_ALLOW_RUN_AS_ROOT OMPI_MCA_rmaps_base_oversubscribe"
    script = f"{plain}; {line} {QUICK} --json report.json"
    launch = ddpbench.run_command("sh", "-c", script, env=sim.environment() if sim else {})
    assert (launch.exit_code, launch.report["backend"]) == (0, backend)
    assert len(launch.report["ranks"]) == ranks


def test_alone_it_never_starts_mpi(ddpbench):
    shim = {
        "LD_PRELOAD": str(machine.BUILD / "tests/libddpshim.so"),
        "DDPSHIM_FAULT": "error:in=MPI_Init_thread",
    }
    result = alone(ddpbench, "--backend", "mpi", sim=None, env=shim)
    assert (result.exit_code, verdicts(result)) == (0, [("preload", "warn", [])])


@pytest.mark.parametrize(
    ("error", "seen"),
    [(34, "stub"), (35, "Update the driver"), (802, "fabricmanager"), (803, "kernel module")],
)
def test_a_driver_that_will_not_start(ddpbench, error, seen):
    result = alone(ddpbench, "--backend", "nccl", env={"DDPSIM_INIT_ERROR": str(error)})
    assert (result.exit_code, result.failures) == (3, {"no-device"})
    assert seen in words(result, "no-device")
    assert "To test this node" not in result.stdout


def test_a_waiver_earns_no_pass_without_a_device(ddpbench):
    result = alone(ddpbench, "--waive", "no-device", env={"CUDA_VISIBLE_DEVICES": ""})
    assert (result.exit_code, verdicts(result)) == (3, [("no-device", "info", [0])])


def test_mig_slices_are_said_to_be_so(ddpbench):
    slices = {rank: {"CUDA_VISIBLE_DEVICES": f"MIG-{rank}"} for rank in range(2)}
    result = ddpbench.run("doctor", ranks=2, sim=GPUS, rank_env=slices)
    assert verdicts(result) == [("duplicate-device", "fail", [0, 1])]
    assert "MIG slices" in words(result, "duplicate-device")
