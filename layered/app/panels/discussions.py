"""Finding, showing and running discussions, for every front door."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from layered.app.panels import participants
from layered.app.panels.direct import Console, DirectContext, calling
from layered.app.workspace import has_strategist
from layered.contracts.discussion import Context
from layered.contracts.stops import Stopped
from layered.contracts.templates import Templates, shipped
from layered.errors import LayeredError
from layered.messages import _
from layered.panels.consensus import Standing
from layered.panels.forum import Forum
from layered.panels.log import Log, home_folder, logs_in
from layered.panels.rounds import Speaker, turn_prompt
from layered.secrets import cleaner_for
from layered.settings.schema import Settings
from layered.store import requests
from layered.store.workspace import Workspace
from layered.tactical.discussion_task import choice_of, decision_in

__all__ = ["Forum", "turn_prompt"]  # Front doors hold a discussion, and show its prompt.


@dataclass(frozen=True, slots=True)
class Discussions:
    """The discussions in some folders. New ones go in the first."""

    folders: list[Path]
    templates: Templates

    @staticmethod
    def of(ws: Workspace | None, *, with_home: bool = True) -> "Discussions":
        """Return the workspace's discussions, and those in `mad`'s folder in the home."""
        folders = [ws.root / "discussions"] if ws else []
        if with_home:
            folders.append(home_folder())
        return Discussions(folders, ws.templates if ws else shipped())

    def start(
        self, topic: str, names: list[str], context: Context, settings: Settings | None = None
    ) -> Forum:
        """Open a discussion. Secrets in its material are redacted, since the log keeps it."""
        clean = cleaner_for(settings or Settings(), Path(context.working_dir))
        material = [(name, clean(text)) for name, text in context.material]
        context = msgspec.structs.replace(context, material=material)
        return Forum.start(self.folders[0], self.templates, topic, names, context)

    def all(self) -> list[Forum]:
        return [Forum(log, self.templates) for folder in self.folders for log in logs_in(folder)]

    def find(self, name: str) -> Forum:
        """Find a discussion by its ID, or by a prefix that only one ID has."""
        for folder in self.folders:
            if (log := Log(folder, name)).exists:
                return Forum(log, self.templates)
        if name.isdecimal() and len(name) < 4:
            return self.find(f"discussion-{int(name):03}")
        if len(found := [forum for forum in self.all() if forum.log.id.startswith(name)]) == 1:
            return found[0]
        raise LayeredError(
            _("there is no discussion {name}", name=name), fix=_("`list` shows them")
        )


def facts(forum: Forum, standing: Standing | None = None) -> dict[str, Any]:
    """Where a discussion stands, as JSON. `consensus` is worked out, never read from the log."""
    standing = standing or forum.standing()
    end = standing.end
    return {
        "id": forum.log.id,
        "topic": standing.topic,
        "state": standing.state,
        "round": standing.round,
        "participants": standing.participants,
        "waiting": standing.waiting,
        "absent": standing.absent,
        "proposal": standing.proposal,
        "positions": [{"position": c.position, "members": c.members} for c in standing.camps],
        "first_round": [{"position": c.position, "members": c.members} for c in standing.first],
        "consensus": standing.has_consensus,
        "decision": end.decision if end else None,
        "result": str(forum.log.result_path),
    }


def run(
    forum: Forum,
    direct: DirectContext,
    names: list[str],
    console: Console,
    interrupted: Callable[[], bool],
) -> Standing:
    """Answer for `names` until the discussion ends, or stalls with nobody there to decide."""
    direct = replace(direct, folder=Path(forum.standing().context.working_dir).resolve())
    with driving(forum, names), calling(forum.log.id, direct, console, interrupted) as caller:
        try:
            standing = Speaker(forum, caller, {name: name for name in names}).drive()
            if standing.state == "stalled" and standing.stances:
                answer = caller.port.ask(choice_of(standing, forum.log.id), wait=True)
                if decision := decision_in(answer, standing):
                    forum.end(decision)
        except Stopped as stopped:
            if not interrupted() and forum.standing().state == "open":
                console.warn(str(stopped))
    return forum.standing()


@contextmanager
def driving(forum: Forum, names: list[str]) -> Iterator[None]:
    """Hold the locks that tell other commands that this process answers for `names`."""
    with ExitStack() as stack:
        for name in names:
            stack.enter_context(forum.log.lock_for(name, "driver")).take(wait_s=None, shared=True)
        yield


def follow_up(ws: Workspace | None, forum: Forum, text: str, target: str | None) -> str:
    """Put a follow-up. Returns what to do if nobody is going to answer it, and otherwise "".

    A task that waited for a decision on this discussion takes it up again.
    """
    forum.follow_up(text, target)
    name = forum.log.id
    if ws and forum.log.folder == ws.root / "discussions":
        with ws.commit() as ledger:
            for request in list(ledger.requests.values()):
                if request.kind == "decision" and request.subject.rpartition("/")[0] == name:
                    requests.withdraw(ws, "decision", request.task)
            is_of_a_task = name in ledger.open or name.rpartition("-")[0] in ledger.open
        if is_of_a_task:
            return "" if has_strategist(ws) else _("Nobody answers yet: `layered run` does.")
    log, waiting = forum.log, forum.standing().waiting
    undriven = (one for one in waiting if not log.lock_for(one, "driver").is_held())
    if not (unserved := [one for one in undriven if one not in participants.served(log.folder)]):
        return ""
    return _(
        "Nobody answers for {names}: `layered discuss run {name}` starts the agents, "
        "and `layered discuss respond {name} -f NAME …` answers for a person.",
        names=", ".join(unserved),
        name=name,
    )
