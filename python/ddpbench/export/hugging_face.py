"""A model from a Hugging Face config, on the meta device."""

from __future__ import annotations

import inspect
import json
import tempfile
import warnings
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import torch  # type: ignore[import-not-found, unused-ignore]
import transformers  # type: ignore[import-not-found, unused-ignore]

from .blocks import find_blocks
from .errors import ExportError, summary_of
from .freezing import frozen_names
from .rows import declared_rows, in_backward_order, warn_of_unused
from .table import Row
from .trace import trace_step

# They ask for code or kernels that may not be installed, and change no shape.
IGNORED_KEYS = {"auto_map", "quantization_config", "attn_implementation", "_attn_implementation"}
# For a config that names no class, the first of these that knows its type.
MAPPINGS = [
    "MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING",
    "MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING",
    "MODEL_FOR_CAUSAL_LM_MAPPING",
    "MODEL_MAPPING",
]
LIBRARY = f"transformers {transformers.__version__}"
USE_BUILDER = "build the model in a function of your own, and give FILE.py:FUNCTION"


class WithoutRandomFills(torch.overrides.TorchFunctionMode):  # type: ignore[misc, unused-ignore]
    """On the meta device they change nothing, and take most of the time of building experts."""

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if getattr(function, "__name__", "").endswith(("normal_", "uniform_")):
            return args[0] if args else kwargs["tensor"]
        return function(*args, **(kwargs or {}))


def refuse_unknown(settings: Mapping[str, Any], what: str) -> ExportError:
    if "auto_map" in settings:
        return ExportError(
            f"{what} is not in {LIBRARY} but in the model's own code (trust_remote_code), which "
            f"is not run from a config; {USE_BUILDER}"
        )
    return ExportError(f"{LIBRARY} does not know {what}; upgrade it, or {USE_BUILDER}")


def class_of(settings: Mapping[str, Any], config: Any) -> Any:
    if config.architectures:
        if not hasattr(transformers, name := config.architectures[0]):
            raise refuse_unknown(settings, f"the architecture {name!r}")
        return getattr(transformers, name)
    for mapping in (getattr(transformers, name, {}) for name in MAPPINGS):
        if type(config) in mapping:
            return mapping[type(config)]
    raise ExportError("the config names no class; add one under 'architectures'")


def build_model(settings: Mapping[str, Any]) -> Any:
    if settings["model_type"] not in transformers.CONFIG_MAPPING:
        raise refuse_unknown(settings, f"the model type {settings['model_type']!r}")
    try:
        with tempfile.TemporaryDirectory() as folder:
            kept = {key: value for key, value in settings.items() if key not in IGNORED_KEYS}
            Path(folder, "config.json").write_text(json.dumps(kept))
            config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        with torch.device("meta"), WithoutRandomFills():
            # The kernels for fused experts take only this type.
            return class_of(settings, config)._from_config(config).to(torch.bfloat16).eval()
    except ExportError:
        raise
    except Exception as error:  # a bad value can raise anything
        raise ExportError(f"{LIBRARY} cannot build this config ({summary_of(error)})") from error


def ordered_rows(model: Any, classes: Collection[str]) -> list[Row]:
    """Text goes through the model. What it does not reach, such as a vision tower, feeds the
    language model in training, and so comes after it in the backward pass."""
    declared, blocks = declared_rows(model, classes), find_blocks(model, classes)
    tokens = torch.zeros(1, 8, dtype=torch.long, device="meta")
    example: dict[str, Any] = {"input_ids": tokens}
    if "use_cache" in inspect.signature(model.forward).parameters:
        example["use_cache"] = False
    if model.config.is_encoder_decoder:
        example["decoder_input_ids"] = tokens
    try:
        trace = trace_step(model, example, blocks)
    except Exception as error:  # the model needs other inputs, or real values
        warnings.warn(
            f"{type(model).__name__} does not run on text on the meta device ({summary_of(error)})."
            " Its tensors are listed in reverse order of declaration, so the sizes are right but"
            f" DDP's buckets and the order of calls may differ. To have those too, {USE_BUILDER}",
            stacklevel=2,
        )
        return declared
    rows = [row for row in in_backward_order(declared, trace) if row.group or not row.frozen]
    warn_of_unused(declared, rows)
    reached = {row.name for row in rows}
    return rows + [row for row in declared if row.name not in reached]


def config_rows(
    settings: Mapping[str, Any],
    classes: Collection[str],
    freeze: Collection[str],
    train: Collection[str],
) -> list[Row]:
    model = build_model(settings)
    # Marked afterwards, since text alone may reach nothing that is trained.
    frozen = frozen_names(model, freeze, train)
    rows = ordered_rows(model, classes)
    return [row._replace(frozen=row.frozen or row.name in frozen) for row in rows]
