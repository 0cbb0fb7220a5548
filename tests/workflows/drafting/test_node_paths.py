"""How a node of a cluster finds the videos and the checkpoints that the driver names."""

import pickle
import shutil
from pathlib import Path

import pytest

from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.jobs import AnalyzeJob, ProbeJob, RuntimeConfig
from dvcapp.media.probe import fingerprint
from dvcapp.runner.pool import PoolJob
from dvcapp.system import paths
from dvcapp.workflows.drafting.node_paths import NodeLocalizer
from dvcapp.workflows.models import ModelSelection

CHECKPOINT = Path(__file__).parents[2] / "compatibility/format-1/bmt.safetensors"


@pytest.fixture
def model(tmp_path):
    checkpoint = shutil.copy(CHECKPOINT, tmp_path / "tuned.safetensors")
    return ModelSelection.from_names([str(checkpoint)], RuntimeConfig(features=(Path("f.h5"),)))


@pytest.fixture
def localize(model):
    return pickle.loads(pickle.dumps(NodeLocalizer(model)))


def test_a_checkpoint_travels_and_other_paths_become_absolute(model, localize, clip, monkeypatch):
    features = Path("f.h5").absolute()
    model.checkpoint.unlink()
    monkeypatch.chdir(clip.parent)
    monkeypatch.setenv("DVCAPP_PRETRAINED", str(clip.parent))
    job = localize(PoolJob(AnalyzeJob(clip, model.captioner, model.runtime), fingerprint(clip)))
    copy = Path(job.model.location)
    assert (copy.name, copy.read_bytes()) == ("tuned.safetensors", CHECKPOINT.read_bytes())
    assert (job.runtime.features, job.runtime.pretrained_dir) == ((features,), clip.parent)


def test_a_video_is_found_by_its_fingerprint_in_the_nodes_folders(
    localize, clip, tmp_path, monkeypatch
):
    (tmp_path / "mount/day1").mkdir(parents=True)
    (tmp_path / "mount/day1/a.mp4").write_text("Another video.")
    monkeypatch.setenv("DVCAPP_VIDEOS", str(tmp_path / "mount"))
    request = PoolJob(ProbeJob(tmp_path / "driver/day1/a.mp4"), fingerprint(clip))
    with pytest.raises(UserError, match=r"a\.mp4 differs from .* DVCAPP_VIDEOS"):
        localize(request)
    right_one = shutil.copy(clip, tmp_path / "mount/a.mp4")
    assert localize(request).source == right_one


def test_a_node_without_the_videos_ends_the_batch(localize, clip):
    def error_types(count):
        types = []
        for _ in range(count):
            with pytest.raises(UserError, match="there is no such file") as raised:
                localize(PoolJob(ProbeJob(clip.with_name("gone.mp4")), "0"))
            types.append(raised.type)
        return types

    assert error_types(4) == [UserError] * 4
    localize(PoolJob(ProbeJob(clip), fingerprint(clip)))
    assert error_types(5) == [*[UserError] * 4, ModelError]


def test_another_version_on_a_node_is_refused(localize, clip, monkeypatch):
    monkeypatch.setattr(paths, "version", lambda: "0.0.1")
    with pytest.raises(ModelError, match=r"version 0\.0\.1 is installed"):
        localize(PoolJob(ProbeJob(clip), fingerprint(clip)))
