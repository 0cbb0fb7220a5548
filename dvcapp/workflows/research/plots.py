"""Compute the points and means for the plots of a whole project.

The names of series, categories and axes go into a figure's CSV and NPZ files, so they must not
change. Titles and notes do not.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean

from dvcapp.core.annotation.video_annotations import VideoAnnotations
from dvcapp.core.errors import UserError
from dvcapp.core.models.model_info import MEASURED, MEASURED_LABEL, UNTRAINED_SUFFIX
from dvcapp.core.statistics import mean_with_interval, pearson_with_interval
from dvcapp.core.text import pluralize, word_edit_distance
from dvcapp.core.traces.charts import ALPHA_PLOTS, PLOT_TITLES, Chart, ChartMean, ChartPoint
from dvcapp.core.traces.trials import MODALITIES, TracedDraft, find_traced_draft, traced_drafts
from dvcapp.workflows.research.comparison import (
    ComparisonRow,
    ComparisonTable,
    ModelVariant,
    compare_stored_variants,
    mean_alpha,
    named_layers,
)

_ALPHA_LABEL = "Mean α of a caption"
_CIDER_LABEL = "CIDEr ×100"
_MAX_BINS = 4
_MIN_POINTS_PER_BIN = 5
_HASH_CHARS_SHOWN = 6

_SCORED_PLOTS = ("score", "seeds", "categories")
_REQUIRED_DATA = {
    "layers": "drafts with α",
    "edits": "reviewed drafts with α",
    "margins": "captions by a QM or KM checkpoint",
    **dict.fromkeys(_SCORED_PLOTS, "model captions of segments that have references"),
}


def build_chart(
    videos: Sequence[VideoAnnotations],
    plot: str,
    model_names: Sequence[str] = (),
    layer: str | None = None,
) -> Chart:
    """Compute one of the plots in `PLOT_TITLES` from the stored results. No model is run.

    `model_names` selects models by name, hash or variant key. `layer` limits α to one layer, in the
    plots that show it. Raises `UserError` if the project has no data for the plot.
    """
    if plot not in ALPHA_PLOTS:
        layer = None
    if plot == "edits":
        chart = _alpha_against_edit_size(videos, model_names, layer)
    else:
        table = compare_stored_variants(videos, model_names)
        if plot in _ALPHA_BUILDERS:
            chart = _ALPHA_BUILDERS[plot](table, layer)
        else:
            chart = _SCORE_BUILDERS[plot](table)
        chart.model_keys = [variant.key for variant in table.variants]
        if plot in _SCORED_PLOTS:
            chart.notes.append(table.protocol_text)
        else:
            segments = pluralize(len(table.rows), "segment")
            video_count = len({row.segment.video.id for row in table.rows})
            chart.notes.append(f"The data is {segments} of {pluralize(video_count, 'video')}.")
        measured = [variant.title for variant in table.variants if variant.info.variant == MEASURED]
        if measured and plot in ALPHA_PLOTS:
            chart.notes.append(f"In {' and '.join(measured)}, α is {MEASURED_LABEL}.")
        if table.omitted_titles:
            chart.omission_warning = (
                "These models were run on too few segments to be shown: "
                f"{'; '.join(table.omitted_titles)}."
            )
    if not chart.means:
        if layer is not None:
            _check_layer_exists(videos, plot, layer)
        cause = f"this plot needs {_REQUIRED_DATA[plot]}, and there are none"
        remedy = "Import or review references, and run models on them with `dvcapp compare`."
        raise UserError(PLOT_TITLES[plot], cause, remedy)
    if layer is not None:
        chart.notes.append(f"α is that of the layer {layer}, in the models that have it.")
    return chart


def _check_layer_exists(videos: Sequence[VideoAnnotations], plot: str, layer: str) -> None:
    """Raise `UserError` if some drafts have α, but none in a layer of this name."""
    names: dict[str, None] = {}
    for annotations in videos:
        for result in traced_drafts(annotations.runs):
            if named_layers(result, layer):
                return
            names |= dict.fromkeys(each.name for each in result.draft.trace.layers)
    if names:
        cause = f'no model has a layer "{layer}"'
        raise UserError(PLOT_TITLES[plot], cause, f"Choose among: {', '.join(names)}")


def _alpha_by_layer(table: ComparisonTable, layer: str | None) -> Chart:
    titles = _unique_titles(table)
    points = []
    for row in table.rows:
        for title, result in zip(titles, row.results, strict=True):
            for name, trace in named_layers(result, layer):
                points.append(_segment_point(row, result, title, x=name, y=fmean(trace.alpha)))
    return grouped_chart(
        PLOT_TITLES["layers"],
        points,
        x_label="Layer",
        y_label=_ALPHA_LABEL,
        averaged_over="segments",
    )


def _alpha_against_score(table: ComparisonTable, layer: str | None) -> Chart:
    titles = _unique_titles(table)
    points = []
    for row in table.scored_rows:
        for title, result, score in zip(titles, row.results, row.scores, strict=True):
            alpha = mean_alpha(result, layer)
            if alpha is not None:
                points.append(_segment_point(row, result, title, x=alpha, y=score))
    return _correlation_chart("score", points, y_label=_CIDER_LABEL)


def _alpha_against_edit_size(
    videos: Sequence[VideoAnnotations], model_names: Sequence[str], layer: str | None
) -> Chart:
    points = []
    variant_keys = []
    for annotations in videos:
        labels = [
            event
            for annotator in annotations.independent_annotators
            for event in annotations.labels(annotator)
        ]
        for event in labels:
            if event.draft is None:
                continue
            result = find_traced_draft(annotations.runs, event.draft.id)
            if result is None:
                continue
            alpha = mean_alpha(result, layer)
            if alpha is None:
                continue
            variant = ModelVariant.from_result(result)
            if model_names and not variant.matches_any(model_names):
                continue
            point = ChartPoint(
                series=result.model_info.name,
                x=alpha,
                y=word_edit_distance(result.draft.text, event.text),
                video=annotations.video.name,
                span=event.span,
                draft_id=result.draft.id,
            )
            points.append(point)
            variant_keys.append(variant.key)

    chart = _correlation_chart("edits", points, y_label="Words added, removed or replaced")
    drafts = pluralize(len(points), "accepted or edited draft")
    video_count = len({point.video for point in points})
    chart.notes.append(f"The data is {drafts} of {pluralize(video_count, 'video')}.")
    chart.model_keys = list(dict.fromkeys(variant_keys))
    return chart


def _alpha_against_margin(table: ComparisonTable, layer: str | None) -> Chart:
    """Give each segment one point for each PAM variant and margin, averaged over the seeds."""
    points = []
    for row in table.rows:
        results_by_setting = defaultdict(list)
        for variant, result in zip(table.variants, row.results, strict=True):
            is_ablated = variant.options.has_intervention
            has_layer = layer is None or bool(named_layers(result, layer))
            if variant.info.margins and has_layer and not is_ablated:
                setting = (variant.info.variant_label, fmean(variant.info.margins))
                results_by_setting[setting].append(result)
        for (label, margin), results in results_by_setting.items():
            alphas = [mean_alpha(result, layer) for result in results]
            mean = fmean(0 if alpha is None else alpha for alpha in alphas)
            points.append(_segment_point(row, results[0], label, x=margin, y=mean))
    return grouped_chart(
        PLOT_TITLES["margins"],
        points,
        x_label="Margin b",
        y_label=_ALPHA_LABEL,
        averaged_over="segments, each of which is first averaged over the seeds",
    )


def _score_across_seeds(table: ComparisonTable) -> Chart:
    """Give each checkpoint one point, and group the checkpoints that differ only in their seed."""
    points = []
    if table.scored_rows:
        modalities_differ = len({_modalities_used(variant) for variant in table.variants}) > 1
        for index, variant in enumerate(table.variants):
            label = _configuration_label(variant, with_modalities=modalities_differ)
            score = fmean(row.scores[index] for row in table.scored_rows)
            points.append(ChartPoint(series="", x=label, y=score))
    return grouped_chart(
        PLOT_TITLES["seeds"],
        points,
        x_label="",
        y_label=_CIDER_LABEL,
        averaged_over="checkpoints, each of which is one point",
    )


def _score_by_category(table: ComparisonTable) -> Chart:
    titles = []
    for title, variant in zip(_unique_titles(table), table.variants, strict=True):
        modalities = _modalities_used(variant)
        titles.append(f"{title} ({modalities})" if modalities else title)
    points = []
    for row in sorted(table.scored_rows, key=lambda row: row.segment.video.category):
        category = row.segment.video.category or "(none)"
        for title, result, score in zip(titles, row.results, row.scores, strict=True):
            points.append(_segment_point(row, result, title, x=category, y=score))
    return grouped_chart(
        PLOT_TITLES["categories"],
        points,
        x_label="Category",
        y_label=_CIDER_LABEL,
        averaged_over="segments",
    )


_ALPHA_BUILDERS: dict[str, Callable[[ComparisonTable, str | None], Chart]] = {
    "layers": _alpha_by_layer,
    "score": _alpha_against_score,
    "margins": _alpha_against_margin,
}
_SCORE_BUILDERS: dict[str, Callable[[ComparisonTable], Chart]] = {
    "seeds": _score_across_seeds,
    "categories": _score_by_category,
}


def grouped_chart(
    title: str, points: list[ChartPoint], *, x_label: str, y_label: str, averaged_over: str
) -> Chart:
    """Return a chart with a mean for each series at each x value."""
    groups = defaultdict(list)
    for point in points:
        groups[point.series, point.x].append(point.y)
    means = [ChartMean(series, x, mean_with_interval(ys)) for (series, x), ys in groups.items()]
    note = f"Error bars are 95% confidence intervals of the mean over {averaged_over}."
    return Chart(title, x_label, y_label, points=points, means=means, notes=[note])


def _correlation_chart(plot: str, points: list[ChartPoint], *, y_label: str) -> Chart:
    """Return a scatter plot against α, with binned means and Pearson's r for each series."""
    pairs_by_series = defaultdict(list)
    for point in points:
        pairs_by_series[point.series].append((float(point.x), point.y))
    means = []
    notes = []
    for series, pairs in pairs_by_series.items():
        pairs.sort()
        xs = [x for x, _ in pairs]
        ys = [y for _, y in pairs]
        bin_count = max(1, min(_MAX_BINS, len(pairs) // _MIN_POINTS_PER_BIN))
        for index in range(bin_count):
            start = len(pairs) * index // bin_count
            stop = len(pairs) * (index + 1) // bin_count
            mean_y = mean_with_interval(ys[start:stop])
            means.append(ChartMean(series, fmean(xs[start:stop]), mean_y))
        correlation = pearson_with_interval(xs, ys)
        correlation_text = "undefined" if correlation is None else correlation.format()
        notes.append(f"{series}: r = {correlation_text}, n = {len(pairs):,}.")
    notes.append("Means are over equal-sized bins of α. Intervals are 95% confidence intervals.")
    return Chart(PLOT_TITLES[plot], _ALPHA_LABEL, y_label, points=points, means=means, notes=notes)


def _segment_point(
    row: ComparisonRow, result: TracedDraft, series: str, *, x: float | str, y: float
) -> ChartPoint:
    return ChartPoint(
        series=series,
        x=x,
        y=y,
        video=row.segment.video.name,
        span=row.segment.span,
        draft_id=result.draft.id,
    )


def _unique_titles(table: ComparisonTable) -> list[str]:
    """Return each variant's title, with its hash and beam size if another has the same title."""
    plain_titles = [variant.title for variant in table.variants]
    titles = []
    for variant in table.variants:
        if plain_titles.count(variant.title) > 1:
            short_hash = variant.info.sha256[:_HASH_CHARS_SHOWN]
            beams = pluralize(variant.options.beams, "beam")
            titles.append(f"{variant.title} ({short_hash}, {beams})")
        else:
            titles.append(variant.title)
    return titles


def _configuration_label(variant: ModelVariant, *, with_modalities: bool) -> str:
    """Return a label that is the same for checkpoints that differ only in their seed."""
    model = variant.info
    has_checkpoint = bool(model.architecture) and model.identity is None
    if has_checkpoint and UNTRAINED_SUFFIX not in model.name:
        parts = [model.config_label]
    else:
        parts = [model.name]
    if with_modalities:
        parts.append(_modalities_used(variant))
    parts.append(str(variant.options))
    return ", ".join(part for part in parts if part)


def _modalities_used(variant: ModelVariant) -> str:
    """Return the inputs that a variant has and does not mute, as in "sound and picture"."""
    names = [
        name
        for name, modality in MODALITIES.items()
        if modality in variant.info.features and name not in variant.options.mute
    ]
    return " and ".join(names)
