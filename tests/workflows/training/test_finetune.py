"""What fine-tuning takes from a project, and what it may replace. No model runs here."""

from dataclasses import replace

import pytest
from helpers import conclude, draft, record, span, write_video

from dvcapp.core.annotation import edits
from dvcapp.core.annotation.records import VideoDecision
from dvcapp.core.dataset import LabelledVideo, TrainingData, VideoSource, hash_video_name
from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.jobs import Finished, RunStarted, RuntimeConfig
from dvcapp.core.models.finetune_report import CaptionMetrics, FinetuneReport
from dvcapp.engine.checkpoint import load_checkpoint, save_checkpoint
from dvcapp.media.probe import probe
from dvcapp.workflows import model_history
from dvcapp.workflows.drafting.redraft import plan_redrafts
from dvcapp.workflows.drafting.task import DraftTask
from dvcapp.workflows.models import ModelSelection
from dvcapp.workflows.training.finetune import build_finetune_job, finetune_job_from_project
from dvcapp.workflows.videos import register_video

FAST = ModelSelection.from_names(["fast"], RuntimeConfig())


def finetuned_model(path, *videos):
    parent = load_checkpoint(FAST.checkpoint)
    training = {**parent.training, "videos": [hash_video_name(name) for name in videos]}
    save_checkpoint(replace(parent, training=training), path)
    return ModelSelection.from_names([str(path)], RuntimeConfig())


@pytest.fixture
def drafted_video(project, tmp_path):
    def video(name, shade):
        path = write_video(tmp_path / f"{name}.mp4", [(shade, 0, 0)], 75)
        task = DraftTask(project.settings, register_video(project, probe(path), name, print), FAST)
        drafts = [draft(n, n + 1, f"Draft {n}.") for n in range(3)]
        for reply in (RunStarted("CPU", {"proposer": "change points"}), *drafts, Finished()):
            task.save_reply(project, reply)
        return task.video

    return video


def edit_first_event(project, video, edit, annotator="me"):
    first = project.load_events(video.id, annotator)[0]
    record(project, annotator, video.id, "Edit", [edit(first)])


def test_whole_videos_are_held_out_and_never_those_that_the_model_has_seen(tmp_path):
    def videos(*names):
        spans = tuple(span(n, n + 1) for n in range(5))
        return tuple(
            LabelledVideo(VideoSource(n, tmp_path, 0, spans), (("Text.",),) * 5) for n in names
        )

    def held_out_names(model, dataset):
        split = build_finetune_job(tmp_path, dataset, model, tmp_path, 0).dataset
        train = {video.source.name for video in split.train}
        held_out = {video.source.name for video in split.validation}
        assert sorted([*train, *held_out]) == list("abcdefghij")
        return held_out

    everything = TrainingData("all", videos(*"abcdefghij"), ())
    first = held_out_names(FAST, everything)
    assert len(first) == 2
    assert not first & held_out_names(
        finetuned_model(tmp_path / "one.safetensors", *first), everything
    )
    assert held_out_names(FAST, TrainingData("all", videos(*"abcdefg"), videos(*"hij"))) == set(
        "hij"
    )
    with pytest.raises(UserError, match="none is left to validate on"):
        held_out_names(finetuned_model(tmp_path / "two.safetensors", *"abcdefghij"), everything)


def test_only_reviewed_events_teach_and_one_video_is_too_few(project, drafted_video):
    first, second = drafted_video("a", 50), drafted_video("b", 150)
    edit_first_event(project, first, lambda event: edits.reword(event, "Mine."))
    with pytest.raises(UserError, match="two videos or more"):
        finetune_job_from_project(project, "me", FAST)
    edit_first_event(project, second, edits.accept)
    split = finetune_job_from_project(project, "me", FAST).dataset
    captions = {video.captions for video in (*split.train, *split.validation)}
    assert captions == {(("Mine.",),), (("Draft 0.",),)}


def test_only_what_nobody_has_touched_is_redrafted(project, drafted_video, tmp_path):
    names = "untouched", "edited", "flagged", "rejected", "skipped"
    videos = {name: drafted_video(name, 50 * n) for n, name in enumerate(names)}
    edit_first_event(project, videos["edited"], lambda event: edits.reword(event, "Mine."))
    edit_first_event(project, videos["flagged"], lambda event: edits.flag(event, "Look"), "other")
    edit_first_event(project, videos["rejected"], edits.reject)
    conclude(project, "me", videos["skipped"].id, "Skip", VideoDecision("skipped"))
    assert not list(plan_redrafts(project, FAST))
    tasks = {
        d.video.name: d
        for d in plan_redrafts(project, finetuned_model(tmp_path / "new.safetensors"))
    }
    rest = span(1, 2), span(2, 3)
    assert {name: each.job.spans for name, each in tasks.items()} == {
        "untouched": None,
        **dict.fromkeys(("edited", "flagged", "rejected"), rest),
    }
    for name, annotator in (("edited", "me"), ("flagged", "other"), ("rejected", "me")):
        first = project.load_events(videos[name].id, annotator)[0]
        for reply in (RunStarted("CPU", {}), draft(1, 2, "New."), draft(2, 3, "Too."), Finished()):
            tasks[name].save_reply(project, reply)
        kept, *others = project.load_events(videos[name].id, annotator)
        assert (kept, [event.text for event in others]) == (first, ["New.", "Too."])


def test_a_project_activates_models_and_rolls_back_through_them(project):
    for _ in range(2):
        model_history.activate_model(
            project, finetuned_model(model_history.next_model_path(project)).checkpoint
        )
    latest = model_history.active_model(project, FAST)
    assert latest.name == "learnt-2"
    latest.checkpoint.unlink()
    with pytest.raises(ModelError, match=r"learnt-2.*missing.*roll back"):
        model_history.active_model(project, FAST)
    for name in ("learnt-1", "fast"):
        model_history.roll_back_model(project)
        assert model_history.active_model(project, FAST).name == name
    with pytest.raises(UserError, match="no earlier model"):
        model_history.roll_back_model(project)


def test_a_model_is_better_only_if_it_scores_higher_and_leaves_no_more_to_edit():
    def is_improved(cider, edits):
        before = CaptionMetrics(cider=0.3, edits=5)
        return FinetuneReport(9, 1, before, CaptionMetrics(cider, edits), samples=()).improved

    assert is_improved(cider=0.5, edits=4)
    assert not is_improved(cider=0.5, edits=6)
    assert not is_improved(cider=0.3, edits=4)
