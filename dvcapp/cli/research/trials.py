"""Running the trials that a command needs and the project lacks."""

from collections.abc import Sequence
from dataclasses import replace

from dvcapp.cli.printing import print_error, print_warning
from dvcapp.cli.terminal import ProgressDisplay
from dvcapp.core.annotation.events import latest_run
from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.jobs import Failed, Notice, Progress, RuntimeConfig
from dvcapp.core.traces.segments import comparison_segments
from dvcapp.core.traces.trials import InferenceOptions, TracedDraft
from dvcapp.runner.local import LocalRunner
from dvcapp.store.database import ProjectError
from dvcapp.store.project import Project
from dvcapp.workflows.models import ModelSelection
from dvcapp.workflows.research.trials import (
    TrialRequest,
    check_comparable,
    common_inference_options,
    request_trial,
)


def inference_options(off: Sequence[str] | None, mute: Sequence[str] | None) -> InferenceOptions:
    return InferenceOptions(tuple(sorted({*(off or ())})), tuple(sorted({*(mute or ())})))


def run_trials(project: Project, wishes: Sequence[TrialRequest]) -> int:
    """Return the number that failed. Of several, one bad video does not stop the others."""
    failures = 0
    with LocalRunner() as runner, ProgressDisplay() as display:
        for number, each in enumerate(wishes):
            try:
                if drafting := each.pending_task(project, project.runs.for_video(each.video.id)):
                    if len(wishes) > 2:
                        display.show(Progress("Captioning", number, len(wishes)))
                    for reply in runner.replies(drafting.job):
                        drafting.save_reply(reply)
                        if isinstance(reply, Failed):
                            raise reply.error
                        if len(wishes) <= 2 or isinstance(reply, Notice):
                            display.show(reply)
            except UserError as error:
                if len(wishes) <= 2 or isinstance(error, ModelError | ProjectError):
                    raise
                print_error(error)
                failures += 1
    return failures


def trace_video(
    project: Project,
    video: str,
    event: int | None,
    names: Sequence[str],
    machine: RuntimeConfig,
    handling: InferenceOptions,
    text: str | None,
) -> list[list[TracedDraft]]:
    """Return, for each model, its results on the spans of the latest drafts or else of the labels.

    With several models, `handling` is for the last.
    """
    [work] = project.load_annotations(project.require_video(video))
    run = latest_run(work.runs)
    spans = [d.span for d in run.drafts] if run else [s.span for s in comparison_segments(work)]
    if not spans or not (run or names):
        remedy = "Name a model with --model." if spans else "Make some with `dvcapp analyze`."
        raise UserError(project.path, f'"{video}" has no drafts', remedy)
    if run and not run.finished:
        print_warning(f"{video}: its drafts are incomplete. Draft it again to get them all.")
    part = slice(None) if event is None else slice(event, event + 1)
    if not spans[part]:
        raise UserError(
            project.path, f'"{video}" has no draft {event}', f"Choose from 0 to {len(spans) - 1}."
        )
    if run and not names and text is None and handling == InferenceOptions():
        return [[TracedDraft(run, draft) for draft in run.drafts[part]]]
    models = (
        [ModelSelection.from_names([name], machine) for name in names]
        if names or not run
        else [ModelSelection.from_run(run, machine)]
    )
    check_comparable(models)
    plain = common_inference_options(models)
    hows = [*[plain] * (len(models) - 1), replace(handling, beams=plain.beams)]
    wishes = [
        request_trial(work.video, m, spans[part], spans, how, text)
        for m, how in zip(models, hows, strict=True)
    ]
    if run_trials(project, wishes):
        raise UserError(video, "not every model could trace it", "See the reasons above.")
    runs = project.runs.for_video(work.video.id)
    return [list(filter(None, each.find_results(runs))) for each in wishes]
