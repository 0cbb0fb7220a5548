"""BLEU, METEOR, ROUGE-L and CIDEr for corpora of tokenised captions, computed by pycocoevalcap."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from dvcapp.core.text import split_words
from dvcapp.scoring import java
from dvcapp.scoring.java import ScoringSample
from dvcapp.scoring.score_table import ScoreTable

BLEU_METRICS = "Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4"
METRICS = *BLEU_METRICS, "METEOR", "ROUGE_L", "CIDEr"
ScoringCorpus = tuple[ScoringSample, ...]


@dataclass(frozen=True)
class CorpusScores:
    """The scores of one corpus, by metric."""

    overall: dict[str, float]
    # Only the metrics whose overall score is the mean over samples: ROUGE-L and CIDEr.
    per_sample: dict[str, list[float]]


_ScoresByCorpus = dict[ScoringCorpus, CorpusScores]


def score_corpora(
    corpora: Sequence[ScoringCorpus], *, meteor: bool, cider: bool = True
) -> _ScoresByCorpus:
    """Score each corpus separately. No corpus may be empty.

    With `meteor`, Java computes METEOR on another core while Python computes the other metrics.
    A caller that already has CIDEr, which is the slowest of those, can leave it out.
    """
    distinct = list(dict.fromkeys(corpora))
    if not meteor or not distinct:
        return _score_in_python(distinct, cider=cider)
    with ThreadPoolExecutor(max_workers=1) as pool:
        futures: list[Future[_ScoresByCorpus]] = []

        def start_python_metrics() -> None:
            futures.append(pool.submit(_score_in_python, distinct, cider=cider))

        meteor_scores = java.meteor(distinct, on_started=start_python_metrics)
        scores = futures[0].result()
    for corpus, meteor_score in zip(distinct, meteor_scores, strict=True):
        scores[corpus].overall["METEOR"] = meteor_score
    return scores


def score_samples(samples: Mapping[str, ScoringSample], *, with_java: bool) -> ScoreTable:
    """Score one sample per video, with all the videos together as one corpus."""
    corpus = tuple(samples.values())
    result = score_corpora([corpus], meteor=with_java)[corpus]
    by_video = {
        name: {metric: scores[index] for metric, scores in result.per_sample.items()}
        for index, name in enumerate(samples)
    }
    return ScoreTable(
        scores={metric: result.overall[metric] for metric in METRICS if metric in result.overall},
        by_video=by_video,
        missing=() if with_java else ("METEOR",),
    )


def cider_per_sample(corpus: Sequence[ScoringSample]) -> list[float]:
    """Return each sample's CIDEr, with document frequencies from this corpus."""
    has_words = any(text.split() for _, references in corpus for text in references)
    if not has_words:  # pycocoevalcap would raise an exception
        return [0.0] * len(corpus)
    references, candidates = _to_coco_format(corpus)
    _, scores = Cider().compute_score(references, candidates)
    return [float(score) for score in scores]


def cider_per_caption(captions: Sequence[str], references: Sequence[Sequence[str]]) -> list[float]:
    """Return the CIDEr of each caption against its references, for text in any alphabet.

    All the captions together are the corpus. Words are split by `split_words`, so this suits a
    project's own captions. For scores to compare with published ones, use a protocol's module.
    """
    return cider_per_sample(corpus_of_words(captions, references))


def corpus_of_words(captions: Sequence[str], references: Sequence[Sequence[str]]) -> ScoringCorpus:
    """Tokenise captions and their references with `split_words`."""

    def tokenise(text: str) -> str:
        return " ".join(split_words(text))

    return tuple(
        (tokenise(caption), tuple(tokenise(text) for text in caption_references))
        for caption, caption_references in zip(captions, references, strict=True)
    )


def _score_in_python(corpora: Sequence[ScoringCorpus], *, cider: bool) -> _ScoresByCorpus:
    return {corpus: _score_without_meteor(corpus, cider=cider) for corpus in corpora}


def _score_without_meteor(corpus: ScoringCorpus, *, cider: bool) -> CorpusScores:
    bleu_scores, _ = Bleu(len(BLEU_METRICS)).compute_score(*_to_coco_format(corpus), verbose=0)
    rouge = Rouge()
    per_sample = {
        "ROUGE_L": [
            float(rouge.calc_score([candidate], references)) for candidate, references in corpus
        ],
    }
    if cider:
        per_sample["CIDEr"] = cider_per_sample(corpus)
    overall = dict(zip(BLEU_METRICS, bleu_scores, strict=True))
    for metric, scores in per_sample.items():
        overall[metric] = sum(scores) / len(scores)
    return CorpusScores(overall, per_sample)


def _to_coco_format(
    corpus: Sequence[ScoringSample],
) -> tuple[dict[int, list[str]], dict[int, list[str]]]:
    """Return the references and the candidates as the two dictionaries that the scorers take."""
    references = {index: list(texts) for index, (_, texts) in enumerate(corpus)}
    candidates = {index: [candidate] for index, (candidate, _) in enumerate(corpus)}
    return references, candidates
