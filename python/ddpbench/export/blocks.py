"""Which modules are FSDP units."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping

import torch  # type: ignore[import-not-found, unused-ignore]

from .errors import ExportError


def is_list(module: torch.nn.Module) -> bool:
    """Models that are cut into pipeline stages keep their layers in a dict, by number."""
    if isinstance(module, torch.nn.ModuleDict):
        return all(key.isdigit() for key in module)
    return isinstance(module, torch.nn.ModuleList)


def outermost(
    module: torch.nn.Module, classes: Collection[str], prefix: str = ""
) -> Iterator[tuple[str, torch.nn.Module]]:
    """The outermost modules of these classes or, with no classes, in a ModuleList."""
    for name, child in module.named_children():
        in_list = is_list(module) and not is_list(child)
        if type(child).__name__ in classes if classes else in_list:
            yield prefix + name, child
        else:
            yield from outermost(child, classes, f"{prefix}{name}.")


def find_blocks(module: torch.nn.Module, classes: Collection[str]) -> dict[str, torch.nn.Module]:
    blocks = dict(outermost(module, classes))
    if missing := set(classes) - {type(block).__name__ for block in blocks.values()}:
        raise ExportError(f"the model has no block of class {', '.join(sorted(missing))}")
    return blocks


def groups_of(module: torch.nn.Module, blocks: Mapping[str, torch.nn.Module]) -> dict[str, str]:
    """Each parameter's FSDP unit, by its name. One that several units share belongs to the root."""
    groups: dict[int, str] = {}

    def visit(owner: torch.nn.Module, prefix: str, group: str) -> None:
        for parameter in owner.parameters(recurse=False):
            groups[id(parameter)] = group if groups.get(id(parameter), group) == group else ""
        for name, child in owner.named_children():
            path = prefix + name
            visit(child, f"{path}.", path if path in blocks else group)

    visit(module, "", "")
    return {name: groups[id(parameter)] for name, parameter in module.named_parameters()}
