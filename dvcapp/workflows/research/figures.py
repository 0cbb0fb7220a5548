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
from dvcapp.core.traces.charts import FIGURE_SUFFIXES, Chart, SegmentFigure
from dvcapp.core.traces.heatmaps import (
    ALPHA_EXPLANATION,
    AlphaMatrix,
    alpha_matrix,
    colour_scale,
    compare_matrices,
)
from dvcapp.core.traces.segments import comparison_segments
from dvcapp.core.traces.trials import TracedDraft, find_traced_draft
from dvcapp.figures import numbers
from dvcapp.figures.chart import draw_chart
from dvcapp.figures.page import render_figure
from dvcapp.figures.plate import draw_segment_figure
from dvcapp.formats.figure_spec import SEGMENT_PLOT, FigureSpec
from dvcapp.media.stills import read_stills
from dvcapp.store.project import Project
from dvcapp.system.files import write_files_atomically
from dvcapp.workflows.research.comparison import ModelVariant, build_comparison
from dvcapp.workflows.research.plots import build_chart
from dvcapp.workflows.videos import is_missing

_FRAMES = 3
_FRAME_PX = 480
_NARROWEST, _WIDEST = 2, 20  # inches


def write_figure(project: Project, recipe: FigureSpec, warn: Callable[[str], None]) -> None:
    """Write OUT, and beside it .csv, .npz and .recipe.json. None is replaced unless all are."""
    output = recipe.output
    if output.suffix.lower() not in FIGURE_SUFFIXES:
        raise UserError(
            output, "this is no name for a figure", f"End it in {', '.join(FIGURE_SUFFIXES)}."
        )
    if not _NARROWEST <= recipe.width <= _WIDEST:
        raise UserError(
            output,
            f"{recipe.width} inches is no width for it",
            f"Choose from {_NARROWEST} to {_WIDEST}.",
        )
    content: SegmentFigure | Chart
    if recipe.plot == SEGMENT_PLOT:
        content = build_segment_figure(project, recipe, warn)
        picture = render_figure(
            partial(draw_segment_figure, content, recipe.width), output.suffix, warn
        )
    else:
        content = build_chart(
            project.load_split_annotations(recipe.split), recipe.plot, recipe.systems
        )
        recipe = replace(recipe, systems=tuple(content.model_keys))
        if content.omission_warning:
            warn(content.omission_warning)
        picture = render_figure(partial(draw_chart, content, recipe.width), output.suffix, warn)
    table, arrays = numbers.to_csv(content), numbers.to_npz(content)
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
        recipe.path: replace(recipe, numbers_sha256=sha256).to_json().encode(),
    }
    for path in list(files)[1:3]:
        if path.exists() and not recipe.path.exists():
            raise UserError(
                path, "it exists, and belongs to no figure", "Give the figure another name."
            )
    write_files_atomically(files)


def build_segment_figure(
    project: Project, recipe: FigureSpec, warn: Callable[[str], None]
) -> SegmentFigure:
    [work] = project.load_annotations(project.require_video(recipe.video))
    shown = [found for key in recipe.drafts if (found := find_traced_draft(work.runs, key))]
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
    grids = compare_matrices(
        [result.draft for result in shown],
        [
            alpha_matrix(r.draft, title, stale=r.draft.id in recipe.stale)
            for r, title in zip(shown, titles, strict=True)
        ],
    )
    moments = [
        time_series.temporal_alpha_series(project.runs.load_detail(result.draft.id))
        for result in shown
    ]
    values = [v for g in grids if g.trace for v in g.values]
    values += [v for own in moments for strip in own for v in strip.values.tolist()]
    attention, title, patches = _attention(project, recipe, shown, grids)
    seen = shown[recipe.panel if recipe.word is not None else -1].draft
    frames = _frames(work.video, seen.trace.key_frames_us, span, warn)
    for result in (result for result in shown if result.draft.trace.unknown):
        trace = result.draft.trace
        words = ", ".join(trace.tokens[n].strip() for n in trace.unknown)
        notes.append(f"Not in the vocabulary of {result.run.model}: {words}.")
    references = (s.references for s in comparison_segments(work) if s.span.rounded == span.rounded)
    return SegmentFigure(
        f"{work.video.name}, {span}",
        span,
        frames,
        next(references, ()),
        grids,
        moments,
        colour_scale(values, stretched=recipe.stretched, centred=len(shown) > 1),
        colour_scale(grids[-1].values, stretched=recipe.stretched, centred=True),
        attention,
        title,
        patches if frames else None,
        [ALPHA_EXPLANATION, *notes, *dict.fromkeys(f"{result.model_info}." for result in shown)],
    )


def _scored(
    project: Project, recipe: FigureSpec, video: Video, shown: Sequence[TracedDraft]
) -> tuple[list[str], list[str]]:
    """Return each panel's title and, for two models' own captions, how they rank."""
    titles, systems = [r.title for r in shown], [ModelVariant.from_result(r) for r in shown[:2]]
    if len({system.key for system in systems}) > 1 and all(
        r.forced_text is None for r in shown[:2]
    ):
        table = build_comparison(project.load_split_annotations(recipe.split), systems)
        row = table.row_at(video.id, shown[0].draft.span)
        if (
            row
            and row.scores
            and len(table.scored_rows) > 1
            and [r.draft.text for r in row.results] == [r.draft.text for r in shown[:2]]
        ):
            titles[:2] = (
                f"{t}: CIDEr {score:.1f}" for t, score in zip(titles, row.scores, strict=False)
            )
            return titles, [f"{table.rank_text(row)} {table.protocol_text}"]
    return titles, []


def _attention(
    project: Project, recipe: FigureSpec, shown: Sequence[TracedDraft], grids: Sequence[AlphaMatrix]
) -> tuple[list[time_series.TimeSeries], str, NDArray[np.float32] | None]:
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
    detail = project.runs.load_detail(result.draft.id)
    check("attention for word", recipe.word, range(len(grid.words) * bool(detail.attention_maps)))
    check("layer", recipe.layer, grid.layers)
    check("head", recipe.head, range(time_series.head_count(detail)))
    focus = time_series.AttentionSelection(grid.words[recipe.word], recipe.layer, recipe.head)
    title = f"{time_series.describe_selection(focus, detail)}; {result.title}"
    return (
        time_series.attention_series(detail, focus),
        title,
        time_series.patch_attention(detail, focus),
    )


def _frames(
    video: Video, key_frames_us: Sequence[int], span: Span, warn: Callable[[str], None]
) -> list[tuple[int, NDArray[np.uint8]]]:
    if video.path is None or is_missing(video):
        warn(f"{video.name}: its file is missing, so the figure has no frames.")
        return []
    return read_stills(video.path, key_frames_us or span.centres(_FRAMES), _FRAME_PX)
