#!/usr/bin/env python3
"""The registers, spills and 16-byte accesses of the CUDA kernels' machine code. Needs no GPU.

It exits with 1 if a kernel spills, uses local memory, or has a main loop without a 16-byte access.
The CUDA toolkit's nvcc, cuobjdump and nvdisasm must be on PATH.
"""

from __future__ import annotations

import argparse
import re
import shutil
import sys
import tempfile
from pathlib import Path

from contenders import execute

SOURCE = Path(__file__).resolve().parent.parent / "src"
INSTRUCTION = re.compile(r"^\s*/\*([0-9a-f]+)\*/\s+(.*?);", re.MULTILINE)
BRANCH = re.compile(r"\bBRA\b.*\b0x([0-9a-f]+)")
WIDE_ACCESS = re.compile(r"\b(LDG|STG)\S*\.128\b")
USAGE = re.compile(r"Function (\w+):\s+REG:(\d+) STACK:(\d+)")  # spills go to the stack


def wide_accesses(listing: str) -> int:
    """In the longest loop, or in the whole of a kernel that has none."""
    code = {int(address, 16): text for address, text in INSTRUCTION.findall(listing)}
    jumps = [(int(to[1], 16), at) for at, text in code.items() if (to := BRANCH.search(text))]
    loops = [range(top, bottom) for top, bottom in jumps if top < bottom]
    main_loop = max(loops, key=len, default=range(max(code)))
    return sum(at in main_loop for at, text in code.items() if WIDE_ACCESS.search(text))


def is_sound(architecture: str, cubin: Path) -> bool:
    includes = (f"-I{SOURCE}", f"-I{SOURCE}/vendor/nvidia/cuda")
    kernels = SOURCE / "vendor/gpu/module/kernels.cu"
    execute("nvcc", "-cubin", f"-arch={architecture}", *includes, kernels, "-o", cubin)
    usages = USAGE.findall(execute("cuobjdump", "-res-usage", cubin).output)
    if not usages:
        sys.exit(f"cuobjdump lists no kernel for {architecture}")
    _, *parts = re.split(r"Function : (\w+)", execute("cuobjdump", "-sass", cubin).output)
    listings = dict(zip(parts[::2], parts[1::2], strict=True))
    verdicts = []
    for name, registers, stack in sorted(usages):
        wide = wide_accesses(listings[name])
        verdicts.append(stack == "0" and wide > 0)
        verdict = "ok" if verdicts[-1] else "FAILED"
        print(f"{architecture:7} {name:23} {registers:>9} {stack:>12} {wide:17}  {verdict}")
    return all(verdicts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("architectures", nargs="*", default=["sm_80", "sm_90", "sm_100"])
    architectures = parser.parse_args().architectures
    if missing := [tool for tool in ("nvcc", "cuobjdump", "nvdisasm") if not shutil.which(tool)]:
        sys.exit(f"not on PATH: {', '.join(missing)}; add the bin folder of a full CUDA toolkit")
    print("target  kernel                  registers  stack bytes  16-byte accesses")
    with tempfile.TemporaryDirectory() as folder:
        verdicts = [is_sound(name, Path(folder) / "kernels.cubin") for name in architectures]
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
