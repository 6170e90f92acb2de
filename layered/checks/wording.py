"""Says in words what a check showed."""

import re
from collections.abc import Sequence

from layered.checks.proof.evidence import Compared, Doubt
from layered.contracts.markdown.text import code, shorten
from layered.contracts.models import Language
from layered.contracts.phrases import phrase
from layered.contracts.units import spoken

_MOST_NAMED = 5


def listed(names: Sequence[str], most: int = _MOST_NAMED) -> str:
    rest = f", … +{len(names) - most}" if len(names) > most else ""
    return ", ".join(code(shorten(name, 120)) for name in names[:most]) + rest


def words_of(text: str) -> set[str]:
    """The words of a text, among them the name of each file that it mentions."""
    return {word.rstrip(".") for word in [*re.findall(r"[\w.-]+", text, re.ASCII), *text.split()]}


def _counted(key: str, count: int, language: Language, **values: object) -> str:
    return phrase(f"{key}.one" if count == 1 else key, language, count=count, **values)


def doubt_text(doubt: Doubt, language: Language) -> str:
    return phrase(f"unknown.{doubt.code}", language, detail=doubt.detail).rstrip(": ")


def evidence_of(compared: Compared, language: Language) -> str:
    run, outcomes = compared.after, compared.after.outcomes
    if run.code is None:
        return phrase("timed_out", language, limit=spoken(run.duration_s))
    if run.fault in ("no_tests", "no_report"):
        return phrase(run.fault, language)
    if compared.weakened:
        return phrase("tests_weakened", language, detail=listed(compared.weakened))
    if compared.blind_to:
        return phrase("blind", language, detail=listed(compared.blind_to))
    green = [name for name in compared.went_green if name != run.command]
    said = []
    if green:
        said.append(_counted("went_green", len(green), language, names=listed(green)))
    if outcomes and (red := outcomes.failures):
        key = "red_already" if run.is_excused else "tests_fail"
        key = "owed_tests" if compared.owed else key
        said.append(_counted(key, len(red), language, names=listed(red)))
    elif not outcomes or run.code:
        last = run.last_line.strip("=- ")
        ending = f": {code(shorten(last, 200))}" if last else ""
        said.append(phrase("exit", language, code=run.code) + ending)
    if outcomes and (others := outcomes.passes - len(green)) > 0:
        said.append(_counted("still_pass" if green else "tests_pass", others, language))
    if compared.went_green and not green:
        said.append(phrase("fails_without", language))
    if doubt := compared.obstacle or (None if run.passed else compared.unknown):
        said.append(doubt_text(doubt, language))
    return "; ".join(said)
