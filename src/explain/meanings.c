// What each sign means, and how much it weighs.
#include "explain/signatures.h"

#define IS(weight_, id_, blame_) \
    .weight = WEIGHT_##weight_, .id = FINDING_##id_, .blame = BLAME_##blame_

#define ON_NODES(words) "On the same nodes, run: srun --mpi=pmix ddpbench" words " (or use mpirun)."
#define DOCTOR ON_NODES(" doctor")
#define LINKS ON_NODES(" --tests links")
#define IF_IT_PASSES(then) ON_NODES("") " If it passes, " then
#define CLEARS_CLUSTER IF_IT_PASSES("the cluster is sound.")

#define NO_CONTACT \
    (SIGN(UNREACHABLE) | SIGN(FIRST_CALL_TIMEOUT) | SIGN(START_TIMEOUT) | SIGN(NCCL_FAILED))
#define BAD_START (NO_CONTACT | SIGN(NETWORK_ERROR) | SIGN(PEER_GONE))

static const char ONE_LAUNCHER[] =
    "Use one launcher only. Under mpirun or srun, drop mp.spawn and torchrun, start one rank for "
    "each GPU, and call torch.cuda.set_device(local_rank) with the node-local rank: "
    "MPI.COMM_WORLD.Split_type(MPI.COMM_TYPE_SHARED).rank.";

// clang-format off
const struct meaning meanings[SIGN_COUNT] = {
    [SIGN_DUPLICATE_DEVICE] = {IS(CAUSE, DUPLICATE_DEVICE, WRITER),
        "Several ranks use the same GPU. A script that never sets its device leaves them all on GPU 0.",
        "Call torch.cuda.set_device(local_rank) before init_process_group and the first collective, "
        "with local_rank = int(os.environ[\"LOCAL_RANK\"]). Start no more ranks on a node than it has GPUs.",
        DOCTOR " If it gives each rank a GPU of its own, the fault is in the script.",
        .quotes = SIGN(VISIBLE_DEVICES)},
    [SIGN_BAD_ORDINAL] = {IS(CAUSE, TOO_FEW_DEVICES, WRITER),
        "A process asked for a GPU that it cannot see.",
        "CUDA_VISIBLE_DEVICES, Slurm's --gpus-per-task or a container's --gpus can hide GPUs. Number "
        "devices by LOCAL_RANK, never by RANK.",
        "In the same shell or job, run: ddpbench doctor. It counts the GPUs that are visible.",
        .quotes = SIGN(VISIBLE_DEVICES)},
    [SIGN_FENCED_DEVICE] = {IS(CAUSE, FENCED_DEVICES, WRITER),
        "A rank cannot reach the GPU of another rank on its node.",
        "Let each rank see all the node's GPUs: use srun --gpus-per-node, or add --gpu-bind=none. "
        "NCCL_P2P_DISABLE=1 avoids direct access, at a cost in speed.", DOCTOR},
    [SIGN_NO_GPU] = {IS(CAUSE, NO_DEVICE, WRITER),
        "A process sees no GPU.",
        "Check that CUDA_VISIBLE_DEVICES is not empty, that the job asked for GPUs, and that a "
        "container was started with --gpus all.", DOCTOR, .quotes = SIGN(VISIBLE_DEVICES)},
    [SIGN_NO_DRIVER] = {IS(CAUSE, NO_DEVICE, WRITER),
        "The NVIDIA driver is absent, a stub, or older than the program's CUDA.",
        "Update the driver, or use a build for the CUDA version that nvidia-smi shows. Take any stubs "
        "folder out of LD_LIBRARY_PATH, and start a container with --gpus all.", DOCTOR},
    [SIGN_MIXED_DRIVER] = {IS(CAUSE, NO_DEVICE, WRITER),
        "The NVIDIA kernel module and its libraries are of different versions.",
        "Reboot if the driver was updated. Otherwise take cuda/compat out of LD_LIBRARY_PATH.", DOCTOR},
    [SIGN_NO_FABRIC_MANAGER] = {IS(CAUSE, NO_DEVICE, WRITER),
        "CUDA cannot start, since the node's NVSwitches have not been set up (error 802).",
        "Start nvidia-fabricmanager there, in the same version as the driver.", DOCTOR},
    [SIGN_NO_MULTICAST] = {IS(CAUSE, LIBRARY_ERROR, WRITER),
        "NCCL could not set up NVLink SHARP.",
        "Restart nvidia-fabricmanager and reset the GPUs. Meanwhile, set NCCL_NVLS_ENABLE=0.",
        ON_NODES(" --tests correctness")},
    [SIGN_NO_KERNEL_IMAGE] = {IS(CAUSE, NOT_THE_CLUSTER, NOBODY),
        "The program or one of its extensions was not built for this kind of GPU.",
        "Install a build for it, or build again with it in TORCH_CUDA_ARCH_LIST.", CLEARS_CLUSTER},
    [SIGN_DEVICE_BUSY] = {IS(CAUSE, DEVICE_BUSY, WRITER),
        "A GPU refused a process, as it does in an exclusive mode when another holds it.",
        "Find the other with nvidia-smi. If it is a rank of this job, call "
        "torch.cuda.set_device(local_rank) before any other use of CUDA.", DOCTOR},
    [SIGN_NO_GAUDI] = {IS(CAUSE, NO_DEVICE, WRITER),
        "A process could not acquire a Gaudi. Each card takes one process.",
        "Look in hl-smi for one that still holds it. List the container's own modules in "
        "HABANA_VISIBLE_MODULES, and start one rank for each.", DOCTOR},
    [SIGN_GAUDI_PORT_DOWN] = {IS(CAUSE, PORT_HEALTH, WRITER),
        "A port of a Gaudi is down.", "Check it with hl-smi -n link, and check its cable.", LINKS},
    [SIGN_GPU_FAULT] = {IS(CAUSE, DEVICE_HEALTH, WRITER),
        "A GPU has failed.",
        "Look for its Xid in dmesg. Reset it or restart the node, and drain the node if it recurs.", DOCTOR},
    [SIGN_DEVICE_MEMORY] = {IS(CAUSE, OUT_OF_MEMORY, WRITER),
        "A device ran out of memory.",
        "Lower the batch size, or shard the model. Check that no other process is on that device, as "
        "when every rank loads a checkpoint onto device 0.", DOCTOR " It names other processes on the devices."},
    [SIGN_HOST_MEMORY] = {IS(CAUSE, OUT_OF_MEMORY, WRITER),
        "The job ran out of host memory.",
        "Ask for more (Slurm's --mem, or the container's limit), or use fewer data loader workers.", CLEARS_CLUSTER},
    [SIGN_MPI_TWICE] = {IS(CAUSE, NESTED_LAUNCH, NOBODY),
        "MPI was started twice for one rank, as when a rank imports mpi4py and then spawns workers that do too.",
        ONE_LAUNCHER, CLEARS_CLUSTER},
    [SIGN_MPI_IN_CHILD] = {IS(CAUSE, NESTED_LAUNCH, NOBODY),
        "MPI's launcher turned a process away, as it does when a rank has started MPI and its child starts it again.",
        ONE_LAUNCHER, CLEARS_CLUSTER},
    [SIGN_WRONG_LAUNCHER] = {IS(CAUSE, LAUNCHER_MISMATCH, NOBODY),
        "The launcher does not suit the program's MPI.",
        "Use srun --mpi=pmix for Open MPI, srun --mpi=pmi2 for MPICH, or that MPI's own mpirun. "
        "srun --mpi=list shows what Slurm has.", "Start ddpbench doctor with the job's own launch line."},
    [SIGN_WRONG_RANKS] = {IS(CAUSE, LAUNCHER_MISMATCH, NOBODY),
        "The processes were not told their ranks, or disagree about them.",
        "Start the script with torchrun, or give each process its own RANK and the same WORLD_SIZE, "
        "MASTER_ADDR and MASTER_PORT.", CLEARS_CLUSTER},
    [SIGN_NOT_ALLOCATED] = {IS(CAUSE, NOT_THE_CLUSTER, NOBODY),
        "The launch line asks for more than the job was given.",
        "Match it to the allocation. For mpirun, give each host its slots, as in -H node1:8,node2:8.",
        "Start ddpbench doctor with the corrected launch line."},
    [SIGN_CPU_BINDING] = {IS(CAUSE, CPU_BINDING, NOBODY),
        "The launcher cannot bind the ranks to the CPUs that were asked for.",
        "Use mpirun --bind-to none, or srun --cpu-bind=none.", "Start ddpbench doctor with the corrected launch line."},
    [SIGN_FORKED] = {IS(CAUSE, FORKED_RUNTIME, NOBODY),
        "Workers were forked from a process that had already loaded the device runtime, and they share its state.",
        "Start them with spawn (multiprocessing.set_start_method(\"spawn\")) or with a launcher, or "
        "fork before the runtime loads: before any use of torch.cuda, or importing habana_frameworks.", CLEARS_CLUSTER},
    [SIGN_LOADED_TWICE] = {IS(CAUSE, NOT_THE_CLUSTER, NOBODY),
        "It is not the cluster: one process initialised a library twice. A tracer or a wrapper that "
        "loads it before the script does can cause that, and so can two installed copies.",
        "Run the script under plain torchrun, with no tracing launcher and with env -u LD_PRELOAD -u "
        "PYTHONPATH. If that works, the wrapper is the cause. If not, install the library afresh.",
        "Start ddpbench doctor under the same wrapper, to list what is preloaded. " CLEARS_CLUSTER,
        .quotes = SIGN(WRAPPER)},
    [SIGN_PROGRAM_BUG] = {IS(CAUSE, NOT_THE_CLUSTER, NOBODY),
        "It is not the cluster: the program failed a check of its own work.",
        "Mend what the line describes. TORCH_DISTRIBUTED_DEBUG=DETAIL names the parameter or the call, "
        "and CUDA_LAUNCH_BLOCKING=1 the kernel.", CLEARS_CLUSTER},
    [SIGN_NCCL_MISMATCH] = {IS(CAUSE, VERSION_MISMATCH, NOBODY),
        "A process loaded another NCCL than its peers, or than its program was built for.",
        "Install one version everywhere, and check LD_LIBRARY_PATH on each node.", DOCTOR},
    [SIGN_NO_INTERFACE] = {IS(CAUSE, INTERFACE, WRITER),
        "No network interface fits the job's settings.",
        "Set NCCL_SOCKET_IFNAME (or GLOO_ or HCCL_SOCKET_IFNAME) to one that ip addr shows on every node.", DOCTOR},
    [SIGN_PORT_IN_USE] = {IS(CAUSE, NOT_THE_CLUSTER, NOBODY),
        "The port at which the ranks meet is taken, by an earlier job or by a second rank 0.",
        "End that process, or choose another --master-port. Start torchrun once on each node.", CLEARS_CLUSTER},
    [SIGN_FILE_LIMIT] = {IS(CAUSE, FILE_LIMIT, WRITER),
        "A process ran out of file descriptors.",
        "Raise ulimit -n inside the job, on every node. Docker: --ulimit nofile=131072.", DOCTOR},
    [SIGN_SMALL_SHM] = {IS(CAUSE, SMALL_SHM, WRITER),
        "/dev/shm is too small, or full.",
        "Docker: --shm-size=1g or more, or --ipc=host. Kubernetes: mount an emptyDir with medium: "
        "Memory at /dev/shm.", DOCTOR},
    [SIGN_MEMLOCK] = {IS(CAUSE, MEMLOCK, WRITER),
        "RDMA could not lock its memory. The usual reason is the limit on locked memory.",
        "Make ulimit -l unlimited inside the job: srun --propagate=NONE, or docker run --ulimit memlock=-1.", DOCTOR},
    [SIGN_NODE_FAILURE] = {IS(CAUSE, LOST_RANK, NAMED),
        "Slurm lost a node of the job.",
        "sinfo -R and slurmctld's log say which, and why. Run again without it.", ON_NODES("")},

    [SIGN_NCCL_VERSION] = {IS(SUSPECT, VERSION_MISMATCH, MINORITY),
        "The ranks loaded different versions of NCCL, and then failed to communicate.",
        "Install one version everywhere, and forward the path with mpirun -x LD_LIBRARY_PATH.", DOCTOR,
        .must_differ = true, .needs = {BAD_START | SIGN(CALL_TIMEOUT) | SIGN(CRASHED) | SIGN(TIME_LIMIT)}},
    [SIGN_NCCL_NETWORK] = {IS(SUSPECT, ENV_MISMATCH, MINORITY),
        "The ranks chose different networks, and then failed to communicate.",
        "Give every node the same NCCL_ variables (mpirun -x NAME) and network plug-in, and check "
        "ibv_devinfo on each.", DOCTOR, .must_differ = true, .needs = {BAD_START | SIGN(TIME_LIMIT)}},
    [SIGN_LOCAL_INTERFACE] = {IS(SUSPECT, INTERFACE, WRITER),
        "NCCL chose an interface that does not lead to the other nodes.",
        "Name the right one, as in NCCL_SOCKET_IFNAME=eth0, and for Open MPI --mca btl_tcp_if_include eth0.", DOCTOR,
        .needs = {BAD_START | SIGN(STOPPED), SIGN(SEVERAL_HOSTS)}},
    [SIGN_UNKNOWN_HOST] = {IS(SUSPECT, HOSTNAME, NOBODY),
        "A host's name could not be resolved, and the job did not start.",
        "Use an address in MASTER_ADDR or the host list, or put the name into /etc/hosts on every node.", DOCTOR,
        .needs = {SIGN(START_TIMEOUT) | SIGN(MPI_START)}},
    [SIGN_PORT_DOWN] = {IS(SUSPECT, PORT_HEALTH, WRITER),
        "An RDMA port went down, and transfers failed.",
        "Run ibstat there, and check the cable and the switch port.", LINKS, .needs = {SIGN(RDMA_RETRIES)}},
    [SIGN_NO_MPI_THREADS] = {IS(SUSPECT, LIBRARY_ERROR, NOBODY),
        "MPI did not start, and its network layer was built without threads.",
        "Build UCX with --enable-mt, or ask for a lower level, as with mpi4py.rc.thread_level = \"funneled\".",
        ON_NODES(" --mpi-threads single"), .needs = {SIGN(MPI_START)}},

    [SIGN_KILLED] = {IS(SYMPTOM, LOST_RANK, NAMED),
        "A process was killed by SIGKILL, which most often comes from the out-of-memory killer.",
        "Look for it in dmesg on that node. If it is there, ask for more host memory.", CLEARS_CLUSTER,
        .not_after = SIGN(STOPPED)},
    [SIGN_CRASHED] = {IS(SYMPTOM, LOST_RANK, NAMED),
        "A process crashed.",
        "Run with PYTHONFAULTHANDLER=1 or keep a core file, to see where. For a bus error, check the "
        "room in /dev/shm.", CLEARS_CLUSTER},
    [SIGN_GPU_ERROR] = {IS(SYMPTOM, LIBRARY_ERROR, NOBODY),
        "A GPU kernel failed. The log cannot show whether the program or the hardware is at fault.",
        "Look for an Xid in dmesg. If it recurs on other nodes, find the kernel with CUDA_LAUNCH_BLOCKING=1.",
        IF_IT_PASSES("suspect the program.")},
    [SIGN_UNREACHABLE] = {IS(SYMPTOM, INTERFACE, NOBODY),
        "A rank could not reach another at the address that it was given.",
        "Name the interface that joins the nodes in NCCL_SOCKET_IFNAME and in Open MPI's "
        "btl_tcp_if_include, and let all TCP ports through any firewall between them.", LINKS},
    [SIGN_RDMA_RETRIES] = {IS(SYMPTOM, DEAD_LINK, NOBODY),
        "An RDMA transfer got no answer. The fault may be at either end, or between them.",
        "Check that the peer was still running, then the ports and cables of both. On RoCE, if it "
        "fails at once, check NCCL_IB_GID_INDEX.", LINKS, .yields_to = SIGN(KILLED)},
    [SIGN_NETWORK_ERROR] = {IS(SYMPTOM, LIBRARY_ERROR, NOBODY),
        "The network layer returned an error, which may have come from a peer.",
        "Check that all nodes have the same library, plug-in and settings, and look in dmesg.",
        ON_NODES(""), .yields_to = SIGN(KILLED)},
    [SIGN_MPI_START] = {IS(SYMPTOM, LIBRARY_ERROR, NOBODY),
        "MPI could not start.",
        "The lines around this one give its reason. Check that every node has the same MPI in PATH and "
        "LD_LIBRARY_PATH.", DOCTOR},
    [SIGN_ABSENT_RANK] = {IS(SYMPTOM, HANG, NAMED),
        "A rank never joined a call that the others waited in. Its number is the one in that call's group.",
        "See what it was doing, in its own log or with py-spy dump.", IF_IT_PASSES("suspect the program.")},
    [SIGN_FIRST_CALL_TIMEOUT] = {IS(SYMPTOM, HANG, NOBODY),
        "The first collective of a group never finished. Those that report it were only waiting.",
        "Check that every rank gets that far. If NCCL_P2P_DISABLE=1 cures it, turn off PCIe ACS and the "
        "IOMMU. Between nodes, check NCCL_SOCKET_IFNAME.", ON_NODES(""), .yields_to = SIGN(ABSENT_RANK)},
    [SIGN_CALL_TIMEOUT] = {IS(SYMPTOM, HANG, NOBODY),
        "A collective never finished. Those that report it may only have been waiting.",
        "Look for a rank that is missing among them, or that skipped a call, as with uneven batches or "
        "work on rank 0 alone. TORCH_NCCL_DESYNC_DEBUG=1 names it.",
        IF_IT_PASSES("suspect the program."), .yields_to = SIGN(ABSENT_RANK)},
    [SIGN_START_TIMEOUT] = {IS(SYMPTOM, HANG, NOBODY),
        "Ranks gave up waiting for the others to meet them.",
        "Check that every node started its share (in a batch script, with srun), that WORLD_SIZE or "
        "--nnodes is right, and that all can reach MASTER_ADDR at MASTER_PORT.", LINKS},
    [SIGN_TIME_LIMIT] = {IS(SYMPTOM, HANG, NOBODY),
        "Slurm ended the job at its time limit.",
        "If it was still making progress, raise --time. If its output had stopped, it hung.",
        IF_IT_PASSES("the cluster does not hang.")},

    [SIGN_RDMA_UNUSED] = {IS(SLOWDOWN, SOCKET_FALLBACK, WRITER),
        "NCCL could not open an RDMA device and used TCP, which is many times slower.",
        "Check ibv_devinfo inside the job. A container needs /dev/infiniband and the RDMA libraries.", LINKS,
        .needs = {SIGN(USES_SOCKETS), SIGN(SEVERAL_HOSTS)}},

    [SIGN_PEER_GONE] = {.weight = WEIGHT_ECHO,
        .summary = "A peer had gone. Its own log may say why, so give the logs of all nodes:"},
    [SIGN_NCCL_FAILED] = {.weight = WEIGHT_ECHO,
        .summary = "NCCL failed, and did not say why. Run again with NCCL_DEBUG=INFO:"},
    [SIGN_STOPPED] = {.weight = WEIGHT_ECHO, .summary = "The job was stopped from outside:"},
    [SIGN_WORKER_FAILED] = {.weight = WEIGHT_ECHO, .blame = BLAME_NAMED,
        .summary = "A process failed. Its own words may be just before this line, or in another log:"},

    [SIGN_TRACEBACK] = {.weight = WEIGHT_DETAIL},
    [SIGN_EXCEPTION] = {.weight = WEIGHT_DETAIL,
        .summary = "This exception is not a known one. Unless it was caught, start there:"},
    [SIGN_UNCAUGHT] = {.weight = WEIGHT_DETAIL,
        .summary = "A rank ended with an exception that is not a known one. Start there:"},
    [SIGN_PLACE] = {.weight = WEIGHT_DETAIL},
    [SIGN_SEVERAL_HOSTS] = {.weight = WEIGHT_DETAIL, .must_differ = true},
    [SIGN_USES_SOCKETS] = {.weight = WEIGHT_DETAIL},
    [SIGN_TORCHRUN] = {.weight = WEIGHT_DETAIL},
    [SIGN_DEVICE_COUNT] = {.weight = WEIGHT_DETAIL},
    [SIGN_VISIBLE_DEVICES] = {.weight = WEIGHT_DETAIL},
    [SIGN_WRAPPER] = {.weight = WEIGHT_DETAIL},
};
// clang-format on
