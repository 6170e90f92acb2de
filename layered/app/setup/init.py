"""Makes a workspace."""

import os
import platform
import shutil
import subprocess
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

from layered.app.setup.trial import Found, try_project
from layered.app.workspace import Warn, open_at, require_guardian
from layered.contracts.models import Language
from layered.errors import LayeredError
from layered.git.repository import git_names, top_level
from layered.messages import _, locale_language, speak
from layered.sandbox import bubblewrap, srt
from layered.sandbox.network import mirrors
from layered.settings import loading, schema
from layered.settings.schema import FORMAT
from layered.store import locate, records
from layered.store.control import WORKSPACE_VARIABLE
from layered.store.workspace import STATE, TASK, Workspace
from layered.strategic.session_state.state_file import bring_up_to_date

_IGNORED = (
    "/journal.jsonl",
    "/tasks/*/",
    "/lanes/",
    "/discussions/",
    "/kept/",
    "/plans/*-*-*-*.md",
    "/plans/events.jsonl",
    "/report.md",
    "/.staging/",
    "/current-task.md",
    "/task-result.md",
    "/session-state.md",
)


@dataclass(frozen=True, slots=True)
class Made:
    ws: Workspace
    is_new: bool
    in_git: bool


def root_for(named: str | None) -> Path:
    if named := named or os.environ.get(WORKSPACE_VARIABLE):
        return Path(named).expanduser()
    here = Path.cwd()
    has_own_files = any((here / name).exists() for name in (schema.NAME, STATE, TASK))
    if locate.nearest([here]) == here and has_own_files:
        return here
    return project_top() / "workspace"


def project_top() -> Path:
    """The top of the git repository here, or else the current folder."""
    return top_level(Path.cwd()) or Path.cwd()


def init(
    named: str | None,
    language: Language | None,
    warn: Warn,
    agrees: Callable[[str], bool | None],
    *,
    fresh: bool = False,
) -> Made:
    """Make a workspace and trust it. Files that exist are kept."""
    require_guardian(_("make and trust a workspace"))
    root = root_for(named).resolve()
    if fresh:
        ws = Workspace(root)
        if ws.refresh().seq:
            fix = _("delete the workspace first, or leave --fresh out")
            raise LayeredError(_("this workspace has tasks"), fix=fix, where=str(root))
        ws.disk.set_backup_aside(time.strftime("%Y%m%d-%H%M%S"))
    had_settings = (root / schema.NAME).exists()
    ws = open_at(root, warn)
    ws.disk.make_root()
    is_new = ws.disk.stat(schema.NAME) is None
    hand_kept = bool(ws.disk.stat(STATE) or ws.disk.stat(TASK))
    if is_new:
        _ignore_environments(ws, warn)
        if any(map(shutil.which, schema.KNOWN_AGENTS)):
            _offer_srt(warn, agrees)
        values = of_this_machine(language or (ws.language if hand_kept else locale_language()))
        text = settings_text(ws, values, warn, agrees)
        ws.disk.write(schema.NAME, text.encode(), durable=True)
        ws = Workspace(root)
        speak(ws.language)
    # A project whose top folder is the workspace may have a tasks/ of its own.
    wanted = [line.replace("*/", "T-*/") if root == ws.project else line for line in _IGNORED]
    present = (ws.disk.data(".gitignore") or b"").decode(errors="replace").splitlines()
    if missing := [line for line in wanted if line not in present]:
        ws.disk.append(".gitignore", "\n".join([*missing, ""]).encode())
    records.trust(ws)
    if not hand_kept:
        bring_up_to_date(ws)
    return Made(ws, not had_settings, top_level(ws.project) is not None)


def of_this_machine(language: Language) -> dict[str, object]:
    agents = [name for name in schema.KNOWN_AGENTS if shutil.which(name)]
    is_a_mac = platform.system() == "Darwin"  # Without srt, the CLIs' own sandboxes are used.
    return {
        "format": FORMAT,
        "language": language,
        "agents": agents,
        "acp": schema.ACP_PROGRAMS,
        "has_sandbox": bool(agents) and (is_a_mac or not bubblewrap.obstacle()),
        "has_network_list": not srt.obstacle(),
    }


def _offer_srt(warn: Warn, agrees: Callable[[str], bool | None]) -> None:
    question = _("Only srt can close the agents' network. Run `{command}`?", command=srt.INSTALL)
    if not shutil.which("srt") and shutil.which("npm") and agrees(question):
        subprocess.run(srt.INSTALL.split(), stdin=subprocess.DEVNULL)
        if obstacle := srt.obstacle():
            warn(f"{obstacle}; {srt.remedy()}")


def _ignore_environments(ws: Workspace, warn: Warn) -> None:
    """Worktrees get only what git ignores. Python 3.13 and uv write this same file themselves."""
    for folder in (marker.parent for marker in ws.project.glob("*/pyvenv.cfg")):
        listed = "ls-files", "-z", "--others", "--exclude-standard", "pyvenv.cfg"
        if top_level(folder) and git_names(folder, *listed):
            with (folder / ".gitignore").open("a") as rules:
                rules.write("\n*\n")
            warn(_("Git now ignores {name}, so that worktrees get a copy.", name=folder.name))


def settings_text(
    ws: Workspace,
    values: dict[str, object],
    warn: Warn,
    agrees: Callable[[str], bool | None],
    tree: str = "",
    interrupted: Callable[[], bool] = lambda: False,
) -> str:
    """The settings, with the commands that have worked in a trial under those very settings."""
    hosts = mirrors(ws.project)
    plain = ws.templates.render("layered.toml", **values, **asdict(Found(hosts=hosts)))
    trying = ws.reopen(loading.load(plain.encode(), ws.root / schema.NAME))
    question = _("No test command worked. Have the agent propose one, in one read-only call?")
    found = try_project(trying, warn, lambda: agrees(question), tree, interrupted)
    found.hosts[:0] = hosts
    return ws.templates.render("layered.toml", **values, **asdict(found))
