"""Scoring predictions against references."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path

from dvcapp.core import splits
from dvcapp.core.annotation.records import (
    Caption,
    CaptionedVideo,
    EventStatus,
    normalize_whitespace,
)
from dvcapp.core.dataset import name_from_path, name_variants
from dvcapp.core.errors import UserError
from dvcapp.core.statistics import IntervalEstimate, mean_with_interval
from dvcapp.formats.registry import read_videos
from dvcapp.formats.text_io import read_text
from dvcapp.scoring import java
from dvcapp.scoring.clips import clips_score_table
from dvcapp.scoring.dense import MAX_PROPOSALS, score_dense
from dvcapp.scoring.paragraphs import score_paragraphs
from dvcapp.scoring.proposals import IOU_THRESHOLDS
from dvcapp.scoring.sheet import CaptionsByVideo, ScoreTable, reference_videos
from dvcapp.scoring.soda import score_soda
from dvcapp.workflows.research.evaluation_inputs import (
    CaptionSet,
    read_predictions,
    read_references,
)
from dvcapp.workflows.videos import find_video_files

PROTOCOLS = "dense", "soda", "paragraph", "clips"
_BY_CATEGORY = "Bleu_4", "METEOR", "ROUGE_L", "CIDEr", "SODA_c", "Precision", "Recall", "R@4"


@dataclass(frozen=True)
class EvaluationOptions:
    protocol: str = "dense"
    thresholds: tuple[float, ...] = IOU_THRESHOLDS
    max_proposals: int = MAX_PROPOSALS
    model: str | None = None  # whose drafts, in a project of predictions
    annotators: tuple[str, ...] = ()  # whose events, in a project of references
    split: str | None = None
    available: Path | None = None  # a folder of videos, or a file of their ids
    only_predicted: bool = False
    file_order: bool = False  # of a paragraph's sentences


@dataclass(frozen=True)
class Evaluation:
    options: EvaluationOptions
    score_table: ScoreTable
    categories: Mapping[str, str]  # by video
    warnings: list[str] = field(default_factory=list)

    @property
    def scorer(self) -> str:
        return f"dvcapp {version('dvcapp')} on pycocoevalcap {version('pycocoevalcap')}"

    @property
    def title(self) -> str:
        question = self.options
        thresholds = ", ".join(f"{t:g}" for t in question.thresholds)
        details = f", tIoU {thresholds}, at most {question.max_proposals:,} proposals" * (
            question.protocol == "dense"
        )
        return (
            f"Protocol {question.protocol}{details}; videos: {len(self.score_table.by_video):,}; "
            f"{self.scorer}"
        )

    def by_category(self) -> dict[str, dict[str, IntervalEstimate]]:
        """Return each category's mean, of the scores that are means over videos."""
        values = defaultdict[str, dict[str, list[float]]](lambda: defaultdict(list))
        for name, scores in self.score_table.by_video.items():
            for metric, score in scores.items():
                values[self.categories.get(name) or "(none)"][metric].append(score)
        return {c: {m: mean_with_interval(v) for m, v in values[c].items()} for c in sorted(values)}

    def score_rows(self) -> list[list[str]]:
        """Return a header, and a row for each score, ×100."""
        columns = {f"tIoU {t:g}": scores for t, scores in self.score_table.by_threshold.items()}
        columns = {"Mean" if columns else "Value": self.score_table.scores} | (
            columns if len(columns) > 1 else {}
        )
        rows = [
            [
                name,
                *(f"{own[name] * (1 if name == 'Words' else 100):.2f}" for own in columns.values()),
            ]
            for name in self.score_table.scores
        ]
        return [["Score", *columns], *rows]

    def category_rows(self) -> list[list[str]]:
        found = self.by_category()
        metrics = [m for m in _BY_CATEGORY if any(m in each for each in found.values())]
        rows = [
            [
                name,
                f"{max(e.count for e in each.values()):,}",
                *(each[m].format(100, 1) if m in each else "–" for m in metrics),
            ]
            for name, each in found.items()
        ]
        return [["Category", "Videos", *metrics], *rows]


def evaluate(
    predictions: Path, references: Sequence[Path], question: EvaluationOptions
) -> Evaluation:
    """Raises `UserError` if there is nothing to score, or if a file has anything unreadable."""
    warnings: list[str] = []
    guess = read_predictions(predictions, question.model, warnings.append)
    truths = [
        side
        for path in references
        for side in read_references(path, question.annotators, warnings.append)
    ]
    names = reference_videos([dict.fromkeys(side.videos, ()) for side in truths])
    guess = replace(guess, videos=_aligned(guess.videos, set(names)))
    kept = _chosen(names, truths, guess, question, references[0])
    if not kept & guess.videos.keys():
        cause = f"none of its videos is among the {len(kept):,} of the references"
        raise UserError(predictions, cause, "Check that both use the same ids.")
    if question.protocol in ("dense", "soda") and not all(
        side.has_times for side in (guess, *truths)
    ):
        subject = references[0] if guess.has_times else predictions
        raise UserError(
            subject, "it has captions without times", "Use --protocol paragraph or clips."
        )
    truths = [
        replace(side, videos={n: v for n, v in side.videos.items() if n in kept}) for side in truths
    ]
    warnings += _doubts(guess, truths, kept, set(names), question.protocol)
    sheet = _score(guess, truths, question, predictions)
    if sheet.missing:
        warnings.append(
            f"Java is missing, so these were not computed: {', '.join(sheet.missing)}. "
            f"{java.INSTALL_HINT}"
        )
    categories = {
        n: v.category for side in (guess, *truths) for n, v in side.videos.items() if v.category
    }
    return Evaluation(question, sheet, categories, warnings)


def _aligned(videos: dict[str, CaptionedVideo], names: set[str]) -> dict[str, CaptionedVideo]:
    """Give predictions the references' ids, where only one side has ActivityNet's "v_"."""
    free = names - videos.keys()
    return {
        name if name in names else next((s for s in name_variants(name) if s in free), name): video
        for name, video in videos.items()
    }


def _chosen(
    names: list[str],
    truths: Sequence[CaptionSet],
    guess: CaptionSet,
    question: EvaluationOptions,
    path: Path,
) -> set[str]:
    kept = set(names)
    if question.split is not None:
        kept = {
            n
            for side in truths
            for n, v in side.videos.items()
            if splits.contains_split(question.split, v.splits)
        }
        if not kept:
            raise UserError(
                path, f'it has no video in the split "{question.split}"', "Check the split's name."
            )
    if question.available is not None:
        kept &= {
            spelling for name in _ids_in(question.available) for spelling in name_variants(name)
        }
    return kept & guess.videos.keys() if question.only_predicted else kept


def _ids_in(path: Path) -> list[str]:
    if path.is_dir():
        return [name_from_path(file) for file in find_video_files(path)]
    if path.suffix.lower() == ".txt":
        return [line.strip() for line in read_text(path).splitlines()]
    return [video.name for video in read_videos(path)]


def _doubts(
    guess: CaptionSet, truths: Sequence[CaptionSet], kept: set[str], names: set[str], protocol: str
) -> list[str]:
    found = []
    if unpredicted := len(kept - guess.videos.keys()):
        fate = (
            "SODA skips them"
            if protocol == "soda"
            else "They count as empty; --available or --only-predicted leaves them out"
        )
        found.append(f"Videos of the references that have no predictions: {unpredicted:,}. {fate}.")
    if extra := len(guess.videos.keys() - names):
        found.append(f"Predicted videos that have no references, and were ignored: {extra:,}.")
    drafted = {
        (n, c.span.rounded, normalize_whitespace(c.text))
        for n, v in guess.videos.items()
        for c in v.captions
    }
    captions = [(n, c) for side in truths for n, v in side.videos.items() for c in v.captions]
    same = sum((n, c.span.rounded, normalize_whitespace(c.text)) in drafted for n, c in captions)
    reviewed = sum(c.status in (EventStatus.ACCEPTED, EventStatus.EDITED) for _, c in captions)
    shared = guess.models & {model for side in truths for model in side.models}
    unknown = reviewed and not (guess.models and any(side.models for side in truths))
    if (
        (shared and reviewed)
        or unknown
        or (same and guess.has_times and all(side.has_times for side in truths))
    ):
        source = (
            f"were corrected from the drafts of {', '.join(sorted(shared))}"
            if shared
            else "may have been corrected from these drafts"
        )
        found.append(
            f"The references {source}, which flatters the scores: {reviewed:,} of "
            f"{len(captions):,} are marked as "
            f"reviewed drafts, and {same:,} equal a prediction."
        )
    return found


def _score(
    guess: CaptionSet, truths: Sequence[CaptionSet], question: EvaluationOptions, path: Path
) -> ScoreTable:
    with_java = java.is_available()
    guesses: CaptionsByVideo = {name: video.captions for name, video in guess.videos.items()}
    events: list[CaptionsByVideo] = [
        {n: v.captions for n, v in side.videos.items()} for side in truths
    ]
    if question.protocol == "dense":
        return score_dense(
            guesses, events, question.thresholds, question.max_proposals, with_java=with_java
        )
    if question.protocol == "soda":
        if not with_java:
            raise UserError(
                "SODA_c", "it is built on METEOR, and Java is missing", java.INSTALL_HINT
            )
        return score_soda(
            {name: own[: question.max_proposals] for name, own in guesses.items()}, events
        )
    texts = defaultdict[str, list[str]](list)
    for side in truths:
        for name, video in side.videos.items():
            own = [caption.text for caption in video.sorted_captions]
            texts[name] += (
                [" ".join(own)]
                if side.has_times and question.protocol == "paragraph"
                else own or [""]
            )
    if question.protocol == "paragraph":
        sentences = {
            n: _sentences(v.captions if question.file_order else v.sorted_captions, guess.has_times)
            for n, v in guess.videos.items()
        }
        return score_paragraphs(sentences, texts, with_java=with_java)
    if several := [name for name in texts if len(guesses.get(name, ())) > 1]:
        cause = (
            f'"{several[0]}" has {len(guesses[several[0]])} predictions, and the clips '
            "protocol takes one"
        )
        raise UserError(path, cause, "Caption each clip as one span, or choose another protocol.")
    return clips_score_table(
        {name: own[0].text for name, own in guesses.items() if own}, texts, with_java=with_java
    )


def _sentences(captions: Sequence[Caption], timed: bool) -> list[str]:
    """A paragraph that came as one text is cut at its full stops, for counting repeats."""
    return [
        part for c in captions for part in ([c.text] if timed else re.split(r"(?<=\.)\s+", c.text))
    ]
