import pytest
from helpers import span

from dvcapp.formats.registry import read_segments
from dvcapp.scoring.clips import score_clips
from dvcapp.scoring.proposals import score_proposals


def test_proposal_scores_by_hand():
    # A tIoU of 0.6 passes two of the four thresholds; the second video is not predicted.
    scores = score_proposals(
        {"a": [span(0, 6), span(20, 30)]}, {"a": [span(0, 10)], "b": [span(0, 1)]}
    )
    assert (scores.precision, scores.recall, scores.f1) == pytest.approx((1 / 8, 1 / 4, 1 / 6))


def test_proposal_scores_match_the_official_evaluator(datasets):
    folder = datasets / "annotations" / "activitynet"
    references = dict(sorted(read_segments(folder / "val_1.json").items())[:300])
    scores = score_proposals(read_segments(folder / "val_2.json"), references)
    assert (scores.precision, scores.recall) == pytest.approx((0.398917, 0.399798), abs=1e-6)


def test_clip_scores_ignore_case_and_punctuation():
    references = {"a": ["a dog runs far"], "b": ["two cats sleep here"]}
    perfect = score_clips({"a": "A dog runs far.", "b": "Two cats, sleep here!"}, references)
    assert (perfect.cider, perfect.distinct, perfect.words) == pytest.approx((10, 1, 4))
    alike = score_clips({"a": "A dog runs far.", "b": "a dog runs far"}, references)
    assert (alike.cider, alike.distinct) == pytest.approx((5, 0.5))
