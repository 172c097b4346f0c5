#!/usr/bin/env python3
"""Writes the file that `ddpbench --model` reads, by watching one backward pass of a model.

    export_model.py train.py:build model.csv

`build` takes no arguments. It returns the torch.nn.Module, and either example inputs for it or a
function that computes a loss. Build both on the "meta" device, and no memory is needed.
From Python, call export_model(module, example, path).
"""

from __future__ import annotations

import argparse
import csv
import importlib
import runpy
import sys
import warnings
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

try:
    import torch  # type: ignore[import-not-found, unused-ignore]
except ModuleNotFoundError:
    if __name__ != "__main__":
        raise
    torch = None  # type: ignore[assignment, unused-ignore]  # --help needs none


class ExportError(Exception):
    """The model cannot be exported as it was given."""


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


def gradient_order(module: torch.nn.Module, example: Any) -> list[str]:
    """The parameters' names, as their gradients become ready. Their gradients are left as found."""
    trained = {name: p for name, p in module.named_parameters() if p.requires_grad}
    saved = {name: parameter.grad for name, parameter in trained.items()}
    ready: list[str] = []
    accumulators, hooks = [], []
    try:
        with torch.enable_grad():
            for name, parameter in trained.items():
                parameter.grad = None
                # DDP hooks the same node. It lives only as long as something refers to it.
                accumulator = parameter.view_as(parameter).grad_fn.next_functions[0][0]
                accumulators.append(accumulator)
                hooks.append(accumulator.register_hook(lambda *_, name=name: ready.append(name)))
            compute_loss(module, example).backward()
    finally:
        for hook in hooks:
            hook.remove()
        for name, parameter in trained.items():
            parameter.grad = saved[name]
    if unused := sorted(trained.keys() - ready):
        warnings.warn(f"left out, since they got no gradient: {', '.join(unused)}", stacklevel=3)
    return list(dict.fromkeys(ready))


def is_list(module: torch.nn.Module) -> bool:
    """Models that are cut into pipeline stages keep their layers in a dict, by number."""
    if isinstance(module, torch.nn.ModuleDict):
        return all(key.isdigit() for key in module)
    return isinstance(module, torch.nn.ModuleList)


def find_blocks(
    module: torch.nn.Module, classes: Collection[str], prefix: str = ""
) -> Iterator[tuple[str, torch.nn.Module]]:
    """The outermost modules of these classes or, with no classes, in a ModuleList."""
    for name, child in module.named_children():
        in_list = is_list(module) and not is_list(child)
        if type(child).__name__ in classes if classes else in_list:
            yield prefix + name, child
        else:
            yield from find_blocks(child, classes, f"{prefix}{name}.")


def groups_of(module: torch.nn.Module, classes: Collection[str]) -> dict[int, str]:
    """Each parameter's FSDP unit, by its id. One that several units share belongs to the root."""
    blocks = dict(find_blocks(module, classes))
    if missing := set(classes) - {type(block).__name__ for block in blocks.values()}:
        raise ExportError(f"the model has no block of class {', '.join(sorted(missing))}")
    groups: dict[int, str] = {}

    def visit(owner: torch.nn.Module, prefix: str, group: str) -> None:
        for parameter in owner.parameters(recurse=False):
            groups[id(parameter)] = group if groups.get(id(parameter), group) == group else ""
        for name, child in owner.named_children():
            path = prefix + name
            visit(child, f"{path}.", path if path in blocks else group)

    visit(module, "", "")
    return groups


def export_model(
    module: torch.nn.Module, example: Any, path: str | Path, blocks: Collection[str] = ()
) -> int:
    """Writes the model file, and returns the number of parameters in it.

    example: the module's input (a tensor, a tuple of arguments or a dict of keyword arguments), or
             a function without arguments that runs the module and returns a loss
    blocks:  names of the classes that are FSDP units; by default, the members of each ModuleList
    """
    groups = groups_of(module, blocks)
    parameters = dict(module.named_parameters())
    order = [name for name in gradient_order(module, example) if parameters[name].numel() > 0]
    if not order:
        raise ExportError("no parameter of the model got a gradient")
    if len({parameters[name].dtype for name in order}) > 1:
        warnings.warn("the parameters differ in type, and the replay uses only one", stacklevel=2)
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["name", "shape", "group"])
        for name in order:
            shape = "x".join(map(str, parameters[name].shape)) or "1"
            writer.writerow([name, shape, groups[id(parameters[name])]])
    return sum(parameters[name].numel() for name in order)


def call_builder(reference: str) -> tuple[torch.nn.Module, Any]:
    source, _, name = reference.rpartition(":")
    if not source:
        raise ExportError(f"'{reference}' names no function; write FILE.py:FUNCTION")
    if source.endswith(".py"):
        if not Path(source).is_file():
            raise ExportError(f"there is no file {source}")
        sys.path.insert(0, str(Path(source).resolve().parent))
        names = runpy.run_path(source)
    else:
        sys.path.insert(0, "")
        names = vars(importlib.import_module(source))
    if not callable(names.get(name)):
        raise ExportError(f"{source} has no function {name}")
    match names[name]():
        case (torch.nn.Module() as module, example):
            return module, example
    raise ExportError(f"{name}() must return the module and an example input for it")


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("builder", help="FILE.py:FUNCTION or PACKAGE.MODULE:FUNCTION")
    parser.add_argument("output", help="the CSV file to write")
    parser.add_argument(
        "--block",
        action="append",
        default=[],
        metavar="CLASS",
        help="a class of modules that are FSDP units (default: the members of each ModuleList)",
    )
    arguments = parser.parse_args()
    try:
        if torch is None:
            raise ExportError(
                f"{sys.executable} has no PyTorch; use the Python that you train with"
            )
        module, example = call_builder(arguments.builder)
        count = export_model(module, example, arguments.output, arguments.block)
    except (ExportError, ModuleNotFoundError, OSError) as error:
        parser.exit(2, f"{parser.prog}: {error}\n")
    units = len(set(groups_of(module, arguments.block).values()) - {""})
    advice = "" if units else "; for --tests fsdp, name their class with --block"
    print(f"{arguments.output}: {count:,} parameters, {units} FSDP units besides the root{advice}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
