"""ddpbench.export and the replay's rules, against real PyTorch. See docs/dev/testing.md."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.utils.checkpoint import checkpoint

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("DDPBENCH_BUILD_DIR", ROOT / "build")) / "ddpbench"
SCRIPT = ROOT / "scripts/export_model.py"
sys.path.insert(0, str(SCRIPT.parent))

from export_model import ExportError, export_model  # noqa: E402


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.down = nn.Linear(width, 301)  # declared first, used last
        self.norm = nn.LayerNorm(301)
        self.up = nn.Linear(301, width)

    def forward(self, x):
        return x + self.down(self.up(self.norm(x)))


class Network(nn.Module):
    """Its head shares the embedding's weight."""

    def __init__(self, checkpoints=False):
        super().__init__()
        self.checkpoints = checkpoints
        self.embed = nn.Embedding(1001, 301)
        self.blocks = nn.ModuleList(Block(width) for width in (500, 701, 900))
        self.head = nn.Linear(301, 1001)
        self.head.weight = self.embed.weight

    def forward(self, tokens):
        x = self.embed(tokens)
        for block in self.blocks:
            x = checkpoint(block, x, use_reentrant=True) if self.checkpoints else block(x)
        return self.head(x)


def tokens():
    return torch.zeros(2, 3, dtype=torch.long)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.csv"


def rows_of(path):
    with open(path, newline="") as file:
        return {row["name"]: (row["shape"], row["group"]) for row in csv.DictReader(file)}


def run_script(*arguments, cwd):
    command = [sys.executable, SCRIPT, *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=300)


def test_the_command_writes_the_recorded_toy_model(path):
    (path.parent / "train.py").write_text(
        "import torch\nfrom torch import nn\n\ndef build():\n"
        "    layers = nn.Linear(10, 10), nn.ReLU(), nn.Linear(10, 5)\n"
        "    return nn.Sequential(*layers), torch.ones(4, 10)\n"
    )
    done = run_script("train.py:build", path, cwd=path.parent)
    assert (done.returncode, "--block" in done.stdout) == (0, True)
    assert path.read_text() == (ROOT / "tests/models/toy.csv").read_text()
    refused = run_script("train:make", path, cwd=path.parent)
    assert refused.returncode == 2
    assert refused.stderr.endswith("export_model.py: train has no function make\n")


@pytest.mark.parametrize("checkpoints", [False, True])
def test_order_is_that_of_the_backward_pass(path, checkpoints):
    model = Network(checkpoints)
    assert export_model(model, tokens(), path) == sum(p.numel() for p in model.parameters())
    rows = rows_of(path)
    assert list(rows)[:3] == ["head.bias", "blocks.2.down.bias", "blocks.2.down.weight"]
    assert list(rows)[-1] == "embed.weight"
    assert rows["embed.weight"] == ("1001x301", "")
    assert rows["blocks.1.up.weight"] == ("701x301", "blocks.1")
    assert all(parameter.grad is None for parameter in model.parameters())


def test_the_meta_device_and_a_loss_function_give_the_same_file(path, tmp_path):
    export_model(Network(), {"tokens": tokens()}, path)
    model = Network().to("meta")
    model.head.weight = model.embed.weight
    export_model(model, lambda: model(tokens().to("meta")).mean(), tmp_path / "meta.csv")
    assert (tmp_path / "meta.csv").read_text() == path.read_text()


def test_blocks_can_be_chosen_by_class(path):
    export_model(Network(), tokens(), path, blocks=["Linear"])
    rows = rows_of(path)
    assert rows["blocks.1.up.weight"][1] == "blocks.1.up"
    assert rows["blocks.1.norm.weight"][1] == rows["embed.weight"][1] == ""
    with pytest.raises(ExportError, match="no block of class Layer"):
        export_model(Network(), tokens(), path, blocks=["Layer"])


def test_a_dict_holds_blocks_only_if_its_keys_are_numbers(path):
    layers = nn.ModuleDict({"4": nn.Linear(2, 2, bias=False)})
    model = nn.ModuleDict({"layers": layers, "head": nn.Linear(2, 3, bias=False)})
    export_model(model, lambda: model["head"](layers["4"](torch.ones(2))), path)
    assert rows_of(path) == {"head.weight": ("3x2", ""), "layers.4.weight": ("2x2", "layers.4")}


def test_frozen_and_unused_parameters_are_marked(path):
    model = nn.Linear(3, 2)
    model.bias.requires_grad = False
    model.spare = nn.Parameter(torch.ones(7))
    model.scale = nn.Parameter(torch.tensor(2.0))
    with pytest.warns(UserWarning, match="no gradient: spare"):
        export_model(model, lambda: model(torch.ones(3)) * model.scale, path)
    assert path.read_text().split() == [
        "name,shape,group,frozen",
        "scale,1,,no",
        "weight,2x3,,no",
        "spare,7,,yes",
        "bias,2,,yes",
    ]


def test_a_block_that_does_not_run_is_left_out(path):
    layers = nn.ModuleList(nn.Linear(2, 2, bias=False) for _ in range(2))
    with pytest.warns(UserWarning, match="did not run: 0"):
        export_model(layers, lambda: layers[1].forward(torch.ones(2)), path)
    assert rows_of(path) == {"1.weight": ("2x2", "1")}


def test_the_recordings_are_what_pytorch_does(tmp_path):
    recorder = Path(__file__).with_name("record_frozen.py")
    subprocess.run([sys.executable, recorder, tmp_path], check=True, timeout=600)

    def contents(folder):
        return {
            file.name: [line for line in file.read_text().splitlines() if line[0] != "#"]
            for file in folder.iterdir()
        }

    assert contents(tmp_path) == contents(ROOT / "tests/models/frozen")


def replayed_calls(path, ranks, *options):
    report = path.with_name("report.json")
    launcher = [ROOT / "tests/testbed/solo", "mpirun", "--oversubscribe", "-n", str(ranks)]
    command = [*launcher, PROGRAM, "--backend", "mpi", "--model", path, "--json", report, *options]
    as_root = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    subprocess.run(command, env=os.environ | as_root, check=True, timeout=300)
    (workload,) = json.loads(report.read_text())["workloads"]
    return [(call["collective"], call["bytes"]) for call in workload["calls"]]


@pytest.fixture
def join(tmp_path, monkeypatch):
    """One real rank on loopback, or the first of several pretended ones."""
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")

    def start(ranks):
        import torch.testing._internal.distributed.fake_pg  # noqa: F401

        store = dist.FileStore(str(tmp_path / "store"), 1)
        backend = "gloo" if ranks == 1 else "fake"
        dist.init_process_group(backend, store=store, rank=0, world_size=ranks)

    yield start
    dist.destroy_process_group()


@pytest.mark.parametrize("bucket_mb", [None, 0.5, 3, 25])
def test_the_replay_makes_the_calls_of_real_ddp(path, join, bucket_mb):
    join(1)
    model = Network()
    export_model(model, tokens(), path)
    wrapped = nn.parallel.DistributedDataParallel(model, bucket_cap_mb=bucket_mb)
    calls = []

    def reduce(_, bucket):
        calls.append(("allreduce", bucket.buffer().nbytes))
        work = dist.all_reduce(bucket.buffer(), async_op=True)
        return work.get_future().then(lambda future: future.value()[0])

    wrapped.register_comm_hook(None, reduce)
    for _ in range(3):  # the buckets are rebuilt after the first step
        calls.clear()
        wrapped(tokens()).sum().backward()
    options = ["--bucket-mb", str(bucket_mb)] if bucket_mb else []
    assert replayed_calls(path, 2, "--tests", "ddp", *options) == calls


def test_the_replay_makes_the_calls_of_real_fsdp2(path, join):
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard
    from torch.utils._python_dispatch import TorchDispatchMode

    join(3)
    model = Network()
    export_model(model, tokens(), path)
    mesh = init_device_mesh("cpu", (3,))
    for unit in [*model.blocks, model]:
        fully_shard(unit, mesh=mesh)
    calls = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            if function.namespace == "c10d":
                name = "allgather" if "gather" in function.name() else "reducescatter"
                calls.append((name, max(args[0].nbytes, args[1].nbytes)))
            return function(*args, **(kwargs or {}))

    for _ in range(2):
        calls.clear()
        with Watch():
            model(tokens()).sum().backward()
    assert replayed_calls(path, 3, "--tests", "fsdp") == calls
