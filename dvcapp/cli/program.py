"""Parsing the command line, and the options of the window."""

import re
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from dvcapp.cli import COMMANDS, options
from dvcapp.cli.printing import print_lines
from dvcapp.core.jobs import RuntimeConfig
from dvcapp.system.paths import sample_video, version

ShowWindow = Callable[[Sequence[Path], Path | None, str | None, Sequence[str], RuntimeConfig], int]


def run_command(arguments: list[str], show_window: ShowWindow) -> None:
    build_app(arguments[:1], show_window)(_with_lists_spelt_out(arguments), prog_name="dvcapp")


def build_app(wanted: list[str], show_window: ShowWindow) -> Typer:
    """Return the program with the wanted commands alone or, if none is known, with all."""

    def open_window(
        paths: Annotated[list[Path] | None, Argument(help="Videos, a folder or a project.")] = None,
        project: Annotated[
            Path | None, Option("--project", "-p", help="By default, a project beside the video.")
        ] = None,
        sample: Annotated[bool, Option("--sample", help="Open the bundled sample video.")] = False,
        annotator: Annotated[str | None, Option(help="The name to save edits under.")] = None,
        model: options.ModelsOption = None,
        device: options.DeviceOption = None,
        pretrained: options.PretrainedOption = None,
        features: options.FeaturesOption = None,
        weights: options.FeatureWeightsOption = None,
    ) -> None:
        """Open the window. This is the default, so `dvcapp VIDEO` is enough."""
        paths = [*(paths or []), *[sample_video()] * sample]
        machine = options.runtime_config(device, pretrained, features, weights)
        raise Exit(show_window(paths, project, annotator, model or (), machine))

    app = Typer(
        help="Draft dense video captions with a local model, correct them and export them.",
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"]},
    )
    app.callback()(_top)
    app.command("open")(open_window)
    for name in COMMANDS.keys() & wanted or COMMANDS:
        module, function = COMMANDS[name].rsplit(".", 1)
        app.command(name)(getattr(import_module(f"dvcapp.cli.{module}"), function))
    return app


def _print_version(asked: bool) -> None:
    if asked:
        print_lines([f"dvcapp {version()}"])
        raise Exit


def _top(
    _: Annotated[
        bool, Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    pass


def _with_lists_spelt_out(arguments: list[str]) -> list[str]:
    """Turn `--tiou 0.3 0.5` into `--tiou 0.3 --tiou 0.5`, since an option takes one value."""
    words: list[str] = []
    for word in arguments:
        follows = words[-2:-1] == ["--tiou"] and re.fullmatch(r"\d*\.?\d+", word)
        words += ["--tiou", word] if follows else [word]
    return words
