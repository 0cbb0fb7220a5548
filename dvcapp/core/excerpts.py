"""Videos that are a part of a file, as the episodes of a LeRobot dataset are.

The path of such a video ends in a W3C media fragment, as in `file-000.mp4#t=12,20&id=episode_3`,
and so does its fingerprint. It therefore goes wherever a path goes: `media.probe` gives only its
frames, with times that count from the first of them.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from dvcapp.core.time import Span, to_seconds, to_us

_SECONDS = r"[0-9]{1,9}(?:\.[0-9]{1,6})?"
_FRAGMENT = re.compile(rf"#t=({_SECONDS}),({_SECONDS})&id=([A-Za-z0-9_]{{1,40}})\Z")


@dataclass(frozen=True)
class Excerpt:
    """A named part of a video file."""

    name: str  # only ASCII letters, digits and "_"
    span: Span  # in the file's own timestamps

    @property
    def fragment(self) -> str:
        """The text that follows the file's name, or its fingerprint."""
        start, end = map(_format_seconds, (self.span.start_us, self.span.end_us))
        return f"#t={start},{end}&id={self.name}"


def split_fragment(text: str) -> tuple[str, Excerpt | None]:
    """Split a file's name or a fingerprint into that of the whole file, and any excerpt."""
    match = _FRAGMENT.search(text)
    if match is None or match.start() == 0:
        return text, None
    span = Span(to_us(float(match[1])), to_us(float(match[2])))
    return text[: match.start()], Excerpt(match[3], span)


def excerpt_of(path: Path) -> Excerpt | None:
    """Return the excerpt that a video's path names, or None if it names a whole file."""
    _, excerpt = split_fragment(path.name)
    return excerpt


def file_of(path: Path) -> Path:
    """Return the file on disk that holds the video at `path`."""
    name, excerpt = split_fragment(path.name)
    return path if excerpt is None else path.parent / name


def with_excerpt(file: Path, excerpt: Excerpt | None) -> Path:
    """Return the path of an excerpt of a file, or the file itself for None."""
    return file if excerpt is None else file.with_name(file.name + excerpt.fragment)


def _format_seconds(time_us: int) -> str:
    return f"{to_seconds(time_us):.6f}".rstrip("0").removesuffix(".")
