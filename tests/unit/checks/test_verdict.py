"""The verdict and the next step, which are pure functions of the findings."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from layered.checks.exceptions import with_exceptions
from layered.checks.findings import Finding, held, unknown
from layered.checks.gather import of_check
from layered.checks.next_step import next_step
from layered.checks.proof.evidence import Compared, Doubt
from layered.checks.rules import is_named_in
from layered.checks.verdict import judge
from layered.contracts.models import Result
from layered.environment import CommandRun
from tests.support.catalogue import REASONS


def check(code=0, own=True, obstacle=None):
    return of_check(Compared(CommandRun("a", code), own, obstacle and Doubt(obstacle)))


UNTESTED = unknown("not_reviewed")
BROKEN = check(1, own=False, obstacle="broken_suite")
CASES = {
    "nothing was set": ([], "done", None, "land"),
    "all holds": ([check(), held("tampered")], "done", None, "land"),
    "one check fails": ([check(1), check()], "partial", "check_failed", "try_again"),
    "every check fails": ([check(1), check(2)], "failed", "check_failed", "try_again"),
    "only the project's fails": ([check(1, own=False)], "partial", "check_failed", "try_again"),
    "a check ran out of time": ([check(None), check()], "partial", "check_failed", "try_again"),
    "the agent failed": ([Finding("agent_failed")], "failed", "agent_failed", "try_again"),
    "it gives up, with no reason": (
        [Finding("reported_failed", mended_by=None)],
        "failed",
        "reported_failed",
        "end",
    ),
    "the guardian must look": (
        [check(1), check(), Finding("wiped", mended_by="guardian")],
        "partial",
        "wiped",
        "end",
    ),
    "an unknown costs no attempt": ([check(), UNTESTED], "partial", "not_reviewed", "end"),
    "a failure beside it does": (
        [UNTESTED, Finding("exam_failed")],
        "partial",
        "exam_failed",
        "try_again",
    ),
    "a broken suite": ([check(), BROKEN], "partial", "check_unknown", "pause"),
    "which the task may yet mend": ([check(1), BROKEN], "failed", "check_failed", "try_again"),
    "other surroundings": (
        [check(1), check(1, obstacle="surroundings")],
        "partial",
        "check_failed",
        "pause",
    ),
    "an old build": ([check(obstacle="old_build")], "partial", "check_unknown", "end"),
}


@pytest.mark.parametrize(("findings", "status", "reason", "step"), CASES.values(), ids=CASES)
def test_judge(findings, status, reason, step):
    verdict = judge(findings)
    assert (verdict.status, verdict.reason) == (status, reason)
    assert next_step(verdict, attempts_left=1) == step


@pytest.mark.parametrize(
    ("history", "more", "step"),
    [
        ({"attempts_left": 0}, [], "end"),
        ({"attempts_left": 2, "is_stuck": True}, [], "end"),
        ({"attempts_left": 0, "has_successor": True}, [], "escalate"),
        ({"attempts_left": 2, "is_stuck": True, "has_successor": True}, [], "escalate"),
        ({"attempts_left": 0}, [BROKEN], "pause"),
    ],
)
def test_after_the_last_attempt(history, more, step):
    assert next_step(judge([check(1), *more]), **history) == step


FINDINGS = st.builds(
    Finding,
    code=st.sampled_from(["", *REASONS]),
    outcome=st.sampled_from(["held", "held", "held", "failed", "unknown"]),
    mended_by=st.sampled_from(["worker", "examiner", "guardian", None]),
    evidence=st.sampled_from([None, check().evidence, check(1).evidence, BROKEN.evidence]),
)
HISTORIES = st.builds(dict, attempts_left=st.integers(0, 3), has_successor=st.booleans())


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.lists(FINDINGS, max_size=6), HISTORIES)
def test_what_failed_or_is_unknown_is_never_done(findings, history):
    verdict = judge(findings)
    step, outcomes = next_step(verdict, **history), {one.outcome for one in findings}
    assert (verdict.status == "done") == (step == "land") == (outcomes <= {"held"})
    assert "failed" in outcomes or step not in ("try_again", "escalate")


@pytest.mark.parametrize(
    ("summary", "ruling", "has_examiner", "left"),
    [
        ("Nothing to do.", None, True, ("failed", "worker")),
        ("Exception: no-change - it is there", None, True, ("unknown", "examiner")),
        ("Exception: no-change - it is there", None, False, ("failed", "guardian")),
        ("Exception: no-change - it is there", False, True, ("failed", "worker")),
        ("Exception: tests-change - another kind", None, True, ("failed", "worker")),
        ("It was granted in an earlier attempt.", True, True, None),
    ],
)
def test_a_plea(summary, ruling, has_examiner, left):
    broken = Finding("no_change", exception="no-change")
    rulings = {} if ruling is None else {"no-change": ruling}
    found = with_exceptions([broken], Result(summary=summary), rulings, has_examiner=has_examiner)
    assert next(((f.outcome, f.mended_by) for f in found if f.code == "no_change"), None) == left


@pytest.mark.parametrize(
    ("summary", "is_named"),
    [
        ("All redone.", False),
        ("Updated tests/test_util.py.", False),
        ("Updated lib/util.py and util.pyi", False),
        ("Kept util.py.orig", False),
        ("It is already in util.py.", True),
        ("`./util.py` has moved", True),
        ("现在util.py里已经有了", True),
    ],
)
def test_a_change_dropped_in_a_conflict_is_excused_only_by_its_whole_path(summary, is_named):
    assert is_named_in(Result(summary=summary), "util.py") == is_named
