"""Assemble the Typer application from the built-in commands, the plug-ins and `dvcapp open`."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer
from typer.main import get_command

from dvcapp.cli import HELP_FLAGS, OPEN_COMMAND, VERSION_FLAG, options, panels
from dvcapp.cli.command import CheckedCommand
from dvcapp.cli.printing import print_lines, print_warning, use_utf8_output
from dvcapp.core.errors import UserError, error_summary
from dvcapp.core.jobs import RuntimeConfig
from dvcapp.core.models.server import DEFAULT_CONCURRENCY, DEFAULT_TIMEOUT_S
from dvcapp.plugins import COMMANDS
from dvcapp.system.paths import sample_video, version

# Opens the window and returns the exit status. The caller supplies it, because the command line
# does not import the window. Its arguments are the paths, project, annotator, models and runtime.
ShowWindow = Callable[[Sequence[Path], Path | None, str | None, Sequence[str], RuntimeConfig], int]

_NUMBER = re.compile(r"\d*\.?\d+")


def run_command(arguments: list[str], show_window: ShowWindow) -> None:
    """Run the command or top-level flag that `arguments` starts with, and exit."""
    use_utf8_output()
    command = arguments[0]
    if command == "evaluate":
        arguments = _repeat_tiou_flag(arguments)
    app = build_app(None if command in HELP_FLAGS else command, show_window)
    app(arguments, prog_name="dvcapp")


def build_app(command: str | None, show_window: ShowWindow) -> Typer:
    """Return the application with what `command` needs or, if that is None, with all commands.

    Loading one command avoids importing the others. A broken plug-in raises `UserError` if it is
    the command asked for. In the list of all commands, it is left out with a warning.
    """
    app = Typer(
        help="Draft dense video captions with a local model, then correct and export them.\n\n"
        "Run `dvcapp VIDEO` to open the window, or `dvcapp COMMAND --help` to list options.",
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": list(HELP_FLAGS)},
    )
    app.callback()(_top_level_options)
    if command is None:
        _add_all_commands(app, show_window)
    elif command in (OPEN_COMMAND, VERSION_FLAG):
        app.command(OPEN_COMMAND, cls=CheckedCommand)(_make_open_command(show_window))
    elif command in COMMANDS.built_in:
        app.command(command, cls=CheckedCommand)(COMMANDS.load(command))
    else:
        app.command(command, cls=CheckedCommand)(_load_plugin_command(command))
    return app


def _add_all_commands(app: Typer, show_window: ShowWindow) -> None:
    open_window = _make_open_command(show_window)
    for panel, names in panels.COMMANDS_BY_PANEL.items():
        for name in names:
            built_in = open_window if name == OPEN_COMMAND else COMMANDS.load(name)
            app.command(name, cls=CheckedCommand, rich_help_panel=panel)(built_in)
    for name in COMMANDS.installed:
        if name == OPEN_COMMAND:
            continue  # A plug-in cannot replace a built-in command.
        try:
            function = _load_plugin_command(name)
        except UserError as error:
            print_warning(str(error))
        else:
            app.command(name, cls=CheckedCommand, rich_help_panel=panels.PLUGIN_COMMANDS)(function)


def _load_plugin_command(name: str) -> Callable[..., object]:
    """Import a plug-in's function, and check that Typer can make a command of it.

    Typer converts all the functions of an application at once, so a parameter of an unsupported
    type in one of them would otherwise break them all.
    """
    function: Callable[..., object] = COMMANDS.load(name)
    trial_app = Typer(add_completion=False)
    try:
        trial_app.command(name)(function)
        get_command(trial_app)
    except Exception as error:  # Typer raises several types, including AssertionError.
        raise UserError(
            f'The plug-in "{name}"',
            f"{COMMANDS.installed[name]} cannot be used as a command ({error_summary(error)})",
            "Update or uninstall the package that provides it.",
        ) from error
    return function


def _make_open_command(show_window: ShowWindow) -> Callable[..., None]:
    def open_window(
        paths: Annotated[
            list[Path] | None,
            Argument(
                help="The videos, folder of videos or project file to open. "
                "By default, the last project is opened."
            ),
        ] = None,
        project: Annotated[
            Path | None,
            Option(
                "--project",
                "-p",
                help="The project file to work in. The default is a project beside the video.",
            ),
        ] = None,
        sample: Annotated[bool, Option("--sample", help="Open the bundled sample video.")] = False,
        annotator: Annotated[
            str | None, Option(help="The annotator name under which your edits are saved.")
        ] = None,
        model: options.ModelsOption = None,
        server: options.ServerOption = None,
        concurrency: options.ConcurrencyOption = DEFAULT_CONCURRENCY,
        timeout: options.TimeoutOption = DEFAULT_TIMEOUT_S,
        device: options.DeviceOption = None,
        pretrained: options.PretrainedOption = None,
        features: options.FeaturesOption = None,
        weights: options.FeatureWeightsOption = None,
    ) -> None:
        """Open the window. This is the default command, so `dvcapp VIDEO` is enough."""
        paths = list(paths or ())
        if sample:
            paths.append(sample_video())
        server_config = options.server_config(server, model, concurrency, timeout)
        runtime = options.runtime_config(device, pretrained, features, weights, server_config)
        exit_status = show_window(paths, project, annotator, model or (), runtime)
        raise Exit(exit_status)

    return open_window


def _print_version(requested: bool) -> None:
    if requested:
        print_lines([f"dvcapp {version()}"])
        raise Exit


def _top_level_options(
    _: Annotated[
        bool,
        Option(
            VERSION_FLAG, help="Print the version and exit.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    """Declare the options that come before a command. Their callbacks do the work."""


def _repeat_tiou_flag(arguments: list[str]) -> list[str]:
    """Turn `--tiou 0.3 0.5` into `--tiou 0.3 --tiou 0.5`, since a Typer option takes one value."""
    expanded: list[str] = []
    for argument in arguments:
        follows_threshold = len(expanded) >= 2 and expanded[-2] == "--tiou"
        if follows_threshold and _NUMBER.fullmatch(argument):
            expanded.append("--tiou")
        expanded.append(argument)
    return expanded
