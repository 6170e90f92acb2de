"""Codes as people read them. What is stored, and what JSON shows, stays the code."""

from collections.abc import Iterable

from layered.messages import Language, _, spoken_language, translated

# The codes that no `Literal` names. The catalogue has an entry for each of these, and for each
# value of the types in `tests/support/catalogue.py`.
OPTIONS = (
    *("allow", "always", "deny", "approve", "reject", "reply", "confirm", "cancel", "retry"),
    *("stop", "use", "ignore", "restart", "new", "wait", "fail", "check"),
)
REASONS = (
    *("agent_failed", "check_failed", "tests_weakened", "unproven", "wiped", "review_failed"),
    *("review_objected", "not_reviewed", "protected", "not_read_only", "missing_output"),
    *("outside_link", "not_redone", "no_change", "reported_failed", "reported_partial"),
    *("invalid_result", "invalid_task", "unsupported", "conflict", "red_merge", "work_lost"),
    *("change_not_found", "exam_failed", "must_not_land", "not_red", "check_unknown"),
    *("patched", "needs_a_yes"),
)
OTHERS = ("guardian", "executor", "strategist", "met", "open", "ok", "tests_changed")


def word(code: str, language: Language | None = None) -> str:
    return translated(code.replace("_", " "), language or spoken_language())


def either(choices: Iterable[str]) -> str:
    return _(" or ").join(choices)
