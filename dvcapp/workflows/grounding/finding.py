"""Search the indexed videos of a project for the moments that show a sentence."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from dvcapp.core.annotation.records import Video, normalize_whitespace
from dvcapp.core.errors import UserError
from dvcapp.core.excerpts import file_of
from dvcapp.core.limits import caption_length_error
from dvcapp.core.time import Span
from dvcapp.grounding import REPOSITORY
from dvcapp.grounding.calibration import Floats, load_calibration, probability
from dvcapp.grounding.index import VideoIndex, load_index
from dvcapp.grounding.moments import best_moments
from dvcapp.grounding.query import embed_query
from dvcapp.system import downloads
from dvcapp.system.paths import pretrained_spec

DEFAULT_LIMIT = 10
LIKELY_SCORE = 0.5  # below this, a hit is only the closest that there is


@dataclass(frozen=True)
class Hit:
    """A moment that may show the sentence. Its score is on the scale of a caption's support."""

    video: Video
    span: Span
    score: float
    best_frame_us: int


@dataclass(frozen=True, eq=False)
class MatchCurve:
    """The log-odds that each indexed frame of a video shows the sentence."""

    logits: Floats
    slot_us: float  # the time that each value covers


@dataclass(eq=False)
class SearchResult:
    """What a search found in the frames that are indexed so far, and what it could not look at."""

    text: str
    hits: list[Hit] = field(default_factory=list)  # the best first
    curves: dict[str, MatchCurve] = field(default_factory=dict)  # by the video's id
    to_index: list[Video] = field(default_factory=list)  # each needs an `IndexJob`
    without_file: list[Video] = field(default_factory=list)  # and without a complete index


def check_query(text: str) -> str:
    """Return a query as a caption would be written. Raises `UserError` if it is unusable."""
    if caption_length_error(text) is not None:
        raise UserError("The search", "it is too long", "Describe one moment in one sentence.")
    if not text.strip():
        raise UserError("The search", "it is empty", 'Describe a moment, as in "a dog jumps".')
    return normalize_whitespace(text)


def search(
    text: str, videos: Iterable[Video], pretrained_dir: Path | None, limit: int = DEFAULT_LIMIT
) -> SearchResult:
    """Search what the cache holds. This neither downloads the model nor starts its process."""
    result = SearchResult(text)
    folder = _model_folder(pretrained_dir)
    indexed: list[tuple[Video, VideoIndex, Floats]] = []
    for video in videos:
        file_size = _file_size(video)
        index = None if folder is None else _current_index(video, file_size)
        if index is None or not index.is_complete:
            (result.without_file if file_size is None else result.to_index).append(video)
        if folder is not None and index is not None:
            logits = load_calibration().sentence_logits(embed_query(folder, text), index.embeddings)
            result.curves[video.id] = MatchCurve(logits, index.duration_us / index.frame_count)
            indexed.append((video, index.without_embeddings(), logits))
    result.hits = _best_hits(indexed, limit)
    return result


def _model_folder(pretrained_dir: Path | None) -> Path | None:
    spec = pretrained_spec(REPOSITORY)
    if pretrained_dir is not None:
        return downloads.find_in_pretrained_dir(spec, pretrained_dir)
    return downloads.find_downloaded(spec)


def _best_hits(indexed: list[tuple[Video, VideoIndex, Floats]], limit: int) -> list[Hit]:
    ranked: list[tuple[float, Hit]] = []  # by log-odds, since the best scores all round to 1
    for video, index, logits in sorted(indexed, key=lambda each: -each[2].max()):
        if len(ranked) == limit and logits.max() <= ranked[-1][0]:
            break  # no moment scores more than its best frame
        for moment in islice(best_moments(logits), limit):
            best_slot = moment.slots.start + int(logits[moment.slots].argmax())
            [best_frame_us] = index.span_of(slice(best_slot, best_slot + 1)).centres(1)
            hit = Hit(video, index.span_of(moment.slots), probability(moment.logit), best_frame_us)
            ranked.append((moment.logit, hit))
        ranked = sorted(ranked, key=lambda each: -each[0])[:limit]
    return [hit for _, hit in ranked]


def _file_size(video: Video) -> int | None:
    """Return the size of a video's file, or None if it has none."""
    try:
        return None if video.path is None else file_of(video.path).stat().st_size
    except OSError:
        return None


def _current_index(video: Video, file_size: int | None) -> VideoIndex | None:
    """Return the index of the file as it is now, even if the project knows an older version."""
    index = load_index(video.fingerprint) if video.fingerprint else None
    if video.path is None or file_size is None or (index and index.file_size == file_size):
        return index
    from dvcapp.media.probe import fingerprint  # importing PyAV would slow the usual search

    try:
        return load_index(fingerprint(video.path))
    except OSError:
        return None
