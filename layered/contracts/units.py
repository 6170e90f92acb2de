"""Durations and IDs, as people write them."""

import re
import unicodedata

from layered.messages import N_, _

_SECONDS = {
    **dict.fromkeys(("ms", "毫秒"), 0.001),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds", "秒"), 1.0),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes", "分", "分钟"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours", "小时"), 3600.0),
    **dict.fromkeys(("d", "day", "days", "天"), 86400.0),
}
_PART = re.compile(r"(\d{1,9}(?:\.\d{1,9})?) ?([^\W\d]+) ?")
_SAFE_ID = re.compile(r"[^\W_](?:[\w.-]{0,58}[^\W_])?")


def seconds(text: str) -> float | None:
    """`90s`, `1h30m` or `5 分钟` in seconds. A bare number has no unit, so it gives None."""
    text = unicodedata.normalize("NFKC", text).strip().lower()
    parts = _PART.findall(text)
    if not parts or _PART.sub("", text) or any(unit not in _SECONDS for __, unit in parts):
        return None
    return sum(float(number) * _SECONDS[unit] for number, unit in parts)


def clock(duration_s: float) -> str:
    """A duration as the protocol's HH:MM."""
    hours, minutes = divmod(round(duration_s / 60), 60)
    return f"{hours:02}:{minutes:02}"


def spoken(duration_s: float) -> str:
    """A duration for a person: `0.4s`, `45s`, `3m05s`, `2h10m`."""
    if duration_s < 10:
        return f"{round(duration_s, 1):g}s"
    minutes, rest = divmod(round(duration_s), 60)
    if minutes < 60:
        return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"
    return f"{minutes // 60}h{minutes % 60:02}m"


def is_safe_id(text: str) -> bool:
    """Whether `text` can name a task's folder."""
    return bool(_SAFE_ID.fullmatch(text)) and ".." not in text


def pattern_problem(pattern: str) -> str | None:
    """Return the reason why a `protect` pattern would protect nothing, or None if it is sound."""
    if re.search(r"\{[^{}]*,|^[^{]*\}", pattern) or re.search(r"\{[^}]*$", pattern):
        return _("{pattern!r} has braces, which patterns do not expand", pattern=pattern)
    from pathspec import GitIgnoreSpec

    try:
        spec = GitIgnoreSpec.from_lines([pattern])
    except (ValueError, re.error):
        return _("{pattern!r} is not a pattern", pattern=pattern)
    is_void = ".." in pattern.split("/") or all(part.include is None for part in spec.patterns)
    return _("{pattern!r} matches nothing in the project", pattern=pattern) if is_void else None


PATTERN_FIX = N_('write each as in .gitignore, such as "tests/" or "**/conftest.py"')
