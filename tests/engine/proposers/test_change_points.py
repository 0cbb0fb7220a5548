"""The change-point proposer, on constructed features and on real videos."""

import subprocess
from itertools import pairwise

import numpy as np
import pytest
import torch
from helpers import span, write_video

from dvcapp.core.features import Features, second_spans
from dvcapp.core.progress import NullReporter
from dvcapp.engine.extractors import dinov2, spectrum
from dvcapp.engine.pretrained import find_and_verify_model
from dvcapp.engine.proposers.change_points import (
    ChangePointConfig,
    boundary_scores,
    propose_spans,
    segment,
)
from dvcapp.formats.registry import read_segments
from dvcapp.media.probe import probe
from dvcapp.scoring.proposals import even_split, score_proposals

SEGMENTS_ONLY = ChangePointConfig(steps_per_event=0)


def scenes(*lengths):
    """Return features that hold still, but for a little noise, during each scene."""
    random = np.random.default_rng(0)
    rows = np.repeat(random.normal(size=(len(lengths), 64)), lengths, axis=0)
    rows += 0.02 * random.normal(size=rows.shape)
    return Features(rows.astype(np.float32), second_spans(len(rows) * 10**6))


def test_scenes_become_segments_and_runs_of_segments_become_longer_events():
    segments = {(0, 10), (10, 25), (25, 33), (33, 50)}
    features = scenes(10, 15, 8, 17)
    features.rows[:] += scenes(25, 25).rows[:, ::-1]  # two places, with two scenes in each
    assert segment(features, None, SEGMENTS_ONLY) == segments
    assert segment(features, None, ChangePointConfig()) == segments | {(0, 25), (25, 50)}


@pytest.mark.parametrize("seconds", [1, 2, 3, 15])
def test_a_short_still_shot_is_one_event(seconds):
    assert segment(scenes(seconds), None, ChangePointConfig()) == {(0, seconds)}


def test_windows_add_no_boundaries_to_a_long_video():
    assert segment(scenes(*[70] * 20), None, SEGMENTS_ONLY) == set(pairwise(range(0, 1401, 70)))


def test_each_level_of_granularity_gives_more_events():
    drifting = np.random.default_rng(0).normal(size=(120, 64)).cumsum(axis=0).astype(np.float32)
    features = Features(drifting, second_spans(120 * 10**6))
    counts = [
        len(segment(features, None, ChangePointConfig().with_detail(n))) for n in range(-2, 3)
    ]
    assert counts == sorted(set(counts))


def test_the_boundary_score_peaks_at_each_change_also_where_windows_meet():
    values = np.array(boundary_scores(scenes(100, 200, 250, 90), None))
    assert len(values) == 640
    assert sorted(np.argsort(-values)[:3]) == [100, 300, 550]
    assert values[110:290].max() < 0.05 < 0.4 < values[300]


def test_boundaries_move_to_the_cut(tmp_path):
    media = probe(write_video(tmp_path / "v.mp4", [0, 255], 133))
    spans = propose_spans(media, scenes(5, 6), None, ChangePointConfig(), NullReporter())
    assert spans == [span(0, 5.32), span(5.32, 10.64)]


def test_sound_alone_can_make_a_boundary(tmp_path):
    sound = "aevalsrc='0.5*sin(2*PI*t*if(lt(t,7),200,3000))':d=20"
    inputs = ["-f", "lavfi", "-i", "color=gray:64x64:d=20", "-f", "lavfi", "-i", sound]
    subprocess.run(["ffmpeg", "-v", "error", *inputs, tmp_path / "v.mp4"], check=True)
    media = probe(tmp_path / "v.mp4")
    audio = spectrum.extract(media, NullReporter())
    assert propose_spans(media, scenes(20), None, ChangePointConfig(), NullReporter()) == [
        span(0, 20)
    ]
    assert propose_spans(media, scenes(20), audio, ChangePointConfig(), NullReporter()) == [
        span(0, 7),
        span(7, 20),
    ]


@pytest.mark.model
@pytest.mark.parametrize("every", [4, pytest.param(1, marks=pytest.mark.long)])
def test_proposals_beat_an_even_split_on_real_videos(datasets, every):
    folder = datasets / "activitynet-videos"
    truth = dict(list(read_segments(folder / "annotations.json").items())[::every])
    extractor = dinov2.Dinov2Extractor(
        find_and_verify_model(dinov2.REPOSITORY, None, NullReporter()), torch.device("cpu")
    )
    proposed, even = {}, {}
    for name in truth:
        media = probe(folder / "videos" / f"{name}.mp4")
        proposed[name] = propose_spans(
            media,
            extractor.extract(media, NullReporter()),
            None,
            ChangePointConfig(),
            NullReporter(),
        )
        even[name] = even_split(media.duration_us, len(proposed[name]))
    f1 = score_proposals(proposed, truth).f1
    assert f1 >= 0.32  # 0.345 on a quarter of the videos, even with 1% noise on the features
    # The gain is 0.16. With the features shuffled in time it is 0.08.
    assert f1 - score_proposals(even, truth).f1 >= 0.12
