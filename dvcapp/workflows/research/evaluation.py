"""Score predicted captions against references, with one of the standard protocols."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from dvcapp.core.annotation.records import Caption, EventStatus, normalize_whitespace
from dvcapp.core.dataset import name_variants
from dvcapp.core.errors import UserError
from dvcapp.core.splits import contains_split
from dvcapp.core.statistics import IntervalEstimate, mean_with_interval
from dvcapp.core.time import Span
from dvcapp.scoring import java
from dvcapp.scoring.clips import clips_score_table
from dvcapp.scoring.dense import MAX_PROPOSALS, score_dense
from dvcapp.scoring.paragraphs import score_paragraphs
from dvcapp.scoring.proposals import IOU_THRESHOLDS
from dvcapp.scoring.score_table import ScoreTable, scorer_versions
from dvcapp.scoring.soda import score_soda
from dvcapp.workflows.research.evaluation_inputs import (
    CaptionSet,
    References,
    read_predictions,
    read_video_ids,
)

PROTOCOLS = ("dense", "soda", "paragraph", "clips")
_TIMED_PROTOCOLS = ("dense", "soda")
_CATEGORY_METRICS = ("Bleu_4", "METEOR", "ROUGE_L", "CIDEr", "SODA_c", "Precision", "Recall", "R@4")
_UNSCALED_METRIC = "Words"  # It is a count. All the other metrics are printed ×100.
_NO_CATEGORY = "(none)"


@dataclass(frozen=True)
class EvaluationOptions:
    """The protocol to score with, and the captions and videos to include."""

    protocol: str = "dense"
    thresholds: tuple[float, ...] = IOU_THRESHOLDS
    max_proposals: int = MAX_PROPOSALS
    model: str | None = None  # whose drafts to score, if the predictions are a project
    annotators: tuple[str, ...] = ()  # whose events to use, if the references are a project
    split: str | None = None
    available: Path | None = None  # a folder of the videos to score, or a file that names them
    only_predicted: bool = False
    file_order: bool = False  # whether a paragraph's sentences keep the order of their file


@dataclass(frozen=True)
class Evaluation:
    """The scores of one evaluation, with the warnings that should be shown beside them."""

    options: EvaluationOptions
    score_table: ScoreTable
    categories: Mapping[str, str]  # by video name
    warnings: list[str] = field(default_factory=list)

    @property
    def scorer(self) -> str:
        """The versions of the code that computed the scores."""
        return scorer_versions()

    @property
    def title(self) -> str:
        """One line with the protocol, the number of videos and the scorer."""
        protocol = self.options.protocol
        if protocol == "dense":
            thresholds = ", ".join(f"{threshold:g}" for threshold in self.options.thresholds)
            protocol += f", tIoU {thresholds}, at most {self.options.max_proposals:,} proposals"
        return f"Protocol {protocol}; videos: {len(self.score_table.by_video):,}; {self.scorer}"

    def by_category(self) -> dict[str, dict[str, IntervalEstimate]]:
        """Return each category's mean of each metric that has a score for every video."""
        scores: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for video_name, video_scores in self.score_table.by_video.items():
            category = self.categories.get(video_name, _NO_CATEGORY)
            for metric, score in video_scores.items():
                scores[category][metric].append(score)
        return {
            category: {
                metric: mean_with_interval(values) for metric, values in scores[category].items()
            }
            for category in sorted(scores)
        }

    def score_rows(self) -> list[list[str]]:
        """Return a header and a row for each metric, with a column for each tIoU threshold."""
        table = self.score_table
        columns = {"Mean" if table.by_threshold else "Value": table.scores}
        if len(table.by_threshold) > 1:
            for threshold, scores in table.by_threshold.items():
                columns[f"tIoU {threshold:g}"] = scores
        return side_by_side_rows(list(columns.items()))

    def category_rows(self) -> list[list[str]]:
        """Return a header and a row for each category, with the means of the main metrics ×100."""
        by_category = self.by_category()
        computed = {metric for means in by_category.values() for metric in means}
        metrics = [metric for metric in _CATEGORY_METRICS if metric in computed]
        rows = [["Category", "Videos", *metrics]]
        for category, means in by_category.items():
            video_count = max(mean.count for mean in means.values())
            cells = [
                means[metric].format(scale=100, decimals=1) if metric in means else "–"
                for metric in metrics
            ]
            rows.append([category, f"{video_count:,}", *cells])
        return rows


def side_by_side_rows(columns: Sequence[tuple[str, Mapping[str, float]]]) -> list[list[str]]:
    """Return a header and a row for each metric, from the title and the scores of each column."""
    rows = [["Score", *(title for title, _ in columns)]]
    _, first_scores = columns[0]
    for metric in first_scores:
        scale = 1 if metric == _UNSCALED_METRIC else 100
        rows.append([metric, *(f"{scores[metric] * scale:.2f}" for _, scores in columns)])
    return rows


def evaluate(
    predictions_path: Path, reference_paths: Sequence[Path], options: EvaluationOptions
) -> Evaluation:
    """Read predictions and references from files or projects, and score them.

    Raises `UserError` if there is nothing to score, or if any part of a file is unreadable.
    """
    references = References.read(reference_paths, options.annotators)
    return evaluate_against(predictions_path, references, options)


def evaluate_against(
    predictions_path: Path, all_references: References, options: EvaluationOptions
) -> Evaluation:
    """Do what `evaluate` does, with references that are read once for several predictions."""
    warnings: list[str] = []
    predictions = read_predictions(predictions_path, options.model, warnings.append)
    references = all_references.sets
    warnings.extend(all_references.warnings)
    reference_names = {name for reference in references for name in reference.videos}
    predictions = _match_video_names(predictions, reference_names)

    selected = _select_videos(predictions, references, options, all_references.first_path)
    if selected.isdisjoint(predictions.videos):
        cause = f"none of its videos is among the {len(selected):,} of the references"
        raise UserError(predictions_path, cause, "Check that both use the same video ids.")
    if options.protocol in _TIMED_PROTOCOLS:
        _require_times([predictions], predictions_path)
        _require_times(references, all_references.first_path)
    references = [reference.restricted_to(selected) for reference in references]

    warnings.extend(_coverage_warnings(predictions, selected, reference_names, options.protocol))
    bias_warning = _draft_bias_warning(predictions, references)
    if bias_warning is not None:
        warnings.append(bias_warning)

    table = _score(predictions, references, options, predictions_path)
    if table.missing:
        warnings.append(
            f"Java is missing, so these were not computed: {', '.join(table.missing)}. "
            f"{java.INSTALL_HINT}"
        )
    categories = {
        name: video.category
        for caption_set in (predictions, *references)
        for name, video in caption_set.videos.items()
        if video.category
    }
    return Evaluation(options, table, categories, warnings)


def _match_video_names(predictions: CaptionSet, reference_names: set[str]) -> CaptionSet:
    """Rename predicted videos whose ids differ from the references' only by ActivityNet's "v_"."""
    unmatched = reference_names - predictions.videos.keys()
    videos = {}
    for name, video in predictions.videos.items():
        matches = [variant for variant in name_variants(name) if variant in unmatched]
        if name not in reference_names and matches:
            videos[matches[0]] = video
        else:
            videos[name] = video
    return replace(predictions, videos=videos)


def _select_videos(
    predictions: CaptionSet,
    references: Sequence[CaptionSet],
    options: EvaluationOptions,
    references_path: Path,
) -> set[str]:
    """Return the names of the reference videos that pass the filters in `options`."""
    selected = {
        name
        for reference in references
        for name, video in reference.videos.items()
        if options.split is None or contains_split(options.split, video.splits)
    }
    if options.split is not None and not selected:
        cause = f'it has no video in the split "{options.split}"'
        raise UserError(references_path, cause, "Check the name of the split.")
    if options.available is not None:
        available = read_video_ids(options.available)
        selected &= {variant for name in available for variant in name_variants(name)}
    if options.only_predicted:
        selected &= predictions.videos.keys()
    return selected


def _require_times(caption_sets: Sequence[CaptionSet], path: Path) -> None:
    if not all(caption_set.has_times for caption_set in caption_sets):
        remedy = "Use --protocol paragraph or --protocol clips."
        raise UserError(path, "it has captions without times", remedy)


def _coverage_warnings(
    predictions: CaptionSet, selected: set[str], reference_names: set[str], protocol: str
) -> list[str]:
    """Return warnings about the videos that only the predictions or only the references have."""
    warnings = []
    unpredicted = len(selected - predictions.videos.keys())
    if unpredicted:
        if protocol == "soda":
            consequence = "SODA skips them."
        else:
            consequence = (
                "They count as empty predictions. "
                "Use --available or --only-predicted to leave them out."
            )
        warnings.append(
            f"Reference videos that have no predictions: {unpredicted:,}. {consequence}"
        )
    unreferenced = len(predictions.videos.keys() - reference_names)
    if unreferenced:
        warnings.append(
            f"Predicted videos that have no references, and were ignored: {unreferenced:,}."
        )
    return warnings


def _draft_bias_warning(predictions: CaptionSet, references: Sequence[CaptionSet]) -> str | None:
    """Return a warning if the references seem to be corrections of these very predictions."""
    predicted_keys = {
        _caption_key(name, caption)
        for name, video in predictions.videos.items()
        for caption in video.captions
    }
    total = 0
    identical = 0
    reviewed = 0
    for reference in references:
        for name, video in reference.videos.items():
            for caption in video.captions:
                total += 1
                if _caption_key(name, caption) in predicted_keys:
                    identical += 1
                if caption.status in (EventStatus.ACCEPTED, EventStatus.EDITED):
                    reviewed += 1

    # Projects record which model wrote each draft. Annotation files do not.
    reference_models = {model for reference in references for model in reference.models}
    shared_models = predictions.models & reference_models
    models_are_unknown = not predictions.models or not reference_models
    may_share_drafts = reviewed > 0 and (bool(shared_models) or models_are_unknown)
    all_have_times = all(caption_set.has_times for caption_set in (predictions, *references))
    has_copies = identical > 0 and all_have_times
    if not may_share_drafts and not has_copies:
        return None

    if shared_models:
        origin = f"were corrected from the drafts of {', '.join(sorted(shared_models))}"
    else:
        origin = "may have been corrected from these drafts"
    return (
        f"The references {origin}, which inflates the scores: {reviewed:,} of {total:,} are marked "
        f"as reviewed drafts, and {identical:,} equal a prediction."
    )


def _caption_key(video_name: str, caption: Caption) -> tuple[str, Span, str]:
    return video_name, caption.span.rounded, normalize_whitespace(caption.text)


def _score(
    predictions: CaptionSet,
    references: Sequence[CaptionSet],
    options: EvaluationOptions,
    predictions_path: Path,
) -> ScoreTable:
    if options.protocol == "dense":
        return score_dense(
            predictions.captions_by_video(),
            [reference.captions_by_video() for reference in references],
            options.thresholds,
            options.max_proposals,
            with_java=java.is_available(),
        )
    if options.protocol == "soda":
        return _score_soda(predictions, references, options.max_proposals)
    if options.protocol == "paragraph":
        return _score_paragraphs(predictions, references, file_order=options.file_order)
    return _score_clips(predictions, references, predictions_path)


def _score_soda(
    predictions: CaptionSet, references: Sequence[CaptionSet], max_proposals: int
) -> ScoreTable:
    if not java.is_available():
        raise UserError("SODA_c", "it is built on METEOR, and Java is missing", java.INSTALL_HINT)
    proposals = {name: video.captions[:max_proposals] for name, video in predictions.videos.items()}
    return score_soda(proposals, [reference.captions_by_video() for reference in references])


def _score_paragraphs(
    predictions: CaptionSet, references: Sequence[CaptionSet], *, file_order: bool
) -> ScoreTable:
    sentences_by_video = {}
    for name, video in predictions.videos.items():
        captions = video.captions if file_order else video.sorted_captions
        sentences = [caption.text for caption in captions]
        if not predictions.has_times:
            # The paragraph came as one text. The repetition metric needs its sentences.
            sentences = [part for text in sentences for part in re.split(r"(?<=\.)\s+", text)]
        sentences_by_video[name] = sentences
    paragraphs = _reference_texts(references, join_events=True)
    return score_paragraphs(sentences_by_video, paragraphs, with_java=java.is_available())


def _score_clips(
    predictions: CaptionSet, references: Sequence[CaptionSet], predictions_path: Path
) -> ScoreTable:
    reference_texts = _reference_texts(references, join_events=False)
    predicted = predictions.captions_by_video()
    for name in reference_texts:
        count = len(predicted.get(name, ()))
        if count > 1:
            cause = f'"{name}" has {count} predictions, and the clips protocol takes one'
            remedy = "Caption each clip as one segment, or choose another protocol."
            raise UserError(predictions_path, cause, remedy)
    texts = {name: captions[0].text for name, captions in predicted.items() if captions}
    return clips_score_table(texts, reference_texts, with_java=java.is_available())


def _reference_texts(
    references: Sequence[CaptionSet], *, join_events: bool
) -> dict[str, list[str]]:
    """Return the reference texts of each video. A video without captions has one empty text.

    With `join_events`, the timed captions of each set of references form one paragraph. Captions
    without times are always separate references.
    """
    texts_by_video: dict[str, list[str]] = defaultdict(list)
    for reference in references:
        for name, video in reference.videos.items():
            texts = [caption.text for caption in video.sorted_captions]
            if not texts:
                texts = [""]
            elif join_events and reference.has_times:
                texts = [" ".join(texts)]
            texts_by_video[name].extend(texts)
    return texts_by_video
