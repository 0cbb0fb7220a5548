"""Compare the captions of several models on the same segments, and score each with CIDEr."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Self

from dvcapp.core.annotation.records import LayerTrace
from dvcapp.core.annotation.video_annotations import VideoAnnotations
from dvcapp.core.models.model_info import UNTRAINED_SUFFIX, ModelInfo
from dvcapp.core.statistics import mean_with_interval
from dvcapp.core.text import pluralize
from dvcapp.core.time import Span
from dvcapp.core.traces.layers import axis_labels, matching_layers
from dvcapp.core.traces.segments import Segment, comparison_segments
from dvcapp.core.traces.trials import InferenceOptions, TracedDraft, traced_drafts
from dvcapp.scoring.score_table import ScoreTable, scorer_versions
from dvcapp.workflows.models import ModelSelection
from dvcapp.workflows.research.trials import TrialRequest, request_trial


@dataclass(frozen=True)
class ModelVariant:
    """A model together with the beam size and the ablations that it is run with."""

    info: ModelInfo
    options: InferenceOptions

    @classmethod
    def from_result(cls, result: TracedDraft) -> Self:
        return cls(result.model_info, result.options)

    @property
    def title(self) -> str:
        """The model's name, followed by its ablations if it has any."""
        parts = (self.info.name, str(self.options))
        return ", ".join(part for part in parts if part)

    @property
    def key(self) -> str:
        """The text that identifies this variant. Figure recipes store it."""
        beams = self.options.beams if self.options.beams else self.info.beams
        parts = [self.info.key, str(beams), *self.options.off, *self.options.mute]
        other_interventions = str(replace(self.options, off=(), mute=()))
        if other_interventions:
            parts.append(other_interventions)
        return " ".join(parts)

    def matches_any(self, names: Sequence[str]) -> bool:
        """Return whether `names` holds this variant's key, or its model's hash or name."""
        model_name = self.info.name.removesuffix(UNTRAINED_SUFFIX)
        return any(name in names for name in (self.key, self.info.key, model_name))


@dataclass(frozen=True)
class ComparisonRow:
    """One segment, with a caption and a score for each variant in the order of the table."""

    segment: Segment
    results: tuple[TracedDraft, ...]
    scores: tuple[float, ...] = ()  # CIDEr ×100; empty if the segment has no reference

    @property
    def difference(self) -> float | None:
        """The second variant's score minus the first's, or None without two scores."""
        if len(self.scores) < 2:
            return None
        return self.scores[1] - self.scores[0]


@dataclass(frozen=True)
class ComparisonTable:
    """The captions of several model variants on the segments that all of them have captioned."""

    variants: Sequence[ModelVariant] = ()
    rows: Sequence[ComparisonRow] = ()
    pending_count: int = 0  # the segments that some variant has not captioned yet
    omitted_titles: Sequence[str] = ()  # the variants that were run on too few segments to be shown

    @cached_property
    def scored_rows(self) -> list[ComparisonRow]:
        """The rows that have scores, starting with the second variant's greatest gain."""
        rows = [row for row in self.rows if row.scores]
        return sorted(rows, key=_difference_or_zero, reverse=True)

    @property
    def protocol_text(self) -> str:
        """A description of how the scores were computed."""
        segments = pluralize(len(self.scored_rows), "segment")
        videos = pluralize(len({row.segment.video.id for row in self.scored_rows}), "video")
        text = (
            f"CIDEr ×100 of each segment, computed over {segments} of {videos} as one corpus; "
            f"{scorer_versions()}."
        )
        from_drafts = sum(row.segment.from_drafts for row in self.scored_rows)
        if from_drafts:
            text += (
                f" The references of {pluralize(from_drafts, 'segment')} were corrected from "
                "drafts, which favours the model that wrote those drafts."
            )
        return text

    @property
    def summary_text(self) -> str:
        """A comparison of the second variant with the first, or "" if there is none."""
        differences = [row.difference for row in self.scored_rows if row.difference is not None]
        if not differences:
            return ""
        first, second = self.variants[:2]
        mean = mean_with_interval(differences).format(decimals=1)
        wins = sum(difference > 0 for difference in differences)
        losses = sum(difference < 0 for difference in differences)
        ties = len(differences) - wins - losses
        return (
            f"{second.title} minus {first.title}: {mean}, with its 95% confidence interval. "
            f"The score is higher on {pluralize(wins, 'segment')}, lower on {losses:,} and equal "
            f"on {ties:,}."
        )

    def row_at(self, video_id: str, span: Span) -> ComparisonRow | None:
        """Return the row of a video's segment, or None if the table does not have it."""
        rounded = span.rounded
        for row in self.rows:
            if row.segment.video.id == video_id and row.segment.span.rounded == rounded:
                return row
        return None

    def rank_text(self, row: ComparisonRow) -> str:
        """Say where a row ranks by its difference in score, or return "" if it has none."""
        if row.difference is None:
            return ""
        rank = 1 + sum(_difference_or_zero(other) > row.difference for other in self.scored_rows)
        return (
            f"This segment ranks {rank:,} of {len(self.scored_rows):,} by its difference in CIDEr, "
            f"{row.difference:+.1f}."
        )


def score_all_metrics(table: ComparisonTable) -> list[ScoreTable]:
    """Return each variant's BLEU, METEOR, ROUGE-L, CIDEr and R@4 over the scored segments."""
    from dvcapp.scoring.segments import score_segments  # slow to import, as in `_add_scores`

    rows = [row for row in table.rows if row.scores]
    if not rows:
        return []
    indices = range(len(table.variants))
    return score_segments(
        [[row.results[index].draft.text for row in rows] for index in indices],
        references=[row.segment.references for row in rows],
        video_ids=[row.segment.video.id for row in rows],
        cider_by_model=[fmean(row.scores[index] for row in rows) / 100 for index in indices],
    )


def _difference_or_zero(row: ComparisonRow) -> float:
    return 0 if row.difference is None else row.difference


def comparison_requests(
    videos: Sequence[VideoAnnotations], model: ModelSelection, options: InferenceOptions
) -> Iterator[tuple[VideoAnnotations, TrialRequest]]:
    """Yield each video that has segments, with a request to caption all of them."""
    for annotations in videos:
        spans = [segment.span for segment in comparison_segments(annotations)]
        if spans:
            request = request_trial(annotations.video, model, spans, context=spans, options=options)
            yield annotations, request


def build_comparison(
    videos: Sequence[VideoAnnotations], variants: Sequence[ModelVariant]
) -> ComparisonTable:
    """Collect and score the stored captions of the variants. No model is run."""
    rows = []
    pending_count = 0
    for annotations in videos:
        segments = comparison_segments(annotations)
        context = [segment.span for segment in segments]
        for segment, stored in _results_by_segment(annotations, segments):
            if len(variants) > 1:
                # A recurrent model's caption depends on the segments before it, so models that are
                # compared must have seen the same ones. A model that is shown alone need not have.
                stored = [result for result in stored if result.matches_span(segment.span, context)]
            matches = [_find_result(stored, variant) for variant in variants]
            results = tuple(result for result in matches if result is not None)
            if len(results) == len(variants):
                rows.append(ComparisonRow(segment, results))
            else:
                pending_count += 1
    return ComparisonTable(variants, _add_scores(rows, len(variants)), pending_count)


def _find_result(results: Sequence[TracedDraft], variant: ModelVariant) -> TracedDraft | None:
    for result in results:
        if result.matches_model(variant.info, variant.options, None):
            return result
    return None


def _add_scores(rows: Sequence[ComparisonRow], variant_count: int) -> list[ComparisonRow]:
    """Score the rows that have references. Together they form the corpus for CIDEr's weights."""
    # The scorers are slow to import, and the window imports this module at start-up.
    from dvcapp.scoring.metrics import cider_per_caption

    indices = [index for index, row in enumerate(rows) if row.segment.references]
    references = [rows[index].segment.references for index in indices]
    scores_by_variant = []
    for variant_index in range(variant_count):
        captions = [rows[index].results[variant_index].draft.text for index in indices]
        scores_by_variant.append(cider_per_caption(captions, references))

    scored_rows = list(rows)
    for position, index in enumerate(indices):
        scores = tuple(100 * variant_scores[position] for variant_scores in scores_by_variant)
        scored_rows[index] = replace(rows[index], scores=scores)
    return scored_rows


def compare_stored_variants(
    videos: Sequence[VideoAnnotations], names: Sequence[str] = ()
) -> ComparisonTable:
    """Compare all the variants that have stored captions, or those that match `names`.

    The table holds only the segments that all of its variants have captioned. So a variant is left
    out unless it has captioned more than half as many segments as the one with the most.
    """
    variant_by_key: dict[str, ModelVariant] = {}
    segment_counts: Counter[str] = Counter()
    for annotations in videos:
        for _, stored in _results_by_segment(annotations, comparison_segments(annotations)):
            keys = set()
            for result in stored:
                # Forced captions and suggestions do not match even their own variant.
                if result.matches_model(result.model_info, result.options, None):
                    variant = ModelVariant.from_result(result)
                    variant_by_key[variant.key] = variant
                    keys.add(variant.key)
            segment_counts.update(keys)

    candidates = sorted(variant_by_key.values(), key=lambda variant: (variant.title, variant.key))
    if names:
        candidates = [variant for variant in candidates if variant.matches_any(names)]
    highest_count = max((segment_counts[variant.key] for variant in candidates), default=0)
    included = []
    omitted_titles = []
    for variant in candidates:
        if segment_counts[variant.key] > highest_count / 2:
            included.append(variant)
        else:
            omitted_titles.append(variant.title)
    return replace(build_comparison(videos, included), omitted_titles=omitted_titles)


def _results_by_segment(
    annotations: VideoAnnotations, segments: Sequence[Segment]
) -> list[tuple[Segment, list[TracedDraft]]]:
    """Pair each segment with all the stored captions of its span, newest first."""
    by_span: dict[Span, list[TracedDraft]] = {segment.span.rounded: [] for segment in segments}
    for result in traced_drafts(annotations.runs):
        span = result.draft.span.rounded
        if span in by_span:
            by_span[span].append(result)
    return [(segment, by_span[segment.span.rounded]) for segment in segments]


def mean_alpha(result: TracedDraft, layer_name: str | None = None) -> float | None:
    """Return a caption's α averaged over its tokens, in one layer or all, or None without α."""
    values = [alpha for _, layer in named_layers(result, layer_name) for alpha in layer.alpha]
    return fmean(values) if values else None


def named_layers(
    result: TracedDraft, layer_name: str | None = None
) -> list[tuple[str, LayerTrace]]:
    """Return a caption's layers with their labels on an axis: all, or those that fit a name."""
    layers = result.draft.trace.layers
    names = [layer.name for layer in layers]
    wanted = names if layer_name is None else matching_layers(layer_name, names)
    labelled = zip(axis_labels(names), layers, strict=True)
    return [(label, layer) for label, layer in labelled if layer.name in wanted]
