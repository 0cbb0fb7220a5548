"""The table of commands, and the options of the window."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from dvcapp.catalogue import sample_video
from dvcapp.cli import COMMAND_NAMES, options
from dvcapp.cli.analyze import analyze
from dvcapp.cli.convert import convert
from dvcapp.cli.export import export
from dvcapp.cli.features import extract_features
from dvcapp.cli.inspect import inspect
from dvcapp.cli.still import still
from dvcapp.cli.train import train
from dvcapp.core.messages import Machine

ShowWindow = Callable[[Sequence[Path], Path | None, str | None, Sequence[str], Machine], int]


def run_command(arguments: list[str], show_window: ShowWindow) -> None:
    def open_window(
        paths: Annotated[list[Path] | None, Argument(help="Videos, a folder or a project.")] = None,
        project: Annotated[
            Path | None, Option("--project", "-p", help="By default, a project beside the video.")
        ] = None,
        sample: Annotated[bool, Option("--sample", help="Open the bundled sample video.")] = False,
        annotator: Annotated[str | None, Option(help="The name to save edits under.")] = None,
        model: options.ModelNames = None,
        device: options.Device = None,
        pretrained: options.Pretrained = None,
        features: options.FeatureFiles = None,
        weights: options.FeatureWeights = None,
    ) -> None:
        """Open the window. This is the default, so `dvcapp VIDEO` is enough."""
        paths = [*(paths or []), *[sample_video()] * sample]
        machine = options.machine_of(device, pretrained, features, weights)
        raise Exit(show_window(paths, project, annotator, model or (), machine))

    app = Typer(
        help="Draft dense video captions with a local model, correct them and export them.",
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"]},
    )
    commands: dict[str, Callable[..., None]] = {
        "open": open_window,
        "analyze": analyze,
        "inspect": inspect,
        "export": export,
        "train": train,
        "features": extract_features,
        "convert": convert,
        "still": still,
    }
    for name in COMMAND_NAMES:
        app.command(name)(commands[name])
    app(arguments, prog_name="dvcapp")
