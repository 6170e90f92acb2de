"""Where a discussion stands: a pure function of its log, so every process that reads it agrees."""

import re
from dataclasses import dataclass, field
from typing import Literal

from layered.contracts.discussion import Context, Message, position_key, without_statements
from layered.contracts.markdown.text import shorten

State = Literal["open", "consensus", "stalled", "ended"]


@dataclass(frozen=True, slots=True)
class Stance:
    position: str
    message: Message
    agrees: bool  # With the proposal that was put to it.

    @property
    def reasons(self) -> str:
        return without_statements(self.message.content or "")

    @property
    def key(self) -> str:
        return position_key(self.position)


@dataclass(frozen=True, slots=True)
class Camp:
    position: str
    members: list[str]
    confidence: float


@dataclass(slots=True)
class Standing:
    topic: str = ""
    participants: list[str] = field(default_factory=list)
    context: Context = field(default_factory=Context)
    state: State = "open"
    round: int = 1  # The one that is open, or else the last.
    waiting: list[str] = field(default_factory=list)
    proposal: str | None = None
    before: dict[str, Stance] = field(
        default_factory=dict
    )  # As the round began: all that it shows.
    stances: dict[str, Stance] = field(default_factory=dict)
    first: list[Camp] = field(default_factory=list)
    absent: dict[str, str] = field(default_factory=dict)  # Why each one is.
    followups: list[Message] = field(default_factory=list)
    lines: list[Message] = field(default_factory=list)  # Of this round.
    agreed: str | None = None
    stop: Literal["", "too_few", "nobody_moved", "max_rounds"] = ""
    end: Message | None = None

    @property
    def present(self) -> dict[str, Stance]:
        return {name: stance for name, stance in self.stances.items() if name not in self.absent}

    @property
    def camps(self) -> list[Camp]:
        """The best supported first: by heads, then by confidence, then as the participants are
        listed. Who answered first is a race, and must decide nothing."""
        groups: dict[str, list[tuple[str, Stance]]] = {}
        for name in self.participants:
            if stance := self.present.get(name):
                groups.setdefault(stance.key, []).append((name, stance))
        found = [
            Camp(held[0][1].position, [n for n, _ in held], sum(_confidence(s) for _, s in held))
            for held in groups.values()
        ]
        return sorted(found, key=lambda camp: (-len(camp.members), -camp.confidence))

    @property
    def has_consensus(self) -> bool:
        """From what was said: the original writes `consensus: true` on every end line."""
        return self.agreed is not None and (
            self.end.consensus is True if self.end else not self.waiting
        )

    def sides(self) -> tuple[list[str], list[str]]:
        """Who holds the decision, or else the best supported position, and who does not."""
        keys = [position_key(camp.position) for camp in self.camps]
        decided = position_key(self.end.decision or "") if self.end else None
        key = keys[0] if keys and (self.has_consensus or decided is None) else decided
        held = {name: stance.key == key for name, stance in self.stances.items()}
        return [name for name in held if held[name]], [name for name in held if not held[name]]

    def is_consensus(self, decision: str | None) -> bool:
        return self.agreed is not None and position_key(decision or "") == position_key(self.agreed)


def _confidence(stance: Stance) -> float:
    return min(max(stance.message.confidence or 0, 0), 1)


def _names(text: str, position: str) -> bool:
    return bool(re.search(rf"(?<![a-z0-9]){re.escape(position)}(?![a-z0-9+#])", text))


def _stance(message: Message, standing: Standing) -> Stance:
    proposal = message.proposal or standing.proposal
    own = message.position or shorten((message.content or "").strip().partition("\n")[0], 200)
    if proposal is None:
        on_topic = message.opinion == "agree" and not message.position
        return Stance(standing.topic if on_topic else own, message, agrees=False)
    # "I agree" with somebody else's position under it is a swap, not agreement with the proposal.
    rivals = {stance.key for stance in standing.before.values()} - {position_key(proposal)}
    said, proposed = position_key(message.position or proposal), position_key(proposal)
    is_rival = said in rivals or (
        any(_names(said, rival) for rival in rivals) and not _names(said, proposed)
    )
    if message.opinion == "agree" and not is_rival:
        return Stance(proposal, message, agrees=True)
    earlier = standing.before.get(message.sender)
    if (
        not message.position
        and earlier
        and earlier.key in rivals
        and message.opinion != "alternative"
    ):
        own = earlier.position
    return Stance(own, message, agrees=False)


def _by_round(messages: list[Message]) -> dict[int, list[Message]]:
    rounds: dict[int, list[Message]] = {}
    for message in messages:
        if message.type in ("response", "error", "status", "followup"):
            highest = max(rounds, default=0)
            inferred = highest + 1 if message.type == "followup" else max(highest, 1)
            rounds.setdefault(max(message.round or inferred, 1), []).append(message)
    return rounds


def assess(messages: list[Message]) -> Standing:
    start = next((message for message in messages if message.type == "start"), None)
    standing = Standing()
    if start:
        standing.topic, standing.context = start.topic or "", start.context or Context()
        standing.participants = list(dict.fromkeys(start.participants or []))
    standing.end = next((message for message in messages if message.type == "end"), None)
    rounds = _by_round(messages[: messages.index(standing.end)] if standing.end else messages)
    number, goes_on = 0, True
    while (later := [n for n in rounds if n > number]) or (goes_on and not standing.end):
        number = min(later, default=number + 1)
        _play(standing, number, rounds.get(number, []), is_due=goes_on)
        overtaken = any(m.type == "response" for n in later if n > number for m in rounds[n])
        if standing.waiting and not overtaken and not standing.end:
            return standing
        if standing.end and not any(m.type != "status" for m in standing.lines) and number > 1:
            continue  # It was ended before anybody spoke in this round.
        standing.absent |= dict.fromkeys(standing.waiting, "no answer")
        was_cut_short = bool(standing.waiting) and not overtaken and not standing.agreed
        goes_on = _conclude(standing)
        if was_cut_short:  # It was ended while somebody could still have objected.
            standing.agreed = None
    standing.waiting = []
    standing.state = "ended" if standing.end else "consensus" if standing.agreed else "stalled"
    return standing


def _play(standing: Standing, number: int, lines: list[Message], *, is_due: bool) -> None:
    followups = [message for message in lines if message.type == "followup"]
    standing.round, standing.lines, standing.before = number, lines, standing.present
    standing.followups += followups
    standing.proposal = standing.camps[0].position if standing.before else None
    # A follow-up is also another chance for whoever was absent.
    asked = {
        name for m in followups for name in ([m.target] if m.target else standing.participants)
    }
    if is_due or not followups:
        asked |= set(standing.participants) - standing.absent.keys()
    answered = set()
    for message in lines:
        if (name := message.sender) in answered or name not in standing.participants:
            continue
        if message.type == "response":
            answered.add(name)
            standing.stances[name] = _stance(message, standing)
            standing.absent.pop(name, None)
        elif message.type == "error":
            asked.discard(name)
            standing.absent[name] = message.error or "failed"
    standing.waiting = [name for name in standing.participants if name in asked - answered]
    if not standing.before:
        standing.first = standing.camps


def _conclude(standing: Standing) -> bool:
    """After a whole round. True if another is due."""
    present, found = standing.present, standing.camps
    if standing.proposal is None:
        opinions = {stance.message.opinion for stance in present.values()}
        stated = all(s.message.position or s.message.opinion == "agree" for s in present.values())
        united = stated and not {"agree", "disagree"} <= opinions
    else:
        united = all(stance.agrees for stance in present.values())
    is_agreed = len(present) >= 2 and len(found) == 1 and united
    standing.agreed = found[0].position if is_agreed else None
    moved = any(
        name not in standing.before or standing.before[name].key != s.key
        for name, s in present.items()
    )
    if is_agreed:
        standing.stop = ""
    elif len(present) < 2:
        standing.stop = "too_few"
    elif not moved:
        standing.stop = "nobody_moved"
    else:
        standing.stop = "max_rounds" if standing.round >= standing.context.max_rounds else ""
    return not is_agreed and not standing.stop


def overdue(standing: Standing, now: float) -> list[str]:
    """Who is out of time. The clock starts when the first one takes up the round."""
    began = [m for m in standing.lines if m.type != "followup"]
    latest = {m.sender: m.time for m in began if m.type == "status"}
    limit_s = standing.context.timeout_s
    return [
        name
        for name in standing.waiting
        if began and now - latest.get(name, began[0].time) > limit_s
    ]
