"""A port that only remembers what it is told."""


class ListPort:
    def __init__(self):
        self.events, self.calls = [], []
        self.open, self.answers = {}, {}

    def emit(self, event):
        self.events.append(event)

    def reserve_call(self, agent, role):
        self.calls.append(role)

    def offer(self, question):
        self.open["R-1"] = question
        return "R-1"

    def answer_to(self, request_id):
        return self.answers.get(request_id)

    def withdraw(self, request_id):
        del self.open[request_id]

    def cancelled(self):
        return None

    def notes(self):
        return []

    def resting(self):
        return {}

    def waited_s(self):
        return 0
