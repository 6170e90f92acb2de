"""Where a task stands, and which journal lines move it on."""

from typing import Literal, NamedTuple

from layered.state import lines

Phase = Literal["queued", "dispatched", "claimed", "judged", "landing", "planning", "ended"]
Step = Literal[
    "dispatch", "claim", "judge", "judge_branch", "release", "send_back", "plan", "settle", "retry"
]


class Transition(NamedTuple):
    sources: tuple[Phase, ...]
    target: Phase


TRANSITIONS: dict[Step, Transition] = {
    "dispatch": Transition(("queued",), "dispatched"),
    "claim": Transition(("dispatched",), "claimed"),
    # From `dispatched` when a chat or a script wrote the result, since those claim nothing.
    "judge": Transition(("dispatched", "claimed"), "judged"),
    "judge_branch": Transition(("claimed",), "landing"),
    "release": Transition(("dispatched", "claimed"), "queued"),
    "send_back": Transition(("landing",), "queued"),
    "plan": Transition(("queued",), "planning"),
    "settle": Transition(
        ("queued", "dispatched", "claimed", "judged", "landing", "planning"), "ended"
    ),
    "retry": Transition(("ended",), "queued"),
}


def allows(phase: Phase | None, step: Step) -> bool:
    """Whether a task in `phase` may take `step`. None, for a free lane, allows nothing."""
    return phase in TRANSITIONS[step].sources


def step_of(line: lines.Line) -> Step | None:
    match line:
        case lines.Dispatched():
            return "dispatch"
        case lines.Claimed():
            return "claim"
        case lines.Verdict():
            return "judge_branch" if line.commit else "judge"
        case lines.Released():
            return "release"
        case lines.LandingFailed(again=True):
            return "send_back"
        case lines.GoalSet():
            return "plan"
        case lines.Settled():
            return "settle"
        case lines.Retried():
            return "retry"
    return None
