"""Every metric for models that have captioned the same segments of a project, in any alphabet."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from dvcapp.scoring import java
from dvcapp.scoring.metrics import METRICS, corpus_of_words, score_corpora
from dvcapp.scoring.paragraphs import repetition_rate
from dvcapp.scoring.score_table import ScoreTable


def score_segments(
    captions_by_model: Sequence[Sequence[str]],
    references: Sequence[Sequence[str]],
    video_ids: Sequence[str],
    cider_by_model: Sequence[float],
) -> list[ScoreTable]:
    """Score each model's captions as one corpus. R@4 is the mean over the segments' videos.

    `cider_by_model` has the means of `cider_per_caption`, by which the segments have been ranked.
    """
    with_java = java.is_available()
    corpora = [corpus_of_words(captions, references) for captions in captions_by_model]
    scored = score_corpora(corpora, meteor=with_java, cider=False)
    tables = []
    for corpus, cider in zip(corpora, cider_by_model, strict=True):
        overall = scored[corpus].overall | {"CIDEr": cider}
        scores = {metric: overall[metric] for metric in METRICS if metric in overall}
        paragraphs = defaultdict(list)
        for video_id, (caption, _) in zip(video_ids, corpus, strict=True):
            paragraphs[video_id].append(caption)
        scores["R@4"] = fmean(repetition_rate(sentences, 4) for sentences in paragraphs.values())
        tables.append(ScoreTable(scores, by_video={}, missing=() if with_java else ("METEOR",)))
    return tables
