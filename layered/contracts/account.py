"""A task's account: what its worker said, and what became of tests, over all attempts and rounds.

A round is the work up to a verdict. The guardian begins the next by sending the task back.
"""

import re

from msgspec import Struct
from msgspec.structs import replace

from layered.contracts import vocabulary
from layered.contracts.markdown.text import clip, shorten
from layered.contracts.models import ExtraSection, Problem, Result, ResultOptions
from layered.contracts.phrases import phrase

_MOST_REPORTS = 40
_MOST_ROWS = 30
_SENTENCE_END = re.compile(r"\.\s|[。\n]|\.$")


class Said(Struct, omit_defaults=True):
    """One report of the worker's."""

    round: int
    attempt: int
    is_done: bool
    is_refuted: bool = False  # Its tests were weakened, or its work failed the exam.
    summary: str = ""
    subject: str = ""  # For the commit.
    problems: list[Problem] = []
    suggestions: list[str] = []


class Account(Struct, omit_defaults=True):
    round: int = 0
    reports: list[Said] = []
    landed: ResultOptions | None = None  # Of the last round that landed, which covers all before.

    def hear(self, attempt: int, report: Result, subject: str) -> None:
        """Note a report. After a crash the same one is judged again, and is noted only once."""
        said = Said(
            self.round,
            attempt,
            report.status == "done",
            False,
            clip(report.summary, 50_000),
            shorten(subject, 200),
            report.problems[:_MOST_ROWS],
            report.suggestions[:_MOST_ROWS],
        )
        if [replace(one, is_refuted=False) for one in self.reports[-1:]] != [said]:
            self.reports = [*self.reports[: _MOST_REPORTS - 1], said]

    def next_round(self, landed: ResultOptions | None = None) -> "Account":
        return Account(self.round + 1, self.reports, landed or self.landed)

    @property
    def _openings(self) -> dict[int, Said]:
        """Each round's first report of finished work. Later ones only tell of repairs."""
        found: dict[int, Said] = {}
        for said in self.reports:
            if said.is_done and said.summary and not said.is_refuted:
                found.setdefault(said.round, said)
        return found

    @property
    def subject(self) -> str:
        """The subject of this round's commit, or "" where the task's title will do."""
        given = [said.subject for said in self.reports if said.round == self.round and said.subject]
        opening = self._openings.get(self.round)
        if given or not opening or not self.landed:
            return given[0] if given else ""
        return shorten(_SENTENCE_END.split(opening.summary)[0], 200)

    def over(self, last: Result) -> Result:
        """The last report, with all that earlier ones said and that it leaves out."""
        if len(self.reports) < 2:
            return last
        told = list(self._openings.values())
        if not self.reports[-1].is_done or self.reports[-1].is_refuted:
            told.insert(0, self.reports[-1])
        whole = replace(last, summary="\n\n".join(dict.fromkeys(said.summary for said in told)))
        whole.problems = [*last.problems, *self._earlier_problems(last)]
        suggestions = (text for said in self.reports for text in said.suggestions)
        whole.suggestions = list(dict.fromkeys(suggestions))
        rest = [
            f"- {phrase('in_attempt', last.language, number=said.attempt)}: "
            + shorten(said.summary, 2000)
            for said in self.reports
            if said.summary not in whole.summary
        ]
        if rest:
            section = ExtraSection(phrase("other_reports", last.language), "\n".join(rest))
            whole.extra = replace(last.extra, sections=[*last.extra.sections, section])
        return whole

    def _earlier_problems(self, last: Result) -> list[Problem]:
        seen = {row.problem for row in last.problems}
        found = []
        for said in self.reports:
            when = phrase("in_attempt", last.language, number=said.attempt)
            new = [row for row in said.problems if row.problem not in seen]
            seen.update(row.problem for row in new)
            found += [replace(row, problem=f"{row.problem} ({when})") for row in new]
        return found

    def add_landed(self, options: ResultOptions) -> None:
        """Add what earlier rounds have landed, since the checks compared only this one."""
        if not (earlier := self.landed):
            return
        has_changed_tests = bool(options.tests_changed)
        stay = [one for one in earlier.remarks if one.file not in options.changed_files]
        options.remarks = [*stay, *options.remarks]
        options.changed_files = sorted({*earlier.changed_files, *options.changed_files})
        options.tests_changed = sorted({*earlier.tests_changed, *options.tests_changed})
        is_only_unproven = options.proof == "unproven" and not options.proof_reason
        if earlier.proof == "proven" and is_only_unproven and not has_changed_tests:
            options.proof = "proven"  # The tests that went green then have passed again.
        options.exception = options.exception or earlier.exception


def high_problems(result: Result) -> list[Problem]:
    return [
        row
        for row in result.problems
        if vocabulary.lookup("values.severity", row.severity) == "high"
    ]


def drop_commands(result: Result) -> None:
    """Take out the advice that names a command of ours, where nobody is to run it."""
    for row in result.problems:
        if re.search(r"\blayered [a-z]", row.advice):
            row.advice = ""
