#include "explain/fixes.h"

const char FIX_SET_DEVICE[] =
    "Call torch.cuda.set_device(local_rank) before init_process_group and the first collective, "
    "with local_rank = int(os.environ[\"LOCAL_RANK\"]). Start no more ranks on a node than it has "
    "GPUs.";

const char FIX_HIDDEN_DEVICES[] =
    "CUDA_VISIBLE_DEVICES, Slurm's --gpus-per-task or a container's --gpus can hide GPUs. Number "
    "devices by LOCAL_RANK, never by RANK.";

const char FIX_ONE_LAUNCHER[] =
    "Use one launcher only. Under mpirun or srun, drop mp.spawn and torchrun, start one rank for "
    "each GPU, and call torch.cuda.set_device(local_rank) with the node-local rank: "
    "MPI.COMM_WORLD.Split_type(MPI.COMM_TYPE_SHARED).rank.";

const char FIX_MPIS_LAUNCHER[] =
    "Use srun --mpi=pmix for Open MPI, srun --mpi=pmi2 for MPICH, or that MPI's own mpirun. "
    "srun --mpi=list shows what Slurm has.";

const char FIX_SPAWN[] =
    "Start them with spawn (multiprocessing.set_start_method(\"spawn\")) or with a launcher, or "
    "fork before the runtime loads: before any use of torch.cuda, or importing habana_frameworks.";

const char FIX_UNWRAP[] =
    "Run the script under plain torchrun, with no tracing launcher and with env -u LD_PRELOAD -u "
    "PYTHONPATH. If that works, the wrapper is the cause. If not, install the library afresh.";

const char FIX_ONE_NCCL[] =
    "Install one version everywhere, and check LD_LIBRARY_PATH on each node.";

void fix_process_count(struct text *fix, long devices)
{
    text_add(fix,
             "Start one process for each: torchrun --nproc-per-node=%ld, or =gpu to have them "
             "counted. Or make the rest visible. ",
             devices);
}
