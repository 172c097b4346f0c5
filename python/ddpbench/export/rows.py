"""Puts a model's parameters in the order of the backward pass."""

from __future__ import annotations

import re
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import torch  # type: ignore[import-not-found, unused-ignore]

from .blocks import find_blocks, groups_of
from .table import Row
from .trace import Trace, trace_step

# A parameter of a numbered expert: the layer's list of experts, and the name inside the expert.
EXPERT = re.compile(r"(.*experts)\.(?:expert_)?\d+\.(.+)")


def declared_rows(module: torch.nn.Module, classes: Collection[str]) -> list[Row]:
    """In reverse order of declaration, which is near that of the backward pass."""
    groups = groups_of(module, find_blocks(module, classes))
    return [
        Row(name, tuple(parameter.shape), groups[name], not parameter.requires_grad)
        for name, parameter in reversed(list(module.named_parameters()))
        if parameter.numel() > 0
    ]


def with_idle_experts(events: Sequence[str], trainable: Iterable[str]) -> list[str]:
    """A real batch reaches every expert, so those that the example missed follow one that ran."""
    ready = {name: at for at, name in enumerate(events)}
    layers: dict[str, dict[str, str]] = defaultdict(dict)
    for name in trainable:
        if match := EXPERT.fullmatch(name):
            layers[match[1]][name] = match[2]
    places: dict[str, tuple[int, ...]] = {name: (at,) for name, at in ready.items()}
    for parts in layers.values():
        ran = {part: ready[name] for name, part in parts.items() if name in ready}
        if not ran or parts.keys() <= ready.keys():
            continue
        start, experts = min(ran.values()), dict[str, int]()
        for name, part in parts.items():
            if part in ran:
                expert = experts.setdefault(name.removesuffix(part), len(experts))
                places[name] = (start, expert, ran[part])
    return sorted(places, key=places.__getitem__)


def in_backward_order(declared: Sequence[Row], trace: Trace) -> list[Row]:
    """Without the blocks that did not run. A parameter that got no gradient counts as frozen. It
    stands where the pass entered its block, or else below all that are trained."""
    events = with_idle_experts(trace.backward, (row.name for row in declared if not row.frozen))
    ready = set(events)
    places = {
        name: at for at, name in enumerate(dict.fromkeys([*events, *trace.forward[::-1], ""]))
    }
    # A block whose forward() is called directly runs no hooks, but its gradients show that it ran.
    for row in declared:
        if row.name in ready:
            places.setdefault(row.group, places[row.name])
    rows = [row._replace(frozen=row.name not in ready) for row in declared if row.group in places]
    return sorted(rows, key=lambda row: places[row.group if row.frozen else row.name])


def list_some(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if names[5:] else "")


def warn_of_unused(declared: Sequence[Row], rows: Sequence[Row]) -> None:
    trainable = {row.name for row in declared if not row.frozen}
    if unused := sorted(row.name for row in rows if row.frozen and row.name in trainable):
        warnings.warn(
            f"taken as frozen, since they got no gradient: {list_some(unused)}", stacklevel=4
        )


def traced_rows(module: torch.nn.Module, example: Any, classes: Collection[str]) -> list[Row]:
    declared = declared_rows(module, classes)
    rows = in_backward_order(declared, trace_step(module, example, find_blocks(module, classes)))
    if idle := sorted({row.group for row in declared} - {row.group for row in rows}):
        warnings.warn(f"left out, since they did not run: {list_some(idle)}", stacklevel=3)
    warn_of_unused(declared, rows)
    if len({parameter.dtype for parameter in module.parameters()}) > 1:
        warnings.warn("the parameters differ in type, and the replay uses only one", stacklevel=3)
    return rows
