import json

import pytest
from mock_server import MockServer

from dvcapp.core.annotation.events import current_events


@pytest.fixture(autouse=True)
def no_key(monkeypatch):
    monkeypatch.delenv("DVCAPP_API_KEY", raising=False)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr("dvcapp.server.connection.FIRST_DELAY_S", 0.002)
    with MockServer() as started:
        yield started


@pytest.fixture
def segments(tmp_path):
    """Six events of the clip, two seconds each."""
    path = tmp_path / "segments.json"
    times = [[start, start + 2] for start in range(0, 12, 2)]
    path.write_text(json.dumps({"clip": {"duration": 12, "timestamps": times}}))
    return path


@pytest.fixture
def analyze(in_process, dvcapp, server, project, clip, segments):
    def run(*options):
        model = "--model", "openai:mock", "--server", server.url
        return dvcapp("analyze", clip, "-p", project.path, "--segments", segments, *model, *options)

    return run


@pytest.fixture
def runs(project):
    return lambda: project.runs.for_video(project.require_video("clip").id)


@pytest.fixture
def captions(runs):
    """Return a function that gives the captions of the clip's events, as the window shows them."""
    return lambda: [event.text for event in current_events(runs(), ())]
