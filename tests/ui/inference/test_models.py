"""Choosing a trained model in the window, and training on what was reviewed there."""

import json

import numpy as np
import pytest
import toys

from dvcapp.workflows.training.datasets import from_project


def test_a_chosen_model_drafts_with_heatmaps_and_is_remembered(
    window_on, new_window, toy_video, toy_models, in_dialog, press, qtbot, project
):
    window = window_on(toy_video, (0, 4, "An older draft."))

    def choose(dialog):
        dialog.fields["captioner"].setText(str(toy_video))
        press("Return")
        assert dialog.isVisible()
        assert "boxes.mp4" in dialog.message.text()
        for key, path in zip(("captioner", "proposer"), toy_models, strict=True):
            dialog.fields[key].setText(str(path))
        press("Return")

    in_dialog("Ctrl+M", choose)
    press("Ctrl+D")
    qtbot.waitUntil(lambda: window.services.jobs.current is None, timeout=120_000)
    assert window.messages.messages == []
    assert all(" box " in event.text for event in window.document.events)
    assert window.status.model.text().startswith("Model boxes + spans on ")
    press("Down")
    assert len(window.workbench.alpha.heatmap.layers) == 4
    press("Return", "Ctrl+A", text="A green box hums loudly.")
    press("Ctrl+S", "Esc", "W")
    qtbot.waitUntil(lambda: window.services.jobs.current is None, timeout=120_000)
    old, new = window.workbench.alpha.heatmaps
    assert (old.stale, new.stale, new.matrix.title) == (True, False, "boxes, forced")
    assert window.document.suggestions == []
    window.close()

    window = new_window(project.path)
    window.restore_model()
    assert window.services.draft_scheduler.model.name == "boxes + spans"
    press(".", "Shift+L")
    timeline = window.workbench.timeline
    assert [series.name for series in timeline.attention.series] == ["visual", "audio"]
    assert len(timeline.alpha.rows) == 8
    assert window.services.jobs.runner.pid is None  # all of that came from the project


def test_only_reviewed_events_are_training_data(window, press, project):
    press("A", "Return", "Ctrl+A", text="Grass everywhere.")
    press("Return")
    [video] = from_project(project.path, None, print, finished_only=False).train
    assert video.captions == (("All is red.",), ("Grass everywhere.",))


def write_own_features(folder, name, colours):
    """Write rows of width 512, one for every 0.64 s, which tell the colour of each event."""
    codes = np.random.default_rng(0).normal(size=(3, 512))
    np.save(folder / f"{name}.npy", codes[colours].repeat(12, axis=0))


@pytest.mark.long
@pytest.mark.model  # the change points come from DINOv2
def test_mart_trains_on_features_from_a_folder_and_drafts_in_the_window(
    window_on, toy_video, in_dialog, press, qtbot, dvcapp, tmp_path
):
    folder = tmp_path / "feats"
    folder.mkdir()
    times = [[n * toys.EVENT_S, (n + 1) * toys.EVENT_S] for n in range(3)]
    labels = {}
    for n, colours in enumerate(np.random.default_rng(0).integers(3, size=(30, 3))):
        write_own_features(folder, f"v_{n}", colours)
        sentences = [f"A {toys.COLOURS[colour]} box." for colour in colours]
        labels[f"v_{n}"] = {"duration": times[-1][1], "timestamps": times, "sentences": sentences}
    (folder / "labels.json").write_text(json.dumps(labels))
    write_own_features(folder, "boxes", [2, 0, 1])
    checkpoint = tmp_path / "mine.safetensors"
    settings = {"visual": "clip", "visual_stride": 0.64, "post_attention": "km", "gamma": 0.1}
    settings |= {"width": 32, "video_slots": 16, "dropout": 0}
    settings |= {"epochs": 10, "patience": 3, "batch": 3, "learning_rate": 0.003}
    assert dvcapp(*toys.arguments(folder, checkpoint, "mart", **settings))[0] == 0

    window = window_on(toy_video, (0, 4, "An older draft."))

    def choose(dialog):
        dialog.fields["captioner"].setText(str(checkpoint))
        dialog.fields["features"].setText(str(folder))
        press("Return")

    in_dialog("Ctrl+M", choose)
    assert window.services.draft_scheduler.model.info.features == {"visual": "clip (512)"}
    press("Ctrl+D")
    qtbot.waitUntil(lambda: window.services.jobs.current is None, timeout=120_000)
    assert window.messages.messages == []
    texts = {event.span.seconds: event.text for event in window.document.events}
    assert [texts[tuple(each)] for each in times] == ["A blue box.", "A red box.", "A green box."]
    press("Down")
    assert len(window.workbench.alpha.heatmap.layers) == 2
