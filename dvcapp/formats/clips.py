"""Read a folder of captioned clips for training: `captions.json` beside `videos/NAME.mp4`."""

from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from dvcapp.core.errors import UserError
from dvcapp.core.splits import STANDARD_SPLITS, canonical_split
from dvcapp.formats.text_io import read_json
from dvcapp.formats.times import TimeParser

_REMEDY = 'Give each clip as "NAME": {"split": "train", "captions": ["a sentence"]}.'


@dataclass(frozen=True)
class Clip:
    """A short video with one or more reference captions."""

    name: str
    path: Path
    duration_us: int | None  # of the captioned part, which starts at 0
    captions: tuple[str, ...]


def read_clips(folder: Path, split: str, *, required: bool = True) -> list[Clip]:
    """Return the clips of one split in file order. With `required`, an empty split is an error."""
    index_path = folder / "captions.json"
    entries = read_json(index_path)
    if not isinstance(entries, dict):
        raise UserError(index_path, "it is not a map of clips", _REMEDY)
    clips = [
        _parse_clip(index_path, name, entry)
        for name, entry in entries.items()
        if _parse_split(index_path, name, entry) == split
    ]
    if required and not clips:
        raise UserError(index_path, f'no clip is in the split "{split}"', _REMEDY)
    return clips


def _parse_split(index_path: Path, name: str, entry: object) -> str:
    if not isinstance(entry, dict) or not isinstance(entry.get("split"), str):
        raise UserError(index_path, f'"{name}" has no split', _REMEDY)
    split = canonical_split(entry["split"])
    if split not in STANDARD_SPLITS:
        cause = f'"{name}" is in the unknown split "{entry["split"]}"'
        raise UserError(index_path, cause, "Use train, val or test.")
    return split


def _parse_clip(index_path: Path, name: str, entry: dict[str, Any]) -> Clip:
    relative = PureWindowsPath(name)  # this splits at either kind of slash
    if ".." in relative.parts or relative.anchor or "\0" in name:
        raise UserError(index_path, f'"{name}" names no file within videos/', _REMEDY)
    captions = entry.get("captions")
    if not isinstance(captions, list) or not captions or not all(map(_is_caption, captions)):
        raise UserError(index_path, f'"{name}" has missing or empty captions', _REMEDY)
    duration_us = None
    if entry.get("duration") is not None:
        try:
            duration_us = TimeParser().parse_us(entry["duration"])
        except ValueError as error:
            raise UserError(index_path, f'in "{name}", {error}', "Write it like 12.5.") from error
    video_path = index_path.parent / "videos" / f"{name}.mp4"
    return Clip(name=name, path=video_path, duration_us=duration_us, captions=tuple(captions))


def _is_caption(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())
