"""What can be done to a discussion. Each step checks the log under its lock."""

import os
from pathlib import Path

from layered.contracts import vocabulary
from layered.contracts.discussion import (
    NO_DECISION,
    OPINIONS,
    Context,
    Message,
    Stated,
    position_key,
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
        with forum.log.locked():
            forum.log.write_result(forum.summary())
        return forum

    def standing(self) -> Standing:
        return assess(self.log.read())

    def summary(self, standing: Standing | None = None) -> str:
        standing = standing or self.standing()
        language = language_of(standing)
        return self.templates.render(
            "discussion/result", id=self.log.id, standing=standing, language=language
        )

    def _append(self, message: Message) -> None:
        """Append a message, with the log's lock held, and keep the result and the archive."""
        self.log.append(message)
        if message.type != "status":
            self.log.write_result(self.summary())
        if message.type == "end" and self._archives:
            self.log.archive()

    def _require_open(self, name: str | None = None) -> Standing:
        standing = self.standing()
        if standing.end:
            raise InvalidError(
                _("the discussion {id} has ended", id=self.log.id), fix=_("start a new one")
            )
        if name is not None and name not in standing.participants:
            raise LayeredError(
                _("{name} does not take part", name=name),
                fix=_("name one of {names}", names=", ".join(standing.participants)),
            )
        return standing

    def follow_up(self, text: str, target: str | None) -> None:
        if not text.strip():
            raise LayeredError(_("the follow-up is empty"))
        with self.log.locked():
            self._require_open(target)
            number = max((m.round or 0 for m in self.log.read()), default=0) + 1
            self._append(
                Message(sender="user", type="followup", content=text, target=target, round=number)
            )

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
        with self.log.locked():
            standing = self._require_open(name)
            message = _response(name, standing, cleaned(text).strip(), stated)
            has_spoken = any(m.sender == name and m.type == "response" for m in standing.lines)
            if has_spoken and standing.waiting:
                message.corrects = True
            elif has_spoken:  # It opens the next round, which has proposed nothing yet.
                message.round, message.proposal = standing.round + 1, None
            self._append(message)
        self.settle()
        return message

    def _in_turn(self, message: Message) -> bool:
        """Append an agent's message unless its turn is over. Returns whether it was appended."""
        with self.log.locked():
            standing = self.standing()
            if is_turn := standing.round == message.round and message.sender in standing.waiting:
                self._append(message)
        return is_turn

    def begin_turn(self, name: str, number: int, status: str = "thinking") -> bool:
        message = Message(sender=name, type="status", status=status, round=number, pid=os.getpid())
        message.content = f"{name} is {status}..."
        return self._in_turn(message)

    def answer(self, name: str, standing: Standing, text: str, stated: Stated) -> None:
        self._in_turn(_response(name, standing, text, stated))

    def fail(self, name: str, number: int, error: str) -> None:
        self._in_turn(Message(sender=name, type="error", error=error, round=number))

    def settle(self) -> Standing:
        """End the discussion if it has reached consensus, and return where it stands."""
        if (standing := self.standing()).state != "consensus":
            return standing
        with self.log.locked():
            if (standing := self.standing()).state == "consensus":
                self._append(_end("layered", standing, None))
        return self.standing()

    def end(self, decision: str | None) -> Standing:
        with self.log.locked():
            self._append(_end("user", self._require_open(), decision))
        return self.standing()


def _response(name: str, standing: Standing, text: str, stated: Stated) -> Message:
    return Message(
        sender=name,
        type="response",
        round=standing.round,
        opinion=stated.opinion or "neutral",
        content=text,
        confidence=0.5 if stated.confidence is None else stated.confidence,
        position=stated.position,
        proposal=standing.proposal or None,
        changed_by=stated.changed_by,
    )


def _end(sender: str, standing: Standing, decision: str | None) -> Message:
    agreed = standing.agreed if standing.state == "consensus" else None
    decision = decision or agreed or NO_DECISION
    is_consensus = agreed is not None and position_key(decision) == position_key(agreed)
    return Message(sender=sender, type="end", decision=decision, consensus=is_consensus)
