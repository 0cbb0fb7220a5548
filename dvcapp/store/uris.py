"""The URIs by which SQLite opens a project, on a local disk or on a Windows share."""

from pathlib import PurePath
from typing import Literal


def sqlite_uri(path: PurePath, mode: Literal["rw", "rwc"]) -> str:
    """Return the URI that opens an absolute path. Only the mode "rwc" creates a missing file.

    SQLite refuses a URI with a host, so the server of a Windows share becomes part of the path.
    """
    location = path.as_uri().removeprefix("file:")
    if not location.startswith("///"):
        location = f"//{location}"
    return f"file:{location}?mode={mode}"
