"""Run the trials that a research command needs, unless the project already has their results."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from dvcapp.cli.printing import print_error, print_warning
from dvcapp.cli.terminal import ProgressDisplay
from dvcapp.core.annotation.events import latest_run
from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.jobs import Failed, Notice, RuntimeConfig
from dvcapp.core.traces import interventions
from dvcapp.core.traces.segments import comparison_segments
from dvcapp.core.traces.trials import InferenceOptions, TracedDraft, recorded_prompt_context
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

_MIN_BATCH_REQUESTS = 3  # Fewer requests are one or two models on a single video.


def inference_options(
    off: Sequence[str] | None,
    mute: Sequence[str] | None,
    knock_out: Sequence[str] | None = None,
    fix_alpha: Sequence[str] | None = None,
    mask: Sequence[str] | None = None,
    shuffle: int | None = None,
) -> InferenceOptions:
    """Combine the values of the options of the same names."""
    return interventions.build_options(
        off=off or (),
        mute=mute or (),
        knock_out=map(interventions.parse_head, knock_out or ()),
        fix_alpha=map(interventions.parse_fixed_alpha, fix_alpha or ()),
        mask=map(interventions.parse_time_range, mask or ()),
        shuffle=shuffle,
    )


def run_trials(project: Project, requests: Sequence[TrialRequest]) -> int:
    """Run trials and save their results in the project. Return the number that failed.

    In a batch, progress counts the requests, and a video that fails is reported and skipped.
    Otherwise the stages of each request are shown, and the first failure is raised. A failure of
    the model or of the project is always raised.
    """
    is_batch = len(requests) >= _MIN_BATCH_REQUESTS
    failure_count = 0
    with LocalRunner() as runner, ProgressDisplay() as display:
        for index, request in enumerate(requests):
            try:
                task = request.pending_task(
                    project.settings, project.runs.for_video(request.video.id)
                )
                if task is None:
                    continue
                if is_batch:
                    display.progress("Captioning", index, len(requests))
                for reply in runner.replies(task.job):
                    task.save_reply(project, reply)
                    if isinstance(reply, Failed):
                        raise reply.error
                    if not is_batch or isinstance(reply, Notice):
                        display.show(reply)
            except UserError as error:
                if not is_batch or isinstance(error, ModelError | ProjectError):
                    raise
                print_error(error)
                failure_count += 1
    return failure_count


def trace_video(
    project: Project,
    video_name: str,
    *,
    event_index: int | None,
    model_names: Sequence[str],
    runtime: RuntimeConfig,
    ablation: InferenceOptions,
    forced_text: str | None,
    drops: bool = False,
) -> list[list[TracedDraft]]:
    """Return each model's traced captions for one event of a video, or for all of its events.

    The events are those of the video's latest run or, if it has no run, its labelled segments.
    Without `model_names`, the model and the prompt of the latest run are used. `ablation` applies
    only to the last model, so that the others serve as baselines. With `drops` alone, the
    drafts are teacher-forced, each with its own caption.
    """
    [annotations] = project.load_annotations(project.require_video(video_name))
    run = latest_run(annotations.runs)
    if run is not None:
        all_spans = [draft.span for draft in run.drafts]
    else:
        all_spans = [segment.span for segment in comparison_segments(annotations)]
    if not all_spans:
        remedy = "Make some with `dvcapp analyze`."
        raise UserError(project.path, f'"{video_name}" has no drafts', remedy)
    if run is None and not model_names:
        raise UserError(project.path, f'"{video_name}" has no drafts', "Name a model with --model.")
    if run is not None and not run.finished:
        print_warning(f"{video_name}: its drafts are incomplete. Draft it again to get them all.")

    selected = slice(None) if event_index is None else slice(event_index, event_index + 1)
    spans = all_spans[selected]
    if not spans:
        remedy = f"Choose an event from 0 to {len(all_spans) - 1}."
        raise UserError(project.path, f'"{video_name}" has no draft {event_index}', remedy)

    prompt_context = None
    spans_and_texts = [(spans, forced_text)]
    if run is not None and not model_names:
        if forced_text is None and not ablation.has_intervention:
            drafts = run.drafts[selected]
            if not drops:
                return [[TracedDraft(run, draft) for draft in drafts]]
            spans_and_texts = [([draft.span], draft.text or None) for draft in drafts]
        models = [ModelSelection.from_run(run, runtime)]
        prompt_context = recorded_prompt_context(run)
        if models[0].is_update_of(run.provenance):
            print_warning(models[0].update_notice)
    else:
        models = [ModelSelection.from_names([name], runtime) for name in model_names]
    check_comparable(models)

    common_options = common_inference_options(models)
    contenders = [(model, common_options) for model in models[:-1]]
    contenders.append((models[-1], replace(ablation, beams=common_options.beams)))
    video = annotations.video
    requests_by_model = [
        [
            request_trial(video, model, some, all_spans, options, text, prompt_context, drops=drops)
            for some, text in spans_and_texts
        ]
        for model, options in contenders
    ]
    failure_count = run_trials(project, list(chain.from_iterable(requests_by_model)))
    if failure_count:
        raise UserError(video_name, "not every model could trace it", "See the errors above.")
    runs = project.runs.for_video(video.id)
    return [
        [result for request in requests for result in request.find_results(runs) if result]
        for requests in requests_by_model
    ]
