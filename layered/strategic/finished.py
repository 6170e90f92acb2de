"""An ended task as every view draws it: the planner's brief, the report and the pull request."""

from dataclasses import dataclass

from layered.checks.agent_report import without_pleas
from layered.checks.wording import listed
from layered.contracts.account import high_problems
from layered.contracts.models import Result
from layered.contracts.phrases import phrase
from layered.messages import Language
from layered.state.entries import Entry
from layered.store import findings
from layered.store.workspace import Workspace
from layered.strategic.session_state.state_view import mark


@dataclass(frozen=True, slots=True)
class Finished:
    entry: Entry
    mark: str
    result: Result
    language: Language

    @property
    def summary(self) -> str:
        """What the worker says of its work, without its argument with layered."""
        return without_pleas(self.result.summary)

    @property
    def commits(self) -> list[str]:
        return [after[:10] for _before, after in self.entry.landings]

    @property
    def exam(self) -> str:
        """The exam's headline and its table."""
        heading = phrase("exam", self.result.language)
        texts = (one.text for one in self.result.extra.sections if one.heading == heading)
        return "\n\n".join(next(texts, "").split("\n\n")[:2])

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
        if options.tests_changed:
            found.append(phrase("tests_changed", language, detail=listed(options.tests_changed)))
        if options.claimed:
            found.append(phrase("only_claimed", language, detail="; ".join(options.claimed[:5])))
        return list(filter(None, [*found, options.proof_reason, *map(str, options.remarks)]))


def finished(ws: Workspace, entry: Entry) -> Finished:
    return Finished(entry, mark(entry, ws.language), findings.result_of(ws, entry.id), ws.language)
