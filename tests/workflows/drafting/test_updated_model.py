"""What becomes of the drafts of an earlier version of a built-in model."""

from dataclasses import replace

import pytest
from helpers import draft

from dvcapp.core.errors import UserError
from dvcapp.core.jobs import Finished, RunStarted, RuntimeConfig
from dvcapp.engine.checkpoint import load_checkpoint, save_checkpoint
from dvcapp.engine.smolvlm.train import PRESETS
from dvcapp.media.probe import probe
from dvcapp.system.paths import checkpoint_path
from dvcapp.workflows.drafting.task import DraftTask
from dvcapp.workflows.models import ModelSelection
from dvcapp.workflows.videos import register_video

FAST = ModelSelection.from_names(["fast"], RuntimeConfig())


@pytest.fixture
def video(project, clip):
    return register_video(project, probe(clip), "clip", pytest.fail)


def draft_with_other_settings(project, video, path):
    """Store a run of a checkpoint that differs from `fast`, and return the run."""
    checkpoint = load_checkpoint(FAST.checkpoint)
    save_checkpoint(replace(checkpoint, settings=replace(checkpoint.settings, beams=7)), path)
    task = DraftTask(project.settings, video, ModelSelection.from_checkpoint(path, RuntimeConfig()))
    for reply in (RunStarted("CPU", {}), draft(0, 2, "An old draft."), Finished()):
        task.save_reply(project, reply)
    return project.runs.for_video(video.id)[-1]


def test_an_old_draft_is_traced_by_its_own_model_or_else_by_the_update(project, video, tmp_path):
    run = draft_with_other_settings(project, video, tmp_path / "fast.safetensors")
    assert not ModelSelection.from_run(run, RuntimeConfig()).is_update_of(run.provenance)
    (tmp_path / "fast.safetensors").unlink()
    model = ModelSelection.from_run(run, RuntimeConfig())
    assert (model.sha256, model.is_update_of(run.provenance)) == (FAST.sha256, True)


def test_no_built_in_model_stands_in_for_a_users_own(project, video, tmp_path):
    run = draft_with_other_settings(project, video, tmp_path / "mine.safetensors")
    (tmp_path / "mine.safetensors").unlink()
    assert not DraftTask(project.settings, video, FAST).is_already_done(project)
    with pytest.raises(UserError, match="gone or changed"):
        ModelSelection.from_run(run, RuntimeConfig())


def test_an_update_drafts_a_finished_video_again_only_with_new_settings(project, video, tmp_path):
    draft_with_other_settings(project, video, tmp_path / "fast.safetensors")
    assert DraftTask(project.settings, video, FAST).is_already_done(project)
    for change in ({"topic": "paint"}, {"longer_events": True}):
        settings = replace(project.settings, **change)
        assert not DraftTask(settings, video, FAST).is_already_done(project)


@pytest.mark.model
@pytest.mark.usefixtures("in_process")
def test_inspect_says_that_the_model_has_changed(project, video, tmp_path, dvcapp):
    draft_with_other_settings(project, video, tmp_path / "fast.safetensors")
    (tmp_path / "fast.safetensors").unlink()
    command = "inspect", "-p", project.path, "--video", "clip"
    status, out, err = dvcapp(*command)
    assert (status, "old" in out, "has changed" in err) == (0, True, False)
    status, out, err = dvcapp(*command, "--text", "All is red.")
    assert (status, "red" in out, "fast has changed since it wrote" in err) == (0, True, True)


@pytest.mark.parametrize("name", PRESETS)
def test_a_built_in_model_has_the_settings_of_its_recipe(name):
    settings, _ = PRESETS[name]
    assert load_checkpoint(checkpoint_path(name)).settings == settings
