"""Running the trials that a command needs and the project lacks."""

from collections.abc import Sequence
from dataclasses import replace

from dvcapp.cli.printing import complain, warn
from dvcapp.cli.terminal import JobDisplay
from dvcapp.core.annotation.events import latest_run
from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.jobs import Failed, Machine, Notice, Progress
from dvcapp.core.traces.segments import segments_of
from dvcapp.core.traces.trials import Handling, Result
from dvcapp.runner.local import Runner
from dvcapp.store.database import ProjectError
from dvcapp.store.project import Project
from dvcapp.workflows.models import Model
from dvcapp.workflows.research.trials import Wish, alike_handling, check_alike, wish


def handling_of(off: Sequence[str] | None, mute: Sequence[str] | None) -> Handling:
    return Handling(tuple(sorted({*(off or ())})), tuple(sorted({*(mute or ())})))


def fulfil(project: Project, wishes: Sequence[Wish]) -> int:
    """Return the number that failed. Of several, one bad video does not stop the others."""
    failures = 0
    with Runner() as runner, JobDisplay() as display:
        for number, each in enumerate(wishes):
            try:
                if drafting := each.drafting(project, project.runs.of(each.video.id)):
                    if len(wishes) > 2:
                        display.show(Progress("Captioning", number, len(wishes)))
                    for reply in runner.replies(drafting.job):
                        drafting.save(reply)
                        if isinstance(reply, Failed):
                            raise reply.error
                        if len(wishes) <= 2 or isinstance(reply, Notice):
                            display.show(reply)
            except UserError as error:
                if len(wishes) <= 2 or isinstance(error, ModelError | ProjectError):
                    raise
                complain(error)
                failures += 1
    return failures


def traced(
    project: Project,
    video: str,
    event: int | None,
    names: Sequence[str],
    machine: Machine,
    handling: Handling,
    text: str | None,
) -> list[list[Result]]:
    """Return, for each model, its results on the spans of the latest drafts or else of the labels.

    With several models, `handling` is for the last.
    """
    [work] = project.works(project.video(video))
    run = latest_run(work.runs)
    spans = [d.span for d in run.drafts] if run else [s.span for s in segments_of(work)]
    if not spans or not (run or names):
        remedy = "Name a model with --model." if spans else "Make some with `dvcapp analyze`."
        raise UserError(project.path, f'"{video}" has no drafts', remedy)
    if run and not run.finished:
        warn(f"{video}: its drafts are incomplete. Draft it again to get them all.")
    part = slice(None) if event is None else slice(event, event + 1)
    if not spans[part]:
        raise UserError(
            project.path, f'"{video}" has no draft {event}', f"Choose from 0 to {len(spans) - 1}."
        )
    if run and not names and text is None and handling == Handling():
        return [[Result(run, draft) for draft in run.drafts[part]]]
    models = (
        [Model.named([name], machine) for name in names]
        if names or not run
        else [Model.of_run(run, machine)]
    )
    check_alike(models)
    plain = alike_handling(models)
    hows = [*[plain] * (len(models) - 1), replace(handling, beams=plain.beams)]
    wishes = [
        wish(work.video, m, spans[part], spans, how, text)
        for m, how in zip(models, hows, strict=True)
    ]
    if fulfil(project, wishes):
        raise UserError(video, "not every model could trace it", "See the reasons above.")
    runs = project.runs.of(work.video.id)
    return [list(filter(None, each.found(runs))) for each in wishes]
