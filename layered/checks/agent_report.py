"""Reads an agent's report: a claim, which counts only for this task and only with a status."""

import glob
import mimetypes
import os
import re
from pathlib import Path
from urllib.parse import unquote

from layered.contracts.markdown.text import spans
from layered.contracts.models import Result
from layered.contracts.replies.reports import find_report
from layered.messages import N_, _

DISPUTE = "dispute|异议"
ASSUMPTION = "assumption|假设"
COMMIT = "commit subject|提交标题"
_LINK = re.compile(r"\]\(([^()\s]+)\)")
_POSITION = re.compile(r"(?::\d+(?:[-:,]\d+)*|#.*|::.*|[（(].*)$")
_LIKE_A_PATH = re.compile(r"[^\s<>{}]*(?:\.[A-Za-z]\w{0,9}|/)|\.{0,2}/\S+")


def read_report(text: str, task_id: str, dispatch: int) -> Result | str:
    """The report in `text`, or why there is none."""
    parsed = find_report(text, task_id)
    if parsed.errors:
        return parsed.errors[0].message if text.strip() else _("the reply is empty")
    return why_stale(parsed.document, task_id, dispatch) or parsed.document


def why_stale(report: Result, task_id: str, wanted: int) -> str:
    if report.id not in (None, task_id):
        return _("the report is for {id}, not for {task_id}", id=report.id, task_id=task_id)
    if (dispatch := report.options.dispatch) not in (None, wanted):
        text = N_("the report answers dispatch {dispatch}, not {wanted}")
        return _(text, dispatch=dispatch, wanted=wanted)
    return ""


def listed_paths(report: Result) -> list[str]:
    """The locations among the outputs that name a file. Others, such as a URL, are not checked."""
    found = []
    for output in report.outputs:
        place = output.location
        named = (
            _LINK.findall(place)
            or [span.code for span in spans(place)]
            or re.split(r"[,，、;]\s*", place)
        )
        for name in named:
            name = _POSITION.sub("", name).strip()
            if "://" not in name and _LIKE_A_PATH.fullmatch(name):
                found.append(unquote(name) if f"]({name}" in place else name)
    return found


def _is_a_symbol(name: str) -> bool:
    """Whether a name such as `dates.parse` or `User.save` ends in no file's extension."""
    if "/" in name or name.startswith(".") or "*" in name:
        return False
    from pygments.lexers import find_lexer_class_for_filename

    is_data = mimetypes.guess_type(name)[0] or name.endswith((".lock", ".log", ".jsonl"))
    return not is_data and not find_lexer_class_for_filename(name)


def is_present(name: str, folders: list[Path]) -> bool:
    """Whether a path or a pattern names something, seen from any of `folders`."""
    name = os.path.expanduser(name)
    return "://" in name or any(
        os.path.lexists(folder / name)
        or next(glob.iglob(name, root_dir=folder, recursive=True), None)
        for folder in folders
    )


def missing_outputs(report: Result, folders: list[Path], changed: list[str]) -> list[str]:
    """Return the files that the report lists and that do not exist.

    A file that the task deleted is an output too, so what changed is never missing.
    """
    return [
        name
        for name in listed_paths(report)
        if not is_present(name, folders)
        and not any(
            f"{path}/".startswith(os.path.normpath(folders[0] / name) + "/") for path in changed
        )
        and not _is_a_symbol(name)
    ]


def claims_in(report: Result) -> str:
    """All that a report says in words."""
    lines = [report.summary, *(f"{name}: {text}" for name, text in report.extra.fields.items())]
    lines += [f"{row.problem} {row.advice}".strip() for row in report.problems]
    lines += [*report.suggestions, *(section.text for section in report.extra.sections)]
    return "\n".join(filter(None, lines))


def lines_labelled(label: str, report: Result) -> list[str]:
    """What follows a label, such as `Dispute:`, at the start of a report's lines."""
    line = rf"(?im)^[^\w\n]*(?:{label})[* `]*[:：][* ]*(.+?)`?$"
    return list(dict.fromkeys(re.findall(line, claims_in(report))))
