"""How soon work may start again after a fault that spends no attempt, and how often."""

MOST_RESTARTS = 5  # In a row. After that the guardian is asked.
MOST_CONFLICTS = 5  # That send one task back. They spend no attempt.
_FIRST_DELAY_S = 0.5
_FIRST_PROBE_S = 10
_LONGEST_PROBE_S = 900


def restart_delay_s(faults: int) -> float | None:
    """The wait after so many faults in a row, or None if the work must not start again."""
    if faults > MOST_RESTARTS:
        return None
    if faults <= 1:
        return 0
    return _FIRST_DELAY_S * 2.0 ** (faults - 2)


def rest_until(now: float, named_reset: float | None, earlier_limits: int) -> float:
    """When to call an agent again that hit a usage limit.

    Where the agent names no reset, or the reset did not come, the waits are 10 s, 20 s and so on.
    """
    if named_reset and named_reset > now:
        return named_reset
    return now + min(_FIRST_PROBE_S * 2.0 ** min(earlier_limits, 10), _LONGEST_PROBE_S)
