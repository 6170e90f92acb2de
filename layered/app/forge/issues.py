"""Queues a forge's issues, each as one task and only once."""

from collections.abc import Sequence
from dataclasses import replace

from layered.app.forge.opening import from_the_forge, opened_forge, origin_of
from layered.app.intake.importing import Imported
from layered.app.intake.submit import NewTask, from_values, submit
from layered.app.workspace import require_guardian
from layered.contracts.markdown.text import one_line, printable, shorten
from layered.contracts.models import Criterion, Task
from layered.contracts.phrases import phrase
from layered.contracts.reader import parse_task
from layered.errors import InvalidError
from layered.forge.forges import Forge
from layered.forge.records import Issue
from layered.messages import _
from layered.state.lines import Source
from layered.store.workspace import Workspace
from layered.strategic.session_state.state_file import bring_up_to_date


def queue_issues(
    ws: Workspace,
    numbers: Sequence[int],
    label: str | None,
    checks: Sequence[str] = (),
    *,
    source: Source = "command",
    only_shows: bool = False,
) -> Imported:
    """`checks` are for every task. They need no approval if the `source` is a command."""
    require_guardian(_("read the forge"))
    with opened_forge(ws) as forge:
        found = [*map(forge.issue, numbers), *(forge.issues(label) if label else [])]
        issues = {f"issue-{issue.number}": issue for issue in found}
        if pulls := [issue for issue in found if issue.pull_request]:
            raise InvalidError(_("{url} is a pull request", url=pulls[0].html_url))
        ws.refresh()
        known = from_the_forge(ws, forge.address)
        new = {
            key: _as_task(ws, forge, key, issue, checks)
            for key, issue in issues.items()
            if key not in known
        }
    imported = Imported()
    with ws.commit():
        known = from_the_forge(ws, forge.address)
        imported.new = [item for key, item in new.items() if key not in known]
        if not only_shows:
            imported.ids = submit(ws, imported.new, source, keeps_state=False)
    bring_up_to_date(ws)
    for key, issue in issues.items():
        note = _(" (queued before as {id})", id=known[key].id) if key in known else ""
        imported.told.append(f"#{issue.number} {shorten(issue.title, 100)}{note}")
    if not issues:
        imported.told.append(_("No open issue has that label."))
    return imported


def text_of(ws: Workspace, number: int) -> str:
    """An issue as a task would hold it."""
    with opened_forge(ws) as forge:
        task = _as_task(ws, forge, "", forge.issue(number), ()).task
    return f"{task.title}\n\n{task.background}"


def _as_task(ws: Workspace, forge: Forge, key: str, issue: Issue, checks: Sequence[str]) -> NewTask:
    comments = [comment for comment in forge.conversation(issue.number) if comment.body]
    theirs = parse_task(f"# Task: issue\n\n{issue.body or ''}").document.commands
    background = ws.templates.render(
        "forge/issue", language=ws.language, issue=issue, comments=comments
    )
    task = Task(
        language=ws.language,
        title=shorten(one_line(printable(issue.title)), 150),
        type="implement",
        priority="P1",
        background=printable(background).strip(),
        goal=phrase("resolve_issue", ws.language, detail=issue.number),
        criteria=[Criterion(command=command) for command in dict.fromkeys([*theirs, *checks])],
    )
    origin = origin_of(forge.address, key)
    return replace(from_values(ws, task), origin=origin, needs_approval=bool(theirs))
