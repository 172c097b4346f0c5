"""packaging/label-nodes, against a kubectl that knows three workers."""

import os

import pytest

from harness import machine
from harness.slurm import write_script

KUBECTL = """case $1 in
get) printf '%s\\n' 'job-worker-0 gpu7.east' 'job-worker-1 gpu7.west' 'job-worker-10 gpu9.east' ;;
*) echo "kubectl $*" ;;
esac"""


@pytest.mark.parametrize(
    ("names", "code", "nodes"),
    [
        ("job-worker-1\n", 0, "gpu7.west"),
        ("\ufeffjob-worker-0\r\n\r\ngpu9", 0, "gpu7.east gpu9.east"),
        ("", 0, None),
        ("job-worker-0\nother-worker-0\n", 2, None),
        ("gpu7\n", 2, None),
    ],
)
def test_only_the_nodes_of_the_list_are_labelled(ddpbench, tmp_path, names, code, nodes):
    write_script(tmp_path / "kubectl", KUBECTL)
    (tmp_path / "list").write_text(names)
    command = ['"$0" reject job <"$1"', machine.ROOT / "packaging/label-nodes", tmp_path / "list"]
    path = f"{tmp_path}:{os.environ['PATH']}"
    result = ddpbench.run_command("sh", "-c", *command, env={"PATH": path})
    calls = [line for line in result.stdout.splitlines() if line.startswith("kubectl")]
    wanted = [f"kubectl label nodes --overwrite {nodes} ddpbench/verdict=reject"] if nodes else []
    assert (result.exit_code, calls) == (code, wanted)
