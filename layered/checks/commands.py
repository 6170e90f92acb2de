"""Runs acceptance commands: after an attempt, before a landing, or at the end of a goal."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Literal

from layered.checks.runners.collect import run_reported
from layered.checks.turns import Turns
from layered.contracts.units import spoken
from layered.contracts.wire import Answer, Artifact, Progress, Question
from layered.environment import CommandRun, Environment
from layered.messages import _

CheckPhase = Literal["attempt", "landing", "goal"]

# Where each phase keeps the output of a check, in the task's record.
_OUTPUT_FILES: dict[CheckPhase, str] = {
    "attempt": "attempts/{attempt}/check-{number}.txt",
    "landing": "attempts/{attempt}/landing-check-{number}.txt",
    "goal": "plans/final-{attempt}-check-{number}.md",
}


@dataclass(frozen=True, slots=True)
class Check:
    command: str
    environment: Environment
    answers: Sequence[Answer] = ()  # The guardian's, about checks that ran out of time.

    def _chosen(self) -> list[str]:
        return [
            answer.option
            for answer in self.answers
            if answer.request.kind == "check_timeout" and answer.request.subject == self.command
        ]

    @property
    def limit_s(self) -> float:
        return self.environment.settings.check_timeout * 2.0 ** self._chosen().count("retry")

    @property
    def counts_as_failed(self) -> bool:
        return "fail" in self._chosen()


def run_checks(
    checks: Sequence[Check],
    phase: CheckPhase,
    turns: Turns | None = None,
    *,
    at_once: int = 1,
    start_afresh: Callable[[], None] = lambda: None,
    may_ask: bool = True,
    doubts_named_failures: bool = False,
) -> list[CommandRun]:
    """Run each check, and keep its output.

    `turns` is for where other checks may be running. There, a check that fails in the merge queue
    or beside others runs once more alone, after `start_afresh`. With `doubts_named_failures`, so
    does one whose runner names a failing test. A landing needs only one failure.
    """
    if at_once > 1 and len(checks) > 1:
        with ThreadPoolExecutor(at_once, thread_name_prefix="check") as pool:
            first_runs = list(pool.map(lambda check: run_in_company(check, turns), checks))
    else:
        first_runs = [run_in_company(check, turns) for check in checks]
    runs = []
    for number, (check, (run, had_company)) in enumerate(zip(checks, first_runs, strict=True), 1):
        environment = check.environment
        is_in_doubt = not run.passed and not check.counts_as_failed
        red = run.outcomes.named("failed") if run.outcomes else []
        may_be_chance = had_company or phase == "landing" or (doubts_named_failures and red)
        if turns and is_in_doubt and may_be_chance:
            note = _(
                "{command} failed; running it once more, alone",
                command=environment.clean(check.command),
            )
            environment.port.emit(Progress("info", note))
            start_afresh()
            run, __ = run_in_company(check, turns, alone=True)
            flaky = [name for name in red if run.outcomes and run.outcomes.of(name) == "passed"]
            run = replace(run, flaky=tuple(flaky))
        if run.code is None and may_ask and not check.counts_as_failed:
            _ask_about_timeout(check, run)
        name = _OUTPUT_FILES[phase].format(attempt=environment.attempt, number=number)
        _tell(environment, run, name)
        runs.append(run)
        if phase == "landing" and not run.passed:
            break
    return runs


def _run(check: Check) -> CommandRun:
    if check.counts_as_failed:
        return CommandRun(check.command, None, duration_s=check.limit_s)
    return run_reported(check.environment, check.command, check.limit_s)


def run_in_company(
    check: Check, turns: Turns | None, *, alone: bool = False
) -> tuple[CommandRun, bool]:
    """Run a check. Also returns whether another check ran at the same time."""
    if turns is None:
        return _run(check), False
    if alone or check.environment.settings.checks.serial:
        with turns.alone(check.environment.port):
            return _run(check), False
    with turns.beside_others(check.environment.port) as had_company:
        return _run(check), had_company()


def _ask_about_timeout(check: Check, run: CommandRun) -> None:
    """A check that runs out of time proves nothing either way, so the guardian decides."""
    message = _(
        "This check did not end within {limit_s}: {command}\n`retry` runs it again "
        "with twice the time; `fail` counts it as failed.\n{output}",
        limit_s=spoken(check.limit_s),
        command=check.command,
        output=run.output[-1000:],
    )
    options = ["retry", "fail"]
    question = Question(
        kind="check_timeout", message=message.strip(), options=options, subject=check.command
    )
    check.environment.port.ask(question, wait=False)


def _tell(environment: Environment, run: CommandRun, file_name: str) -> None:
    command = environment.clean(run.command)
    mark = "✓" if run.passed else "✗"
    told = _(
        "{mark} {command} (exit {code}, {duration_s})",
        mark=mark,
        command=command,
        code=run.code,
        duration_s=spoken(run.duration_s),
    )
    environment.port.emit(Progress("check", told))
    output = run.whole_output or run.output
    environment.port.emit(Artifact(file_name, f"$ {command}\n{output}\n[exit {run.code}]\n"))
