"""The rows under α, attention on the video and interventions, with a scripted model process."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from helpers import draft, span
from PySide6.QtCore import QRectF

from dvcapp.core.annotation import edits
from dvcapp.core.annotation.records import new_id
from dvcapp.core.jobs import Finished, RunStarted, RuntimeConfig
from dvcapp.core.traces.attention import KEY_FRAME_SOURCE, AttentionMap, TraceDetail, pack_detail
from dvcapp.media.probe import probe
from dvcapp.ui.widgets.dock import DockId
from dvcapp.workflows.models import ModelSelection
from dvcapp.workflows.videos import register_video

KEY_FRAMES_US = 1_000_000, 3_000_000


def traced_again(original):
    """Return a draft whose words attend mostly to the top left of its second key frame."""
    token_count = len(original.trace.tokens)
    weights = np.full((token_count, 1, 2, 2, 2), 0.01, np.float32)
    weights[:, :, 1, 0, 0] = 0.5
    spans_us = np.array([(time_us, time_us + 1) for time_us in KEY_FRAMES_US])
    detail = TraceDetail(
        attention_maps=(
            AttentionMap(original.trace.layers[0].name, KEY_FRAME_SOURCE, spans_us, weights),
        ),
        drops={"picture": tuple(map(float, range(token_count)))},
    )
    trace = replace(original.trace, key_frames_us=KEY_FRAMES_US)
    return replace(original, id=new_id(), trace=trace, detail=pack_detail(detail))


@pytest.fixture
def window(scripted_runner, new_window, project, clip, qtbot):
    """A window on one event, whose run names the built-in model, with the inspector expanded."""
    model = ModelSelection.from_names(["fast"], RuntimeConfig())
    video = register_video(project, probe(clip), "clip", print)
    run_id = project.runs.start(video.id, "", model.name, RunStarted("CPU", model.provenance))
    project.runs.add_draft(run_id, draft(0, 4, "All is red."))
    project.runs.end(run_id, "finished")
    opened = new_window(project.path)
    qtbot.waitUntil(lambda: opened.player.shown_index == 0)
    opened.workbench.expand_inspector()
    return opened


def test_a_trace_adds_the_drops_and_shades_the_video_at_its_key_frames(window, press, qtbot):
    page, view = window.workbench.inspector_page, window.workbench.video_view
    assert page.alpha.heatmap.row_labels[-1] == "Probability"
    assert "before the word is chosen" in page.explanation.text()
    assert "Press W" in page.explanation.text()

    press("W")
    runner = window.services.jobs.runner
    qtbot.waitUntil(lambda: bool(runner.jobs))
    assert (runner.jobs[-1].trial.text, runner.jobs[-1].trial.drops) == (
        "All is red.",
        ("picture",),
    )
    runner.replies += [traced_again(window.document.selected.draft), Finished()]
    qtbot.waitUntil(lambda: page.alpha.heatmap.row_labels[-1] == "Picture drop")
    assert "falls without the picture" in page.explanation.text()
    assert "no sound input" in page.explanation.text()
    assert "Press W" not in page.explanation.text()

    press(".", ".")
    assert "picture drop is +1.00" in page.footer.text()
    qtbot.waitUntil(lambda: "key frame 2 of 2" in view.attention_label)
    assert window.player.time_us == KEY_FRAMES_US[1]
    image, frame = view.grab().toImage(), view.frame_rect()

    def red_at(share):
        x, y = frame.left() + share * frame.width(), frame.top() + share * frame.height()
        return image.pixelColor(round(x), round(y)).red()

    assert red_at(0.45) > 180 > 60 > red_at(0.55)
    press("Shift+G")
    qtbot.waitUntil(lambda: "key frame 1 of 2" in view.attention_label)
    window.player.step(1)
    qtbot.waitUntil(lambda: "not a key frame" in view.attention_label)
    assert view.attention is None


def test_the_dialog_takes_interventions_with_layer_numbers(window, fill_in, qtbot):
    assert "Choose among: decoder.24.visual" in fill_in(window, "experiment", fix_alpha="3=0.5")
    values = {"fix_alpha": "24=0.5", "knock_out": "27:1, 27:2", "mask": "1-2", "shuffle": True}
    preview = fill_in(window, "experiment", **values)
    assert "α fixed at 0.5 in decoder.24.visual, head 1 of decoder.27.visual knocked out" in preview
    options = window.services.traces.experiment.ablation
    assert (len(options.knock_out), options.mask, options.shuffle) == (2, (span(1, 2),), 0)
    assert options in [trial.options for _, trial in window.services.traces.missing]
    fill_in(window, "experiment")  # the dialog shows them again as it reads them
    assert window.services.traces.experiment.ablation == options


def test_a_trace_comes_into_view_on_a_small_screen(window, press, qtbot):
    window.resize(1366, 728)
    press("Ctrl+Shift+I")
    workbench = window.workbench
    workbench.dock_layout.reset()
    assert workbench.docks[DockId.DETAILS].isHidden()
    corrected = draft(0, 4, "All of this small picture is a deep red.")
    window.document.edit_selected("Edit", partial(edits.reword, text=corrected.text))
    press("W")
    runner = window.services.jobs.runner
    qtbot.waitUntil(lambda: bool(runner.jobs))
    runner.replies += [traced_again(corrected), Finished()]
    qtbot.waitUntil(lambda: len(workbench.alpha.heatmaps) == 2)

    def check_that_every_new_word_is_visible():
        visible = QRectF(workbench.alpha.visibleRegion().boundingRect())
        rects = [rect for index, _, rect in workbench.alpha.word_rects() if index == 1]
        assert len({rect.y() for rect in rects}) == 2
        assert all(map(visible.contains, rects))

    qtbot.waitUntil(check_that_every_new_word_is_visible)


def test_the_picture_gets_its_room_back_from_the_expanded_inspector(window, press, qtbot):
    window.resize(1366, 728)
    press("Ctrl+Shift+I")
    window.workbench.dock_layout.reset()
    details, events = (window.workbench.docks[key] for key in (DockId.DETAILS, DockId.EVENTS))
    qtbot.waitUntil(lambda: events.width() < 450)
    width = events.width()
    press("Ctrl+Shift+I")
    qtbot.waitUntil(lambda: details.width() > width)
    press("Ctrl+Shift+I")
    qtbot.waitUntil(lambda: events.width() == width)
