import pytest

from layered.checkout.tracking.changes import Changes
from layered.checks.review import Finding
from layered.checks.verdict import Facts, judge
from layered.contracts.models import Criterion, Result, Task
from layered.environment import CommandRun

TASK = Task(title="x", criteria=[Criterion(command="a"), Criterion(command="b"), Criterion("neat")])


def facts(said="done", a=0, b=0, changed=("f",), protected=(), settings=(), **more):
    return Facts(
        TASK,
        Result(status=said) if said else None,
        must_change_a_file=True,
        checks={"a": CommandRun("a", a), "b": CommandRun("b", b)},
        changes=Changes(changed and list(changed), list(protected), list(settings), ""),
        **more,
    )


CASES = {
    "all holds": (facts(), "done", None, False),
    "one check fails": (facts(a=1), "partial", "check_failed", True),
    "every check fails": (facts(a=1, b=2), "failed", "check_failed", True),
    "a check ran out of time": (facts(a=None), "partial", "check_failed", True),
    "the agent failed": (facts(None, agent_error="exit 1"), "failed", "agent_failed", True),
    "the call was cancelled": (
        facts(None, agent_error="x", was_cancelled=True),
        "failed",
        "agent_failed",
        False,
    ),
    "it says failed": (facts("failed"), "failed", "reported_failed", False),
    "it says partial": (facts("partial"), "partial", "reported_partial", False),
    "it says partial, and a check fails": (facts("partial", a=1), "partial", "check_failed", True),
    "nothing changed": (facts(changed=[]), "partial", "no_change", True),
    "changes cannot be seen": (facts(changed=None), "done", None, False),
    "a protected file": (facts(protected=["p"]), "partial", "protected", True),
    "the settings": (facts(protected=["s"], settings=["s"]), "partial", "protected", False),
    "a reader wrote": (facts(written_read_only=["f"]), "partial", "not_read_only", False),
    "an output is missing": (facts(missing=["o"]), "partial", "missing_output", True),
    "the review fails": (
        facts(findings={"neat": Finding(False, "")}),
        "partial",
        "review_failed",
        True,
    ),
    "no review came": (facts(review_problem="it failed"), "partial", "not_reviewed", False),
    "an earlier task tampered": (facts(tampered=["p"]), "done", None, False),
}


@pytest.mark.parametrize(("given", "status", "reason", "tries_again"), CASES.values(), ids=CASES)
def test_judge(given, status, reason, tries_again):
    judgement = judge(given)
    first = judgement.objections[0].code if judgement.objections else None
    assert (judgement.status, first) == (status, reason)
    assert judgement.worth_another_attempt == tries_again


@pytest.mark.parametrize(
    ("summary", "status"),
    [
        ("All redone.", "partial"),
        ("Updated tests/test_util.py.", "partial"),
        ("Updated lib/util.py and util.pyi", "partial"),
        ("Kept util.py.orig", "partial"),
        ("It is already in util.py.", "done"),
        ("`./util.py` has moved", "done"),
        ("现在util.py里已经有了", "done"),
    ],
)
def test_a_change_dropped_in_a_conflict_is_excused_only_by_its_whole_path(summary, status):
    given = facts(not_redone=["util.py"])
    given.report.summary = summary
    assert judge(given).status == status


@pytest.mark.parametrize(
    ("given", "verdicts"),
    [
        pytest.param(facts(), ["checked", "checked", "claimed"], id="prose is only claimed"),
        pytest.param(
            facts(findings={"neat": Finding(True, "")}),
            ["checked", "checked", "reviewed"],
            id="or reviewed",
        ),
        pytest.param(facts("partial", a=1), ["failed", "checked", "failed"], id="or not even that"),
        pytest.param(facts(None, agent_error="x"), ["failed"] * 3, id="nothing ran"),
    ],
)
def test_each_criterion(given, verdicts):
    assert [row.verdict for row in judge(given).verification] == verdicts
