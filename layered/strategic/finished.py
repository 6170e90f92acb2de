"""An ended task as every view draws it. No view works out a story of its own."""

import re

from layered.checks.agent_report import ASSUMPTION, COMMIT, DISPUTE, lines_labelled
from layered.checks.wording import listed
from layered.contracts.account import high_problems
from layered.contracts.markdown.text import code
from layered.contracts.phrases import phrase
from layered.dispatch.memo import Memo
from layered.state.entries import Entry
from layered.store import findings, records
from layered.store.workspace import Workspace, record_path
from layered.strategic.session_state.state_view import mark

_FOR_LAYERED = re.compile(
    rf"(?im)^[^\w\n]*(?:{DISPUTE}|{COMMIT}|exception|例外|status|状态)[* `]*[:：].*\n?"
)


class Finished:
    def __init__(self, ws: Workspace, entry: Entry) -> None:
        self.entry = entry
        self.language = ws.language
        self.mark = mark(entry, ws.language)
        self.result = findings.result_of(ws, entry.id)
        self.agent = self.result.options.finished_by or agent_of(ws, entry)
        self.broken = ws.ledger.broken.get(entry.id, [])  # Its checks that fail since an undo.
        self.evidence = evidence_of(ws, entry)

    @property
    def summary(self) -> str:
        """What the worker says of its work, without its argument with layered."""
        return _FOR_LAYERED.sub("", self.result.summary).strip()

    @property
    def assumptions(self) -> list[str]:
        """What its worker decided, until the guardian has kept the work."""
        is_open = self.entry.status in ("done", "partial") and not self.entry.is_kept
        return lines_labelled(ASSUMPTION, self.result) if is_open else []

    @property
    def commits(self) -> list[str]:
        return [after[:10] for _before, after in self.entry.landings]

    @property
    def exam(self) -> str:
        heading = phrase("exam", self.result.language)
        return next((one.text for one in self.result.extra.sections if one.heading == heading), "")

    @property
    def concerns(self) -> list[str]:
        """Why the task is worth a look, beyond what its mark says."""
        entry, options, language = self.entry, self.result.options, self.language
        if entry.status != "done":
            found = [entry.output, phrase("earlier_round", language) if entry.has_landed else ""]
        elif entry.grounds.assurance == "accepted":
            found = [phrase("overruled", language, detail=entry.output)]
        else:
            found = [row.problem for row in high_problems(self.result)]
        if entry.status not in ("done", "partial", "failed"):
            return list(filter(None, found))
        found += [phrase("note.undo_broke", language, detail=code(one)) for one in self.broken]
        if options.exception:
            found.append(phrase("note.exception", language, detail=options.exception))
        if options.owed:
            found.append(phrase("owed", language, detail=listed(options.owed)))
        if options.tests_changed:
            found.append(phrase("tests_changed", language, detail=listed(options.tests_changed)))
        if options.claimed:
            found.append(phrase("only_claimed", language, detail="; ".join(options.claimed[:5])))
        return list(filter(None, [*found, options.proof_reason, *map(str, options.remarks)]))


def agent_of(ws: Workspace, entry: Entry) -> str | None:
    """The agent that has a task, or had it last. After an escalation, that is not the first."""
    first = entry.agent or ws.settings.default_agent
    in_turn = [first, *(name for name in ws.settings.escalate if name != first)]
    return in_turn[: records.remembered(ws, entry.id, "memo.json", Memo).takeovers + 1][-1]


def evidence_of(ws: Workspace, entry: Entry) -> dict[str, dict[str, str]]:
    """By name and side, the paths in the record of what the checks saved last."""
    found: dict[str, dict[str, str]] = {}
    for folder in (f"attempts/{number}/evidence" for number in range(entry.attempt, 0, -1)):
        for file in sorted(ws.disk.names(record_path(entry.id, folder))):
            side, __, name = file.partition("-")
            found.setdefault(name, {})[side] = f"{folder}/{file}"
        if found:
            break
    return found
