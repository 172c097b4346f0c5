"""The launcher of tests/e2e, whose checks hold here too."""

import pytest

pytest.register_assert_rewrite("harness")


@pytest.fixture
def ddpbench(tmp_path):
    from harness import Launcher  # the other tests here need no build

    with Launcher(tmp_path) as launcher:
        yield launcher
