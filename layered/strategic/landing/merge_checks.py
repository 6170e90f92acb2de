"""Which checks a merged tree must pass, and running those that it has not passed yet."""

from collections.abc import Callable
from dataclasses import dataclass

from layered.checkout.worktrees.worktree import Worktree
from layered.checks.commands import Check, run_checks
from layered.checks.turns import Turns
from layered.contracts.wire import Port
from layered.environment import CommandRun
from layered.state.entries import Entry
from layered.state.ledger import Ledger
from layered.store import records, requests
from layered.store.workspace import Workspace
from layered.system.process import Supervisor

_TREES_REMEMBERED = 64
_MOST_TASKS_REMEMBERED = 2000


@dataclass(frozen=True, slots=True)
class Due:
    """A command that must pass, and the task that it belongs to."""

    command: str
    owner: Entry
    is_the_projects: bool = False  # Then it only must not get worse.

    @property
    def key(self) -> tuple[str, str]:
        """Equal for checks that need only run once. One that names its task is that task's own."""
        return self.command, self.owner.id if "LAYERED_" in self.command else ""


def landed_since(ledger: Ledger, seq: int) -> list[Entry]:
    ended = ledger.last_ended()
    if ended and ended[0].settled_seq > seq:
        ended = list(ledger.ended.values())
    return [entry for entry in ended if entry.landed and entry.settled_seq > seq]


class MergeChecks:
    def __init__(self, ws: Workspace, supervisor: Supervisor, at_once: int) -> None:
        self._ws = ws
        self._supervisor = supervisor
        self._at_once = at_once
        self._commands: dict[tuple[str, str], list[str]] = {}
        self._passed: dict[str, set[tuple[str, str]]] = {}  # By tree.

    def _of(self, entry: Entry) -> list[Due]:
        key = entry.id, entry.digest
        if len(self._commands) > _MOST_TASKS_REMEMBERED:
            self._commands.clear()
        if key not in self._commands:
            self._commands[key] = records.read(self._ws, entry.id).commands
        own = self._commands[key]
        always = [command for command in self._ws.settings.checks.always if command not in own]
        return [Due(command, entry, command in always) for command in [*own, *always]]

    def due(self, batch: list[Entry], tree_id: str) -> list[Due]:
        """The batch's checks, and those of what landed since it began: it may break one of them."""
        with self._ws.commit(exclusive=False) as ledger:
            beside = landed_since(ledger, min(entry.base_seq for entry in batch))
        passed = set(self._passed.get(tree_id, ()))
        for entry in batch:
            if entry.verdict and entry.verdict.checked_tree == tree_id:
                passed.update(due.key for due in self._of(entry))
        found: dict[tuple[str, str], Due] = {}
        for entry in [*batch, *(entry for entry in beside if entry.assurance != "accepted")]:
            for due in self._of(entry):
                earlier = found.setdefault(due.key, due)
                if earlier.is_the_projects and not due.is_the_projects and entry in batch:
                    found[due.key] = due
        return [due for key, due in found.items() if key not in passed]

    def first_failure(
        self,
        due: list[Due],
        tree: Worktree,
        tree_id: str,
        ports: dict[str, Port],
        start_afresh: Callable[[], None],
    ) -> tuple[Due, CommandRun] | None:
        """Run checks side by side in `tree`. `ports` are those of the tasks that are landing."""
        ws = self._ws
        first_id, first_port = next(iter(ports.items()))
        with ws.commit(exclusive=False):
            answers = requests.answers(ws, ws.entry(first_id))
        checks = []
        for one in due:
            port = ports.get(one.owner.id, first_port)
            environment = tree.environment(
                ws.settings, port, self._supervisor, one.owner.id, one.owner.attempt
            )
            checks.append(Check(one.command, environment, answers))
        runs = run_checks(
            checks,
            "landing",
            Turns(tree.repository),
            at_once=self._at_once,
            start_afresh=start_afresh,
            may_ask=len(ports) == 1,  # In a batch it is not known whose change is to blame.
        )
        passed = self._passed.setdefault(tree_id, set())
        passed.update(one.key for one, run in zip(due, runs, strict=False) if run.passed)
        if len(self._passed) > _TREES_REMEMBERED:
            del self._passed[next(iter(self._passed))]
        return None if runs[-1].passed else (due[len(runs) - 1], runs[-1])
