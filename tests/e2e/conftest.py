"""Fixtures for real launches. docs/dev/testing.md describes them."""

import fcntl
import os
import sys
from contextlib import ExitStack

import pytest

# Rewriting the assertions takes each worker seconds, unless it finds them in __pycache__.
sys.dont_write_bytecode = False
pytest.register_assert_rewrite("harness")

from harness import Bed, Launcher  # noqa: E402


@pytest.fixture
def ddpbench(request, tmp_path):
    """Launches the product, and ends whatever is still running after the test."""
    with Launcher(tmp_path, naps=not request.node.get_closest_marker("timed")) as launcher:
        yield launcher


@pytest.fixture(scope="module")
def module_ddpbench(tmp_path_factory):
    """The same, for a launch that several tests read."""
    with Launcher(tmp_path_factory.mktemp("module")) as launcher:
        yield launcher


@pytest.fixture
def testbed():
    """testbed(hosts, slots=1, per_leaf=None) brings a bed up until the end of the test."""
    with ExitStack() as beds:
        yield lambda *shape, **named: beds.enter_context(Bed(*shape, **named))


def applies(mark, item):
    """A mark such as portable(ranks=3) is only for the cases that have those parameters."""
    return mark.name not in ("large", "long", "portable", "portable_cuda") or all(
        item.callspec.params[name] == value for name, value in mark.kwargs.items()
    )


def shares_a_fixture(item):
    fixtures = item._fixtureinfo.name2fixturedefs.values()
    return any(definitions[-1].scope == "module" for definitions in fixtures)


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector):
    """The workers take a file in turn, so that only the first rewrites it."""
    with ExitStack() as stack:
        if type(collector) is pytest.Module:
            fcntl.flock(stack.enter_context(collector.path.open()), fcntl.LOCK_EX)
        yield


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        item.own_markers = [mark for mark in item.own_markers if applies(mark, item)]
        # One worker takes them all, so that the fixture is made once.
        if shares_a_fixture(item):
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
    # A group takes longer than a lone test, and so starts first.
    if hasattr(config, "workerinput"):
        items.sort(key=lambda item: not item.get_closest_marker("xdist_group"))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    forbidden = os.environ.get("DDPBENCH_FORBID_SKIPS") and not item.get_closest_marker("hardware")
    if report.skipped and forbidden:
        report.outcome = "failed"
        report.longrepr = f"only tests marked 'hardware' may be skipped: {report.longrepr}"
