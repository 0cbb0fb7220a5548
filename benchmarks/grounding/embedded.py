"""What the benchmarks of verify and find share: the model, videos' indexes and swapped objects."""

import random
import re
import sys
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path

import numpy as np

from dvcapp.core.jobs import RuntimeConfig
from dvcapp.core.progress import NullReporter
from dvcapp.engine.grounding.indexing import build_index
from dvcapp.engine.grounding.siglip import SiglipEmbedder
from dvcapp.grounding.calibration import Floats
from dvcapp.grounding.index import VideoIndex
from dvcapp.media.probe import probe
from dvcapp.system.memory import keep_freed_memory

sys.path.append(str(Path(__file__).parents[1]))
from coco_objects import KINDS, PERSON, named_objects

CAPTIONS_PER_CLIP = slice(1, None, 4)  # five of MSR-VTT's twenty, which are in alphabetical order


@cache
def embedder() -> SiglipEmbedder:
    keep_freed_memory()
    return SiglipEmbedder(RuntimeConfig(), NullReporter())


def index_of(video: Path) -> VideoIndex:
    """Return a video's index. It is kept in dvcapp's cache, so only the first run is slow."""
    return build_index(embedder(), probe(video), NullReporter())


def embed_texts(texts: Iterable[str]) -> dict[str, Floats]:
    distinct = list(dict.fromkeys(texts))
    return dict(zip(distinct, embedder().embed_texts(distinct, NullReporter()), strict=True))


def swap_object(
    caption: str, present: Collection[str], rng: random.Random
) -> tuple[str, slice] | None:
    """Replace one of the COCO objects that a caption names with an absent one, both at random.

    Returns the new caption and the position of the new object, or None if it names no object.
    """
    words = list(re.finditer(r"[A-Za-z]+", caption))
    mentions: list[slice] = []
    for word, next_word in zip(words, [*words[1:], None], strict=True):
        if mentions and word.start() < mentions[-1].stop:
            continue
        pair = slice(word.start(), next_word.end()) if next_word else None
        if pair and caption[pair].lower().removesuffix("s") in KINDS:  # such as "hot dogs"
            mentions.append(pair)
        elif named_objects(word.group()):
            mentions.append(slice(*word.span()))
    if not mentions:
        return None
    old = rng.choice(mentions)
    new = rng.choice([kind for kind in KINDS if kind not in present and kind != PERSON])
    swapped = caption[: old.start] + new + caption[old.stop :]
    return swapped, slice(old.start, old.start + len(new))


def auc(positives: Floats, negatives: Floats) -> float:
    """Return the area under the ROC curve: how often a positive outscores a negative."""
    ordered = np.sort(negatives)
    below, up_to = (ordered.searchsorted(positives, side) for side in ("left", "right"))
    return float((below + up_to).mean() / 2 / len(negatives))


def share(outcomes: Iterable[object]) -> str:
    counted = [bool(outcome) for outcome in outcomes]
    return f"{sum(counted)} of {len(counted)} ({sum(counted) / max(len(counted), 1):.1%})"
