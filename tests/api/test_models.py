"""A script drafts with any model, and captions a video without a project."""

import pytest
from helpers import span
from mock_server import MockServer

from dvcapp import api
from dvcapp.core.jobs import BoundaryScores
from dvcapp.runner.local import LocalRunner


def test_a_model_captions_spans_in_start_order(installed_plugins, clip):
    with api.load_model("plain:Shot") as model:
        drafts = model.caption(clip, [(8, 12), (0, 4)])
        assert [(each.video_id, each.start, each.caption) for each in drafts] == [
            ("clip", 0, "Shot at 0."),
            ("clip", 8, "Shot at 8."),
        ]
        with pytest.raises(api.UserError, match="has no α"):
            model.trace(clip, [(0, 4)])
        with pytest.raises(api.UserError, match="not pairs of times"):
            model.caption(clip, (0, 4))
    with pytest.raises(api.UserError):
        api.load_model("no-such-model")


def test_a_project_is_drafted_through_a_server_and_only_once(installed_plugins, clip, monkeypatch):
    from dvcapp.engine.pipeline import CaptionPipeline

    # The proposer would load a model of its own, which this test has no need of.
    proposal = [span(0, 4), span(8, 12)], BoundaryScores((0.0,) * 12)
    monkeypatch.setattr(CaptionPipeline, "propose", lambda *_: proposal)
    monkeypatch.setattr(
        CaptionPipeline,
        "caption_proposals",
        lambda self, media, spans, job, reporter: self.caption(
            media, spans, reporter, job.prompt_context
        ),
    )
    with MockServer() as server, api.open_project("new.dvcproj") as project:
        options = {"model": "openai:mock", "server": server.url, "prompt": "Name the colour."}
        drafts = project.draft(clip, **options)
        assert [(each.video_id, each.start) for each in drafts] == [("clip", 0), ("clip", 8)]
        assert "Name the colour." in str(server.captions_asked[-1].body)
        request_count = len(server.requests)
        assert project.draft("clip", **options) == project.draft(**options) == drafts
        assert len(server.requests) == request_count
        with pytest.raises(api.UserError, match="no server is chosen"):
            project.draft(model="openai:mock")


def test_an_interrupted_model_can_be_used_again(clip, monkeypatch):
    """A notebook's stop button raises KeyboardInterrupt while a job is running."""

    def interrupt(runner, timeout_s):
        raise KeyboardInterrupt

    monkeypatch.setattr(LocalRunner, "poll", interrupt)
    with api.load_model("fast") as model:
        for _ in range(2):  # the second would otherwise find the first one's job still running
            with pytest.raises(KeyboardInterrupt):
                model.caption(clip)
