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
_OBJECTION = re.compile(
    r"\W*(?:\d+\W+)?(?:objection|异议)s?[\s\d*]*(?::[* ]*(.*)|$)", re.IGNORECASE
)
_NONE = re.compile(r"\W*(none|no objections?|n/a|无|没有|无异议|没有异议)", re.IGNORECASE)
_ITEM = re.compile(r"\s*(?:[-*•]|\d+[.)])\s+(.+)")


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


def _says_none(text: str) -> bool | None:
    """Whether an objection's text says that there is none. None if it only begins by saying so."""
    if not (found := _NONE.match(text)):
        return False
    rest = text[found.end() :]
    if not re.search(r"\w", rest):
        return True
    return False if re.match(r" ?\w", rest) and " " not in found[1] else None


def read_objections(text: str, count: int) -> list[str] | None:
    """What the reviewer holds against the work, other than a criterion that fails.

    Returns None if it objects to nothing, but has a line that is not in the form. Such a line may
    be a refusal, and prose is not guessed at.
    """
    found: list[str] = []
    is_clear = True
    is_in_a_list = False
    lines = unicodedata.normalize("NFKC", text).split("\n")
    for line in (line for line in lines if re.search(r"\w", line) and not line.startswith("```")):
        said = None
        if is_in_a_list and (item := _ITEM.match(line)) and not _FINDING.match(line):
            said = item[1]
        elif finding := _FINDING.match(line):
            has_failed = finding[2].lower() not in ("pass", "通过")
            found += [finding[3]] if has_failed and not 1 <= int(finding[1]) <= count else []
        elif objection := _OBJECTION.match(line):
            said = objection[1] if re.search(r"\w", objection[1] or "") else None
            is_in_a_list = said is None
        else:
            is_clear = is_clear and bool(_says_none(line))
        if said is not None:
            says_none = _says_none(said)
            is_clear = is_clear and says_none is not None
            found += [said] if says_none is False else []
    return [shorten(objection, 400) for objection in found[:10]] if found or is_clear else None


@dataclass(slots=True)
class Review:
    findings: dict[str, Finding]  # By criterion.
    objections: list[str]
    problem: str  # Why any finding is missing.


def other_models(settings: Settings, worker: str | None) -> list[str]:
    """The agents whose model is not the worker's. Those under `escalate` cost too much."""

    def model_of(name: str | None) -> object:
        agent = settings.agents.get(name or "")
        return agent and (agent.kind, agent.command, agent.model, agent.base_url)

    return [
        name
        for name, agent in settings.agents.items()
        if agent.kind != "remote" and name not in settings.escalate
        if model_of(name) != model_of(worker)
    ]


def reviewer_for(settings: Settings, worker: str | None, *, always: bool) -> str | None:
    """For a review of every change, another model than the worker's where there is one."""
    if not always or (settings.reviewer and settings.reviewer != worker):
        return settings.reviewer
    own = settings.reviewer or worker or settings.default_agent
    return next(iter(other_models(settings, worker)), own)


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
        objected = None
        if not reply.failure:
            said = cleaned(reply.text.replace(prompt.strip(), ""))
            new = read_findings(said, len(criteria))
            found = new | {n: old for n, old in found.items() if n not in new or not old.passed}
            objected = read_objections(said, len(criteria))
            objections += objected or []
        problem = (
            reply.failure.message
            if reply.failure
            else _("{reviewer} gave no clear finding", reviewer=reviewer)
        )
        is_refused = objections or not all(finding.passed for finding in found.values())
        if is_refused or (len(found) == len(criteria) and objected is not None):
            problem = ""
            break
    findings = {criteria[number - 1]: finding for number, finding in found.items()}
    return Review(findings, list(dict.fromkeys(objections)), problem)
