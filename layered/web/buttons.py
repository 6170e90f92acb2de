"""Words a text for the page, where a button does what a command does in the terminal."""

import re

from layered.contracts.wire import Request
from layered.messages import N_, _, spoken_language

_BUTTONS = {
    "retry": N_("Retry"),
    "accept": N_("Accept"),
    "redo": N_("Send back"),
    "undo": N_("Undo"),
    "cancel": N_("Cancel"),
    "tell": N_("Tell the agent"),
    "pause": N_("Pause"),
    "resume": N_("Resume"),
    "budget": N_("Change the caps"),
    "diff": N_("Changes"),
    "log": N_("Log"),
    "show": N_("Exam"),
}
_NAMES = "|".join(_BUTTONS)
_COMMAND = re.compile(rf"`layered ({_NAMES})\b[^`]*`|layered ({_NAMES}) [\w.-]*\w", re.ASCII)
_OPTION = re.compile(r"`(\w+)(?: TEXT)?`")
# What these ask about must be read letter by letter, so it is never rendered.
_VERBATIM = (
    *("permission", "commands", "plan", "edited", "reused", "confirm"),
    *("check_timeout", "loose_check"),
)


def with_buttons(text: str) -> str:
    return _COMMAND.sub(lambda found: f"“{_(_BUTTONS[found[1] or found[2]])}”", text)


def is_prose(request: Request) -> bool:
    return request.kind not in _VERBATIM


def labels_of(request: Request) -> list[str]:
    labels = request.option_labels(spoken_language())
    if request.kind == "decision":
        labels[request.options.index("reply")] = _("Decide in these words")
    return labels


def message_of(request: Request) -> str:
    """A request's message, which names each option as its button does."""
    labels = dict(zip(request.options, labels_of(request), strict=False))

    def named(found: re.Match[str]) -> str:
        return f"“{labels[found[1]]}”" if found[1] in labels else found[0]

    if request.kind == "plan":  # Only its first line is ours.
        first, newline, rest = request.message.partition("\n")
        return _OPTION.sub(named, first) + newline + rest
    if request.kind in ("question", "planning", "check_timeout"):
        return _OPTION.sub(named, request.message)
    return request.message
