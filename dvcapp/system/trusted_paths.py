"""The folders of models and features that the user has named on this machine.

Projects and checkpoints record such folders, and may come from anyone. They can lead only to these.
"""

from contextlib import suppress
from pathlib import Path

from dvcapp.core.annotation.records import id_from
from dvcapp.system import paths


def folder_for(path: Path) -> Path:
    """Return the place for what goes with a choice. The choice is made once that exists."""
    return paths.data_folder() / "chosen" / id_from(str(path.absolute()))


def choose(path: Path) -> None:
    with suppress(OSError):  # then it has to be named again next time
        folder_for(path).mkdir(parents=True, exist_ok=True)


def was_chosen(path: Path) -> bool:
    return folder_for(path).is_dir()
