"""Looks words up in vocabulary.toml, forgiving how they were typed."""

import re
import tomllib
import unicodedata
from functools import cache, reduce
from operator import getitem
from pathlib import Path
from typing import Any

from layered.contracts.markdown.text import LITERAL
from layered.contracts.models import Language, Status

MARKS: dict[Status, str] = {"done": "✅", "partial": "⚠️", "failed": "❌"}

_NUMBERING = re.compile(r"^\W*(?:\d+(?:\.\d+)*|[一二三四五六七八九十]+[、.)]|[ivx]+[.)])")
_ASIDE = re.compile(r"\([^()]*\)\W*$")
_NOT_WORD = re.compile(r"[\W_]+")
_ANGLED = re.compile(r"<(?![a-z]+://|/|!|\w+@)[^<>]+>")
_CJK = re.compile("[\u4e00-\u9fff]")
_GROUPS = ("sections", "fields", "columns", "values")
_LONGEST_NAME = 80
_NO_PROBLEM = re.compile(
    r"(i |we )?(found |saw |see )?no (\w+ ){0,2}(problems?|issues?|concerns?|bugs?|findings?)"
    r"( (were |was )?(found|identified|detected|seen|encountered|observed|noticed))?"
    r"( (in|with|from|during|while) ((?!\b(but|except|apart|other than)\b)[^,;]){1,60})?"
    r"|[^，；但]{0,20}((?:未|没有?)(?:发现|遇到)|没有|暂无|无)(明显|任何|其他|严重|安全)*的?问题",
    re.IGNORECASE,
)


@cache
def _data() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("vocabulary.toml").read_text("utf-8"))


def fold(text: str) -> str:
    """Only the letters and digits of `text`, in one case and width."""
    return _NOT_WORD.sub("", unicodedata.normalize("NFKC", text).casefold())


@cache
def table(name: str) -> dict[str, list[str]]:
    """One table of the vocabulary, such as `sections.task`: its words by key."""
    return reduce(getitem, name.split("."), _data())


@cache
def _index(name: str) -> dict[str, str]:
    return {fold(word): key for key, words in table(name).items() for word in words}


def exact(name: str, text: str) -> str | None:
    """Return the key under which the table `name` lists the whole of `text`."""
    if len(text) > _LONGEST_NAME or text.startswith(LITERAL):
        return None
    return _index(name).get(fold(text))


def lookup(name: str, text: str) -> str | None:
    """Like `exact`, for a heading or label: numbering and a closing aside are passed over."""
    if len(text) > _LONGEST_NAME or text.startswith(LITERAL):
        return None
    text = _NUMBERING.sub("", unicodedata.normalize("NFKC", text).casefold())
    return exact(name, text) or exact(name, _ASIDE.sub("", text))


def label(name: str, key: str, language: Language) -> str:
    """Return the word that the template uses for `key`. A table lists Chinese, then English."""
    words = table(name)[key]
    return words[1] if language == "en" else words[0]


@cache
def all_words() -> frozenset[str]:
    """Every word that the reader understands in full, folded."""
    names = ["titles"] + [f"{group}.{name}" for group in _GROUPS for name in _data()[group]]
    return frozenset(word for name in names for word in _index(name))


@cache
def listed(name: str) -> frozenset[str]:
    """One plain list of the vocabulary, such as `programs`."""
    return frozenset(word.casefold() for word in _data()[name])


def is_nothing(text: str) -> bool:
    """Whether `text` says "none", perhaps with a remark after a dash."""
    bare = re.split(r" [—–] |——", text[:200], maxsplit=1)[0].strip("*_.。()（） ")
    return text.casefold() in listed("nothing") or bare.casefold() in listed("nothing")


def is_no_problem(text: str) -> bool:
    """Whether a finding only says that there is none, as in "No major issues found in auth.py"."""
    bare = text[:200].strip("*_.。()（）✅✔\ufe0f ")
    return is_nothing(text) or bool(_NO_PROBLEM.fullmatch(bare))


def is_placeholder(text: str) -> bool:
    return text.casefold() in listed("placeholders") or bool(_ANGLED.fullmatch(text))


def language_of(text: str) -> Language:
    return "zh" if _CJK.search(text) else "en"
