"""Recognises a usage limit that comes as text, and reads when it ends."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from layered.contracts.units import seconds

_LIMIT = re.compile(
    r"\W{0,3}(?:(?:api )?error:? ?)?(?:you['’]ve (?:hit|reached) your (?:[\w'’-]+ ){0,3}limit"
    r"|you['’]re out of (?:extra )?usage|you have exhausted your (?:daily )?(?:quota|capacity)"
    r"|(?:claude (?:ai )?)?(?:usage|rate|weekly|session|\d+-hour) limit (?:reached|exceeded)"
    r"|(?:429 )?too many requests|quota exceeded"
    r"|您?已达到[^。，]{0,20}(?:上限|限额))(?:\s?[.·∙|:,，。：—-].{0,250}| (?:for|on) .{0,250}|)",
    re.IGNORECASE,
)
_AT = re.compile(
    r"(?:resets?|again)(?: at| on)? "
    r"(?:([a-z]{3})[a-z]* (\d{1,2})(?:st|nd|rd|th)?,?(?: \d{4})?(?: at)? )?"
    r"(\d{1,2})(?::(\d\d))? ?(am|pm)?\b(?: \(([\w/+-]+)\))?",
    re.IGNORECASE,
)
_IN = re.compile(r"(?:resets?|again|retry) (?:in|after) ((?:[\d.]+ ?[a-z]+ ?){1,3})", re.IGNORECASE)
_AT_IN_CHINESE = re.compile(
    r"(?:(?:\d{4} ?年 ?)?(\d{1,2}) ?月 ?(\d{1,2}) ?[日号][ ,，]*)?"
    r"(凌晨|早上|上午|中午|下午|晚上)? ?"
    r"(\d{1,2}) ?[:：点时] ?(\d\d)?"
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


def is_limit_message(text: str) -> bool:
    """Whether the whole of `text` is a notice of a usage limit.

    A mention is not enough: a report may well speak of limits.
    """
    return bool(_LIMIT.fullmatch(text.strip()))


def reset_time(text: str, now: float) -> float | None:
    if stamp := re.search(r"\|(\d{10})\b", text):
        return float(stamp[1])
    if (span := _IN.search(text)) and (wait_s := seconds(span[1])):
        return now + wait_s
    if not (named := _named_time(text)):
        return None
    month, day, hour, minute, am_pm, zone = named
    with suppress(ValueError, KeyError, OSError):
        local_now = datetime.fromtimestamp(now, ZoneInfo(zone) if zone else None)
        hours = int(hour)
        if am_pm:
            hours %= 12
            if am_pm.lower() == "pm":
                hours += 12
        reset = local_now.replace(hour=hours, minute=int(minute or 0), second=0, microsecond=0)
        if month:
            number = int(month) if month.isdecimal() else _MONTHS.index(month.lower()) + 1
            reset = reset.replace(month=number, day=int(day))
        # A time that has only just passed means a reset that is running late, not the next one.
        if reset < local_now - timedelta(minutes=10):
            reset = reset.replace(year=reset.year + 1) if month else reset + timedelta(days=1)
        return reset.timestamp()
    return None


def _named_time(text: str) -> tuple[str, ...] | None:
    """Month, day, hour, minute, am or pm, and zone. A part that is not named is empty."""
    match = _AT.search(text)
    if match and (match[4] or match[5]):  # A bare number is not a time of day.
        return match.groups("")
    if not re.search("[\u4e00-\u9fff]", text) or not (match := _AT_IN_CHINESE.search(text)):
        return None
    month, day, period, hour, minute = match.groups("")
    am_pm = "pm" if period in ("中午", "下午", "晚上") else period and "am"
    zone = re.search(r"[(（]([A-Za-z]+/[\w/+-]+)[)）]", text)
    return month, day, hour, minute, am_pm, zone[1] if zone else ""
