"""Judges the work that is in a checkout. Nothing runs there, and no worker starts."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from layered.agents.caller import Caller
from layered.app.setup import init
from layered.app.setup.candidates import parts_of
from layered.app.verify.outcome import Verified, outcome_of
from layered.app.workspace import Warn
from layered.checkout.checkout import Checkout
from layered.checkout.tracking.work import Version, Work
from layered.checkout.worktrees.worktree import Worktree, worktrees_folder
from layered.checks.change import Change
from layered.checks.findings import Finding
from layered.checks.gather import gather
from layered.checks.policy import Policy
from layered.checks.verdict import judge
from layered.checks.wording import listed
from layered.contracts.encoding import decode
from layered.contracts.markdown.text import shorten
from layered.contracts.models import Result, Task
from layered.contracts.reader import parse_task
from layered.contracts.stops import Stopped
from layered.contracts.wire import Event, Progress, Question, Role
from layered.dispatch import local
from layered.errors import LayeredError
from layered.git import objects
from layered.git.repository import git_names, storable, top_level
from layered.messages import _, spoken_language
from layered.secrets import env_files
from layered.settings.loading import load
from layered.settings.schema import NAME, Settings
from layered.state.lines import Withdrawn
from layered.store import exams, loose_checks
from layered.store.workspace import Workspace
from layered.system.disk import digest
from layered.system.state_home import private_folder

Stop = Callable[[], bool]
# With no worker to ask for the exception, the examiner rules on every test that was weakened.
_PLEA = "Exception: tests-change - for tests of behaviour that the task ends"


@dataclass(frozen=True, slots=True)
class Asked:
    text: str
    task: Task
    said_before: str = ""  # It is not examined.
    is_a_strangers: bool = False

    @staticmethod
    def in_words(text: str, said_before: str = "", *, is_a_strangers: bool = False) -> "Asked":
        if not text.strip():
            fix = _('run `layered verify "what was asked"`')
            raise LayeredError(_("nothing was asked"), fix=fix)
        return Asked(text, Task(title=shorten(text, 100), goal=text), said_before, is_a_strangers)

    @staticmethod
    def in_a_file(home: Workspace, data: bytes, name: str) -> "Asked":
        """A task document brings its criteria and its commands. Any other text is only words."""
        data = loose_checks.marked(home, parse_task(data).document, data)[1]
        parsed, text = parse_task(data), decode(data).text
        if not parsed.document.criteria:
            return Asked.in_words(text)
        return Asked(text, parsed.valid(name))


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


def _tried(home: Workspace, ws: Workspace, work: Work, say: Warn, interrupted: Stop) -> Settings:
    """With no workspace, what `init` would write. The old code shows which commands should pass."""
    values = init.of_this_machine(spoken_language())
    name = f"settings-{digest(repr((values, parts_of(home.project))).encode())}.toml"
    if data := home.control.disk.data(name):
        return load(data, Path(NAME))
    for tree in work.base.tree, work.result.tree:
        data = init.settings_text(ws, values, say, lambda text: False, tree, interrupted).encode()
        if (settings := load(data, Path(NAME))).checks.always:
            home.control.disk.write(name, data)
            break
    return settings


@contextmanager
def _own_workspace(home: Workspace, key: str) -> Iterator[Workspace]:
    """It keeps the exam of one request for the next time, and leaves no worktree."""
    root = home.control.disk.root / "verified" / digest(key.encode())
    root.mkdir(parents=True, exist_ok=True)
    ws = Workspace(root).configured(home.settings_data, home.settings, home.project, home.templates)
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
    interrupted: Stop = lambda: False,
    report: str = "",
) -> Verified:
    """Judge all since the tree `base`. `report` is what the worker said, if that is known."""
    checkout = Checkout(home.project, home.root)
    task = replace(asked.task, type="implement", language=spoken_language())
    work = Work(Version(base), Version(tree_now(home)), objects.head(checkout.top))
    if not (changed := objects.differences(checkout.top, base, work.result.tree)):
        fix = _("for work that is committed, add --base with the branch that it began from")
        raise LayeredError(_("nothing has changed"), fix=fix)
    with_secrets = env_files(checkout.top, tracked_too=True)
    for name in git_names(checkout.top, "ls-files", "-z", "--others", "--exclude-standard"):
        if name in changed and checkout.top / name in with_secrets:
            fix = _("have git ignore it or, if it holds no secret, `git add` it")
            raise LayeredError(_("the examiner would see this env file"), fix=fix, where=name)

    with _own_workspace(home, base + asked.text) as ws:
        found = home.settings if home.settings_data else _tried(home, ws, work, say, interrupted)
        ws.settings = replace(found, review="exam", unattended=True, language=spoken_language())
        policy, calls = Policy(task, ws.settings), ws.refresh().calls
        protected = list(filter(checkout.tracker(policy.watch).is_protected, changed))

        def emit(event: Event) -> None:
            if isinstance(event, Progress) and event.kind in ("check", "info", "warning"):
                say(event.text)
            ours.port.emit(event)

        def reserve_call(agent: str, role: Role) -> None:
            ours.port.reserve_call(agent, role)
            say(_("{agent} is examining", agent=agent))

        def ask(question: Question, *, wait: bool) -> None:
            if question.kind != "check_timeout":  # Nobody would answer, so that check has failed.
                ours.port.ask(question, wait=False)

        with (
            local.own_environment(ws, checkout, "", 1, interrupted, asked.is_a_strangers) as ours,
            local.trials(ws) as trials,
            trials.trees.open(work.result, work.head, ours) as (tree, there),
        ):
            change = Change(
                task=task,
                text=asked.text,
                policy=policy,
                goal=asked.said_before,
                checkout=tree,
                report=Result(status="done", summary=report or _PLEA),
                work=work,
                paths=list(map(storable, changed)),
                fingerprint=work.result.tree,
                is_like_scratch=True,
                paper=exams.sealed(ws, ""),
                caller=Caller(there.with_port(emit=emit, reserve_call=reserve_call, ask=ask)),
                templates=ws.templates,
                trials=trials,
            )
            broken = [Finding("protected", listed(protected, 20))] if protected else []
            verdict = judge(gather(change, broken))
        return outcome_of(change, verdict, ws.refresh().calls - calls, can_answer=bool(report))
