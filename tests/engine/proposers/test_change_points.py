"""The change-point proposer, on constructed features and on real videos."""

import subprocess
from itertools import pairwise

import numpy as np
import pytest
import torch
from helpers import span, write_video

from dvcapp.core.features import Features, second_spans
from dvcapp.core.progress import NullReporter
from dvcapp.engine.checkpoint import AdapterConfig
from dvcapp.engine.extractors import dinov2, spectrum
from dvcapp.engine.pretrained import find_and_verify_model
from dvcapp.engine.proposers.change_points import (
    ChangePointConfig,
    boundary_scores,
    propose_spans,
    proposer_config,
    segment,
)
from dvcapp.formats.registry import read_segments
from dvcapp.media.probe import probe
from dvcapp.scoring.proposals import even_split, score_proposals


def scenes(*lengths):
    """Return features that hold still, but for a little noise, during each scene."""
    random = np.random.default_rng(0)
    rows = np.repeat(random.normal(size=(len(lengths), 64)), lengths, axis=0)
    rows += 0.02 * random.normal(size=rows.shape)
    return Features(rows.astype(np.float32), second_spans(len(rows) * 10**6))


def drifting():
    """Return two minutes of features that change a little every second."""
    rows = np.random.default_rng(0).normal(size=(120, 64)).cumsum(axis=0).astype(np.float32)
    return Features(rows, second_spans(120 * 10**6))


def test_scenes_become_segments_and_runs_of_segments_become_longer_events():
    segments = {(0, 10), (10, 25), (25, 33), (33, 50)}
    features = scenes(10, 15, 8, 17)
    features.rows[:] += scenes(25, 25).rows[:, ::-1]  # two places, with two scenes in each
    assert segment(features, None, ChangePointConfig()) == segments
    with_longer_events = ChangePointConfig().with_longer_events()
    assert segment(features, None, with_longer_events) == segments | {(0, 25), (25, 50)}


@pytest.mark.parametrize("seconds", [1, 2, 3, 15, 200, 1000])
def test_a_still_shot_of_any_length_is_one_event(seconds):
    for config in (ChangePointConfig(), ChangePointConfig().with_longer_events()):
        assert segment(scenes(seconds), None, config) == {(0, seconds)}


def test_a_slight_change_makes_an_event_only_at_a_finer_granularity():
    features = scenes(40)
    features.rows[:] += 0.2 * scenes(20, 20).rows[:, ::-1]
    assert segment(features, None, ChangePointConfig()) == {(0, 40)}
    assert segment(features, None, ChangePointConfig().with_granularity(2)) == {(0, 20), (20, 40)}


def test_a_checkpoint_of_the_first_release_keeps_its_proposals():
    """The expected ranges are those that the first release gave."""
    settings = AdapterConfig(grain=0.5)  # such a file has no `proposer_version`
    config = proposer_config(settings.proposer_version, settings.grain, settings.longer_events)
    assert not config.joins_repeats
    assert sorted(segment(drifting(), None, config)) == [
        (0, 6),
        (0, 38),
        (6, 16),
        (16, 25),
        (25, 38),
        (38, 52),
        (38, 67),
        (52, 67),
        (67, 87),
        (67, 120),
        (87, 102),
        (102, 120),
    ]
    assert sorted(segment(scenes(400), None, config)) == [
        (0, 101),
        (101, 201),
        (201, 267),
        (201, 333),
        (267, 333),
        (333, 400),
    ]


def test_windows_add_no_boundaries_to_a_long_video():
    assert segment(scenes(*[70] * 20), None, ChangePointConfig()) == set(
        pairwise(range(0, 1401, 70))
    )


def test_each_level_of_granularity_gives_more_events():
    features = drifting()
    counts = [
        len(segment(features, None, ChangePointConfig().with_granularity(n))) for n in range(-2, 3)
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
    configs = {"first": proposer_config(1, 0, longer_events=True), "current": ChangePointConfig()}
    proposed = {version: {} for version in configs}
    even = {version: {} for version in configs}
    for name in truth:
        media = probe(folder / "videos" / f"{name}.mp4")
        visual = extractor.extract(media, NullReporter())
        for version, config in configs.items():
            spans = propose_spans(media, visual, None, config, NullReporter())
            proposed[version][name] = spans
            even[version][name] = even_split(media.duration_us, len(spans))
    f1 = score_proposals(proposed["first"], truth).f1
    assert f1 >= 0.32  # 0.345 on a quarter of the videos, even with 1% noise on the features
    # The gain is 0.16. With the features shuffled in time it is 0.08.
    assert f1 - score_proposals(even["first"], truth).f1 >= 0.12

    for spans in proposed["current"].values():
        assert all(first.end_us == second.start_us for first, second in pairwise(spans))
    if every == 1:  # the gain is 0.04, which a quarter of the videos is too few to show
        current_f1 = score_proposals(proposed["current"], truth).f1
        assert current_f1 - score_proposals(even["current"], truth).f1 >= 0.015
