"""verdict.json: why an attempt was or was not enough, and what became of each test."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import msgspec
from msgspec import Struct

from layered.checks.change import Change
from layered.checks.proof.evidence import Compared, Evidence
from layered.checks.results import causes, evidence_in
from layered.checks.verdict import Verdict
from layered.contracts.wire import Artifact

NAME = "verdict.json"
Fate = Literal[
    "weakened",
    "fails",
    "went_green",
    "changed",
    "rewritten",
    "skipped",
    "removed",
    "flaky",
    "red_already",
    "passes",
]
_MOST_TESTS = 2000  # Of one check. Those that only go on passing come last.


class CheckRecord(Struct):
    command: str
    passed: bool
    tests: dict[str, Fate]
    more_passing: int


class AttemptRecord(Struct):
    status: str = ""
    reasons: list[str] = []
    checks: list[CheckRecord] = []


def _check_record(compared: Compared, clean: Callable[[str], str]) -> CheckRecord:
    run, outcomes = compared.after, compared.after.outcomes
    red = outcomes.failures if outcomes else []
    lists: dict[Any, Sequence[str]] = {
        "weakened": compared.weakened,
        "red_already" if run.is_excused else "fails": red,
        "went_green": compared.went_green,
        **Evidence.of([compared]).changed_by_kind,
        "flaky": [*compared.flaky, *run.flaky],
        "passes": outcomes.named("passed") if outcomes else [],
    }
    tests: dict[str, Fate] = {}
    for fate, names in lists.items():
        for name in names:
            tests.setdefault(name, fate)
    left_out = list(tests.values())[_MOST_TESTS:].count("passes")
    unnamed = 0
    if outcomes:  # Such a runner named a test only while it failed, and now only counts it.
        turned = [name for name in compared.went_green if name != run.command]
        unnamed = max(outcomes.unnamed_passes - len(set(turned) - outcomes.tests.keys()), 0)
    kept = {clean(name): fate for name, fate in list(tests.items())[:_MOST_TESTS]}
    return CheckRecord(clean(run.command), run.passed, kept, left_out + unnamed)


def attempt_record(change: Change, verdict: Verdict) -> Artifact:
    environment = change.caller.environment
    record = AttemptRecord(
        verdict.status,
        [environment.clean(row.problem) for row in causes(change, verdict)],
        [_check_record(one, environment.clean) for one in evidence_in(verdict).checks.values()],
    )
    return Artifact(f"attempts/{environment.attempt}/{NAME}", msgspec.json.encode(record).decode())
