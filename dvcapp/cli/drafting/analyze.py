"""`dvcapp analyze`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from dvcapp.cli.maintenance.backups import backed_up
from dvcapp.cli.options import (
    Device,
    FeatureFiles,
    FeatureWeights,
    ModelNames,
    Pretrained,
    ProjectPath,
    check_among,
    machine_of,
)
from dvcapp.cli.printing import complain, say, warn
from dvcapp.cli.terminal import JobDisplay
from dvcapp.core.annotation.prompt_context import SPEECH_MODELS, read_hints
from dvcapp.core.annotation.records import Draft, Video
from dvcapp.core.errors import UserError
from dvcapp.core.jobs import Finished, Reply, RunStarted
from dvcapp.store.project import Project
from dvcapp.workflows.drafting import batch as workflow
from dvcapp.workflows.drafting.eta import Estimate
from dvcapp.workflows.model_history import own_model
from dvcapp.workflows.models import Model


def analyze(
    paths: Annotated[list[Path], Argument(help="Videos, or folders of them.", readable=False)],
    project: ProjectPath,
    model: ModelNames = None,
    segments: Annotated[
        Path | None, Option(help="An annotation file whose spans are used in place of proposals.")
    ] = None,
    device: Device = None,
    pretrained: Pretrained = None,
    features: FeatureFiles = None,
    weights: FeatureWeights = None,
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
    check_among(("off", *SPEECH_MODELS), speech, "--speech")
    chosen = Model.named(model or (), machine_of(device, pretrained, features, weights))
    with backed_up(project, create=True) as opened, JobDisplay() as display:
        _set_hints(opened, topic, glossary, speech)
        chosen = chosen if model else own_model(opened, chosen)
        printer = _Printer(display, chosen.name)
        tally = workflow.analyze(
            paths, opened, chosen, printer, segments_file=segments, again=again
        )
    say(
        f"Videos: {tally.drafted} drafted, {tally.already_done} already done, "
        f"{tally.failed} failed."
    )
    if tally.failed:
        raise Exit(1)


def _set_hints(
    project: Project, topic: str | None, glossary: str | None, speech: str | None
) -> None:
    old = project.terms
    typed = read_hints(
        old.topic if topic is None else topic,
        ",".join(old.glossary) if glossary is None else glossary,
    )
    terms = replace(old, topic=typed[0], glossary=typed[1])
    if speech is not None:
        size = old.speech_model if speech == "off" else speech
        terms = replace(terms, use_speech=speech != "off", speech_model=size)
    if terms != old:
        project.terms = terms


class _Printer:
    def __init__(self, display: JobDisplay, model: str) -> None:
        self._display = display
        self._model = model
        self._device: str | None = None
        self._estimate = Estimate()

    def progress(self, stage: str, done: int = 0, total: int = 0) -> None:
        left = self._estimate.text(total - done)
        say(f"[{done + 1}/{total}] {stage}" + (f" ({left})" if left else ""))

    def notice(self, text: str) -> None:
        warn(text)

    def failure(self, error: UserError) -> None:
        complain(error)

    def reply(self, video: Video, reply: Reply) -> None:
        if isinstance(reply, Draft):
            start, end = reply.span.seconds
            print(f"{video.name}\t{start:.3f}\t{end:.3f}\t{reply.text}", flush=True)
        elif isinstance(reply, Finished):
            self._estimate.finish_video()
        elif isinstance(reply, RunStarted):
            self._estimate.start_video()
            if reply.device != self._device:
                self._device = reply.device
                say(f"  Model {self._model} on {reply.device}")
        self._display.show(reply)
