"""What people type in place of the template's forms."""

import pytest

from layered.contracts.patch import Patch
from layered.contracts.plans.checks import is_check
from layered.contracts.reader import parse_result, parse_task
from layered.contracts.readers.commands import loose_commands

HEAD = "# Task: Pad\n## Goal\nFive cents show as 05.\n"


@pytest.mark.parametrize(
    ("text", "commands"),
    [
        ("## Criteria\n- [ ] `python3 -m unittest`", ["python3 -m unittest"]),
        ("## Criteria\n- [ ] the tests pass -> python3 -m unittest", ["python3 -m unittest"]),
        ("## Criteria\n- [ ] go test ./... is green", ["go test ./..."]),
        ("## Criteria\n- run 'pytest -q'", ["pytest -q"]),
        ("## Criteria\n- it works (npm test)", ["npm test"]),
        ("## Criteria\n- fine\n```sh\ncd web  # here\nnpm test\n```", ["cd web && npm test"]),
        ("## Criteria\n```\n$ pytest\n3 passed\n```", ["pytest"]),
        ("## 完成标准\n- 运行pytest -q全部通过", ["pytest -q"]),
        ("Check: python3 -m unittest", ["python3 -m unittest"]),
        ("Check: mytool verify", ["mytool verify"]),
        ("## Criteria\n- sort works offline", []),
        ("**验证**：`make test`", ["make test"]),
        ("## How to test\n```\ncargo test\n```", ["cargo test"]),
        ("## Criteria\n- [ ] `npm publish`", ["npm publish"]),
        ("## Criteria\n- [ ] make sure that it works", []),
        ("## Criteria\n- [ ] pytest tests cover the new branch", []),
        ("## Criteria\n- [ ] `pytest -q` fails before the fix", []),
        ("## Criteria\n- [ ] ~~`pytest -q`~~", []),
        ("## Criteria\n```python\npytest.main()\n```", []),
        ("Check: sort order is stable", []),
        ("Run `python3 -m unittest` to check.", ["python3 -m unittest"]),
        ("AC:\n* cargo test passes", ["cargo test"]),
        ("This should pass afterwards:\n\n```bash\nnpm run lint\n```", ["npm run lint"]),
        ("## 怎么测\n```\nmvn test\n```", ["mvn test"]),
        ("Don't run `npm test`, the tests are slow.", []),
        ("Some tests of `pytest` are red.\n## Criteria\n- `$ pytest a.py`", []),
        ("It was built with `make build`.", []),
    ],
)
def test_a_command_that_is_meant_as_a_check(text, commands):
    found = loose_commands(Patch(f"{HEAD}{text}\n".encode(), "task").reading.outline)
    assert [one.command for one in found if one.is_meant] == commands


@pytest.mark.parametrize(
    ("text", "commands"),
    [
        ("It is finished once `npx vitest run` is happy.", ["npx vitest run"]),
        ("`pytest a.py` fails on main.", ["pytest a.py"]),
        ("`pytest a.py` fails on main.\n## Criteria\n- `$ true`", []),
        ("Set up `pytest` for the tests.", []),
    ],
)
def test_a_command_in_passing_is_a_question_if_nothing_else_checks(text, commands):
    found = loose_commands(Patch(f"{HEAD}{text}\n".encode(), "task").reading.outline)
    assert [(one.command, one.is_meant) for one in found] == [(one, False) for one in commands]


@pytest.mark.parametrize(
    ("command", "is_one"),
    [
        ("cd web && npm test", True),
        ("pytest -k 'a;b' | tail -3", True),
        ("./ci.sh && ruff check .", True),
        ("npm test && npm publish", False),
        ("pytest; rm -r build", False),
        ("pytest $(rm -r build)", False),
        ("cd web", False),
    ],
)
def test_only_what_checks_in_every_step_is_taken_unasked(command, is_one):
    assert is_check(command, ["./ci.sh"]) == is_one


@pytest.mark.parametrize(
    ("text", "is_draft"),
    [
        ("# Task: Pad\nStatus: draft\n## Goal\nx", True),
        ("---\nstatus: WIP\n---\n# Task: Pad", True),
        ("# 任务: 补零\n- **状态**：草稿（还在想）", True),
        ("# Task: Pad\n## Criteria\n- [ ] fine\n\nStatus: not ready", True),
        ("# Task: [WIP] Pad", True),
        ("# Task: Pad\nStatus: ready", False),
        ("# Task: Draft the notes\nType: draft", False),
        ("# Task: Posts\n## Goal\nA new post shows\nStatus: draft\nuntil it is sent.", False),
    ],
)
def test_a_task_that_says_it_is_not_ready(text, is_draft):
    assert parse_task(text).valid("t").is_draft == is_draft


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("- [ ] a\n\nThis should take an hour.", 1),
        ("- a\n- b\n\n祝顺利！", 2),
        ("- [ ] a\n\n**Possible follow-ups:**\n- CI\n- docs", 1),
        ("- a\n\n---\n- CI", 1),
        ("- [ ] a\n\nIt is fast.\n\n- [ ] b", 3),
        ("Server:\n- a\n\nClient:\n- b", 2),
        ("It pads.\n\nIt is fast.", 2),
    ],
)
def test_a_remark_below_the_criteria_is_none_of_them(text, count):
    assert len(parse_task(f"{HEAD}## Criteria\n{text}\n").document.criteria) == count


@pytest.mark.parametrize(
    ("said", "status"),
    [
        ("done. I have not run the tests.", "done"),
        ("Done, but I couldn't run the test suite", "done"),
        ("done (not tested)", "done"),
        ("done; the tests were not run", "done"),
        ("完成（但我没有运行测试）", "done"),
        ("完成，测试还没跑", "done"),
        ("done. I have not run the migration.", None),
        ("done, but the tests do not pass", None),
        ("done. I have not run the tests, and the docs are not written.", None),
        ("完成，但测试未通过", None),
    ],
)
def test_tests_that_were_not_run_leave_the_status(said, status):
    assert parse_result(f"Status: {said}").document.status == status
