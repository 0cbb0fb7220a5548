"""Published features, and extraction with VGGish and I3D weights that are built here."""

import json
from dataclasses import replace

import h5py
import numpy as np
import pytest
import torch
from helpers import ffmpeg, span, write_video
from toys import Notices

from dvcapp.core.dataset import VideoSource
from dvcapp.core.errors import UserError
from dvcapp.core.jobs import ExtractJob, RuntimeConfig
from dvcapp.core.models.presets import PRESETS
from dvcapp.core.progress import NullReporter
from dvcapp.engine.extractors import i3d
from dvcapp.engine.extractors.model_features import ModelFeatures
from dvcapp.engine.extractors.provider import FeatureProvider, video_source_of, write_features
from dvcapp.engine.nn import vggish
from dvcapp.media.audio import read_audio_blocks
from dvcapp.media.probe import probe
from dvcapp.system.paths import sample_video

VIDEO = VideoSource("v_a", None, 10_000_000, (span(0, 4), span(4, 10)))


def make_provider(*features, weights=()):
    return FeatureProvider(RuntimeConfig(features=features, weights=weights), torch.device("cpu"))


def read(folder, kind, video=VIDEO):
    return make_provider(folder).load(kind, video, NullReporter())


def test_i3d_is_the_sum_of_its_two_files(tmp_path):
    np.save(tmp_path / "v_a_rgb.npy", np.full((4, 3), 1.0))
    with pytest.raises(UserError, match=r"v_a_flow\.npy, is missing"):
        read(tmp_path, "i3d")
    np.save(tmp_path / "v_a_flow.npy", np.full((4, 3), 2.0))
    assert read(tmp_path, "i3d").rows.tolist() == [[3] * 3] * 4


@pytest.mark.parametrize("line", ["a, 10.0, 250", "a;10.0;250", "a\t10.0\t250"])
def test_app_mot_takes_its_stride_from_the_table(tmp_path, line):
    np.save(tmp_path / "a_resnet.npy", np.zeros((20, 2)))
    np.save(tmp_path / "a_bn.npy", np.ones((20, 1)))
    with pytest.raises(UserError, match="how many seconds"):
        read(tmp_path, "app-mot")
    (tmp_path / "anet_duration_frame.CSV").write_text(line)
    features = read(tmp_path, "app-mot")
    assert (features.rows[0].tolist(), features.stride_us) == ([0, 0, 1], 480_000)


def test_coot_has_a_row_for_each_labelled_event(tmp_path):
    with h5py.File(tmp_path / "coot.h5", "w") as file:
        file["clip_num"], file["vid_emb"] = [1, 2], [[1.0], [2.0]]
        file["clip_emb"] = [[10.0], [20.0], [30.0]]
    (tmp_path / "coot.json").write_text(json.dumps(["other", "a"]))
    assert read(tmp_path, "coot").rows.tolist() == [[2, 20], [2, 30]]
    with pytest.raises(UserError, match="describes 2 events"):
        read(tmp_path, "coot", replace(VIDEO, spans=(span(0, 1),)))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (np.ones((10, 64)), "are 64 wide, and the model reads 128"),
        (np.ones((300, 128)), "and the video lasts"),
        (np.ones(10), "not rows by channels"),
        (np.full((10, 128), np.nan), "not finite"),
        (np.array([[{}]]), "cannot be read as features"),
    ],
)
def test_features_that_do_not_fit_are_refused(tmp_path, rows, message):
    np.save(tmp_path / "v_a.npy", rows)
    with pytest.raises(UserError, match=message):
        make_provider(tmp_path).load_for_model(
            replace(PRESETS["bmt"][0], visual="none"), VIDEO, NullReporter()
        )


def test_gathered_features_read_back(toy_data, tmp_path):
    videos = [VideoSource(name, None, 23_040_000) for name in ("v_0", "absent")]
    output = tmp_path / "all.h5"
    runtime = RuntimeConfig(features=(toy_data,))
    kinds = ("i3d", "vggish")
    notices = Notices()
    write_features(ExtractJob(toy_data, output, runtime, tuple(videos), kinds), notices)
    assert notices.texts[-1] == "Videos: 1 of 2."
    for kind in kinds:
        before, after = (vars(read(place, kind, videos[0])) for place in (toy_data, output))
        np.testing.assert_equal(after, before)


def vggish_network():
    """torchvggish's layout, narrower."""
    nn = torch.nn
    layers = []
    for n, pooled in enumerate((True, True, False, True, False, True)):
        layers += [nn.Conv2d(4 if n else 1, 4, 3, padding=1), nn.ReLU()]
        if pooled:
            layers.append(nn.MaxPool2d(2))
    dense = [part for width in (96, 8, 8) for part in (nn.Linear(width, 8), nn.ReLU())]
    return nn.ModuleDict({"features": nn.Sequential(*layers), "embeddings": nn.Sequential(*dense)})


def test_vggish_in_blocks_equals_vggish_at_once(tmp_path):
    torch.manual_seed(0)
    network = vggish_network()
    torch.save(network.state_dict(), tmp_path / "vggish-10086976.pth")
    sound = "-f lavfi -i anoisesrc=d=40:seed=1 -f lavfi -i color=s=32x32:r=2:d=40 {}"
    media = probe(ffmpeg(sound, tmp_path / "noise.mkv"))
    rows = (
        make_provider(weights=(tmp_path,))
        .load("vggish", video_source_of(media), NullReporter())
        .rows
    )
    samples = np.concatenate(list(read_audio_blocks(media, 16_000, 1, 16_000)))[:, 0]
    with torch.no_grad():
        maps = network["features"](torch.from_numpy(vggish.log_mel(samples))[:, None])
        expected = network["embeddings"](maps.permute(0, 2, 3, 1).flatten(1))
    assert rows.shape == (41, 8)
    np.testing.assert_allclose(rows, expected, atol=1e-5)


def i3d_weights(channels):
    units = {"conv3d_1a_7x7": (channels, 7), "conv3d_2b_1x1": (1, 1), "conv3d_2c_3x3": (1, 3)}
    for block in ("3b", "3c", "4b", "4c", "4d", "4e", "4f", "5b", "5c"):
        width = 1 if block == "3b" else 4
        branches = dict.fromkeys(("0", "1.0", "2.0", "3.1"), (width, 1))
        for name, shape in (branches | dict.fromkeys(("1.1", "2.1"), (1, 3))).items():
            units[f"mixed_{block}.branch_{name}"] = shape
    weights = {}
    for name, (width, size) in units.items():
        weights[f"{name}.conv3d.weight"] = torch.rand(1, width, size, size, size) / width / size**3
        norm = torch.nn.BatchNorm3d(1).state_dict() | {"bias": torch.tensor([0.5])}
        weights |= {f"{name}.batch3d.{part}": tensor for part, tensor in norm.items()}
    return weights


def test_i3d_from_a_video_warns_of_its_flow(tmp_path):
    video = video_source_of(probe(write_video(tmp_path / "v.mp4", [(250,) * 3], 20)))
    config = replace(PRESETS["bmt"][0], audio="none", visual_width=4)

    def extract(reporter):
        provider = make_provider(weights=(tmp_path,))
        return ModelFeatures(config, {"features": {"i3d": ["published"]}}, provider).load(
            video, reporter
        )

    with pytest.raises(UserError, match="--feature-weights"):
        extract(NullReporter())
    torch.save(i3d_weights(3), tmp_path / "i3d_rgb.pt")
    torch.save({}, tmp_path / "i3d_flow.pt")
    with pytest.raises(UserError, match="do not fit the network"):
        extract(NullReporter())
    torch.save(i3d_weights(2), tmp_path / "i3d_flow.pt")
    notices = Notices()
    rows = extract(notices)["visual"].rows
    assert rows.shape == (1, 4)
    assert (rows > 0).all()
    assert "OpenCV's optical flow" in notices.texts[0]


@pytest.mark.parametrize(("frames", "stacks"), [(1, 1), (65, 1), (77, 1), (78, 2), (879, 14)])
def test_i3d_stacks(frames, stacks):
    frame_stacks = i3d.frame_stacks(frames)
    assert [len(stack) for stack in frame_stacks] == [65] * stacks
    assert max(map(max, frame_stacks)) < frames


def test_flow_is_scaled_as_i3d_expects():
    blocks = np.random.default_rng(0).integers(256, size=(16, 16, 3), dtype=np.uint8)
    frame = blocks.repeat(8, 0).repeat(8, 1)
    [flow] = i3d.optical_flow([frame, np.roll(frame, 4, axis=1)])
    assert np.median(flow, axis=(0, 1)) == pytest.approx([128 + 4 * 6.375, 128], abs=1)


@pytest.mark.model
def test_whisper_gives_a_row_a_second_and_none_for_silence(clip):
    provider, media = make_provider(), probe(sample_video())
    rows = provider.load("whisper", video_source_of(media), NullReporter()).rows
    assert rows.shape == (round(media.duration_us / 1e6), 384)
    assert len(np.unique(rows, axis=0)) == len(rows)
    assert (
        provider.load("whisper", video_source_of(probe(clip)), NullReporter()).origin == "silence"
    )
