"""Reads a Hugging Face config.json. It needs no library, so a wrong file is refused at once."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from .errors import ExportError

MOST_BYTES = 32 << 20
SOURCES = "give a Hugging Face config.json, its folder, or FILE.py:FUNCTION"


def read_config(source: Path) -> dict[str, Any]:
    path = source / "config.json" if source.is_dir() else source
    if not path.exists():
        raise ExportError(f"there is no file {path}, and nothing is downloaded; {SOURCES}")
    if path.suffix == ".py":
        raise ExportError(f"'{path}' names no function; write {path}:FUNCTION")
    with open(path, "rb") as file:
        contents = file.read(MOST_BYTES + 1)
    if len(contents) > MOST_BYTES:
        raise ExportError(f"{path} is over 32 MiB, which no config is; {SOURCES}")
    try:
        config = json.loads(contents)
    except (ValueError, RecursionError) as error:
        raise ExportError(f"{path} is not JSON ({error}); {SOURCES}") from error
    if not isinstance(config, dict) or not isinstance(config.get("model_type"), str):
        raise ExportError(f"{path} has no model_type, so it is not a model's config; {SOURCES}")
    return config
