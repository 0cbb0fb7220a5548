"""Drafting a video again from the command line does not double the drafts in progress."""

import json
from pathlib import Path

import pytest
from helpers import add_run, draft, record, span

from dvcapp.core.annotation import edits
from dvcapp.core.jobs import Finished, RuntimeConfig
from dvcapp.core.progress import NullReporter
from dvcapp.media.probe import probe
from dvcapp.workflows.drafting.batch import draft_files
from dvcapp.workflows.models import ModelSelection
from dvcapp.workflows.videos import register_video

CHECKPOINT = Path(__file__).parents[1] / "compatibility/format-1/bmt.safetensors"


class Recorder(NullReporter):
    """Stands in for both the runner and the callbacks."""

    def replies(self, job):
        self.job = job
        return [Finished()]

    def on_reply(self, video, reply):
        pass


@pytest.mark.parametrize("again", [False, True])
def test_changed_drafts_are_left_out_unless_someone_else_needs_them(again, project, clip):
    video = register_video(project, probe(clip), "clip", print)
    add_run(project, video, [draft(n, n + 3, "A man waves.") for n in (0, 3, 6, 9)])
    first, second, third, _ = project.load_events(video.id, "a")
    record(project, "a", video.id, "Replace", [edits.reword_without_accepting(first, "Hi.")])
    record(project, "a", video.id, "Split", edits.split(second, 4_000_000))
    record(project, "a", video.id, "Accept", [edits.accept(third)])
    model = ModelSelection.from_names([str(CHECKPOINT)], RuntimeConfig("cpu"))

    def left_out():
        recorder = Recorder()
        draft_files([clip], project, model, recorder, again=again, runner=recorder)
        return recorder.job.decided_spans

    assert left_out() == (span(0, 3), span(3, 4), span(3, 6), span(4, 6))
    record(project, "b", video.id, "Flag", [edits.flag(first, "")])
    assert left_out() == (span(0, 3),)


def test_given_segments_do_not_double_changed_drafts(installed_plugins, dvcapp, project, clip):
    segments = clip.with_name("segments.json")
    segments.write_text(json.dumps({"clip": {"timestamps": [[0, 4], [0, 4.5], [8, 12]]}}))

    def analyze(model):
        return dvcapp("analyze", clip, "-p", project.path, "--segments", segments, "--model", model)

    def events():
        return project.load_events(project.require_video("clip").id, "a")

    analyze("plain:Old")
    video = project.require_video("clip")
    first, _, third = events()
    record(project, "a", video.id, "Replace", [edits.reword_without_accepting(first, "Mine.")])
    record(project, "a", video.id, "Flag", [edits.flag(third, "")])
    assert "leaves out their spans" in analyze("plain:New")[2]
    assert [event.text for event in events()] == ["Mine.", "New at 0.", "Old at 8."]
    assert "1 already done" in analyze("plain:New")[2]

    record(project, "a", video.id, "Flag", [edits.flag(events()[1], "")])
    assert analyze("plain:Newer")[0] == 0
    assert [event.text for event in events()] == ["Mine.", "New at 0.", "Old at 8."]
