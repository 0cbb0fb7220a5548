"""Scoring predictions against references."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path

from dvcapp.core import splits
from dvcapp.core.annotation.records import Caption, CaptionedVideo, Status, tidy
from dvcapp.core.dataset import name_of, spellings
from dvcapp.core.errors import UserError
from dvcapp.core.statistics import Estimate, estimate
from dvcapp.formats.registry import read_whole
from dvcapp.formats.text_io import read_text
from dvcapp.scoring import java
from dvcapp.scoring.clips import clips_sheet
from dvcapp.scoring.dense import MOST_PROPOSALS, score_dense
from dvcapp.scoring.paragraphs import score_paragraphs
from dvcapp.scoring.proposals import THRESHOLDS
from dvcapp.scoring.sheet import Events, Sheet, videos_in
from dvcapp.scoring.soda import score_soda
from dvcapp.workflows.research.evaluation_inputs import Side, read_predictions, read_references
from dvcapp.workflows.videos import video_files

PROTOCOLS = "dense", "soda", "paragraph", "clips"
_BY_CATEGORY = "Bleu_4", "METEOR", "ROUGE_L", "CIDEr", "SODA_c", "Precision", "Recall", "R@4"


@dataclass(frozen=True)
class Question:
    protocol: str = "dense"
    thresholds: tuple[float, ...] = THRESHOLDS
    most: int = MOST_PROPOSALS
    model: str | None = None  # whose drafts, in a project of predictions
    annotators: tuple[str, ...] = ()  # whose events, in a project of references
    split: str | None = None
    available: Path | None = None  # a folder of videos, or a file of their ids
    only_predicted: bool = False
    file_order: bool = False  # of a paragraph's sentences


@dataclass(frozen=True)
class Evaluation:
    question: Question
    sheet: Sheet
    categories: Mapping[str, str]  # by video
    warnings: list[str] = field(default_factory=list)

    @property
    def scorer(self) -> str:
        return f"dvcapp {version('dvcapp')} on pycocoevalcap {version('pycocoevalcap')}"

    @property
    def title(self) -> str:
        question = self.question
        thresholds = ", ".join(f"{t:g}" for t in question.thresholds)
        details = f", tIoU {thresholds}, at most {question.most:,} proposals" * (
            question.protocol == "dense"
        )
        return (
            f"Protocol {question.protocol}{details}; videos: {len(self.sheet.by_video):,}; "
            f"{self.scorer}"
        )

    def by_category(self) -> dict[str, dict[str, Estimate]]:
        """Return each category's mean, of the scores that are means over videos."""
        values = defaultdict[str, dict[str, list[float]]](lambda: defaultdict(list))
        for name, scores in self.sheet.by_video.items():
            for metric, score in scores.items():
                values[self.categories.get(name) or "(none)"][metric].append(score)
        return {c: {m: estimate(v) for m, v in values[c].items()} for c in sorted(values)}

    def table(self) -> list[list[str]]:
        """Return a header, and a row for each score, ×100."""
        columns = {f"tIoU {t:g}": scores for t, scores in self.sheet.by_threshold.items()}
        columns = {"Mean" if columns else "Value": self.sheet.scores} | (
            columns if len(columns) > 1 else {}
        )
        rows = [
            [
                name,
                *(f"{own[name] * (1 if name == 'Words' else 100):.2f}" for own in columns.values()),
            ]
            for name in self.sheet.scores
        ]
        return [["Score", *columns], *rows]

    def category_table(self) -> list[list[str]]:
        found = self.by_category()
        metrics = [m for m in _BY_CATEGORY if any(m in each for each in found.values())]
        rows = [
            [
                name,
                f"{max(e.count for e in each.values()):,}",
                *(each[m].text(100, 1) if m in each else "–" for m in metrics),
            ]
            for name, each in found.items()
        ]
        return [["Category", "Videos", *metrics], *rows]


def evaluate(predictions: Path, references: Sequence[Path], question: Question) -> Evaluation:
    """Raises `UserError` if there is nothing to score, or if a file has anything unreadable."""
    warnings: list[str] = []
    guess = read_predictions(predictions, question.model, warnings.append)
    truths = [
        side
        for path in references
        for side in read_references(path, question.annotators, warnings.append)
    ]
    names = videos_in([dict.fromkeys(side.videos, ()) for side in truths])
    guess = replace(guess, videos=_aligned(guess.videos, set(names)))
    kept = _chosen(names, truths, guess, question, references[0])
    if not kept & guess.videos.keys():
        cause = f"none of its videos is among the {len(kept):,} of the references"
        raise UserError(predictions, cause, "Check that both use the same ids.")
    if question.protocol in ("dense", "soda") and not all(side.timed for side in (guess, *truths)):
        subject = references[0] if guess.timed else predictions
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
            f"{java.INSTALL}"
        )
    categories = {
        n: v.category for side in (guess, *truths) for n, v in side.videos.items() if v.category
    }
    return Evaluation(question, sheet, categories, warnings)


def _aligned(videos: dict[str, CaptionedVideo], names: set[str]) -> dict[str, CaptionedVideo]:
    """Give predictions the references' ids, where only one side has ActivityNet's "v_"."""
    free = names - videos.keys()
    return {
        name if name in names else next((s for s in spellings(name) if s in free), name): video
        for name, video in videos.items()
    }


def _chosen(
    names: list[str], truths: Sequence[Side], guess: Side, question: Question, path: Path
) -> set[str]:
    kept = set(names)
    if question.split is not None:
        kept = {
            n
            for side in truths
            for n, v in side.videos.items()
            if splits.among(question.split, v.splits)
        }
        if not kept:
            raise UserError(
                path, f'it has no video in the split "{question.split}"', "Check the split's name."
            )
    if question.available is not None:
        kept &= {spelling for name in _ids_in(question.available) for spelling in spellings(name)}
    return kept & guess.videos.keys() if question.only_predicted else kept


def _ids_in(path: Path) -> list[str]:
    if path.is_dir():
        return [name_of(file) for file in video_files(path)]
    if path.suffix.lower() == ".txt":
        return [line.strip() for line in read_text(path).splitlines()]
    return [video.name for video in read_whole(path)]


def _doubts(
    guess: Side, truths: Sequence[Side], kept: set[str], names: set[str], protocol: str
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
        (n, c.span.rounded, tidy(c.text)) for n, v in guess.videos.items() for c in v.captions
    }
    captions = [(n, c) for side in truths for n, v in side.videos.items() for c in v.captions]
    same = sum((n, c.span.rounded, tidy(c.text)) in drafted for n, c in captions)
    reviewed = sum(c.status in (Status.ACCEPTED, Status.EDITED) for _, c in captions)
    shared = guess.models & {model for side in truths for model in side.models}
    unknown = reviewed and not (guess.models and any(side.models for side in truths))
    if (
        (shared and reviewed)
        or unknown
        or (same and guess.timed and all(side.timed for side in truths))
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


def _score(guess: Side, truths: Sequence[Side], question: Question, path: Path) -> Sheet:
    with_java = java.present()
    guesses: Events = {name: video.captions for name, video in guess.videos.items()}
    events: list[Events] = [{n: v.captions for n, v in side.videos.items()} for side in truths]
    if question.protocol == "dense":
        return score_dense(guesses, events, question.thresholds, question.most, with_java=with_java)
    if question.protocol == "soda":
        if not with_java:
            raise UserError("SODA_c", "it is built on METEOR, and Java is missing", java.INSTALL)
        return score_soda({name: own[: question.most] for name, own in guesses.items()}, events)
    texts = defaultdict[str, list[str]](list)
    for side in truths:
        for name, video in side.videos.items():
            own = [caption.text for caption in video.in_time]
            texts[name] += (
                [" ".join(own)] if side.timed and question.protocol == "paragraph" else own or [""]
            )
    if question.protocol == "paragraph":
        sentences = {
            n: _sentences(v.captions if question.file_order else v.in_time, guess.timed)
            for n, v in guess.videos.items()
        }
        return score_paragraphs(sentences, texts, with_java=with_java)
    if several := [name for name in texts if len(guesses.get(name, ())) > 1]:
        cause = (
            f'"{several[0]}" has {len(guesses[several[0]])} predictions, and the clips '
            "protocol takes one"
        )
        raise UserError(path, cause, "Caption each clip as one span, or choose another protocol.")
    return clips_sheet(
        {name: own[0].text for name, own in guesses.items() if own}, texts, with_java=with_java
    )


def _sentences(captions: Sequence[Caption], timed: bool) -> list[str]:
    """A paragraph that came as one text is cut at its full stops, for counting repeats."""
    return [
        part for c in captions for part in ([c.text] if timed else re.split(r"(?<=\.)\s+", c.text))
    ]
