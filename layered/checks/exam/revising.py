"""Works an examiner's answer into the paper. These are pure functions."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import msgspec
from msgspec.structs import replace

from layered.checks.exam.marking import Marked
from layered.checks.exam.reply import Answer, plain
from layered.contracts.exam import File, Paper, Row, Test
from layered.system.disk import digest

WITHDRAWAL = re.compile(r"(?im)(?:^|: )(?:withdraw|撤回)[:：] *(.+)")


def withdraw(paper: Paper, names: Sequence[str], rows: Sequence[Row]) -> Paper:
    wanted = set(map(plain, names))
    keys = (row.key_of(test) for row in rows for test in row.tests if plain(test.name) in wanted)
    return replace(paper, withdrawn=paper.withdrawn.union(keys))


def for_new_words(paper: Paper, last: Sequence[Marked]) -> Paper:
    """What stays of a paper when the task's words change: the rows with a test that failed."""
    failed = [
        one.row for one in last if any(m.result in ("failed", "flaky") for m in one.marks.values())
    ]
    return replace(paper, basis="", examiners=(), rows=tuple(failed), objections=(), rulings={})


def revised(
    paper: Paper, last: Sequence[Marked], examiner: str, answer: Answer, files: Mapping[str, File]
) -> Paper:
    """Put the answer's rows in the place of those that were open. The others keep their tests."""
    is_first = examiner not in paper.examiners
    sheet = digest(msgspec.json.encode(files, order="sorted"))
    paper = withdraw(paper, answer.withdrawn, [one.row for one in last if one.outcome != "held"])
    offered = _with_unique_names([row.as_row(sheet) for row in answer.requirements])
    rows, used = [], []
    for one in (one for one in last if one.row in paper.rows):
        same = [row for row in offered if _is_about(row, one.row)]
        is_open = one.outcome == "unknown" or not paper.in_force(one.row)
        if is_open:
            used += same
            rows += _heirs(one, same, paper, may_claim=is_first)
        else:
            seen = next((row.seen for row in same if row.seen), one.row.seen)
            rows.append(replace(one.row, seen=seen))
    known = {_identity(row) for row in rows} if paper.basis else set()
    rows += [row for row in offered if row not in used and _identity(row) not in known]
    changes_behaviour = answer.changes_behaviour if is_first else paper.changes_behaviour
    in_use = {row.sheet for row in rows}
    sheets = {name: some for name, some in paper.sheets.items() if name in in_use - {sheet}}
    return replace(
        paper,
        examiners=(*(name for name in paper.examiners if name != examiner), examiner),
        rows=tuple(dict.fromkeys(rows)),
        sheets=sheets | {sheet: dict(files)},
        changes_behaviour=changes_behaviour is not False,
    )


def _identity(row: Row) -> object:
    return plain(row.quote) if row.quote else row.tests


def _with_unique_names(rows: list[Row]) -> list[Row]:
    """A test is withdrawn by its name, so a name that comes again gets a number."""
    seen: Counter[str] = Counter()

    def named(test: Test) -> Test:
        seen[test.name] += 1
        return Test(f"{test.name} ({seen[test.name]})", test.run) if seen[test.name] > 1 else test

    return [replace(row, tests=tuple(map(named, row.tests))) for row in rows]


def _is_about(new: Row, old: Row) -> bool:
    shares_a_command = any(one.run == other.run for one in new.tests for other in old.tests)
    return shares_a_command or _identity(new) == _identity(old)


def _heirs(old: Marked, offered: list[Row], paper: Paper, *, may_claim: bool) -> list[Row]:
    """The rows that replace an open one. A test that showed nothing needs another test.

    Only an examiner's first reply may say that a row was true before. Later, that would be an easy
    way out of a test that proves nothing.
    """
    row = old.row
    if old.marks and old.standing not in ("failed", "not_quoted"):
        offered = [new for new in offered if new.tests]
    if row.tests and not row.is_old and not may_claim:
        offered = [replace(new, true_before="") for new in offered]
    ever_failed = frozenset[str]().union(*paper.lost.values())
    again = {test.run for new in offered for test in new.tests}
    for test in (test for test in paper.in_force(row) if test.run not in again):
        if test in old.failing or row.key_of(test) in ever_failed:  # It stays until withdrawn.
            return [row, *offered]
    is_dropped = row.quote is None or old.standing == "not_quoted"
    return offered or ([] if is_dropped else [row])
