"""A folder of captioned clips: `captions.json` beside `videos/NAME.mp4`."""

from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from dvcapp.core.errors import UserError
from dvcapp.core.splits import canonical_split
from dvcapp.formats.text_io import read_json
from dvcapp.formats.times import TimeParser

_REMEDY = 'Give each clip as "NAME": {"split": "train", "captions": ["a sentence"]}.'
_SPLITS = "train", "val", "test"


@dataclass(frozen=True)
class Clip:
    name: str
    path: Path
    duration_us: int | None  # of the captioned part, which starts at 0
    captions: tuple[str, ...]


def read_clips(folder: Path, split: str, *, required: bool = True) -> list[Clip]:
    """Return the clips of one split, in file order."""
    path = folder / "captions.json"
    entries = read_json(path)
    if not isinstance(entries, dict):
        raise UserError(path, "it is not a map of clips", _REMEDY)
    clips = []
    for name, entry in entries.items():
        if not isinstance(entry, dict) or not isinstance(entry.get("split"), str):
            raise UserError(path, f'"{name}" has no split', _REMEDY)
        if (own := canonical_split(entry["split"])) not in _SPLITS:
            cause = f'"{name}" is in the unknown split "{entry["split"]}"'
            raise UserError(path, cause, "Use train, val or test.")
        if own != split:
            continue
        if ".." in PureWindowsPath(name).parts or PureWindowsPath(name).anchor or "\0" in name:
            raise UserError(path, f'"{name}" names no file within videos/', _REMEDY)
        texts = entry.get("captions")
        if not (
            isinstance(texts, list)
            and texts
            and all(isinstance(text, str) and text.strip() for text in texts)
        ):
            raise UserError(path, f'"{name}" has missing or empty captions', _REMEDY)
        try:
            duration_us = (
                None if entry.get("duration") is None else TimeParser().parse_us(entry["duration"])
            )
        except ValueError as error:
            raise UserError(path, f'in "{name}", {error}', "Write it like 12.5.") from error
        clips.append(Clip(name, folder / "videos" / f"{name}.mp4", duration_us, tuple(texts)))
    if required and not clips:
        raise UserError(path, f'no clip is in the split "{split}"', _REMEDY)
    return clips
