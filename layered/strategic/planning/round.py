"""One round with the planner, for the root's goal or for a task in mode `plan`."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

import msgspec

from layered.agents.caller import Caller
from layered.agents.protocol import Call
from layered.checkout.worktree import Worktree
from layered.checks.commands import CheckRun, run_check
from layered.checks.verdict import Facts, judge, to_result
from layered.contracts.markdown.text import clip, shorten
from layered.contracts.models import Result
from layered.contracts.units import spoken
from layered.contracts.wire import Artifact, Question, Stopped
from layered.contracts.writer import render
from layered.dispatch import local
from layered.dispatch.port import LanePort
from layered.git import worktrees
from layered.git.repository import GitError
from layered.settings.shell import is_allowed
from layered.state import budget
from layered.state.entries import Entry, Goal
from layered.state.lines import Achieved, Planned, Replaced, Surveyed
from layered.store import lanes, records, requests
from layered.store.records import NewTask
from layered.store.workspace import Workspace, record_path
from layered.strategic.planning import brief, goals
from layered.strategic.planning.proposals import DEEPEST, Proposal, cycles, read_proposal
from layered.strategic.session_state import state_view
from layered.system import survivors
from layered.system.process import Supervisor

_REPAIRS = 2
_MOST_FRUITLESS_ROUNDS = 3  # Rounds in a row after which no task got done.


class PlanningRound:
    """With `confirm`, every plan is shown to the guardian before it runs."""

    def __init__(
        self, ws: Workspace, task_id: str, interrupted: Callable[[], bool], *, confirm: bool
    ) -> None:
        self._ws, self._task_id, self._confirm = ws, task_id, confirm
        self._goal: Goal = ws.refresh().goals[task_id]
        self._port = LanePort(ws, None, interrupted, task_id)
        self._supervisor = Supervisor(ws.control.disk, "planner")

    def run(self) -> None:
        ws, goal = self._ws, self._goal
        survivors.end_all(ws.control.disk, "planner")
        with closing(self._supervisor):
            try:
                if goal.survey is None:
                    ws.record(
                        Surveyed([_told(run) for run in self._final_checks()], task=self._task_id)
                    )
                seq = ws.refresh().seq
                if proposal := self._propose():
                    self._carry_out(proposal, seq)
            except GitError as error:
                requests.ask(
                    ws, self._task_id or None, Question.pause("git", error.problem, "mend that")
                )
            except Stopped:
                time.sleep(0.05)

    @contextmanager
    def _caller(self) -> Iterator[Caller]:
        """In the project or, while work gathers on the integration branch, in a tree of that."""
        ws, tree = self._ws, Worktree(self._ws, "_plan")
        variables = {"LAYERED_TASK_ID": self._task_id or "goal", **local.variables(ws)}
        variables["LAYERED_ATTEMPT"] = str(self._goal.rounds + 1)
        caller = Caller(ws.settings, ws.project, self._port, self._supervisor, variables)
        caller.answers = [
            given for name in self._goal.answers if (given := ws.control.answer(name))
        ]
        if tip := worktrees.gathered(tree.top, worktrees.current_branch(tree.top)):
            if not tree.make(tip):
                worktrees.reset(tree.path, tip)
            head = worktrees.resolve(tree.top, "HEAD") or tip
            if worktrees.merge(tree.path, head, "With the guardian's newer commits"):
                worktrees.reset(tree.path, tip)
            caller.folder, caller.variables = tree.folder, variables | tree.variables()
            tree.set_up(caller)
        yield caller

    def _final_checks(self) -> list[CheckRun]:
        ws = self._ws
        commands = (
            records.read(ws, self._task_id).commands if self._task_id else ws.settings.checks.final
        )
        if not commands:
            return []
        with (
            self._caller() as caller,
            local.holding_tree(ws, self._port, self._supervisor, shared=False),
        ):
            return [run_check(caller, command) for command in commands]

    def _propose(self) -> Proposal | None:
        ws, goal, settings = self._ws, self._goal, self._ws.settings
        depth, problems, reply = goals.depth_of(ws.ledger, self._task_id), list[str](), ""
        with self._caller() as caller:
            agent = caller.available(settings.planner or settings.default_agent)
            caller.agent_settings(agent)
            said = [given.text for given in caller.answers if given.text]
            values = {
                "goal": goal,
                "said": said,
                "settings": settings,
                "may_split": depth < DEEPEST,
            }
            prompt = brief.brief(ws, "prompts/plan", values, 16_000, goal.task)
            for repair in range(_REPAIRS + 1):
                text = prompt + ws.templates.render(
                    "prompts/repair", problems=problems, reply=reply
                ) * bool(repair)
                answer = caller.call_or_pause(
                    Call(agent or "", "plan", text, settings.timeout, read_only=True)
                )
                name = f"plans/{goal.seq}-{goal.rounds + 1}-{repair + 1}"
                self._port.emit(Artifact(f"{name}-prompt.md", caller.clean(text)))
                self._port.emit(Artifact(f"{name}-reply.md", answer.text))
                reply = answer.text.replace(text.strip(), "")
                proposal = read_proposal(reply, self._find, list(settings.agents), depth)
                problems = proposal.problems or cycles(proposal, ws.refresh())
                problems = [answer.failure.message] if answer.failure else problems
                if (
                    not problems
                    and proposal.status == "open"
                    and not proposal.tasks
                    and self._is_drained()
                ):
                    problems = ["the goal is open and no task can run, so the plan needs a task"]
                if not problems:
                    proposal.said = reply
                    return proposal
        self._ask("The planner gave no valid plan in three tries:\n" + "\n".join(problems[:10]))
        return None

    def _find(self, name: str) -> Entry | None:
        entry = self._ws.ledger.get(name)
        return entry if entry and entry.parent == self._task_id else None

    def _is_drained(self) -> bool:
        ledger = self._ws.refresh()
        return all(
            e.id in ledger.blocked() for e in ledger.open.values() if e.parent == self._task_id
        )

    def _ask(self, why: str) -> None:
        message = f"{why}\n`reply TEXT` tells the planner how to go on; `stop` gives the goal up."
        question = Question(kind="planning", message=message, options=["reply", "stop"])
        requests.ask(self._ws, self._task_id or None, question)

    def _carry_out(self, proposal: Proposal, seq: int) -> None:
        ws, goal = self._ws, self._goal
        is_repeat = bool(proposal.digest) and proposal.digest in goal.digests
        if proposal.status != "met" and (
            is_repeat or goal.fruitless_rounds >= _MOST_FRUITLESS_ROUNDS
        ):
            titles = "; ".join(task.title for task in proposal.tasks)
            why = (
                "repeats an earlier plan"
                if is_repeat
                else f"has got nothing done in {goal.fruitless_rounds} rounds"
            )
            self._ask(f"The planner {why}. It now proposes: {shorten(titles, 600)}")
            return
        with ws.commit():
            if reason := self._port.cancelled():
                raise Stopped(reason)
            ids = self._queue(
                proposal, Planned(proposal.status, seq, proposal.digest, task=self._task_id)
            )
            self._seek_approval(ids, proposal)
        if proposal.status == "blocked":
            self._ask(f"The planner says that the goal is blocked:\n{clip(proposal.said, 3000)}")
        elif proposal.status == "met":
            self._conclude(proposal)
        if self._task_id:
            state = state_view.child_view(ws.ledger, goal, ws.language)
            ws.disk.write(
                record_path(self._task_id, "session-state.md"), render(state, ws.templates).encode()
            )

    def _queue(self, proposal: Proposal, planned: Planned) -> list[str]:
        """One append holds the tasks, what they replace, and the round."""
        ws = self._ws
        ids = records.new_ids(ws, len(proposal.tasks))
        real = {task.id: name for task, name in zip(proposal.tasks, ids, strict=True)}
        new: list[NewTask] = []
        for task, name in zip(proposal.tasks, ids, strict=True):
            after = [real.get(needed, needed) for needed in task.options.after]
            task.id, task.type, task.priority = (
                name,
                task.type or "implement",
                task.priority or "P1",
            )
            task.options = msgspec.structs.replace(
                task.options,
                after=[n for n in after if proposal.replaces.get(n) != len(new)],
                dispatch=None,
            )
            new.append(NewTask(task, render(task, ws.templates).encode(), parent=self._task_id))
        replaced = [Replaced(ids[index], task=old) for old, index in proposal.replaces.items()]
        records.add(ws, new, "planner", vouched=False, then=[*replaced, planned])
        for name in [*proposal.withdrawn, *proposal.replaces]:
            if (entry := ws.ledger.open.get(name)) and entry.lane is None:
                lanes.cancel(ws, entry)
        return ids

    def _seek_approval(self, ids: list[str], proposal: Proposal) -> None:
        ws, lines, held = self._ws, [], []
        for name, task in zip(ids, proposal.tasks, strict=True):
            asks = [c for c in task.commands if not is_allowed(c, ws.settings.allow_commands)]
            after = f" (after {', '.join(task.options.after)})" * bool(task.options.after)
            lines += [
                f"{name} {task.title}{after}",
                *(f"    $ {command}" for command in task.commands),
            ]
            held += [f"{name}:{ws.entry(name).digest}"] * bool(asks or self._confirm)
        if held:
            message = "\n".join(
                ["Approve this plan and its commands? `reject TEXT` tells the planner why.", *lines]
            )
            question = Question(
                kind="plan", message=message, options=["approve", "reject"], subject=" ".join(held)
            )
            requests.ask(ws, self._task_id or None, question)

    def _conclude(self, proposal: Proposal) -> None:
        """The planner's word is a claim too."""
        ws, goal = self._ws, self._goal
        against = goals.unmet(ws.refresh(), goal)
        runs = [] if against else self._final_checks()
        against += [f"{_told(run)}\n{clip(run.output, 3000)}" for run in runs if not run.passed]
        with ws.commit() as ledger:
            if reason := self._port.cancelled():
                raise Stopped(reason)
            if against := against or goals.unmet(ledger, goal):
                ws.record(Planned("disputed", ledger.seq, notes=against[:10], task=self._task_id))
                if goal.fruitless_rounds >= _MOST_FRUITLESS_ROUNDS and self._is_drained():
                    self._ask(
                        "The planner says that the goal is met, but:\n" + "\n".join(against[:5])
                    )
            elif not self._task_id:
                ws.record(Achieved())
            else:
                self._settle_parent(proposal, runs)

    def _settle_parent(self, proposal: Proposal, runs: list[CheckRun]) -> None:
        ws = self._ws
        task, children = records.read(ws, self._task_id), goals.tasks_of(ws.ledger, self._goal)
        task.id = self._task_id
        listed = [
            f"- {e.id} {state_view.mark(e, task.language)} {e.title}" for e in children[-100:]
        ]
        summary = "\n".join([clip(proposal.said.strip().rpartition("\n")[0], 4000), "", *listed])
        facts = Facts(
            task, Result(status="done", summary=summary), checks={run.command: run for run in runs}
        )
        lanes.settle_plan(ws, self._task_id, to_result(judge(facts), []))


def _told(run: CheckRun) -> str:
    return f"`{run.command}` {'passes' if run.passed else 'fails'}, in {spoken(run.duration_s)}"


def can_plan(ws: Workspace, now: float) -> tuple[bool, bool]:
    """Whether the planner may be called now, and whether it is only resting."""
    settings, rests = ws.settings, budget.resting(ws.ledger, now)
    planner = budget.stand_in(settings.planner or settings.default_agent, settings, rests)
    if budget.exhausted(ws.ledger, settings, now) or (planner or "") in ws.ledger.paused_agents():
        return False, False
    return planner not in rests, planner in rests
