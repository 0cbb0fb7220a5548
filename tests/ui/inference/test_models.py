"""Choosing a trained model in the window, and training on what was reviewed there."""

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
