"""What a chat wants, where its reply holds neither a task nor a report."""

import pytest

from layered.contracts.replies import intents


@pytest.mark.parametrize(
    ("reply", "files"),
    [
        ("Please show me m.py and README.md.", ["m.py", "README.md"]),
        ("请把m.py贴给我，还有 src/gone.py", ["m.py", "src/gone.py"]),
        ("Can I see m.py? I want to call json.loads there.", ["m.py"]),
        ("请问 m.py 里的 x 应该改成 2 还是 3？", []),
        ("Before I start: should README.md change too?", []),
    ],
)
def test_files_go_only_to_a_chat_that_asks_to_see_them(reply, files):
    assert intents.files_asked_for(reply, ["README.md", "m.py"]) == files


@pytest.mark.parametrize(
    ("reply", "is_met"),
    [
        ("三项改进都已完成，目标已经达成", True),
        ("The goal is met.", True),
        ("The goal is not met yet.", False),
        ("目标尚未达成。", False),
        ("Is the goal met?", False),
    ],
)
def test_the_end_of_a_goal(reply, is_met):
    assert intents.says_the_goal_is_met(reply) == is_met
