"""Writes the table of tensors that `ddpbench --model` reads.

PyTorch is imported only when a model is exported, so that --help needs none.
"""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from typing import Any

from .errors import ExportError
from .table import write_table

__all__ = ["ExportError", "export_model"]


def export_model(module: Any, example: Any, path: str | Path, blocks: Collection[str] = ()) -> int:
    """Writes the model file, and returns the number of parameters in it.

    module:  a torch.nn.Module that is not yet wrapped in DDP or FSDP
    example: the module's input (a tensor, a tuple of arguments or a dict of keyword arguments), or
             a function without arguments that runs the module and returns a loss
    blocks:  names of the classes that are FSDP units; by default, the members of each ModuleList
    """
    from .rows import traced_rows

    rows = traced_rows(module, example, blocks)
    write_table(rows, path)
    return sum(row.elements for row in rows)
