"""Has a second agent, read-only and in a fresh context, judge what no command can."""

import re
import unicodedata
from dataclasses import dataclass

from layered.agents.caller import Caller
from layered.agents.protocol import Call
from layered.contracts.markdown.text import shorten
from layered.contracts.replies.cleaning import cleaned
from layered.contracts.templates import Templates
from layered.contracts.wire import Artifact
from layered.messages import _
from layered.settings.schema import Settings

_FINDING = re.compile(
    r"^\W{0,6}(?:criterion|标准)?\s?(\d{1,4})(?:\s?\([^()\n]{0,200}\))?[^\w\n]{1,12}"
    r"(pass|fail|通过|未通过|不通过)(?:ed|e?s)?\b[* ]{0,3}(?![* ]*(?:/|or\b|\| ?fail))"
    r"[-—–:,.|]*(.*)$",
    re.IGNORECASE | re.MULTILINE,
)
_OBJECTION = re.compile(r"\W*(?:\d+\W+)?(?:objection|异议)s?[\s\d*]*:[* ]*(.*)", re.IGNORECASE)
_NONE = re.compile(r"(none|no objections?|nothing|n/a|无|没有)\b.*|\W*", re.IGNORECASE)
# Reviewers also object in their own words.
_IN_OWN_WORDS = re.compile(
    r"\b(is|are|was|were) not (met|satisfied|respected)\b|\bconstraint\b.*\b(is|was) violated"
    r"|\bfix(ed)?( \w+)? before (merg|land)|\bdo not merge\b|合[并入]前.*修|约束.*(?<![没有未])违反"
    r"|(约束|要求).*(未|没有|不)满足",
    re.IGNORECASE,
)
_DENIED = re.compile(
    r"\b(no|nothing|none)\b(?!t)[^.,;]*\b(violated|before|not)\b|无需|不需", re.IGNORECASE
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


def _has_findings(text: str) -> bool:
    return bool(read_findings(text, 1))


def read_objections(text: str, count: int) -> list[str]:
    """What the reviewer holds against the work, other than a criterion that fails."""
    found = []
    for line in unicodedata.normalize("NFKC", text).split("\n"):
        finding = _FINDING.match(line)
        has_failed = bool(finding and finding[2].lower() not in ("pass", "通过"))
        if finding and has_failed:
            found += [] if 1 <= int(finding[1]) <= count else [finding[3]]
        elif objection := _OBJECTION.match(line):
            found += [] if _NONE.fullmatch(objection[1]) else [objection[1]]
        elif not finding and _IN_OWN_WORDS.search(line) and not _DENIED.search(line):
            found.append(line.strip(" -*"))
    return [shorten(objection, 400) for objection in found[:10]]


@dataclass(slots=True)
class Review:
    findings: dict[str, Finding]  # By criterion.
    objections: list[str]
    problem: str  # Why any finding is missing.


def reviewer_for(settings: Settings, worker: str | None, *, always: bool) -> str | None:
    """For a review of every change, another model than the worker's where there is one."""
    if not always or (settings.reviewer and settings.reviewer != worker):
        return settings.reviewer

    def model_of(name: str | None) -> object:
        agent = settings.agents.get(name or "")
        return agent and (agent.kind, agent.command, agent.model, agent.base_url)

    others = (
        name
        for name, agent in settings.agents.items()
        if agent.kind != "remote" and model_of(name) != model_of(worker)
    )
    return next(others, settings.reviewer or worker or settings.default_agent)


def review(
    caller: Caller, templates: Templates, agent: str, criteria: list[str], **context: object
) -> Review:
    reviewer = caller.available(agent)
    timeout_s = caller.settings.timeout
    assert reviewer
    found: dict[int, Finding] = {}
    objections: list[str] = []
    problem = ""
    for again in False, True:
        prompt = templates.render("prompts/review", criteria=criteria, again=again, **context)
        prompt = caller.environment.clean(prompt)
        call = Call(reviewer, "review", prompt, timeout_s, read_only=True, is_answer=_has_findings)
        reply = caller.call_or_pause(call)
        name = "review-2.md" if again else "review.md"
        caller.port.emit(Artifact(f"attempts/{caller.environment.attempt}/{name}", reply.text))
        if not reply.failure:
            said = cleaned(reply.text.replace(prompt.strip(), ""))
            new = read_findings(said, len(criteria))
            found = new | {n: old for n, old in found.items() if n not in new or not old.passed}
            objections += read_objections(said, len(criteria))
        problem = (
            reply.failure.message
            if reply.failure
            else _("{reviewer} gave no clear finding", reviewer=reviewer)
        )
        if len(found) == len(criteria):
            problem = ""
            break
    findings = {criteria[number - 1]: finding for number, finding in found.items()}
    return Review(findings, list(dict.fromkeys(objections)), problem)
