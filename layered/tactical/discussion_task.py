"""A task in mode `discussion`, as far as its decision."""

from layered.contracts.discussion import NO_DECISION, Context
from layered.contracts.markdown.text import shorten
from layered.contracts.models import ExtraSection, Problem, Result
from layered.contracts.phrases import phrase
from layered.contracts.wire import Answer, Question
from layered.panels.consensus import Standing
from layered.panels.forum import Forum, language_of
from layered.panels.rounds import Speaker
from layered.tactical.access import answer_to
from layered.tactical.attempt import Job, PanelFailed


def choice_of(standing: Standing, subject: str) -> Question:
    """Build the question that lets the guardian choose a position when there is no consensus."""
    language = language_of(standing)
    lines = [phrase("undecided", language, detail=phrase(f"stop.{standing.stop}", language))]
    labels = {}
    for number, camp in enumerate(standing.camps, 1):
        lines.append(f"{number}. {camp.position} ({', '.join(camp.members)})")
        labels[str(number)] = f"{number}. {shorten(camp.position, 60).replace(', ', ' ')}"
    return Question(
        kind="decision",
        message="\n".join(lines),
        options=[*labels, "reply", "cancel"],
        labels=[*labels.values(), "reply", phrase("option.fail", language)],
        subject=subject,
    )


def decision_in(answer: Answer, standing: Standing) -> str | None:
    if answer.option.isdigit() and int(answer.option) <= len(standing.camps):
        position = standing.camps[int(answer.option) - 1].position
        return f"{position} ({answer.text})" if answer.text else position
    return answer.text if answer.option == "reply" else None


def decide(job: Job) -> Result:
    names = job.panel()
    assignment = job.assignment
    the_task = job.templates.render("parts/context", **job.context())
    context = Context(
        str(job.checkout.folder),
        max_rounds=job.settings.max_rounds,
        timeout_s=job.policy.timeout_s,
        material=[(phrase("the_task", job.task.language), the_task)],
    )
    again = f"-{assignment.dispatch}" if assignment.attempt else ""  # After a retry or an edit.
    name = job.memo.discussion = job.memo.discussion or assignment.task_id + again
    job.save()
    folder = (job.checkout.workspace or job.checkout.folder) / "discussions"
    forum = Forum.start(folder, job.templates, job.task.title, names, context, name)

    def pass_notes_on() -> None:
        for note in [] if forum.standing().end else job.hear_new_notes():
            forum.follow_up(note.text, None)

    served = {name: name for name in names}
    speaker = Speaker(forum, job.caller, served, job.memo.speakers, job.keep, pass_notes_on)
    with job.reading_only(names):
        standing = speaker.drive()
    if not standing.stances:
        raise PanelFailed("; ".join(f"{name}: {why}" for name, why in standing.absent.items()))
    if not standing.end:
        answer = answer_to(job, choice_of(standing, f"{name}/{standing.round}"))
        standing = forum.end(decision_in(answer, standing))
    return _report(job, standing)


def _report(job: Job, standing: Standing) -> Result:
    language, end = job.task.language, standing.end
    assert end
    values = {"standing": standing, "language": language}
    report = Result(language=language, status="partial" if end.decision == NO_DECISION else "done")
    report.summary = job.templates.render("discussion/decision", **values).strip()
    low = phrase("low", language)
    report.problems = [
        Problem(phrase("absent", language, name=n, detail=why), low)
        for n, why in standing.absent.items()
    ]
    details = job.templates.render("discussion/details", **values)
    report.extra.sections = [ExtraSection(phrase("the_discussion", language), details)]
    return report
