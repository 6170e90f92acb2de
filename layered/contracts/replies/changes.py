"""Reads the change in the reply of a chat that cannot write files: diffs, and whole files."""

import re
from dataclasses import dataclass, field

from layered.contracts.markdown.blocks import Line, classify
from layered.contracts.replies.cleaning import cleaned
from layered.contracts.replies.documents import Reply
from layered.errors import InvalidError
from layered.messages import _

_NO_FILE = "/dev/null"
_NAMED = r"[#*\s]*(?:{})[*\s]*[:：][*`\s]*([^`*]+?)[*`\s]*(?:[(（].*[)）])?[*:：\s]*"
_WHOLE = re.compile(_NAMED.format("(?:new )?file|新?文件"), re.IGNORECASE)
_DELETE = re.compile(_NAMED.format("delete(?: file)?|删除(?:文件)?"), re.IGNORECASE)
_GIT_HEADER = re.compile(r"diff --git |index \w+\.\.|(new|deleted) file mode ")
_NO_CODE = re.compile(r"\W+(markdown|md|te?xt|console|output|(ba|z)?sh|shell)?\s*", re.IGNORECASE)
_ELIDED = re.compile(
    r"(?im)^\s*(#|//|/\*|<!--)\W*((the )?(rest|existing|other|remaining)\b.{0,50}"
    r"(unchanged|same|as before|\.\.\.|…)|.{0,12}(其余|其他|以下|原有).{0,16}(不变|省略|同上))"
)


@dataclass(slots=True)
class Hunk:
    line: int  # In the reply.
    stated: int = 0  # The line of the file that its header names, which is often wrong.
    rows: list[str] = field(default_factory=list)  # Each with its sign.


@dataclass(slots=True)
class FileChange:
    """With neither `whole` nor `hunks`, the file is deleted."""

    path: str
    line: int
    whole: str | None = None
    hunks: list[Hunk] = field(default_factory=list)


def mistake(line: int, problem: str, fix: str = "") -> InvalidError:
    return InvalidError(problem, fix=fix, where=_("line {line} of the reply", line=line))


def split_change(text: str) -> tuple[list[FileChange], str]:
    """A reply's change, and its text with blank lines in place of that."""
    texts = text.replace("\r\n", "\n").split("\n")
    lines = classify(cleaned(text, is_code=True).split("\n"), 1, [])
    found: list[FileChange] = []
    named, label_line = "", 0  # The path in a `File:` line just above, and where that stands.
    at = 0
    while at < len(lines):
        line, first = lines[at], label_line or lines[at].number
        size = line.opens or _size_of_a_bare_diff(lines, at) or 1
        block = lines[at + 1 : at + size - 1] if line.opens else lines[at : at + size]
        new = []
        if size > 1 and _is_a_diff(block, line.text):
            new = _diffs(block, named)
        elif line.opens and named:
            new = [_whole(named, first, block)]
        elif not line.opens and (deleted := _DELETE.fullmatch(line.text[:300])):
            new, first = [FileChange(deleted[1], line.number)], line.number
        if new:
            texts[first - 1 : at + size] = [""] * (at + size - first + 1)
        if line.text.strip():
            label = _WHOLE.fullmatch(line.text[:300]) if size == 1 else None
            named, label_line = (label[1], line.number) if label else ("", 0)
        found += new
        at += size
    return found, "\n".join(texts)


def code_for_no_file(rest: str) -> Line | None:
    """The first line of any code that is left above the report, once the change is taken out."""
    lines = classify(cleaned(rest, is_code=True).split("\n"), 1, [])
    end = min((found.line for found in Reply(rest).documents("result")), default=len(lines))
    blocks = (at for at, line in enumerate(lines[:end]) if line.opens > 2)
    return next((lines[at + 1] for at in blocks if not _NO_CODE.fullmatch(lines[at].text)), None)


def _begins_a_file(lines: list[Line], at: int) -> bool:
    return [line.text[:4] for line in lines[at : at + 2]] == ["--- ", "+++ "]


def _size_of_a_bare_diff(lines: list[Line], at: int) -> int:
    """A copy from a rendered window has no fences."""
    if not _begins_a_file(lines, at):
        return 0
    ends = (n for n in range(at, len(lines)) if lines[n].text[:1] not in " +-@\\")
    return next(ends, len(lines)) - at


def _is_a_diff(block: list[Line], opener: str) -> bool:
    is_labelled = opener.strip().endswith(("diff", "patch"))
    rows = [line for line in block if not _GIT_HEADER.match(line.text)]
    return is_labelled or _begins_a_file(rows, 0)


def _whole(path: str, number: int, block: list[Line]) -> FileChange:
    if elided := next((line for line in block if _ELIDED.match(line.text)), None):
        problem = _("{name} is not whole: a comment stands for a part of it", name=path)
        raise mistake(elided.number, problem, _("send all of the file, or a diff"))
    return FileChange(path, number, "".join(f"{line.text}\n" for line in block))


def _diffs(block: list[Line], path: str) -> list[FileChange]:
    found: list[FileChange] = []
    rows = [line for line in block if not _GIT_HEADER.match(line.text)]
    if path and not _begins_a_file(rows, 0):
        found.append(FileChange(path, block[0].number, hunks=[Hunk(block[0].number)]))
    is_deleted = False
    for at, line in enumerate(rows):
        if _begins_a_file(rows, at):
            old, new = (_path_in(one.text) for one in rows[at : at + 2])
            if _NO_FILE not in (old, new) and old != new:
                problem = _("the diff names two files, {old} and {new}", old=old, new=new)
                raise mistake(line.number, problem, _("delete the one, and send the other whole"))
            is_deleted = new == _NO_FILE
            hunks = [] if is_deleted else [Hunk(line.number)]
            found.append(FileChange(old if is_deleted else new, line.number, hunks=hunks))
        elif line.text.startswith(("similarity index ", "rename from ")):
            fix = _("delete the one, and send the other whole")
            raise mistake(line.number, _("the diff renames a file"), fix)
        elif not found:
            raise mistake(line.number, _("this diff names no file"), _("begin it with --- and +++"))
        elif not is_deleted and not (at and _begins_a_file(rows, at - 1)):
            _add_row(found[-1], line)
    return found


def _add_row(change: FileChange, line: Line) -> None:
    if line.text.startswith("@@"):
        stated = re.match(r"@@ -(\d{1,9})", line.text)
        change.hunks.append(Hunk(line.number, int(stated[1]) if stated else 0))
    elif line.text[:1] in " +-":
        change.hunks[-1].rows.append(line.text)
    elif not line.text.startswith("\\"):
        change.hunks[-1].rows.append(f" {line.text}")  # Context that lost its space.


def _path_in(header: str) -> str:
    return re.sub("^[ab]/", "", header[4:].partition("\t")[0].strip().strip('"'))


def applied(change: FileChange, text: str) -> str:
    """A file's text after a change. Hunks go by their context, and the line ends stay."""
    newline = "\r\n" if "\r\n" in text else "\n"
    if change.whole is not None:
        return change.whole.replace("\n", newline)
    lines = text.removesuffix(newline).split(newline) if text else []
    start = 0
    for hunk in change.hunks:
        rows = list(hunk.rows)
        while rows and not rows[-1]:
            rows.pop()
        if not rows:
            continue
        old = [row[1:] for row in rows if not row.startswith("+")]
        at = _place_of(old, lines, start, hunk, change.path)
        kept, new = iter(lines[at : at + len(old)]), []
        for row in rows:
            line = row[1:] if row.startswith("+") else next(kept)
            new += [] if row.startswith("-") else [line]
        lines[at : at + len(old)] = new
        start = at
    return "".join(line + newline for line in lines)


def _place_of(old: list[str], lines: list[str], start: int, hunk: Hunk, path: str) -> int:
    wanted, bare = [line.rstrip() for line in old], [line.rstrip() for line in lines]
    places = [at for at in range(len(lines) - len(old) + 1) if bare[at : at + len(old)] == wanted]
    for likely in places, [at for at in places if at >= start]:
        if len(likely) == 1:
            return likely[0]
    if old and hunk.stated - 1 in places:
        return hunk.stated - 1
    if places:
        problem = _("this hunk fits {name} in several places", name=path)
        raise mistake(hunk.line, problem, _("give more lines of context, or the whole file"))
    problem = _("the old lines of this hunk are not in {name}", name=path)
    raise mistake(hunk.line, problem, _("copy the context exactly, or send the whole file"))
