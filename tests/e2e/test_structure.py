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
    objects = (machine.BUILD / "src/CMakeFiles").rglob("*.c.o")
    sources = {str(path): str(path).split(".dir/")[-1].removesuffix(".o") for path in objects}
    sources = {path: file for path, file in sources.items() if (SOURCE / file).exists()}
    listing = subprocess.check_output(["nm", "-AgP", *sources], text=True, timeout=60)
    home, wants = {}, {file: [] for file in sources.values()}
    for path, name, kind in re.findall(r"^(.+): (\S+) (\S)", listing, re.MULTILINE):
        if kind == "U":
            wants[sources[path]].append(name)
        else:
            home[name] = sources[path]
    assert_no_circle({file: {home[n] for n in names if n in home} for file, names in wants.items()})


def test_no_circle_of_headers():
    assert_no_circle(
        {
            str(path.relative_to(SOURCE)): set(re.findall(r'#include "(.+)"', path.read_text()))
            for path in SOURCE.rglob("*.h")
        }
    )
