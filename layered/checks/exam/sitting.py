"""Takes some work through its exam, from wherever the last sitting ended.

A plain review is an exam with no tests.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import msgspec
from msgspec.structs import replace

from layered.agents.caller import NoAnswer, ask
from layered.checkout.tracking.work import Work
from layered.checks.agent_report import DISPUTE, claims_in, lines_labelled
from layered.checks.change import Change
from layered.checks.diffs import diff_of
from layered.checks.exam import marking, revising, showing
from layered.checks.exam.examiner import Examiner, examiners_for, sealed
from layered.checks.exam.hall import Hall
from layered.checks.exam.marking import Marked
from layered.checks.exam.reply import Answer, read_answer
from layered.checks.exceptions import Plea
from layered.checks.findings import Finding, held, unknown
from layered.checks.policy import MOST_RETURNS
from layered.checks.proof.evidence import Compared
from layered.checks.verdict import judge
from layered.checks.wording import evidence_of, listed
from layered.contracts.exam import SEALED, Marks
from layered.contracts.markdown.text import clip
from layered.contracts.models import Remark, Result
from layered.contracts.phrases import phrase
from layered.contracts.wire import Artifact, Progress
from layered.errors import SetupError
from layered.messages import _
from layered.system.disk import digest

_LONGEST_LOG = 400_000


def sit(change: Change, earlier: Sequence[Finding]) -> list[Finding]:
    """Return the exam's findings. The first holds the paper. Each paid step is kept at once."""
    if not change.policy.examination:
        return []
    sitting, problem = _Sitting(change, earlier), ""
    try:
        sitting.hold()
    except NoAnswer as failure:
        problem = str(failure)
    except SetupError as error:
        problem = error.problem
    found = sitting.findings(problem)
    said = change.caller.environment.clean(showing.progress_line(found))
    change.caller.port.emit(Progress("check", said))
    return found


class _Sitting:
    def __init__(self, change: Change, earlier: Sequence[Finding]) -> None:
        self._change = change
        self._earlier = judge(earlier)
        self._paper = change.paper
        self._log = [change.paper.log]
        self._environment = sealed(change.caller.environment, self._log)
        self._hall = None
        if change.work and change.policy.is_examined:
            self._hall = Hall(self._environment, change.trials.trees, change.work.head)
        self._written: list[str] = []  # By an examiner, in the work's own tree.
        self._names = examiners_for(change.caller.settings, change.worker)
        self._said = [line for line in change.said if not revising.WITHDRAWAL.search(line)]
        self._criteria = list(dict.fromkeys(c.text for c in change.task.criteria if not c.command))
        if change.policy.examination == "whole":
            self._criteria.append(phrase("whole_change", change.task.language))
        self._claims = claims_in(change.report or Result())
        self._known = Marks()  # Of this sitting.

    def _marked(self) -> list[Marked]:
        asked = "\n".join([self._change.text, *self._said, *self._criteria])
        return marking.marked(self._paper, asked, self._criteria)

    def _keep(self, **changes: object) -> None:
        self._paper = replace(self._paper, log=clip("\n".join(self._log), _LONGEST_LOG), **changes)
        self._change.caller.port.emit(Artifact(SEALED, msgspec.json.encode(self._paper).decode()))

    def hold(self) -> None:
        change, paper = self._change, self._paper
        by_the_guardian = revising.WITHDRAWAL.findall("\n".join(change.said))
        self._paper = paper = revising.withdraw(paper, by_the_guardian, paper.rows)
        if paper.round != change.attempts_before:
            self._paper = paper = replace(paper, round=change.attempts_before, returns=())
        if change.work and paper.marks.tree == change.work.result.tree:
            # A test that has flipped on this tree shows nothing by passing now.
            flaky = {k: mark for k, mark in paper.marks.by_test.items() if mark.result == "flaky"}
            self._known = Marks(by_test=flaky)
        basis = digest("\n".join([change.text, *self._said]).encode())
        if paper.basis != basis:
            self._paper = revising.for_new_words(paper, marking.marked(paper))
            self._ask(self._names, basis=basis)
        self._run_tests()
        self._look_again()
        for name in self._from_the_last():
            self._give_back(name)

    def _from_the_last(self) -> list[str]:
        """The examiner who answered last, and those who come later."""
        last = self._paper.examiner
        return self._names[self._names.index(last) :] if last in self._names else self._names

    def _run_tests(self) -> None:
        change = self._change
        if self._hall and change.work and any(row.tests for row in self._paper.rows):
            versions = change.maker.for_command("", (), {})
            # The two trees differ only in the product's code.
            work = Work(versions.new_tests, versions.after, change.work.head)
            self._known = marking.run_tests(self._paper, self._hall, work, self._known)
            self._keep(marks=self._known)

    @property
    def _open_plea(self) -> Plea | None:
        pleas = self._earlier.evidence(Plea)
        return next((plea for plea in pleas if plea.key not in self._paper.rulings), None)

    def _look_again(self) -> None:
        """Ask again about what no test can settle, and once about disputed tests."""
        change, paper = self._change, self._paper
        standings = {one.standing for one in self._marked()}
        is_new_work = paper.seen_work != change.fingerprint
        has_answered = is_new_work or paper.seen_report != digest(self._claims.encode())
        may_dispute = has_answered and "failed" in standings and not paper.disputes
        disputes = lines_labelled(DISPUTE, change.report or Result()) if may_dispute else []
        is_open = has_answered and (paper.objections or "unmet" in standings)
        is_outdated = is_new_work and "met" in standings and "failed" not in standings
        if is_open or is_outdated or disputes or self._open_plea:
            self._paper = replace(paper, rows=tuple(replace(r, met=None) for r in paper.rows))
            self._ask(self._from_the_last(), disputes=tuple(disputes) or paper.disputes)
            self._run_tests()

    def _give_back(self, name: str) -> None:
        """Have an examiner mend what is unknown. Each examiner gets each row once."""
        rows, returns = self._marked(), self._paper.returns
        open_rows = {one.row.quote or "" for one in rows if one.outcome == "unknown"}
        if showing.shows_only_old_behaviour(self._paper, rows):
            open_rows.add("")
        open_rows -= {quote for who, quotes in returns if who == name for quote in quotes}
        if open_rows and len(returns) < MOST_RETURNS:
            with suppress(NoAnswer):  # The rows stay unknown.
                self._ask([name])
            self._keep(returns=(*returns, (name, tuple(sorted(open_rows)))))
            self._run_tests()

    def _ask(self, names: Sequence[str], **changes: object) -> None:
        """Ask the first of these who answers, and keep the answer with `changes` to the paper."""
        name, *others = names
        change, work, paper, plea = self._change, self._change.work, self._paper, self._open_plea
        rows, checks = self._marked(), self._earlier.evidence(Compared)
        prompt_for = partial(
            change.templates.render,
            "prompts/exam",
            change=change,
            said=self._said,
            criteria=self._criteria,
            diff=diff_of(change.checkout.top, [(work.base.tree, work.result.tree)] if work else []),
            claims=self._claims,
            plea=plea,
            paper=paper,
            rows=rows,
            is_first=name not in paper.examiners,
            disputes=changes.get("disputes", ()) if not paper.disputes else (),
            is_only_old=showing.shows_only_old_behaviour(paper, rows),
            evidence={one.after.command: evidence_of(one, "en") for one in checks},
            tests_changed=[test for one in checks for test in one.changed],
            remarks=self._earlier.evidence(Remark),
        )
        examiner = Examiner(name, change, self._hall, self._environment, paper.files, self._written)

        def form(reply: str) -> Answer | str:
            if isinstance(answer := read_answer(reply), str):
                return answer
            if not paper.basis and not any(row.quote for row in answer.requirements):
                return "it quotes no requirement"
            if plea and not answer.exception:
                return "it neither grants nor refuses the exception"
            for row in [] if examiner.can_test else answer.requirements:
                row.tests = None  # It could run nothing.
            return answer

        try:
            answer = ask(partial(examiner.call, prompt_for), form)
        except NoAnswer as failure:
            why = f"{name}: {failure}"
            if not others:
                raise NoAnswer(why) from None
            note = _("{agent} cannot examine, so {other} does: {why}")
            said = note.format(agent=name, other=others[0], why=why)
            change.caller.port.emit(Progress("warning", said))
            self._ask(others, **changes)
            return
        seen = change.fingerprint, digest(self._claims.encode())
        standing = paper.objections if seen == (paper.seen_work, paper.seen_report) else ()
        self._paper = revising.revised(paper, rows, name, answer, examiner.files)
        self._keep(
            objections=tuple(dict.fromkeys([*standing, *answer.objections])),
            rulings=paper.rulings | ({plea.key: answer.exception == "granted"} if plea else {}),
            seen_work=seen[0],
            seen_report=seen[1],
            **changes,
        )

    def findings(self, problem: str) -> list[Finding]:
        change, rows = self._change, self._marked()
        found = [unknown("not_reviewed", problem)]
        if not problem:
            found = showing.findings_of(self._paper, rows, change)
        if written := sorted(set(self._written)):
            found.append(Finding("not_read_only", listed(written, 20), mended_by="guardian"))
        attempt = change.caller.environment.attempt
        self._keep(lost=showing.lost(self._paper, attempt, found))
        return [held(evidence=self._paper), *found]
