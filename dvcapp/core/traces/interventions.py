"""Check the interventions that a user asks for, and read them from the text that was typed."""

import math
import re
from collections.abc import Iterable
from numbers import Integral, Real

from dvcapp.core.errors import UserError
from dvcapp.core.time import Span, to_us
from dvcapp.core.traces.trials import ALL_LAYERS, InferenceOptions

_NUMBER = r"\d+(?:\.\d*)?|\.\d+"
_TIME_RANGE = re.compile(rf"\s*({_NUMBER})\s*[-–]\s*({_NUMBER})\s*")
_MAX_SECONDS = 10**9


def build_options(
    *,
    off: Iterable[object] = (),
    mute: Iterable[str] = (),
    knock_out: Iterable[tuple[object, object]] = (),
    fix_alpha: Iterable[tuple[object, object]] = (),
    mask: Iterable[tuple[object, object]] = (),
    shuffle: object = None,
) -> InferenceOptions:
    """Return options whose order does not matter. Raises `UserError` for a value of no use.

    Whether a model has the layers and the inputs is checked later.
    """
    return InferenceOptions(
        off=tuple(sorted({str(layer) for layer in off})),
        mute=tuple(sorted(set(mute))),
        knock_out=tuple(
            sorted({(str(layer), _whole_number("The head", head)) for layer, head in knock_out})
        ),
        fix_alpha=tuple(sorted({(str(layer), _alpha(value)) for layer, value in fix_alpha})),
        mask=tuple(sorted({_masked_span(start, end) for start, end in mask})),
        shuffle=None if shuffle is None else _whole_number("The seed of the shuffle", shuffle),
    )


def parse_head(text: str) -> tuple[str, int]:
    """Read "LAYER:HEAD"."""
    layer, _, head = text.rpartition(":")
    if not layer.strip() or not re.fullmatch(r"\d{1,9}", head.strip()):
        remedy = "Write LAYER:HEAD, such as 26:0. Heads are counted from 0."
        raise UserError("The head to knock out", f'"{text}" does not name one', remedy)
    return layer.strip(), int(head)


def parse_fixed_alpha(text: str) -> tuple[str, float]:
    """Read "LAYER=VALUE", or "VALUE" for all layers."""
    layer, _, value = text.rpartition("=")
    try:
        return layer.strip() or ALL_LAYERS, float(value.replace("−", "-"))
    except ValueError as error:
        remedy = "Write a value such as 0.5 for all layers, or 26=0.5 for one."
        raise UserError("The fixed α", f'"{text}" has no number', remedy) from error


def parse_time_range(text: str) -> tuple[float, float]:
    """Read "START-END", in seconds."""
    match = _TIME_RANGE.fullmatch(text)
    if match is None:
        remedy = "Write START-END in seconds from the start of the video, such as 2-4.5."
        raise UserError("The frames to mask", f'"{text}" is not a range of times', remedy)
    return float(match[1]), float(match[2])


def _whole_number(subject: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 0:
        raise UserError(subject, f"{value!r} is not a whole number from 0", "Give 0, 1 or more.")
    return int(value)


def _alpha(value: object) -> float:
    if not isinstance(value, Real) or not math.fabs(value) <= 1:
        remedy = "Give a number from -1 to 1, which is the range of a cosine."
        raise UserError("The fixed α", f"it cannot be {value!r}", remedy)
    return float(value)


def _masked_span(start: object, end: object) -> Span:
    if isinstance(start, Real) and isinstance(end, Real):
        start_s, end_s = float(start), float(end)
        if 0 <= start_s < end_s < _MAX_SECONDS:
            return Span(to_us(start_s), to_us(end_s))
    remedy = "Give a start and a later end, in seconds from the start of the video."
    raise UserError("The frames to mask", f"{start!r} to {end!r} is not a range of times", remedy)
