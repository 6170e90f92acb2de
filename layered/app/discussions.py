"""Finding, showing and running discussions, for every front door."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from layered.app.direct import Console, DirectContext, calling
from layered.contracts.templates import Templates
from layered.contracts.wire import Stopped
from layered.errors import LayeredError
from layered.panels.consensus import Standing
from layered.panels.forum import Forum
from layered.panels.log import Log, logs_in
from layered.panels.rounds import Speaker
from layered.tactical.discussion_task import choice_of, decision_in


@dataclass(frozen=True, slots=True)
class Discussions:
    """New discussions go in the first folder. Any of them is searched."""

    folders: list[Path]
    templates: Templates

    def all(self) -> list[Forum]:
        return [Forum(log, self.templates) for folder in self.folders for log in logs_in(folder)]

    def find(self, name: str) -> Forum:
        """By its ID, or by enough of its start."""
        for folder in self.folders:
            if (log := Log(folder, name)).exists:
                return Forum(log, self.templates)
        if len(found := [forum for forum in self.all() if forum.log.id.startswith(name)]) == 1:
            return found[0]
        raise LayeredError(f"there is no discussion {name}", fix="`list` shows them")


def facts(forum: Forum, standing: Standing | None = None) -> dict[str, Any]:
    """`consensus` comes from what was said: the original writes `true` on every end line."""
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
    with calling(forum.log.id, direct, console, interrupted) as caller:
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
