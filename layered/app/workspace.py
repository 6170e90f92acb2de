"""Opens and trusts a workspace, in the same way for every front door."""

import os
import re
import secrets
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from layered.errors import LayeredError
from layered.messages import N_, _, speak
from layered.state.entries import Entry
from layered.store import locate
from layered.store.workspace import Workspace, shown

# Front doors hold these and read from them. Whatever they change goes through this package.
__all__ = ["Entry", "Workspace", "shown"]

Warn = Callable[[str], None]


def open_workspace(named: str | None, warn: Warn) -> Workspace:
    """The named or the nearest workspace, with its state read."""
    return open_at(locate.find(named), warn)


def open_if_any(named: str | None, warn: Warn) -> Workspace | None:
    """For work that can do without a workspace. One that is named must exist."""
    try:
        root = locate.find(named)
    except LayeredError:
        if named:
            raise
        return None
    return open_at(root, warn)


def speak_as_workspace(named: str | None) -> None:
    """Speak the language of the named or the nearest workspace, if there is one."""
    with suppress(LayeredError, OSError):
        speak_as(Workspace(locate.find(named)))


def speak_as(ws: Workspace | None) -> None:
    # The line that `init` writes needs no parsing. So a quick command stays quick, and an error
    # elsewhere in the settings is told in their language.
    above_tables = ws.settings_data.partition(b"\n[")[0] if ws else b""
    if named := re.search(rb"(?m)^language *= *.(zh|en)", above_tables):
        speak("zh" if named[1] == b"zh" else "en")
        return
    try:
        speak(ws.language if ws else None)
    except LayeredError:
        speak(None)


def open_at(root: Path, warn: Warn) -> Workspace:
    """Read a workspace's state. A lost journal is brought back before anything writes a new one."""
    ws = Workspace(root)
    if not ws.refresh().seq and ws.disk.has_backup:
        with ws.commit():
            ws.disk.restore(with_settings=True)
        ws = Workspace(root)
        ledger = ws.refresh()
        if ledger.open or ledger.ended:
            warn(
                _(
                    "warning: the journal was missing, and is restored from the control "
                    "folder: {count} open and {ended} ended tasks. To start anew instead, "
                    "delete the workspace and run `layered init --fresh`.",
                    count=len(ledger.open),
                    ended=len(ledger.ended),
                )
            )
    if not ws.ledger.seq and ws.disk.names("tasks"):
        from layered.store.rebuild import rebuild

        if count := rebuild(ws):
            text = N_("warning: the lost journal is rebuilt from {count} records; {lost}")
            warn(_(text, count=count, lost=_("the goal and the queue's order may be lost")))
    return ws


def workspace_of_file(path: Path) -> Workspace | None:
    """The workspace that an editor's file belongs to. It is only read."""
    root = locate.nearest(path.parents)
    return Workspace(root) if root else None


def is_agent() -> bool:
    """Whether this process was started by an agent or a check."""
    return bool(os.environ.get("LAYERED_ROLE"))


def require_guardian(what: str) -> None:
    if is_agent():
        problem = _(
            "only the guardian may {what}, and LAYERED_ROLE says that an agent is calling",
            what=what,
        )
        raise LayeredError(problem, fix=_('ask with `layered ask "…"`'))


def trust(ws: Workspace) -> None:
    from layered.store import records

    require_guardian(_("trust a workspace"))
    records.trust(ws)


def has_strategist(ws: Workspace) -> bool:
    return ws.control.strategist_lock().is_held()


def api_token(ws: Workspace) -> str:
    """LAYERED_TOKEN, or a token that is made once and kept in the control folder."""
    token = os.environ.get("LAYERED_TOKEN") or (ws.control.disk.data("token") or b"").decode()
    if not token:
        token = secrets.token_urlsafe(24)
        ws.control.disk.write("token", token.encode(), durable=True)
    return token
