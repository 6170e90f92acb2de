"""What can be done to a discussion. Each step checks the log under its lock."""

import os
from collections.abc import Callable
from pathlib import Path

from layered.contracts import vocabulary
from layered.contracts.discussion import (
    NO_DECISION,
    OPINIONS,
    Context,
    Message,
    Stated,
    read_opinion,
    read_reply,
)
from layered.contracts.models import Language
from layered.contracts.replies.cleaning import cleaned
from layered.contracts.templates import Templates
from layered.errors import InvalidError, LayeredError
from layered.messages import _, spoken_language
from layered.panels.consensus import Standing, assess
from layered.panels.log import Log, new_log, timestamp


def language_of(standing: Standing) -> Language:
    return "zh" if spoken_language() == "zh" else vocabulary.language_of(standing.topic)


class Forum:
    """One discussion and its operations. With `archives`, its end archives a copy."""

    def __init__(self, log: Log, templates: Templates, *, archives: bool = True) -> None:
        self.log = log
        self.templates = templates
        self._archives = archives

    @classmethod
    def start(
        cls,
        folder: Path,
        templates: Templates,
        topic: str,
        participants: list[str],
        context: Context,
        name: str | None = None,
    ) -> "Forum":
        """Open a discussion. One with a `name` is a task's, and stays beside the task's record."""
        if not topic.strip() or not participants or "user" in participants:
            fix = _('give a topic, and participants other than "user"')
            raise LayeredError(_("a discussion needs a topic and participants"), fix=fix)
        context.timestamp = timestamp()
        first = Message(
            sender="user", type="start", topic=topic, participants=participants, context=context
        )
        forum = cls(new_log(folder, first, name), templates, archives=name is None)
        forum.refresh_result()
        return forum

    def standing(self) -> Standing:
        return assess(self.log.read())

    def summary(self, standing: Standing) -> str:
        language = language_of(standing)
        return self.templates.render(
            "discussion/result", id=self.log.id, standing=standing, language=language
        )

    def refresh_result(self) -> None:
        """Rewrite the result file, to take in lines that another program appended."""
        self._append(lambda standing: None)

    def _append(
        self, compose: Callable[[Standing], Message | None], *, shows: bool = True
    ) -> Message | None:
        def result(messages: list[Message]) -> str:
            return self.summary(assess(messages))

        return self.log.append(
            lambda messages: compose(assess(messages)), result if shows else None
        )

    def _require_open(self, standing: Standing, name: str | None = None) -> None:
        if standing.end:
            raise InvalidError(
                _("the discussion {id} has ended", id=self.log.id), fix=_("start a new one")
            )
        if name is not None and name not in standing.participants:
            raise LayeredError(
                _("{name} does not take part", name=name),
                fix=_("name one of {names}", names=", ".join(standing.participants)),
            )

    def follow_up(self, text: str, target: str | None) -> None:
        def compose(standing: Standing) -> Message:
            self._require_open(standing, target)
            highest = max((m.round or 0 for m in self.log.read()), default=0)
            return Message(
                sender="user", type="followup", content=text, target=target, round=highest + 1
            )

        if not text.strip():
            raise LayeredError(_("the follow-up is empty"))
        self._append(compose)

    def respond(
        self,
        name: str,
        text: str,
        opinion: str | None,
        confidence: float | None,
        position: str | None,
    ) -> Message:
        """Append the response of a person or a chat window.

        An opinion, confidence or position that is not given is taken from the text's own lines.
        """
        stated = read_reply(text)
        if opinion is not None and not read_opinion(opinion):
            raise LayeredError(
                _("{opinion!r} is not an opinion", opinion=opinion),
                fix=_("give one of {names}", names=", ".join(OPINIONS)),
            )
        if confidence is not None and not 0 <= confidence <= 1:
            raise LayeredError(
                _("the confidence {confidence:g} is out of range", confidence=confidence),
                fix=_("give a number from 0 to 1"),
            )
        stated.opinion = read_opinion(opinion or "") or stated.opinion
        if confidence is not None:
            stated.confidence = confidence
        stated.position = position or stated.position
        for key, said in stated.unreadable.items():
            if getattr(stated, key) is None:
                problem = _("the {key} {said!r} cannot be read", key=key, said=said)
                raise InvalidError(problem, fix=_("correct that line, or give --{key}", key=key))
        text = cleaned(text).strip()

        def compose(standing: Standing) -> Message:
            self._require_open(standing, name)
            has_spoken = any(m.sender == name and m.type == "response" for m in standing.lines)
            if has_spoken and standing.waiting:
                correction = _response(name, standing.round, text, stated, standing.proposal)
                correction.corrects = True
                return correction
            if has_spoken:
                return _response(name, standing.round + 1, text, stated, None)
            return _response(name, standing.round, text, stated, standing.proposal)

        message = self._append(compose)
        assert message
        self.settle()
        return message

    def in_turn(self, name: str, number: int, message: Message) -> bool:
        """Append an agent's message unless its turn is over. Returns whether it was appended."""

        def compose(standing: Standing) -> Message | None:
            is_turn = (
                standing.state == "open" and standing.round == number and name in standing.waiting
            )
            return message if is_turn else None

        return self._append(compose, shows=message.type != "status") is not None

    def begin_turn(self, name: str, number: int, status: str = "thinking") -> bool:
        content = f"{name} is {status}..."
        return self.in_turn(
            name,
            number,
            Message(
                sender=name,
                type="status",
                status=status,
                round=number,
                content=content,
                pid=os.getpid(),
            ),
        )

    def answer(self, name: str, standing: Standing, text: str, stated: Stated) -> None:
        self.in_turn(
            name, standing.round, _response(name, standing.round, text, stated, standing.proposal)
        )

    def fail(self, name: str, number: int, error: str) -> None:
        self.in_turn(name, number, Message(sender=name, type="error", error=error, round=number))

    def settle(self) -> Standing:
        """End the discussion if it has reached consensus, and return where it stands."""
        standing = self.standing()
        if standing.state == "consensus":
            self._end(lambda now: _end("layered", now, None) if now.state == "consensus" else None)
            standing = self.standing()
        return standing

    def end(self, decision: str | None) -> Standing:
        def compose(standing: Standing) -> Message:
            self._require_open(standing)
            return _end("user", standing, decision)

        self._end(compose)
        return self.standing()

    def _end(self, compose: Callable[[Standing], Message | None]) -> None:
        if self._append(compose) and self._archives:
            self.log.archive()


def _response(name: str, number: int, text: str, stated: Stated, proposal: str | None) -> Message:
    return Message(
        sender=name,
        type="response",
        round=number,
        opinion=stated.opinion or "neutral",
        content=text,
        confidence=0.5 if stated.confidence is None else stated.confidence,
        position=stated.position,
        proposal=proposal or None,
        changed_by=stated.changed_by,
    )


def _end(sender: str, standing: Standing, decision: str | None) -> Message:
    agreed = standing.agreed if standing.state == "consensus" else None
    decision = decision or agreed or NO_DECISION
    is_consensus = agreed is not None and standing.is_consensus(decision)
    return Message(sender=sender, type="end", decision=decision, consensus=is_consensus)
