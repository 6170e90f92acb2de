"""Answers for some of a discussion's participants, round after round."""

import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import lru_cache

from layered.agents.caller import Caller
from layered.agents.progress.board import Board, Model
from layered.agents.progress.monitor import Monitor
from layered.agents.protocol import Call, Failure, Reply
from layered.contracts.discussion import read_reply
from layered.contracts.markdown.text import clip
from layered.contracts.replies.cleaning import cleaned
from layered.contracts.stops import Stopped
from layered.contracts.units import spoken
from layered.messages import _
from layered.panels.consensus import Standing, overdue
from layered.panels.forum import Forum, language_of
from layered.system.disk import digest

_TICK_S = 0.05


def anonymous(standing: Standing, reader: str | None) -> list[dict[str, str]]:
    """The others' last answers, without their authors, in an order that gives none away."""
    at_issue = " ".join(
        [standing.topic, *(s.position for s in standing.before.values())]
    ).casefold()
    names = [n for n in standing.participants if len(n) > 2 and n.casefold() not in at_issue]
    answers = []
    for name, stance in standing.before.items():
        text = clip(stance.message.content or "", 8000)
        for other in names:
            text = re.sub(
                rf"(?<![a-z0-9]){re.escape(other)}(?![a-z0-9])", "[a participant]", text, flags=re.I
            )
        if name != reader:
            answers.append({"position": stance.position, "text": text})
    return sorted(answers, key=lambda answer: digest(answer["text"].encode(errors="replace")))


def turn_prompt(forum: Forum, standing: Standing, name: str, **more: object) -> str:
    """Render the prompt for a participant's turn.

    Each prompt stands alone, so that any process, or a person, can take the next turn.
    """
    values = {"perspective": "", "problems": [], "previous": "", **more}
    return forum.templates.render(
        "prompts/discuss",
        standing=standing,
        language=language_of(standing),
        material=standing.context.material,
        own=standing.before.get(name),
        others=anonymous(standing, name),
        followups=[m.content for m in standing.followups if m.target in (None, name)][-5:],
        **values,
    )


@dataclass
class Speaker:
    forum: Forum
    caller: Caller
    served: dict[str, str]  # The agent that answers for each participant.
    sessions: dict[str, str] = field(default_factory=dict)
    keep: Callable[[str, str], None] = lambda name, text: None
    between_turns: Callable[[], None] = lambda: None

    def drive(self, *, waits: bool = True) -> Standing:
        """Take turns until the discussion ends or stalls.

        Without `waits`, also return when only other participants have yet to speak.
        """
        while True:
            self.between_turns()
            if (standing := self.forum.settle()).state != "open":
                return standing
            size = self.forum.log.size
            if self._take_turns(standing) or self._time_out(standing):
                continue
            if not waits:
                return standing
            deadline = time.monotonic() + 1
            while self.forum.log.size == size and time.monotonic() < deadline:
                if reason := self.caller.port.cancelled():
                    raise Stopped(reason)
                time.sleep(_TICK_S)

    def _time_out(self, standing: Standing) -> bool:
        log = self.forum.log
        late = [n for n in overdue(standing, time.time()) if not log.lock_for(n, "turn").is_held()]
        why = _("no answer within {timeout_s}", timeout_s=spoken(standing.context.timeout_s))
        for name in late:
            self.forum.fail(name, standing.round, why)
        return bool(late)

    def _claim(self, standing: Standing, name: str, held: ExitStack) -> bool:
        """Take a participant's turn until `held` closes, unless somebody else has the turn.

        The original `mad`'s agents take no lock: only their status line says that they are
        answering.
        """
        if any(m.sender == name and m.type == "status" and not m.pid for m in standing.lines):
            return False
        lock = held.enter_context(self.forum.log.lock_for(name, "turn"))
        return lock.take() and self.forum.begin_turn(name, standing.round)

    def _take_turns(self, standing: Standing) -> bool:
        with ExitStack() as held:
            ours = (name for name in standing.waiting if name in self.served)
            if not (names := [name for name in ours if self._claim(standing, name, held)]):
                return False
            models = [Model(self.served[name]) for name in names]
            phase = _("round {round}", round=standing.round)
            board = Board("discussion", phase, standing.context.timeout_s, models)
            monitor = Monitor(board, self.caller, self.forum.templates, language_of(standing))
            with closing(monitor), ThreadPoolExecutor(len(names)) as pool:
                monitor.begin(*(model.name for model in models))
                list(pool.map(lambda name: self._speak(monitor, standing, name), names))
            return True

    def _speak(self, monitor: Monitor, standing: Standing, name: str) -> None:
        agent = self.served[name]
        forum = self.forum
        more: dict[str, object] = {"perspective": self.caller.agent_settings(agent).perspective}
        for is_reminder in False, True:
            reply = self._call(monitor, standing, name, turn_prompt(forum, standing, name, **more))
            stated = read_reply(reply.text)
            if reply.failure or not stated.problems:
                break
            if is_reminder or not forum.begin_turn(name, standing.round, "retrying"):
                reply.failure = Failure(
                    "error", _("its reply is not valid: {problems}", problems=stated.problems[0])
                )
                break
            more |= {"problems": stated.problems, "previous": reply.text}
        if reply.failure:
            forum.fail(name, standing.round, reply.failure.message)
        else:
            forum.answer(name, standing, clip(reply.text, 30_000), stated)
        monitor.finish(agent, reply)

    def _call(self, monitor: Monitor, standing: Standing, name: str, prompt: str) -> Reply:
        @lru_cache(1)
        def has_ended(size: int) -> bool:  # The log is read again only when it has grown.
            return self.forum.standing().end is not None

        left_s = max(standing.context.timeout_s - monitor.now, 1)
        call = Call(self.served[name], "discuss", prompt, left_s, True, is_answer=_has_opinion)
        reply = monitor.call(call, lambda: has_ended(self.forum.log.size))
        reply.text = cleaned(reply.text.replace(prompt.strip(), "")).strip()
        self.keep(
            f"prompt-{standing.round}-{standing.participants.index(name) + 1}.md",
            self.caller.environment.clean(prompt),
        )
        if reply.session:
            self.sessions[name] = reply.session.id
        return reply


def _has_opinion(text: str) -> bool:
    return bool(re.search(r"(confidence|信心)\W*[:：]", text, re.IGNORECASE))
