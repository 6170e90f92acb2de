"""Runs one check, in its turn, and tells how it went."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

from layered.checks.evidence_files import collecting
from layered.checks.runners.collect import run_reported
from layered.checks.turns import turn
from layered.contracts.markdown.text import shorten
from layered.contracts.units import spoken
from layered.contracts.wire import Answer, Artifact, Progress, Question
from layered.environment import CommandRun, Environment
from layered.messages import _


@dataclass(frozen=True, slots=True)
class Check:
    command: str
    environment: Environment
    must_pass: bool = True  # Otherwise it only must not get worse.
    answers: Sequence[Answer] = ()  # The guardian's, about checks that ran out of time.
    reads_tests: bool = True  # Otherwise its exit status is all that counts.
    side: str = "after"  # What its evidence is kept as, if anything.

    @property
    def key(self) -> tuple[str, str]:
        """Equal for checks that need only run once. One that names its task is that task's own."""
        return self.command, self.environment.task_id if "LAYERED_" in self.command else ""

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

    def run(self, *, alone: bool = False) -> tuple[CommandRun, bool]:
        """Run the check. Also returns whether another one ran at the same time."""
        if self.counts_as_failed:
            return CommandRun(self.command, None, duration_s=self.limit_s), False
        with (
            collecting(self.environment, self.side) as environment,
            turn(environment, alone=alone or environment.settings.checks.serial) as had_company,
        ):
            run = partial(run_reported, environment) if self.reads_tests else environment.run
            return run(self.command, self.limit_s), had_company()

    def warn_of(self, run: CommandRun) -> None:
        """Say that a check which is red before any work must pass, since nothing excuses it."""
        note = _(
            "`{command}` fails before any work, and does not report each test of a whole run. "
            "So no task is done until it passes. It ends with: {said}",
            command=run.command,
            said=shorten(run.last_line, 200),
        )
        self.environment.port.emit(Progress("warning", self.environment.clean(note)))

    def say(self, text: str) -> None:
        """Emit a line about this check. `text` has a place for the command."""
        command = self.environment.clean(self.command)
        self.environment.port.emit(Progress("info", _(text, command=command)))

    def ask_about_timeout(self, run: CommandRun) -> None:
        """A check that runs out of time proves nothing either way, so the guardian decides."""
        message = _(
            "This check did not end within {limit_s}: {command}\n`retry` runs it again "
            "with twice the time; `fail` counts it as failed.\n{output}",
            limit_s=spoken(self.limit_s),
            command=self.command,
            output=run.output[-1000:],
        )
        options = ["retry", "fail"]
        question = Question(
            kind="check_timeout", message=message.strip(), options=options, subject=self.command
        )
        self.environment.port.ask(question, wait=False)

    def record(self, run: CommandRun, file_name: str) -> None:
        port, command = self.environment.port, self.environment.clean(self.command)
        told = _(
            "{mark} {command} (exit {code}, {duration_s})",
            mark="✓" if run.passed else "✗",
            command=command,
            code="—" if run.code is None else run.code,
            duration_s=spoken(run.duration_s),
        )
        port.emit(Progress("check", told))
        output = run.whole_output or run.output
        port.emit(Artifact(file_name, f"$ {command}\n{output}\n[exit {run.code}]\n"))


def checks_for(
    environment: Environment,
    own: Sequence[str],
    always: Sequence[str] = (),
    answers: Sequence[Answer] = (),
) -> list[Check]:
    """A task's own commands, which must pass, and then the project's.

    A command that is in both lists waits for those before it in the project's, such as a build.
    """
    order: list[str] = []
    for command in own:
        earlier = always[: always.index(command)] if command in always else []
        order += [*(other for other in earlier if other not in [*own, *order]), command]
    order += [command for command in always if command not in order]
    commands = [command for command, __ in groupby(order)]
    return [Check(command, environment, command in own, answers) for command in commands]
