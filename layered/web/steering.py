"""The routes with which the guardian acts on the work."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from layered.app.forge import issues, pull_request, review_comments
from layered.app.guardian import decide, exam_tests, review, spending, steering, undo
from layered.app.views import queries, report
from layered.app.views.diff import diff_of_all
from layered.app.views.goal_lookup import LATEST, tasks_of_goal
from layered.web.calls import Call, Route, Text

Cap = Annotated[float, Meta(ge=0, le=1e9)]
Count = Annotated[int, Meta(ge=0, le=10**9)]


class Undo(Struct):
    reason: str = ""
    dependants: bool = False
    keep: list[str] = []
    dry_run: bool = False


class Caps(Struct):
    """`time` is in seconds. The caps under `lift` hold no longer."""

    usd: Cap | None = None
    calls: Count | None = None
    tasks: Count | None = None
    time: Cap | None = None
    lift: list[Literal["usd", "calls", "tasks", "time"]] = []
    reset: bool = False


class OneGoal(Struct):
    """`goal` is `last`, a goal's number, or words of its text."""

    goal: str | None = None


class Proposing(Struct):
    branch: str | None = None
    base: str | None = None
    dry_run: bool = False


class Issues(Struct):
    numbers: list[Annotated[int, Meta(ge=1, le=10**9)]] = []
    label: str | None = None


class Told(Struct):
    ids: list[str]
    notes: list[str]


def undo_task(call: Call) -> undo.Undoing:
    """Take the task's change out. On a conflict nothing changes."""
    given: Undo = call.body
    options = {"dependants": given.dependants, "only_shows": given.dry_run}
    return undo.undo(call.ws, call.entry.id, given.reason, keep=given.keep, **options)


def add_exam_tests(call: Call) -> list[str]:
    """Add the tests of the task's exam to the project. Returns their files."""
    return exam_tests.add(call.ws, call.entry.id)


def tell_planner(call: Call) -> Text:
    """Leave a note for the next plan."""
    decide.tell(call.ws, None, call.body.text)
    return Text(call.body.text)


def list_to_review(call: Call) -> list[queries.Row]:
    """The tasks that have not been looked at, the doubtful ones first."""
    entries = review.to_review(call.ws, call.body.goal)
    return [queries.row(entry, entry.status or "done") for entry in entries]


def get_report(call: Call) -> Text:
    """The morning's report, in Markdown."""
    return Text(report.report_text(call.ws, everything=False, goal=call.body.goal))


def get_goal_diff(call: Call) -> Text:
    """What a goal's tasks changed together."""
    entries = tasks_of_goal(call.ws, call.body.goal or LATEST)
    return Text(diff_of_all(call.ws, entries).decode(errors="replace"))


def pause_run(call: Call) -> dict[str, bool]:
    """Let the running tasks end, and start no more."""
    steering.pause(call.ws)
    return {"paused": True}


def resume_run(call: Call) -> dict[str, bool]:
    """Lift a pause."""
    steering.resume(call.ws)
    return {"paused": False}


def set_budget(call: Call) -> dict[str, Any]:
    """Raise caps, or start counting again."""
    given: Caps = call.body
    if given.reset:
        spending.reset(call.ws)
    caps = {"usd": given.usd, "calls": given.calls, "tasks": given.tasks, "time": given.time}
    spending.set_caps(call.ws, caps, given.lift)
    return spending.current(call.ws).to_json()


def set_goal(call: Call) -> Told:
    """Give the strategist a goal."""
    return Told([], steering.set_goal(call.ws, call.body.text))


def propose(call: Call) -> pull_request.Proposal:
    """Push the run's branch, and open or update its pull request."""
    if call.body.dry_run:
        return pull_request.draft(call.ws, call.body.branch)
    return pull_request.propose(call.ws, call.body.branch, call.body.base)


def follow_pull_request(call: Call) -> review_comments.Round:
    """One round of `layered pr --follow`: push, answer, and queue what is new."""
    return review_comments.follow_once(call.ws, pull_request.branch_of(call.ws, call.body.branch))


def queue_issues(call: Call) -> Told:
    """Queue issues of the forge, each once."""
    imported = issues.queue_issues(call.ws, call.body.numbers, call.body.label, is_guardian=False)
    return Told(imported.ids, imported.told)


ROUTES = [
    Route("POST", "/tasks/{id}/undo", undo_task, Undo),
    Route("POST", "/tasks/{id}/exam-tests", add_exam_tests),
    Route("POST", "/planner/tell", tell_planner, Text),
    Route("GET", "/review", list_to_review, query=OneGoal),
    Route("GET", "/report", get_report, query=OneGoal),
    Route("GET", "/diff", get_goal_diff, query=OneGoal),
    Route("POST", "/pause", pause_run),
    Route("POST", "/resume", resume_run),
    Route("POST", "/budget", set_budget, Caps),
    Route("POST", "/goal", set_goal, Text),
    Route("POST", "/pr", propose, Proposing),
    Route("POST", "/pr/follow", follow_pull_request, Proposing),
    Route("POST", "/issues", queue_issues, Issues),
]
