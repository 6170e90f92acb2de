"""Single sentences that the program writes into documents, in the document's language."""

from layered.messages import Language, in_document

PHRASES = {
    # Headings for what a reader keeps
    "id_note": "ID note",
    "preface": "Preface",
    "notes_on": "Notes on {name}",
    "as_first_written": "As first written",
    # Evidence
    "exit": "exit {code}",
    "timed_out": "timed out after {limit}",
    "claimed": "only the report says so",
    "unclaimed": "the report does not claim it",
    "not_run": "not run: the agent did not finish",
    "checks_only": "{passed} of {total} checks passed.",
    "went_green": "{count} tests went from red to green: {names}",
    "went_green.one": "1 test went from red to green: {names}",
    "still_pass": "{count} still pass",
    "still_pass.one": "1 still passes",
    "tests_pass": "{count} tests pass",
    "tests_pass.one": "1 test passes",
    "tests_fail": "{count} tests fail: {names}",
    "tests_fail.one": "1 test fails: {names}",
    "red_already": "{count} tests were red already: {names}",
    "red_already.one": "1 test was red already: {names}",
    "fails_without": "it fails without the change",
    "no_tests": "it ran no test",
    "no_report": "its runner reported before the change, and now ends without a report",
    "project_check": "The whole project: {detail}",
    "whole_change": "The task is wholly done, with no bug and no code that special-cases the tests",
    "test_diff": "The change to the tests",
    # The exam
    "exam": "Exam",
    "exam.columns": "| Requirement | Test | Outcome |\n|---|---|---|",
    "exam.in_prose": "judged by reading, with no test",
    "exam.add_tests": "Add tests from the exam of: {detail}",
    "exam.old_behaviour": "what worked before",
    "exam.passed": "passed",
    "exam.failed": "failed",
    "exam.met": "met, by reading: {detail}",
    "exam.unmet": "not met, by reading: {detail}",
    "exam.not_quoted": "the quote is not in the task's own words",
    "exam.worker_says": "The worker disputes {detail}",
    "exam.examiner_says": "The examiner answers: {detail}",
    "exam_failed": "It failed the exam: {detail}",
    "exam_failed.advice": "layered show {id} has both sides; then accept or redo it",
    "no_exam": (
        "Nobody examines, so done only means that checks passed. With an agent set up, review = "
        '"exam" at the top of layered.toml turns the exam on'
    ),
    "exam.no_finding": "the examiner gave it neither a test nor a finding",
    "exam.still_holds": "still holds",
    "exam.cannot_start": "its test cannot start",
    "exam.flaky": "its test passes at times and fails at others",
    "exam.passes_before": "its test passes on the old code too",
    "exam.fails_before": "it is said to have been true before, but its test fails on the old code",
    "exam.withdrawn": "its test is withdrawn",
    "exam.not_run": "not run",
    "exam.hidden": "(hidden from the worker; see exam.md)",
    "exam.only_old": "its tests only show that what was true before still holds",
    "exam.log": "The examiner's log",
    "not_reviewed": "The exam has settled nothing about this: {detail}",
    "not_reviewed.advice": (
        "layered retry {id} asks the examiner again; or see for yourself, then layered accept {id}"
    ),
    "check_unknown": "It is not known whether {detail} holds: {why}",
    "unknown.broken_suite": (
        "it fails as it did before the work, and does not report each test of a whole run, so it "
        "could hide a new failure"
    ),
    "unknown.broken_suite.advice": (
        "make that check pass, or take it out of `always` under [checks]"
    ),
    "unknown.surroundings": (
        "it passed on the old code earlier in this run, and now fails on that same code, so the "
        "surroundings have changed"
    ),
    "unknown.surroundings.advice": (
        "bring back what the check needs, such as a database or a server"
    ),
    "unknown.other_copy.advice": "install the project with `pip install -e`",
    "unknown.absolute_path.advice": (
        "use relative paths in the check; or work in place, on one lane"
    ),
    "unknown.old_build": (
        "it passes only on a build from before the task, and does not read the changed source"
    ),
    "unknown.old_build.advice": "Put the build among the checks, then layered retry {id}",
    "unknown.edited_tests": (
        "the task edited its tests, and the old ones cannot be run in a scratch tree: {detail}"
    ),
    "unknown.edited_tests.advice": (
        "Read those tests in layered diff {id}, then layered accept {id}"
    ),
    "the_proof": "the proof",
    "told.edited": (
        "The task was edited after the work began:\n{detail}\nTake back what was done for the old "
        "text and is no longer asked. Leave every other change alone: it may be the guardian's."
    ),
    "told.remarks": "These remarks stop nothing. Mend those that you did not intend:",
    "told.no_change": (
        "If all that is asked is there already, add the line `Exception: no-change - why` to your"
        " summary."
    ),
    "told.may_plead": (
        "If the task itself ends the behaviour that those tests cover, keep your change, add no "
        "alias or shim for them, and add the line `Exception: tests-change - why` to your "
        "summary. Otherwise:"
    ),
    "told.put_back": (
        "Put those tests and their set-up back, and make them pass by changing the code. If you "
        "think that a test is wrong, report `partial` and say why instead; the guardian then "
        "decides."
    ),
    "told.sandbox": (
        "The sandbox refused the check an access. Have it use the project's folder or /tmp, or "
        "report `partial`."
    ),
    "told.requirement": "An examiner has tested this requirement: “{detail}”",
    "told.old_behaviour": "An examiner has tested behaviour that worked before the change.",
    "told.fails": "The test {detail} fails.",
    "told.other_fails": "The test {detail} passes, but another of its kind fails.",
    "told.hidden": (
        "You do not have the examiner's files, and each requirement also has a test that you are "
        "not shown. So meet the requirement itself, and not only these inputs."
    ),
    "told.dispute": (
        "If a test expects what was not asked for, or has a mistake of its own, leave the code as"
        " it is, and add the line `Dispute: TEST - why` to your summary, with the status "
        "unchanged. The examiner then looks at it once more."
    ),
    # Remarks
    "remark.stub": "leaves {detail}",
    "remark.unwired": "no code outside the tests calls {detail}",
    "remark.still_used": "removes {detail}, which is still used",
    "remark.gutted": "removes most of the file",
    "remark.silenced": "silences a checker with {detail}",
    "remark.guard": "takes out a guard",
    "remark.emptied": "takes the assertions out of {detail}",
    "remark.no_assertion": "the test {detail} asserts nothing",
    "remark.never_ran": "no check ran the test {detail}",
    "remark.litter": "looks like a scratch file",
    "remark.binary": "is a large binary file",
    "remark.dependency": "adds the dependency {detail}",
    "remark.secret": "the value of a secret, or a private key",
    # Why the proof is unknown
    "unknown.no_git": "the project is not in git",
    "unknown.not_watched": "there is no snapshot from before the change",
    "unknown.absolute_path": (
        "the check names your checkout by its path, so it cannot run elsewhere"
    ),
    "unknown.scratch_timeout": "the check timed out in a scratch tree",
    "unknown.scratch_fails": "a scratch tree cannot run the check: {detail}",
    "unknown.scratch_differs": (
        "a scratch tree fails in another way, so it is not known what was red before; name what "
        "that tree lacks as `copy` under [worktree]"
    ),
    "unknown.other_copy": (
        "the tests import another copy of {detail}: they pass even when the tree's copy is spoiled"
    ),
    "blind": "no evidence, since it passes even when the changed source is spoiled: {detail}",
    "mixed_lines": "Nothing was committed: its lines are mixed with uncommitted ones in {detail}",
    "ignored_changed": "These ignored files changed meanwhile: {detail}",
    "ignored_changed.advice": "layered restore {id} brings back what they held",
    "patched": "It edited installed dependencies, which will not last: {detail}",
    "patched.advice": "Install those packages again, and change the project's own code",
    "needs_a_yes": "Held back, since your tools would run these files by themselves: {detail}",
    "needs_a_yes.advice": "Read them in layered diff {id}; layered accept {id} lets them in",
    "stray_code": "The reply had code that named no file, so it was not applied: {detail}",
    "in_submodule": "Its changes inside a submodule are not committed: {detail}",
    # Why a task is not done, and what to do about it
    "tests_weakened": "The checks pass only because these tests were weakened: {detail}",
    "tests_weakened.advice": (
        "If the tests were wrong, layered accept {id}; otherwise layered retry {id}. If the file "
        "is no test, take it out with ! under [checks] tests"
    ),
    "unproven": "The checks pass without the change too; it needs a test that fails without it",
    "unproven.advice": "If it cannot be tested, layered accept {id}",
    "tests_changed": "Tests changed or removed: {detail}",
    "tests_rewritten": "Tests rewritten: {detail}",
    "tests_skipped": "Tests skipped: {detail}",
    "tests_removed": "Tests removed: {detail}",
    "must_not_land": "This must not land: {detail}",
    "must_not_land.advice": (
        "Take it out, then layered retry {id}; if it is meant, layered accept {id}"
    ),
    "exception_asked": "The worker asks for an exception: {detail}",
    "exception_asked.advice": "layered accept {id} grants it",
    "exception_granted": "The examiner granted an exception: {detail}",
    "exception_refused": "The examiner refused an exception: {detail}",
    "exception_void": "No exception covers a test that was red before: {detail}",
    "not_red": "The task is to write tests that fail, and no check shows a new test that does",
    "owed": "These tests fail as planned, and a later task must make them pass: {detail}",
    "still_owed": "Tests that {id} wrote first are still red: {detail}",
    "owed_tests": "{count} tests that were written first fail: {names}",
    "owed_tests.one": "1 test that was written first fails: {names}",
    "take_out": "Take out: {detail}",
    "take_out.goal": (
        "Take this earlier change out again, with its tests. Keep all the work that came after it."
    ),
    "conflict_marker": "a conflict marker",
    "worlds_value": "an address that layered gave to this task alone",
    "no_longer_ignored": "{detail} (git must go on ignoring these)",
    "flaky": "Flaky, so not counted: {detail}",
    "was_red": "This check was red before the task, and still is: {detail}",
    "review_objected": "The reviewer objects: {detail}",
    "agent_failed": "The agent failed: {detail}",
    "agent_failed.advice": "See layered log {id}",
    "reported_failed": "The report says that the task failed",
    "reported_partial": "The report says that only part is done",
    "check_failed": "A check failed: {detail}",
    "check_failed.advice": "Mend it, then layered retry {id}",
    "in_check": "{cause} (in the check {detail})",
    "agent_says": "The agent says: {detail}",
    "in_attempt": "attempt {number}",
    "other_reports": "Reports of other attempts",
    "review_failed": "The review failed: {detail}",
    "missing_output": "The report lists missing files: {detail}",
    "protected": "Protected files changed: {detail}",
    "protected.advice": "Restore them, or layered accept {id}",
    "no_change": "No file was changed",
    "no_change.advice": "If none was needed, layered accept {id}",
    "not_read_only": "A read-only call changed files: {detail}",
    "tampered": (
        "An earlier task changed the protected {detail}, and these checks ran with that change"
    ),
    "conflict.landing": "It conflicts with what has landed: {detail}",
    "red_merge.landing": "A check fails on the merged tree: {detail}",
    "work_lost.landing": "Its commit {detail} is no longer in the repository",
    "on_branch": "Its work has not landed, and waits on {detail}",
    "earlier_round": "What it did before it was sent back has landed, and stays",
    "on_branch.advice": "See layered diff {id}",
    "wiped": "It wiped uncommitted work that was not its own: {detail}",
    "wiped.advice": "layered restore {id} brings it back; if it was meant, layered accept {id}",
    "outside_link": "These links point out of the project, and cannot land: {detail}",
    "not_redone": (
        "Its change to these files conflicted with landed work, and was not made again: {detail}"
    ),
    "not_redone.advice": "The first version is on its branch that ends in -kept",
    "ignored": "Git ignores these new files, so they do not land: {detail}",
    "ignored_edited": (
        "Git ignores these files, so the task's edits to its copies do not land: {detail}"
    ),
    "unstored": "These files are too large for a snapshot, which only names them: {detail}",
    "submodule": "The submodule {detail} is at a new commit; push that before you push the project",
    "checkout_edited": "The main checkout was edited while the task ran in its worktree: {detail}",
    "landing": "Its checks passed, and it waits to land.",
    "not_committed": "Nothing was committed: without `layered handoff`, its changes are not known",
    "given_up": "The guardian gave the goal up",
    "sandbox_refused": (
        "The sandbox refused an access. To allow it, add under [sandbox] in layered.toml: {detail}"
    ),
    "denied": "Denied: {detail}",
    "invalid_task": "The task is not valid, so it was not run.",
    "unsupported": "The mode {detail} needs a strategist",
    "unsupported.advice": "Use layered run or layered lead",
    "cancelled": "The guardian cancelled this task.",
    "worker_lost": "The worker {detail} was lost",
    "worktree_lost": "Its worktree was removed",
    "worktree_lost.advice": "Run `layered retry {id}`",
    "worker_lost.advice": "Look at that machine, then run `layered retry {id}`",
    "no_verdict": "This task has no verdict yet.",
    "accepted": "Accepted by the guardian",
    "undone": "Undone by the guardian",
    "told": "The guardian adds:",
    "resolve_issue": "Resolve issue {detail}.",
    "from_review": "Address the review: {detail}",
    "from_review.goal": (
        "Do what this review comment asks. If it needs no change, make none, and say why."
    ),
    "from_status": "Fix CI: {detail}",
    "from_status.goal": "Find out why this check fails in CI, and fix the cause.",
    "done_but": "The report says done, and also: “{detail}”",
    "afterword": "After the report",
    "reported_as": "Reported as",
    "high": "high",
    "low": "low",
    # A panel's models
    "model.waiting": "🟡 waiting",
    "model.running": "🟢 running",
    "model.slow": "🟡 slow",
    "model.done": "✅ done",
    "model.timeout": "⏱️ timed out",
    "model.failed": "❌ failed",
    "model.cancelled": "🚫 cancelled",
    "lost.timeout": "{name} timed out",
    "lost.failed": "{name} failed ({detail})",
    "lost.cancelled": "{name} was cancelled",
    "view.backend": "backend",
    "view.frontend": "frontend",
    "degraded": "DEGRADED: {detail}. Missing perspective: {missing}",
    "findings": "Findings of {name}",
    "conflict": "⚡ conflict",
    "from_the_plan": "From the plan: {detail}",
    "carry_out": "Do the work that is still open in {detail}, in its order.",
    "the_plan": "the whole plan; do only this task",
    "unstructured": (
        "{name} did not answer in the form, so its problems are not in this table; read its text"
    ),
    "the_notes": "A note from the guardian",
    "the_task": "The task",
    "the_discussion": "The discussion",
    "absent": "{name} was absent: {detail}",
    "undecided": "No consensus: {detail}. The guardian decides.",
    "stop.": "it has not been concluded",
    "stop.too_few": "fewer than two are present",
    "stop.nobody_moved": "the last round moved nobody",
    "stop.max_rounds": "it has had its last round",
    "option.wait": "Keep waiting",
    "option.cancel": "Cancel {name}",
    "option.cancel-all": "Cancel all",
    "option.use": "Use the degraded result",
    "option.retry": "Try again",
    "option.solo": "Hand it to the default agent",
    "option.fail": "Give up",
    # session-state.md
    "note.examined": "{tested} of {asked} requirements tested",
    "note.broken": "broken by an undo",
    "planner_says": "The planner ends with: {detail}",
    "only_claimed": "Only claimed: {detail}",
    "overruled": "accepted by the guardian, despite: {detail}",
    "note.claimed": "claimed only",
    "note.accepted": "accepted",
    "note.checked": "checked",
    "note.look": "worth a look",
    "note.exception": "An exception was granted: {detail}",
    "note.undo_broke": "This check fails after an undo: {detail}",
    "note.goal_exam": "The goal's own exam: {tested} of {asked} requirements tested",
    "exam.objection": "It failed on an objection: {detail}",
    "exam.not_passed": "Not passed",
    "note.proven": "proven",
    "note.reviewed": "reviewed",
    "no_project_check": (
        "No check covers the whole project, so only the tasks' own checks say whether the goal is"
        " met. Set `always` under [checks]"
    ),
    "goal_still_red": "This check was red before the goal, and still is: {detail}",
    "mark.cancelled": "🚫 cancelled",
    "mark.undone": "↩️ undone",
    "running": "running",
    "merging": "landing",
    "handed_out": "handed out",
    "waiting": "waiting for the guardian",
    "blocked": "is blocked by {detail}",
    "notes": "Notes",
}


def phrase(key: str, language: Language, **values: object) -> str:
    return in_document(PHRASES[key], language).format(**values)


def perspective(name: str, language: Language) -> str:
    return phrase(f"view.{name}", language) if f"view.{name}" in PHRASES else name


def advice(key: str, language: Language, task_id: str) -> str:
    return phrase(f"{key}.advice", language, id=task_id) if f"{key}.advice" in PHRASES else ""
