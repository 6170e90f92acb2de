"""Looks up what the standing needs beyond the journal: locks, hand saves and git."""

from contextlib import suppress

from layered.app.guardian.review import needs_a_look, short_of
from layered.app.views.gathered import has_work_to_propose, waiting_tip
from layered.app.views.standing import Standing, Step, Surroundings, assumptions, caveats, standing
from layered.contracts.phrases import phrase
from layered.errors import InvalidError
from layered.messages import Language, _, spoken_language
from layered.state.entries import Goal
from layered.store.backup import LAST_STATE
from layered.store.workspace import RESULT, STATE, TASK, Workspace, shown, slot
from layered.system.disk import File


def standing_of(ws: Workspace, short: int | None = None, to_review: int | None = None) -> Standing:
    """Where a count is not given, the recent tasks are counted, so history costs nothing."""
    ledger, goal = ws.ledger, ws.ledger.goals.get("")
    recent = [entry for entry in ledger.last_ended() if not entry.hidden]
    short = len(short_of(ws)) if short is None else short
    if to_review is None:
        to_review = sum(needs_a_look(ws, entry) for entry in recent)
    has_strategist = ws.control.strategist_lock().is_held()
    tip = None if ledger.under_way() else waiting_tip(ws)
    around = Surroundings(
        has_strategist,
        tip.integration if tip else None,
        short,
        to_review,
        ws.control.run_command(),
        _step_in_a_lane(ws, has_strategist=has_strategist),
        _has_new_save(ws),
        shown(ws.root),
        not ledger.under_way() and has_work_to_propose(ws),
        [*assumptions(goal), *doubts_of(ws, goal, spoken_language())],
    )
    return standing(ledger, ws.settings, around)


def doubts_of(ws: Workspace, goal: Goal | None, language: Language) -> list[str]:
    found = caveats(goal, language)
    if goal and not ws.settings.checks.of_the_project:
        found.append(phrase("no_project_check", language))
    if ws.ledger.owed:
        from layered.strategic import debts  # `status` does without the checks, if it can.

        found += debts.told(ws.ledger, language)
    for entry in ws.ledger.last_ended():
        if entry.grounds.has_exception and entry.status == "done" and not entry.is_kept:
            found.append(phrase("note.exception", language, detail=f"{entry.id} {entry.title}"))
    return found


def _step_in_a_lane(ws: Workspace, *, has_strategist: bool) -> Step | None:
    ledger, served = ws.ledger, ws.control.served_lanes()
    for number, lane in sorted(ledger.lanes.items()):
        if lane.task and number in served:
            return Step("pause", f"layered log {lane.task} -f", "executor")
        if not lane.task or ledger.phase_in(number) != "dispatched" or ledger.open[lane.task].base:
            continue
        collect = f"layered collect --lane {number}" if number > 1 else "layered collect"
        written = _read(ws, slot(number, RESULT))
        if written and written.mark != lane.result_mark:
            is_taken_up = has_strategist and not ledger.flags
            return Step("", "layered status" if is_taken_up else collect, "strategist")
        path = ws.shown(slot(number, RESULT))
        if number == 1 and not ws.settings.agents and not has_strategist:
            return Step("", _("layered relay  # with the executor's reply copied"), "executor")
        command = _("{collect}  # once {path} is written", collect=collect, path=path)
        return Step("", command, "executor")
    return None


def _read(ws: Workspace, name: str) -> File | None:
    with suppress(InvalidError):
        return ws.disk.read(name)
    return None


def _has_new_save(ws: Workspace) -> bool:
    """Whether current-task.md or the queue in session-state.md has a task not yet taken up."""
    task = _read(ws, TASK)
    state = _read(ws, STATE)
    is_new = task and task.data.strip() and not ws.ledger.lane(1).knows(task.digest)
    if is_new and TASK not in ws.ledger.flags:
        return True
    if not state or state.data == ws.disk.data(LAST_STATE):
        return False
    from layered.contracts.reader import parse_state

    return any(not ws.ledger.get(row.id or "") for row in parse_state(state.data).document.queue)
