"""Mute, mask and shuffle what a model is given about a span, as a trial asks."""

from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from dvcapp.core.annotation.records import Draft
from dvcapp.core.traces.attention import TraceDetail
from dvcapp.core.traces.trials import MODALITIES, InferenceOptions

_Value = TypeVar("_Value", bound=np.generic)


def changes_picture(options: InferenceOptions) -> bool:
    """Return whether `change_rows` may change the rows of the picture."""
    return "picture" in options.mute or bool(options.mask) or options.shuffle is not None


def change_rows(
    rows: NDArray[_Value], spans_us: NDArray[np.int64], source: str, options: InferenceOptions
) -> NDArray[_Value]:
    """Return a span's frames or feature rows, [rows, ...], as the model should see them.

    `source` is "audio", or else one of the picture's. Only the picture is masked and shuffled.
    Shuffled rows trade their contents, and their times stay in order.
    """
    is_sound = source == MODALITIES["sound"]
    if ("sound" if is_sound else "picture") in options.mute:
        return np.zeros_like(rows)
    if is_sound:
        return rows
    if options.mask:
        rows = rows.copy()
        rows[_is_masked(spans_us, options)] = 0
    if options.shuffle is not None:
        rows = rows[shuffled_order(len(rows), options.shuffle)]
    return rows


def shuffled_order(count: int, seed: int) -> NDArray[np.int64]:
    """Return a random order of the rows. For two or more, it is never the one that they have."""
    generator = np.random.default_rng(seed)
    order = generator.permutation(count)
    while count > 1 and np.array_equal(order, np.arange(count)):
        order = generator.permutation(count)
    return order


def unshuffle_detail(detail: TraceDetail, seed: int) -> TraceDetail:
    """Move the attention to each shuffled row, and its α, back to the time that the row shows."""

    def places(spans_us: NDArray[np.int64]) -> NDArray[np.intp]:
        return np.argsort(shuffled_order(len(spans_us), seed))

    sound = MODALITIES["sound"]
    maps = tuple(
        each
        if each.source == sound
        else replace(each, weights=each.weights[:, :, places(each.spans_us)])
        for each in detail.attention_maps
    )
    temporal_alpha = tuple(
        each
        if each.layer.endswith(sound)
        else replace(each, alpha=each.alpha[places(each.spans_us)])
        for each in detail.temporal_alpha
    )
    return replace(detail, attention_maps=maps, temporal_alpha=temporal_alpha)


def idle_change_notice(draft: Draft, detail: TraceDetail, options: InferenceOptions) -> str:
    """Return a notice if masking or shuffling changed nothing in a draft's span, or else ""."""
    seen = [each.spans_us for each in detail.attention_maps if each.source != MODALITIES["sound"]]
    if not seen:
        return ""
    if options.mask and not any(_is_masked(spans_us, options).any() for spans_us in seen):
        return f"{draft.span}: the model sees no frame at the masked times, so nothing was masked."
    if options.shuffle is not None and all(len(spans_us) == 1 for spans_us in seen):
        return f"{draft.span}: the model sees only one frame, so nothing was shuffled."
    return ""


def _is_masked(spans_us: NDArray[np.int64], options: InferenceOptions) -> NDArray[np.bool_]:
    """Return, for each row, whether it overlaps a masked span."""
    is_masked = np.zeros(len(spans_us), bool)
    for span in options.mask:
        is_masked |= (spans_us[:, 0] < span.end_us) & (spans_us[:, 1] > span.start_us)
    return is_masked
