"""Fixtures for real launches. docs/testing.md describes them."""

import os
from contextlib import ExitStack

import pytest

pytest.register_assert_rewrite("harness")

from harness import Bed, Launcher  # noqa: E402


@pytest.fixture
def ddpbench(tmp_path):
    """Launches the product, and ends whatever is still running after the test."""
    with Launcher(tmp_path) as launcher:
        yield launcher


@pytest.fixture(scope="module")
def module_ddpbench(tmp_path_factory):
    """The same, for a launch that several tests read."""
    with Launcher(tmp_path_factory.mktemp("module")) as launcher:
        yield launcher


@pytest.fixture
def testbed():
    """testbed(hosts, slots=1) brings a bed up until the end of the test."""
    with ExitStack() as beds:
        yield lambda hosts, slots=1: beds.enter_context(Bed(hosts, slots))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A mark such as portable(ranks=3) stays only on the cases that have those parameters."""
    for item in items:
        item.own_markers = [
            mark
            for mark in item.own_markers
            if not mark.name.startswith("portable")
            or all(item.callspec.params[name] == value for name, value in mark.kwargs.items())
        ]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    forbidden = os.environ.get("DDPBENCH_FORBID_SKIPS") and not item.get_closest_marker("hardware")
    if report.skipped and forbidden:
        report.outcome = "failed"
        report.longrepr = f"only tests marked 'hardware' may be skipped: {report.longrepr}"
