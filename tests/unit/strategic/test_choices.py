import pytest

from layered.contracts.wire import OpenChoice
from layered.errors import LayeredError
from layered.state.ledger import Ledger
from layered.strategic.planning.choices import decided
from layered.strategic.planning.proposals import read_proposal

QUESTIONS = [OpenChoice("Who?", ["admins", "all"]), OpenChoice("How?", ["csv", "json", "xml"])]
ASSUMED = ["Who? → admins", "How? → csv", "UTC"]
TASK = "# Task: a\n## Goal\nDo it.\nQuestion: is it the task's own?\n\nGoals: open"


@pytest.mark.parametrize(
    ("text", "confirmed", "differs"),
    [
        ("", ASSUMED, False),
        ("1a 2a", ASSUMED, False),
        ("2c", ["Who? → admins", "How? → xml"], True),
        ("1B，2 b", ["Who? → all", "How? → json"], True),
        ("1b, use local time", ["Who? → all", "use local time"], True),
        ("1b use local time", ["Who? → all", "use local time"], True),
        ("2b 用本地时间", ["How? → json", "用本地时间"], True),
        ("keep 2 a day", ["keep 2 a day"], True),
        ("draw it in 3d", ["draw it in 3d"], True),
    ],
)
def test_an_answer_picks_options_or_is_a_note(text, confirmed, differs):
    line = decided(QUESTIONS, ASSUMED, text)
    assert (line.confirmed, line.differs) == (confirmed, differs)


@pytest.mark.parametrize("text", ["1c", "3a"])
def test_an_option_that_is_not_there_is_refused(text):
    with pytest.raises(LayeredError, match="no such option"):
        decided(QUESTIONS, ASSUMED, text)


@pytest.mark.parametrize(
    ("above", "assumed"),
    [
        ("", []),
        ("Question: Who?\nOption: admins\nOption: all\nAssumption: UTC", ["Who? → admins", "UTC"]),
        ("**问题**：谁？\n- 选项：管理员\n- 选项：所有人\n\n- 假设：UTC", ["谁？ → 管理员", "UTC"]),
        ("Question: Who?\nOption: admins", None),
        ("Question: Who?\nOption: admins\nOption: all\n" * 4, None),
    ],
)
def test_questions_stand_above_the_tasks(above, assumed):
    proposal = read_proposal(f"{above}\n\n{TASK}", Ledger(), "", [])
    assert (None if proposal.problems else proposal.assumed) == assumed
    assert len(proposal.tasks) == 1
