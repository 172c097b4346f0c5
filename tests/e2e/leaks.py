"""Under ASan, every back end frees what it took. That check makes a launch several times dearer."""

import pytest

from harness import Simulator, machine
from harness.launcher import LEAK_CHECK

pytestmark = pytest.mark.sanitize

EVERYTHING = (
    "--tests all --collective all -N 2 -b 1K -e 1K -w 0 -n 2 -d float32 -o sum --model toy "
    "--steps 1 -v --csv c --junit j --prometheus p --html h --trace t --drain d"
)
CRITERIA = machine.ROOT / "tests/fuzz/seeds/criteria/plain.csv"


@pytest.mark.parametrize(
    ("options", "settings", "exit_code"),
    [
        ("", {"fault": "flip:rank=1,in=MPI_Allreduce,min_bytes=1024"}, 4),
        (f"-G 2 --criteria {CRITERIA}", {"sim": Simulator(2, memory_mib=16)}, 5),
        ("--split node", {"sim": Simulator(0, gaudis=2, memory_mib=16)}, 0),
    ],
    ids=["mpi", "nccl", "hccl"],
)
def test_a_run(ddpbench, options, settings, exit_code):
    result = ddpbench.run(
        f"{EVERYTHING} {options}", ranks=2, env=LEAK_CHECK, timeout=300, **settings
    )
    assert result.exit_code == exit_code


def test_the_set_up_checks_alone(ddpbench):
    environment = LEAK_CHECK | Simulator(2).environment()
    assert ddpbench.run_command(machine.PROGRAM, "doctor", env=environment).exit_code == 0
