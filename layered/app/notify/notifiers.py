"""Runs the notifiers. One that is slow, dead or absent delays and fails nothing."""

import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from msgspec import structs

from layered.agents.messages import Ended
from layered.agents.protocol import Failure
from layered.app.notify.outbox import Notice, Outbox
from layered.app.notify.senders import SENDERS, Delivery
from layered.app.requests import Answering
from layered.contracts.markdown.text import fence, shorten
from layered.contracts.wire import Request
from layered.errors import LayeredError
from layered.messages import _
from layered.secrets import cleaner_for
from layered.settings.schema import NotifierSettings, Settings
from layered.system.process import CannotStart, Supervisor

_LAST_WORDS_S = 2  # For the last notices to leave, once the work is over.
_SUMMARY_S = 10  # The same with a run's summary, for a service that is not a window.
_TROUBLES = (Failure, CannotStart, Ended, LayeredError, OSError)


class Notifiers:
    def __init__(
        self,
        settings: Settings,
        project: Path,
        answer: Answering,
        warn: Callable[[str], None],
        debug: Callable[[str, dict[str, Any]], None],  # Takes a task, and an entry for its log.
    ) -> None:
        self._settings = settings
        self._project = project
        self._answer = answer
        self._warn = warn
        self._debug = debug
        self._outboxes = {name: Outbox() for name in settings.notify}
        self._open: set[str] = set()
        self._unanswered = {
            n: set[str]() for n, one in settings.notify.items() if one.kind == "zhi"
        }
        self._ended = False
        self.last_words = ""  # The run's summary, which is sent after every other notice.
        self._threads = [
            threading.Thread(target=self._serve, args=[name], daemon=True)
            for name in self._outboxes
        ]
        for thread in self._threads:
            thread.start()

    def may_answer(self, request_id: str) -> bool:
        """Whether a window shows the request, or is going to."""
        return any(request_id not in given_up for given_up in self._unanswered.values())

    def request(self, request: Request) -> None:
        title = f"layered: {request.id} {request.task or ''}".strip()
        body = request.message
        if not request.rules.is_markdown:
            body = f"**{title}**\n\n{fence(body)}"
        self._open.add(request.id)
        self._post(Notice(request.task or "", "request", title, body, request), always=True)

    def closed(self, request_id: str) -> None:
        self._open.discard(request_id)
        for outbox in self._outboxes.values():
            outbox.drop(lambda notice: bool(notice.request and notice.request.id == request_id))

    def report(self, task: str, poll: dict[str, Any]) -> None:
        if poll["kind"] != "slow":  # That one comes as a request.
            title = f"layered: {task} {poll['summary']}"
            self._post(Notice(task, poll["kind"], title, poll["message"]))

    def ending(self, task: str, status: str, text: str) -> None:
        self._post(Notice(task, status, f"layered: {task} {status}", text), always=True)

    def _post(self, notice: Notice, *, always: bool = False) -> None:
        clean = cleaner_for(self._settings, self._project)
        notice = replace(notice, title=clean(notice.title), message=clean(notice.message))
        if asked := notice.request:
            texts = {"message": clean(asked.message), "subject": clean(asked.subject)}
            notice = replace(notice, request=structs.replace(asked, **texts))
        for name, outbox in self._outboxes.items():
            if always or self._settings.notify[name].wants_progress:
                outbox.put(notice)

    def _serve(self, name: str) -> None:
        warned = ""
        with closing(Supervisor()) as supervisor:
            while notice := self._outboxes[name].take():
                error = self._deliver(name, notice, supervisor)
                if error and error != warned:
                    warned = error
                    self._warn(
                        _("warning: the notifier {name} failed: {error}", name=name, error=error)
                    )
                if notice.request and name in self._unanswered:
                    self._unanswered[name].add(notice.request.id)

    def _deliver(self, name: str, notice: Notice, supervisor: Supervisor) -> str:
        settings = self._settings.notify[name]
        request = notice.request

        def is_unwanted() -> bool:
            return self._ended or bool(
                request and settings.kind == "zhi" and request.id not in self._open
            )

        delivery = Delivery(notice, settings, self._project, supervisor, is_unwanted)
        started = time.monotonic()
        error = ""
        said = None
        try:
            if (said := SENDERS[settings.kind](delivery)) and request:
                self._answer(request.id, *said)
        except _TROUBLES as failure:
            error = "" if is_unwanted() else shorten(str(failure) or _("it ended early"), 300)
        if self._settings.progress.debug:
            took_ms = round((time.monotonic() - started) * 1000)
            entry = {"notifier": name, "arguments": delivery.sent, "duration_ms": took_ms}
            self._debug(notice.task, {**entry, "response": said, "error": error or None})
        return error

    def close(self) -> None:
        if self.last_words:
            title = _("layered: the run has ended")
            self._post(Notice("", "summary", title, self.last_words), always=True)
        began = time.monotonic()
        for name, outbox in self._outboxes.items():
            is_window = self._settings.notify[name].kind == "zhi"
            wait_s = _SUMMARY_S if self.last_words and not is_window else _LAST_WORDS_S
            outbox.close(max(began + wait_s - time.monotonic(), 0))
        self._ended = True
        for name, thread in zip(self._outboxes, self._threads, strict=True):
            thread.join(0 if self._settings.notify[name].kind in ("webhook", "apprise") else 5)


def send_trial(settings: NotifierSettings, project: Path) -> str:
    """Send one message, and return what went wrong, if anything."""
    notice = Notice("", "trial", _("layered: a trial message"), _("This notifier works."))
    with closing(Supervisor()) as supervisor:
        try:
            SENDERS[settings.kind](Delivery(notice, settings, project, supervisor, lambda: False))
        except _TROUBLES as failure:
            return shorten(str(failure) or _("it ended early"), 300)
    return ""
