"""Reads an agent's report: a claim, which counts only for this task and only with a status."""

import glob
import os
import re
from pathlib import Path
from urllib.parse import unquote

from layered.contracts.markdown.outline import fences, scan
from layered.contracts.markdown.text import spans
from layered.contracts.models import Result
from layered.contracts.reader import Parsed, parse_result
from layered.contracts.readers.result import REFUSAL

_LINK = re.compile(r"\]\(([^()\s]+)\)")
_POSITION = re.compile(r"(?::\d+(?:[-:,]\d+)*|#.*|::.*|[（(].*)$")
_LIKE_A_PATH = re.compile(r"[^\s<>{}]*(?:\.[A-Za-z]\w{0,9}|/)|\.{0,2}/\S+")


def find_report(text: str, task_id: str) -> Parsed[Result]:
    """Parse the report in a reply, looking inside code fences too.

    A whole report is often put in a fence, after a sentence of introduction.
    """
    parsed = parse_result(text)
    if parsed.document.status is None:
        fenced = [
            found
            for found in (parse_result(body) for _, body in fences(scan(text))[-5:])
            if not found.errors
        ]
        ours = [found for found in fenced if found.document.id == task_id and found.document.title]
        if len(ours) == 1 and not REFUSAL.search(
            text.partition("```")[0].strip().rpartition("\n")[2]
        ):
            parsed = ours[0]
    return parsed


def read_report(text: str, task_id: str, dispatch: int, prompt: str = "") -> Result | str:
    """The report in `text`, or why there is none."""
    if prompt.strip():
        text = text.replace(prompt.strip(), "")  # An echo says nothing.
    parsed = find_report(text, task_id)
    if parsed.errors:
        return parsed.errors[0].message if text.strip() else "the reply is empty"
    report = parsed.document
    if report.id not in (None, task_id):
        return f"the report is for {report.id}, not for {task_id}"
    if report.options.dispatch not in (None, dispatch):
        return f"the report answers dispatch {report.options.dispatch}, not {dispatch}"
    return report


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
    ]
