"""Tries a project's commands in a scratch tree, and keeps those that run its tests."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import msgspec
from msgspec import structs

from layered.agents.caller import Caller, NoAnswer, ask
from layered.agents.protocol import Call, Reply
from layered.app.setup.candidates import Part, parts_of
from layered.checkout.checkout import Checkout
from layered.checkout.tracking.work import Version
from layered.checkout.worktrees.scratch import ScratchTree, ScratchTrees
from layered.checks.commands import Check
from layered.checks.runnable import missing_program
from layered.contracts.markdown.text import shorten
from layered.contracts.units import spoken
from layered.dispatch import local
from layered.environment import CommandRun, Environment
from layered.git.repository import git_names
from layered.messages import _
from layered.sandbox.refusals import hosts_among
from layered.settings.schema import WorktreeSettings
from layered.store.workspace import Workspace

_MOST_TRIED = 10  # Of the ways to test one part.
_REPORTS = ("**/surefire-reports/TEST-*.xml", "**/test-results/**/TEST-*.xml")
# How runners that layered does not read say that tests ran.
_COUNTS_TESTS = re.compile(r"(?i)\b[1-9]\d* (tests?|runs|passed|passing|specs?)\b|# pass +[1-9]")


@dataclass(slots=True)
class Found:
    setup: list[str] = field(default_factory=list)
    always: list[str] = field(default_factory=list)
    junit: list[str] = field(default_factory=list)
    hosts: list[str] = field(default_factory=list)  # That a closed network must let through.


class _Proposal(msgspec.Struct):
    setup: list[str]
    checks: list[str]


@dataclass
class _Trial:
    tree: ScratchTree
    there: Environment
    say: Callable[[str], None]
    found: Found

    def _run(self, command: str) -> CommandRun:
        """Run a command. Other machines that it needs are let through, but none of the user's."""
        self.say(_("Trying: {command}", command=command))
        run = Check(command, self.there).run()[0]
        hosts = [one for one in hosts_among(run.refusals) if not one.startswith("127.0.0.1")]
        if not run.passed and (new := [one for one in hosts if one not in self.found.hosts]):
            self.found.hosts += new
            settings = self.there.settings
            allowed = [*(settings.sandbox.hosts or []), *new]
            sandbox = structs.replace(settings.sandbox, network=allowed)
            self.there = replace(self.there, settings=structs.replace(settings, sandbox=sandbox))
            return self._run(command)
        if changed := git_names(self.tree.top, "diff", "--name-only", "-z", "HEAD"):
            git_names(self.tree.top, "checkout", "-q", "HEAD", "--", ".")
            said = _("it changes {name}", name=changed[0])
            return CommandRun(command, 1, said)
        return run

    def _passes(self, command: str, is_good: Callable[[CommandRun], bool]) -> bool:
        if missing_program(command, self.tree.folder):
            return False
        run = self._run(command)
        said = _("it ran out of time") if run.code is None else shorten(run.last_line, 160)
        text = _("  ✓ it took {time}", time=spoken(run.duration_s))
        self.say(text if (passes := is_good(run)) else f"  ✗ {said or _('it ran no test')}")
        return passes

    def _kept(self, commands: list[str]) -> list[str]:
        return [command for command in commands if self._passes(command, lambda run: run.passed)]

    def _ran_tests(self, run: CommandRun) -> bool:
        """A few tests may be red, if the report is whole, since those can be excused."""
        if run.outcomes:
            is_mostly_green = run.outcomes.passes > 4 * len(run.outcomes.failures)
            return is_mostly_green and (run.passed or bool(run.code and run.outcomes.is_whole))
        return run.passed and bool(_COUNTS_TESTS.search(run.output))

    def take(self, part: Part) -> None:
        found, has_copies = self.found, self.there.world().has_databases
        setup = self._kept([*part.setup, *(part.migrations if has_copies else [])])
        for build in dict.fromkeys(["", part.build]):
            if build and not self._kept([build]):
                return
            for command in part.tests[:_MOST_TRIED]:
                if self._passes(command, self._ran_tests):
                    found.setup += setup
                    found.always += [*filter(None, [build]), command, *self._kept(part.linters)]
                    found.junit = [one for one in _REPORTS if any(self.tree.folder.glob(one))]
                    return


def try_project(ws: Workspace, say: Callable[[str], None], may_ask: Callable[[], object]) -> Found:
    """Nothing runs in the checkout. If nothing works and it `may_ask`, the agent is asked."""
    checkout, found = Checkout(ws.project, ws.root), Found()
    parts = [part for part in parts_of(ws.project) if part.tests]
    if not checkout.place.in_git or not (parts or ws.settings.agents):
        return found
    checks = structs.replace(ws.settings.checks, junit=list(_REPORTS), proof="on")
    worktree = WorktreeSettings(copy=ws.settings.worktree.copy, shared=ws.settings.worktree.shared)
    ws = ws.reopen(structs.replace(ws.settings, checks=checks, worktree=worktree))
    now = checkout.tracker().snapshot()
    with (
        local.own_environment(ws, checkout, "") as ours,
        ScratchTrees(ws).open(Version(now.tree), now.head, ours) as (tree, there),
    ):
        trial = _Trial(tree, there, say, found)
        for part in parts:
            trial.take(part)
        if not found.always and ws.settings.default_agent and may_ask():
            try:
                proposal = _proposed(ws, Caller(there), [c for p in parts for c in p.tests])
            except NoAnswer as why:
                say(str(why))
            else:
                for command in proposal.checks:
                    trial.take(Part([command], [c for c in proposal.setup if c not in found.setup]))
        tree.remove()
    return found


def _proposed(ws: Workspace, caller: Caller, tried: list[str]) -> _Proposal:
    def call(problem: str, previous: str) -> Reply:
        prompt = ws.templates.render("prompts/checks", tried=tried)
        agent = caller.available(ws.settings.default_agent)
        return caller.call(Call(agent, "plan", prompt, 600, True))

    def form(reply: str) -> _Proposal | str:
        try:
            text = reply[reply.rfind('{"setup"') : reply.rfind("}") + 1]
            return msgspec.json.decode(text, type=_Proposal)
        except msgspec.DecodeError:
            return _("the agent proposed no commands")

    return ask(call, form, 1)
