"""The program's entry: a command if one is named, and otherwise the window."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from dvcapp.catalogue import sample_video
from dvcapp.cli.analyze import analyze
from dvcapp.cli.convert import convert
from dvcapp.cli.export import export
from dvcapp.cli.features import extract_features
from dvcapp.cli.inspect import inspect
from dvcapp.cli.options import (
    Device,
    FeatureFiles,
    FeatureWeights,
    ModelNames,
    Pretrained,
    machine_of,
)
from dvcapp.cli.still import still
from dvcapp.cli.terminal import complain
from dvcapp.cli.train import train
from dvcapp.core.errors import UserError, reason
from dvcapp.workflows.models import Model


def open_window(
    paths: Annotated[list[Path] | None, Argument(help="Videos, a folder or a project.")] = None,
    project: Annotated[
        Path | None, Option("--project", "-p", help="By default, a project beside the video.")
    ] = None,
    sample: Annotated[bool, Option("--sample", help="Open the bundled sample video.")] = False,
    annotator: Annotated[str | None, Option(help="The name to save edits under.")] = None,
    model: ModelNames = None,
    device: Device = None,
    pretrained: Pretrained = None,
    features: FeatureFiles = None,
    weights: FeatureWeights = None,
) -> None:
    """Open the window. This is the default, so `dvcapp VIDEO` is enough."""
    chosen = Model.named(model or (), machine_of(device, pretrained, features, weights))
    try:
        from dvcapp.ui.application import run  # the commands must work without Qt's libraries
    except ImportError as error:
        cause = f"a library that it needs is missing ({reason(error)})"
        raise UserError("The window", cause, "Run packaging/setup.sh to install it.") from error
    paths = [*(paths or []), *[sample_video()] * sample]
    raise Exit(run(paths, project, chosen, annotator, as_last_time=not model))


_COMMANDS: dict[str, Callable[..., None]] = {
    "open": open_window,
    "analyze": analyze,
    "inspect": inspect,
    "export": export,
    "train": train,
    "features": extract_features,
    "convert": convert,
    "still": still,
}


def main(arguments: list[str] | None = None) -> None:
    """Run the program and exit: 0 when done, 1 when something failed, 2 on wrong usage."""
    arguments = sys.argv[1:] if arguments is None else arguments
    if not arguments or arguments[0] not in (*_COMMANDS, "--help", "-h"):
        arguments = ["open", *arguments]
    app = Typer(
        help="Draft dense video captions with a local model, correct them and export them.",
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"]},
    )
    for name, command in _COMMANDS.items():
        app.command(name)(command)
    try:
        app(arguments, prog_name="dvcapp")
    except UserError as error:
        complain(error)
        sys.exit(1)


if __name__ == "__main__":
    main()
