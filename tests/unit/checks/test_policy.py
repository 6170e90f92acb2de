import pytest

from layered.checks.policy import Policy
from layered.contracts.models import Criterion, Task, TaskOptions
from layered.settings.schema import Settings

CHECK = [Criterion(command="true")]


def task(kind, criteria=(), **options):
    return Task(title="x", type=kind, criteria=list(criteria), options=TaskOptions(**options))


@pytest.mark.parametrize(
    ("given", "may_write", "must_change"),
    [
        pytest.param(task(None), True, True, id="no type"),
        pytest.param(task("implement"), True, True, id="implement"),
        pytest.param(task("draft", agents=["a", "b"]), True, True, id="draft by a collab"),
        pytest.param(
            task("implement", mode="discussion"), True, True, id="discuss, then implement"
        ),
        pytest.param(task("request"), True, False, id="a type of the user's own"),
        pytest.param(task("implement", CHECK, mode="checks"), False, False, id="checks only"),
        pytest.param(task("verify"), False, False, id="verify"),
        pytest.param(task("discussion"), False, False, id="discussion"),
        pytest.param(task("discussion", mode="collab"), False, False, id="discussion by a collab"),
        pytest.param(task("discussion", mode="solo"), True, False, id="discussion by one agent"),
    ],
)
def test_writing(given, may_write, must_change):
    policy = Policy(given, Settings(commit=True))
    assert (policy.may_write, policy.must_change_a_file) == (may_write, must_change)
    assert policy.commits_in_place == may_write
    assert not Policy(given, Settings()).commits_in_place


@pytest.mark.parametrize(
    ("given", "used", "left"),
    [
        pytest.param(task(None), 1, 3, id="from the settings"),
        pytest.param(task(None, attempts=2), 1, 1, id="the task's own"),
        pytest.param(task(None, attempts=2), 5, 0, id="never negative"),
        pytest.param(task("verify", CHECK), 1, 0, id="checks would only fail again"),
    ],
)
def test_attempts_left(given, used, left):
    assert Policy(given, Settings(attempts=4)).attempts_left(used) == left


def test_a_task_adds_to_protect_and_replaces_the_timeout():
    policy = Policy(task(None, protect=["b"], timeout="2m"), Settings(protect=["a"]))
    assert (policy.protect, policy.timeout_s) == (("a", "b"), 120)
