"""Has a second agent, read-only and in a fresh context, judge the criteria that no command can."""

import re
import unicodedata
from dataclasses import dataclass

from layered.agents.caller import Caller
from layered.agents.protocol import Call
from layered.contracts.markdown.text import shorten
from layered.contracts.templates import Templates
from layered.contracts.wire import Artifact

_FINDING = re.compile(
    r"^\W{0,6}(?:criterion|标准)?\s?(\d{1,4})(?:\s?\([^()\n]{0,200}\))?[^\w\n]{1,12}"
    r"(pass|fail|通过|未通过|不通过)(?:ed|e?s)?\b[* ]{0,3}(?![* ]*(?:/|or\b|\| ?fail))"
    r"[-—–:,.|]*(.*)$",
    re.IGNORECASE | re.MULTILINE,
)


@dataclass(frozen=True, slots=True)
class Finding:
    passed: bool
    evidence: str


def read_findings(text: str, count: int) -> dict[int, Finding]:
    """Read the findings by number, from 1. One that is called both passed and failed fails."""
    found: dict[int, Finding] = {}
    for number, word, evidence in _FINDING.findall(unicodedata.normalize("NFKC", text)):
        finding = Finding(word.lower() in ("pass", "通过"), shorten(evidence, 300))
        if 1 <= int(number) <= count and found.get(int(number), Finding(True, "")).passed:
            found[int(number)] = finding
    return found


def review(
    caller: Caller, templates: Templates, criteria: list[str], **context: object
) -> tuple[dict[str, Finding], str]:
    """Call the reviewer. Returns its findings by criterion, and why any are missing."""
    reviewer = caller.available(caller.settings.reviewer)
    timeout_s = caller.settings.timeout
    assert reviewer
    found: dict[int, Finding] = {}
    problem = ""
    for again in False, True:
        prompt = templates.render("prompts/review", criteria=criteria, again=again, **context)
        reply = caller.call_or_pause(Call(reviewer, "review", prompt, timeout_s, read_only=True))
        name = "review-2.md" if again else "review.md"
        caller.port.emit(Artifact(f"attempts/{caller.environment.attempt}/{name}", reply.text))
        if not reply.failure:
            new = read_findings(reply.text.replace(prompt.strip(), ""), len(criteria))
            found = new | {n: old for n, old in found.items() if n not in new or not old.passed}
        problem = reply.failure.message if reply.failure else f"{reviewer} gave no clear finding"
        if len(found) == len(criteria):
            problem = ""
            break
    return {criteria[number - 1]: finding for number, finding in found.items()}, problem
