"""Progress is shown in place only where a person is watching."""

import os
import pty
import re
import subprocess

import pytest

from harness import machine

SOAK = "--backend mpi --tests bandwidth -e 1K --duration 3"


@pytest.mark.parametrize("is_redirected", [False, True])
def test_mpirun_on_a_terminal(tmp_path, is_redirected):
    machine.require_namespaces()
    machine.require_open_mpi("it alone gives the ranks a terminal, and does so either way")
    reader, terminal = pty.openpty()
    mpirun = [machine.ROOT / "tests/testbed/solo", machine.mpirun(), "--allow-run-as-root"]
    with (tmp_path / "log").open("w") as log:
        subprocess.run(
            [*mpirun, "-n", "1", machine.BUILD / "ddpbench", *SOAK.split()],
            stdin=subprocess.DEVNULL,
            stdout=log if is_redirected else terminal,
            env=os.environ | {"TERM": "xterm"},
            check=True,
            timeout=60,
        )
    shown = (tmp_path / "log").read_bytes() if is_redirected else os.read(reader, 1 << 16)
    os.close(reader)
    os.close(terminal)
    assert b"PASS" in shown
    if is_redirected:
        assert b"\033" not in shown
    else:
        assert re.search(rb"\r[^\n]*bandwidth[^\n]*% done[^\n]*\033\[K\r\033\[K", shown)
