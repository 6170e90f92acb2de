"""The lines of a discussion's log, in the original `mad`'s format, and the reader of replies."""

import re
import unicodedata
from datetime import datetime
from typing import Literal, cast, get_args

from msgspec import Struct, field

from layered.contracts import vocabulary
from layered.contracts.markdown.blocks import Line, classify
from layered.contracts.markdown.inline import fields_on, read_tables, value, without_note
from layered.contracts.markdown.outline import scan
from layered.contracts.markdown.text import clip, shorten
from layered.contracts.replies.cleaning import cleaned
from layered.messages import _

Opinion = Literal["agree", "disagree", "neutral", "alternative"]
NO_DECISION = "Ended without a decision"
# A position that goes on in the next line.
_WRAPPED = re.compile(
    r"(?im)^(\W{0,6}(?:position|立场)\W{1,6}.{1,400})\n(?=[^:：\n]{1,300}\n\W*(?:opinion|意见))"
)
_EMOJI = re.compile("[\u2600-\u27bf\u2b00-\u2bff\U0001f300-\U0001faff\ufe0f\u200d]+ ?")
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
    corrects: bool | None = None  # It takes the place of its sender's answer in this round.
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
    unreadable: dict[str, str] = {}  # The fields that are there, and say nothing clear.


def position_key(text: str) -> str:
    """Normalise a position, so that two spellings of it compare equal.

    Inner punctuation stays: C, C++ and C# are three positions.
    """
    words = unicodedata.normalize("NFKC", text).casefold().split()
    return " ".join(words).strip("*`\"'“”「」 ").rstrip(".。! ")


def read_opinion(text: str) -> Opinion | None:
    if "?" in text or "？" in text:
        return None
    word = without_note(text).partition(" — ")[0]
    return cast(Opinion | None, vocabulary.exact("values.opinion", word))


def _confidence(text: str) -> float | None:
    match = re.fullmatch(
        r"(?:~|≈|about|around|大?约)? ?(\d{1,3}(?:\.\d{1,6})?|\.\d{1,6}) ?(%|/ ?10|) ?(?:左右)?",
        unicodedata.normalize("NFKC", without_note(text)).strip("*` .。"),
    )
    if not match:
        return None
    number = float(match[1]) / {"": 1, "%": 100}.get(match[2], 10)
    return number if number <= 1 else None


def _key(name: str) -> str | None:
    return vocabulary.lookup("fields.reply", name)


def _statements(line: Line) -> list[tuple[str, str]]:
    plain = Line(line.number, _EMOJI.sub("", line.text))
    fields = fields_on(plain, _key) if line.kind == "text" else []
    named = ((_key(field.name), field) for field in fields if not field.quoted)
    return [(key, value(field.raw).strip("*` ")) for key, field in named if key]


def _in_tables(lines: list[Line]) -> list[tuple[str, str]]:
    """Statements as the rows of a table, or as its columns."""
    pairs: list[tuple[str, str]] = []
    for table in read_tables(lines):
        rows = [cells for _line, cells in table.rows]
        if len(rows) == 1 and sum(1 for name in table.header if _key(name)) > 1:
            pairs += zip(table.header, rows[0], strict=False)
        else:
            pairs += [(cells[0], cells[1]) for cells in [table.header, *rows] if len(cells) > 1]
    return [(key, value(text).strip("*` ")) for name, text in pairs if (key := _key(name))]


def _in_fences(lines: list[Line]) -> list[tuple[str, str]]:
    fenced = [Line(0, line.text) for line in lines if line.kind == "code"]
    return [found for line in fenced for found in _statements(line)]


def without_statements(text: str) -> str:
    lines = classify(clip(text, 60_000).split("\n"), 1, [])
    return "\n".join(line.text for line in lines if not _statements(line))


def read_reply(text: str) -> Stated:
    said: dict[str, list[str]] = {}
    text = _WRAPPED.sub(r"\1 ", cleaned(text))
    lines = scan(re.sub(r"(?m)^([^\t\n]+)\t(.*)", r"| \1 | \2 |", text)).lines
    on_lines = [found for line in lines for found in _statements(line)]
    # Statements in a fence count only if it ends the reply. One further up may be a quotation.
    end = lines[max((at for at, line in enumerate(lines) if line.opens), default=0) :]
    ends_in_a_fence = all(line.kind in ("code", "blank") for line in end)
    if ends_in_a_fence and all(key == "changed_by" for key, __ in on_lines):
        on_lines += _in_fences(end)
    for key, words in dict.fromkeys([*on_lines, *_in_tables(lines)]):
        if words and not re.fullmatch("<.*>", words):
            said.setdefault(key, []).append(words)
    once = {key: texts[0] for key, texts in said.items() if len(texts) == 1}
    stated = Stated(
        shorten(once["position"].rstrip(".。"), 400) if "position" in once else None,
        read_opinion(once.get("opinion", "")),
        _confidence(once.get("confidence", "")),
        next(iter(said.pop("changed_by", [])), None),
    )
    if not said:
        stated.unreadable = {key: text for key, text in _in_fences(lines) if key != "changed_by"}
    for key, wanted in (
        ("position", _("your answer in one line")),
        ("opinion", _("one of {names}", names=", ".join(OPINIONS))),
        ("confidence", _("a number from 0 to 1")),
    ):
        if getattr(stated, key) is None:
            problem = _("it needs exactly one line `{key}:` with {wanted}")
            stated.problems.append(problem.format(key=key.title(), wanted=wanted))
            if key in said:
                stated.unreadable[key] = " / ".join(said[key])
    return stated
