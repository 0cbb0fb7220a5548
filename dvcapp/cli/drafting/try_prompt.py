"""The `dvcapp try-prompt` command, which shows what a prompt would make of one event."""

from dataclasses import replace
from typing import Annotated

from typer import Option

from dvcapp.cli import options
from dvcapp.cli.drafting import instruction_options
from dvcapp.cli.printing import print_lines, print_status
from dvcapp.cli.terminal import job_replies
from dvcapp.core.annotation.events import latest_run
from dvcapp.core.annotation.records import Draft
from dvcapp.core.errors import UserError
from dvcapp.core.time import Span
from dvcapp.store.project import Project
from dvcapp.workflows.drafting.task import DraftTask
from dvcapp.workflows.model_history import active_model
from dvcapp.workflows.models import ModelSelection


def try_prompt(
    project: options.ProjectOption,
    video: Annotated[
        str,
        Option(metavar="ID", help="The video's id, which is its file name without the extension."),
    ],
    event: Annotated[
        int,
        Option(min=0, metavar="N", help="The draft to try, counted from 0 in order of start time."),
    ] = 0,
    prompt: instruction_options.PromptOption = None,
    prompt_preset: instruction_options.PresetOption = None,
    language: instruction_options.LanguageOption = None,
    frames: instruction_options.FramesOption = None,
    model: options.ModelsOption = None,
    server: options.ServerOption = None,
    device: options.DeviceOption = None,
    pretrained: options.PretrainedOption = None,
) -> None:
    """Print the caption that a prompt gives for one event. The project is not changed.

    An option that is left out keeps the project's setting. A video without drafts is captioned as a
    whole.
    """
    changes = instruction_options.instruction_changes(prompt, prompt_preset, language, frames)
    server_config = options.server_config(server, model)
    runtime = options.runtime_config(device, pretrained, None, None, server_config)
    selection = ModelSelection.from_names(model or (), runtime)
    with Project(project) as opened:
        if not model:
            selection = active_model(opened, selection)
        settings = replace(opened.settings, **changes)
        record = opened.require_video(video)
        run = latest_run(opened.runs.for_video(record.id))

    drafts = run.drafts if run is not None else ()
    spans = [draft.span for draft in drafts] or [Span(0, record.duration_us)]
    if event >= len(spans):
        remedy = f"Choose an event from 0 to {len(spans) - 1}."
        raise UserError(project, f'"{video}" has no draft {event}', remedy)
    task = DraftTask.for_preview(settings, record, selection, spans[event])
    if drafts:
        print_status(f"{spans[event]} was drafted as: {drafts[event].text}")
    for reply in job_replies(task.job):
        if isinstance(reply, Draft):
            print_lines([reply.text])
