"""What an answer stands for when it names no position, as those of the original `mad` never do."""

import re

from layered.contracts.discussion import position_key

_BETWEEN_OPTIONS = re.compile(r"\s(?:vs\.?|versus|or)\s|还是|或者?", re.IGNORECASE)
_OPEN_QUESTION = re.compile(r"\b(which|what|how|where)\b|哪|什么|如何|怎[么样]|选型", re.IGNORECASE)
_WORD = re.compile(r"[a-z][a-z0-9+#.]*|[\u4e00-\u9fff]{2,}")
_DENIES = re.compile(r"\b(not|no|never|against)\b|n['’]t|不[应该要宜建同用]|反对|暂不", re.I)


def _options(topic: str) -> list[str]:
    """The words on both sides of each "or" in the topic."""
    sides = [_WORD.findall(side) for side in _BETWEEN_OPTIONS.split(position_key(topic))]
    if len(sides) < 2 or not all(sides):
        return []
    return [sides[0][-1], *(side[0] for side in sides[1:])]


def is_choice(topic: str) -> bool:
    """Whether the topic asks for an answer. Otherwise it proposes one, which can be agreed to."""
    return bool(_options(topic) or _OPEN_QUESTION.search(topic))


def favoured_option(topic: str, content: str) -> str | None:
    """The topic's option that an answer names first, outside a denial."""
    for clause in re.split(r"[,;，；。!！\n]|\.\s", position_key(content[:2000])):
        named = [(clause.index(one), one) for one in _options(topic) if one in clause]
        if named and not _DENIES.search(clause[: min(named)[0]]):
            return min(named)[1]
    return None


def begins_with_denial(content: str) -> bool:
    return bool(_DENIES.search(re.split(r"[,;，；。!！\n]|\.\s", content.strip()[:400])[0]))
