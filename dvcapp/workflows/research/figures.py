"""From a recipe to a figure, its numbers, and the recipe beside them."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from dvcapp.core.annotation.records import Video
from dvcapp.core.errors import UserError
from dvcapp.core.time import Span
from dvcapp.core.traces import time_series
from dvcapp.core.traces.charts import SUFFIXES, Chart, Plate
from dvcapp.core.traces.heatmaps import MEANING, Grid, compared, grid_of, scale_of
from dvcapp.core.traces.segments import segments_of
from dvcapp.core.traces.trials import Result, result_of
from dvcapp.figures import numbers
from dvcapp.figures.chart import draw_chart
from dvcapp.figures.page import printed
from dvcapp.figures.plate import draw_plate
from dvcapp.formats.figure_spec import SEGMENT, Recipe
from dvcapp.media.stills import stills
from dvcapp.store.project import Project
from dvcapp.system.files import write_all
from dvcapp.workflows.research.comparison import System, table_of
from dvcapp.workflows.research.plots import chart_of
from dvcapp.workflows.videos import is_lost

_FRAMES = 3
_FRAME_PX = 480
_NARROWEST, _WIDEST = 2, 20  # inches


def write_figure(project: Project, recipe: Recipe, warn: Callable[[str], None]) -> None:
    """Write OUT, and beside it .csv, .npz and .recipe.json. None is replaced unless all are."""
    output = recipe.output
    if output.suffix.lower() not in SUFFIXES:
        raise UserError(output, "this is no name for a figure", f"End it in {', '.join(SUFFIXES)}.")
    if not _NARROWEST <= recipe.width <= _WIDEST:
        raise UserError(
            output,
            f"{recipe.width} inches is no width for it",
            f"Choose from {_NARROWEST} to {_WIDEST}.",
        )
    content: Plate | Chart
    if recipe.plot == SEGMENT:
        content = plate_of(project, recipe, warn)
        picture = printed(partial(draw_plate, content, recipe.width), output.suffix, warn)
    else:
        content = chart_of(project.works_in(recipe.split), recipe.plot, recipe.systems)
        recipe = replace(recipe, systems=tuple(content.systems))
        if content.left_out:
            warn(content.left_out)
        picture = printed(partial(draw_chart, content, recipe.width), output.suffix, warn)
    table, arrays = numbers.as_csv(content), numbers.as_npz(content)
    sha256 = hashlib.sha256(table).hexdigest()
    if recipe.numbers_sha256 not in ("", sha256):
        warn(
            "The numbers differ from those that this recipe last drew: it or the project has "
            "changed."
        )
    files = {
        output: picture,
        output.with_suffix(".csv"): table,
        output.with_suffix(".npz"): arrays,
        recipe.path: replace(recipe, numbers_sha256=sha256).text().encode(),
    }
    for path in list(files)[1:3]:
        if path.exists() and not recipe.path.exists():
            raise UserError(
                path, "it exists, and belongs to no figure", "Give the figure another name."
            )
    write_all(files)


def plate_of(project: Project, recipe: Recipe, warn: Callable[[str], None]) -> Plate:
    [work] = project.works(project.video(recipe.video))
    shown = [found for key in recipe.drafts if (found := result_of(work.runs, key))]
    if len(shown) < max(len(recipe.drafts), 1):
        cause = f'"{recipe.video}" lacks a draft that the recipe names'
        raise UserError(project.path, cause, "Use the project that the figure was made from.")
    for result in (result for result in shown if not result.draft.trace.tokens):
        raise UserError(
            result.run.model,
            "its drafts were imported, and have no α",
            "Name a model with --model.",
        )
    span, (titles, notes) = shown[-1].draft.span, _scored(project, recipe, work.video, shown)
    grids = compared(
        [result.draft for result in shown],
        [
            grid_of(r.draft, title, stale=r.draft.id in recipe.stale)
            for r, title in zip(shown, titles, strict=True)
        ],
    )
    moments = [time_series.moments_of(project.runs.detail(result.draft.id)) for result in shown]
    values = [v for g in grids if g.trace for v in g.values]
    values += [v for own in moments for strip in own for v in strip.values.tolist()]
    attention, title, patches = _attention(project, recipe, shown, grids)
    seen = shown[recipe.panel if recipe.word is not None else -1].draft
    frames = _frames(work.video, seen.trace.key_frames_us, span, warn)
    for result in (result for result in shown if result.draft.trace.unknown):
        trace = result.draft.trace
        words = ", ".join(trace.tokens[n].strip() for n in trace.unknown)
        notes.append(f"Not in the vocabulary of {result.run.model}: {words}.")
    references = (s.references for s in segments_of(work) if s.span.rounded == span.rounded)
    return Plate(
        f"{work.video.name}, {span}",
        span,
        frames,
        next(references, ()),
        grids,
        moments,
        scale_of(values, stretched=recipe.stretched, centred=len(shown) > 1),
        scale_of(grids[-1].values, stretched=recipe.stretched, centred=True),
        attention,
        title,
        patches if frames else None,
        [MEANING, *notes, *dict.fromkeys(f"{result.card}." for result in shown)],
    )


def _scored(
    project: Project, recipe: Recipe, video: Video, shown: Sequence[Result]
) -> tuple[list[str], list[str]]:
    """Return each panel's title and, for two models' own captions, how they rank."""
    titles, systems = [r.title for r in shown], [System.of(r) for r in shown[:2]]
    if len({system.key for system in systems}) > 1 and all(r.forced is None for r in shown[:2]):
        table = table_of(project.works_in(recipe.split), systems)
        row = table.row_at(video.id, shown[0].draft.span)
        if (
            row
            and row.scores
            and len(table.scored) > 1
            and [r.draft.text for r in row.results] == [r.draft.text for r in shown[:2]]
        ):
            titles[:2] = (
                f"{t}: CIDEr {score:.1f}" for t, score in zip(titles, row.scores, strict=False)
            )
            return titles, [f"{table.rank(row)} {table.protocol}"]
    return titles, []


def _attention(
    project: Project, recipe: Recipe, shown: Sequence[Result], grids: Sequence[Grid]
) -> tuple[list[time_series.Strip], str, NDArray[np.float32] | None]:
    if recipe.word is None:
        return [], "", None

    def check(what: str, chosen: object, offered: Sequence[object]) -> None:
        if chosen is not None and chosen not in offered:
            remedy = (
                f"Choose among: {', '.join(map(str, offered))}" if offered else "Trace it again."
            )
            raise UserError(recipe.video, f"its trace has no {what} {chosen}", remedy)

    check("panel", recipe.panel, range(len(shown)))
    result, grid = shown[recipe.panel], grids[recipe.panel]
    detail = project.runs.detail(result.draft.id)
    check("attention for word", recipe.word, range(len(grid.words) * bool(detail.looks)))
    check("layer", recipe.layer, grid.layers)
    check("head", recipe.head, range(time_series.heads_of(detail)))
    focus = time_series.Focus(grid.words[recipe.word], recipe.layer, recipe.head)
    title = f"{time_series.described(focus, detail)}; {result.title}"
    return time_series.attention_of(detail, focus), title, time_series.patches_of(detail, focus)


def _frames(
    video: Video, key_frames_us: Sequence[int], span: Span, warn: Callable[[str], None]
) -> list[tuple[int, NDArray[np.uint8]]]:
    if video.path is None or is_lost(video):
        warn(f"{video.name}: its file is missing, so the figure has no frames.")
        return []
    return stills(video.path, key_frames_us or span.centres(_FRAMES), _FRAME_PX)
