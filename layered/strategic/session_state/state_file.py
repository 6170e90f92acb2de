"""Keeps session-state.md with the guardian. Only for the holder of the strategist's lock."""

import time
from contextlib import suppress

import msgspec

from layered.contracts.models import Queued, State
from layered.contracts.reader import parse_state
from layered.contracts.readers.state import QueueLine
from layered.contracts.replies.documents import saved_document
from layered.contracts.writer import render
from layered.errors import InvalidError, StoreError
from layered.messages import _
from layered.state.lines import Listed, Noted
from layered.store import saves
from layered.store.backup import LAST_STATE
from layered.store.workspace import STATE, Workspace
from layered.strategic.session_state import state_view
from layered.strategic.session_state.queue_edits import QueueEdit
from layered.strategic.session_state.state_text import OURS, StateText, merge
from layered.strategic.ticking import tick_plans
from layered.system.disk import STAGING, File, digest

_REVISIONS = f"{STAGING}/revisions"
_KEPT_REVISIONS = 50
_EVERY_S = 1.0
_SHARE = 20  # A long queue is rewritten less often, so that it takes one part in this of our time.


class _Revision(msgspec.Struct):
    """What was the guardian's in the file, from one revision until the next save."""

    lines: list[str] = []
    order: list[str] = []


class StateFile:
    def __init__(self, ws: Workspace) -> None:
        self._ws = ws
        self._last = ws.disk.data(LAST_STATE)
        self._written_seq = -1
        self._due_at = self._swept_at = -_EVERY_S
        self._refused = ""
        self._displaced_is_pending = False

    def keep(self, *, now: bool = False) -> float:
        """Take up a hand save, and bring the file up to date with the journal.

        Returns the seconds of quiet time that a save still needs.
        """
        ws = self._ws
        tick_plans(ws)
        try:
            file = ws.disk.read(STATE)
            if file and file.data != self._last:
                if file.mark == self._refused:
                    return 0
                if left := ws.quiet_left_s(STATE, file):
                    return left
                if file.data.strip():
                    self._refused = file.mark
                    self._absorb(file, file)
                    self._refused = ""
                else:
                    self._write(self._last, file)
            elif not file or (self.is_behind and (now or not self.due_in_s)):
                self._write(self._last, file)
        except InvalidError as error:
            ws.flag(STATE, error)
            return 0
        ws.flag(STATE, "")
        if now or time.monotonic() - self._swept_at >= _EVERY_S / 2:
            self._swept_at = time.monotonic()
            self._displaced_is_pending = saves.sweep(ws, STATE, self._absorb_displaced)
        return _EVERY_S / 2 if self._displaced_is_pending else 0

    @property
    def is_behind(self) -> bool:
        return self._written_seq != self._ws.ledger.seq and not self._refused

    @property
    def due_in_s(self) -> float:
        return max(self._due_at - time.monotonic(), 0)

    def _text(self, data: bytes) -> StateText:
        return StateText(data, self._ws.ledger.get)

    def _absorb_displaced(self, saved: File) -> None:
        current = self._ws.disk.read(STATE)
        self._absorb(saved, current if current and current.data == self._last else None)

    def _absorb(self, file: File, current: File | None) -> None:
        ws = self._ws
        data = saved_document(file.data, "state")[0]
        data = data if data is file.data else data.lstrip(b"\n")
        state = parse_state(data).valid(ws.shown(STATE))
        with ws.commit() as ledger:
            saved = self._text(data)
            last = self._text(self._last) if self._last else None
            base = saved.revision if (saved.revision or 0) <= ledger.seq else None
            if base is None:
                # Written whole by somebody else: our lines will replace some of theirs.
                ws.disk.write(f"kept/{file.digest[:8]}-{STATE}", file.data, durable=True)
            began = self._revision(base)
            noted = Noted(saved.hand_kept_ids())
            if not last or base in (None, last.revision):  # An older buffer has our older words.
                ours = parse_state(self._last or b"").document
                noted.etas, noted.outputs = written_in(state, ours)
            ws.record(noted, durable=False)
            if began and last:
                newer = [line.text for line in last.guardian_lines()]
                if newer != began.lines:
                    saved = self._text(merge(began.lines, newer, saved))
            edit = QueueEdit(ws, saved, last, base, ledger.agent_could_write(file.changed))
            edit.apply(began.order if began else [])
        self._write(saved.patch.encode(), current, edit.tasks)

    def _revision(self, number: int | None) -> _Revision | None:
        names = [name for name in self._ws.disk.names(_REVISIONS) if name <= f"{number or 0:012}"]
        if number is None or not names:
            return None
        return self._ws.disk.load(f"{_REVISIONS}/{names[-1]}", _Revision)

    def _write(
        self, data: bytes | None, current: File | None, tasks: dict[int, str] | None = None
    ) -> None:
        """Rewrite the program's lines in `data`, and save the result as session-state.md.

        For a hand save, `tasks` says which task each line of the queue stands for.
        """
        ws, ledger = self._ws, self._ws.ledger
        seq = ledger.seq
        updated = time.strftime("%Y-%m-%d %H:%M")
        began = time.thread_time()
        is_new = tasks is not None or data is None
        data = data or render(State(language=ws.language, updated=updated), ws.templates).encode()
        text = self._text(data)
        queue = [Queued(entry.id, entry.title) for entry in ledger.queue()]
        new = text.rewritten(self._fresh(text), queue, lambda line: self._fate(text, line, tasks))
        goal = ledger.goals.get("")
        if goal and goal.listed != goal.achieved:
            is_undone = bool(goal.listed)
            new = self._text(new).with_goal(goal.text, ticked=goal.achieved, is_undone=is_undone)
            is_new = True
        if is_new or new != data or not current or current.data != data:
            new = self._text(new).stamped(ledger.seq, updated)
            state = parse_state(new).valid(ws.shown(STATE))
            if [row.id for row in state.queue if ledger.get(row.id or "")] != [r.id for r in queue]:
                fix = _("write the queue as a plain list, or delete the file to get a new one")
                raise InvalidError(
                    _("the queue cannot be updated"), fix=fix, where=f"{ws.shown(STATE)}:1"
                )
            if is_new:
                self._keep_revision(self._text(new), queue)
            expected = current.digest if current else digest(self._last or b"")
            ws.disk.exchange(STATE, new, expected=expected, durable=True)
            ws.disk.write(LAST_STATE, new)
            self._last = new
        if goal and goal.listed != goal.achieved:
            ws.record(Listed(goal.achieved), durable=False)
        pause_s = max(_EVERY_S, (time.thread_time() - began) * _SHARE)
        self._written_seq = seq
        self._due_at = time.monotonic() + pause_s

    def _fresh(self, text: StateText) -> StateText:
        """Our lines as the template writes them."""
        state = state_view.view(self._ws.ledger, text.patch.reading.language)
        fresh = self._text(render(state, self._ws.templates).encode())
        for line in fresh.outline.lines_of("blockers"):
            if line.kind == "text" and line.text.startswith(("-", "*")):
                line.text += f" {OURS}"
        return fresh

    def _fate(
        self, text: StateText, line: QueueLine, tasks: dict[int, str] | None
    ) -> Queued | bool:
        name = line.id if tasks is None else tasks.get(line.item.number)
        if line.closed or not (entry := self._ws.ledger.get(name or "")):
            return True
        if entry.phase not in ("queued", "planning"):
            return False
        retitled = text.revision is not None and entry.titled_seq > text.revision
        return Queued(entry.id, entry.title if retitled or not line.text else line.text)

    def _keep_revision(self, text: StateText, queue: list[Queued]) -> None:
        ws = self._ws
        lines = [line.text for line in text.guardian_lines()]
        data = msgspec.json.encode(_Revision(lines, [row.id or "" for row in queue]))
        ws.disk.write(f"{_REVISIONS}/{ws.ledger.seq:012}", data)
        for name in ws.disk.names(_REVISIONS)[:-_KEPT_REVISIONS]:
            ws.disk.remove(f"{_REVISIONS}/{name}")


def bring_up_to_date(ws: Workspace, *, wait: bool = True, only_saves: bool = False) -> None:
    """For a command: do the strategist's book-keeping, if no strategist is doing it."""
    lock = ws.control.strategist_lock()
    with suppress(InvalidError):
        if only_saves and ws.disk.data(STATE) == ws.disk.data(LAST_STATE):
            return
    while lock.take():
        try:
            seq = ws.refresh().seq
            keeper = StateFile(ws)
            while (left := keeper.keep(now=True)) and wait:
                time.sleep(left)
            ws.journal.save_index()
        except StoreError:
            return  # The command's own work is in the journal, and the next one will show it.
        finally:
            lock.release()
        if ws.refresh().seq == seq:  # Otherwise a command found the lock taken, and left it to us.
            return


def written_in(saved: State, ours: State) -> tuple[dict[str, str], dict[str, str]]:
    """The ETAs and the outputs, by task, in which a saved state differs from ours."""
    etas = {row.id: row.eta for row in ours.current}
    outputs = {row.id: row.output for row in ours.completed}
    current = (r for r in saved.current if r.eta not in ("", "—", etas.get(r.id)))
    completed = (r for r in saved.completed if r.output not in ("", outputs.get(r.id)))
    return {r.id: r.eta for r in current if r.id}, {r.id: r.output for r in completed if r.id}
