"""The lines of a discussion's log, in the original `mad`'s format, and the reader of replies."""

import re
import unicodedata
from datetime import datetime
from typing import Literal, cast, get_args

from msgspec import Struct, field

from layered.contracts import vocabulary
from layered.contracts.markdown.blocks import Line, classify
from layered.contracts.markdown.inline import read_field, value
from layered.contracts.markdown.outline import scan
from layered.contracts.markdown.text import shorten

Opinion = Literal["agree", "disagree", "neutral", "alternative"]
NO_DECISION = "Ended without a decision"
OPINIONS: tuple[Opinion, ...] = get_args(Opinion)


class Context(Struct, omit_defaults=True):
    working_dir: str = field(default=".", name="workingDir")
    timestamp: str = ""
    max_rounds: int = 5
    timeout_s: float = 600
    material: list[tuple[str, str]] = []


class Message(Struct, omit_defaults=True, kw_only=True):
    """One line of a discussion's log.

    One struct serves every `type`, because other programs write these too, and add fields.
    """

    seq: int = 0
    ts: str = ""
    sender: str = field(name="from")
    type: str
    round: int | None = None
    content: str | None = None
    topic: str | None = None
    participants: list[str] | None = None
    context: Context | None = None
    opinion: str | None = None
    confidence: float | None = None
    position: str | None = None
    proposal: str | None = None
    changed_by: str | None = None
    target: str | None = None
    status: str | None = None
    pid: int | None = None  # Set on a status that layered wrote, whose process holds a lock.
    error: str | None = None
    decision: str | None = None
    consensus: bool | None = None

    @property
    def time(self) -> float:
        try:
            return datetime.fromisoformat(self.ts).timestamp()
        except ValueError:
            return 0


class Stated(Struct):
    """What a reply says on lines of their own. Nothing is guessed from its prose."""

    position: str | None = None
    opinion: Opinion | None = None
    confidence: float | None = None
    changed_by: str | None = None
    problems: list[str] = []


def position_key(text: str) -> str:
    """Normalise a position, so that two spellings of it compare equal.

    Inner punctuation stays: C, C++ and C# are three positions.
    """
    words = unicodedata.normalize("NFKC", text).casefold().split()
    return " ".join(words).strip("*`\"'“”「」 ").rstrip(".。! ")


def read_opinion(text: str) -> Opinion | None:
    if "?" in text or "？" in text:
        return None
    return cast(Opinion | None, vocabulary.exact("values.opinion", text))


def _confidence(text: str) -> float | None:
    match = re.fullmatch(
        r"(\d{1,3}(?:\.\d{1,6})?|\.\d{1,6}) ?(%?)",
        unicodedata.normalize("NFKC", text).rstrip(".。"),
    )
    if not match:
        return None
    digits, percent_sign = match.groups()
    number = float(digits) / 100 if percent_sign else float(digits)
    return number if number <= 1 else None


def _statement(line: Line) -> tuple[str, str] | None:
    found = read_field(line) if line.kind == "text" else None
    if found and not found.quoted and (key := vocabulary.lookup("fields.reply", found.name)):
        return key, value(found.raw).strip("*` ")
    return None


def without_statements(text: str) -> str:
    lines = classify(text[:4000].split("\n"), 1, [])
    return "\n".join(line.text for line in lines if not _statement(line))


def read_reply(text: str) -> Stated:
    said: dict[str, list[str]] = {}
    for key, words in dict.fromkeys(filter(None, map(_statement, scan(text).lines))):
        if words and not re.fullmatch("<.*>", words):
            said.setdefault(key, []).append(words)
    stated = Stated(changed_by=next(iter(said.get("changed_by", [])), None))
    said_once = {key: texts[0] for key, texts in said.items() if len(texts) == 1}
    stated.position = shorten(said_once["position"], 400) if "position" in said_once else None
    stated.opinion = read_opinion(said_once.get("opinion", ""))
    stated.confidence = _confidence(said_once.get("confidence", ""))
    for key, wanted in (
        ("position", "your answer in one line"),
        ("opinion", f"one of {', '.join(OPINIONS)}"),
        ("confidence", "a number from 0 to 1"),
    ):
        if getattr(stated, key) is None:
            stated.problems.append(f"it needs exactly one line `{key.title()}:` with {wanted}")
    return stated
