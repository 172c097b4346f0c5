"""The Python package, made of the finished build, and what scripts leave for a test to read."""

import json
import os
import shutil
import subprocess

import pytest

from . import machine

# Scripts start with this. check() saves what the doctor says, and use() is torch.cuda.set_device.
PREAMBLE = """
import ctypes, dataclasses, json, os, sys
import ddpbench

def check(name, **options):
    try:
        findings, raised = ddpbench.doctor(**options), False
    except ddpbench.SetupError as error:
        findings, raised = error.findings, True
    assert raised == any(finding.severity == "fail" for finding in findings)
    with open(f"{name}.findings", "w") as file:
        json.dump([dataclasses.asdict(finding) for finding in findings], file)
    return raised

def load_cuda():
    sim = os.environ["LD_LIBRARY_PATH"].split(":")[-1]
    ctypes.CDLL(f"{sim}/libnccl.so.2")
    return ctypes.CDLL(f"{sim}/libcudart.so")

def use(device):
    cuda = load_cuda()
    cuda.cudaGetErrorString.restype = ctypes.c_char_p
    if error := cuda.cudaSetDevice(device):
        raise RuntimeError(f"CUDA error: {cuda.cudaGetErrorString(error).decode()}")
"""


def python_with_mpi4py():
    machine.require_default_mpi()
    for python in ("/usr/bin/python3", "python3"):
        if subprocess.run([python, "-c", "import mpi4py"], capture_output=True).returncode == 0:
            return python
    return pytest.skip("needs mpi4py")


def stage_package(folder):
    """Lays it out as pip would, and returns the variables with which Python finds it."""
    package = shutil.copytree(machine.ROOT / "python/ddpbench", folder / "ddpbench")
    install = ["cmake", "--install", machine.BUILD, "--component", "python", "--prefix", package]
    subprocess.run(install, check=True, stdout=subprocess.DEVNULL, timeout=60)
    return {"PYTHONPATH": ":".join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))}


def saved(result, name):
    return json.loads((result.folder / f"{name}.findings").read_text())


def told(result, name):
    """The id, severity and ranks of each finding, less those about the machine that tests."""
    findings = [f for f in saved(result, name) if f["id"] != "small-shm"]
    return [(f["id"], f["severity"], f["ranks"]) for f in findings]
