"""A model from a function of the user's."""

from __future__ import annotations

import importlib
import runpy
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

import torch  # type: ignore[import-not-found, unused-ignore]

from .errors import ExportError
from .freezing import frozen_names
from .rows import traced_rows
from .table import Row


def call_builder(reference: str) -> tuple[torch.nn.Module, Any]:
    source, _, name = reference.rpartition(":")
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


def builder_rows(
    reference: str, classes: Collection[str], freeze: Collection[str], train: Collection[str]
) -> list[Row]:
    module, example = call_builder(reference)
    for name in frozen_names(module, freeze, train):
        module.get_parameter(name).requires_grad = False
    return traced_rows(module, example, classes)
