"""Gemini CLI: ACP, with its flags and its habits."""

import glob
import os
import re
import shlex
from pathlib import Path

from layered.agents.adapters import acp
from layered.agents.messages import JsonObject
from layered.agents.permissions import Action
from layered.agents.protocol import Failure
from layered.agents.turn import Turn
from layered.messages import _


def converse(turn: Turn) -> None:
    argv = [*(turn.settings.command or ["gemini"]), "--acp", "--skip-trust"]
    argv += ["--approval-mode", "default"]
    if turn.call.read_only:
        argv += ["--policy", str(Path(__file__).with_name("gemini-read-only.toml"))]
    if turn.settings.model:
        argv += ["-m", turn.settings.model]
    listener = _Listener(turn)
    # With a sandbox of its own set, Gemini never answers over ACP.
    variables = {"GEMINI_CLI_NO_RELAUNCH": "true", "GEMINI_SANDBOX": "false"}
    try:
        acp.talk(turn, listener, argv, variables, model=None)
    finally:
        if turn.call.role == "exam" and turn.reply.session:
            _forget(turn, turn.reply.session.id)
    if not listener.is_whole:
        raise Failure("error", _("the model's reply was cut off"))


def _forget(turn: Turn, session: str) -> None:
    """A worker could read the hidden tests in the transcript, and no flag turns that off."""
    home = Path({**os.environ, **turn.settings.env}.get("GEMINI_CLI_HOME") or Path.home())
    for path in home.glob(f".gemini/tmp/*/chats/session-*-{glob.escape(session[:8])}.json*"):
        path.unlink(missing_ok=True)


class _Listener(acp.Listener):
    """Gemini ends a stream that was cut like any other, but sends no usage for it."""

    is_whole = False

    def update(self, session_id: str, update: JsonObject) -> None:
        kind = update.text("sessionUpdate")
        if update.part("_meta").get("reset"):
            self.turn.reply.text = ""  # The request was tried again.
        if kind in ("usage_update", "agent_message_chunk", "tool_call", "tool_call_update"):
            self.is_whole = kind == "usage_update"
        super().update(session_id, update)

    def output(self, tool: JsonObject) -> str:
        """Its shell prints to a terminal of 80 columns, which breaks long lines."""
        return re.sub(r"(?m)^(.{79}\S)\n", r"\1", super().output(tool))

    def action(self, tool: JsonObject) -> Action:
        place = self.output(tool)
        action = super().action(tool)
        if action.kind == "command" and place.startswith("[in "):  # A folder other than the top.
            folder = place.removeprefix("[in ").partition("]")[0]
            return Action("command", f"cd {shlex.quote(folder)} && {action.text}")
        return action
