import pytest

from layered import Result
from layered.checks.agent_report import listed_paths, read_report
from layered.contracts.models import Output


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        ("Status: done", "done"),
        ("状态: 完成", "done"),
        ("**状态：**✅ 已完成", "done"),
        ("Fixed the parser.\n\n**Status:** done.", "done"),
        ("## What I did\nA lot.\n\n## Status\n⚠️ partial", "partial"),
        ("Status: failed — no database\nReason: it is down", "failed"),
        ("Status: done\n\nThe server now answers\nStatus: 404", "done"),
        (
            "My report:\n```markdown\n# Task result: x\n- **Task ID**: T-1\n- **Status**: done\n```",
            "done",
        ),
        (
            "I will not write:\n```\n# Task result: x\n- **Task ID**: T-1\n- **Status**: done\n```",
            None,
        ),
        ("Status: done\n\nOn second thought.\n\nStatus: failed", None),
        ("Status: done, except for the tests", None),
        ("Status: ✅ not done", None),
        ("Done! All tests pass ✅", None),
    ],
)
def test_the_status_of_a_reply(reply, status):
    assert getattr(read_report(reply, "T-1", 1), "status", None) == status


@pytest.mark.parametrize(
    ("location", "paths"),
    [
        ("`src/a.py:12-30`", ["src/a.py"]),
        ("[a](docs/a%20b.md#top), [c](c.md)", ["docs/a b.md", "c.md"]),
        ("a.py, tests/", ["a.py", "tests/"]),
        ("tests/test_a.py::test_b", ["tests/test_a.py"]),
        ("a.py (new)", ["a.py"]),
        ("https://example.com/a.html", []),
        ("this reply", []),
        ("N/A", []),
        ("`parse_date()`", []),
        ("v1.2", []),
    ],
)
def test_the_files_that_a_report_lists(location, paths):
    assert listed_paths(Result(outputs=[Output("x", location)])) == paths
