"""Pretend hosts joined by real TCP: a thin layer over tests/testbed/hosts."""

import os
import subprocess
import uuid

from . import machine

HOSTS = machine.ROOT / "tests/testbed/hosts"


class Bed:
    """Hosts node1 to nodeN. Ranks fill one host after another, `slots` to each."""

    def __init__(self, hosts, slots=1, per_leaf=None):
        self.hosts = [f"node{number}" for number in range(1, hosts + 1)]
        self.slots = slots
        self._leaves = [str(per_leaf)] if per_leaf else []
        self.ranks = hosts * slots
        self._prefix = f"e2e_{uuid.uuid4().hex[:8]}"

    def __enter__(self):
        machine.require_namespaces()
        try:
            self._control("up", str(len(self.hosts)), *self._leaves)
        except BaseException:
            self._control("down")
            raise
        return self

    def __exit__(self, *_):
        self._control("down")

    def host_of(self, rank):
        return self.hosts[rank // self.slots]

    def throttle(self, host, rate):
        """`host` may be "all"; `rate` is as in tc, such as "400mbit"."""
        self._control("throttle", host, rate)

    def throttle_pair(self, first, second, rate):
        self._control("throttle-pair", first, second, rate)

    def cut(self, first, second):
        self._control("cut", first, second)

    def stage(self, *fault):
        """Any other fault that `hosts` knows, such as ("lose", "node2", 5)."""
        self._control(*map(str, fault))

    def topology(self):
        """The text of its topology.conf."""
        environment = {**os.environ, **self.environment()}
        return subprocess.check_output([HOSTS, "topology"], env=environment, text=True, timeout=60)

    def heal(self):
        self._control("heal")

    def environment(self):
        return {
            "TESTBED_PREFIX": self._prefix,
            "TESTBED_SLOTS": str(self.slots),
            "TESTBED_MPIRUN": machine.mpirun(),
        }

    def _control(self, *arguments):
        environment = {**os.environ, **self.environment()}
        subprocess.run([HOSTS, *arguments], env=environment, check=True, timeout=60)
