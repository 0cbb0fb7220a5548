"""The program's entry: a command if one is named, and otherwise the window.

Imports wait until they are needed, so that the window is up sooner and the commands need no Qt.
"""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from dvcapp.cli import COMMANDS, PRETRAINED_VARIABLE
from dvcapp.cli.printing import print_error
from dvcapp.core.errors import UserError, error_summary
from dvcapp.core.jobs import RuntimeConfig
from dvcapp.system.memory import gc_disabled
from dvcapp.workflows.models import ModelSelection


def show_window(
    paths: Sequence[Path],
    project: Path | None,
    annotator: str | None,
    models: Sequence[str],
    machine: RuntimeConfig,
) -> int:
    chosen = ModelSelection.from_names(models, machine)
    with gc_disabled():
        try:
            from dvcapp.ui import application
        except ImportError as error:
            cause = f"a library that it needs is missing ({error_summary(error)})"
            raise UserError(
                "The window", cause, "docs/install.md lists what to install."
            ) from error
        window = application.show_window(
            paths, project, chosen, annotator, restore_model=not models
        )
    return application.run_event_loop(window)


def main(arguments: list[str] | None = None) -> None:
    """Run the program and exit: 0 when done, 1 when something failed, 2 on wrong usage."""
    words = sys.argv[1:] if arguments is None else arguments
    if not words or words[0] not in (*COMMANDS, "open", "--help", "-h", "--version"):
        words = ["open", *words]
    try:
        if words[0] == "open" and not any(word.startswith("-") for word in words):
            library = os.environ.get(PRETRAINED_VARIABLE)  # with no option to parse, skip Typer
            machine = RuntimeConfig(pretrained_dir=Path(library) if library else None)
            sys.exit(show_window([*map(Path, words[1:])], None, None, (), machine))
        from dvcapp.cli.program import run_command

        run_command(words, show_window)
    except UserError as error:
        print_error(error)
        sys.exit(1)
    except Exception as error:
        from dvcapp.system.log import log_unexpected_error

        print_error(log_unexpected_error(error))
        sys.exit(1)


if __name__ == "__main__":
    main()
