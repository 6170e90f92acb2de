"""Whether `allow_commands` covers a command line."""

import shlex

_SYNTAX = frozenset(";|&<>()$`\\\n\r{}*?[]~#!")


def is_allowed(command: str, allowed: list[str]) -> bool:
    """Whether every part of `command` between `&&` starts with an allowed argument list.

    A command with any other shell syntax is never allowed.
    """
    parts = _parts(command)
    prefixes = [words[0] for words in map(_parts, allowed) if words and len(words) == 1]
    if not parts:
        return False
    return all(any(part[: len(prefix)] == prefix for prefix in prefixes) for part in parts)


def _parts(command: str) -> list[list[str]] | None:
    """Split a command at `&&` into argument lists. None for other syntax or an empty part."""
    texts = [""]
    quote = ""  # The quotation mark that is open, if any.
    index = 0
    while index < len(command):
        character = command[index]
        index += 1
        if quote:
            if quote == '"' and character in "$`\\":
                return None
            if character == quote:
                quote = ""
        elif character in "'\"":
            quote = character
        elif command[index - 1 : index + 1] == "&&":
            texts.append("")
            index += 1
            continue
        elif character in _SYNTAX:
            return None
        texts[-1] += character
    if quote:
        return None
    parts = [shlex.split(text) for text in texts]
    return parts if all(parts) else None
