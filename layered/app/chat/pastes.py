"""The messages that a guardian pastes from one chat window into the other."""

import os
import textwrap

from layered.agents.inputs import input_texts
from layered.app.chat import seen
from layered.checks.attempt import Judgement
from layered.checks.policy import Policy
from layered.checks.results import feedback
from layered.contracts.account import drop_commands
from layered.contracts.encoding import decode
from layered.contracts.phrases import phrase
from layered.contracts.reader import parse_task
from layered.contracts.wire import Note
from layered.git.repository import git_names, git_top, storable
from layered.secrets import cleaner_for
from layered.state.entries import Entry
from layered.state.lines import Heard
from layered.store import exams, records
from layered.store.workspace import RESULT, STATE, TASK, Workspace, slot
from layered.strategic.finished import Finished
from layered.strategic.planning import brief as briefing
from layered.strategic.session_state.state_file import bring_up_to_date

_MOST_FILES = 80


def clean(ws: Workspace, text: str) -> str:
    return cleaner_for(ws.settings, ws.project)(text)


def _texts(ws: Workspace, paths: list[str], entry: Entry | None) -> list[tuple[str, str | None]]:
    """Files for a chat. If it has a task, its reply will change these versions."""
    texts = list(input_texts(paths, ws.project, cleaner_for(ws.settings, ws.project)))
    if entry:
        seen.send(ws, entry.id, texts)
    return texts


def _places(ws: Workspace, lane: int) -> dict[str, str]:
    """Return the paths of the three documents, relative to the project, where a chat works."""
    names = {"task_file": slot(lane, TASK), "result_file": slot(lane, RESULT), "state_file": STATE}
    return {key: os.path.relpath(ws.root / name, ws.project) for key, name in names.items()}


def for_executor(
    ws: Workspace, lane: int, entry: Entry, *, inline: bool, writes_files: bool = False
) -> str:
    data = records.frozen_text(ws, entry) or b""
    task = parse_task(data).document
    text = ws.templates.render(
        f"chat/handoff.{task.language}",
        task=task,
        task_text=decode(data).text.strip() if inline else "",
        inputs=_texts(ws, [one.path for one in task.inputs], entry) if inline else [],
        writes_files=writes_files,
        goal=ws.ledger.told_of_the_goal(entry),
        dependencies=[Finished(ws, ws.entry(name)) for name in entry.after[:10]],
        **_places(ws, lane),
    )
    return _with_notes(ws, text, list(entry.notes), entry.id)


def _with_notes(ws: Workspace, text: str, notes: list[Note], task_id: str) -> str:
    """Finish a message: add the guardian's notes, record that they have gone out, and clean it."""
    if notes:
        ws.record(Heard(notes[-1].number, task=task_id), durable=False)
        text = "\n\n".join([text.rstrip(), phrase("told", ws.language), *(n.text for n in notes)])
    return clean(ws, text)


def after_result(ws: Workspace, lane: int, judgement: Judgement, *, inline: bool = False) -> str:
    """Write the message to paste after a judgement.

    It is for the executor while the task is still open, and otherwise for the strategist.
    """
    task = judgement.change.task
    entry = ws.entry(task.id or "")
    values: dict[str, object] = {"inline": inline, **_places(ws, lane)}
    if entry.status is None:
        left = Policy(task, ws.settings).attempts_left(exams.attempts_used(ws, entry))
        failures = feedback(ws.templates, judgement.verdict, task.language)
        values |= {"task": task, "failures": failures, "left": left}
        text = ws.templates.render(f"chat/again.{task.language}", **values)
        return _with_notes(ws, text, entry.unheard, entry.id)
    item = Finished(ws, entry)
    drop_commands(item.result)
    values |= {"item": item, "queue": ws.ledger.queue()}
    text = ws.templates.render(f"chat/collected.{task.language}", **values)
    return clean(ws, text)


def brief(ws: Workspace, *, inline: bool = False) -> str:
    bring_up_to_date(ws)
    names = project_files(ws)
    shown = sorted(names, key=lambda name: (name.count("/"), name))[:_MOST_FILES]
    values = {
        "files": textwrap.shorten(", ".join(shown), 1500, placeholder=" …", break_on_hyphens=False),
        "file_count": len(names),
        "checks": ws.settings.checks.of_the_project,
        "inline": inline,
    }
    text = briefing.brief(ws, f"chat/brief.{ws.language}", {**_places(ws, 1), **values})
    return _with_notes(ws, text, ws.ledger.planner_notes, "")


def project_files(ws: Workspace) -> list[str]:
    """The files that git does not ignore, without the workspace's."""
    if not git_top(ws.project):
        return []
    names = git_names(ws.project, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    ours = f"{os.path.relpath(ws.root, ws.project)}/"
    return [storable(name) for name in names if not name.startswith(ours)]


def with_files(ws: Workspace, paths: list[str], entry: Entry | None, problem: str = "") -> str:
    """Give a chat files as they are now: it asked for them, or its change could not be used."""
    known = set(project_files(ws))  # What git ignores may be a secret.
    inputs = _texts(ws, [path for path in paths if path in known], entry)
    inputs += [(path, None) for path in paths if path not in known]
    text = ws.templates.render(f"chat/files.{ws.language}", inputs=inputs, problem=problem)
    return clean(ws, text)
