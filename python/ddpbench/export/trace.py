"""Watches one forward and backward pass."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from unittest.mock import patch

import torch  # type: ignore[import-not-found, unused-ignore]
from torch.utils._python_dispatch import (  # type: ignore[import-not-found, unused-ignore]
    TorchDispatchMode,
)

from .errors import ExportError


@dataclass
class Trace:
    forward: list[str] = field(default_factory=list)  # blocks, as they start
    # Blocks as the backward pass enters them, and parameters as their gradients become ready.
    backward: list[str] = field(default_factory=list)


class MetaValues(TorchDispatchMode):  # type: ignore[misc, unused-ignore]
    """Answers what routers and attention masks ask of tensors on the meta device, which hold no
    values: every number is 0, and a search finds one element. So one expert of a layer runs."""

    def __torch_dispatch__(self, function: Any, types: Any, args: Any, kwargs: Any = None) -> Any:
        if function is torch.ops.aten.nonzero.default and args[0].is_meta:
            return args[0].new_empty((1, args[0].dim()), dtype=torch.long)
        if function is torch.ops.aten._local_scalar_dense.default and args[0].is_meta:
            return torch.zeros((), dtype=args[0].dtype, device="cpu").item()
        return function(*args, **(kwargs or {}))


class MetaAutocast(torch.autocast):  # type: ignore[misc, unused-ignore]
    """transformers 4 turns autocast off on its input's device, and PyTorch refuses "meta"."""

    def __init__(self, device_type: str, *args: Any, **kwargs: Any) -> None:
        super().__init__("cpu" if device_type == "meta" else device_type, *args, **kwargs)


def tensors_in(value: Any) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from tensors_in(item)
    elif hasattr(value, "__dataclass_fields__"):
        yield from tensors_in(vars(value))


def compute_loss(module: torch.nn.Module, example: Any) -> Any:
    if callable(example):
        output = example()
    elif isinstance(example, Mapping):
        output = module(**example)
    else:
        output = module(*example) if isinstance(example, tuple | list) else module(example)
    terms = [tensor.sum() for tensor in tensors_in(output) if tensor.requires_grad]
    if not terms:
        raise ExportError("nothing that the model returned needs a gradient")
    return sum(terms)


def trace_step(
    module: torch.nn.Module, example: Any, blocks: Mapping[str, torch.nn.Module]
) -> Trace:
    """The module's gradients are left as found."""
    trace = Trace()

    def note(events: list[str], name: str, *_: Any) -> None:
        events.append(name)

    def watch_output(name: str, _block: Any, _input: Any, output: Any) -> None:
        for tensor in tensors_in(output):
            if tensor.grad_fn is not None:
                tensor.register_hook(partial(note, trace.backward, name))

    with ExitStack() as undo, torch.enable_grad():
        for name, block in blocks.items():
            undo.enter_context(block.register_forward_pre_hook(partial(note, trace.forward, name)))
            undo.enter_context(block.register_forward_hook(partial(watch_output, name)))
        accumulators = []  # DDP hooks the same nodes. Each lives only while something refers to it.
        for name, parameter in module.named_parameters():
            if parameter.requires_grad:
                undo.callback(setattr, parameter, "grad", parameter.grad)
                parameter.grad = None
                accumulators.append(parameter.view_as(parameter).grad_fn.next_functions[0][0])
                hook = accumulators[-1].register_hook(partial(note, trace.backward, name))
                undo.enter_context(hook)
        if any(parameter.is_meta for parameter in module.parameters()):
            undo.enter_context(MetaValues())
            undo.enter_context(patch("torch.autocast", MetaAutocast))
        compute_loss(module, example).backward()
    return Trace(list(dict.fromkeys(trace.forward)), list(dict.fromkeys(trace.backward)))
