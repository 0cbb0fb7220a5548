"""Fit the calibration of SigLIP 2's scores on every seventh training clip of MSR-VTT.

A sentence's score is fitted to tell a clip's own captions from those of other clips. A word's is
fitted to tell the least supported word of a true caption from an absent object put into it. Both
classes weigh the same, so 0.5 is where they are equally likely.

Usage: python benchmarks/grounding/calibrate.py MSRVTT_FOLDER resources/siglip_calibration.json
"""

import argparse
import json
import random
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from embedded import CAPTIONS_PER_CLIP, embed_texts, index_of, named_objects, swap_object

from dvcapp.formats.clips import Clip, read_clips
from dvcapp.grounding.calibration import Calibration, Floats, pool_frames
from dvcapp.grounding.support import texts_to_embed
from dvcapp.grounding.words import content_words, word_prompt

CLIP_STEP = 7
FIRST_SCALE = 100.0
ROUNDS = 3  # pooling depends on the scale, so the fit is repeated with its own result
NEWTON_STEPS = 30
DECIMALS = 5


def fit_logistic(positives: list[float], negatives: list[float]) -> tuple[float, float]:
    """Return the slope and the intercept of a logistic regression with balanced classes."""
    inputs = np.column_stack([[*positives, *negatives], np.ones(len(positives) + len(negatives))])
    labels = np.arange(len(inputs)) < len(positives)
    weights = np.where(labels, 1 / len(positives), 1 / len(negatives))
    coefficients = np.zeros(2)
    for _ in range(NEWTON_STEPS):
        predicted = 1 / (1 + np.exp(-inputs @ coefficients))
        curvature = (inputs.T * weights * predicted * (1 - predicted)) @ inputs
        coefficients += np.linalg.solve(curvature, inputs.T @ (weights * (labels - predicted)))
    return float(coefficients[0]), float(coefficients[1])


def fit_sentences(
    calibration: Calibration, clips: list[Clip], frames: list[Floats], texts: dict[str, Floats]
) -> Calibration:
    own: list[float] = []
    other: list[float] = []
    for clip in clips:
        for caption in clip.captions[CAPTIONS_PER_CLIP]:
            for shown, embeddings in zip(clips, frames, strict=True):
                logit = pool_frames(calibration.sentence_logits(texts[caption], embeddings))
                (own if shown is clip else other).append(logit)
    slope, intercept = fit_logistic(own, other)
    scale, bias = slope * calibration.scale, slope * calibration.bias + intercept
    return replace(calibration, scale=scale, bias=bias)


def fit_words(
    calibration: Calibration,
    swaps: list[tuple[Floats, str, slice]],
    embedding_of: Callable[[str], Floats],
) -> Calibration:
    true_words, absent_words = [], []
    for frames, caption, swapped in swaps:
        logits: dict[bool, list[float]] = {True: [], False: []}
        for word in content_words(caption):
            embedding = embedding_of(word_prompt(caption[word]))
            is_swapped = swapped.start <= word.start < swapped.stop
            logits[is_swapped].append(pool_frames(calibration.word_logits(embedding, frames)))
        absent_words.append(min(logits[True]))
        if logits[False]:
            true_words.append(min(logits[False]))
    slope, intercept = fit_logistic(true_words, absent_words)
    scale, bias = slope * calibration.word_scale, slope * calibration.word_bias + intercept
    return replace(calibration, word_scale=scale, word_bias=bias)


def main(folder: Path, output: Path) -> None:
    clips = read_clips(folder, "train")[::CLIP_STEP]
    frames = [index_of(clip.path).embeddings.astype(np.float32) for clip in clips]
    captions = [caption for clip in clips for caption in clip.captions[CAPTIONS_PER_CLIP]]
    rng = random.Random(0)
    swaps = []
    for clip, embeddings in zip(clips, frames, strict=True):
        present = set().union(*map(named_objects, clip.captions))
        for caption in clip.captions[CAPTIONS_PER_CLIP]:
            if swap := swap_object(caption, present, rng):
                swaps.append((embeddings, *swap))
    prompts = [text for _, caption, _ in swaps for text in texts_to_embed(caption)[1:]]
    texts = embed_texts([*captions, *prompts])

    calibration = Calibration(
        text_mean=np.mean([texts[caption] for caption in captions], axis=0),
        image_mean=np.mean([embeddings.mean(axis=0) for embeddings in frames], axis=0),
        scale=FIRST_SCALE,
        bias=0,
        word_scale=FIRST_SCALE,
        word_bias=0,
    )
    for _ in range(ROUNDS):
        calibration = fit_sentences(calibration, clips, frames, texts)
        calibration = fit_words(calibration, swaps, texts.__getitem__)
    values = {
        name: np.round(np.float64(value), DECIMALS).tolist()
        for name, value in asdict(calibration).items()
    }
    output.write_text(json.dumps(values) + "\n")
    print(f"Fitted on {len(clips)} clips, {len(captions)} captions and {len(swaps)} swaps.")
    print({name: value for name, value in values.items() if isinstance(value, float)})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("output", type=Path)
    main(**vars(parser.parse_args()))
