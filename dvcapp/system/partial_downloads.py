"""Delete the partial files that a killed download leaves in Hugging Face's cache.

huggingface_hub gives each attempt a file with a random name, and so can never resume one. It
deletes that file after an error, but a process that is killed has no chance to.
"""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

PARTIAL_SUFFIX = ".incomplete"


def open_partial_files(pid: int) -> list[Path]:
    """Return the files that a process is downloading now."""
    import psutil  # importing it at the top would slow the window's start

    try:
        paths = [Path(file.path) for file in psutil.Process(pid).open_files()]
    except (psutil.Error, OSError):  # it has ended already
        return []
    return [path for path in paths if path.suffix == PARTIAL_SUFFIX and path.parent.name == "blobs"]


def delete_files(paths: Iterable[Path]) -> None:
    """Delete what can be deleted. The next download of the same model takes care of the rest."""
    for path in paths:
        with suppress(OSError):
            path.unlink()
