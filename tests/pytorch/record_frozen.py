"""Records the calls of real DDP and FSDP2 for partly frozen models, on gloo over loopback.

    python tests/pytorch/record_frozen.py tests/models/frozen

Each case gives its exported table, and two lines of calls.txt.
"""

import os
import sys
import tempfile
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "python"))

from ddpbench.export import export_model
from ddpbench.export.freezing import frozen_names

RANKS, BUCKET_BYTES, WIDTH = 3, 512, 7


class Block(nn.Module):
    def __init__(self, rank, inner):
        super().__init__()
        self.up = nn.Linear(WIDTH, inner, bias=False)
        self.down = nn.Linear(inner, WIDTH, bias=False)
        self.lora_a = nn.Linear(WIDTH, rank, bias=False)
        self.lora_b = nn.Linear(rank, inner, bias=False)

    def forward(self, x):
        return x + self.down(self.up(x) + self.lora_b(self.lora_a(x)))


class Network(nn.Module):
    """No two units are of one size, so a size tells which unit a call is for."""

    def __init__(self, tied=False, tower=False, checkpoints=False):
        super().__init__()
        self.checkpoints = checkpoints
        self.tower = nn.ModuleList(Block(1, inner) for inner in (2, 5) if tower)
        self.embed = nn.Embedding(20, WIDTH)
        self.blocks = nn.ModuleList(Block(n, 7 + 3 * n) for n in (1, 2, 3, 4))
        self.head = nn.Linear(WIDTH, 20, bias=False)
        if tied:
            self.head.weight = self.embed.weight

    def forward(self, tokens):
        words, image = self.embed(tokens), torch.ones(WIDTH)
        for block in self.tower:
            image = block(image)
        x = words + image
        for block in self.blocks:
            x = checkpoint(block, x, use_reentrant=False) if self.checkpoints else block(x)
        return self.head(x)


# Patterns to freeze, patterns to train, and the network's options.
CASES = {
    "embedding": (["embed"], [], {}),
    "root": (["embed", "head"], [], {}),
    "parts-of-blocks": (["up"], [], {}),
    "middle-block": (["blocks.2"], [], {}),
    "all-blocks": (["blocks"], [], {}),
    "top-blocks": ([], ["blocks.[23]", "head"], {}),
    "one-block": ([], ["blocks.2"], {"checkpoints": True}),
    "head-only": ([], ["head"], {}),
    "tied-head-only": ([], ["head"], {"tied": True}),
    "lora": ([], ["lora_?"], {}),
    "lora-and-head": ([], ["lora_?", "head"], {"checkpoints": True}),
    "tower": (["tower"], [], {"tower": True}),
}
TOKENS = torch.zeros(2, 3, dtype=torch.long)


def build(freeze, train, options):
    model = Network(**options)
    for name in frozen_names(model, freeze, train):
        model.get_parameter(name).requires_grad = False
    return model


class Watch(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if function.namespace == "c10d":
            name = function.name()
            if "allreduce" in name:
                self.calls.append(f"A{args[0][0].nbytes}")
            else:
                letter = "G" if "allgather" in name else "S" if "scatter" in name else name
                self.calls.append(f"{letter}{max(args[0].nbytes, args[1].nbytes)}")
        return function(*args, **(kwargs or {}))


def steady_calls(model):
    for _ in range(2):  # DDP rebuilds its buckets in the second step
        model(TOKENS).sum().backward()
    with Watch() as watch:
        model(TOKENS).sum().backward()
    return " ".join(watch.calls)


def record(rank, store, folder):
    dist.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=RANKS)
    mesh = init_device_mesh("cpu", (RANKS,))
    lines = [
        f"# PyTorch {torch.__version__}, {RANKS} ranks, float32, buckets of {BUCKET_BYTES} bytes.",
        "# Bytes of each Allreduce, allGather and reduceScatter. From record_frozen.py.",
    ]
    for name, case in CASES.items():
        ddp = nn.parallel.DistributedDataParallel(build(*case), bucket_cap_mb=BUCKET_BYTES / 2**20)
        fsdp = build(*case)
        for unit in [*fsdp.tower, *fsdp.blocks, fsdp]:
            fully_shard(unit, mesh=mesh)
        lines += [f"{name} ddp {steady_calls(ddp)}", f"{name} fsdp {steady_calls(fsdp)}"]
        if rank == 0:
            export_model(build(*case), TOKENS, folder / f"{name}.csv")
    if rank == 0:
        (folder / "calls.txt").write_text("\n".join(lines) + "\n")
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    with tempfile.TemporaryDirectory() as scratch:
        arguments = (Path(scratch, "store"), Path(sys.argv[1]))
        torch.multiprocessing.start_processes(record, arguments, RANKS, start_method="fork")
