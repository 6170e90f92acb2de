"""`layered collab`: a collab on a question, outside any task."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from layered.agents.caller import Caller
from layered.agents.progress.board import Board, Model
from layered.agents.progress.monitor import Monitor
from layered.agents.protocol import Session
from layered.app.panels.direct import DirectContext
from layered.contracts.models import CollabRole, Language
from layered.contracts.stops import Stopped
from layered.contracts.templates import Templates
from layered.errors import LayeredError
from layered.git.repository import GitError, git
from layered.messages import _
from layered.panels import collab
from layered.panels.findings import to_report


@dataclass(frozen=True, slots=True)
class Inquiry:
    question: str
    agents: list[str]
    language: Language
    role: CollabRole
    material: list[tuple[str, str]]
    serial: bool
    timeout_s: float
    sessions: dict[str, str]

    def markdown(self, board: Board, templates: Templates) -> str:
        report = to_report(board, self.language)
        return templates.render("collab-answer", report=report, degraded=bool(board.lost))

    def to_json(self, board: Board) -> dict[str, Any]:
        keys = "name", "status", "session_id", "output", "error"
        return {
            "status": board.state,
            "degraded_level": board.degraded_level(self.role),
            "degraded_reason": board.reason(self.language),
            "missing_dimensions": board.missing_dimensions,
            "duration_ms": round(board.duration_s * 1000),
            "models": [{key: getattr(model, key) for key in keys} for model in board.models],
            "problems": to_report(board, self.language).problems,
        }


def inquire(inquiry: Inquiry, direct: DirectContext, caller: Caller) -> tuple[Board, str | None]:
    """Returns the answers, and what was chosen for them: None if the guardian was not there."""

    def prompt(model: Model, earlier: list[Model]) -> str:
        return direct.templates.render(
            "prompts/collab",
            role=inquiry.role,
            model=model,
            earlier=earlier,
            material=inquiry.material,
            language=inquiry.language,
            task=None,
            task_text=inquiry.question,
            dependencies=[],
            missing_inputs=[],
        )

    names = inquiry.agents
    usual_s = direct.ws.ledger.usual_duration_s("collab") if direct.ws else None
    sessions = {name: Session(session_id) for name, session_id in inquiry.sessions.items()}
    while True:
        models = [Model(name, direct.settings.perspective_of(name)) for name in names]
        board = Board("collab", "execution", inquiry.timeout_s, models, usual_s)
        monitor = Monitor(board, caller, direct.templates, inquiry.language)
        collab.consult(monitor, prompt, sessions, serial=inquiry.serial)
        question = collab.question_for(monitor, caller.environment.task_id)
        try:
            choice = collab.unasked_choice(monitor) or caller.port.ask(question, wait=True).option
        except Stopped:
            return board, None
        if choice == "solo":
            names = [direct.settings.default_agent or names[0]]
            sessions = {}
        elif choice != "retry":
            return board, choice


def git_diff(ref: str) -> bytes:
    """`git diff REF` in the current folder, as material for a panel."""
    plain = "--no-ext-diff", "--no-textconv", "--no-color"
    try:
        return git(Path.cwd(), "diff", *plain, "--end-of-options", ref, "--")
    except GitError as error:
        problem = error.problem.partition("\n")[0]
        raise LayeredError(problem, fix=_("give --diff a commit, after the question")) from error
