"""Whether `allow_commands` covers a command line."""

import shlex

_SYNTAX = frozenset(";|&<>()$`\\\n\r{}*?[]~#!")


def is_allowed(command: str, allowed: list[str]) -> bool:
    """Each part between `&&` starts with an allowed argument list and has no other syntax."""
    parts = _parts(command)
    prefixes = [words[0] for words in map(_parts, allowed) if words and len(words) == 1]
    return bool(parts) and all(
        any(part[: len(prefix)] == prefix for prefix in prefixes) for part in parts or []
    )


def _parts(command: str) -> list[list[str]] | None:
    texts, quote, index = [""], "", 0
    while index < len(command):
        character = command[index]
        index += 1
        if quote:
            if quote == '"' and character in "$`\\":
                return None
            quote = "" if character == quote else quote
        elif character in "'\"":
            quote = character
        elif command[index - 1 : index + 1] == "&&":
            texts.append("")
            index += 1
            continue
        elif character in _SYNTAX:
            return None
        texts[-1] += character
    parts = [] if quote else [shlex.split(text) for text in texts]
    return parts if parts and all(parts) else None
