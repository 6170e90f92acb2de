"""A task in mode `collab`, as far as the panel's findings."""

from layered.agents.progress.board import Model
from layered.agents.progress.monitor import Monitor
from layered.contracts.models import Result
from layered.contracts.phrases import phrase
from layered.panels import collab
from layered.panels.findings import to_report
from layered.tactical.access import answer_to
from layered.tactical.attempt import Job, PanelFailed


def findings(job: Job) -> Result:
    """Consult the panel. A result with no status means that the default agent works alone."""
    memo, language = job.memo, job.task.language
    while True:
        if job.hear_new_notes():
            memo.board = None  # The panel is asked again, with the note.
        names = job.panel()
        models = [Model(name, job.settings.perspective_of(name)) for name in names]
        if memo.board:
            monitor = Monitor(memo.board, job.caller, job.templates, language)
        else:
            job.save()  # The page must not show an earlier round meanwhile.
            monitor = job.monitor(models, job.policy.timeout_s)
            with job.reading_only(names):
                memo.board = collab.consult(monitor, _round(job))
            memo.rounds += 1
            for number, model in enumerate(models, 1):
                job.keep(f"reply-{number}.md", model.output or model.error or "")
            job.save()
        if job.new_notes():
            continue
        question = collab.question_for(monitor, f"{memo.basis}/{memo.rounds}")
        choice = collab.unasked_choice(monitor) or answer_to(job, question).option
        if choice == "use":
            return to_report(memo.board, language)
        if choice == "solo":
            return Result()
        if choice == "fail":
            raise PanelFailed(f"{memo.board.state}: {memo.board.reason(language)}")
        memo.board = None


def _round(job: Job) -> collab.Round:
    context = job.context()
    names = job.panel()

    def prompt(model: Model, earlier: list[Model]) -> str:
        text = job.templates.render(
            "prompts/collab",
            role=job.task.options.role or "analyzer",
            model=model,
            earlier=earlier,
            material=[(phrase("the_notes", job.task.language), text) for text in job.memo.said],
            language=job.task.language,
            **context,
        )
        job.keep(f"prompt-{names.index(model.name) + 1}.md", job.environment.clean(text))
        return text

    return collab.Round(prompt)
