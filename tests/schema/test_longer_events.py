"""The proposer's longer events go on a track of their own."""

from dataclasses import replace
from pathlib import Path

import pytest
from helpers import add_video, draft, span

from dvcapp.core.annotation.project_settings import ProjectSettings
from dvcapp.core.jobs import Finished, RunStarted, RuntimeConfig
from dvcapp.core.progress import NullReporter
from dvcapp.engine.pipeline import CaptionPipeline
from dvcapp.engine.proposers.change_points import ChangePointProposer
from dvcapp.media.probe import probe
from dvcapp.workflows.drafting.task import DraftTask
from dvcapp.workflows.models import ModelSelection

CHECKPOINT = Path(__file__).parents[1] / "compatibility/format-1/bmt.safetensors"
SPANS = [span(0, 4), span(0, 8), span(4, 8), span(4, 12), span(8, 12)]


@pytest.mark.parametrize("decided", [(), (span(0, 4), span(4, 8))])
def test_longer_events_are_drafted_on_their_own_track(decided, project, clip, monkeypatch):
    def caption(self, media, spans, *_):
        return iter([draft(*each.seconds, f"From {each}.") for each in spans])

    monkeypatch.setattr(ChangePointProposer, "propose", lambda *_: (SPANS, ()))
    monkeypatch.setattr(CaptionPipeline, "caption", caption)
    video = replace(add_video(project), path=clip)
    model = ModelSelection.from_names([str(CHECKPOINT)], RuntimeConfig("cpu"))
    task = DraftTask(ProjectSettings(longer_events=True), video, model, decided_spans=decided)
    pipeline = CaptionPipeline(model.captioner, model.runtime, NullReporter())
    media = probe(clip)
    spans, _ = pipeline.propose(media, task.job, NullReporter())
    drafts = pipeline.caption_proposals(media, spans, task.job, NullReporter())
    for reply in (RunStarted("CPU", {}), *drafts, Finished()):
        task.save_reply(project, reply)

    events = project.load_events(video.id, "me")
    assert {event.span: event.track for event in events if event.track} == {
        span(0, 8): "longer events",
        span(4, 12): "longer events",
    }
    assert len(events) == len(SPANS) - len(decided)
    assert project.settings.schema.has_track("longer events")
