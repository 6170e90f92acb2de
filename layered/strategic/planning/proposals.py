"""Reads a planner's reply.

Pure: a plan is valid as a whole, or it goes back with its diagnostics.
"""

import re
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from layered.contracts import vocabulary
from layered.contracts.markdown.blocks import Line
from layered.contracts.markdown.inline import read_field, value, without_note
from layered.contracts.markdown.outline import scan
from layered.contracts.markdown.text import shorten
from layered.contracts.models import Task
from layered.contracts.reader import parse_task
from layered.contracts.replies.documents import Reply
from layered.contracts.wire import OpenChoice
from layered.messages import N_, _
from layered.state.ledger import Ledger
from layered.strategic.planning.goals import depth_of
from layered.system.disk import digest

MOST_TASKS = 50
MOST_QUESTIONS = 3
LETTERS = "abcde"  # They name the options of a question.
DEEPEST = 3  # Levels of planning, the root's included.


@dataclass(slots=True)
class Proposal:
    status: str = ""
    tasks: list[Task] = field(default_factory=list)
    withdrawn: list[str] = field(default_factory=list)
    replaces: dict[str, int] = field(default_factory=dict)  # The index of each replacement.
    questions: list[OpenChoice] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    said: str = ""
    problems: list[str] = field(default_factory=list)

    @property
    def assumed(self) -> list[str]:
        """All that the plan takes for granted until the guardian has seen it."""
        return [*(question.taking(0) for question in self.questions), *self.assumptions]

    @property
    def digest(self) -> str:
        asked = sorted((task.title, task.goal, task.commands) for task in self.tasks)
        return digest(repr(asked).encode()) if asked else ""


def _ids(text: str) -> list[str]:
    return re.findall(r"[\w.-]*\w", text)


def _directive(line: Line) -> tuple[str | None, str]:
    found = read_field(line) if line.kind == "text" else None
    if not found or found.quoted:
        return None, ""
    return vocabulary.exact("fields.plan", found.name), value(found.raw)


def has_status(text: str) -> bool:
    return bool(read_proposal(text, Ledger(), "", []).status)


def read_proposal(text: str, ledger: Ledger, parent: str, agents: list[str]) -> Proposal:
    """Parse and validate a planner's reply. The plan may name only the tasks under `parent`."""
    proposal = Proposal(said=text)
    texts = Reply(text).without_closing.strip().split("\n")
    if len(texts) > 1 and texts[-1].startswith("```") and _directive(Line(0, texts[-2]))[0]:
        texts[-2:] = reversed(texts[-2:])  # The last line is inside the plan's fence.
    key, said = _directive(Line(0, texts[-1]))
    said = without_note(said)
    proposal.status = (key == "goals" and vocabulary.exact("values.goals", said)) or ""
    if proposal.status:
        texts.pop()
    else:
        proposal.problems.append(
            _("the last line must be `Goals: open`, `Goals: met` or `Goals: blocked`")
        )
    first = next((one.line for one in Reply("\n".join(texts)).documents("task")), len(texts) + 1)
    for line in scan("\n".join(texts)).lines:
        key, said = _directive(line)
        is_above = line.number < first  # Within a task, these words are the task's own.
        if key == "withdraw":
            proposal.withdrawn += _ids(said)
            texts[line.number - 1] = ""
        elif key == "question" and is_above:
            proposal.questions.append(OpenChoice(said, []))
        elif key == "option" and is_above and proposal.questions:
            proposal.questions[-1].options.append(said)
        elif key == "assumption" and said:
            proposal.assumptions.append(shorten(said, 400))
    for document in Reply("\n".join(texts)).documents("task"):
        parsed = parse_task(document.text)
        for d in parsed.diagnostics:
            # A command that would not be run is only a warning for a person, who can see it.
            if d.severity == "error" or (d.severity, d.code) == ("warning", "command_not_run"):
                form = N_("line {line}: {message}; {fix}")
                number = document.line + d.line - 1
                proposal.problems.append(_(form, line=number, message=d.message, fix=d.fix))
        task = parsed.document
        for name in list(task.extra.fields):
            if vocabulary.exact("fields.plan", name) == "replaces":
                replaced = _ids(task.extra.fields.pop(name))
                proposal.replaces |= dict.fromkeys(replaced, len(proposal.tasks))
        proposal.tasks.append(task)
    proposal.problems += _problems(proposal, ledger, parent, agents)
    proposal.problems = proposal.problems or _cycles(proposal, ledger)
    return proposal


def _problems(proposal: Proposal, ledger: Ledger, parent: str, agents: list[str]) -> list[str]:
    known = {e.id: e for e in [*ledger.ended.values(), *ledger.open.values()] if e.parent == parent}
    own = [task.id for task in proposal.tasks if task.id]
    found = [
        _("two tasks have the ID {name}", name=name) for name in set(own) if own.count(name) > 1
    ]
    if len(proposal.tasks) > MOST_TASKS:
        found.append(_("a plan has {most_tasks} tasks at most", most_tasks=MOST_TASKS))
    counts = [len(question.options) for question in proposal.questions]
    if len(counts) > MOST_QUESTIONS or not all(2 <= count <= len(LETTERS) for count in counts):
        found.append(_("ask three questions at most, each with two to five lines `Option:`"))
    if proposal.status == "met" and proposal.tasks:
        found.append(_("`Goals: met` cannot come with new tasks"))
    for task in proposal.tasks:
        unknown = [name for name in task.options.after if name not in own and name not in known]
        found += [
            _("{title}: `after` names the unknown task {name}", title=task.title, name=name)
            for name in unknown
        ]
        named = filter(None, [task.options.agent, *task.options.agents])
        found += [
            _("{title}: there is no agent {name}", title=task.title, name=name)
            for name in named
            if name not in agents
        ]
        if task.mode == "plan" and depth_of(ledger, parent) >= DEEPEST:
            form = N_("{title}: mode plan cannot go deeper than {deepest} levels")
            found.append(_(form, title=task.title, deepest=DEEPEST))
        if task.is_draft:
            found.append(_("{title}: a planned task cannot be a draft", title=task.title))
    for name in [*proposal.withdrawn, *proposal.replaces]:
        if name not in known or known[name].status == "done":
            found.append(
                _("{name} is not a task that is queued, or that ended short of done", name=name)
            )
    return found


def _cycles(proposal: Proposal, ledger: Ledger) -> list[str]:
    """Report a cycle among the new and the open tasks, once replacements take their places."""
    names = [task.id or task.title for task in proposal.tasks]
    new = {old: names[index] for old, index in proposal.replaces.items()}
    graph = {entry.id: list(entry.after) for entry in ledger.open.values()}
    for name, task in zip(names, proposal.tasks, strict=True):
        graph[name] = [needed for needed in task.options.after if new.get(needed) != name]
    try:
        TopologicalSorter({name: [new.get(n, n) for n in graph[name]] for name in graph}).prepare()
    except CycleError as error:
        return [_("`after` makes a cycle: {names}", names=" -> ".join(error.args[1]))]
    return []
