"""The file that `ddpbench --model` reads."""

from __future__ import annotations

import csv
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from .errors import ExportError


class Row(NamedTuple):
    name: str
    shape: tuple[int, ...]
    group: str  # the FSDP unit; "" for the root
    frozen: bool

    @property
    def elements(self) -> int:
        return math.prod(self.shape)


def write_table(rows: Sequence[Row], path: str | Path) -> None:
    if all(row.frozen for row in rows):
        raise ExportError("no parameter of the model gets a gradient")
    width = 4 if any(row.frozen for row in rows) else 3
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["name", "shape", "group", "frozen"][:width])
        for row in rows:
            shape = "x".join(map(str, row.shape)) or "1"
            writer.writerow([row.name, shape, row.group, "yes" if row.frozen else "no"][:width])
