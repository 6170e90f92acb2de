"""One round with the planner, for the root's goal or for a task in mode `plan`."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from itertools import count

from layered.agents.caller import Caller, NoAnswer, ask
from layered.agents.prompts import CallHistory
from layered.agents.protocol import Call, Reply
from layered.checkout.checkout import Checkout, snapshot_refs
from layered.checks.exam.marking import Marked
from layered.checks.exam.showing import counts
from layered.checks.proof.evidence import Compared
from layered.checks.results import to_result
from layered.contracts.markdown.text import clip, shorten
from layered.contracts.models import Result
from layered.contracts.stops import Stopped
from layered.contracts.wire import Artifact, Note, NoteHeard, Question
from layered.contracts.writer import render
from layered.dispatch import local
from layered.dispatch.losses import pause_all
from layered.dispatch.port import LanePort
from layered.errors import SetupError
from layered.git import objects
from layered.git.repository import GitError
from layered.messages import _
from layered.state import budget
from layered.state.lines import Achieved, Planned, RedCheck, Replaced, Surveyed
from layered.store import exams, findings, records, requests, verdicts
from layered.store.records import NewTask
from layered.store.workspace import Workspace, record_path
from layered.strategic import debts
from layered.strategic.planning import brief, choices, goal_end, goals
from layered.strategic.planning.proposals import DEEPEST, Proposal, has_status, read_proposal
from layered.strategic.project_tree import as_it_stands
from layered.strategic.session_state import state_view
from layered.system import survivors
from layered.system.process import Supervisor

_MOST_TRIES = 3  # For a valid plan.
_MOST_FRUITLESS_ROUNDS = 3  # Rounds in a row after which no task got done.


@dataclass
class PlanningRound:
    """Asks the planner for one plan, and carries the plan out.

    With `confirm`, every plan is shown to the guardian before it runs.
    """

    ws: Workspace
    task_id: str
    interrupted: Callable[[], bool]
    confirm: bool
    lanes: int = 1
    is_watched: bool = False  # Somebody is there to answer the first plan's questions.
    say: Callable[[str], None] = lambda text: None

    def __post_init__(self) -> None:
        self._goal = self.ws.refresh().goals[self.task_id]
        self._port = LanePort(self.ws, None, self.interrupted, self.task_id)
        self._supervisor = Supervisor(self.ws.control.disk, "planner")

    def run(self) -> None:
        survivors.end_all(self.ws.control.disk, "planner")
        with closing(self._supervisor):
            try:
                local.with_restarts(self._port, self._plan)
            except (GitError, SetupError) as error:
                pause_all(self.ws, error)
            except Stopped:
                time.sleep(0.05)

    def _plan(self) -> None:
        ws = self.ws
        if self._goal.survey is None:
            judgement, tree = goal_end.judge(ws, self._goal, *self._caller(), None)
            survey = [goal_end.told(one.after) for one in judgement.verdict.evidence(Compared)]
            red = {run.command: RedCheck(run.code) for run in judgement.verdict.failed_checks}
            if tree:
                objects.pin(ws.project, snapshot_refs(ws.root, "goal"), {tree})
            ws.record(Surveyed(survey, red, tree, task=self.task_id))
        seq = ws.refresh().seq
        notes = self._port.notes()
        if proposal := self._propose(notes):
            if notes and notes[-1].number > (ws.entry(self.task_id).heard if self.task_id else 0):
                self._port.emit(NoteHeard(notes[-1].number))
            self._carry_out(proposal, seq)

    def _caller(self) -> tuple[Caller, Checkout]:
        ws, goal = self.ws, self._goal
        name, number = self.task_id or "goal", goal.rounds + 1
        checkout, environment = as_it_stands(ws, self._port, self._supervisor, name, number)
        answers = [given for name in goal.answers if (given := ws.control.answer(name))]
        return Caller(environment, history=CallHistory(answers)), checkout

    def _propose(self, notes: list[Note]) -> Proposal | None:
        """Ask the planner, sending an invalid plan back for repair."""
        ws, goal, settings = self.ws, self._goal, self.ws.settings
        caller, __ = self._caller()
        agent = caller.available(settings.planner or settings.default_agent)
        values = {
            "goal": goal,
            "choices": ws.ledger.choices_for(goal),
            "said": [given.text for given in caller.history.answers if given.text],
            "asked": [given.request for given in caller.history.answers if given.text][-3:],
            "told": [*goal.told, *(note.text for note in notes)],
            "settings": settings,
            "may_split": goals.depth_of(ws.ledger, self.task_id) < DEEPEST,
            "lanes": self.lanes,
            "is_sandboxed": caller.environment.confines_commands,
            "lessons": findings.lessons(ws, goal.task),
            "failed_checks": brief.failed_checks(ws, goal.task),
        }
        first_prompt = brief.brief(ws, "prompts/plan", values, 22_000, goal.task)
        names = (f"plans/{goal.seq}-{goal.rounds + 1}-{number}" for number in count(1))

        def call(problem: str, previous: str) -> Reply:
            prompt, name, problems = first_prompt, next(names), problem.splitlines()
            if problems:
                prompt += ws.templates.render("prompts/repair", problems=problems, reply=previous)
            asked = Call(agent, "plan", prompt, settings.timeout, True, is_answer=has_status)
            reply = caller.call(asked)
            caller.stop_if_unusable(agent, reply)
            self._port.emit(Artifact(f"{name}-prompt.md", caller.environment.clean(prompt)))
            self._port.emit(Artifact(f"{name}-reply.md", reply.text))
            return reply

        def form(reply: str) -> Proposal | str:
            proposal = read_proposal(reply, ws.refresh(), self.task_id, list(settings.agents))
            return "\n".join(self._problems(proposal)) or proposal

        try:
            return ask(call, form, _MOST_TRIES)
        except NoAnswer as failure:
            problems = "\n".join(str(failure).splitlines()[:10])
            self._ask(_("The planner gave no valid plan in three tries:\n") + problems)
            return None

    def _problems(self, proposal: Proposal) -> list[str]:
        if proposal.problems:
            return proposal.problems
        if self.ws.settings.unattended and not self.confirm:  # Nobody would approve them.
            commands = [command for task in proposal.tasks for command in task.commands]
            if unapproved := records.needing_approval(self.ws, commands, "planner"):
                return [_("the command `{command}` is not allowed", command=c) for c in unapproved]
        is_idle = proposal.status == "open" and not proposal.tasks
        if is_idle and goals.is_drained(self.ws.refresh(), self._goal):
            return [_("the goal is open and no task can run, so the plan needs a task")]
        return []

    def _ask(self, why: str) -> None:
        message = _(
            "{why}\n`reply TEXT` tells the planner how to go on; `stop` gives the goal up.", why=why
        )
        question = Question(kind="planning", message=message, options=["reply", "stop"])
        requests.ask(self.ws, self.task_id or None, question)

    def _carry_out(self, proposal: Proposal, seq: int) -> None:
        ws, goal = self.ws, self._goal
        is_repeat = bool(proposal.digest) and proposal.digest in goal.digests
        rounds = goal.fruitless_rounds
        if proposal.status != "met" and (is_repeat or rounds >= _MOST_FRUITLESS_ROUNDS):
            titles = shorten("; ".join(task.title for task in proposal.tasks), 600)
            why = _("has got nothing done in {fruitless_rounds} rounds", fruitless_rounds=rounds)
            if is_repeat:
                why = _("repeats an earlier plan")
            self._ask(_("The planner {why}. It now proposes: {titles}", why=why, titles=titles))
            return
        with ws.commit():
            if reason := self._port.cancelled():
                raise Stopped(reason)
            is_shown = proposal.tasks and not goal.task and not goal.digests
            is_asked = self.is_watched and not goal.rounds and not ws.settings.unattended
            planned = Planned(
                proposal.status, seq, proposal.digest, assumed=proposal.assumed, task=self.task_id
            )
            self._queue(proposal, planned)
            screen = choices.first_plan(ws, proposal) if is_shown else None
            if screen and proposal.assumed and is_asked:
                requests.ask(ws, None, screen)
            elif screen:
                self.say(screen.message)
            self._seek_approval(proposal)
        choices.wait_for_answer(ws, self._port)
        if proposal.status == "blocked":
            said = clip(proposal.said, 3000)
            self._ask(_("The planner says that the goal is blocked:\n{said}", said=said))
        elif proposal.status == "met":
            self._conclude(proposal)
        if self.task_id:
            state = state_view.child_view(ws.ledger, goal, ws.language)
            ws.disk.write(
                record_path(self.task_id, "session-state.md"), render(state, ws.templates).encode()
            )

    def _queue(self, proposal: Proposal, planned: Planned) -> None:
        """Give the plan's tasks their IDs, and queue them.

        One append to the journal holds the tasks, what they replace, and the round.
        """
        ws = self.ws
        ids = records.new_ids(ws, len(proposal.tasks))
        real = {task.id: name for task, name in zip(proposal.tasks, ids, strict=True)}
        new: list[NewTask] = []
        for task, name in zip(proposal.tasks, ids, strict=True):
            after = [real.get(needed, needed) for needed in task.options.after]
            task.id = name
            task.type = task.type or "implement"
            task.priority = task.priority or "P1"
            task.options.after = [n for n in after if proposal.replaces.get(n) != len(new)]
            task.options.dispatch = None
            # A replacement must not get round the test that stopped the first try.
            if len(new) in proposal.replaces.values() and task.options.tests == "may-change":
                task.options.tests = None
            new.append(NewTask(task, render(task, ws.templates).encode(), parent=self.task_id))
        replaced = [Replaced(ids[index], task=old) for old, index in proposal.replaces.items()]
        records.add(ws, new, "planner", vouched=False, then=[*replaced, planned])
        for name in [*proposal.withdrawn, *proposal.replaces]:
            if (entry := ws.ledger.open.get(name)) and entry.phase == "queued":
                verdicts.cancel(ws, entry)

    def _seek_approval(self, proposal: Proposal) -> None:
        ws, held = self.ws, []
        lines = [_("Approve this plan and its commands? `reject TEXT` tells the planner why.")]
        for task in proposal.tasks:
            names = ", ".join(task.options.after)
            after = _(" (after {names})", names=names) if names else ""
            lines += [f"{task.id} {task.title}{after}", *(f"    $ {c}" for c in task.commands)]
            if self.confirm or records.needing_approval(ws, task.commands, "planner"):
                held.append(f"{task.id}:{ws.entry(task.id or '').digest}")
        if held:
            message, options = "\n".join(lines), ["approve", "reject"]
            asked = Question(kind="plan", message=message, options=options, subject=" ".join(held))
            requests.ask(ws, self.task_id or None, asked)

    def _conclude(self, proposal: Proposal) -> None:
        """End the goal if its tasks and final checks agree with the planner, who only claims it."""
        ws, goal = self.ws, self._goal
        against = goals.unmet(ws.refresh(), goal)
        if not against and not goal.task:
            debts.look_at(ws, lambda: bool(self._port.cancelled()))
            against = debts.told(ws.refresh(), ws.language)
        judgement = None
        if not against:
            judgement = goal_end.judge(ws, goal, *self._caller(), self._report(proposal))[0]
            against = goal_end.held_against(ws, judgement.verdict)
        # The planner can mend a failure, and only the guardian what is unknown.
        is_unknown = judgement and all(f.outcome != "failed" for f in judgement.verdict.findings)
        with ws.commit() as ledger:
            if reason := self._port.cancelled():
                raise Stopped(reason)
            if against := against or goals.unmet(ledger, goal):
                ws.record(Planned("disputed", ledger.seq, notes=against[:10], task=self.task_id))
                is_fruitless = goal.fruitless_rounds >= _MOST_FRUITLESS_ROUNDS
                if (is_unknown or is_fruitless) and goals.is_drained(ledger, goal):
                    why = _("The planner says that the goal is met, but:\n")
                    self._ask(why + "\n".join(against[:5]))
            elif judgement and not self.task_id:
                checks = judgement.verdict.evidence(Compared)
                still_red = [one.after.command for one in checks if one.after.is_excused]
                tested, asked = counts(judgement.verdict.evidence(Marked))
                exams.unseal(ws, "")
                ws.record(Achieved(still_red, asked, tested, _last_words(proposal)))
            elif judgement:
                verdicts.settle_plan(
                    ws, self.task_id, to_result(judgement.change, judgement.verdict)
                )

    def _report(self, proposal: Proposal) -> Result:
        """The planner's last words and the goal's tasks, as the report of a task in mode `plan`."""
        ws = self.ws
        language = records.read(ws, self.task_id).language if self.task_id else ws.language
        listed = [
            f"- {entry.id} {state_view.mark(entry, language)} {entry.title}"
            for entry in goals.tasks_of(ws.ledger, self._goal)[-100:]
        ]
        listed += [f"- Assumption: {text}" for text in self._goal.assumed if self.task_id]
        return Result(status="done", summary="\n".join([_last_words(proposal), "", *listed]))


def _last_words(proposal: Proposal) -> str:
    return clip(proposal.said.strip().rpartition("\n")[0].strip(), 4000)


def can_plan(ws: Workspace, now: float) -> tuple[bool, bool]:
    """Whether the planner may be called now, and whether it is only resting."""
    settings = ws.settings
    rests = budget.resting(ws.ledger, now)
    planner = budget.stand_in(settings.planner or settings.default_agent, settings, rests)
    if budget.exhausted(ws.ledger, settings, now) or (planner or "") in ws.ledger.paused_agents():
        return False, False
    far = budget.out_of_reach(ws.ledger, settings, now)
    return planner not in rests, planner in rests and planner not in far
