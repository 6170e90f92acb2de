"""Who is working and how far they are: a pure state machine, given the time."""

from typing import Literal

from msgspec import Struct

from layered.contracts.models import CollabRole, Language
from layered.contracts.phrases import phrase

State = Literal["INIT", "RUNNING", "SUCCESS", "DEGRADED", "FAILED"]
ModelStatus = Literal["waiting", "running", "slow", "done", "timeout", "failed", "cancelled"]

# The perspectives that a role cannot do without.
_CORE: dict[CollabRole, set[str]] = {
    "architect": {"backend"},
    "reviewer": {"frontend"},
    "analyzer": {"backend", "frontend"},
    "developer": set(),
}


class Model(Struct):
    name: str
    perspective: str = ""
    status: ModelStatus = "waiting"
    started: float | None = None
    ended: float | None = None
    session_id: str | None = None
    output: str = ""
    error: str | None = None

    @property
    def is_over(self) -> bool:
        return self.ended is not None

    def elapsed_s(self, now: float) -> float | None:
        if self.started is None:
            return None
        return (now if self.ended is None else self.ended) - self.started


class Board(Struct):
    """The progress of each model in one stage. Times are seconds since the board was set up."""

    mode: str
    stage: str
    timeout_s: float
    models: list[Model]
    expected_s: float | None = None

    def model(self, name: str) -> Model:
        return next(model for model in self.models if model.name == name)

    def start(self, name: str, now: float) -> None:
        if (model := self.model(name)).status == "waiting":
            model.status = "running"
            model.started = now

    def end(self, name: str, status: ModelStatus, now: float) -> None:
        """Record how a model ended, unless it has ended already."""
        if not (model := self.model(name)).is_over:
            model.status = status
            model.ended = now

    @property
    def state(self) -> State:
        if all(model.status == "waiting" for model in self.models):
            return "INIT"
        if not all(model.is_over for model in self.models):
            return "RUNNING"
        if not self.survivors:
            return "FAILED"
        return "DEGRADED" if self.lost else "SUCCESS"

    @property
    def survivors(self) -> list[Model]:
        return [model for model in self.models if model.status == "done"]

    @property
    def lost(self) -> list[Model]:
        return [model for model in self.models if model.is_over and model.status != "done"]

    @property
    def duration_s(self) -> float:
        return max((model.ended or 0 for model in self.models), default=0)

    @property
    def missing_dimensions(self) -> list[str]:
        covered = {model.perspective for model in self.survivors}
        lost = (model.perspective or model.name for model in self.lost)
        return [name for name in dict.fromkeys(lost) if name not in covered]

    def degraded_level(self, role: CollabRole) -> Literal["ACCEPTABLE", "UNACCEPTABLE"] | None:
        if self.state != "DEGRADED":
            return None
        return "UNACCEPTABLE" if _CORE[role] & set(self.missing_dimensions) else "ACCEPTABLE"

    def reason(self, language: Language) -> str | None:
        reasons = [
            phrase(f"lost.{model.status}", language, name=model.name, detail=model.error)
            for model in self.lost
        ]
        return "; ".join(reasons) or None

    @property
    def percent(self) -> int:
        """The share of the models that have ended. Time used says nothing of progress."""
        return sum(model.is_over for model in self.models) * 100 // max(len(self.models), 1)

    def left_s(self, now: float) -> float | None:
        """Estimate the time left from earlier runs.

        Returns None where they give no basis, which includes having outlasted them.
        """
        return self.expected_s - now if self.expected_s and self.expected_s > now else None


def bar(percent: int) -> str:
    return f"{'▓' * (percent // 10):░<10} {percent:>2}%"
