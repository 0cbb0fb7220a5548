"""Measure how well a model's doubt tells its bad drafts, and its wrong words.

A word counts as unsupported if its first four letters begin no word of the clip's references.
Drafts are kept in OUT, so the same command resumes.

Usage: python benchmarks/doubt.py FOLDER OUT [--splits val test]
"""

import argparse
import pickle
from functools import cache
from pathlib import Path
from statistics import fmean

from dvcapp.catalogue import DEFAULT_MODEL, checkpoint_path
from dvcapp.core.doubt import LOW_WORD, doubt_of, weighty_words
from dvcapp.core.events import current_events
from dvcapp.core.files import replacing
from dvcapp.core.messages import Machine
from dvcapp.core.protocols import Silent
from dvcapp.core.records import Draft, Run
from dvcapp.core.time import Span
from dvcapp.engine.analysis import Analyzer
from dvcapp.formats.clips import Clip, read_clips
from dvcapp.media.probe import probe
from dvcapp.scoring.clips import cider_each, words


@cache
def analyzer() -> Analyzer:
    return Analyzer(checkpoint_path(DEFAULT_MODEL), Machine(), Silent())


def drafted(clip: Clip, out: Path) -> Draft:
    if not (path := out / f"{clip.name}.pickle").exists():
        media = probe(clip.path)
        [draft] = analyzer().drafts(
            media, [Span(0, clip.duration_us or media.duration_us)], Silent()
        )
        with replacing(path) as scratch:
            scratch.write_bytes(pickle.dumps(draft))
    return pickle.loads(path.read_bytes())


def queue_rank(draft: Draft) -> tuple[int, float]:
    """As "Not reviewed, doubtful first" orders a video with this one draft."""
    events = current_events([Run("", "", "", {}, True, (draft,))], ())
    return doubt_of(events, draft.span.end_us, drafted=True).rank


def main(folder: Path, out: Path, splits: list[str]) -> None:
    clips = [clip for split in splits for clip in read_clips(folder, split)]
    drafts = [drafted(clip, out) for clip in clips]
    scores = cider_each([draft.text for draft in drafts], [clip.captions for clip in clips])
    print(f"{len(clips)} clips: CIDEr {100 * fmean(scores):.1f}")
    fifth = len(clips) // 5
    for title, key in (("The queue's order", queue_rank), ("Probability alone", lambda d: d.score)):
        ranked = [
            score
            for _, score in sorted(
                zip(map(key, drafts), scores, strict=True), key=lambda pair: pair[0]
            )
        ]
        most, least = 100 * fmean(ranked[:fifth]), 100 * fmean(ranked[-fifth:])
        print(f"{title}: most doubt {most:.1f}, least {least:.1f}, ratio {most / least:.2f}")
    judged = []
    for clip, draft in zip(clips, drafts, strict=True):
        said = {word[:4] for text in clip.captions for word in words(text)}
        judged += [
            (probability, any(word[:4] not in said for word in words(draft.text[place])))
            for place, probability in weighty_words(draft)
        ]
    for limit in sorted({0.1, 0.2, 0.3, 0.4, LOW_WORD}):
        marked, rest = (
            [wrong for p, wrong in judged if (p < limit) == low] for low in (True, False)
        )
        print(
            f"Under {limit}: {len(marked) / len(judged):.0%} of {len(judged)} words, of which "
            f"{fmean(marked):.0%} are unsupported, against {fmean(rest):.0%} of the others"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--splits", nargs="+", default=["val", "test"])
    main(**vars(parser.parse_args()))
