"""Find each human sentence of ActivityNet in its own video, and test the offer of a better span.

For the offer, each sentence is verified at its own span, and at the span of another event of its
video that does not overlap its own.

Usage: python benchmarks/grounding/moments.py FOLDER
       (FOLDER has annotations.json beside videos/NAME.mp4)
"""

import argparse
import json
import random
from pathlib import Path
from statistics import fmean, median

import numpy as np
from embedded import embed_texts, index_of, share

from dvcapp.core.support import CaptionSupport
from dvcapp.core.time import Span, to_seconds, to_us
from dvcapp.grounding.calibration import Floats, load_calibration
from dvcapp.grounding.index import VideoIndex
from dvcapp.grounding.moments import best_moments
from dvcapp.grounding.support import score_caption, texts_to_embed

FIRST_FEW = 5


def is_inside(found: Span | None, event: Span) -> bool:
    return found is not None and event.start_us <= found.centres(1)[0] <= event.end_us


def smoothed_peak(index: VideoIndex, sentence: Floats) -> Span:
    """The baseline: the frame whose raw cosine, averaged with its neighbours', is highest."""
    cosines = np.pad(index.embeddings.astype(np.float32) @ sentence, 1, "edge")
    peak = int(np.convolve(cosines, np.ones(3), "valid").argmax())
    return index.span_of(slice(peak, peak + 1))


def verify_at(
    span: Span, sentence: str, index: VideoIndex, texts: dict[str, Floats]
) -> CaptionSupport | None:
    """Verify a sentence with the index's frames, unless the span is too short to have any."""
    frames = index.embeddings[index.slots_in(span)]
    return score_caption((span, sentence), frames, index, texts) if len(frames) else None


def main(folder: Path) -> None:
    entries = json.loads((folder / "annotations.json").read_bytes())
    sentences = [sentence for entry in entries.values() for sentence in entry["sentences"]]
    texts = embed_texts(text for sentence in sentences for text in texts_to_embed(sentence))
    rng = random.Random(0)
    found: list[tuple[list[Span], Span]] = []
    peaks, chances, in_place, moved = [], [], [], []
    for name, entry in entries.items():
        index = index_of(folder / "videos" / f"{name}.mp4")
        events = [Span(to_us(start), to_us(end)) for start, end in entry["timestamps"]]
        for sentence, event in zip(entry["sentences"], events, strict=True):
            logits = load_calibration().sentence_logits(texts[sentence], index.embeddings)
            found.append(([index.span_of(each.slots) for each in best_moments(logits)], event))
            peaks.append(is_inside(smoothed_peak(index, texts[sentence]), event))
            chances.append(event.length_us / index.duration_us)
            if result := verify_at(event, sentence, index, texts):
                in_place.append(result)
            elsewhere = [other for other in events if not other.overlap_us(event)]
            if elsewhere and (result := verify_at(rng.choice(elsewhere), sentence, index, texts)):
                moved.append((result, event))

    first = share(is_inside(hits[0], event) for hits, event in found)
    few = share(any(is_inside(hit, event) for hit in hits[:FIRST_FEW]) for hits, event in found)
    print(f"The middle of the best hit is inside the event: {first}")
    print(f"That of one of the first {FIRST_FEW} is: {few}")
    print(f"The smoothed peak is: {share(peaks)}; a random time is: {fmean(chances):.1%}")
    mean_iou = fmean(hits[0].iou(event) for hits, event in found)
    length_s = median(to_seconds(hits[0].length_us) for hits, _ in found)
    print(f"The best hit's mean tIoU is {mean_iou:.2f}, and its median length {length_s:.0f} s")
    offers = [(result.better_span, event) for result, event in moved if result.better_span]
    print(f"Doubtful at their own span: {share(result.doubt for result in in_place)}")
    print(f"Offered another span there: {share(result.better_span for result in in_place)}")
    print(f"Offered another span once moved: {share(result.better_span for result, _ in moved)}")
    print(f"That offer is inside the event: {share(is_inside(*offer) for offer in offers)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    main(**vars(parser.parse_args()))
