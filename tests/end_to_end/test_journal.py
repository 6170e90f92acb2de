"""The journal under real commands."""

import shutil


def test_ids_grow_past_99_and_are_never_reused(project):
    first = project.add()
    project("add", "--file", "-", input=f"# Task: x\nID: {first[:-2]}99\n")
    project("cancel", f"{first[:-2]}99")
    shutil.rmtree(project.ws / "tasks" / f"{first[:-2]}99")

    assert project.add() == f"{first[:-2]}100"


def test_a_torn_last_line_is_trimmed_before_the_next(project):
    first = project.add()
    with (project.ws / "journal.jsonl").open("a") as journal:
        journal.write('{"type":"settled","seq":99,"ta')

    assert project.states() == {first: "queued"}
    second = project.add()
    assert [line["task"] for line in project.journal("added")] == [first, second]


def test_a_damaged_line_and_a_newer_format_are_named(project):
    project.add()
    text = project.read("journal.jsonl")
    (project.ws / "journal.jsonl").write_text(text + "garbage\n")
    assert f"journal.jsonl:{text.count(chr(10)) + 1}: error" in project("list", code=2).stderr

    (project.ws / "journal.jsonl").write_text(text.replace('"format":4', '"format":99'))
    assert "upgrade layered" in project("list", code=2).stderr
