"""The `dvcapp analyze` command, which drafts captions for videos."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from dvcapp.cli import options, panels
from dvcapp.cli.drafting import instruction_options
from dvcapp.cli.drafting.instruction_options import SPEECH_OFF
from dvcapp.core.annotation.prompt_context import SPEECH_MODELS
from dvcapp.core.models.server import DEFAULT_CONCURRENCY, DEFAULT_TIMEOUT_S
from dvcapp.runner.local import LocalRunner
from dvcapp.workflows.models import ModelSelection

_MAX_WORKERS = 1024


def analyze(
    paths: Annotated[
        list[Path],
        Argument(
            help="The videos to caption, folders of videos, or .txt files that list them, with "
            "one path on each line.",
            readable=False,
        ),
    ],
    project: options.ProjectOption,
    model: options.ModelsOption = None,
    segments: Annotated[
        Path | None,
        Option(help="Caption the segments in this annotation file instead of proposing events."),
    ] = None,
    server: options.ServerOption = None,
    concurrency: options.ConcurrencyOption = DEFAULT_CONCURRENCY,
    timeout: options.TimeoutOption = DEFAULT_TIMEOUT_S,
    device: options.DeviceOption = None,
    workers: Annotated[
        int | None,
        Option(
            metavar="N",
            min=1,
            max=_MAX_WORKERS,
            help="Draft N videos at once, each in a model process of its own. "
            "The processes share out the GPUs, or the CPU's cores.",
        ),
    ] = None,
    ray: Annotated[
        str | None,
        Option(
            metavar="ADDRESS",
            help="Run the workers on the Ray cluster at this HOST:PORT or, with `local`, on one "
            "that is started here. By default each GPU, or else each node, gets one worker.",
        ),
    ] = None,
    pretrained: options.PretrainedOption = None,
    features: options.FeaturesOption = None,
    weights: options.FeatureWeightsOption = None,
    again: Annotated[
        bool, Option("--again", help="Also draft the videos that this model has already finished.")
    ] = False,
    prompt: instruction_options.PromptOption = None,
    prompt_preset: instruction_options.PresetOption = None,
    language: instruction_options.LanguageOption = None,
    frames: instruction_options.FramesOption = None,
    topic: Annotated[
        str | None,
        Option(
            help='Tell the model what the videos are about, such as "long jump". '
            "The topic is saved in the project.",
            rich_help_panel=panels.PROMPT,
        ),
    ] = None,
    glossary: Annotated[
        str | None,
        Option(
            help="Give the model a comma-separated list of terms to use in captions. "
            "The glossary is saved in the project.",
            rich_help_panel=panels.PROMPT,
        ),
    ] = None,
    speech: Annotated[
        str | None,
        Option(
            help="Give the model a transcript of the speech, made by the Whisper model of this "
            f"size ({', '.join(SPEECH_MODELS)}), or give it none ({SPEECH_OFF}). "
            "The choice is saved in the project.",
            rich_help_panel=panels.PROMPT,
        ),
    ] = None,
    longer_events: Annotated[
        bool | None,
        Option(
            "--longer-events/--no-longer-events",
            help="Also propose longer events, each of which overlaps several others. "
            "The choice is saved in the project.",
        ),
    ] = None,
    model_events: Annotated[
        bool | None,
        Option(
            "--model-events/--no-model-events",
            help="Let an hf: or openai: model propose the events too, instead of finding them at "
            "change points. The choice is saved in the project.",
        ),
    ] = None,
) -> None:
    """Draft timed captions for videos, and save them in a project.

    The project is created if it does not exist. To resume after a stop, run the command again.
    The prompt, the language and the number of frames are saved in the project.
    """
    if ray is not None and (not ray.strip() or "://" in ray):
        raise BadParameter("give local, auto or HOST:PORT", param_hint="--ray")
    options.check_choice((SPEECH_OFF, *SPEECH_MODELS), speech, "--speech")
    changes = instruction_options.instruction_changes(prompt, prompt_preset, language, frames)
    if longer_events is not None:
        changes["longer_events"] = longer_events
    if model_events is not None:
        changes["model_events"] = model_events
    server_config = options.server_config(server, model, concurrency, timeout)
    runtime = options.runtime_config(device, pretrained, features, weights, server_config)
    selection = ModelSelection.from_names(model or (), runtime)
    uses_pool = ray is not None or (workers is not None and workers > 1)
    with LocalRunner() as runner:
        if not uses_pool:
            runner.start()
        # These bring in SQLAlchemy and PyAV, so they wait until that process is importing torch.
        from dvcapp.cli.drafting import batch
        from dvcapp.cli.projects import open_with_backup
        from dvcapp.workflows.drafting.pools import open_pool
        from dvcapp.workflows.model_history import active_model

        with open_with_backup(project, create=True) as opened:
            batch.save_settings(opened, changes, topic=topic, glossary=glossary, speech=speech)
            if not model:
                selection = active_model(opened, selection)
            batch.draft_and_print(
                paths,
                opened,
                selection,
                segments_file=segments,
                again=again,
                runner=runner,
                open_pool=partial(open_pool, selection, workers, ray) if uses_pool else None,
            )
