"""The numbers behind the plots of a whole project."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean

from dvcapp.core.annotation.video_annotations import VideoAnnotations
from dvcapp.core.errors import UserError
from dvcapp.core.models.model_info import UNTRAINED_SUFFIX
from dvcapp.core.statistics import mean_with_interval, pearson_with_interval
from dvcapp.core.text import pluralize, word_edit_distance
from dvcapp.core.traces.charts import PLOT_TITLES, Chart, ChartMean, ChartPoint
from dvcapp.core.traces.heatmaps import short_layer_names
from dvcapp.core.traces.trials import MODALITIES, TracedDraft, find_traced_draft
from dvcapp.workflows.research.comparison import (
    ComparisonRow,
    ComparisonTable,
    ModelVariant,
    compare_stored_variants,
    mean_alpha,
)

_ALPHA = "Mean α of a caption"
_CIDER = "CIDEr ×100"
_BINS = 4
_NEEDS = {
    "layers": "drafts with α",
    "edits": "reviewed drafts with α",
    "margins": "captions by a QM or KM checkpoint",
}


def build_chart(works: Sequence[VideoAnnotations], plot: str, keys: Sequence[str] = ()) -> Chart:
    """Raises `UserError` if the project has nothing for that plot."""
    if plot == "edits":
        chart = _edits(works, keys)
    else:
        table = compare_stored_variants(works, keys)
        chart = _OF_TABLES[plot](table)
        chart.model_keys = [system.key for system in table.variants]
        videos = pluralize(len({row.segment.video.id for row in table.rows}), "video")
        counts = f"{pluralize(len(table.rows), 'segment')} of {videos}."
        chart.notes.append(counts if plot in _NEEDS else table.protocol_text)
        if table.omitted_titles:
            chart.omission_warning = (
                f"Run on too few segments to be shown: {'; '.join(table.omitted_titles)}."
            )
    if not chart.means:
        needs = _NEEDS.get(plot, "model captions of segments that have references")
        remedy = "Import or review references, and run models on them with `dvcapp compare`."
        raise UserError(PLOT_TITLES[plot], f"this needs {needs}, and there are none", remedy)
    return chart


def _dot(
    series: str, x: float | str, y: float, row: ComparisonRow, result: TracedDraft
) -> ChartPoint:
    return ChartPoint(series, x, y, row.segment.video.name, row.segment.span, result.draft.id)


def _titles(table: ComparisonTable) -> list[str]:
    """Two checkpoints may have one name."""
    titles = [system.title for system in table.variants]
    return [
        f"{title} ({s.info.sha256[:6]}, {pluralize(s.options.beams, 'beam')})"
        if titles.count(title) > 1
        else title
        for title, s in zip(titles, table.variants, strict=True)
    ]


def _summed(title: str, labels: tuple[str, str], dots: Iterable[ChartPoint], unit: str) -> Chart:
    chart, groups = Chart(title, *labels, list(dots)), defaultdict(list)
    for dot in chart.points:
        groups[dot.series, dot.x].append(dot.y)
    chart.means = [ChartMean(*key, mean_with_interval(values)) for key, values in groups.items()]
    chart.notes.append(f"Means with 95% intervals over {unit}.")
    return chart


def _scattered(title: str, y_label: str, dots: Iterable[ChartPoint]) -> Chart:
    chart, groups = Chart(title, _ALPHA, y_label, list(dots)), defaultdict(list)
    for dot in chart.points:
        groups[dot.series].append((float(dot.x), dot.y))
    for series, points in groups.items():
        points.sort()
        count = max(1, min(_BINS, len(points) // 5))
        for n in range(count):
            xs, ys = zip(
                *points[len(points) * n // count : len(points) * (n + 1) // count], strict=True
            )
            chart.means.append(ChartMean(series, fmean(xs), mean_with_interval(ys)))
        r = pearson_with_interval(*zip(*points, strict=True))
        chart.notes.append(
            f"{series}: r = {r.format() if r else 'undefined'}, n = {len(points):,}."
        )
    chart.notes.append("Means are of equal groups by α. Intervals are 95%.")
    return chart


def _layers(table: ComparisonTable) -> Chart:
    titles = _titles(table)
    dots = (
        _dot(title, name, fmean(layer.alpha), row, result)
        for row in table.rows
        for title, result in zip(titles, row.results, strict=True)
        for layers in [result.draft.trace.layers]
        for name, layer in zip(short_layer_names([x.name for x in layers]), layers, strict=True)
    )
    return _summed(PLOT_TITLES["layers"], ("Layer", _ALPHA), dots, "segments")


def _score(table: ComparisonTable) -> Chart:
    titles = _titles(table)
    dots = (
        _dot(title, alpha, score, row, result)
        for row in table.scored_rows
        for title, result, score in zip(titles, row.results, row.scores, strict=True)
        if (alpha := mean_alpha(result)) is not None
    )
    return _scattered(PLOT_TITLES["score"], _CIDER, dots)


def _edits(works: Sequence[VideoAnnotations], keys: Sequence[str]) -> Chart:
    dots, systems = [], dict[str, None]()
    for work in works:
        for event in (event for name in work.independent_annotators for event in work.labels(name)):
            result = find_traced_draft(work.runs, event.draft.id) if event.draft else None
            if result is None or (alpha := mean_alpha(result)) is None:
                continue
            if not keys or ModelVariant.from_result(result).matches_any(keys):
                size = word_edit_distance(result.draft.text, event.text)
                dots.append(
                    ChartPoint(
                        result.model_info.name,
                        alpha,
                        size,
                        work.video.name,
                        event.span,
                        result.draft.id,
                    )
                )
                systems[ModelVariant.from_result(result).key] = None
    chart = _scattered(PLOT_TITLES["edits"], "Words added, removed or replaced", dots)
    videos = pluralize(len({dot.video for dot in dots}), "video")
    chart.notes.append(f"{pluralize(len(dots), 'accepted or edited draft')} of {videos}.")
    chart.model_keys = list(systems)
    return chart


def _margins(table: ComparisonTable) -> Chart:
    """A segment counts once for each margin, with its mean over the seeds."""
    dots = []
    for row in table.rows:
        groups = defaultdict(list)
        for system, result in zip(table.variants, row.results, strict=True):
            if system.info.margins and not str(system.options):
                groups[system.info.variant_label, fmean(system.info.margins)].append(result)
        dots += [
            _dot(kind, margin, fmean(mean_alpha(r) or 0 for r in own), row, own[0])
            for (kind, margin), own in groups.items()
        ]
    return _summed(
        PLOT_TITLES["margins"], ("Margin b", _ALPHA), dots, "segments, each a mean of seeds"
    )


def _seeds(table: ComparisonTable) -> Chart:
    dots = (
        ChartPoint("", _setting(system, table), fmean(row.scores[n] for row in table.scored_rows))
        for n, system in enumerate(table.variants if table.scored_rows else ())
    )
    return _summed(PLOT_TITLES["seeds"], ("", _CIDER), dots, "checkpoints, each of which is a dot")


def _setting(system: ModelVariant, table: ComparisonTable) -> str:
    card = system.info
    senses = _senses(system) * (len({_senses(each) for each in table.variants}) > 1)
    name = (
        card.config_label if card.architecture and UNTRAINED_SUFFIX not in card.name else card.name
    )
    return ", ".join(filter(None, (name, senses, str(system.options))))


def _senses(system: ModelVariant) -> str:
    used = (
        s
        for s, m in MODALITIES.items()
        if m in system.info.features and s not in system.options.mute
    )
    return " and ".join(used)


def _categories(table: ComparisonTable) -> Chart:
    titles = [
        f"{title} ({senses})" if (senses := _senses(system)) else title
        for title, system in zip(_titles(table), table.variants, strict=True)
    ]
    dots = (
        _dot(title, row.segment.video.category or "(none)", score, row, result)
        for row in sorted(table.scored_rows, key=lambda row: row.segment.video.category)
        for title, result, score in zip(titles, row.results, row.scores, strict=True)
    )
    return _summed(PLOT_TITLES["categories"], ("Category", _CIDER), dots, "segments")


_OF_TABLES: dict[str, Callable[[ComparisonTable], Chart]] = {
    "layers": _layers,
    "score": _score,
    "margins": _margins,
    "seeds": _seeds,
    "categories": _categories,
}
