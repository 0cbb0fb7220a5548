"""Swap one object of a COCO caption for an absent one, and see whether verify marks that word.

Each picture is verified as a still video, with each of its human captions that names an object.
These pictures are for validation only. Their videos are kept in OUT.

Usage: python benchmarks/grounding/swapped_objects.py COCO_FOLDER OUT [--captions N]
"""

import argparse
import random
from pathlib import Path

from embedded import embed_texts, index_of, share, swap_object
from truth import as_clip, read_pictures

from dvcapp.core.support import CaptionSupport, WordSupport
from dvcapp.core.time import Span
from dvcapp.grounding.index import VideoIndex
from dvcapp.grounding.support import score_caption, texts_to_embed


def main(folder: Path, out: Path, captions: int) -> None:
    rng = random.Random(0)
    cases = []
    for picture in read_pictures(folder):
        index = index_of(as_clip(picture, "still", out).path)
        for caption in picture.captions[:captions]:
            if swap := swap_object(caption, picture.present, rng):
                cases.append((index, caption, *swap))
    all_captions = [text for _, caption, swapped, _ in cases for text in (caption, swapped)]
    texts = embed_texts(text for caption in all_captions for text in texts_to_embed(caption))

    def verify(caption: str, index: VideoIndex) -> CaptionSupport:
        return score_caption((Span(0, index.duration_us), caption), index.embeddings, index, texts)

    def is_first(words: list[WordSupport], position: slice) -> bool:
        return bool(words) and position.start <= words[0].start < position.stop

    true = [verify(caption, index) for index, caption, _, _ in cases]
    wrong = [(verify(swapped, index), position) for index, _, swapped, position in cases]
    named = share(is_first(result.marked_words, at) for result, at in wrong)
    shaded = share(is_first(result.unseen_words, at) for result, at in wrong)
    print(f"The swapped word is marked first: {named}")
    print(f"It is also low enough to be shaded: {shaded}")
    print(f"Swapped captions that are doubtful: {share(result.doubt for result, _ in wrong)}")
    print(f"True captions with a shaded word: {share(result.unseen_words for result in true)}")
    print(f"True captions that are doubtful: {share(result.doubt for result in true)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--captions", type=int, default=2, help="how many of each picture's five")
    main(**vars(parser.parse_args()))
