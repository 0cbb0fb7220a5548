"""What `dvcapp analyze` does with its project: save the options, draft, and print the drafts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from typer import Exit

from dvcapp.cli.drafting.instruction_options import SPEECH_OFF
from dvcapp.cli.printing import escape_controls, print_error, print_status, print_warning
from dvcapp.cli.terminal import ProgressDisplay
from dvcapp.core.annotation.fields import describe_content
from dvcapp.core.annotation.prompt_context import parse_topic_and_glossary
from dvcapp.core.annotation.records import DRAFTED_TRACKS, Draft, Video
from dvcapp.core.errors import UserError
from dvcapp.core.jobs import Reply, RunStarted
from dvcapp.store.project import Project
from dvcapp.workflows import editing
from dvcapp.workflows.drafting.batch import draft_files
from dvcapp.workflows.models import ModelSelection


def save_settings(
    project: Project,
    changes: Mapping[str, Any],
    *,
    topic: str | None,
    glossary: str | None,
    speech: str | None,
) -> None:
    """Save the changes, and the other options. One that is None keeps the project's setting."""
    saved = project.settings
    if topic is None:
        topic = saved.topic
    if glossary is None:
        glossary = ",".join(saved.glossary)
    topic, terms = parse_topic_and_glossary(topic, glossary)
    settings = replace(saved, topic=topic, glossary=terms)
    if speech == SPEECH_OFF:
        settings = replace(settings, use_speech=False)
    elif speech is not None:
        settings = replace(settings, use_speech=True, speech_model=speech)
    if settings != saved:
        editing.save_settings(project, settings)
    if changes:
        editing.update_settings(project, **changes)


def draft_and_print(
    paths: Sequence[Path], project: Project, model: ModelSelection, **options: Any
) -> None:
    """Call `draft_files` with these options, and exit with status 1 if a video has failed."""
    with ProgressDisplay() as display:
        result = draft_files(paths, project, model, _BatchPrinter(display, model), **options)
    print_status(
        f"Videos: {result.drafted} drafted, {result.already_done} already done, "
        f"{result.failed} failed."
    )
    if result.failed:
        raise Exit(1)


class _BatchPrinter:
    """Prints each draft as it arrives, and the batch's progress. Implements `BatchCallbacks`."""

    def __init__(self, display: ProgressDisplay, model: ModelSelection) -> None:
        self._display = display
        self._model = model
        self._announced_devices: set[str] = set()

    def progress(self, stage: str, done: int = 0, total: int = 0) -> None:
        print_status(f"[{done + 1}/{total}] {stage}")

    def notice(self, text: str) -> None:
        print_warning(text)

    def on_failure(self, error: UserError) -> None:
        print_error(error)

    def on_reply(self, video: Video, reply: Reply) -> None:
        if isinstance(reply, Draft):
            start, end = reply.span.seconds
            track = "" if reply.track in DRAFTED_TRACKS else reply.track
            content = describe_content(reply.text, track, reply.fields)
            line = f"{video.name}\t{start:.3f}\t{end:.3f}\t{content}"
            print(escape_controls(line), flush=True)
        elif isinstance(reply, RunStarted) and reply.device not in self._announced_devices:
            self._announced_devices.add(reply.device)
            note = "" if self._model.server is None else ", which gives no α"
            print_status(f"  Model {self._model.name} on {reply.device}{note}")
        self._display.show(reply)
