"""Lets an interactive agent be the strategist, an executor or a participant.

The caller is a model, so no tool answers a request, and its commands need the guardian's approval.
"""

import functools
import json
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import msgspec
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from layered import __version__
from layered.app import requests, workspace
from layered.app.chat import by_hand, pastes
from layered.app.intake import importing
from layered.app.panels import discussions
from layered.app.panels.direct import Console, direct_context
from layered.app.panels.discussions import turn_prompt
from layered.app.verify import verifying
from layered.app.views import queries
from layered.app.workspace import Workspace
from layered.contracts.discussion import Context, Opinion
from layered.errors import InvalidError, LayeredError
from layered.messages import _

_LONGEST_WAIT_S = 50  # Clients give up on a call after about a minute.


def _json(value: object) -> str:
    return json.dumps(msgspec.to_builtins(value), ensure_ascii=False)


def _facts(forum: discussions.Forum, *keys: str) -> dict[str, object]:
    facts = discussions.facts(forum)
    return {key: facts[key] for key in keys}


class Tools:
    """Each public method is a tool, and its docstring is what the model reads."""

    def __init__(self, named: str | None) -> None:
        self._named = named
        self._closing = threading.Event()
        self._threads = ThreadPoolExecutor(64)
        self._verdicts: dict[tuple[str, str | None], Future[object]] = {}
        self._warnings: list[str] = []

    def _ws(self, *, runs: bool = False) -> Workspace:
        ws = workspace.open_workspace(self._named, self._warnings.append)
        if runs and not ws.is_trusted:
            fix = _("ask the user to run `layered trust`")
            raise LayeredError(_("the workspace is not trusted"), fix=fix)
        return ws

    def _discussions(self) -> discussions.Discussions:
        return discussions.Discussions.of(workspace.open_if_any(self._named, self._warnings.append))

    def _wait(self, is_over: Callable[[], object], wait_s: float) -> None:
        deadline = time.monotonic() + min(wait_s, _LONGEST_WAIT_S)
        while not is_over() and time.monotonic() < deadline and not self._closing.wait(0.1):
            pass

    def verify(self, asked: str, base: str | None = None, wait_s: float = 45) -> str:
        """Test whether the uncommitted change does what was asked, in the user's own words.

        With base, all since the merge base with that ref is judged.
        """
        home = verifying.home_for(workspace.open_if_any(self._named, self._warnings.append))
        if not home.is_trusted:
            fix = _("ask the user to run `layered verify` once")
            raise LayeredError(_("the workspace is not trusted"), fix=fix)
        if (asked, base) not in self._verdicts:
            arguments = home, verifying.Asked.in_words(asked), verifying.base_of(home, base)
            hooks = (lambda text: None), self._closing.is_set
            self._verdicts[asked, base] = self._threads.submit(verifying.verify, *arguments, *hooks)
        self._wait(is_over := self._verdicts[asked, base].done, wait_s)
        if not is_over():
            return "It is still running. Call again with the same arguments."
        return str(self._verdicts.pop((asked, base)).result())

    def read_state(self, task_id: str | None = None) -> str:
        """Goals, recent results, queue, blockers and the task format.

        With task_id: that task and its result.
        """
        ws = self._ws()
        return _json(queries.details(ws, ws.entry(task_id))) if task_id else pastes.brief(ws)

    def add_task(self, document: str) -> str:
        """Queue one or more Markdown task documents (`# Task: title`).

        Criteria with `$ command` are run as checks.
        """
        ws = self._ws()
        files = [(document.encode(errors="replace"), "document")]
        found = importing.import_files(ws, files, importing.Options(source="mcp"))
        return _json({"ids": found.ids, "diagnostics": found.warnings, "understood": found.told})

    def next_task(self, lane: int = 1) -> str:
        """Take the next task, to do yourself in the project's files.

        Returns it, with the report format for submit_result.
        """
        ws = self._ws()
        lane = max(lane, 1)
        with by_hand.leading(ws, lane) as leads:
            entry = by_hand.hand_out(ws, lane, leads=leads)
            return pastes.for_executor(ws, lane, entry, inline=True, writes_files=True)

    def submit_result(self, report: str, lane: int = 1) -> str:
        """Hand in your report on the task.

        Its checks are run; diagnostics or failures come back to mend.
        """
        ws = self._ws(runs=True)
        lane = max(lane, 1)
        with by_hand.leading(ws, lane) as leads:
            by_hand.hand_out(ws, lane, leads=leads, only_saved=True)
            left_out: list[str] = []
            pasted = report.encode(errors="replace") or b" "
            read = by_hand.read_reply(ws, lane, pasted, lambda why: None, None, left_out.append)
            if not (judgement := by_hand.judge(ws, lane, read, self._closing.is_set)):
                fix = _("see read_state, then submit again")
                raise InvalidError(_("the checks did not finish"), fix=fix)
            return "\n\n".join([*left_out, pastes.after_result(ws, lane, judgement)])

    def ask_guardian(
        self,
        question: str = "",
        options: list[str] | None = None,
        request_id: str | None = None,
        wait_s: float = 0,
    ) -> str:
        """Ask the person who oversees the work.

        If no answer is there yet, call again with request_id.
        """
        ws = self._ws()
        if not request_id and not question.strip():
            raise LayeredError(_("give a question, or a request_id"))
        name = request_id or requests.ask(ws, question, options or [], None).id
        self._wait(lambda: requests.answer_to(ws, name), wait_s)
        if not (given := requests.answer_to(ws, name)):
            return _json({"request_id": name, "answer": None})
        return _json({"request_id": name, "answer": given.option, "text": given.text})

    def start_discussion(
        self, topic: str, participants: list[str], run: list[str] | None = None
    ) -> str:
        """Start a discussion.

        Agents listed in run are started for it; the others answer for themselves, you included.
        """
        found = self._discussions()
        agents = [name for name in run or [] if name in participants]
        ws = self._ws(runs=True) if len(found.folders) > 1 and agents else None
        direct = direct_context(ws, agents)
        context = Context(str(Path.cwd()), max_rounds=direct.settings.max_rounds)
        forum = found.start(topic, list(dict.fromkeys(participants)), context)
        if agents:
            arguments = forum, direct, agents, Console(), self._closing.is_set
            self._threads.submit(discussions.run, *arguments)
        return _json(discussions.facts(forum))

    def read_discussion(self, discussion_id: str | None = None) -> str:
        """The state and result of a discussion; with no ID, a list of the open ones."""
        if discussion_id is None:
            forums = [forum for forum in self._discussions().all() if forum.log.is_open]
            return _json([_facts(forum, "id", "topic", "state", "waiting") for forum in forums])
        forum = self._discussions().find(discussion_id)
        return _json(discussions.facts(forum) | {"result": forum.summary(forum.standing())})

    def wait_discussion(self, discussion_id: str, name: str, wait_s: float = 45) -> str:
        """Wait until it is name's turn, and get that round's question; or until the discussion
        stops.
        """
        forum = self._discussions().find(discussion_id)
        self._wait(lambda: (now := forum.standing()).state != "open" or name in now.waiting, wait_s)
        standing = forum.standing()
        if name in standing.waiting:
            return turn_prompt(forum, standing, name)
        if standing.state == "open":
            return "Not your turn yet. Wait again."
        return self.read_discussion(discussion_id)

    def answer_discussion(
        self,
        discussion_id: str,
        name: str,
        position: str,
        opinion: Opinion,
        confidence: float,
        reasons: str,
    ) -> str:
        """Answer this round for name.

        position is one line; opinion is on the proposal; confidence is 0 to 1.
        """
        forum = self._discussions().find(discussion_id)
        forum.respond(name, reasons, opinion, confidence, position)
        return _json(_facts(forum, "state", "round", "waiting", "decision"))

    def _close(self) -> None:
        self._closing.set()
        self._threads.shutdown()


def _reporting(method: Callable[..., str], warnings: list[str]) -> Callable[..., object]:
    """Wrap a tool so that its errors, and the warnings that it gave, reach the client."""

    @functools.wraps(method)
    def tool(**arguments: Any) -> str | list[str]:
        try:
            answer = method(**arguments)
            return [answer, *warnings] if warnings else answer  # A block each: JSON stays whole.
        except (LayeredError, OSError) as error:
            raise ToolError("\n".join([*warnings, str(error)])) from error
        finally:
            warnings.clear()

    return tool


def serve(named: str | None) -> None:
    tools = Tools(named)
    server = MCPServer("layered", version=__version__, log_level="WARNING")
    for name in vars(Tools):
        if not name.startswith("_"):
            server.tool(structured_output=False)(_reporting(getattr(tools, name), tools._warnings))
    try:
        server.run()
    finally:
        tools._close()
