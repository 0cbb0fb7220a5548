"""The real window with the real model."""

import json
import shutil
from pathlib import Path

import psutil
import pytest
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QFileDialog, QLineEdit

from dvcapp.system.paths import sample_video

pytestmark = pytest.mark.model
PATIENCE_MS = 600_000  # the first run downloads the models


def wait_for(qtbot, window, condition):
    qtbot.waitUntil(lambda: bool(condition() or window.messages.messages), timeout=PATIENCE_MS)
    assert window.messages.messages == []


def test_open_draft_edit_close_reopen_export(new_window, qtbot, press, tmp_path):
    project, export = tmp_path / "bunny.dvcproj", tmp_path / "out.jsonl"
    window = new_window(sample_video(), project=project)
    wait_for(qtbot, window, lambda: window.document.events)
    # Drafts come one by one, and editing need not wait.
    assert window.services.jobs.current is not None
    assert window.status.stage.text().startswith("Captioning")
    press("Return", "Ctrl+A", text="Dawn breaks over a meadow.")
    press("Ctrl+S", "Esc")  # this saves, and stays on the event
    wait_for(qtbot, window, lambda: window.services.jobs.current is None)
    assert window.status.model.text().startswith("Model fast on ")
    assert len({event.text for event in window.document.events}) >= 3
    press("Down")
    shown, accepted = window.workbench.alpha.heatmap, window.document.selected
    assert len(shown.layers) >= 2
    assert shown.words[0].alphas == tuple(layer.alpha[0] for layer in accepted.draft.trace.layers)
    press("A")
    before = window.document.events
    press("Ctrl+D")
    wait_for(qtbot, window, lambda: window.services.jobs.current is None)
    assert window.document.events[:2] == before[:2]
    assert len(window.document.events) == len(before)
    window.close()

    window = new_window(project)
    wait_for(qtbot, window, lambda: window.player.media)
    assert window.services.jobs.current is None

    def answer():
        dialog = window.findChild(QFileDialog)
        dialog.findChild(QLineEdit).setText(str(export))
        dialog.accept()

    QTimer.singleShot(0, answer)
    press("Ctrl+E")
    qtbot.waitUntil(lambda: not window.services.tasks.is_running)
    lines = [json.loads(line) for line in export.read_text().splitlines()]
    assert [(line["caption"], line["status"]) for line in lines] == [
        ("Dawn breaks over a meadow.", "edited"),
        (accepted.text, "accepted"),
    ]


def test_cancelling_and_a_dead_model_both_keep_the_drafts(
    new_window, qtbot, press, tmp_path, cache, monkeypatch
):
    # With its key frames cached, the run could finish before it is cancelled.
    key_frames = shutil.ignore_patterns("key-frame*")
    for folder in filter(Path.exists, (cache / "features", cache / "hashes")):
        shutil.copytree(folder, tmp_path / "cache" / folder.name, ignore=key_frames)
    monkeypatch.setenv("DVCAPP_CACHE", str(tmp_path / "cache"))
    window = new_window(sample_video(), project=tmp_path / "bunny.dvcproj")
    wait_for(qtbot, window, lambda: window.document.events)
    press("Ctrl+.")
    wait_for(qtbot, window, lambda: window.services.jobs.current is None)
    kept = [event.text for event in window.document.events]
    [run] = window.document.project.runs.for_video(window.document.video.id)
    assert not run.finished
    assert [draft.text for draft in run.drafts] == kept
    press("Ctrl+D")
    psutil.Process(window.services.jobs.runner.pid).kill()
    qtbot.waitUntil(lambda: window.services.jobs.current is None)
    assert "the model process stopped unexpectedly" in window.messages.messages[0]
    assert [event.text for event in window.document.events] == kept
