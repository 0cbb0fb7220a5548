"""Build a figure from its `FigureSpec`, and write it together with its data and its recipe."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from dvcapp.core.annotation.records import Caption, Video
from dvcapp.core.annotation.video_annotations import VideoAnnotations
from dvcapp.core.errors import UserError
from dvcapp.core.time import Span
from dvcapp.core.traces import time_series
from dvcapp.core.traces.attention import MEAN_OF_LAYERS
from dvcapp.core.traces.charts import FIGURE_SUFFIXES, Chart, SegmentFigure
from dvcapp.core.traces.heatmaps import (
    AlphaMatrix,
    alpha_explanation,
    alpha_matrix,
    colour_scale,
    compare_matrices,
    explain_rows,
)
from dvcapp.core.traces.layers import matching_layers
from dvcapp.core.traces.segments import comparison_segments
from dvcapp.core.traces.strip import StripRow, VideoStrip
from dvcapp.core.traces.trials import TracedDraft, find_traced_draft
from dvcapp.figures import tables
from dvcapp.figures.chart import draw_chart
from dvcapp.figures.page import render_figure
from dvcapp.figures.segment import draw_segment_figure
from dvcapp.figures.strip import draw_strip
from dvcapp.formats.figure_spec import SEGMENT_PLOT, VIDEO_PLOT, FigureSpec
from dvcapp.media.stills import read_stills
from dvcapp.store.project import Project
from dvcapp.system.files import write_files_atomically
from dvcapp.workflows.research.comparison import ModelVariant, build_comparison
from dvcapp.workflows.research.plots import build_chart
from dvcapp.workflows.research.trials import check_tracing
from dvcapp.workflows.videos import is_missing

_DEFAULT_FRAME_COUNT = 3  # for a model that has no key frames
_STRIP_FRAMES_PER_INCH = 1.2
_FRAME_SIZE_PX = 480
_MIN_WIDTH_INCHES = 2
_MAX_WIDTH_INCHES = 20


@dataclass(frozen=True, eq=False)
class _WordAttention:
    """The attention of the word that a figure highlights. It is empty if no word is chosen."""

    title: str = ""
    series: Sequence[time_series.TimeSeries] = ()
    patches: NDArray[np.float32] | None = None  # [frames, rows, columns]


def write_figure(project: Project, spec: FigureSpec, warn: Callable[[str], None]) -> None:
    """Write the figure to `spec.output`, and NAME.csv, NAME.npz and NAME.recipe.json beside it.

    Either all four files are replaced, or none is.
    """
    _check_spec(spec)
    content: SegmentFigure | VideoStrip | Chart
    if spec.plot == SEGMENT_PLOT:
        content = build_segment_figure(project, spec, warn)
        draw = partial(draw_segment_figure, content, spec.width)
    elif spec.plot == VIDEO_PLOT:
        content = _build_strip(project, spec, warn)
        draw = partial(draw_strip, content, spec.width)
    else:
        videos = project.load_split_annotations(spec.split)
        content = build_chart(videos, spec.plot, spec.systems, spec.layer)
        spec = replace(spec, systems=tuple(content.model_keys))
        if content.omission_warning:
            warn(content.omission_warning)
        draw = partial(draw_chart, content, spec.width)
    image = render_figure(draw, spec.output.suffix, warn)

    csv_bytes = tables.to_csv(content)
    csv_sha256 = hashlib.sha256(csv_bytes).hexdigest()
    if spec.numbers_sha256 and spec.numbers_sha256 != csv_sha256:
        warn(
            "The numbers differ from those that were last drawn from this recipe, because the "
            "recipe or the project has changed."
        )
    spec = replace(spec, numbers_sha256=csv_sha256)

    data_files = {
        spec.output.with_suffix(".csv"): csv_bytes,
        spec.output.with_suffix(".npz"): tables.to_npz(content),
    }
    for path in data_files:
        # Without a recipe beside it, a file of this name is the user's own.
        if path.exists() and not spec.path.exists():
            cause = "it exists, and is not part of an earlier figure"
            raise UserError(path, cause, "Give the figure another name.")
    write_files_atomically({spec.output: image, **data_files, spec.path: spec.to_json().encode()})


def _check_spec(spec: FigureSpec) -> None:
    if spec.output.suffix.lower() not in FIGURE_SUFFIXES:
        remedy = f"Choose a name that ends in one of {', '.join(FIGURE_SUFFIXES)}."
        raise UserError(spec.output, "a figure cannot be saved as this type of file", remedy)
    if not _MIN_WIDTH_INCHES <= spec.width <= _MAX_WIDTH_INCHES:
        remedy = f"Choose a width from {_MIN_WIDTH_INCHES} to {_MAX_WIDTH_INCHES} inches."
        raise UserError(spec.output, f"a figure cannot be {spec.width} inches wide", remedy)


def build_segment_figure(
    project: Project, spec: FigureSpec, warn: Callable[[str], None]
) -> SegmentFigure:
    """Collect what the figure of one segment shows. It has a panel for each draft in `spec`."""
    [annotations] = project.load_annotations(project.require_video(spec.video))
    results = _find_results(project, annotations, spec)
    _check_traced(results)
    span = results[-1].draft.span

    titles, ranking_notes = _titles_and_ranking(project, spec, annotations.video, results)
    details = [project.runs.load_detail(result.draft.id) for result in results]
    caption_matrices = [
        alpha_matrix(result.draft, title, stale=result.draft.id in spec.stale, detail=detail)
        for result, title, detail in zip(results, titles, details, strict=True)
    ]
    matrices = compare_matrices([result.draft for result in results], caption_matrices)
    temporal_alpha = [time_series.temporal_alpha_series(detail) for detail in details]
    # All panels share one colour scale, except for a difference, which comes last.
    alpha_values = [value for matrix in caption_matrices for value in matrix.values]
    for all_series in temporal_alpha:
        for series in all_series:
            alpha_values.extend(series.values.tolist())

    attention = _word_attention(project, spec, results, matrices)
    # Patch attention is drawn over the key frames of the model that it belongs to.
    frame_source = results[-1] if spec.word is None else results[spec.panel]
    frames = _read_frames(annotations.video, frame_source.draft.trace.key_frames_us, span, warn)

    model_notes = dict.fromkeys(f"{result.model_info}." for result in results)
    notes = [*ranking_notes, *_vocabulary_notes(results), *model_notes]
    has_drops = any(matrix.drops for matrix in matrices)
    explanations = explain_rows(matrices) if has_drops else [alpha_explanation(matrices)]
    return SegmentFigure(
        title=f"{annotations.video.name}, {span}",
        span=span,
        frames=frames,
        references=_references_at(annotations, span),
        matrices=matrices,
        temporal_alpha=temporal_alpha,
        scale=colour_scale(alpha_values, stretched=spec.stretched, centred=len(results) > 1),
        difference_scale=colour_scale(matrices[-1].values, stretched=spec.stretched, centred=True),
        attention=attention.series,
        attention_title=attention.title,
        patches=attention.patches if frames else None,
        notes=[*explanations, *notes],
    )


def _build_strip(project: Project, spec: FigureSpec, warn: Callable[[str], None]) -> VideoStrip:
    """Collect a whole video's labels, by annotator, and the drafts in `spec`, by model."""
    [annotations] = project.load_annotations(project.require_video(spec.video))
    results = _find_results(project, annotations, spec)
    captions_by_title = defaultdict(list)
    for annotator in annotations.label_authors:
        for event in annotations.labels(annotator):
            if event.is_caption_label:
                captions_by_title[f"Reference ({annotator})"].append(
                    Caption(event.span, event.text)
                )
    for result in results:
        captions_by_title[result.title].append(Caption(result.draft.span, result.draft.text))
    rows = [
        StripRow(title, sorted(captions, key=lambda caption: caption.span))
        for title, captions in captions_by_title.items()
    ]

    video = annotations.video
    last_end_us = max(caption.span.end_us for row in rows for caption in row.captions)
    whole = Span(0, video.duration_us or last_end_us)
    frame_count = round(_STRIP_FRAMES_PER_INCH * spec.width)
    return VideoStrip(
        title=video.name,
        duration_us=whole.end_us,
        frames=_read_frames(video, whole.centres(frame_count), whole, warn),
        rows=rows,
        notes=list(dict.fromkeys(f"{result.model_info}." for result in results)),
    )


def _find_results(
    project: Project, annotations: VideoAnnotations, spec: FigureSpec
) -> list[TracedDraft]:
    """Return the drafts that `spec` names. Raises `UserError` if one is missing."""
    matches = [find_traced_draft(annotations.runs, draft_id) for draft_id in spec.drafts]
    results = [result for result in matches if result is not None]
    if not results or len(results) < len(matches):
        cause = f'"{spec.video}" lacks a draft that the recipe names'
        raise UserError(project.path, cause, "Use the project that the figure was made from.")
    return results


def _check_traced(results: Sequence[TracedDraft]) -> None:
    for result in results:
        check_tracing(result.model_info)
        if not result.draft.trace.tokens:
            cause = "its drafts were imported, and have no α"
            raise UserError(result.run.model, cause, "Name a model with --model.")


def _titles_and_ranking(
    project: Project, spec: FigureSpec, video: Video, results: Sequence[TracedDraft]
) -> tuple[list[str], list[str]]:
    """Return the title of each panel, and any notes on how the segment ranks.

    If the first two panels show the captions of two model variants, their titles get the CIDEr
    scores. The note then shows whether the segment is typical or was picked from one extreme.
    """
    titles = [result.title for result in results]
    pair = results[:2]
    variants = [ModelVariant.from_result(result) for result in pair]
    has_two_variants = len({variant.key for variant in variants}) == 2
    if not has_two_variants or any(result.forced_text is not None for result in pair):
        return titles, []

    table = build_comparison(project.load_split_annotations(spec.split), variants)
    row = table.row_at(video.id, pair[0].draft.span)
    if row is None or not row.scores or len(table.scored_rows) < 2:
        return titles, []
    scored_captions = [result.draft.text for result in row.results]
    if scored_captions != [result.draft.text for result in pair]:
        return titles, []

    for index, score in enumerate(row.scores):
        titles[index] += f": CIDEr {score:.1f}"
    return titles, [f"{table.rank_text(row)} {table.protocol_text}"]


def _word_attention(
    project: Project,
    spec: FigureSpec,
    results: Sequence[TracedDraft],
    matrices: Sequence[AlphaMatrix],
) -> _WordAttention:
    if spec.word is None:
        return _WordAttention()
    _check_available(spec, "panel", spec.panel, range(len(results)))
    result = results[spec.panel]
    matrix = matrices[spec.panel]
    detail = project.runs.load_detail(result.draft.id)
    word_count = len(matrix.words) if detail.attention_maps else 0
    _check_available(spec, "attention for word", spec.word, range(word_count))
    word = matrix.words[spec.word]
    spec = _with_full_layer_name(spec, matrix.layers)
    _check_available(spec, "layer", spec.layer, matrix.layers)
    layers_with_maps = [attention.layer for attention in detail.attention_maps]
    if spec.layer not in (None, *layers_with_maps):
        if MEAN_OF_LAYERS in layers_with_maps:
            cause = "only the mean attention of all layers was stored with this caption"
            remedy = "Leave out --layer, or trace the caption again by giving it to --text."
            raise UserError(spec.output, cause, remedy)
        if matrix.is_measured:
            _check_available(spec, "attention in layer", spec.layer, layers_with_maps)
    _check_available(spec, "head", spec.head, range(time_series.head_count(detail)))

    selection = time_series.AttentionSelection(word, spec.layer, spec.head)
    return _WordAttention(
        title=f"{time_series.describe_selection(selection, detail)}; {result.title}",
        series=time_series.attention_series(detail, selection),
        patches=time_series.patch_attention(detail, selection),
    )


def _with_full_layer_name(spec: FigureSpec, names: Sequence[str]) -> FigureSpec:
    found = [] if spec.layer is None else matching_layers(spec.layer, names)
    if len(found) > 1:
        cause = f'"{spec.layer}" fits several layers of its trace'
        raise UserError(spec.video, cause, f"Choose among: {', '.join(found)}")
    return replace(spec, layer=found[0]) if found else spec


def _check_available(
    spec: FigureSpec, description: str, chosen: object, available: Sequence[object]
) -> None:
    """Raise `UserError` if `spec` chooses a part of a trace that does not exist."""
    if chosen is None or chosen in available:
        return
    remedy = f"Choose among: {', '.join(map(str, available))}" if available else "Trace it again."
    raise UserError(spec.video, f"its trace has no {description} {chosen}", remedy)


def _read_frames(
    video: Video, key_frames_us: Sequence[int], span: Span, warn: Callable[[str], None]
) -> list[tuple[int, NDArray[np.uint8]]]:
    """Return the model's key frames, or evenly spaced frames if it has none, with their times."""
    if video.path is None or is_missing(video):
        warn(f"{video.name}: its file is missing, so the figure has no frames.")
        return []
    times_us = key_frames_us if key_frames_us else span.centres(_DEFAULT_FRAME_COUNT)
    return read_stills(video.path, times_us, _FRAME_SIZE_PX)


def _references_at(annotations: VideoAnnotations, span: Span) -> tuple[str, ...]:
    for segment in comparison_segments(annotations):
        if segment.span.rounded == span.rounded:
            return segment.references
    return ()


def _vocabulary_notes(results: Sequence[TracedDraft]) -> list[str]:
    notes = []
    for result in results:
        trace = result.draft.trace
        if trace.unknown:
            words = ", ".join(trace.tokens[index].strip() for index in trace.unknown)
            notes.append(f"These words are not in the vocabulary of {result.run.model}: {words}.")
    return notes
