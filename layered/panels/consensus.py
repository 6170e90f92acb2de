"""Where a discussion stands: a pure function of its log, so every process that reads it agrees."""

import re
from dataclasses import dataclass, field
from typing import Literal

from layered.contracts.discussion import Context, Message, position_key, without_statements
from layered.contracts.markdown.text import shorten
from layered.messages import _
from layered.panels import unstated

State = Literal["open", "consensus", "stalled", "ended"]


@dataclass(frozen=True, slots=True)
class Stance:
    position: str
    message: Message
    agrees: bool  # Whether the participant agrees with the round's proposal.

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
    round: int = 1  # The open round, or else the last round.
    waiting: list[str] = field(default_factory=list)
    proposal: str | None = None
    # The stances as the round began. They are all that the round shows to the participants.
    before: dict[str, Stance] = field(default_factory=dict)
    stances: dict[str, Stance] = field(default_factory=dict)
    first: list[Camp] = field(default_factory=list)  # The camps after the opening round.
    absent: dict[str, str] = field(default_factory=dict)  # The reason, by participant.
    followups: list[Message] = field(default_factory=list)
    lines: list[Message] = field(default_factory=list)  # The messages of this round.
    agreed: str | None = None
    stop: Literal["", "too_few", "nobody_moved", "max_rounds"] = ""
    end: Message | None = None

    @property
    def present(self) -> dict[str, Stance]:
        return {name: stance for name, stance in self.stances.items() if name not in self.absent}

    @property
    def camps(self) -> list[Camp]:
        """Group the present participants by position, the best supported position first.

        The order is by heads, then by confidence, then as the participants are listed. Who
        answered first is a race, and must decide nothing.
        """
        groups: dict[str, list[tuple[str, Stance]]] = {}
        for name in self.participants:
            if stance := self.present.get(name):
                groups.setdefault(stance.key, []).append((name, stance))
        found = []
        for group in groups.values():
            members = [name for name, __ in group]
            stances = [stance for __, stance in group]
            found.append(Camp(stances[0].position, members, sum(map(_confidence, stances))))
        return sorted(found, key=lambda camp: (-len(camp.members), -camp.confidence))

    @property
    def has_consensus(self) -> bool:
        """Whether the participants agreed, judged by what they said.

        The end line alone is no proof: the original `mad` writes `consensus: true` on every one.
        """
        if self.agreed is None:
            return False
        return self.end.consensus is True if self.end else not self.waiting

    def sides(self) -> tuple[list[str], list[str]]:
        """Return who holds the decision, or else the best supported position, and who does not."""
        keys = [position_key(camp.position) for camp in self.camps]
        decided = position_key(self.end.decision or "") if self.end else None
        key = keys[0] if keys and (self.has_consensus or decided is None) else decided
        supporters = [name for name, stance in self.stances.items() if stance.key == key]
        dissenters = [name for name in self.stances if name not in supporters]
        return supporters, dissenters

    def is_consensus(self, decision: str | None) -> bool:
        return self.agreed is not None and position_key(decision or "") == position_key(self.agreed)


def _confidence(stance: Stance) -> float:
    return min(max(stance.message.confidence or 0, 0), 1)


def _mentions(text: str, position: str) -> bool:
    return bool(re.search(rf"(?<![a-z0-9]){re.escape(position)}(?![a-z0-9+#])", text))


def _stance(message: Message, standing: Standing) -> Stance:
    proposal = message.proposal or standing.proposal
    content = message.content or ""
    named = message.position or unstated.favoured_option(standing.topic, content)
    own = named or shorten(content.strip().partition("\n")[0], 200)
    if proposal is None:
        is_proposal = not unstated.is_choice(standing.topic)
        says_yes = message.opinion == "agree" and not unstated.begins_with_denial(content)
        on_topic = is_proposal and says_yes and not named
        return Stance(standing.topic if on_topic else own, message, agrees=False)
    earlier = standing.before.get(message.sender)
    if not named and not message.proposal and earlier:
        # It was never shown the proposal, so its "agree" may be with its own last answer.
        names_another = any(n in content for n in standing.participants if n != message.sender)
        if not names_another and earlier.key != position_key(proposal):
            return Stance(earlier.position, message, agrees=False)
    # "I agree" with somebody else's position under it is a swap, not agreement with the proposal.
    rivals = {stance.key for stance in standing.before.values()} - {position_key(proposal)}
    said = position_key(named or proposal)
    proposed = position_key(proposal)
    is_rival = said in rivals or (
        any(_mentions(said, rival) for rival in rivals) and not _mentions(said, proposed)
    )
    if message.opinion == "agree" and not is_rival:
        return Stance(proposal, message, agrees=True)
    if not named and earlier and earlier.key in rivals and message.opinion != "alternative":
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
        standing.topic = start.topic or ""
        standing.context = start.context or Context()
        standing.participants = list(dict.fromkeys(start.participants or []))
    standing.end = next((message for message in messages if message.type == "end"), None)
    rounds = _by_round(messages[: messages.index(standing.end)] if standing.end else messages)
    number = 0
    goes_on = True
    while (later := [other for other in rounds if other > number]) or (
        goes_on and not standing.end
    ):
        number = min(later, default=number + 1)
        _apply_round(standing, number, rounds.get(number, []), is_due=goes_on)
        later_messages = (message for other in later if other > number for message in rounds[other])
        overtaken = any(_overtakes(message, standing) for message in later_messages)
        if standing.waiting and not overtaken and not standing.end:
            return standing
        nobody_spoke = all(message.type == "status" for message in standing.lines)
        if standing.end and nobody_spoke and number > 1:
            continue  # The discussion was ended before this round got going.
        standing.absent |= dict.fromkeys(standing.waiting, _("no answer"))
        was_cut_short = bool(standing.waiting) and not overtaken and not standing.agreed
        goes_on = _conclude(standing)
        if was_cut_short:  # The discussion was ended while somebody could still have objected.
            standing.agreed = None
    standing.waiting = []
    if standing.end:
        standing.state = "ended"
    elif standing.agreed:
        standing.state = "consensus"
    else:
        standing.state = "stalled"
    return standing


def _overtakes(later: Message, standing: Standing) -> bool:
    """Whether a message of a later round ends the wait for those who are silent in this one."""
    has_answer = any(message.type == "response" for message in standing.lines)
    is_answering = any(m.pid and m.sender in standing.waiting for m in standing.lines)
    return later.type == "response" or (
        later.type == "followup" and has_answer and not is_answering
    )


def _apply_round(standing: Standing, number: int, lines: list[Message], *, is_due: bool) -> None:
    """Update `standing` with the messages of one round, and work out who has yet to answer."""
    followups = [message for message in lines if message.type == "followup"]
    standing.round = number
    standing.lines = lines
    standing.before = standing.present
    standing.followups += followups
    standing.proposal = standing.camps[0].position if standing.before else None
    # A follow-up is also another chance for whoever was absent.
    asked: set[str] = set()
    for followup in followups:
        asked.update([followup.target] if followup.target else standing.participants)
    if is_due or not followups:
        asked |= set(standing.participants) - standing.absent.keys()
    answered = set()
    for message in lines:
        name = message.sender
        if (name in answered and not message.corrects) or name not in standing.participants:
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
    """Set `agreed` and `stop` after a whole round, and return whether another round is due."""
    present = standing.present
    camps = standing.camps
    if standing.proposal is None:
        opinions = {stance.message.opinion for stance in present.values()}
        messages = (stance.message for stance in present.values())
        stated = all(message.position or message.opinion == "agree" for message in messages)
        united = stated and not {"agree", "disagree"} <= opinions
    else:
        united = all(stance.agrees for stance in present.values())
    is_agreed = len(present) >= 2 and len(camps) == 1 and united
    standing.agreed = camps[0].position if is_agreed else None
    moved = any(
        name not in standing.before or standing.before[name].key != stance.key
        for name, stance in present.items()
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
    """Return the participants who are out of time.

    A participant's clock starts at its latest status, or else when anybody takes up the round.
    """
    activity = [message for message in standing.lines if message.type != "followup"]
    if not activity:
        return []
    latest = {message.sender: message.time for message in activity if message.type == "status"}
    limit_s = standing.context.timeout_s
    return [name for name in standing.waiting if now - latest.get(name, activity[0].time) > limit_s]
