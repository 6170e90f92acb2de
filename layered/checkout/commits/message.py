"""The message of a task's commit."""

import re
from functools import cache
from pathlib import Path

from layered.contracts.account import Account
from layered.contracts.escape import without_orders
from layered.contracts.models import Task
from layered.contracts.templates import Templates
from layered.git.repository import git
from layered.secrets import cleaner_for
from layered.settings.schema import Settings

_CONVENTIONAL = re.compile(r"[a-z]+(\([^()]*\))?!?: \S")
# The first of these that fits the title gives the type. Otherwise it is a feature.
_TYPES = (
    ("fix", r"^(fix|mend|repair|correct|resolve|handle|prevent)|\bbugs?\b|修复|修正"),
    ("test", r"^(add |write |more )?(\w+ )?tests?\b|^(补充|添加|编写).*测试$"),
    ("docs", r"^document|\b(docs?|readme|changelog)\b|文档"),
    ("refactor", r"^(refactor|rename|move|extract|simplify|split)|重构"),
    ("perf", r"^(speed up|optimi[sz]e)|性能"),
    ("chore", r"^(bump|upgrade|clean)|升级"),
)
_LONGEST_HEADER = 72


@cache
def _is_conventional(top: Path) -> bool:
    """Whether most of the recent history follows Conventional Commits."""
    options = "-30", "--no-merges", "--no-show-signature", "--format=%s"
    subjects = git(top, "log", *options, ok=128).decode(errors="replace").splitlines()
    return sum(bool(_CONVENTIONAL.match(subject)) for subject in subjects) * 2 > len(subjects)


def conventional_header(title: str) -> str:
    if not _CONVENTIONAL.match(title):
        kind = next((k for k, words in _TYPES if re.search(words, title, re.IGNORECASE)), "feat")
        title = f"{kind}: {title[:1].lower()}{title[1:]}"
    if len(title) > _LONGEST_HEADER:
        whole_words = title[: _LONGEST_HEADER + 1].rpartition(" ")[0]
        title = title[:_LONGEST_HEADER] if whole_words.endswith(":") else whole_words
    return title.rstrip(".。")


def commit_message(
    top: Path, task: Task, templates: Templates, settings: Settings, account: Account | None = None
) -> str:
    subject = (account and account.subject) or task.title
    if _is_conventional(top):
        subject = conventional_header(subject)
    is_follow_up = bool(account and account.landed)
    text = templates.render("commit-message", task=task, subject=subject, is_follow_up=is_follow_up)
    return without_orders(cleaner_for(settings, top)(text))


def undo_message(
    top: Path, task_id: str, title: str, reason: str, templates: Templates, settings: Settings
) -> str:
    subject = f'Revert "{title}"'
    if _is_conventional(top):
        subject = conventional_header(f"revert: {title[:1].lower()}{title[1:]}")
    text = templates.render("undo-message", subject=subject, reason=reason, task_id=task_id)
    return without_orders(cleaner_for(settings, top)(text))
