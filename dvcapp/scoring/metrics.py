"""pycocoevalcap's metrics over corpora of tokenised samples."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from dvcapp.scoring import java
from dvcapp.scoring.java import ScoringSample
from dvcapp.scoring.sheet import ScoreTable

BLEU_METRICS = "Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4"
METRICS = *BLEU_METRICS, "METEOR", "ROUGE_L", "CIDEr"
ScoringCorpus = tuple[ScoringSample, ...]


@dataclass(frozen=True)
class CorpusScores:
    overall: dict[str, float]
    per_sample: dict[
        str, list[float]
    ]  # by sample, for the metrics whose whole is the samples' mean


def score_corpora(
    corpora: Sequence[ScoringCorpus], *, meteor: bool
) -> dict[ScoringCorpus, CorpusScores]:
    """Score each corpus by itself. None may be empty. Java works meanwhile, on another core."""
    distinct = list(dict.fromkeys(corpora))
    measured: dict[ScoringCorpus, CorpusScores] = {}

    def in_python() -> None:
        measured.update((corpus, _in_python(corpus)) for corpus in distinct)

    if not (meteor and distinct):
        in_python()
        return measured
    with ThreadPoolExecutor(1) as pool:
        started: list[Future[None]] = []
        scores = java.meteor(distinct, lambda: started.append(pool.submit(in_python)))
        started[0].result()
    for corpus, score in zip(distinct, scores, strict=True):
        measured[corpus].overall["METEOR"] = score
    return measured


def score_samples(samples: Mapping[str, ScoringSample], *, with_java: bool) -> ScoreTable:
    """Score one sample for each video, all as one corpus."""
    [found] = score_corpora([tuple(samples.values())], meteor=with_java).values()
    by_video = {
        name: {metric: scores[n] for metric, scores in found.per_sample.items()}
        for n, name in enumerate(samples)
    }
    scores = {metric: found.overall[metric] for metric in METRICS if metric in found.overall}
    return ScoreTable(scores, by_video, () if with_java else ("METEOR",))


def cider_per_sample(corpus: Sequence[ScoringSample]) -> list[float]:
    """Return each sample's CIDEr, with document frequencies from this corpus."""
    if not any(text.split() for _, references in corpus for text in references):
        return [0.0] * len(corpus)  # pycocoevalcap would raise
    return [float(score) for score in Cider().compute_score(*_as_maps(corpus))[1]]


def _in_python(corpus: ScoringCorpus) -> CorpusScores:
    bleus, _ = Bleu(len(BLEU_METRICS)).compute_score(*_as_maps(corpus), verbose=0)
    rouge = Rouge()
    each = {
        "ROUGE_L": [float(rouge.calc_score([one], others)) for one, others in corpus],
        "CIDEr": cider_per_sample(corpus),
    }
    means = {name: sum(scores) / len(scores) for name, scores in each.items()}
    return CorpusScores(dict(zip(BLEU_METRICS, bleus, strict=True)) | means, each)


def _as_maps(corpus: Sequence[ScoringSample]) -> tuple[dict[int, list[str]], dict[int, list[str]]]:
    references = {n: list(others) for n, (_, others) in enumerate(corpus)}
    return references, {n: [one] for n, (one, _) in enumerate(corpus)}
