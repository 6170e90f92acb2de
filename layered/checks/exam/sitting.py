"""Takes some work through its exam, from wherever the last sitting ended."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import msgspec

from layered.agents.caller import Caller
from layered.checkout.checkout import Checkout
from layered.checkout.tracking.work import Work
from layered.checks.diffs import diff_of
from layered.checks.exam import marking
from layered.checks.exam.examiner import Examiner, NoAnswer, sealed
from layered.checks.exam.hall import Hall
from layered.checks.exam.reply import Answer, plain
from layered.checks.exam.showing import failures, headline
from layered.checks.pleas import Plea
from layered.contracts.exam import SEALED, Exam, Requirement
from layered.contracts.markdown.text import shorten
from layered.contracts.phrases import phrase
from layered.contracts.templates import Templates
from layered.contracts.wire import Artifact, Progress
from layered.errors import SetupError
from layered.messages import spoken_language
from layered.system.disk import digest

if TYPE_CHECKING:
    from layered.checkout.worktrees.scratch import ScratchTrees


@dataclass(frozen=True, kw_only=True)
class Subject:
    """The work of a task or a goal, and what was asked of it."""

    text: str
    said: Sequence[str]  # By the guardian, since. These words count as the task's own.
    checkout: Checkout
    work: Work | None  # None where git did not see it.
    fingerprint: str  # It changes when the work does.
    commands: Sequence[str]
    worker: str | None
    claims: str
    disputes: Sequence[str]
    context: Mapping[str, object]  # More for the prompt.
    may_test: bool = True
    plea: Plea | None = None

    @property
    def asked(self) -> str:
        return "\n".join([self.text, *self.said])


def sit(
    caller: Caller, templates: Templates, trees: "ScratchTrees", subject: Subject, earlier: Exam
) -> Exam:
    """Return the exam as it stands after this sitting. Each paid step is kept at once."""
    basis = digest(subject.asked.encode())
    exam = earlier if earlier.basis == basis else Exam(basis)
    exam.problem = ""
    sitting = _Sitting(caller, templates, trees, subject, exam)
    try:
        sitting.hold()
    except NoAnswer as failure:
        exam.problem = str(failure)
    except SetupError as error:
        exam.problem = error.problem
    finally:
        sitting.keep()
    return exam


class _Sitting:
    def __init__(
        self,
        caller: Caller,
        templates: Templates,
        trees: "ScratchTrees",
        subject: Subject,
        exam: Exam,
    ) -> None:
        self._port = caller.port
        self._subject = subject
        self._exam = exam
        self._hall = None
        if work := subject.work:
            environment = sealed(caller.environment, exam)
            self._hall = Hall(environment, subject.checkout, trees, work, subject.commands)
        self._examiner = Examiner(caller, exam, subject.worker, self._hall, subject.may_test)
        self._prompt = partial(
            templates.render,
            "prompts/exam",
            exam=exam,
            subject=subject,
            diff=diff_of(subject.checkout.top, work),
            examples=self._hall.examples if self._hall else [],
            problem="",
            previous="",
            disputes=[],
            **subject.context,
        )

    def keep(self) -> None:
        self._port.emit(Artifact(SEALED, msgspec.json.encode(self._exam).decode()))

    def hold(self) -> None:
        exam, subject = self._exam, self._subject
        if not exam.requirements:
            self._set()
        if not exam.is_vetted:
            self._vet()
        elif self._hall and subject.work:
            marking.mark(exam, self._hall, subject.work)
        self._follow_up()
        language = spoken_language()
        said = f"✓ {phrase('exam', language)}: {headline(exam, language)}"
        if exam.has_failed:
            said = "✗ " + phrase(
                "exam_failed", language, detail="; ".join(failures(exam, language))
            )
        self._port.emit(Progress("check", shorten(said, 600)))

    @property
    def _open_plea(self) -> Plea | None:
        plea = self._subject.plea
        return plea if plea and plea.key not in self._exam.rulings else None

    def _ask(self, *, needs_rows: bool = False, **values: object) -> tuple[Answer, dict[str, str]]:
        """Ask the examiner, who also rules on an exception that is still open."""
        plea = self._open_plea
        prompt_for = partial(self._prompt, plea=plea, **values)
        answer, files = self._examiner.ask(
            prompt_for, needs_rows=needs_rows, needs_ruling=bool(plea)
        )
        if plea:
            self._exam.rulings[plea.key] = answer.exception == "granted"
        return answer, files

    def _rows_in(self, answer: Answer) -> list[Requirement]:
        can_test = self._examiner.can_test
        return [row.as_requirement(can_test=can_test) for row in answer.requirements]

    def _has_looked(self) -> None:
        self._exam.seen_work = self._subject.fingerprint
        self._exam.seen_report = digest(self._subject.claims.encode())
        self.keep()

    def _set(self) -> None:
        exam = self._exam
        answer, exam.files = self._ask(step="set", needs_rows=True)
        exam.requirements, exam.objections = self._rows_in(answer), answer.objections
        self._has_looked()

    def _vet(self) -> None:
        """Settle which rows count. Those that do not go back once."""
        exam, subject = self._exam, self._subject
        marking.vet(exam, subject.asked, self._hall, subject.work)
        if exam.rows("untested") and not exam.was_returned:
            with suppress(NoAnswer):  # The rows are then shown as untested.
                answer, files = self._ask(step="mend")
                exam.files |= files
                exam.requirements = _mended(exam.requirements, self._rows_in(answer))
                exam.objections = list(dict.fromkeys([*exam.objections, *answer.objections]))
            exam.was_returned = True
            self.keep()
            marking.vet(exam, subject.asked, self._hall, subject.work)
        exam.is_vetted = True

    def _follow_up(self) -> None:
        """Ask again about what no test can settle, and once about disputed tests."""
        exam, subject = self._exam, self._subject
        disputes = subject.disputes if exam.rows("failed") and not exam.disputes else []
        is_new_work = exam.seen_work != subject.fingerprint
        has_answered = is_new_work or exam.seen_report != digest(subject.claims.encode())
        is_open = bool(exam.objections or exam.rows("unmet")) and has_answered
        is_outdated = bool(exam.rows("met")) and is_new_work and not exam.rows("failed")
        if not (is_open or is_outdated or (disputes and has_answered) or self._open_plea):
            return
        answer, __ = self._ask(step="again", disputes=disputes)
        found = {plain(row.quote or ""): row for row in self._rows_in(answer)}
        for row in exam.rows("met", "unmet"):
            if (new := found.get(plain(row.quote or ""))) and new.met is not None:
                row.met, row.seen = new.met, new.seen
        exam.objections = answer.objections
        if disputes:
            exam.disputes = list(disputes)
            for row in exam.rows("failed"):
                row.seen = found.get(plain(row.quote or ""), row).seen
            marking.withdraw(exam, answer.withdrawn)
        self._has_looked()


def _mended(old: list[Requirement], new: list[Requirement]) -> list[Requirement]:
    """Keep the rows that counted. The others stay only if no new row takes their place."""
    counting = [row for row in old if not row.fault]

    def key(row: Requirement) -> object:
        return plain(row.quote) if row.quote else tuple(row.tests)

    added = [row for row in new if key(row) not in map(key, counting)]
    return [*counting, *(added or [row for row in old if row.fault])]
