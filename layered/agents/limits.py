"""Recognises a usage limit that comes as text, and reads when it ends."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from layered.contracts.units import seconds

_LIMIT = re.compile(
    r"\W{0,3}(?:(?:api )?error:? ?)?(?:you['’]ve (?:hit|reached) your (?:[\w-]+ ){0,2}limit"
    r"|you['’]re out of (?:extra )?usage|you have exhausted your (?:daily )?(?:quota|capacity)"
    r"|(?:claude (?:ai )?)?(?:usage|rate|weekly|session|\d+-hour) limit (?:reached|exceeded)"
    r"|(?:429 )?too many requests|quota exceeded)(?:\s?[.·∙|:,—-].{0,250}| (?:for|on) .{0,250}|)",
    re.IGNORECASE,
)
_AT = re.compile(
    r"(?:resets?|again)(?: at| on)? "
    r"(?:([a-z]{3})[a-z]* (\d{1,2})(?:st|nd|rd|th)?,?(?: \d{4})?(?: at)? )?"
    r"(\d{1,2})(?::(\d\d))? ?(am|pm)?\b(?: \(([\w/+-]+)\))?",
    re.IGNORECASE,
)
_IN = re.compile(r"(?:resets?|again|retry) (?:in|after) ((?:[\d.]+ ?[a-z]+ ?){1,3})", re.IGNORECASE)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


def is_limit_message(text: str) -> bool:
    """Only a reply that is nothing else: a report may well speak of limits."""
    return bool(_LIMIT.fullmatch(text.strip()))


def reset_time(text: str, now: float) -> float | None:
    if stamp := re.search(r"\|(\d{10})\b", text):
        return float(stamp[1])
    if (span := _IN.search(text)) and (wait_s := seconds(span[1])):
        return now + wait_s
    if not (match := _AT.search(text)) or not (match[4] or match[5]):
        return None
    month, day, hour, minute, half, zone = match.groups()
    with suppress(ValueError, KeyError, OSError):
        here = datetime.fromtimestamp(now, ZoneInfo(zone) if zone else None)
        hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour)
        then = here.replace(hour=hours, minute=int(minute or 0), second=0, microsecond=0)
        if month:
            then = then.replace(month=_MONTHS.index(month.lower()) + 1, day=int(day))
        if then < here - timedelta(minutes=10):  # Just past, it is a reset that is running late.
            then = then.replace(year=then.year + 1) if month else then + timedelta(days=1)
        return then.timestamp()
    return None
