"""The numbers behind the plots of a whole project."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean

from dvcapp.core.annotation.video_annotations import Work
from dvcapp.core.errors import UserError
from dvcapp.core.models.model_info import UNTRAINED
from dvcapp.core.statistics import correlated, estimate
from dvcapp.core.text import counted, edit_size
from dvcapp.core.traces.charts import PLOTS, Chart, Dot, Mean
from dvcapp.core.traces.heatmaps import telling_parts
from dvcapp.core.traces.trials import SENSES, Result, result_of
from dvcapp.workflows.research.comparison import Row, System, Table, mean_alpha, project_table

_ALPHA = "Mean α of a caption"
_CIDER = "CIDEr ×100"
_BINS = 4
_NEEDS = {
    "layers": "drafts with α",
    "edits": "reviewed drafts with α",
    "margins": "captions by a QM or KM checkpoint",
}


def chart_of(works: Sequence[Work], plot: str, keys: Sequence[str] = ()) -> Chart:
    """Raises `UserError` if the project has nothing for that plot."""
    if plot == "edits":
        chart = _edits(works, keys)
    else:
        table = project_table(works, keys)
        chart = _OF_TABLES[plot](table)
        chart.systems = [system.key for system in table.systems]
        videos = counted(len({row.segment.video.id for row in table.rows}), "video")
        counts = f"{counted(len(table.rows), 'segment')} of {videos}."
        chart.notes.append(counts if plot in _NEEDS else table.protocol)
        if table.left_out:
            chart.left_out = f"Run on too few segments to be shown: {'; '.join(table.left_out)}."
    if not chart.means:
        needs = _NEEDS.get(plot, "model captions of segments that have references")
        remedy = "Import or review references, and run models on them with `dvcapp compare`."
        raise UserError(PLOTS[plot], f"this needs {needs}, and there are none", remedy)
    return chart


def _dot(series: str, x: float | str, y: float, row: Row, result: Result) -> Dot:
    return Dot(series, x, y, row.segment.video.name, row.segment.span, result.draft.id)


def _titles(table: Table) -> list[str]:
    """Two checkpoints may have one name."""
    titles = [system.title for system in table.systems]
    return [
        f"{title} ({s.card.sha256[:6]}, {counted(s.handling.beams, 'beam')})"
        if titles.count(title) > 1
        else title
        for title, s in zip(titles, table.systems, strict=True)
    ]


def _summed(title: str, labels: tuple[str, str], dots: Iterable[Dot], unit: str) -> Chart:
    chart, groups = Chart(title, *labels, list(dots)), defaultdict(list)
    for dot in chart.dots:
        groups[dot.series, dot.x].append(dot.y)
    chart.means = [Mean(*key, estimate(values)) for key, values in groups.items()]
    chart.notes.append(f"Means with 95% intervals over {unit}.")
    return chart


def _scattered(title: str, y_label: str, dots: Iterable[Dot]) -> Chart:
    chart, groups = Chart(title, _ALPHA, y_label, list(dots)), defaultdict(list)
    for dot in chart.dots:
        groups[dot.series].append((float(dot.x), dot.y))
    for series, points in groups.items():
        points.sort()
        count = max(1, min(_BINS, len(points) // 5))
        for n in range(count):
            xs, ys = zip(
                *points[len(points) * n // count : len(points) * (n + 1) // count], strict=True
            )
            chart.means.append(Mean(series, fmean(xs), estimate(ys)))
        r = correlated(*zip(*points, strict=True))
        chart.notes.append(f"{series}: r = {r.text() if r else 'undefined'}, n = {len(points):,}.")
    chart.notes.append("Means are of equal groups by α. Intervals are 95%.")
    return chart


def _layers(table: Table) -> Chart:
    titles = _titles(table)
    dots = (
        _dot(title, name, fmean(layer.alpha), row, result)
        for row in table.rows
        for title, result in zip(titles, row.results, strict=True)
        for layers in [result.draft.trace.layers]
        for name, layer in zip(telling_parts([x.name for x in layers]), layers, strict=True)
    )
    return _summed(PLOTS["layers"], ("Layer", _ALPHA), dots, "segments")


def _score(table: Table) -> Chart:
    titles = _titles(table)
    dots = (
        _dot(title, alpha, score, row, result)
        for row in table.scored
        for title, result, score in zip(titles, row.results, row.scores, strict=True)
        if (alpha := mean_alpha(result)) is not None
    )
    return _scattered(PLOTS["score"], _CIDER, dots)


def _edits(works: Sequence[Work], keys: Sequence[str]) -> Chart:
    dots, systems = [], dict[str, None]()
    for work in works:
        for event in (event for name in work.people for event in work.labels(name)):
            result = result_of(work.runs, event.draft.id) if event.draft else None
            if result is None or (alpha := mean_alpha(result)) is None:
                continue
            if not keys or System.of(result).goes_by(keys):
                size = edit_size(result.draft.text, event.text)
                dots.append(
                    Dot(result.card.name, alpha, size, work.video.name, event.span, result.draft.id)
                )
                systems[System.of(result).key] = None
    chart = _scattered(PLOTS["edits"], "Words added, removed or replaced", dots)
    videos = counted(len({dot.video for dot in dots}), "video")
    chart.notes.append(f"{counted(len(dots), 'accepted or edited draft')} of {videos}.")
    chart.systems = list(systems)
    return chart


def _margins(table: Table) -> Chart:
    """A segment counts once for each margin, with its mean over the seeds."""
    dots = []
    for row in table.rows:
        groups = defaultdict(list)
        for system, result in zip(table.systems, row.results, strict=True):
            if system.card.margins and not str(system.handling):
                groups[system.card.kind, fmean(system.card.margins)].append(result)
        dots += [
            _dot(kind, margin, fmean(mean_alpha(r) or 0 for r in own), row, own[0])
            for (kind, margin), own in groups.items()
        ]
    return _summed(PLOTS["margins"], ("Margin b", _ALPHA), dots, "segments, each a mean of seeds")


def _seeds(table: Table) -> Chart:
    dots = (
        Dot("", _setting(system, table), fmean(row.scores[n] for row in table.scored))
        for n, system in enumerate(table.systems if table.scored else ())
    )
    return _summed(PLOTS["seeds"], ("", _CIDER), dots, "checkpoints, each of which is a dot")


def _setting(system: System, table: Table) -> str:
    card = system.card
    senses = _senses(system) * (len({_senses(each) for each in table.systems}) > 1)
    name = card.setting if card.architecture and UNTRAINED not in card.name else card.name
    return ", ".join(filter(None, (name, senses, str(system.handling))))


def _senses(system: System) -> str:
    used = (
        s for s, m in SENSES.items() if m in system.card.features and s not in system.handling.mute
    )
    return " and ".join(used)


def _categories(table: Table) -> Chart:
    titles = [
        f"{title} ({senses})" if (senses := _senses(system)) else title
        for title, system in zip(_titles(table), table.systems, strict=True)
    ]
    dots = (
        _dot(title, row.segment.video.category or "(none)", score, row, result)
        for row in sorted(table.scored, key=lambda row: row.segment.video.category)
        for title, result, score in zip(titles, row.results, row.scores, strict=True)
    )
    return _summed(PLOTS["categories"], ("Category", _CIDER), dots, "segments")


_OF_TABLES: dict[str, Callable[[Table], Chart]] = {
    "layers": _layers,
    "score": _score,
    "margins": _margins,
    "seeds": _seeds,
    "categories": _categories,
}
