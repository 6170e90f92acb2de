"""The keys of layered.toml, each with its default."""

import re
from typing import Annotated, Any, Final, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from layered.contracts.models import Language, RemarkRule
from layered.errors import LayeredError
from layered.messages import _

NAME = "layered.toml"
FORMAT = 4  # Of the whole workspace. The journal's first line repeats it.
AgentKind = Literal["claude", "codex", "gemini", "acp", "openai", "remote", "command"]
# CLIs that need no adapter of their own, each with the command that makes it speak ACP.
ACP_PROGRAMS = {
    "opencode": ["opencode", "acp"],
    "copilot": ["copilot", "--acp"],
    "qwen": ["qwen", "--acp"],
    "kimi": ["kimi", "acp"],
}
# The CLIs that need no set-up, each with the settings that its name stands for.
KNOWN_AGENTS: dict[str, dict[str, Any]] = {
    **{name: {"kind": name} for name in ("claude", "codex", "gemini")},
    **{name: {"kind": "acp", "command": command} for name, command in ACP_PROGRAMS.items()},
}
FORGE_TOKENS = (
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "GITEA_TOKEN",
    "FORGEJO_TOKEN",
)
HOST = re.compile(r"(\*\.(?=.+\.)|)([a-z0-9-]+(\.[a-z0-9-]+)+|localhost)(:\d{1,5})?", re.IGNORECASE)
_OPENAI = "https://api.openai.com/v1"
_PERSPECTIVES = {"codex": "backend", "gemini": "frontend"}


class Duration(float):
    """Seconds, written as `90s`, `30m` or `2h`."""


class AgentSettings(Struct, frozen=True, forbid_unknown_fields=True):
    kind: AgentKind
    command: list[str] = []
    model: str | None = None
    env: dict[str, str] = {}
    base_url: str = ""
    api_key_env: str = ""
    agent: str | None = None  # The rest are for a remote agent. This is the server's name for it.
    auto_approve: bool = False
    http_timeout: Duration = Duration(300)
    sse_timeout: Duration = Duration(600)
    perspective: str = ""
    permissions: Literal["ask", "allow", "deny", "sandbox"] = "ask"

    @property
    def program(self) -> str:
        return (self.command or [self.kind])[0]

    @property
    def is_local(self) -> bool:
        """Whether the agent is a program on this machine, and not a server."""
        return self.kind not in ("openai", "remote")

    @property
    def address(self) -> str:
        url = (self.base_url or _OPENAI).partition("#")[0].rstrip("/")
        return url if "://" in url else f"http://{url}"

    @property
    def key_variable(self) -> str:
        """The variable that holds the server's key. OpenAI's own key goes to no other server."""
        if self.kind == "remote":
            return self.api_key_env or "LAYERED_REMOTE_TOKEN"
        return self.api_key_env or ("OPENAI_API_KEY" if self.address == _OPENAI else "")


class ProgressSettings(Struct, frozen=True, forbid_unknown_fields=True):
    progress_callback: bool = True
    progress_interval: Annotated[int, Meta(ge=1)] = 30_000  # Milliseconds.
    warning_threshold: Annotated[int, Meta(ge=1)] = 45_000
    show_reasoning: bool = False
    debug: bool = False


class NotifierSettings(Struct, frozen=True, forbid_unknown_fields=True):
    kind: Literal["zhi", "webhook", "command", "apprise"]
    command: list[str] = []
    url: str = ""
    headers: dict[str, str] = {}
    progress: bool | None = None

    @property
    def wants_progress(self) -> bool:
        """Otherwise only requests and endings are sent. That is the default for a chat or mail."""
        return self.kind != "apprise" if self.progress is None else self.progress


class Budget(Struct, frozen=True, forbid_unknown_fields=True):
    usd: Annotated[float, Meta(ge=0)] | None = None
    calls: Annotated[int, Meta(ge=0)] | None = None
    tasks: Annotated[int, Meta(ge=0)] | None = None
    time: Duration | None = None


class ChecksSettings(Struct, frozen=True, forbid_unknown_fields=True):
    always: list[str] = []
    final: list[str] = []
    proof: Literal["on", "required", "off"] = "on"
    tests: list[str] = []
    junit: list[str] = []
    serial: bool = False
    no_remarks: list[RemarkRule] = []

    @property
    def of_the_project(self) -> list[str]:
        return list(dict.fromkeys([*self.always, *self.final]))


class WorktreeSettings(Struct, frozen=True, forbid_unknown_fields=True):
    setup: list[str] = []
    teardown: list[str] = []
    shared: list[str] = []  # Variables whose service every tree may use as it is.
    copy: list[str] = []
    preflight: bool = True


class SandboxSettings(Struct, frozen=True, forbid_unknown_fields=True):
    write: list[str] = []
    hide: list[str] = []
    read: list[str] = []
    network: list[str] | Literal["open"] | None = None  # None leaves it open too, unsaid.

    @property
    def hosts(self) -> list[str] | None:
        """All that can be reached, or None if the network is open."""
        return self.network if isinstance(self.network, list) else None


class ClusterSettings(Struct, frozen=True, forbid_unknown_fields=True):
    namespace: str = "default"
    tls: bool = False  # A certificate or an API key turns it on too.
    ca: str = ""
    cert: str = ""
    key: str = ""
    api_key_env: str = "TEMPORAL_API_KEY"
    remote: str = "origin"
    lost_after: Duration = Duration(60)


class ForgeSettings(Struct, frozen=True, forbid_unknown_fields=True):
    kind: Literal["github", "gitea", "forgejo"] | None = None
    remote: str = "origin"
    url: str = ""  # The site's address, where an SSH remote does not give it.


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    format: int = FORMAT
    language: Language | None = None
    project: str | None = None
    agent: str | None = None
    reviewer: str | None = None
    review: Literal["criteria", "always", "exam"] = "criteria"
    planner: str | None = None
    fallback: str | None = None
    escalate: list[str] = []
    commit: bool = False
    branch: str | None = None
    unattended: bool = False
    attempts: Annotated[int, Meta(ge=1)] = 3
    timeout: Duration = Duration(1800)
    check_timeout: Duration = Duration(600)
    start_timeout: Duration = Duration(120)
    park_after: Duration = Duration(300)
    rest: Duration = Duration(2)
    allow_commands: list[str] = []
    protect: list[str] = []
    panel: list[str] = []
    max_rounds: Annotated[int, Meta(ge=1)] = 5
    on_degraded: Literal["ask", "accept", "fail"] = "ask"
    budget: Budget = msgspec.field(default_factory=Budget)
    checks: ChecksSettings = msgspec.field(default_factory=ChecksSettings)
    worktree: WorktreeSettings = msgspec.field(default_factory=WorktreeSettings)
    sandbox: SandboxSettings = msgspec.field(default_factory=SandboxSettings)
    progress: ProgressSettings = msgspec.field(default_factory=ProgressSettings)
    cluster: ClusterSettings = msgspec.field(default_factory=ClusterSettings)
    forge: ForgeSettings = msgspec.field(default_factory=ForgeSettings)
    agents: dict[str, AgentSettings] = {}
    aliases: dict[str, str] = {}
    notify: dict[str, NotifierSettings] = {}

    @property
    def default_agent(self) -> str | None:
        able = [name for name, agent in self.agents.items() if agent.kind != "openai"]
        return self.agent or min(able, key=lambda name: name in self.escalate, default=None)

    @property
    def examines(self) -> bool:
        return self.review == "exam" and bool(self.reviewer or self.default_agent)

    @property
    def wants_sandbox(self) -> bool:
        return any(a.is_local and a.permissions == "sandbox" for a in self.agents.values())

    def granting(self, commands: list[str], *, unattended: bool = False) -> "Settings":
        """A copy with the commands that the guardian allowed for one run."""
        allowed = [*self.allow_commands, *commands]
        return replace(self, allow_commands=allowed, unattended=unattended or self.unattended)

    def with_agents(self, names: list[str]) -> "Settings":
        """A copy that has all these agents. A known CLI needs no set-up; other names must exist."""
        agents = dict(self.agents)
        permissions: Final = "ask" if self.sandbox.hosts is None else "sandbox"
        for name in names:
            if name in KNOWN_AGENTS:
                agents.setdefault(
                    name, AgentSettings(**KNOWN_AGENTS[name], permissions=permissions)
                )
            else:
                self.find_agent(name)
        return replace(self, agents=agents)

    def perspective_of(self, name: str) -> str:
        agent = self.find_agent(name)
        return agent.perspective or _PERSPECTIVES.get(agent.kind) or _PERSPECTIVES.get(name, "")

    def agent_called(self, name: str | None) -> str | None:
        """The agent that the task API's client means. None is the default one."""
        if name is None or name in self.agents or name in self.aliases:
            return self.aliases.get(name or "", name)
        # The client's own roles. Whoever has one must be able to work.
        roles = {"code-reviewer": self.reviewer, "plan": self.planner}
        agent = None if name in ("build", "general") else roles.get(name, name)
        return None if agent in self.agents and self.agents[agent].kind == "openai" else agent

    def find_agent(self, name: str | None) -> AgentSettings:
        if name in self.agents:
            return self.agents[name]
        if name is None:
            fix = _(
                'add two lines to {name}: [agents.claude] and kind = "claude" (or codex, gemini)',
                name=NAME,
            )
            raise LayeredError(_("no agent is set up"), fix=fix)
        known = _("name one of {names}, or ", names=", ".join(self.agents)) if self.agents else ""
        fix = _("{known}add [agents.{name}] to {file}", known=known, name=name, file=NAME)
        raise LayeredError(_("the agent {name!r} is not in the settings", name=name), fix=fix)
