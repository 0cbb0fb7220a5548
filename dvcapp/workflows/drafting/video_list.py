"""Read a text file that names one video, or one folder of videos, on each line."""

import os
import re
from pathlib import Path

from dvcapp.core.errors import UserError
from dvcapp.core.excerpts import file_of
from dvcapp.formats.text_io import decode_text, read_bytes

_SUFFIXES = ".txt", ".list", ".lst"
_LINE_END = re.compile(r"\r\n|\r|\n")
_QUOTES = "\"'"
_REMEDY = "Give a text file with the path of one video or folder on each line."


def is_video_list(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES and not path.is_dir()


def read_video_list(path: Path) -> list[Path]:
    """Return the paths in a list, whether they exist or not. Raises `UserError` if it has none.

    Relative paths start from the list's folder or, if the videos are only there, from the current
    folder. Blank lines and comments that start with "# " are left out.
    """
    data = read_bytes(path)
    try:
        # A wrong guess at the encoding needs no warning, because it gives files that do not exist.
        text = decode_text(data, path, warn=lambda _: None)
    except UserError as error:
        raise UserError(path, error.cause, _REMEDY) from error
    lines = [line.strip() for line in _LINE_END.split(text)]
    names = [_unquote(line) for line in lines if line != "#" and not line.startswith("# ")]
    entries = [_to_path(name) for name in names if name]
    if not entries:
        raise UserError(path, "it names no videos", _REMEDY)
    base = _base_folder(path, entries)
    return [base / entry for entry in entries]


def _unquote(line: str) -> str:
    """Remove the quotes that a spreadsheet, or Windows' "Copy as path", puts around a name."""
    if len(line) >= 2 and line[0] == line[-1] and line[0] in _QUOTES:
        return line[1:-1].replace('""', '"')
    return line


def _to_path(name: str) -> Path:
    if "\\" in name and "/" not in name:  # the list was written on Windows
        name = name.replace("\\", "/")
    try:
        os.fsencode(name)
    except UnicodeEncodeError:  # in an ASCII locale, as of a batch job, names are still UTF-8 bytes
        name = os.fsdecode(name.encode())
    return Path(os.path.expanduser(name))  # noqa: PTH111, as Path's raises for an unknown user


def _base_folder(list_file: Path, entries: list[Path]) -> Path:
    """Return one folder for the whole list: that in which a relative entry is first found."""
    for entry in entries:
        if entry.is_absolute():
            continue
        for folder in (list_file.parent, Path()):
            if os.path.exists(file_of(folder / entry)):  # noqa: PTH110, as Path.exists can raise
                return folder
    return list_file.parent
