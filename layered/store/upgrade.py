"""Brings what an earlier format stored up to date, as it is loaded.

What needs a checkout is in `dispatch/upgrade.py`. No other module knows of earlier formats.
"""

import re
from typing import Any

import msgspec
from msgspec.structs import replace

from layered.contracts.exam import File, Flaw, Paper, Row, Test
from layered.state.ledger import Ledger
from layered.state.lines import Branched, Dispatched, Line, Released, Verdict
from layered.state.marks import Grounds


def lines(line: Line, ledger: Ledger) -> list[Line]:
    """A line of the journal as it would be written now. Format 1 lacked these fields."""
    if isinstance(line, Released) and not line.code and line.reason == "its executor died":
        return [replace(line, code="executor_died")]
    if not (entry := ledger.open.get(line.task)):
        return [line]
    if isinstance(line, Dispatched) and line.base and not line.seen_seq:
        branched = Branched(f"layered/{line.task}", seq=line.seq, ts=line.ts, task=line.task)
        return [replace(line, seen_seq=entry.began_seq or line.seq), branched]
    if isinstance(line, Verdict) and line.commit and not line.base:
        return [replace(line, base=entry.base)]
    return [line]


def template(text: str) -> str:
    """An override. Those of formats 1 and 2 read the grounds as fields of the task."""
    return re.sub(rf"\bentry\.({'|'.join(Grounds.__struct_fields__)})\b", r"entry.grounds.\1", text)


def paper(data: bytes) -> Paper:
    """Read an exam. In format 3 a test had only a name, so the examiner is asked for a command."""
    stored: dict[str, Any] = msgspec.json.decode(data, type=dict)
    if "requirements" not in stored:
        return msgspec.json.decode(data, type=Paper)
    rows = [
        Row(
            row["quote"],
            tuple(Test(name, "") for name in row.get("tests", [])),
            sheet="old",
            met=row.get("met"),
            seen=row.get("seen", ""),
        )
        for row in stored["requirements"]
    ]
    withdrawn = [
        row.key_of(Test(name, ""))
        for row, old in zip(rows, stored["requirements"], strict=True)
        for name in old.get("withdrawn", [])
    ]
    files = {name: File(text.encode()) for name, text in stored.get("files", {}).items()}
    same = "basis", "rulings", "seen_work", "seen_report", "log"
    return Paper(
        examiners=(stored.get("examiner", ""),),
        rows=tuple(rows),
        sheets={"old": files},
        objections=msgspec.convert(stored.get("objections", []), tuple[Flaw, ...]),
        withdrawn=frozenset(withdrawn),
        disputes=tuple(stored.get("disputes", [])),
        **{name: stored[name] for name in same if name in stored},
    )
