"""The order in which the gate runs commands."""

from types import SimpleNamespace

import pytest

from layered.checks.commands import checks_for
from layered.checks.gate import stages

HERE = SimpleNamespace(task_id="T-1")


@pytest.mark.parametrize(
    ("own", "always", "order"),
    [
        ("a", "build test", "a build test"),
        ("test a", "build test", "build test a"),
        ("b a", "a b", "b a"),
    ],
)
def test_a_tasks_own_commands_keep_the_projects_order(own, always, order):
    checks = checks_for(HERE, own.split(), always.split())
    assert [check.command for check in checks] == order.split()
    assert {check.command for check in checks if check.must_pass} == set(own.split())


@pytest.mark.parametrize(
    ("sequences", "wanted"),
    [
        (["a build test", "b build test"], ["a b", "build", "test"]),
        (["build a", "b"], ["build b", "a"]),
        (["x y", "y x"], ["x", "y", "x"]),
    ],
)
def test_only_different_tasks_checks_run_side_by_side(sequences, wanted):
    found = stages([checks_for(HERE, one.split()) for one in sequences])
    assert [" ".join(check.command for check in stage) for stage in found] == wanted
