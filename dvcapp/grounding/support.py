"""Score a caption against the frames of its span, and keep the results in the cache."""

import json
from collections.abc import Mapping
from dataclasses import astuple

import numpy as np

from dvcapp.core.support import CaptionKey, CaptionSupport, SupportByCaption, WordSupport
from dvcapp.core.time import Span
from dvcapp.grounding.calibration import Floats, load_calibration, pool_frames, probability
from dvcapp.grounding.index import VideoIndex
from dvcapp.grounding.moments import best_moments
from dvcapp.grounding.words import content_words, word_prompt
from dvcapp.media import cache

_LEAST_SUPPORTED_WORDS = 3
_CLEARLY_BETTER_LOGITS = 3.0  # odds that are twenty times as good
_ENTRY_NAME = "siglip-support"  # change this with the model, the calibration or the rules below


def texts_to_embed(caption: str) -> list[str]:
    """Return the texts whose embeddings `score_caption` needs."""
    return [caption, *(word_prompt(caption[position]) for position in content_words(caption))]


def score_caption(
    key: CaptionKey, frames: Floats, index: VideoIndex, text_embeddings: Mapping[str, Floats]
) -> CaptionSupport:
    """Verify a caption, given the embeddings of its span's frames and the whole video's index."""
    span, caption = key
    calibration = load_calibration()
    logit = pool_frames(calibration.sentence_logits(text_embeddings[caption], frames))

    words = []
    for position in content_words(caption):
        embedding = text_embeddings[word_prompt(caption[position])]
        word_logit = pool_frames(calibration.word_logits(embedding, frames))
        words.append(WordSupport(caption[position], position.start, probability(word_logit)))
    words.sort(key=lambda word: word.support)

    return CaptionSupport(
        span=span,
        text=caption,
        support=probability(logit),
        least_supported_words=tuple(words[:_LEAST_SUPPORTED_WORDS]),
        better_span=_better_span(span, logit, index, text_embeddings[caption]),
    )


def _better_span(span: Span, logit: float, index: VideoIndex, sentence: Floats) -> Span | None:
    """Return the video's best moment if it lies elsewhere and fits clearly better.

    A caption that its own span supports is left alone, because many things happen more than once.
    """
    if logit >= 0:
        return None
    moment = next(best_moments(load_calibration().sentence_logits(sentence, index.embeddings)))
    best_span = index.span_of(moment.slots)
    is_elsewhere = 2 * best_span.overlap_us(span) < best_span.length_us
    if is_elsewhere and moment.logit >= max(0, logit + _CLEARLY_BETTER_LOGITS):
        return best_span
    return None


def load_supports(fingerprint: str | None) -> dict[CaptionKey, CaptionSupport]:
    """Return the result of every caption of a video that has been verified on this machine."""
    arrays = cache.load(fingerprint, _ENTRY_NAME) if fingerprint else None
    if arrays is None:
        return {}
    results = [
        CaptionSupport(
            span=Span(*span),
            text=text,
            support=support,
            least_supported_words=tuple(WordSupport(*word) for word in words),
            better_span=Span(*better_span) if better_span else None,
        )
        for span, text, support, words, better_span in json.loads(arrays["json"].tobytes())
    ]
    return {result.key: result for result in results}


def store_supports(fingerprint: str, supports: SupportByCaption) -> None:
    """Add results to those that the cache holds for a video."""
    merged = {**load_supports(fingerprint), **supports}
    content = json.dumps([astuple(result) for result in merged.values()]).encode()
    cache.store(fingerprint, _ENTRY_NAME, {"json": np.frombuffer(content, np.uint8)})
