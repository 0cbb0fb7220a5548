"""Export the data behind a figure as CSV and as NPZ.

A figure's recipe stores the hash of its CSV file, so the columns and their order must not change.
"""

import io
import zipfile
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dvcapp.core.markup import csv_table
from dvcapp.core.time import SECOND_US
from dvcapp.core.traces.charts import Chart, SegmentFigure
from dvcapp.core.traces.heatmaps import AlphaMatrix
from dvcapp.core.traces.strip import VideoStrip
from dvcapp.core.traces.time_series import TimeSeries

_CHART_COLUMNS = (
    "quantity",
    "series",
    "x",
    "y",
    "low",
    "high",
    "count",
    "video_id",
    "start",
    "end",
)
_STRIP_COLUMNS = ("title", "start", "end", "caption")


class _SegmentRow(NamedTuple):
    """One value of a segment figure. The names of the fields are the CSV header."""

    quantity: str
    panel: int | None
    title: str
    layer: str
    position: int  # the index of the word, token, time step or frame
    text: str | None
    start: float | None  # in seconds, as is `end`
    end: float | None
    value: float


def to_csv(content: SegmentFigure | VideoStrip | Chart) -> bytes:
    """Return a figure's data as a CSV file, with one row for each value that is drawn."""
    rows: list[Sequence[object]]
    if isinstance(content, SegmentFigure):
        rows = [_SegmentRow._fields, *_segment_rows(content)]
    elif isinstance(content, VideoStrip):
        rows = [_STRIP_COLUMNS, *_strip_rows(content)]
    else:
        rows = [_CHART_COLUMNS, *_chart_rows(content)]
    return csv_table(rows)


def to_npz(content: SegmentFigure | VideoStrip | Chart) -> bytes:
    """Return a figure's data as an NPZ file of named arrays."""
    if isinstance(content, SegmentFigure):
        arrays = _segment_arrays(content)
    elif isinstance(content, VideoStrip):
        arrays = dict(zip(_STRIP_COLUMNS, zip(*_strip_rows(content), strict=True), strict=True))
    else:
        arrays = _chart_arrays(content)
    buffer = io.BytesIO()
    # `np.savez` would put the current time on each member, so the bytes would vary.
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, values in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                np.save(member, np.asarray(values), allow_pickle=False)
    return buffer.getvalue()


def _segment_rows(segment: SegmentFigure) -> Iterator[_SegmentRow]:
    for panel, matrix in enumerate(segment.matrices):
        yield from _word_rows(panel, matrix)
        yield from _token_rows(panel, matrix)
        yield from _evidence_rows(panel, matrix)
    for panel, all_series in enumerate(segment.temporal_alpha):
        title = segment.matrices[panel].title
        yield from _time_series_rows("moment_alpha", panel, title, all_series)
    yield from _time_series_rows("attention", None, segment.attention_title, segment.attention)
    yield from _patch_rows(segment)


def _word_quantity(matrix: AlphaMatrix) -> str:
    # A matrix without a trace holds the difference between two others.
    return "word_alpha_difference" if matrix.trace is None else "word_alpha"


def _word_rows(panel: int, matrix: AlphaMatrix) -> Iterator[_SegmentRow]:
    for layer_index, layer in enumerate(matrix.layers):
        for position, word in enumerate(matrix.words):
            yield _SegmentRow(
                quantity=_word_quantity(matrix),
                panel=panel,
                title=matrix.title,
                layer=layer,
                position=position,
                text=word.text,
                start=None,
                end=None,
                value=word.alphas[layer_index],
            )


def _evidence_values(matrix: AlphaMatrix) -> dict[str, Sequence[float]]:
    """Return the rows under α by their quantity. A figure has them only if it has drops."""
    if not matrix.drops:
        return {}
    drops = {f"word_{modality}_drop": values for modality, values in matrix.drops.items()}
    return {"word_probability": matrix.probabilities, **drops}


def _evidence_rows(panel: int, matrix: AlphaMatrix) -> Iterator[_SegmentRow]:
    for quantity, values in _evidence_values(matrix).items():
        for position, (word, value) in enumerate(zip(matrix.words, values, strict=True)):
            yield _SegmentRow(
                quantity=quantity,
                panel=panel,
                title=matrix.title,
                layer="",
                position=position,
                text=word.text,
                start=None,
                end=None,
                value=value,
            )


def _token_rows(panel: int, matrix: AlphaMatrix) -> Iterator[_SegmentRow]:
    trace = matrix.trace
    if trace is None:
        return
    for layer in trace.layers:
        for position, (token, alpha) in enumerate(zip(trace.tokens, layer.alpha, strict=True)):
            yield _SegmentRow(
                quantity="token_alpha",
                panel=panel,
                title=matrix.title,
                layer=layer.name,
                position=position,
                text=token,
                start=None,
                end=None,
                value=alpha,
            )


def _time_series_rows(
    quantity: str, panel: int | None, title: str, all_series: Sequence[TimeSeries]
) -> Iterator[_SegmentRow]:
    for series in all_series:
        spans_s = (series.spans_us / SECOND_US).tolist()
        for position, ((start, end), value) in enumerate(zip(spans_s, series.values, strict=True)):
            yield _SegmentRow(
                quantity=quantity,
                panel=panel,
                title=title,
                layer=series.name,
                position=position,
                text=None,
                start=start,
                end=end,
                value=float(value),
            )


def _patch_rows(segment: SegmentFigure) -> Iterator[_SegmentRow]:
    if segment.patches is None:
        return
    for (frame_index, row, column), weight in np.ndenumerate(segment.patches):
        time_us, _ = segment.frames[frame_index]
        yield _SegmentRow(
            quantity="patch_attention",
            panel=None,
            title=segment.attention_title,
            layer="frames",
            position=frame_index,
            text=f"{row} {column}",
            start=time_us / SECOND_US,
            end=time_us / SECOND_US,
            value=float(weight),
        )


def _segment_arrays(segment: SegmentFigure) -> dict[str, object]:
    arrays: dict[str, object] = {}
    arrays["frame_seconds"] = [time_us / SECOND_US for time_us, _ in segment.frames]
    for panel, matrix in enumerate(segment.matrices):
        arrays[f"{panel}/title"] = matrix.title
        arrays[f"{panel}/layers"] = matrix.layers
        arrays[f"{panel}/words"] = [word.text for word in matrix.words]
        alpha_by_layer = np.transpose([word.alphas for word in matrix.words])  # [layers, words]
        arrays[f"{panel}/{_word_quantity(matrix)}"] = alpha_by_layer
        if matrix.trace is not None:
            arrays[f"{panel}/tokens"] = matrix.trace.tokens
            arrays[f"{panel}/token_alpha"] = [layer.alpha for layer in matrix.trace.layers]
        for quantity, values in _evidence_values(matrix).items():
            arrays[f"{panel}/{quantity}"] = values
    for panel, all_series in enumerate(segment.temporal_alpha):
        arrays.update(_time_series_arrays(f"{panel}/moment_alpha", all_series))
    arrays.update(_time_series_arrays("attention", segment.attention))
    if segment.patches is not None:
        arrays["patch_attention"] = segment.patches
    return arrays


def _time_series_arrays(prefix: str, all_series: Sequence[TimeSeries]) -> dict[str, object]:
    arrays: dict[str, object] = {}
    for series in all_series:
        arrays[f"{prefix}/{series.name}"] = series.values
        arrays[f"{prefix}/{series.name}/seconds"] = series.spans_us / SECOND_US
    return arrays


def _strip_rows(strip: VideoStrip) -> Iterator[tuple[object, ...]]:
    for row in strip.rows:
        for caption in row.captions:
            yield row.title, *caption.span.seconds, caption.text


def _chart_rows(chart: Chart) -> Iterator[tuple[object, ...]]:
    """Yield a row of `_CHART_COLUMNS` for each mean, and then for each point."""
    for mean in chart.means:
        y = mean.y
        yield "mean", mean.series, mean.x, y.value, y.low, y.high, y.count, "", None, None
    for point in chart.points:
        start, end = point.span.seconds if point.span else (None, None)
        yield "dot", point.series, point.x, point.y, None, None, 1, point.video, start, end


def _chart_arrays(chart: Chart) -> dict[str, object]:
    """Return the labels of the axes, and each CSV column with NaN for its empty cells."""
    arrays: dict[str, object] = {"axes": (chart.x_label, chart.y_label)}
    columns = zip(*_chart_rows(chart), strict=True)
    for name, column in zip(_CHART_COLUMNS, columns, strict=True):
        arrays[name] = [np.nan if value is None else value for value in column]
    return arrays
