"""What follows a verdict. This is the one place that decides on another call to the worker."""

from typing import Literal

from layered.checks.proof.evidence import Compared
from layered.checks.verdict import Verdict
from layered.checks.wording import doubt_text
from layered.contracts.markdown.text import code
from layered.contracts.phrases import advice, phrase
from layered.errors import SetupError
from layered.messages import spoken_language

Step = Literal["land", "try_again", "escalate", "pause", "end"]
# Every later task would meet these too. With all but the last, no failure can be believed.
_MISLEADING = ("surroundings", "other_copy", "absolute_path")
_LASTING = (*_MISLEADING, "broken_suite")


def next_step(
    verdict: Verdict, attempts_left: int, *, is_stuck: bool = False, has_successor: bool = False
) -> Step:
    """Only a failure that the worker can mend leads to another attempt. An unknown never does.

    `is_stuck`: the last attempt failed in the same way, with the same files.
    `has_successor`: an agent under `escalate` has not had the task yet.
    """
    if verdict.status == "done":
        return "land"
    menders = {one.mended_by for one in verdict.findings if one.outcome == "failed"}
    obstacles = {one.obstacle.code for one in verdict.evidence(Compared) if one.obstacle}
    if "guardian" in menders:
        return "end"
    if "worker" in menders and obstacles.isdisjoint(_MISLEADING):
        if attempts_left and not is_stuck:
            return "try_again"
        if has_successor:
            return "escalate"
    return "end" if obstacles.isdisjoint(_LASTING) else "pause"


def pause_for(verdict: Verdict) -> SetupError:
    """The error that pauses the run, for a verdict whose next step is `pause`."""
    language = spoken_language()
    obstacles = ((one, one.obstacle) for one in verdict.evidence(Compared) if one.obstacle)
    check, obstacle = next(pair for pair in obstacles if pair[1].code in _LASTING)
    why = doubt_text(obstacle, language)
    said = phrase("check_unknown", language, detail=code(check.after.command), why=why)
    output = "" if check.after.passed else check.after.last_line
    fix = advice(f"unknown.{obstacle.code}", language, "")
    return SetupError(f"{said}\n{output}".strip(), fix=fix)
