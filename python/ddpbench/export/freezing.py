"""The parameters that --freeze and --train name."""

from __future__ import annotations

from collections.abc import Collection
from fnmatch import fnmatchcase
from typing import Any

from .errors import ExportError


def frozen_names(module: Any, freeze: Collection[str], train: Collection[str]) -> set[str]:
    """A pattern stands for whole parts of a name, so layers.1 does not match layers.10. A tied
    weight answers to each of its names."""
    names = dict(module.named_parameters(remove_duplicate=False))

    def matching(patterns: Collection[str]) -> set[int]:
        found: set[int] = set()
        for pattern in patterns:
            whole = f"*.{pattern.strip('.')}.*"
            matches = {id(p) for name, p in names.items() if fnmatchcase(f".{name}.", whole)}
            if not matches:
                sample = ", ".join(list(names)[:: len(names) // 3 + 1])
                raise ExportError(
                    f"'{pattern}' matches no parameter; they have names like {sample}"
                )
            found |= matches
        return found

    frozen, trained = matching(freeze), matching(train)
    return {
        name for name, p in names.items() if id(p) in frozen or (train and id(p) not in trained)
    }
