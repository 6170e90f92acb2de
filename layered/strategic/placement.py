"""Which task goes to which lane, and whether it gets a worktree. The decisions are pure."""

from collections.abc import Callable, Iterable, Iterator

from layered.settings.schema import Settings
from layered.state import budget
from layered.state.entries import Entry
from layered.state.ledger import Ledger


def placements(
    ledger: Ledger,
    settings: Settings,
    ready: Iterable[Entry],
    usable_lanes: list[int],
    clock: Callable[[], float],
) -> Iterator[tuple[Entry, int]]:
    """Pair ready tasks with free lanes, in order.

    The caller dispatches each pair before it takes the next, so the budget sees every start.
    """
    free = [lane for lane in usable_lanes if not ledger.lane(lane).task]
    # Under `--confirm` a question stands for a lane, or the guardian would face the whole queue.
    confirming = sum(request.kind == "confirm" for request in ledger.requests.values())
    tasks = iter(ready)
    while len(free) > confirming and (entry := next(tasks, None)):
        is_new = not entry.began_seq and entry.mode != "checks"
        if is_new and budget.exhausted(ledger, settings, clock(), new_task=True):
            return
        lane = entry.home if entry.home in free else free[0]
        free.remove(lane)
        yield entry, lane


def needs_worktree(
    entry: Entry, is_parallel: bool, *, is_remote: bool = False, has_executor: bool = True
) -> bool:
    """Whether a task must work in a worktree. A task stays where its attempts began.

    With no executor a chat or a script may answer, and those work in place.
    """
    if entry.base:
        return True
    if entry.answered or not has_executor:
        return False
    if is_remote:
        return True
    builds_in_place = entry.is_redo and entry.attempt > entry.undone_attempts
    return is_parallel and not has_begun(entry) and not builds_in_place


def has_begun(entry: Entry) -> bool:
    return bool(entry.began_seq and entry.attempt > entry.attempts_before)
