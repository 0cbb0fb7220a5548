"""The model writes nothing about a video that was assigned without drafts, however it is asked."""

from dataclasses import replace

import pytest
from helpers import record, span, write_video

from dvcapp.core.annotation import edits
from dvcapp.core.annotation.fields import Field, FieldType
from dvcapp.core.annotation.schema import Schema, Track
from dvcapp.media.probe import probe
from dvcapp.workflows import editing
from dvcapp.workflows.videos import register_video

pytestmark = pytest.mark.usefixtures("scripted_runner")

KEYS = "Ctrl+D", "Ctrl+Up", "Ctrl+Down", "R", "Shift+R", "W", "Shift+W"
SCHEMA = Schema((Track("", fields=(Field("people", FieldType.YES_NO, prompt="Anybody?"),)),))


@pytest.fixture
def blind_window(new_window, project, clip, qtbot):
    """A window on a blind video, in which the annotator has written one event."""
    video = register_video(project, probe(clip), "clip", print)
    editing.save_schema(project, SCHEMA)
    editing.update_settings(project, blind=(video.id,))
    record(project, "me", video.id, "Add", [replace(edits.add(span(0, 4)), text="All is red.")])
    window = new_window(project.path)
    qtbot.waitUntil(lambda: window.player.shown_index == 0)
    return window


def test_every_request_for_the_models_words_is_refused(blind_window, press, in_dialog):
    window, announced = blind_window, []
    window.document.announced.connect(announced.append)
    for key in KEYS:
        announced.clear()
        press(key)
        assert announced == ["This video is to be captioned without drafts from the model"], key
    window.action_collection["longer_events"].trigger()
    press("Ctrl+Shift+D")

    def try_prompt(dialog):
        assert "without drafts" in dialog.status.text()
        dialog.try_button.click()
        press("Esc")

    in_dialog("Ctrl+Shift+G", try_prompt)
    assert window.services.jobs.runner.jobs == []


def test_a_comparison_leaves_out_blind_videos(blind_window, project, tmp_path, qtbot):
    other = write_video(tmp_path / "other.mp4", [90], 100)
    video = register_video(project, probe(other), "other", print)
    record(project, "me", video.id, "Add", [replace(edits.add(span(0, 4)), text="All is grey.")])
    services = blind_window.services
    services.comparison.set_models([services.draft_scheduler.model], split=None)
    services.comparison.run_all()
    qtbot.waitUntil(lambda: "Queued" in blind_window.status.announcement.text())
    assert blind_window.status.announcement.text() == "Queued 1 run. Skipped 1 blind video."
    assert [task.video.name for task in services.jobs.pending_drafts] == ["other"]
