from datetime import datetime

import pytest

from layered.agents.limits import is_limit_message, reset_time

NOW = datetime.fromisoformat("2026-03-10T12:00:00+00:00").timestamp()
LIMIT = "You've hit your limit · resets 5pm (Europe/Vilnius)"


@pytest.mark.parametrize(
    ("text", "until"),
    [
        (LIMIT, "2026-03-10T15:00:00+00:00"),
        ("You've hit your weekly limit · resets Mar 12, 9:30am (UTC)", "2026-03-12T09:30:00+00:00"),
        ("5-hour limit reached ∙ resets 3am (UTC)", "2026-03-11T03:00:00+00:00"),
        ("Claude AI usage limit reached|1773151200", "2026-03-10T14:00:00+00:00"),
        ("You've hit your usage limit. Try again in 1h 30m.", "2026-03-10T13:30:00+00:00"),
        (
            "您已达到每周使用上限，将于 3月12日 下午 5:30 (Asia/Shanghai) 重置",
            "2026-03-12T09:30:00+00:00",
        ),
        ("Quota exceeded", None),
    ],
)
def test_limit_messages(text, until):
    assert is_limit_message(text)
    assert reset_time(text, NOW) == (until and datetime.fromisoformat(until).timestamp())


@pytest.mark.parametrize(
    "text",
    [f"I handle “{LIMIT}” now.", f"{LIMIT}\nStatus: done", "Rate limit exceeded is now logged"],
)
def test_a_reply_that_speaks_of_a_limit_is_none(text):
    assert not is_limit_message(text)
