"""The kinds of request, and how each is treated, in one table."""

from dataclasses import dataclass
from typing import Literal

RequestKind = Literal[
    "permission",  # An agent wants to do something.
    "access",  # A host that the sandbox refused, or files of which no copy can be kept.
    "question",  # An agent ended without a status.
    "ask",  # `layered ask`.
    "aside",  # An agent asks, and goes on working meanwhile.
    "commands",  # Acceptance commands that the guardian has not written.
    "confirm",  # A handoff under `--confirm`.
    "check_timeout",
    "agent",  # A pause: no work is possible until its `cause` is mended.
    "edited",  # A save that changes a running task.
    "reused",  # A save with a different task under a used ID.
    "slow",  # An agent has been silent for a while.
    "degraded",  # A collab lost a model.
    "collab_failed",  # A collab lost all its models.
    "decision",  # A discussion has no consensus.
    "plan",  # A plan, with its commands.
    "choices",  # A goal's first plan, with what it asks and assumes.
    "planning",  # The planner is blocked, or gets nowhere.
    "result",  # A result without an ID, after a cancel.
    "loose_check",  # A command that is typed like a check, and is none that layered knows.
    "manual",  # A step that is the guardian's to do.
]
PauseCause = Literal["agent", "git", "setup", "machine", "restarts"]
EVERY_AGENT = "*"  # The subject of a pause that holds all tasks.


@dataclass(frozen=True, slots=True)
class Rules:
    holds_task: bool = True  # The task does not go on without the answer.
    holds_goal: bool = False  # Nor does the planner of the goal that it is about.
    outlives_task: bool = False  # The request stays open after its task has ended.
    agent_waits: bool = False  # A live agent waits for the answer, until `park_after`.
    reaches_agent: bool = False  # The answer is repeated in the agent's next prompt.
    can_cancel_task: bool = False  # The option `cancel` ends the task.
    is_permission: bool = False  # `--auto-approve` may answer it.
    is_pause: bool = False  # Mending needs a new start, so no prompt asks for an answer.
    can_wait: bool = False  # It is for later, so no prompt asks and no run stays for it.
    is_confirmation: bool = True  # The task API offers it to be approved or rejected.
    is_markdown: bool = False  # The message is our own Markdown, and safe to render.


KINDS: dict[RequestKind, Rules] = {
    "permission": Rules(agent_waits=True, reaches_agent=True, is_permission=True),
    "access": Rules(can_cancel_task=True),
    "question": Rules(reaches_agent=True, can_cancel_task=True),
    "ask": Rules(agent_waits=True, reaches_agent=True),
    "aside": Rules(holds_task=False),
    "commands": Rules(),
    "confirm": Rules(can_cancel_task=True),
    "check_timeout": Rules(holds_goal=True),
    "agent": Rules(holds_goal=True, outlives_task=True, is_pause=True, is_confirmation=False),
    "edited": Rules(holds_task=False, outlives_task=True),
    "reused": Rules(holds_task=False, outlives_task=True),
    "slow": Rules(holds_task=False, is_confirmation=False, is_markdown=True),
    "degraded": Rules(is_markdown=True),
    "collab_failed": Rules(is_markdown=True),
    "decision": Rules(can_cancel_task=True),
    "plan": Rules(holds_goal=True),
    "choices": Rules(holds_goal=True),
    "planning": Rules(holds_goal=True),
    "result": Rules(),
    "loose_check": Rules(can_cancel_task=True),
    "manual": Rules(can_cancel_task=True, can_wait=True),
}
