"""Brings what an earlier format stored up to date, as it is loaded."""

from typing import Any

import msgspec

from layered.contracts.exam import File, Flaw, Paper, Row, Test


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
