"""Name videos after their files, so that files of one name in different folders stay apart."""

import locale
import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from dvcapp.core.dataset import MEDIA_SUFFIXES, VIDEO_SUFFIXES, name_from_path
from dvcapp.formats.values import replace_surrogates

_URL_SCHEME = re.compile(r"(file|https?|s3|gs):")
# A parameter that selects the file, as in get.mp4?id=7. Others sign the URL or seek in the video.
_SELECTING_PARAMETER = re.compile(r"[?&]((?:\w*id|v|n|video\w*|file\w*|name|path)=[^&#/]*)", re.I)
_ABSOLUTE_PATH = re.compile(r"[/\\~]|\w+:")
_FILE_SUFFIXES = (*MEDIA_SUFFIXES, ".eaf")  # ELAN's tables name a video by its annotation file
# What downloaders and players put between a video's name and a subtitle file's suffix.
_TWO_LETTER_TAGS = {name[:2] for name in locale.locale_alias if re.match(r"\w\w(_|$)", name)}
_LONGER_TAGS = (
    "eng deu ger fra fre spa ita por nld dut rus jpn kor zho chi chs cht ara hin pol tur swe nor "
    "dan fin ces cze ell gre heb hun ron rum ukr vie tha ind fil yue und english german french "
    "spanish chinese japanese forced sdh cc"
)
_SIDECAR_TAGS = {*_TWO_LETTER_TAGS, *_LONGER_TAGS.split(), *(each[1:] for each in MEDIA_SUFFIXES)}
_TAG_WITH_REGION = re.compile(r"(\w+?)(?:-[\w-]{2,20}|_[A-Z]{2})?")  # as in "pt-BR" or "en-orig"


class MediaLocation(NamedTuple):
    """Where an annotation file says that a video is."""

    name: str
    folders: tuple[str, ...] = ()
    suffix: str = ""  # of a video file, in lower case; a sound file may be the same recording
    is_absolute: bool = False

    def may_be(self, other: "MediaLocation") -> bool:
        """Return whether two locations of one name can be spellings of the same file."""
        if self.suffix and other.suffix and self.suffix != other.suffix:
            return False
        short, long = sorted((self, other), key=lambda location: len(location.folders))
        if short.folders == long.folders or (not short.folders and not short.suffix):
            return True
        tail = long.folders[len(long.folders) - len(short.folders) :]
        return long.is_absolute and not short.is_absolute and tail == short.folders


def is_media_file(text: str) -> bool:
    """Return whether a text is the name, path or URL of a media file."""
    return _without_query(text.strip()).lower().endswith(_FILE_SUFFIXES)


def _without_query(text: str) -> str:
    return re.split(r"[?#]", text)[0] if _URL_SCHEME.match(text) else text


def parse_location(path_or_url: str) -> MediaLocation:
    """Split a path of any system, or a URL. Its name is empty if it names no file."""
    text = path_or_url
    parameters = []
    if _URL_SCHEME.match(text):
        parameters = _SELECTING_PARAMETER.findall(replace_surrogates(text))
        text = unquote(_without_query(text))
    *folders, file_name = re.split(r"[/\\]", replace_surrogates(text))
    suffix = Path(file_name).suffix.lower()
    return MediaLocation(
        name=name_from_path(Path(file_name)),
        folders=tuple(folder for folder in folders + parameters if folder not in ("", ".")),
        suffix=suffix if suffix in VIDEO_SUFFIXES else "",
        is_absolute=_ABSOLUTE_PATH.match(text) is not None,
    )


def distinct_names(locations: Sequence[MediaLocation]) -> list[str]:
    """Name different files of one name by as few of their folders as tell them apart."""
    folder_count = len({location.folders for location in locations})
    depth = 0
    while len({_last_folders(each, depth) for each in locations}) < folder_count:
        depth += 1
    names = ["/".join([*_last_folders(each, depth), each.name]) for each in locations]
    counts = Counter(names)
    return [
        f"{name}_{location.suffix[1:]}" if counts[name] > 1 and location.suffix else name
        for name, location in zip(names, locations, strict=True)
    ]


def strip_sidecar_tags(name: str) -> str:
    """Return "clip" for the names of files such as clip.en.vtt and clip.mp4.srt."""
    stem, _, ending = name.rpartition(".")
    tag = _TAG_WITH_REGION.fullmatch(ending)
    if stem and tag and tag[1].lower() in _SIDECAR_TAGS:
        return strip_sidecar_tags(stem)
    return name


def has_video_beside(path: Path, name: str) -> bool:
    """Return whether the folder of a file also holds a video file of this name."""
    suffixes = (*VIDEO_SUFFIXES, *map(str.upper, VIDEO_SUFFIXES))
    return any(os.path.exists(path.parent / f"{name}{suffix}") for suffix in suffixes)  # noqa: PTH110


def _last_folders(location: MediaLocation, count: int) -> tuple[str, ...]:
    return location.folders[-count:] if count else ()
