"""The scheduler's decisions, under any order of events."""

from datetime import UTC, datetime

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from layered.contracts.wire import Request
from layered.settings.schema import AgentSettings, Budget, Settings
from layered.state import budget, lines
from layered.state.ledger import Ledger
from layered.strategic.placement import placements

NOW = 1e9
LANES = [1, 2, 3]


class Scheduler(RuleBasedStateMachine):
    """Acts on the product's decisions, and holds them against books of its own."""

    @initialize(calls=st.none() | st.integers(0, 8), tasks=st.none() | st.integers(0, 8))
    def begin(self, calls, tasks):
        self.caps = Budget(calls=calls, tasks=tasks)
        self.settings = Settings(budget=self.caps, agents={"a": AgentSettings("claude")})
        self.ledger, self.after, self.priority, self.endings = Ledger(), {}, {}, {}
        self.running, self.asked, self.begun, self.calls, self.order = {}, {}, set(), 0, []

    def record(self, line):
        line.seq, line.ts = self.ledger.seq + 1, datetime.fromtimestamp(NOW, UTC)
        self.ledger.apply(line)

    def pick(self, data, among):
        return data.draw(st.sampled_from(sorted(among)))

    @rule(data=st.data(), priority=st.integers(0, 2))
    def add(self, data, priority):
        after = (
            data.draw(st.sets(st.sampled_from(sorted(self.after)), max_size=2))
            if self.after
            else ()
        )
        name = f"T-{len(self.after):02}"
        self.after[name], self.priority[name] = sorted(after), priority
        self.order.append(name)
        self.record(
            lines.Added(
                task=name,
                title=name,
                digest="",
                source="command",
                priority=priority,
                after=sorted(after),
            )
        )

    @rule()
    def dispatch(self):
        ready = budget.startable(self.ledger, self.settings, NOW)[0]
        for entry, lane in placements(self.ledger, self.settings, ready, LANES, lambda: NOW):
            assert lane not in self.running.values()
            assert all(self.endings.get(name) == "done" for name in self.after[entry.id])
            assert entry.id == self.due()[0], "it jumped the queue"
            self.record(lines.Dispatched(self.ledger.dispatches + 1, lane, "", task=entry.id))
            self.running[entry.id] = lane
            self.begun.add(entry.id)
        assert len(self.running) == len(LANES) or not self.due(), "a lane was left idle"

    def due(self):
        """By the books: what may start, in the order in which it should."""
        has_calls = self.caps.calls is None or self.calls < self.caps.calls
        has_tasks = self.caps.tasks is None or len(self.begun) < self.caps.tasks
        found = [
            name
            for name in self.order
            if name not in {*self.endings, *self.running, *self.asked}
            and all(self.endings.get(other) == "done" for other in self.after[name])
            and has_calls
            and (has_tasks or name in self.begun)
        ]
        return sorted(found, key=self.priority.get)

    @precondition(lambda self: self.running)
    @rule(data=st.data())
    def call(self, data):
        if not budget.exhausted(self.ledger, self.settings, NOW):
            self.record(lines.Called("a", "work", task=self.pick(data, self.running)))
            self.calls += 1

    @precondition(lambda self: self.running)
    @rule(data=st.data(), ending=st.sampled_from(["done", "done", "failed", "crash", "ask"]))
    def end(self, data, ending):
        del self.running[name := self.pick(data, self.running)]
        if ending == "ask":
            self.asked[name] = f"R-{self.ledger.asked + 1}"
            request = Request(id=self.asked[name], task=name, kind="ask", message="", options=[])
            self.record(lines.Asked(request, task=name))
        if ending in ("ask", "crash"):
            self.record(lines.Released(0, ending, task=name))
        else:
            self.endings[name] = ending
            self.record(lines.Settled(task=name, status=ending))

    @precondition(lambda self: self.asked)
    @rule(data=st.data())
    def answer(self, data):
        name = self.pick(data, self.asked)
        self.record(lines.Answered(self.asked.pop(name), "reply", "", task=name))

    @precondition(lambda self: "failed" in self.endings.values())
    @rule(data=st.data())
    def retry(self, data):
        del self.endings[
            name := self.pick(data, [n for n, e in self.endings.items() if e == "failed"])
        ]
        self.order = [*(other for other in self.order if other != name), name]
        self.record(lines.Retried(task=name))

    @invariant()
    def nothing_starves(self):
        assert [e.id for e in budget.startable(self.ledger, self.settings, NOW)[0]] == self.due()

    @invariant()
    def the_budget_is_never_passed(self):
        assert self.caps.calls is None or self.calls <= self.caps.calls
        assert self.caps.tasks is None or len(self.begun) <= self.caps.tasks


TestScheduler = Scheduler.TestCase
TestScheduler.settings = settings(
    max_examples=40,
    stateful_step_count=40,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
