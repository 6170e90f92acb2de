"""Sorts whatever an agent's CLI or server says of a failure, by one table."""

import re
import time
from dataclasses import dataclass

from layered.agents.limits import reset_time
from layered.agents.protocol import Failure, FailureKind
from layered.messages import N_, _


@dataclass(frozen=True, slots=True)
class Cause:
    kind: FailureKind
    summary: str
    fix: str = ""
    codes: str = ""  # The names that Claude, Codex and ACP have for it.
    words: str = "$^"
    statuses: tuple[int, ...] = ()


CAUSES = (
    Cause(
        "unavailable",
        N_("its account has no credit, or is at its spend limit"),
        N_("add credit or raise that limit"),
        "billing_error insufficient_quota projectSpendLimitExceeded apiKeySpendLimitExceeded "
        "organizationSpendLimitExceeded",
        r"credit balance is too low|spend(ing)? limit|specified (api|workspace api) usage limits"
        r"|insufficient[ _](balance|credits?|quota)|余额不足",
        (402,),
    ),
    Cause(
        "unavailable",
        N_("its key or login was refused"),
        N_("log in to {program} again, or correct its API key"),
        "authentication_failed unauthorized",
        r"API_KEY_INVALID",
        (401, 403),
    ),
    Cause(
        "unavailable",
        N_("its model was not found"),
        N_("check its account, and the `model` in the settings"),
        "modelNotFound model_not_found",
        r"model_not_found|model.{0,80}(does not exist|not found|not supported)|unknown model",
        (404,),
    ),
    Cause(
        "dead_end",
        N_("its conversation is too long"),
        codes="prompt_too_long contextWindowExceeded max_tokens",
        words=r"prompt is too long|context[ _](length|window)|input token count.{0,40}exceeds",
        statuses=(413,),
    ),
    Cause("dead_end", N_("its model refused to go on"), codes="refusal max_turn_requests"),
    Cause(
        "limit",
        N_("it hit a rate or usage limit"),
        N_("wait for the reset"),
        "usage_limit_reached rate_limit usageLimitExceeded rateLimitExceeded",
        statuses=(429,),
    ),
    Cause("error", N_("its reply was too long"), codes="max_output_tokens"),
    Cause(
        "outage",
        N_("its model is overloaded or out of reach"),
        codes="overloaded_error connection_failed serverOverloaded internalServerError "
        "flexUnavailable policyCapacityUnavailable responseStreamDisconnected "
        "httpConnectionFailed responseStreamConnectionFailed",
        words=r"\boverloaded\b|fetch failed|connection error|cannot connect to api"
        r"|\bE(CONNREFUSED|CONNRESET|NOTFOUND|TIMEDOUT|AI_AGAIN|NETUNREACH)\b",
        statuses=(408, *range(500, 600)),
    ),
)
# These say no more than a status does.
_VAGUE = re.compile(r"rate_limit|responseStream\w+|httpConnectionFailed")
# Another lane has refreshed the same login. Codex gives this the code of a refusal.
RACE = re.compile(r"another Claude Code process is refreshing|refresh token was already used")


def classify(program: str, message: str, status: object = None, *codes: str) -> Failure:
    """The failure that a message, an HTTP status and a CLI's own codes stand for."""
    if RACE.search(message):
        return Failure("outage", message)
    named = {code for code in codes if not (status and _VAGUE.fullmatch(code))}
    ways = (
        (cause for cause in CAUSES if named.intersection(cause.codes.split())),
        # A spent account may come with the status of a rate limit.
        (cause for cause in CAUSES[:1] if re.search(cause.words, message, re.IGNORECASE)),
        (cause for cause in CAUSES if status in cause.statuses),
        (cause for cause in CAUSES if re.search(cause.words, message, re.IGNORECASE)),
    )
    cause = next((found for way in ways for found in way), None)
    if cause in (None, CAUSES[0]) and reset_time(message, time.time()):
        return Failure("limit", message)
    if not cause:
        return Failure("error", message)
    shown = f" ({status})" if status else ""
    text = f"{_(cause.summary)}{shown}: {message}".rstrip(": ")
    return Failure(cause.kind, text, _(cause.fix, program=program))


def status_in(text: str) -> int | None:
    """An HTTP status that an agent gives only as part of a sentence."""
    found = re.search(r"(?<![\w.:/-])(4(?:0[12348]|13|29)|5[02]\d)(?![\w.]\w)\b", text)
    if found:
        return int(found[1])
    return 401 if re.search(r"unauthori[sz]ed|(invalid|incorrect) api.key", text, re.I) else None
