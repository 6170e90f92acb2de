"""Reads an examiner's reply, which must end with one JSON object."""

import json
import re
import unicodedata
from contextlib import suppress
from typing import Literal

import msgspec
from msgspec import Struct

from layered.contracts.exam import Flaw, Requirement
from layered.contracts.markdown.text import shorten

_MOST_ROWS = 60


def _object(**properties: object) -> dict[str, object]:
    """In the strict form that Codex needs: every key is there, and may be null."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _list(items: object) -> dict[str, object]:
    return {"type": "array", "items": items}


def _or_null(kind: str) -> dict[str, object]:
    return {"type": [kind, "null"]}


def schema(*, is_strict: bool) -> dict[str, object]:
    """The reply's JSON schema. Unless `is_strict`, a key that is not needed may be left out."""
    text = {"type": "string"}
    row = _object(
        quote=_or_null("string"),
        tests=_list(text),
        met=_or_null("boolean"),
        seen=_or_null("string"),
    )
    flaw = _object(file=_or_null("string"), line=_or_null("integer"), text=text)
    ruling = {**_or_null("string"), "enum": ["granted", "refused", None]}
    whole = _object(
        requirements=_list(row), objections=_list(flaw), withdrawn=_list(text), exception=ruling
    )
    if not is_strict:
        row["required"], flaw["required"], whole["required"] = ["quote"], ["text"], ["requirements"]
    return whole


class Row(Struct):
    quote: str | None
    tests: list[str] | None = None
    met: bool | None = None
    seen: str | None = None

    def as_requirement(self, *, can_test: bool) -> Requirement:
        tests = list(dict.fromkeys(self.tests or [])) if can_test or self.met is None else []
        quote = self.quote and shorten(self.quote, 1000)
        return Requirement(quote, tests, self.met, shorten(self.seen or "", 600))


class Answer(Struct):
    requirements: list[Row]
    objections: list[Flaw] = []
    withdrawn: list[str] = []
    exception: Literal["granted", "refused"] | None = None


def read_answer(reply: str) -> Answer | str:
    """The object that ends a reply, or why there is none."""
    text = reply.rstrip().rstrip("`~").rstrip()
    decoder = json.JSONDecoder()
    for opening in re.finditer(r'\{\s*"', text):
        with suppress(ValueError, RecursionError):
            value, end = decoder.raw_decode(text, opening.start())
            if end == len(text):
                return _answer_in(value)
    return "it does not end with a JSON object"


def _answer_in(value: object) -> Answer | str:
    try:
        answer = msgspec.convert(value, Answer)
    except msgspec.ValidationError as error:
        return f"its JSON does not have the form that was asked for: {error}"
    if len(answer.requirements) > _MOST_ROWS:
        return f"it has more than {_MOST_ROWS} rows"
    return answer


def plain(text: str) -> str:
    """A text without the marks and spaces that a quote may lose."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return re.sub(r"[\s`*\"'“”‘’\\]+", "", folded).strip(".。,;:")


def is_quoted(quote: str, text: str) -> bool:
    return bool(plain(quote)) and plain(quote) in plain(text)
