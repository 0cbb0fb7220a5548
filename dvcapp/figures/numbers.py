"""A figure's numbers, as CSV and as NPZ."""

import csv
import io
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import astuple

import numpy as np

from dvcapp.core.csv_escape import escape_formula
from dvcapp.core.time import SECOND_US
from dvcapp.core.traces.charts import Chart, SegmentFigure
from dvcapp.core.traces.time_series import TimeSeries

_OF_PLATES = "quantity", "panel", "title", "layer", "position", "text", "start", "end", "value"
_OF_CHARTS = "quantity", "series", "x", "y", "low", "high", "count", "video_id", "start", "end"
CsvRow = tuple[object, ...]


def to_csv(content: SegmentFigure | Chart) -> bytes:
    file = io.StringIO()
    if isinstance(content, SegmentFigure):
        rows: list[CsvRow] = [_OF_PLATES, *_plate_rows(content)]
    else:
        rows = [_OF_CHARTS, *_chart_rows(content)]
    csv.writer(file).writerows(map(escape_formula, row) for row in rows)
    return file.getvalue().encode(errors="replace")


def to_npz(content: SegmentFigure | Chart) -> bytes:
    arrays = dict(
        _plate_arrays(content) if isinstance(content, SegmentFigure) else _chart_arrays(content)
    )
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:  # `savez` would date its members
        for name, values in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                np.save(member, np.asarray(values), allow_pickle=False)
    return file.getvalue()


def _plate_rows(plate: SegmentFigure) -> Iterator[CsvRow]:
    for panel, grid in enumerate(plate.matrices):
        quantity = "word_alpha" if grid.trace else "word_alpha_difference"
        for number, layer in enumerate(grid.layers):
            for n, word in enumerate(grid.words):
                yield (
                    quantity,
                    panel,
                    grid.title,
                    layer,
                    n,
                    word.text,
                    None,
                    None,
                    word.alphas[number],
                )
        for each in grid.trace.layers if grid.trace else ():
            for n, pair in enumerate(
                zip(grid.trace.tokens if grid.trace else (), each.alpha, strict=True)
            ):
                yield "token_alpha", panel, grid.title, each.name, n, pair[0], None, None, pair[1]
    for panel, (grid, strips) in enumerate(zip(plate.matrices, plate.temporal_alpha, strict=False)):
        yield from _strip_rows("moment_alpha", panel, grid.title, strips)
    yield from _strip_rows("attention", None, plate.attention_title, plate.attention)
    for (frame, down, across), value in np.ndenumerate(
        [] if plate.patches is None else plate.patches
    ):
        time, title = plate.frames[frame][0] / SECOND_US, plate.attention_title
        yield (
            "patch_attention",
            None,
            title,
            "frames",
            frame,
            f"{down} {across}",
            time,
            time,
            float(value),
        )


def _strip_rows(
    quantity: str, panel: int | None, title: str, strips: Sequence[TimeSeries]
) -> Iterator[CsvRow]:
    for strip in strips:
        for n, (times, value) in enumerate(
            zip(strip.spans_us / SECOND_US, strip.values, strict=True)
        ):
            yield quantity, panel, title, strip.name, n, None, *times.tolist(), float(value)


def _plate_arrays(plate: SegmentFigure) -> Iterator[tuple[str, object]]:
    yield "frame_seconds", [time_us / SECOND_US for time_us, _ in plate.frames]
    for panel, grid in enumerate(plate.matrices):
        yield f"{panel}/title", grid.title
        yield f"{panel}/layers", grid.layers
        yield f"{panel}/words", [word.text for word in grid.words]
        quantity = "word_alpha" if grid.trace else "word_alpha_difference"
        yield f"{panel}/{quantity}", np.transpose([word.alphas for word in grid.words])
        if grid.trace is not None:
            yield f"{panel}/tokens", grid.trace.tokens
            yield f"{panel}/token_alpha", [layer.alpha for layer in grid.trace.layers]
    named = [(f"{n}/moment_alpha", strips) for n, strips in enumerate(plate.temporal_alpha)]
    for quantity, strips in [*named, ("attention", plate.attention)]:
        for strip in strips:
            yield f"{quantity}/{strip.name}", strip.values
            yield f"{quantity}/{strip.name}/seconds", strip.spans_us / SECOND_US
    if plate.patches is not None:
        yield "patch_attention", plate.patches


def _chart_rows(chart: Chart) -> Iterator[CsvRow]:
    for mean in chart.means:
        yield "mean", mean.series, mean.x, *astuple(mean.y), "", None, None
    for dot in chart.points:
        times = dot.span.seconds if dot.span else (None, None)
        yield "dot", dot.series, dot.x, dot.y, None, None, 1, dot.video, *times


def _chart_arrays(chart: Chart) -> Iterator[tuple[str, object]]:
    yield "axes", (chart.x_label, chart.y_label)
    for name, column in zip(_OF_CHARTS, zip(*_chart_rows(chart), strict=True), strict=True):
        yield name, [np.nan if value is None else value for value in column]
