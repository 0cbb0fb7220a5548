"""Write a sweep's table as Markdown, LaTeX and CSV, and draw its plots."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean, stdev

from dvcapp.core.markup import csv_table, latex_table, markdown_table
from dvcapp.core.models.sweep import GROUND_TRUTH_PROPOSALS, ScoredSplit, format_axis_value
from dvcapp.core.traces.charts import Chart, ChartPoint
from dvcapp.figures import tables
from dvcapp.figures.chart import draw_chart
from dvcapp.figures.page import render_figure
from dvcapp.formats.figure_spec import COLUMN_WIDTH_INCHES
from dvcapp.system.files import safe_file_name, write_into_folder
from dvcapp.workflows.research.plots import grouped_chart
from dvcapp.workflows.research.sweep import SettingScores

# The papers' own columns, by the scorers' names for them. pycocoevalcap's CIDEr is CIDEr-D.
_CAPTION_COLUMNS = {"Bleu_4": "B@4", "METEOR": "METEOR", "CIDEr": "CIDEr-D"}
_PARAGRAPH_COLUMNS = _CAPTION_COLUMNS | {"R@4": "R@4"}
_DENSE_COLUMNS = {"Bleu_3": "B@3"} | _CAPTION_COLUMNS
_DENSE_COLUMNS |= {"Recall": "Recall", "Precision": "Precision", "F1": "F1"}
_AXIS_LABELS = {"gamma": "Loss weight γ", "margins": "Margin b"}
_CIDER_LABEL = "CIDEr-D ×100"
_MISSING = "–"
_PLOT_SUFFIXES = (".pdf", ".png")
_MIN_LOG_AXIS_RATIO = 20  # of the largest x to the smallest


def table_rows(results: Sequence[SettingScores], protocol: str) -> list[list[str]]:
    """Return a header, and a row for each setting with its means and standard deviations."""
    axes = _axis_names(results)
    metrics = _metric_columns(protocol)
    rows = [["Variant", *axes, "Seeds", *metrics.values(), "Mean α, by layer"]]
    for result in results:
        scores = [_format_scores(result.values(metric)) for metric in metrics]
        alpha = ", ".join(f"{value:.2f}" for value in _mean_alpha(result).values())
        rows.append([*_row_start(result, axes), *scores, alpha or _MISSING])
    return rows


def write_report(
    folder: Path,
    split: ScoredSplit,
    results: Sequence[SettingScores],
    protocol: str,
    warn: Callable[[str], None],
) -> None:
    """Write SPLIT.md, SPLIT.tex and SPLIT.csv, and each plot with its data as SPLIT-NAME.*."""
    header, *rows = table_rows(results, protocol)
    files = {
        f"{split}.md": f"{markdown_table(header, rows)}\n".encode(),
        f"{split}.tex": f"{latex_table(header, rows)}\n".encode(),
        f"{split}.csv": csv_table(_csv_rows(results, protocol)),
    }
    for name, chart in _charts(results, protocol):
        if not chart.points:
            continue
        chart.notes.append(f"The scores are of the {split} split, by the {protocol} protocol.")
        stem = safe_file_name(f"{split}-{name}")
        files[f"{stem}.csv"] = tables.to_csv(chart)
        draw = partial(draw_chart, chart, COLUMN_WIDTH_INCHES)
        for suffix in _PLOT_SUFFIXES:
            files[stem + suffix] = render_figure(draw, suffix, warn)
    write_into_folder(folder, files)


def _metric_columns(protocol: str) -> dict[str, str]:
    return _DENSE_COLUMNS if protocol == "dense" else _PARAGRAPH_COLUMNS


def _axis_names(results: Sequence[SettingScores]) -> list[str]:
    return list(dict.fromkeys(name for result in results for name in result.setting.axes))


def _row_start(result: SettingScores, axes: Sequence[str]) -> list[str]:
    setting = result.setting
    values = {**setting.overrides, **setting.axes}
    cells = [format_axis_value(values.get(axis, _MISSING)) for axis in axes]
    return [setting.variant, *cells, str(len(result.runs))]


def _format_scores(values: Sequence[float]) -> str:
    if not values:
        return _MISSING
    if len(values) == 1:
        return f"{values[0]:.1f}"
    return f"{fmean(values):.1f} ± {stdev(values):.1f}"


def _mean_alpha(result: SettingScores) -> dict[str, float]:
    return {layer: fmean(run.alpha[layer] for run in result.runs) for layer in result.runs[0].alpha}


def _csv_rows(results: Sequence[SettingScores], protocol: str) -> Iterator[Sequence[object]]:
    """Yield the table with unrounded numbers, each in a cell of its own."""
    axes = _axis_names(results)
    metrics = _metric_columns(protocol)
    layers = list(dict.fromkeys(layer for result in results for layer in result.runs[0].alpha))
    score_names = [f"{name} {part}" for name in metrics.values() for part in ("mean", "sd")]
    yield ["variant", *axes, "seeds", *score_names, *(f"alpha {layer}" for layer in layers)]
    for result in results:
        row: list[object] = [*_row_start(result, axes)]
        for metric in metrics:
            values = result.values(metric)
            row.append(fmean(values) if values else None)
            row.append(stdev(values) if len(values) > 1 else None)
        alpha = _mean_alpha(result)
        yield [*row, *(alpha.get(layer) for layer in layers)]


def _charts(results: Sequence[SettingScores], protocol: str) -> Iterator[tuple[str, Chart]]:
    """Yield each plot with its name."""
    seed_points = [
        ChartPoint(series="", x=result.setting.title, y=score)
        for result in results
        for score in result.values("CIDEr")
    ]
    yield "seeds", _chart_over_seeds("CIDEr-D across seeds", seed_points, "", _CIDER_LABEL)
    for axis in _axis_names(results):
        yield from _axis_charts(results, axis)
    if protocol == "dense":
        yield from _category_charts(results)


def _axis_charts(results: Sequence[SettingScores], axis: str) -> Iterator[tuple[str, Chart]]:
    """Yield the plots of CIDEr and of the first layer's α against an axis of numbers."""
    score_points = []
    alpha_points = []
    for result in results:
        value = result.setting.axes.get(axis)
        if isinstance(value, bool) or not isinstance(value, int | float):
            continue
        series = result.setting.title_without(axis)
        score_points += [ChartPoint(series, value, score) for score in result.values("CIDEr")]
        for run in result.runs:
            if run.alpha:
                alpha_points.append(ChartPoint(series, value, next(iter(run.alpha.values()))))
    label = _AXIS_LABELS.get(axis, axis)
    yield axis, _chart_over_seeds(f"CIDEr-D against {axis}", score_points, label, _CIDER_LABEL)
    alpha_label = "Mean α of the first layer"
    yield f"{axis}-alpha", _chart_over_seeds(f"α against {axis}", alpha_points, label, alpha_label)


def _chart_over_seeds(title: str, points: list[ChartPoint], x_label: str, y_label: str) -> Chart:
    chart = grouped_chart(
        title,
        points,
        x_label=x_label,
        y_label=y_label,
        averaged_over="seeds, each of which is one point",
    )
    xs = [point.x for point in points if not isinstance(point.x, str)]
    chart.has_log_x = bool(xs) and min(xs) > 0 and max(xs) / min(xs) >= _MIN_LOG_AXIS_RATIO
    return chart


def _category_charts(results: Sequence[SettingScores]) -> Iterator[tuple[str, Chart]]:
    """Yield a plot of METEOR by the videos' category, for each source of proposals."""
    points_by_source = defaultdict(list)
    for result in results:
        setting = result.setting
        source = setting.proposals
        if setting.predictions is not None or source != GROUND_TRUTH_PROPOSALS:
            source = source.stem if isinstance(source, Path) else "learned"
        series = setting.title_without("proposals")
        for video, category in result.runs[0].categories.items():
            scores = [run.by_video.get(video, {}).get("METEOR") for run in result.runs]
            known = [score for score in scores if score is not None]
            if known:
                point = ChartPoint(series, x=category, y=100 * fmean(known), video=video)
                points_by_source[source].append(point)
    for source, points in points_by_source.items():
        chart = grouped_chart(
            f"METEOR by category, on {source} proposals",
            sorted(points, key=lambda point: str(point.x)),
            x_label="Category",
            y_label="METEOR ×100",
            averaged_over="videos, each of which is first averaged over the seeds",
        )
        yield f"categories-{source}", chart
