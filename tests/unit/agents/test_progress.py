"""The state machine, the formulas and the timing rules, with a passed-in clock."""

from pathlib import Path

import pytest

from layered.agents.caller import Caller
from layered.agents.progress.board import Board, Model
from layered.agents.progress.monitor import Monitor
from layered.agents.protocol import Failure, Reply, Session
from layered.checkout.checkout import Checkout
from layered.contracts.models import Problem
from layered.contracts.templates import shipped
from layered.contracts.wire import Answer, Poll
from layered.panels.findings import merge_problems
from layered.settings.schema import ProgressSettings, Settings
from tests.support.port import ListPort


def board(*statuses, expected_s=None):
    models = [Model("Codex", "backend"), Model("Gemini", "frontend")][: len(statuses) or 2]
    found = Board("collab", "execution", 600, models, expected_s)
    for model, status in zip(models, statuses, strict=False):
        if status != "waiting":
            found.start(model.name, 0)
        if status not in ("waiting", "running"):
            found.end(model.name, status, 1)
    return found


class Rig:
    def __init__(self, language="zh", expected_s=None, **progress):
        self.now, self.port = 0, ListPort()
        settings = Settings(progress=ProgressSettings(**progress))
        caller = Caller(Checkout(Path(), None).environment(settings, self.port, None, "T-1", 1))
        self.monitor = Monitor(
            board(expected_s=expected_s), caller, shipped(), language, lambda: self.now
        )
        self.monitor.begin("Codex", "Gemini")

    def run(self, until, codex_heard=None):
        """Gemini keeps talking. Codex does too, unless it was last heard at a given time."""
        while self.now < until:
            self.now += 1
            self.monitor.tick("Codex", 0 if codex_heard is None else self.now - codex_heard)
            self.monitor.tick("Gemini", 0)

    @property
    def polls(self):
        return [event for event in self.port.events if isinstance(event, Poll)]


@pytest.mark.parametrize(
    ("statuses", "state"),
    [
        (("waiting", "waiting"), "INIT"),
        (("running", "waiting"), "RUNNING"),
        (("failed", "running"), "RUNNING"),
        (("done", "done"), "SUCCESS"),
        (("done",), "SUCCESS"),
        (("done", "timeout"), "DEGRADED"),
        (("cancelled", "done"), "DEGRADED"),
        (("failed", "timeout"), "FAILED"),
    ],
)
def test_state(statuses, state):
    assert board(*statuses).state == state


@pytest.mark.parametrize(
    ("role", "without_backend", "without_frontend"),
    [
        ("architect", "UN", ""),
        ("reviewer", "", "UN"),
        ("analyzer", "UN", "UN"),
        ("developer", "", ""),
    ],
)
def test_degraded_level(role, without_backend, without_frontend):
    assert board("failed", "done").degraded_level(role) == f"{without_backend}ACCEPTABLE"
    assert board("done", "failed").degraded_level(role) == f"{without_frontend}ACCEPTABLE"


@pytest.mark.parametrize(
    ("statuses", "percent"), [(("running",), 0), (("done", "running"), 50), (("done", "done"), 100)]
)
def test_progress_is_the_share_of_models_that_have_ended(statuses, percent):
    assert board(*statuses).percent == percent


def test_reports_come_at_the_start_and_every_thirty_seconds():
    rig = Rig(expected_s=75)
    rig.run(29)
    assert [poll.trigger for poll in rig.polls] == ["event"]
    rig.run(90)
    assert [poll.trigger for poll in rig.polls] == ["event", "timer", "timer", "timer"]
    assert rig.polls[2].message == (
        "## collab 执行状态\n\n| 模型 | 状态 | 耗时 |\n|------|------|------|\n"
        "| Codex | 🟢 运行中 | 60s |\n| Gemini | 🟢 运行中 | 60s |\n\n"
        "**当前阶段**：执行\n**预计剩余**：约 15 秒"
    )
    assert "预计剩余" not in rig.polls[3].message + Rig().polls[0].message


def test_silence_warns_at_the_next_heartbeat_and_output_withdraws_it():
    rig = Rig()
    rig.run(49, codex_heard=0)
    assert not rig.port.open
    rig.run(120, codex_heard=0)
    assert rig.port.open["R-1"].labels == ["继续等待", "取消 Codex", "取消全部"]
    assert "Codex 已 50 秒无响应" in rig.port.open["R-1"].message
    assert [poll.kind for poll in rig.polls].count("slow") == 1
    assert not rig.monitor.cancelled

    rig.run(121)

    assert not rig.port.open
    assert rig.monitor.board.model("Codex").status == "running"


@pytest.mark.parametrize(
    ("option", "cancelled"),
    [("wait", set()), ("cancel", {"Codex"}), ("cancel-all", {"Codex", "Gemini"})],
)
def test_the_answer_to_a_warning(option, cancelled):
    rig = Rig()
    rig.run(50, codex_heard=0)
    rig.port.answers["R-1"] = Answer(None, option)
    rig.run(51, codex_heard=0)
    assert (rig.monitor.cancelled, rig.polls[-1].response) == (cancelled, option)


@pytest.mark.parametrize("language", ["zh", "en"])
@pytest.mark.parametrize(
    ("failures", "kinds", "words"),
    [
        (
            (None, None),
            ["model_done", "complete"],
            {"zh": "**Codex（后端视角）**：", "en": "**Status**: SUCCESS"},
        ),
        (
            (None, "timeout"),
            ["model_done", "degraded"],
            {"zh": "前端相关分析可能不完整", "en": "Gemini timed out"},
        ),
        (
            ("error", "error"),
            ["running", "failed"],
            {"zh": "是否由主代理直接处理？", "en": "| a\\|b |"},
        ),
    ],
)
def test_each_ending_is_reported_at_once(language, failures, kinds, words):
    rig = Rig(language)
    for name, kind in zip(("Codex", "Gemini"), failures, strict=True):
        rig.monitor.finish(
            name, Reply("Three faults.", Session("abc-123"), failure=kind and Failure(kind, "a|b"))
        )

    assert [poll.kind for poll in rig.polls[1:]] == kinds
    assert words[language] in rig.polls[-1].message
    assert all(text in rig.polls[1].message for text in ("abc-123", "Three faults.")) == (
        not failures[0]
    )


def test_progress_callback_off_silences_reports_but_not_the_critical_log():
    rig = Rig(progress_callback=False)
    rig.run(60)
    assert [type(event).__name__ for event in rig.port.events] == ["CriticalEvent"]


def test_the_merged_table_shows_who_found_what_and_where_they_conflict():
    a = [
        Problem("src/db.py:10 the query is not escaped", "high", "bind it"),
        Problem("db.py:90 slow loop", "low"),
    ]
    b = [
        Problem("db.py:11 query not escaped at all", "minor", "quote it"),
        Problem("按钮没有标签", "中"),
    ]
    c = [Problem("提交按钮没有标签", "medium"), Problem("db.py:91 missing docstring", "low")]

    rows = merge_problems({"a": a, "b": b, "c": c}, "en")

    assert [(row.problem.partition("]")[0], row.severity) for row in rows] == [
        ("[a, b", "⚡ conflict: a: high / b: minor"),
        ("[b, c", "中"),
        ("[a", "low"),
        ("[c", "low"),
    ]
    assert rows[0].advice == "a: bind it / b: quote it"
