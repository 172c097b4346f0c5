"""The command line."""

from __future__ import annotations

import argparse
import os
import sys
import warnings
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from .config_file import read_config
from .errors import ExportError
from .table import Row, write_table

DESCRIPTION = """Writes the file that `ddpbench --model` reads, by watching one backward pass.

    %(prog)s config.json model.csv
    %(prog)s train.py:build model.csv

A Hugging Face config needs no weights, no network and no GPU.

`build` takes no arguments. It returns the torch.nn.Module, and either example
inputs for it or a function that computes a loss. Build both on the "meta"
device, and no memory is needed.

A PATTERN is one or more whole parts of a parameter's name, with the shell's
wildcards: embed_tokens, 'layers.[0-7]', '*_proj.bias'. Options can be repeated.
"""
OPTIONS = [
    ("--block", "CLASS", "modules that are FSDP units (default: the members of each ModuleList)"),
    ("--freeze", "PATTERN", "freeze these parameters"),
    ("--train", "PATTERN", "freeze all parameters but these"),
]


def require(module: str, name: str) -> None:
    if find_spec(module) is None:
        raise ExportError(
            f"{sys.executable} has no {name}; use the Python that you train with, or "
            f"pip install {module}"
        )


def rows_for(arguments: argparse.Namespace) -> list[Row]:
    source, choices = arguments.model, (arguments.block, arguments.freeze, arguments.train)
    origin, _, function = source.rpartition(":")
    if origin and function.isidentifier() and not Path(source).exists():
        require("torch", "PyTorch")
        from .builder import builder_rows

        return builder_rows(source, *choices)
    settings = read_config(Path(source))
    require("torch", "PyTorch")
    require("transformers", "transformers")
    os.environ["HF_HUB_OFFLINE"] = "1"  # read on import; some configs name another on the hub
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")  # its advice is about speed
    from .hugging_face import config_rows

    return config_rows(settings, *choices)


def describe(rows: Sequence[Row]) -> str:
    total = sum(row.elements for row in rows)
    trained = sum(row.elements for row in rows if not row.frozen)
    share = f" ({trained:,} trained)" if trained < total else ""
    units = len({row.group for row in rows} - {""})
    advice = "" if units else "; for --tests fsdp, name their class with --block"
    return f"{total:,} parameters{share}, {units} FSDP units besides the root{advice}"


def main(argv: Sequence[str] | None = None, prog: str | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog, description=DESCRIPTION, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "model", help="config.json, its folder, FILE.py:FUNCTION or PACKAGE.MODULE:FUNCTION"
    )
    parser.add_argument("output", help="the CSV file to write")
    for flag, value, meaning in OPTIONS:
        parser.add_argument(flag, action="append", default=[], metavar=value, help=meaning)
    arguments = parser.parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda text, *_: print(f"warning: {text}", file=sys.stderr)
            rows = rows_for(arguments)
        write_table(rows, arguments.output)
    except (ExportError, ModuleNotFoundError, OSError) as error:
        parser.exit(2, f"{parser.prog}: {error}\n")
    print(f"{arguments.output}: {describe(rows)}")
    return 0
