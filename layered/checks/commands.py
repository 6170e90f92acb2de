"""Runs acceptance commands: after an attempt, before a landing, or at the end of a goal."""

from collections.abc import Iterable, Sequence
from typing import Literal

from layered.contracts.units import spoken
from layered.contracts.wire import Answer, Artifact, Progress, Question
from layered.environment import CommandRun, Environment

CheckPhase = Literal["attempt", "landing", "goal"]

# Where each phase keeps the output of a check, in the task's record.
_OUTPUT_FILES: dict[CheckPhase, str] = {
    "attempt": "attempts/{attempt}/check-{number}.txt",
    "landing": "attempts/{attempt}/landing-check-{number}.txt",
    "goal": "plans/final-{attempt}-check-{number}.md",
}


def run_checks(
    environment: Environment, commands: Iterable[str], phase: CheckPhase, answers: Sequence[Answer]
) -> dict[str, CommandRun]:
    """Run each command once, in order, and keep its output."""
    runs = {}
    for number, command in enumerate(dict.fromkeys(commands), 1):
        run = runs[command] = _run_check(environment, command, answers)
        name = _OUTPUT_FILES[phase].format(attempt=environment.attempt, number=number)
        text = f"$ {environment.clean(command)}\n{run.output}\n[exit {run.code}]\n"
        environment.port.emit(Artifact(name, text))
    return runs


def _run_check(environment: Environment, command: str, answers: Sequence[Answer]) -> CommandRun:
    """Run one acceptance command.

    A check that runs out of time proves nothing either way, so the guardian decides.
    """
    chosen = [
        answer.option
        for answer in answers
        if answer.request.kind == "check_timeout" and answer.request.subject == command
    ]
    limit_s = environment.settings.check_timeout * 2 ** chosen.count("retry")
    if "fail" in chosen:
        return CommandRun(command, None, duration_s=limit_s)
    run = environment.run(command, limit_s)
    if run.code is None:
        message = (
            f"This check did not end within {spoken(limit_s)}: {command}\n"
            f"`retry` runs it again with twice the time; `fail` counts it as failed.\n"
            f"{run.output[-1000:]}"
        )
        options = ["retry", "fail"]
        question = Question(
            kind="check_timeout", message=message.strip(), options=options, subject=command
        )
        environment.port.ask(question, wait=False)
    mark = "✓" if run.passed else "✗"
    told = f"{mark} {environment.clean(command)} (exit {run.code}, {spoken(run.duration_s)})"
    environment.port.emit(Progress("check", told))
    return run
