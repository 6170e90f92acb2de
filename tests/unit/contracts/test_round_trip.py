"""For any text in any field, render then parse gives the same normalised values."""

import os

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from layered import parse, render
from layered.contracts import models as m

TRICKY = [
    *[
        "\n",
        "\n\n",
        "\r\n",
        "\r",
        " ",
        "    ",
        "\t",
        "\u3000",
        "\u2028",
        "\ufeff",
        "\0",
        "\x1b[31m",
    ],
    *["# ", "## ", "### ", "#", "＃", "## Goal", "## 完成标准", "### Summary", "# Task result: x"],
    *["|", "\\|", "\\", "｜", "| a | b |", "|---|---|", "---", "===", "***", "-", "—", "...", ":"],
    *["`", "``", "```", "~~~", "```verbatim", "`$ rm x`", "$ ", "~~", "**", "__", "*", "："],
    *["{{ x }}", "{% raw %}", "{#", "<!--", "-->", "<x>", "&#8203;", "<<<<<<< HEAD", "> "],
    *["Status: done", "- **状态**: ✅ 完成", "**Goal**", "Acceptance criteria:", "Status", "Type"],
    *["- ", "1. ", "1、", "[x] ", "[ ]", "None", "无", "TODO", "T-1: ", "[#a]", "(x)", "实施", "a"],
]
text = st.lists(st.sampled_from(TRICKY) | st.text(max_size=4), max_size=5).map("".join)
language = st.sampled_from(["zh", "en"])
safe_id = st.sampled_from(["T-20260101-01", "T-P1-02", "fix_login", "任务7", "BACK-5.1", "None"])
number = st.none() | st.integers(1, 10**6)


def some(strategy):
    return st.lists(strategy, max_size=2)


def rows(model, count):
    return some(st.builds(model, *[text] * count))


extra = st.builds(m.Extra, st.dictionaries(text, text, max_size=2), rows(m.ExtraSection, 2))
criterion = st.builds(m.Criterion, text, st.booleans()) | st.builds(
    m.Criterion, text.filter(lambda t: "$" not in t), st.booleans(), text
)
tasks = st.builds(
    m.Task,
    language=language,
    title=text,
    id=st.none() | safe_id | text,
    type=st.sampled_from([None, *m.TYPES]) | text,
    priority=st.sampled_from([None, *m.PRIORITIES]),
    background=text,
    goal=text,
    inputs=rows(m.Input, 2),
    constraints=some(text),
    criteria=some(criterion),
    options=st.builds(
        m.TaskOptions,
        agent=text,
        agents=some(text),
        mode=st.sampled_from([None, *m.MODES]),
        after=some(safe_id),
        timeout=st.sampled_from([None, "90s", "1h30m"]),
        attempts=number,
        protect=some(text),
        draft=st.booleans(),
        dispatch=number,
    ),
    extra=extra,
)
results = st.builds(
    m.Result,
    language=language,
    title=text,
    id=st.none() | safe_id,
    status=st.sampled_from([None, "done", "partial", "failed"]),
    time=text,
    summary=text,
    outputs=rows(m.Output, 3),
    problems=rows(m.Problem, 3),
    suggestions=some(text),
    verification=some(
        st.builds(
            m.Verification,
            text,
            st.sampled_from(["checked", "reviewed", "claimed", "failed"]),
            text,
        )
    ),
    options=st.builds(
        m.ResultOptions,
        attempt=number,
        reason=text,
        cost_usd=st.none() | st.floats(0, 100),
        sessions=st.dictionaries(text, text, max_size=2),
        owed=some(text),
        requirements=number,
    ),
    extra=extra,
)
states = st.builds(
    m.State,
    language=language,
    updated=text,
    goals=some(st.builds(m.Goal, text, st.booleans())),
    completed=rows(m.Completed, 4),
    current=rows(m.Current, 3),
    queue=some(st.builds(m.Queued, st.none() | safe_id, text)),
    blockers=some(text),
    options=st.builds(m.StateOptions, number),
    extra=extra,
)
seeded = settings(
    max_examples=int(os.environ.get("EXAMPLES", 150)),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


@seeded
@given(tasks)
def test_task(task):
    assert parse(render(task)).document == task


@seeded
@given(results)
def test_result(result):
    assert parse(render(result)).document == result


@seeded
@given(states)
def test_state(state):
    assert parse(render(state)).document == state


@seeded
@given(st.lists(text, max_size=12).map("\n".join), st.sampled_from(["task", "result", "state"]))
def test_whatever_is_read_can_be_written(markdown, kind):
    document = parse(markdown, kind).document
    assert parse(render(document)).document == document
