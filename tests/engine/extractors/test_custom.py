"""A user's own features: where they are found, what is refused, and training on them."""

import unicodedata

import h5py
import numpy as np
import pytest
import torch
import toys

from dvcapp.core.dataset import VideoSource
from dvcapp.core.errors import UserError
from dvcapp.core.jobs import RuntimeConfig
from dvcapp.core.models.presets import configure_preset
from dvcapp.core.progress import NullReporter
from dvcapp.engine.checkpoint import load_checkpoint
from dvcapp.engine.extractors.provider import FeatureProvider
from dvcapp.engine.papers.training.train import train

VIDEO = VideoSource("v_é", None, 4_000_000)
ROWS = np.arange(24.0).reshape(8, 3)
VISUAL = {"visual": "CLIP", "visual_stride": 0.5, "audio": "none"}
BOTH = VISUAL | {"audio": "clap", "audio_stride": 0.5}


def save(folder, place, rows=ROWS):
    """Write an array to a place such as "a/b.npy", or "a.h5:group/dataset"."""
    file_name, _, dataset = place.partition(":")
    path = folder / file_name
    path.parent.mkdir(exist_ok=True, parents=True)
    if dataset:
        with h5py.File(path, "a") as file:
            file[dataset] = rows
    else:
        np.save(path, rows)


def loader(settings, *folders):
    provider = FeatureProvider(RuntimeConfig(features=folders), torch.device("cpu"))
    config, _ = configure_preset("bmt", settings)
    return lambda video=VIDEO: provider.load_all(config, video, NullReporter())


@pytest.mark.parametrize(
    "place",
    [
        "v_é.npy",
        "deep/er/é.npy",
        "v_é.mp4.npy",
        unicodedata.normalize("NFD", "v_é.npy"),
        "all.h5:v_é",
        "all.hdf5:v_é/c3d_features",
    ],
)
def test_an_array_is_found_by_its_videos_name(tmp_path, place):
    save(tmp_path, place, ROWS.astype(np.float16)[..., None, None])
    save(tmp_path, "all.hdf5:v_é/timestamps", np.arange(8))
    features = loader(VISUAL, tmp_path)()["visual"]
    assert (features.rows.tolist(), features.stride_us) == (ROWS.tolist(), 500_000)


@pytest.mark.parametrize(
    "place", ["{}/train/v_é.npy", "v_é_{}.npy", "{}.h5:v_é", "a.h5:v_é/{}", "a.h5:{}/v_é"]
)
def test_names_tell_the_picture_from_the_sound(tmp_path, place):
    save(tmp_path, place.format("CLIP"))
    save(tmp_path, place.format("clap"), -ROWS)
    save(tmp_path, "v_é.npy", 2 * ROWS)
    features = loader(BOTH, tmp_path)()
    assert features["visual"].rows.tolist() == ROWS.tolist()
    assert features["audio"].rows.tolist() == (-ROWS).tolist()


def test_other_features_never_stand_in(tmp_path):
    save(tmp_path, "resnet/v_é.npy")
    with pytest.raises(UserError, match=r"Save them as clap/v_é\.npy"):
        loader(BOTH, tmp_path)()
    save(tmp_path, "swin/v_é.npy")
    with pytest.raises(UserError, match=r"could be .*resnet.* or .*swin"):
        loader(VISUAL, tmp_path)()
    save(tmp_path, "CLIP/v_other.npy")
    with pytest.raises(UserError, match="no CLIP features were found"):
        loader(VISUAL, tmp_path)()


def test_they_are_not_taken_for_vggish_nor_vggish_for_them(tmp_path):
    save(tmp_path, "mine/v_é.npy")
    with_vggish = VISUAL | {"audio": "vggish"}
    assert loader(with_vggish, tmp_path)()["audio"].origin == "silence"
    save(tmp_path, "vggish_npy/v_é.npy", np.ones((4, 128)))
    features = loader(with_vggish, tmp_path)()
    assert (features["visual"].rows.shape, features["audio"].rows.shape) == ((8, 3), (4, 128))


def test_features_that_are_added_later_or_lie_beside_the_video_are_found(tmp_path, clip):
    save(tmp_path, "feats/v_other.npy")
    load = loader(VISUAL, tmp_path / "feats")
    with pytest.raises(UserError, match="no CLIP features"):
        load()
    save(tmp_path, "feats/v_é.npy")
    assert len(load()["visual"].rows) == 8
    save(tmp_path, "clip_CLIP.npy", ROWS[:7])
    features = loader(BOTH)(VideoSource("clip", clip, 4_000_000))
    assert len(features["visual"].rows) == 7
    assert features["audio"].origin == "silence"  # the file has no sound track


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (ROWS[:0], "features are empty"),
        (ROWS[0], "not rows by channels"),
        (ROWS * np.nan, "not finite"),
        (ROWS.repeat(9, axis=0), "one row for every 0.5 s"),
    ],
)
def test_unusable_arrays_are_refused(tmp_path, rows, message):
    save(tmp_path, "v_é.npy", rows)
    with pytest.raises(UserError, match=message):
        loader(VISUAL, tmp_path)()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"visual": "dinvo2"}, "features are dinov2, .* --set visual_stride=0.5"),
        ({"audio_stride": 1}, "only for your own features"),
        (VISUAL | {"visual": "../clip"}, "one-word name"),
        (VISUAL | {"visual_stride": 1e-9}, "at least 0.001"),
        (BOTH | {"audio": "CLIP"}, "need different names"),
        ({"audio": "i3d"}, "one of none, whisper, vggish"),
    ],
)
def test_wrong_settings_are_explained(settings, message):
    with pytest.raises(ValueError, match=message):
        configure_preset("bmt", settings)


def test_a_doubtful_stride_is_reported_and_a_proposer_inherits_it(tmp_path):
    data = toys.write_dataset(tmp_path / "data", count=5)
    captioner, proposer = tmp_path / "captioner.safetensors", tmp_path / "proposer.safetensors"
    notices = toys.Notices()
    # The toy files ID_rgb.npy have a row for every 2.56 s.
    train(toys.job(data, captioner, "bmt", visual="rgb", visual_stride=2, epochs=1), notices)
    assert "for every 2.56 s, but visual_stride is 2." in notices.texts[0]
    train(toys.job(data, proposer, "bmt-proposer", encoder=captioner, epochs=1), NullReporter())
    config = load_checkpoint(proposer).settings
    assert (config.visual, config.visual_width, config.visual_stride) == ("rgb", 12, 2)
