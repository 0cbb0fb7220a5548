"""Measure how well support tells a clip's own human captions from those of other clips.

Five captions of each clip are scored against every clip of the split, and all scores are ranked
together, so a sentence that scores high everywhere counts against the result.

Usage: python benchmarks/grounding/own_captions.py MSRVTT_FOLDER [--split val]
"""

import argparse
from pathlib import Path

import numpy as np
from embedded import CAPTIONS_PER_CLIP, auc, embed_texts, index_of, share

from dvcapp.core.support import LOW_SUPPORT
from dvcapp.formats.clips import read_clips
from dvcapp.grounding.calibration import load_calibration, pool_frames, probability

RESAMPLES = 200


def main(folder: Path, split: str) -> None:
    clips = read_clips(folder, split)
    frames = [index_of(clip.path).embeddings.astype(np.float32) for clip in clips]
    captions = [
        (number, caption)
        for number, clip in enumerate(clips)
        for caption in clip.captions[CAPTIONS_PER_CLIP]
    ]
    texts = embed_texts(caption for _, caption in captions)
    logits_of = load_calibration().sentence_logits
    supports = np.array(
        [
            [probability(pool_frames(logits_of(texts[caption], each))) for each in frames]
            for _, caption in captions
        ]
    )
    owners = np.array([number for number, _ in captions])
    is_own = owners[:, np.newaxis] == np.arange(len(clips))
    own, other = supports[is_own], supports[~is_own]

    rng = np.random.default_rng(0)
    own_by_clip = [own[owners == number] for number in range(len(clips))]
    resampled = [
        auc(np.concatenate([own_by_clip[number] for number in drawn]), other)
        for drawn in rng.integers(len(clips), size=(RESAMPLES, len(clips)))
    ]
    raw = np.array([[(each @ texts[caption]).max() for each in frames] for _, caption in captions])
    print(f"{len(clips)} clips, {len(captions)} captions")
    print(f"AUC {auc(own, other):.3f} ± {np.std(resampled):.3f}")
    print(f"AUC of the best frame's raw cosine {auc(raw[is_own], raw[~is_own]):.3f}")
    print(f"The caption's own clip scores highest: {share(supports.argmax(axis=1) == owners)}")
    print(f"Own captions below {LOW_SUPPORT}: {share(own < LOW_SUPPORT)}")
    print(f"Other clips' captions below {LOW_SUPPORT}: {share(other < LOW_SUPPORT)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--split", default="val")
    main(**vars(parser.parse_args()))
