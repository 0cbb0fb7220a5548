"""What differs between two versions of a dataset."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dvcapp.core.annotation.records import CaptionedVideo, normalize_whitespace
from dvcapp.core.quality import matching
from dvcapp.core.splits import canonical_split
from dvcapp.core.time import Span

TimedText = tuple[Span, str]


@dataclass(frozen=True)
class Difference:
    kind: str
    video: str
    before: str = ""
    after: str = ""


def diff_datasets(old: Sequence[CaptionedVideo], new: Sequence[CaptionedVideo]) -> list[Difference]:
    before, after = _by_name(old), _by_name(new)
    found = []
    for name in sorted(before.keys() | after.keys()):
        (old_splits, was), (new_splits, now) = (
            side.get(name, ("", Counter())) for side in (before, after)
        )
        if name not in before or name not in after:
            found.append(Difference("video added" if name in after else "video removed", name))
        elif old_splits != new_splits:
            found.append(Difference("split changed", name, old_splits, new_splits))
        found += _events(name, sorted((was - now).elements()), sorted((now - was).elements()))
    return found


def _by_name(videos: Sequence[CaptionedVideo]) -> dict[str, tuple[str, Counter[TimedText]]]:
    found: dict[str, tuple[str, Counter[TimedText]]] = {}
    for video in videos:
        said = Counter(
            (caption.span.rounded, normalize_whitespace(caption.text)) for caption in video.captions
        )
        splits = "+".join(map(canonical_split, video.splits))
        found[video.name] = splits, said + found.get(video.name, ("", Counter()))[1]
    return found


def _events(name: str, gone: list[TimedText], come: list[TimedText]) -> Iterator[Difference]:
    """An event is the same one if it keeps its words, or about its time."""
    partners = []
    for old in gone[:]:
        if same_words := [new for new in come if new[1] == old[1]]:
            partners.append((old, max(same_words, key=lambda new: new[0].iou(old[0]))))
            gone.remove(old)
            come.remove(partners[-1][1])
    places = dict(matching.match_pairs([span for span, _ in gone], [span for span, _ in come]))
    partners += [(gone[a], come[b]) for a, b in places.items()]
    for old, new in sorted(partners):
        kinds = ["retimed"] * (old[0] != new[0]) + ["reworded"] * (old[1] != new[1])
        yield Difference(" and ".join(kinds), name, _shown(old), _shown(new))
    yield from (
        Difference("removed", name, _shown(old)) for a, old in enumerate(gone) if a not in places
    )
    yield from (
        Difference("added", name, "", _shown(new))
        for b, new in enumerate(come)
        if b not in places.values()
    )


def _shown(said: TimedText) -> str:
    return f"{said[0]} {said[1]}"
