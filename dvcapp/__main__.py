"""The program's entry point. It runs a command if one is named, and otherwise opens the window.

Imports are deferred until they are needed, so that the window appears sooner and the commands work
without Qt.
"""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from dvcapp.cli import HELP_FLAGS, OPEN_COMMAND, VERSION_FLAG
from dvcapp.cli.printing import print_error
from dvcapp.core.errors import UserError, error_summary
from dvcapp.core.jobs import PRETRAINED_VARIABLE, RuntimeConfig
from dvcapp.plugins import COMMANDS
from dvcapp.system.memory import gc_disabled
from dvcapp.workflows.models import ModelSelection


def main(arguments: list[str] | None = None) -> None:
    """Run the program, and exit with 0 on success, 1 on failure or 2 on wrong usage."""
    if arguments is None:
        arguments = sys.argv[1:]
    try:
        _dispatch(arguments)
    except UserError as error:
        print_error(error)
        sys.exit(1)
    except Exception as error:
        from dvcapp.system.log import log_unexpected_error

        print_error(log_unexpected_error(error))
        sys.exit(1)


def _dispatch(arguments: list[str]) -> None:
    if not arguments or _belongs_to_open(arguments[0]):
        if arguments:
            _exit_if_mistyped_command(arguments[0])
        arguments = [OPEN_COMMAND, *arguments]
    command, *rest = arguments

    has_options = any(argument.startswith("-") for argument in rest)
    if command == OPEN_COMMAND and not has_options:
        # There is nothing to parse, so the window need not wait for Typer to be imported.
        pretrained_dir = os.environ.get(PRETRAINED_VARIABLE)
        runtime = RuntimeConfig(pretrained_dir=Path(pretrained_dir) if pretrained_dir else None)
        paths = [Path(argument) for argument in rest]
        sys.exit(show_window(paths, None, None, (), runtime))

    from dvcapp.cli.program import run_command

    run_command(arguments, show_window)


def _belongs_to_open(first_argument: str) -> bool:
    """Return whether the first argument is a path or option for the window, and not a command.

    Scanning the installed packages for plug-ins takes time, so it comes last. A plug-in's command
    thus gives way to a file of the same name. As with a built-in command, it does not give way to a
    folder, which can be opened as ./NAME.
    """
    if first_argument in (OPEN_COMMAND, VERSION_FLAG, *HELP_FLAGS, *COMMANDS.built_in):
        return False
    is_option = first_argument.startswith("-")
    is_bare_name = Path(first_argument).name == first_argument
    # `Path.is_file` would raise for a name that is too long or a folder that cannot be read.
    is_file = os.path.isfile(first_argument)  # noqa: PTH113
    if is_option or is_file or not is_bare_name:
        return True
    return first_argument not in COMMANDS.installed


def _exit_if_mistyped_command(name: str) -> None:
    """Report wrong usage if nothing has this name, and a command has a similar one."""
    if not name.replace("-", "").isalpha() or name.startswith("-") or os.path.lexists(name):
        return
    from difflib import get_close_matches

    for command in get_close_matches(name.lower(), COMMANDS.built_in, n=1, cutoff=0.7):
        remedy = f"Run `dvcapp {command}` if you meant that, or `dvcapp --help` for the commands."
        print_error(UserError(name, "there is no such command, file or folder", remedy))
        sys.exit(2)


def show_window(
    paths: Sequence[Path],
    project: Path | None,
    annotator: str | None,
    model_names: Sequence[str],
    runtime: RuntimeConfig,
) -> int:
    """Open the main window, and return the exit status once it is closed."""
    model = ModelSelection.from_names(model_names, runtime)
    with gc_disabled():
        try:
            from dvcapp.ui import application
        except ImportError as error:
            cause = f"a library that it needs is missing ({error_summary(error)})"
            remedy = "docs/install.md lists what to install."
            raise UserError("The window", cause, remedy) from error
        window = application.show_window(
            paths, project, model, annotator, restore_model=not model_names
        )
    return application.run_event_loop(window)


if __name__ == "__main__":
    main()
