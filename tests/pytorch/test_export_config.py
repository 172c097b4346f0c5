"""ddpbench.export on Hugging Face configs. Run it under transformers 4 and 5."""

import csv
import json
import math
import os
import subprocess
import sys

import pytest
import torch
from test_export_model import ROOT, join, replayed_calls  # noqa: F401

sys.path.insert(0, str(ROOT / "python"))

from ddpbench.export import export_model
from ddpbench.export.command import main

os.environ["HF_HUB_OFFLINE"] = "1"
CONFIGS = ROOT / "tests/models/configs"
SMALL = {
    "num_hidden_layers": 3,
    "hidden_size": 16,
    "intermediate_size": 40,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "vocab_size": 50,
}
EXPERTS = {"num_experts_per_tok": 2, "moe_intermediate_size": 8}
TOWER = {"num_hidden_layers": 2, "hidden_size": 8, "intermediate_size": 10, "patch_size": 4}
TINY = {
    "llama": {**SMALL, "tie_word_embeddings": True},
    "mixtral": {**SMALL, **EXPERTS, "num_local_experts": 4},
    "qwen3_moe": {**SMALL, **EXPERTS, "num_experts": 4},
    "qwen2_moe": {**SMALL, **EXPERTS, "num_experts": 4, "shared_expert_intermediate_size": 6},
    "t5": {"num_layers": 2, "d_model": 16, "d_ff": 20, "num_heads": 2, "vocab_size": 50},
    "llava": {
        "text_config": {"model_type": "llama", **SMALL},
        "vision_config": {
            "model_type": "clip_vision_model",
            "num_attention_heads": 2,
            "image_size": 8,
            **TOWER,
        },
        "image_token_index": 49,
        "vision_feature_layer": -1,
    },
}


def export(tmp_path, settings, *options):
    (tmp_path / "config.json").write_text(json.dumps(settings))
    assert main([str(tmp_path), str(tmp_path / "model.csv"), *options]) == 0
    return tmp_path / "model.csv"


def with_weights(kind):
    """The model on the CPU, and a batch that reaches all of it."""
    from ddpbench.export.hugging_face import build_model

    empty = build_model({"model_type": kind, **TINY[kind]})
    torch.manual_seed(0)
    inputs = {"input_ids": torch.arange(48).reshape(2, 24), "use_cache": False}
    if kind == "t5":
        inputs["decoder_input_ids"] = inputs["input_ids"]
    if kind == "llava":
        inputs["input_ids"][:, :4] = 49
        inputs["pixel_values"] = torch.ones(2, 3, 8, 8)
    return type(empty)(empty.config).train(), inputs


@pytest.mark.parametrize(
    ("name", "billions", "units"),
    [
        ("llama-3.2-1b", "1.24", 16),
        ("llama-3-70b", "70.6", 80),
        ("llava-1.5-7b", "7.06", 56),
        ("mixtral-8x7b", "46.7", 32),
        ("qwen3-30b-a3b", "30.5", 48),
        ("qwen3-235b-a22b", "235", 94),
    ],
)
def test_totals_are_the_published_ones(tmp_path, capsys, name, billions, units):
    with open(export(tmp_path, json.loads((CONFIGS / f"{name}.json").read_text()))) as file:
        rows = list(csv.DictReader(file))
    total = sum(math.prod(map(int, row["shape"].split("x"))) for row in rows)
    assert f"{total / 1e9:.3g}" == billions
    assert "frozen" not in rows[0]
    said = capsys.readouterr()
    assert f"{total:,} parameters, {units} FSDP units" in said.out
    assert "warning" not in said.err


@pytest.mark.parametrize("kind", ["llama", "mixtral", "qwen3_moe", "qwen2_moe", "t5"])
def test_a_config_gives_the_table_of_the_model_with_weights(tmp_path, monkeypatch, kind):
    table = export(tmp_path, {"model_type": kind, **TINY[kind]})
    monkeypatch.setattr("ddpbench.export.rows.with_idle_experts", lambda events, _: events)
    export_model(*with_weights(kind), tmp_path / "real.csv")
    assert table.read_text() == (tmp_path / "real.csv").read_text()


@pytest.mark.parametrize(
    ("kind", "freeze", "train"),
    [
        ("mixtral", [], []),
        ("mixtral", ["experts", "embed_tokens"], []),
        ("qwen3_moe", [], ["layers.2", "lm_head"]),
        ("llama", [], ["lm_head"]),
        ("llava", ["vision_tower"], []),
        ("llava", [], ["multi_modal_projector"]),
        ("llava", ["post_layernorm"], []),
    ],
)
def test_a_config_replays_the_calls_of_real_fsdp2(tmp_path, join, kind, freeze, train):  # noqa: F811
    from record_frozen import Watch
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard

    from ddpbench.export.blocks import find_blocks
    from ddpbench.export.freezing import frozen_names

    options = [f"--freeze={name}" for name in freeze] + [f"--train={name}" for name in train]
    table = export(tmp_path, {"model_type": kind, **TINY[kind]}, *options)
    model, inputs = with_weights(kind)
    for name in frozen_names(model, freeze, train):
        model.get_parameter(name).requires_grad = False
    join(3)
    mesh = init_device_mesh("cpu", (3,))
    for unit in [*find_blocks(model, ()).values(), model]:
        fully_shard(unit, mesh=mesh)

    class Share(Watch):
        """The pretended ranks send nothing, and the routers need weights that differ."""

        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = super().__torch_dispatch__(function, types, args, kwargs)
            if "allgather" in function.name():
                args[0].normal_()
            return result

    with Share() as watch:
        model(**inputs).logits.sum().backward()
    letters = {"allgather": "G", "reducescatter": "S"}
    replayed = replayed_calls(table, 3, "--tests", "fsdp")
    assert [f"{letters[name]}{size}" for name, size in replayed] == watch.calls


def test_a_model_that_takes_no_text_is_listed_as_declared(tmp_path, capsys):
    table = export(tmp_path, {"model_type": "vit", "num_hidden_layers": 2})
    assert table.read_text().split()[-1].startswith("embeddings.cls_token,")
    assert "reverse order of declaration" in capsys.readouterr().err


def test_a_config_as_it_is_shipped_and_saved(tmp_path):
    plain = {"model_type": "llama", **SMALL}
    expected = export(tmp_path, plain).read_text()
    extras = {
        "auto_map": {"AutoConfig": "configuration.Custom"},
        "quantization_config": {"quant_method": "fp8"},
        "_attn_implementation": "flash_attention_2",
        "torch_dtype": "float16",
    }
    for encoding in ("utf-8-sig", "utf-16"):
        (tmp_path / "c:opy").write_text(json.dumps(plain | extras), encoding=encoding)
        assert main([str(tmp_path / "c:opy"), str(tmp_path / "copy.csv")]) == 0
        assert (tmp_path / "copy.csv").read_text() == expected


LLAMA = json.dumps({"model_type": "llama", **SMALL})


@pytest.mark.parametrize(
    ("contents", "options", "cause"),
    [
        (None, [], "nothing is downloaded"),
        ("name,shape", [], "is not JSON"),
        ("[]", [], "has no model_type"),
        ('{"peft_type": "LORA"}', [], "has no model_type"),
        ('{"model_type": "novel"}', [], "does not know the model type 'novel'"),
        ('{"model_type": "novel", "auto_map": {}}', [], "trust_remote_code"),
        ('{"model_type": "llama", "architectures": ["Own"], "auto_map": {}}', [], "remote_code"),
        ('{"model_type": "llama", "hidden_size": "wide"}', [], "cannot build this config"),
        (LLAMA, ["--freeze", "layer"], "'layer' matches no parameter"),
        (LLAMA, ["--freeze", "*"], "no parameter of the model gets a gradient"),
    ],
)
def test_a_bad_config_is_refused_with_its_cause(tmp_path, capsys, contents, options, cause):
    if contents:
        (tmp_path / "config.json").write_text(contents)
    with pytest.raises(SystemExit, match="2"):
        main([str(tmp_path), str(tmp_path / "model.csv"), *options])
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "model.csv").exists()


def test_missing_libraries_are_named(tmp_path, monkeypatch, capsys):
    arguments = [str(CONFIGS / "llama-3-70b.json"), str(tmp_path / "model.csv")]
    bare = [sys.executable, "-S", "-m", "ddpbench.export", *arguments]
    done = subprocess.run(bare, env={"PYTHONPATH": ROOT / "python"}, capture_output=True, text=True)
    assert (done.returncode, "has no PyTorch" in done.stderr) == (2, True)
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert "pip install transformers" in capsys.readouterr().err
