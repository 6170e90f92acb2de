"""Tries a project's commands in a scratch tree, and keeps those that run its tests."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import msgspec
from msgspec import structs

from layered.agents.caller import Caller
from layered.agents.protocol import Call
from layered.app.setup.candidates import Part, parts_of
from layered.checkout.checkout import Checkout
from layered.checkout.tracking.work import Version
from layered.checkout.worktrees.scratch import ScratchTree, ScratchTrees
from layered.checks.commands import Check
from layered.checks.runnable import missing_program
from layered.checks.runners.collect import COLOURS
from layered.contracts.markdown.text import shorten
from layered.contracts.units import spoken
from layered.dispatch import local
from layered.environment import CommandRun, Environment
from layered.git.repository import git_names
from layered.messages import _
from layered.sandbox.refusals import hosts_among
from layered.store.workspace import Workspace

_MOST_TRIED = 10  # Of the ways to test one part.
_REPORTS = ("**/surefire-reports/TEST-*.xml", "**/test-results/**/TEST-*.xml")
# How runners that layered does not read say that tests ran.
_COUNTS_TESTS = re.compile(r"(?i)\b[1-9]\d* (test|runs|pass|spec)|\b(pass(ed)?|tests):? +[1-9]")


@dataclass(slots=True)
class Found:
    setup: list[str] = field(default_factory=list)
    always: list[str] = field(default_factory=list)
    junit: list[str] = field(default_factory=list)
    hosts: list[str] = field(default_factory=list)  # That a closed network must let through.
    rewriting: list[str] = field(default_factory=list)  # They changed tracked files.


@dataclass
class _Trial:
    tree: ScratchTree
    there: Environment
    say: Callable[[str], None]
    found: Found
    opens_hosts: bool = False  # It lets through other machines that a command needs.

    def _run(self, command: str) -> CommandRun:
        self.say(_("Trying: {command}", command=command))
        run = Check(command, self.there).run()[0]
        refused = (one for one in hosts_among(run.refusals) if not one.startswith("127.0.0.1"))
        new = [one for one in refused if one not in self.found.hosts]
        if new and self.opens_hosts and not run.passed:
            self.say(_("  It needs {names}, so that is let through", names=", ".join(new)))
            self.found.hosts += new
            settings = self.there.settings
            allowed = [*(settings.sandbox.hosts or []), *new]
            sandbox = structs.replace(settings.sandbox, network=allowed)
            self.there = replace(self.there, settings=structs.replace(settings, sandbox=sandbox))
            return self._run(command)
        if changed := git_names(self.tree.top, "diff", "--name-only", "-z"):
            git_names(self.tree.top, "checkout", "-q", "--", ".")
            self.found.rewriting.append(command)
            return CommandRun(command, 1, _("it changes {name}", name=changed[0]))
        return run

    def passes(self, command: str, *, must_test: bool = False) -> bool:
        if missing_program(command, self.tree.folder):
            return False
        run = self._run(command)
        if _ran_tests(run) if must_test else run.passed:
            self.say(_("  ✓ it took {time}", time=spoken(run.duration_s)))
            return True
        said = {None: _("it ran out of time"), 0: _("it ran no test")}.get(run.code, run.last_line)
        self.say(f"  ✗ {shorten(said, 160)}")
        return False

    def take(self, part: Part) -> None:
        """Keep the first command that runs a part's tests, with all else of it that passes."""
        found, has_copies = self.found, self.there.world().has_databases
        steps = [*part.setup, *(part.migrations if has_copies else [])]
        setup = [one for one in steps if one not in found.setup and self.passes(one)]
        for build in dict.fromkeys(["", part.build]):
            if build and not self.passes(build):
                return
            for command in part.tests[:_MOST_TRIED]:
                if self.passes(command, must_test=True):
                    linters = filter(self.passes, part.linters)
                    found.setup += setup
                    found.always += [*filter(None, [build]), command, *linters]
                    found.junit = [one for one in _REPORTS if any(self.tree.folder.glob(one))]
                    return

    def take_proposal(self, ws: Workspace, agent: str, tried: list[Part]) -> None:
        prompt = ws.templates.render("prompts/checks", tried=[c for p in tried for c in p.tests])
        reply = Caller(self.there).call(Call(agent, "plan", prompt, 600, True))
        keys = reply.text[reply.text.rfind('"setup"') : reply.text.rfind("}")]
        try:
            proposal = msgspec.json.decode("{" + keys + "}", type=Part)
        except msgspec.DecodeError:
            self.say(str(reply.failure or _("the agent proposed no commands")))
            return
        for command in proposal.tests:
            self.take(Part([command], proposal.setup))


def _ran_tests(run: CommandRun) -> bool:
    """A few tests may be red, if the report is whole, since those can be excused."""
    if run.outcomes:
        is_mostly_green = run.outcomes.passes > 4 * len(run.outcomes.failures)
        return is_mostly_green and (run.passed or bool(run.code and run.outcomes.is_whole))
    return run.passed and bool(_COUNTS_TESTS.search(COLOURS.sub("", run.output)))


def try_project(
    ws: Workspace,
    say: Callable[[str], None],
    may_ask: Callable[[], object] | None = None,
    of: str = "",
    interrupted: Callable[[], bool] = lambda: False,
) -> Found:
    """Try the checks of the settings or, if there are none, what the project's files suggest.

    Only `init` gives `may_ask`. Then hosts may be let through, and the agent may be asked.
    The trial is `of` that tree, or else of the checkout as it is.
    """
    checkout, found = Checkout(ws.project, ws.root), Found()
    named = ws.settings.checks.of_the_project
    parts = [] if named else [part for part in parts_of(ws.project) if part.tests]
    if not checkout.place.in_git or not (named or parts or (may_ask and ws.settings.agents)):
        return found
    checks = structs.replace(ws.settings.checks, junit=list(_REPORTS), proof="on")
    ws = ws if named else ws.reopen(structs.replace(ws.settings, checks=checks))
    now = checkout.tracker().snapshot()
    with (
        local.own_environment(ws, checkout, "", 1, interrupted) as ours,
        ScratchTrees(ws).open(Version(of or now.tree), now.head, ours) as (tree, there),
    ):
        git_names(tree.top, "add", "--update")  # No check is to blame for what the set-up changed.
        trial = _Trial(tree, there, say, found, opens_hosts=bool(may_ask))
        for command in named:
            trial.passes(command)
        for part in parts:
            trial.take(part)
        if not found.always:
            found.hosts.clear()
            if (agent := ws.settings.default_agent) and may_ask and may_ask():
                _Trial(tree, there, say, found).take_proposal(ws, agent, parts)
        tree.remove()
    return found
