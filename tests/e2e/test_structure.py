"""No source file depends on itself by way of others. test_layers.c checks the folders."""

import graphlib
import re
import subprocess

from harness import machine

SOURCE = machine.ROOT / "src"


def assert_no_circle(uses):
    assert sum(map(len, uses.values())) > len(uses) > 50
    graphlib.TopologicalSorter({file: used - {file} for file, used in uses.items()}).prepare()


def test_no_circle_of_calls():
    home, wants = {}, {}
    for built in (machine.BUILD / "src/CMakeFiles").rglob("*.c.o"):
        file = str(built).split(".dir/")[-1].removesuffix(".o")
        if not (SOURCE / file).exists():
            continue
        listing = subprocess.check_output(["nm", "-gP", built], text=True, timeout=60)
        symbols = [line.split()[:2] for line in listing.splitlines()]
        home |= {name: file for name, kind in symbols if kind != "U"}
        wants[file] = [name for name, kind in symbols if kind == "U"]
    assert_no_circle({file: {home[n] for n in names if n in home} for file, names in wants.items()})


def test_no_circle_of_headers():
    assert_no_circle(
        {
            str(path.relative_to(SOURCE)): set(re.findall(r'#include "(.+)"', path.read_text()))
            for path in SOURCE.rglob("*.h")
        }
    )
