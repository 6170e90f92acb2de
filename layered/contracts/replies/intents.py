"""What a chat wants, where its reply holds neither a task nor a report."""

import re
from pathlib import PurePosixPath

QUESTION = re.compile(r"\?(\s|$)|？")
_GO_ON = re.compile(r"\b(go on|continue|proceed|carry on|queue is)\b|继续|队列不[用需]", re.I)
_MET = re.compile(r"\bgoal\b.{0,30}\b(met|achieved|reached)\b|目标.{0,8}(达成|完成|实现)", re.I)
_DENIES = re.compile(r"\bnot\b|n['’]t\b|[未没]", re.IGNORECASE)
_TO_SEE = re.compile(
    r"\b(show|paste|send|share|provide|attach|see|look at|contents?|need)\b"
    r"|贴|发给?我|发来|给我|提供|看|内容|源码",
    re.IGNORECASE,
)
_MOST_FILES = 10


def wants_to_go_on(text: str) -> bool:
    return bool(_GO_ON.search(text)) and not QUESTION.search(text)


def says_the_goal_is_met(text: str) -> bool:
    return bool(_MET.search(text)) and not _DENIES.search(text) and not QUESTION.search(text)


def files_asked_for(text: str, project_files: list[str]) -> list[str]:
    """The files that a reply asks to see. A name that looks like one of the project's counts."""
    if not _TO_SEE.search(text):
        return []
    known = set(project_files)
    endings = {PurePosixPath(name).suffix for name in known} - {""}
    paths = re.findall(r"[\w./-]*\w", text, re.ASCII)
    named = [name for name in [*paths, *text.split()] if name in known]
    named += [name for name in paths if PurePosixPath(name).suffix in endings]
    return list(dict.fromkeys(named))[:_MOST_FILES]
