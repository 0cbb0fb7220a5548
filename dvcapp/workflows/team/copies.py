"""Find the videos of a project that are copies of each other, even in another encoding."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dvcapp.core.annotation.records import Video
from dvcapp.core.errors import UserError
from dvcapp.core.progress import ProgressReporter
from dvcapp.core.text import pluralize
from dvcapp.core.time import SECOND_US, Span
from dvcapp.media.frames import FrameReader
from dvcapp.media.probe import probe
from dvcapp.workflows.videos import is_missing

COPY_RULE = (
    'Two videos are copies if their files have the same content, if their ids differ only by "v_", '
    "or if they are equally long and show the same pictures."
)

_Pair = tuple[Video, Video]
_Thumbnails = NDArray[np.int16]  # of the shape (frames, pixels × 3)

_MAX_DURATION_GAP_US = SECOND_US // 4  # an encoder may add a frame, or some silence
_OPENING_US = SECOND_US // 2  # a frame this early is quick to decode, and rules out most pairs
_FRAME_COUNT = 5
_MIN_ALIKE_FRAMES = 4  # at another frame rate, one may fall on the other side of a cut
_THUMBNAIL_SIZE = 16, 16
# Between two frames that are alike, in levels out of 255. The second limit tells apart two takes
# in front of a fixed camera, which differ only in a small part of the picture.
_MAX_MEAN_DIFFERENCE = 6
_MAX_PIXEL_DIFFERENCE = 40


def group_copies(
    videos: Sequence[Video], reporter: ProgressReporter, *, compare_pictures: bool = True
) -> list[list[Video]]:
    """Partition videos into groups of copies, by `COPY_RULE`. Most groups hold one video."""
    group_of = {video.id: [video] for video in videos}

    def join(pairs: Iterable[_Pair]) -> None:
        for first, second in pairs:
            smaller, larger = sorted((group_of[first.id], group_of[second.id]), key=len)
            if smaller is not larger:
                larger += smaller
                group_of.update((video.id, larger) for video in smaller)

    join(_identical_pairs(videos))
    if compare_pictures:
        # One video stands for all the files with its content.
        files = {video.fingerprint: video for video in videos if not is_missing(video)}
        missing_count = sum(video.fingerprint not in files for video in videos)
        if missing_count:
            reporter.notice(
                f"The pictures of {pluralize(missing_count, 'video')} could not be compared, "
                "since their files are missing. `dvcapp relink` finds them."
            )
        join(_alike_pairs(list(files.values()), reporter))
    return list({id(group): group for group in group_of.values()}.values())


def _identical_pairs(videos: Sequence[Video]) -> Iterator[_Pair]:
    by_identity = defaultdict(list)
    for video in videos:
        by_identity["name", video.name].append(video)
        by_identity["name", f"v_{video.name}"].append(video)
        if video.fingerprint:
            by_identity["content", video.fingerprint].append(video)
    for first, *others in by_identity.values():
        yield from ((first, other) for other in others)


def _alike_pairs(videos: Sequence[Video], reporter: ProgressReporter) -> list[_Pair]:
    """Return the pairs of equal length that are alike at their opening, and then throughout."""
    videos = sorted(videos, key=lambda video: video.duration_us)
    durations_us = np.array([video.duration_us for video in videos])
    gaps_are_small = np.diff(durations_us) <= _MAX_DURATION_GAP_US
    suspects = [
        video
        for index, video in enumerate(videos)
        if gaps_are_small[max(index - 1, 0) : index + 1].any()
    ]
    pairs = _compare(suspects, reporter, whole=False)
    paired_ids = {video.id for pair in pairs for video in pair}
    return _compare([video for video in suspects if video.id in paired_ids], reporter, whole=True)


def _compare(videos: Sequence[Video], reporter: ProgressReporter, *, whole: bool) -> list[_Pair]:
    """Compare each video with those of about its length. They must be sorted by duration."""
    readable = []
    thumbnails = []
    for done, video in enumerate(videos):
        reporter.progress("Looking for copies", done, len(videos))
        try:
            thumbnails.append(_thumbnails(video.path, video.fingerprint, whole=whole))
            readable.append(video)
        except UserError as error:
            reporter.notice(f"{error} Its pictures were not compared.")
    if not readable:
        return []

    pixels = np.stack(thumbnails)
    brightness = pixels.mean(axis=2)
    durations_us = np.array([video.duration_us for video in readable])
    stops = durations_us.searchsorted(durations_us + _MAX_DURATION_GAP_US, side="right")
    min_alike = _MIN_ALIKE_FRAMES if whole else 1
    pairs = []
    for index, video in enumerate(readable):
        others = np.arange(index + 1, stops[index])
        # Frames that differ this much in brightness cannot be alike, and that is quick to see.
        is_close = abs(brightness[others] - brightness[index]) <= _MAX_MEAN_DIFFERENCE
        others = others[is_close.sum(axis=1) >= min_alike]
        differences = abs(pixels[others] - pixels[index])
        is_alike = differences.mean(axis=2) <= _MAX_MEAN_DIFFERENCE
        is_alike &= differences.max(axis=2) <= _MAX_PIXEL_DIFFERENCE
        pairs += [(video, readable[other]) for other in others[is_alike.sum(axis=1) >= min_alike]]
    return pairs


@lru_cache(maxsize=10_000)  # the window plans a split again whenever an option changes
def _thumbnails(path: Path, fingerprint: str, *, whole: bool) -> _Thumbnails:
    """Return frames from the whole video, or one from its opening. `fingerprint` keys the cache."""
    media = probe(path)
    times_us = Span(0, media.duration_us).centres(_FRAME_COUNT) if whole else [_OPENING_US]
    with FrameReader(media) as reader:
        frames = [reader.read_frame(media.frame_index_at(time_us)) for time_us in times_us]
        images = [reader.to_array(frame, _THUMBNAIL_SIZE, "rgb24", "AREA") for frame in frames]
    return np.stack(images).reshape(len(images), -1).astype(np.int16)
