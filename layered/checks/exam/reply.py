"""Reads an examiner's reply, which must end with one JSON object."""

import json
import re
import unicodedata
from contextlib import suppress
from typing import Any, Literal

import msgspec
from msgspec import Struct

from layered.contracts.exam import Flaw, Row, Test
from layered.contracts.markdown.text import shorten

_MOST_ROWS = 60
_NOT_TAKEN = ("default", "title", "description")  # By every provider, in a schema.


class GivenRow(Struct):
    quote: str | None
    tests: list[Test] | None = None
    true_before: str | None = None
    met: bool | None = None
    seen: str | None = None

    def as_row(self, sheet: str) -> Row:
        tests = tuple(dict.fromkeys(self.tests or []))
        quote = self.quote and shorten(self.quote, 1000)
        true_before, seen = (shorten(text or "", 600) for text in (self.true_before, self.seen))
        return Row(quote or None, tests, sheet if tests else "", true_before, self.met, seen)


class Answer(Struct):
    requirements: list[GivenRow]
    objections: list[Flaw] = []
    withdrawn: list[str] = []
    changes_behaviour: bool | None = None
    exception: Literal["granted", "refused"] | None = None


def schema(*, is_strict: bool) -> dict[str, object]:
    """The reply's JSON schema. In the strict form that Codex needs, every key is required."""
    (whole,), parts = msgspec.json.schema_components([Answer], ref_template="{name}")

    def written_out(node: Any) -> Any:
        if not isinstance(node, dict):
            return list(map(written_out, node)) if isinstance(node, list) else node
        node = parts.get(node.get("$ref", ""), node)
        found = {key: written_out(value) for key, value in node.items() if key not in _NOT_TAKEN}
        if "properties" in found:
            required = list(found["properties"]) if is_strict else found["required"]
            found |= {"required": required, "additionalProperties": False}
        return found | ({"type": "string"} if "enum" in found else {})

    return dict(written_out(whole))


def read_answer(reply: str) -> Answer | str:
    """The object that ends a reply, or why there is none."""
    text = reply.rstrip().rstrip("`~").rstrip()
    decoder = json.JSONDecoder()
    for opening in re.finditer(r'\{\s*"', text):
        with suppress(ValueError, RecursionError):
            if decoder.raw_decode(text, opening.start())[1] == len(text):
                break
    else:
        return "it does not end with a JSON object"
    try:
        answer = msgspec.json.decode(text[opening.start() :], type=Answer)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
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
