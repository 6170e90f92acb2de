"""A workspace of format 3 that was stopped in the middle of a failed exam opens and finishes."""

from tests.released.workspace import IN_AN_EXAM, unpack
from tests.support import exams
from tests.support.server import Server


def test_its_tests_get_commands_and_still_fail_the_work(bare):
    ids = unpack(bare, IN_AN_EXAM)
    done, stopped = ids["Add triple(n), which gives thrice n"], ids[exams.TITLE]
    assert bare.states() == {done: "done", stopped: "queued"}
    work = exams.in_turn("works", "true", exams.HONEST) + "echo Status: done"
    (bare.notes / "a.sh").write_text(work)
    (bare.notes / "b.sh").write_text(exams.says(exams.answer(exams.ROW)))

    bare("run")

    assert exams.roles(bare).endswith("work exam work")
    assert bare.result(stopped)["options"]["attempt"] == 3
    assert "1 of 1 requirements tested" in bare("show", stopped).stdout
    Server(bare).start()(f"/tasks/{done}/exam-tests", {})
    assert (bare.root / "tests/test_exam_more.py").exists()
