"""Judges the work that is in a checkout. Nothing runs there, and no worker starts."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from layered.agents.caller import Caller
from layered.app.setup import init
from layered.app.verify.outcome import Verified, outcome_of
from layered.app.workspace import Warn
from layered.checkout.checkout import Checkout
from layered.checkout.tracking.work import Version, Work
from layered.checkout.worktrees.scratch import ScratchTrees
from layered.checkout.worktrees.worktree import Worktree, worktrees_folder
from layered.checks.change import Change
from layered.checks.findings import unknown
from layered.checks.gather import gather
from layered.checks.policy import Policy
from layered.checks.verdict import judge
from layered.contracts.encoding import decode
from layered.contracts.markdown.text import shorten
from layered.contracts.models import Result, Task
from layered.contracts.reader import parse_task
from layered.contracts.stops import Stopped
from layered.contracts.wire import Event, Progress
from layered.dispatch import local
from layered.errors import LayeredError
from layered.git import objects
from layered.git.repository import storable, top_level
from layered.messages import _, spoken_language
from layered.settings.loading import load
from layered.settings.schema import NAME, Settings
from layered.state.lines import Withdrawn
from layered.store import exams
from layered.store.workspace import Workspace
from layered.system.disk import digest
from layered.system.state_home import private_folder


@dataclass(frozen=True, slots=True)
class Asked:
    text: str
    task: Task
    said_before: str = ""  # It is not examined.
    is_a_strangers: bool = False

    @staticmethod
    def in_words(text: str, said_before: str = "", *, is_a_strangers: bool = False) -> "Asked":
        if not text.strip():
            raise LayeredError(
                _("nothing was asked"), fix=_('run `layered verify "what was asked"`')
            )
        task = Task(
            language=spoken_language(), title=shorten(text, 100), type="implement", goal=text
        )
        return Asked(text, task, said_before, is_a_strangers)

    @staticmethod
    def in_a_file(data: bytes, name: str) -> "Asked":
        """A task document brings its criteria and its commands. Any other text is only words."""
        parsed, text = parse_task(data), decode(data).text
        if not parsed.document.criteria:
            return Asked.in_words(text)
        return Asked(text, replace(parsed.valid(name), language=spoken_language()))

    @staticmethod
    def in_an_issue(home: Workspace, number: int) -> "Asked":
        from layered.app.forge.issues import text_of

        return Asked.in_words(text_of(home, number), is_a_strangers=True)


def home_for(ws: Workspace | None) -> Workspace:
    """The project's workspace or, if it has none, a stand-in that lies outside the project."""
    top = top_level(ws.project if ws else Path.cwd())
    if not top or not objects.head(top):
        fix = _("run it in a git repository that has a commit")
        raise LayeredError(_("there is no old code to compare with"), fix=fix)
    if ws:
        return ws
    home = Workspace(private_folder(top).root / "verify")
    home.project, home.is_a_stand_in = top, True
    return home


def tree_now(home: Workspace) -> str:
    return Checkout(home.project, home.root).tracker().snapshot().tree


def base_of(home: Workspace, ref: str | None) -> str:
    """The tree of the merge base with `ref`, or else that of the last commit."""
    top = home.project
    other = objects.resolve(top, ref or "HEAD")
    if not other or not (base := objects.merge_base(top, "HEAD", other)):
        fix = _("fetch it with its history, or name another")
        raise LayeredError(_("there is no merge base with {ref}", ref=ref), fix=fix)
    return objects.tree_of(top, base)


def _settings(home: Workspace, work: Work, say: Warn) -> Settings:
    """With no workspace, what `init` would write. The old code shows which commands should pass."""
    if home.settings_data:
        return home.settings
    values = init.of_this_machine(spoken_language())
    name = f"settings-{digest(repr(values).encode())}.toml"
    if data := home.control.disk.data(name):
        return load(data, Path(NAME))
    home.disk.make_root()
    for version in work.base, work.result:
        data = init.settings_text(home, values, say, lambda question: False, version.tree).encode()
        if (settings := load(data, Path(NAME))).checks.always:
            home.control.disk.write(name, data)
            break
    return settings


@contextmanager
def _own_workspace(home: Workspace, settings: Settings, key: str) -> Iterator[Workspace]:
    """It keeps the exam of one request for the next time, and leaves no worktree."""
    settings = replace(settings, review="exam", unattended=True, language=spoken_language())
    root = home.control.disk.root / "verified" / digest(key.encode())
    root.mkdir(parents=True, exist_ok=True)
    ws = Workspace(root).configured(home.settings_data, settings, home.project, home.templates)
    with ws.control.lock("verify").held():
        try:
            yield ws
        except Stopped as stopped:
            asked = (request.message for request in ws.refresh().requests.values())
            raise LayeredError(next(asked, str(stopped))) from None
        finally:
            ws.record(*map(Withdrawn, ws.refresh().requests))
            for tree in worktrees_folder(ws).glob("_scratch-*"):
                Worktree(ws, tree.name).remove()
            with suppress(OSError):
                worktrees_folder(ws).rmdir()


def verify(
    home: Workspace,
    asked: Asked,
    base: str,
    say: Warn,
    interrupted: Callable[[], bool] = lambda: False,
    report: str = "",
) -> Verified:
    """Judge all since the tree `base`. `report` is what the worker said, if that is known."""
    checkout = Checkout(home.project, home.root)
    work = Work(Version(base), Version(tree_now(home)), objects.head(checkout.top))
    if not (changed := objects.differences(checkout.top, base, work.result.tree)):
        fix = _("for work that is committed, add --base with the branch that it began from")
        raise LayeredError(_("nothing has changed"), fix=fix)

    def emit(event: Event) -> None:
        if isinstance(event, Progress) and event.kind in ("check", "info", "warning"):
            say(event.text)
        ours.port.emit(event)

    with (
        _own_workspace(home, _settings(home, work, say), base + asked.text) as ws,
        local.own_environment(ws, checkout, "", 1, interrupted, asked.is_a_strangers) as ours,
        local.trials(ws) as trials,
        ScratchTrees(ws).open(work.result, work.head, ours.with_port(emit=emit)) as (tree, there),
    ):
        calls = ws.refresh().calls
        change = Change(
            task=asked.task,
            text=asked.text,
            policy=Policy(asked.task, ws.settings),
            goal=asked.said_before,
            checkout=tree,
            report=Result(status="done", summary=report or asked.text),
            work=work,
            paths=list(map(storable, changed)),
            fingerprint=work.result.tree,
            is_like_scratch=True,
            paper=exams.sealed(ws, ""),
            caller=Caller(there),
            templates=ws.templates,
            trials=trials,
        )
        findings = gather(change)
        if not change.policy.is_examined:
            findings.append(unknown("not_reviewed", _("no agent examined the requirements")))
        return outcome_of(change, judge(findings), ws.refresh().calls - calls)
