"""The folders of models and features that the user has named on this machine.

Projects and checkpoints record such folders, and may come from anyone. They can lead only to these.
"""

from contextlib import suppress
from pathlib import Path

from dvcapp.core.annotation.records import stable_id
from dvcapp.system import paths


def trust_folder(path: Path) -> Path:
    """Return the place for what goes with a choice. The choice is made once that exists."""
    return paths.data_folder() / "chosen" / stable_id(str(path.absolute()))


def trust_path(path: Path) -> None:
    with suppress(OSError):  # then it has to be named again next time
        trust_folder(path).mkdir(parents=True, exist_ok=True)


def is_trusted(path: Path) -> bool:
    return trust_folder(path).is_dir()
