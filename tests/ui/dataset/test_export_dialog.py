"""Training exports and LeRobot datasets, through the window."""

import threading
from pathlib import Path

import pytest
from formats.training import robot_dataset
from formats.training.outputs import frames_of, json_lines
from helpers import pixels
from numbered_videos import number_in
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QCheckBox, QPushButton

from dvcapp.formats.registry import get_format
from dvcapp.ui.dataset.export_dialog import ExportDialog, ExportProgress
from dvcapp.workflows.exchange import clips

pytestmark = pytest.mark.usefixtures("scripted_runner")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_only_the_options_of_the_chosen_format_are_shown_and_used(window, press, qtbot):
    press("A")
    dialog = ExportDialog(window, window.document.project, splits=())
    qtbot.addWidget(dialog)
    fields = dialog.fields

    def shown_for(name):
        fields["format"].setCurrentText(get_format(name).title)
        names = "tasks", "include", "clips", "size", "shard_size", "bom"
        return [name for name in names if fields[name].isVisibleTo(dialog)]

    assert shown_for("csv") == ["include", "bom"]
    fields["include"].findChild(QCheckBox, "draft").setChecked(True)
    assert shown_for("huggingface") == ["include", "clips"]
    assert shown_for("sharegpt") == ["tasks", "clips", "size"]
    fields["tasks"].findChild(QCheckBox, "grounding").setChecked(True)
    qtbot.waitUntil(lambda: dialog.is_ready, timeout=60_000)
    options = dialog.outcome.options
    assert (options.tasks, options.include, options.clips) == (("caption", "grounding"), (), True)


def test_an_export_is_stopped_and_resumed(window, press, fill_in, monkeypatch, qtbot):
    press("A", "A", "A")
    title = get_format("sharegpt").title
    cut_clip, spans, second_began = clips.cut_clip, [], threading.Event()

    def stall_at_the_second(media, span, output, shape, should_stop):
        spans.append(span)
        if len(spans) == 2:
            second_began.set()
            while not should_stop():
                threading.Event().wait(0.01)
        cut_clip(media, span, output, shape, should_stop)

    def stop_if_stalled():
        if second_began.is_set():
            second_began.clear()
            window.findChild(ExportProgress).findChild(QPushButton).click()

    monkeypatch.setattr(clips, "cut_clip", stall_at_the_second)
    monkeypatch.setattr(clips, "_MAX_DEFAULT_WORKERS", 1)
    timer = QTimer(window, interval=10, timeout=stop_if_stalled)
    timer.start()
    fill_in(window, "publish", format=title, size="80", output="out")
    assert "The export was stopped" in window.status.announcement.text()
    assert not Path("out").exists()

    fill_in(window, "publish", format=title, size="80", output="out")
    assert len(spans) == 4
    rows = json_lines("out/train.jsonl")
    assert frames_of(Path("out", rows[2]["videos"][0]))[0][1].shape == (48, 80, 3)
    qtbot.waitUntil(lambda: window.findChild(ExportProgress) is None)


def test_a_lerobot_folder_opens_as_episodes_to_review(new_window, press, fill_in, qtbot, tmp_path):
    window = new_window(robot_dataset.write_dataset(tmp_path / "cups"))
    document = window.document
    qtbot.waitUntil(lambda: window.player.shown_index == 0, timeout=60_000)
    assert [event.text for event in document.events] == ["reach", "grasp"]
    assert len(document.videos) == 3
    press("A", "A")
    document.show_video(document.project.require_video("episode_000001"))

    def shows_the_first_frame():
        image = window.workbench.video_view.image
        assert not image.isNull()
        assert number_in(pixels(image.scaled(160, 96))) == 30

    qtbot.waitUntil(shows_the_first_frame)
    fill_in(window, "publish", format="LeRobot dataset", output="copy")
    assert [row["caption"] for row in json_lines("copy/meta/dvcapp_events.jsonl")] == [
        "reach",
        "grasp",
    ]
    assert not list(Path("copy").rglob("*.dvcproj*"))
