"""Answers what an agent asks during one call: from the settings, or through the guardian."""

from collections.abc import Callable
from dataclasses import dataclass, field

from layered.agents.permissions import Action, Permissions, decide, grants_for, what_is_allowed
from layered.contracts.markdown.text import clip, shorten
from layered.contracts.request_kinds import RequestKind
from layered.contracts.wire import Answer, Progress, Question, Usage
from layered.environment import Environment
from layered.messages import N_, _
from layered.system.disk import digest

_DECIDE = "Nobody is there. Decide, go on, and report your choice as an item `Assumption: …`."
_VERBS = {
    "command": N_("wants to run"),
    "escape": N_("wants to leave its sandbox, to run"),
    "decision": N_("asks"),
}


@dataclass(frozen=True, slots=True)
class CallHistory:
    """What the calls of one dispatch share. Each call uses up answers, and adds to the rest."""

    answers: list[Answer] = field(default_factory=list)  # Given while the task was parked.
    denied: list[str] = field(default_factory=list)
    usages: list[Usage] = field(default_factory=list)
    costs: dict[str, Usage] = field(default_factory=dict)  # By agent, over all dispatches.
    grants: list[str] = field(default_factory=list)  # What the guardian has answered `always` to.
    refused: list[str] = field(default_factory=list)  # The lines for `[sandbox]` that were lacking.


class Prompts:
    def __init__(
        self, environment: Environment, agent: str, permissions: Permissions, history: CallHistory
    ) -> None:
        self._port = environment.port
        self._clean = environment.clean
        self._agent = agent
        self._permissions = permissions
        self._history = history
        self._asides: list[str] = []
        self._turned_back = set[str]() if environment.settings.unattended else None

    def permit(self, action: Action) -> tuple[bool, str]:
        decision, what = decide(action, self._permissions), action.text
        why = "The settings do not allow this."
        if decision == "ask":
            answer = self._ask_permission(action)
            decision = "allow" if answer.option in ("allow", "always") else "deny"
            why = f"The guardian denied this. {answer.text}".strip()
            if answer.option == "always":
                self._history.grants.extend(answer.request.grants)
        elif decision == "allow" and action.kind == "escape" and not self._permissions.is_sandboxed:
            note = _("it leaves its sandbox, as `permissions` allows, to run: {text}", text=what)
            self._warn(note)
        if decision == "deny":
            if action.kind == "escape":
                what = _("{text} (outside its sandbox)", text=what)
            self._warn(_("denied: {what}", what=what))
            self._history.denied.append(shorten(self._clean(what), 200))
        return decision == "allow", f"{why} {what_is_allowed(self._permissions)}"

    def _warn(self, text: str) -> None:
        self._port.emit(Progress("warning", shorten(self._clean(text), 2000), self._agent))

    def _ask_permission(self, action: Action) -> Answer:
        subject = digest(repr((action.text, action.detail)).encode())
        kind: RequestKind = "ask" if action.kind == "decision" else "permission"
        verb = _(_VERBS.get(action.kind, N_("wants to use")))
        message = f"{self._agent} {verb}: {self._clean(action.text)}"
        message = f"{clip(message, 20_000)}\n{clip(self._clean(action.detail), 4000)}".strip()
        question = Question(kind=kind, message=message, options=["allow", "deny"], subject=subject)
        grants = grants_for(action, self._permissions)
        if grants and all(self._clean(grant) == grant for grant in grants):
            question.grants = grants
            question.options.append("always")
        return self._answer_to(question)

    def _answer_to(self, question: Question) -> Answer:
        for answer in self._history.answers:
            if answer.request.is_same_as(question):
                self._history.answers.remove(answer)
                return answer
        return self._port.ask(question, wait=True)

    def ask(self, text: str, options: list[str]) -> str:
        """Ask the guardian, and wait. With nobody there, the agent is first told to decide."""
        if self._turned_back is not None and text not in self._turned_back:
            self._turned_back.add(text)
            return _DECIDE
        return self._answer_to(Question.from_agent(text, [*options, "reply"], self._clean)).said

    def aside(self, text: str, options: list[str]) -> Callable[[], str | None]:
        """Ask the guardian while the agent goes on. The function gives the answer, if any yet."""
        question = Question.from_agent(text, [*options, "reply"], self._clean)
        question.kind = "aside"
        request_id = self._port.offer(question)
        self._asides.append(request_id)
        return lambda: given.said if (given := self._port.answer_to(request_id)) else None

    def close(self) -> None:
        for request_id in self._asides:
            self._port.withdraw(request_id)
