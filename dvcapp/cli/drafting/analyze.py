"""`dvcapp analyze`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from dvcapp.cli.maintenance.backups import open_with_backup
from dvcapp.cli.options import (
    DeviceOption,
    FeaturesOption,
    FeatureWeightsOption,
    ModelsOption,
    PretrainedOption,
    ProjectOption,
    check_choice,
    runtime_config,
)
from dvcapp.cli.printing import print_error, print_status, print_warning
from dvcapp.cli.terminal import ProgressDisplay
from dvcapp.core.annotation.prompt_context import SPEECH_MODELS, parse_topic_and_glossary
from dvcapp.core.annotation.records import Draft, Video
from dvcapp.core.errors import UserError
from dvcapp.core.jobs import Finished, Reply, RunStarted
from dvcapp.store.project import Project
from dvcapp.workflows.drafting import batch as workflow
from dvcapp.workflows.drafting.eta import EtaEstimator
from dvcapp.workflows.model_history import active_model
from dvcapp.workflows.models import ModelSelection


def analyze(
    paths: Annotated[list[Path], Argument(help="Videos, or folders of them.", readable=False)],
    project: ProjectOption,
    model: ModelsOption = None,
    segments: Annotated[
        Path | None, Option(help="An annotation file whose spans are used in place of proposals.")
    ] = None,
    device: DeviceOption = None,
    pretrained: PretrainedOption = None,
    features: FeaturesOption = None,
    weights: FeatureWeightsOption = None,
    again: Annotated[
        bool, Option("--again", help="Also draft videos that this model has already finished.")
    ] = False,
    topic: Annotated[
        str | None, Option(help='Set the project\'s topic, as in "long jump".')
    ] = None,
    glossary: Annotated[str | None, Option(help="Set its terms, with commas between.")] = None,
    speech: Annotated[
        str | None, Option(help="Set whether the model is told the speech: off, tiny, base, small.")
    ] = None,
) -> None:
    """Draft timed captions for videos or folders. Repeat the command to resume."""
    check_choice(("off", *SPEECH_MODELS), speech, "--speech")
    chosen = ModelSelection.from_names(
        model or (), runtime_config(device, pretrained, features, weights)
    )
    with open_with_backup(project, create=True) as opened, ProgressDisplay() as display:
        _set_hints(opened, topic, glossary, speech)
        chosen = chosen if model else active_model(opened, chosen)
        printer = _Printer(display, chosen.name)
        tally = workflow.draft_files(
            paths, opened, chosen, printer, segments_file=segments, again=again
        )
    print_status(
        f"Videos: {tally.drafted} drafted, {tally.already_done} already done, "
        f"{tally.failed} failed."
    )
    if tally.failed:
        raise Exit(1)


def _set_hints(
    project: Project, topic: str | None, glossary: str | None, speech: str | None
) -> None:
    old = project.settings
    typed = parse_topic_and_glossary(
        old.topic if topic is None else topic,
        ",".join(old.glossary) if glossary is None else glossary,
    )
    terms = replace(old, topic=typed[0], glossary=typed[1])
    if speech is not None:
        size = old.speech_model if speech == "off" else speech
        terms = replace(terms, use_speech=speech != "off", speech_model=size)
    if terms != old:
        project.settings = terms


class _Printer:
    def __init__(self, display: ProgressDisplay, model: str) -> None:
        self._display = display
        self._model = model
        self._device: str | None = None
        self._estimate = EtaEstimator()

    def progress(self, stage: str, done: int = 0, total: int = 0) -> None:
        left = self._estimate.describe_remaining(total - done)
        print_status(f"[{done + 1}/{total}] {stage}" + (f" ({left})" if left else ""))

    def notice(self, text: str) -> None:
        print_warning(text)

    def on_failure(self, error: UserError) -> None:
        print_error(error)

    def on_reply(self, video: Video, reply: Reply) -> None:
        if isinstance(reply, Draft):
            start, end = reply.span.seconds
            print(f"{video.name}\t{start:.3f}\t{end:.3f}\t{reply.text}", flush=True)
        elif isinstance(reply, Finished):
            self._estimate.finish_video()
        elif isinstance(reply, RunStarted):
            self._estimate.start_video()
            if reply.device != self._device:
                self._device = reply.device
                print_status(f"  Model {self._model} on {reply.device}")
        self._display.show(reply)
