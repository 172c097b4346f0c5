// What can be found wrong, and what each kind means for the run. docs/findings.md, the ids that
// --waive takes and the drain script all follow from EACH_FINDING.
#pragma once

#include "base/exit_code.h"

#include <stdbool.h>
#include <stdint.h>

enum severity { SEVERITY_FAIL, SEVERITY_WARN, SEVERITY_INFO };

// Whether a failure drains the nodes that it names.
enum drain_rule {
    DRAINS_NO,
    DRAINS_LINK,           // no: either end may be healthy
    DRAINS_EXCUSES,        // no, and it can make sound hardware slow
    DRAINS_EXCUSES_SHARED, // likewise, and if it names nobody, every rank has it
    DRAINS_YES,
    DRAINS_IN_A_TEST,    // not at start-up or teardown
    DRAINS_BEHIND_PEERS, // unless the node has an excuse that not all nodes share
    DRAINS_BEHIND_MARKS, // unless the node has an excuse, or is behind a slow switch
};

// X(ID, name, default severity, exit code if it fails the run, waivable, drains,
//   remedy, for a finding that brings none of its own,
//   explanation)
// clang-format off
#define EACH_FINDING(X) \
    X(LAUNCHER_MISMATCH, "launcher-mismatch", FAIL, SETUP, true, NO, \
      "Use srun --mpi=pmix for Open MPI, srun --mpi=pmi2 for MPICH, or this MPI's own mpirun.", \
      "The launcher does not suit the MPI that ddpbench was built with, so each process would " \
      "run alone as rank 0 of 1. The run stops.") \
    X(NESTED_LAUNCH, "nested-launch", FAIL, SETUP, true, NO, \
      "Launch ddpbench by itself, or call its library from the program.", \
      "A parent of this process has already started MPI as the same rank. The run stops.") \
    X(OPTION_MISMATCH, "option-mismatch", FAIL, SETUP, true, NO, \
      "Give all ranks the same command line.", \
      "The ranks have different options. The run stops with exit code 3, even if this is " \
      "waived.") \
    X(NO_DEVICE, "no-device", FAIL, SETUP, true, NO, \
      "Check the driver, the library path, and which devices the job may see.", \
      "A rank cannot use its node's accelerator. The run stops with exit code 3, even if this " \
      "is waived.") \
    X(TOO_FEW_DEVICES, "too-few-devices", FAIL, SETUP, true, NO, \
      "Start one rank for each device, or ask the scheduler for more devices.", \
      "A node has more ranks than devices, so the run stops. If this is waived, the ranks share " \
      "devices and speed is not judged.") \
    X(DUPLICATE_DEVICE, "duplicate-device", FAIL, SETUP, true, NO, \
      "Let all the ranks of a node see the same devices, or give each its own.", \
      "Two ranks are on one device, so the run stops. If this is waived, they share it and " \
      "speed is not judged.") \
    X(OUT_OF_MEMORY, "out-of-memory", FAIL, SETUP, true, NO, \
      "Lower -e, or free the memory.", \
      "A size that was asked for does not fit. If this is waived, the sweep ends at the last " \
      "size that does.") \
    X(VERSION_MISMATCH, "version-mismatch", FAIL, SETUP, true, EXCUSES, \
      "Install one version everywhere, and forward the path with mpirun -x LD_LIBRARY_PATH.", \
      "Ranks have loaded different versions of a library. For NCCL or its network plug-in the " \
      "run stops; for the others it is a warning.") \
    X(INTERFACE, "interface", FAIL, SETUP, true, EXCUSES, \
      "Name the right interface in NCCL_SOCKET_IFNAME and in btl_tcp_if_include.", \
      "A library would use a network interface or a RoCE address that does not join the nodes. " \
      "Or a firewall is in its way. The run stops where that cannot work; otherwise it warns.") \
    X(SOCKET_FALLBACK, "socket-fallback", FAIL, SETUP, true, EXCUSES, \
      "Check ibv_devinfo inside the job, NCCL_IB_HCA, and the network plug-in's libraries.", \
      "NCCL uses TCP between nodes that have RDMA, which is many times slower. The tests still " \
      "run. Set NCCL_NET=Socket if TCP is what you want.") \
    X(ENV_MISMATCH, "env-mismatch", WARN, SETUP, true, EXCUSES, \
      "Forward the variable to every rank with mpirun -x NAME.", \
      "A communication setting differs between ranks. Often it reached only the launching host.") \
    X(HARDWARE_MISMATCH, "hardware-mismatch", WARN, SETUP, true, NO, \
      "Test nodes of one kind together, or look for the missing part with lspci.", \
      "The nodes differ in their devices, RDMA ports or processors. A job runs at the pace of " \
      "its slowest node.") \
    X(HOSTNAME, "hostname", WARN, SETUP, true, NO, \
      "Give each node a short name of its own.", \
      "Two nodes have the same name, or a name is too long for mpirun. The launcher and NCCL " \
      "rely on these names.") \
    X(SMALL_SHM, "small-shm", WARN, SETUP, true, EXCUSES, \
      "Give /dev/shm 1 GiB, as with docker run --shm-size=1g.", \
      "/dev/shm is missing, too small or nearly full. The ranks of a node talk through it.") \
    X(MEMLOCK, "memlock", WARN, SETUP, true, EXCUSES, \
      "Use srun --propagate=NONE, or docker run --ulimit memlock=-1.", \
      "A rank may lock less than 1 GiB of memory. RDMA can then fail to register its buffers.") \
    X(CPU_BINDING, "cpu-binding", WARN, SETUP, true, EXCUSES, \
      "Use mpirun --bind-to none, or srun --cpu-bind=none --cpus-per-task=N.", \
      "Ranks are bound to too few CPUs, or to CPUs far from their device. That slows them.") \
    X(FENCED_DEVICES, "fenced-devices", WARN, SETUP, true, EXCUSES, \
      "Use srun --gpus-per-node, or add --gpu-bind=none.", \
      "A cgroup hides the other ranks' GPUs. NCCL may then fail, or leave NVLink unused.") \
    X(DEVICE_BUSY, "device-busy", WARN, SETUP, true, EXCUSES, \
      "Find the process with nvidia-smi, and end it.", \
      "A process outside the job is using a rank's GPU. It takes memory and time from the " \
      "tests.") \
    X(PRELOAD, "preload", WARN, SETUP, true, NO, \
      "Launch through env -u LD_PRELOAD, or accept a profiler with --waive preload.", \
      "A library is injected into the ranks, or they hold two copies of MPI, CUDA or NCCL. " \
      "Either can break start-up.") \
    X(COVERAGE, "coverage", WARN, SETUP, true, NO, \
      "Start a rank for each device of each node, with srun or mpirun.", \
      "The run tests less than it seems to. It has one rank, or fewer nodes than the Slurm job, " \
      "or traffic that never reaches the NICs.") \
    X(DEVICE_HEALTH, "device-health", FAIL, SETUP, true, YES, \
      "Reset the GPU with nvidia-smi -r. If the fault stays, drain the node.", \
      "A GPU has new uncorrected memory errors, a hardware Xid, link errors or a failed row " \
      "remap, or far lower clocks or fewer links or lanes than its peers. Lesser signs, such as " \
      "heat, are warnings. The tests still run.") \
    X(PORT_HEALTH, "port-health", FAIL, SETUP, true, YES, \
      "Run ibstat, and check the cable and the switch port.", \
      "A network port is down, stuck in INIT, or slower than the same port of other nodes. " \
      "The tests still run.") \
    X(WRONG_DATA, "wrong-data", FAIL, WRONG, false, YES, \
      "Do not train on these nodes yet. Check their memory, and look for errors in dmesg.", \
      "A call delivered wrong bytes. It is repeated in pairs, to find the rank or the link that " \
      "damages them.") \
    X(BROKEN_BARRIER, "broken-barrier", FAIL, WRONG, false, NO, \
      "Check that every rank loads the same library, and try it without offloaded collectives.", \
      "A rank left a barrier before another had entered it. That is a fault of the library.") \
    X(HANG, "hang", FAIL, HANG, false, IN_A_TEST, \
      "Look at the named process and its node. If the job was only slow, raise --timeout.", \
      "The job made no progress within the timeout. A rank is named only if it stopped " \
      "answering or never arrived.") \
    X(DEAD_LINK, "dead-link", FAIL, HANG, false, LINK, \
      "Check the cable, the switch ports, the routes and any firewall between the two ends.", \
      "Two live ranks cannot reach each other. Both are named, though either may be healthy.") \
    X(LIBRARY_ERROR, "library-error", FAIL, ERROR, false, IN_A_TEST, \
      "Read the library's own log (NCCL_DEBUG=INFO), and dmesg on any named node.", \
      "A library or a device returned an error. A rank is at fault only if its own device " \
      "failed, since a network error often appears on the healthy peer.") \
    X(SLOW_RANK, "slow-rank", FAIL, SLOW, false, BEHIND_PEERS, \
      "Check that rank's device, NIC, cable and switch port.", \
      "A rank is slow with every partner, and those partners are fast with others. A retest " \
      "confirmed it.") \
    X(SLOW_NODE, "slow-node", FAIL, SLOW, false, BEHIND_PEERS, \
      "Check the node's cables, and that all its ports are up at full rate (ibstat, ethtool).", \
      "All the ranks of a node are slow, or several are slow when they send at once. A retest " \
      "confirmed it.") \
    X(SLOW_LINK, "slow-link", FAIL, SLOW, false, LINK, \
      "Run --tests links --partners all, and check the path between the two ends.", \
      "A pair or a rail is slower than its peers. It is only a warning if pairs are slow just " \
      "while the whole fabric is loaded.") \
    X(FLAKY, "flaky", FAIL, SLOW, false, BEHIND_PEERS, \
      "Check for heat, power capping and loose cables.", \
      "A rank or a link is slow at some times and normal at others. A dip in a soak that is " \
      "traced to nobody is a warning.") \
    X(BELOW_CRITERIA, "below-criteria", FAIL, SLOW, false, BEHIND_MARKS, \
      "Run --tests links --partners all, --split node and --split rail to find what is slow.", \
      "A pass mark was missed, or could not be measured. It names devices that miss a copy or " \
      "compute mark, and nodes under --split node.") \
    X(REGRESSION, "regression", FAIL, SLOW, false, BEHIND_MARKS, \
      "Compare the two reports' inventories (-v) for a changed driver, library or setting. To " \
      "find a slow member, run --tests links --partners all.", \
      "The run is slower than its baseline by more than the tolerance. A lesser pattern of " \
      "slower sizes is a warning, and scattered ones are put down to noise.") \
    X(SLOW_PATH, "slow-path", WARN, SETUP, true, EXCUSES_SHARED, \
      "Check nvidia-peermem, the fabric manager, and any NCCL setting that disables a path.", \
      "The library uses a slower path than the hardware allows, such as no GPUDirect RDMA or no " \
      "NVLink, or ACS or an IOMMU is in the way. If all ranks share it, none is named.") \
    X(FILE_LIMIT, "file-limit", FAIL, SETUP, true, NO, \
      FILE_LIMIT_REMEDY, \
      "The limit on open files is too low. The run stops if MPI cannot start or a rank runs " \
      "out; otherwise it is a warning.") \
    X(SLOW_SWITCH, "slow-switch", FAIL, SLOW, false, NO, \
      "Check that all the uplink ports of that switch are up at full rate, and their error " \
      "counters.", \
      "A switch's uplink is slower than its peers, for a lone pair or under the load of all its " \
      "nodes. No node is named.") \
    X(DEAD_SWITCH, "dead-switch", FAIL, HANG, false, NO, \
      "Check that switch's uplink cables, its power and its routes.", \
      "The nodes under a switch reach each other, and no others. No node is named.") \
    X(SLOW_GROUP, "slow-group", WARN, SLOW, false, NO, \
      "Check the uplink of the switch that those nodes share. Give --topology to have it named.", \
      "With no topology, a group of nodes is slow only towards the others. No node is named.") \
    X(LOSSY_LINK, "lossy-link", FAIL, SLOW, false, YES, \
      "Reseat or replace that node's cable, and look at the error counters of its NIC and its " \
      "switch port.", \
      "A node's port loses packets with every partner, or counted errors during the run.") \
    X(MTU, "mtu", FAIL, HANG, false, LINK, \
      "Give both ends and every switch port between them the same MTU.", \
      "Small messages pass between two nodes, and large ones do not.") \
    X(LOST_RANK, "lost-rank", FAIL, ERROR, false, NO, \
      "Look in dmesg on that node for the out-of-memory killer or a crash.", \
      "A process died. That alone does not drain its node.") \
    X(SLOW_DEVICE, "slow-device", FAIL, SLOW, false, BEHIND_PEERS, \
      "Check that device's clocks, cooling, power limit and PCIe link.", \
      "A device copies or computes more slowly than others of its kind, in a retest too.") \
    X(FORKED_RUNTIME, "forked-runtime", FAIL, SETUP, true, NO, \
      "Start workers with spawn, or fork before the device runtime is loaded.", \
      "A process was forked after the device runtime had started. From explain and Python.") \
    X(NOT_THE_CLUSTER, "not-the-cluster", FAIL, SETUP, true, NO, \
      "Mend the program, or what wraps it. The cluster has no part in this failure.", \
      "The program failed by itself. From explain and Python.")
// clang-format on

#define FINDING_ID(ID, ...) FINDING_##ID,
enum finding_id { EACH_FINDING(FINDING_ID) FINDING_COUNT };

typedef uint64_t finding_set;
_Static_assert(FINDING_COUNT <= 64, "a finding_set has one bit for each id");
#define FINDING_BIT(id) ((finding_set)1 << (id))
#define FINDING_SET(NAME) FINDING_BIT(FINDING_##NAME)

struct finding_kind {
    enum severity severity;
    bool is_waivable;
    enum drain_rule drains;
    const char *remedy, *explanation;
};
extern const struct finding_kind finding_kinds[FINDING_COUNT];
extern const enum exit_code finding_exit_codes[FINDING_COUNT];
extern const char *const finding_names[], *const severity_names[]; // each ends with NULL
extern const char FILE_LIMIT_REMEDY[];

bool finding_can_be_waived(int id);
