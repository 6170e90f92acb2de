"""The hooks of Claude Code and Codex: note what is asked, and judge a turn that changed files."""

import msgspec

from layered.app.verify.verifying import Asked, tree_now, verify
from layered.app.workspace import Warn, Workspace
from layered.contracts.markdown.text import clip
from layered.errors import LayeredError
from layered.messages import _
from layered.system.disk import digest

_MOST_BLOCKS = 2  # For one request.
_MOST_PROMPTS = 5


class _Event(msgspec.Struct):
    hook_event_name: str
    session_id: str
    prompt: str = ""
    last_assistant_message: str | None = None


class _Conversation(msgspec.Struct):
    earlier: list[str] = []  # What was asked up to the last turn that was judged,
    asked: list[str] = []  # and since.
    base: str = ""  # The tree before the request. It is empty once the turn has been let go.
    blocks: int = 0
    is_judged: bool = False


def answer(home: Workspace, data: bytes, say: Warn) -> dict[str, str]:
    """What a hook prints for one event."""
    try:
        event = msgspec.json.decode(data, type=_Event)
    except msgspec.DecodeError as error:
        raise LayeredError(_("this is no hook's input: {error}", error=error)) from None
    disk, name = home.control.disk, f"conversations/{digest(event.session_id.encode())}.json"
    known = disk.load(name, _Conversation) or _Conversation()
    try:
        if event.hook_event_name == "Stop":
            return _at_the_stop(home, known, event.last_assistant_message or "", say)
        if known.is_judged:
            known = _Conversation(earlier=[*known.earlier, *known.asked][-_MOST_PROMPTS:])
        known.asked = [*known.asked, clip(event.prompt, 20_000)][-_MOST_PROMPTS:]
        known.base = known.base or tree_now(home)  # A turn that was cut short still counts.
        return {}
    finally:
        disk.write(name, msgspec.json.encode(known))


def _at_the_stop(home: Workspace, known: _Conversation, report: str, say: Warn) -> dict[str, str]:
    base, known.base = known.base, ""
    if not base or base == tree_now(home):
        return {}
    known.is_judged = True
    asked = Asked.in_words("\n\n".join(known.asked), clip("\n\n".join(known.earlier), 4000))
    verified = verify(home, asked, base, say, report=report)
    if verified.outcome == "failed" and known.blocks < _MOST_BLOCKS:
        known.base, known.blocks = base, known.blocks + 1
        return {"decision": "block", "reason": f"layered: {verified}"}
    said = verified.headline if verified.outcome == "held" else str(verified)
    return {"systemMessage": f"layered: {said}"}
