"""The window starts without its timeline, which then catches up with what is shown."""

import subprocess
import sys

import pytest
from helpers import row_texts

from dvcapp.core.jobs import RuntimeConfig
from dvcapp.ui.main_window import MainWindow
from dvcapp.ui.timeline.view import Timeline
from dvcapp.ui.widgets.dock import DockId
from dvcapp.workflows.models import ModelSelection


def test_the_window_is_imported_without_the_slowest_libraries():
    code = "import sys, dvcapp.ui.application; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pyqtgraph", "cv2", "matplotlib", "torch", "typer"} & set(modules)


@pytest.mark.parametrize("has_file", [True, False])
def test_the_timeline_follows_by_itself(qtbot, project, drafted, clip, has_file):
    drafted(clip, (1, 4, "All is red."), (4, 8, "All is green."))
    if not has_file:  # so no frame ever comes
        clip.unlink()
    window = MainWindow(ModelSelection.from_names(["fast"], RuntimeConfig()), "me")
    window.action_collection["speech"].setChecked(False)
    qtbot.addWidget(window)
    window.show()
    window.services.opener.open([project.path])
    dock = window.workbench.docks[DockId.TIMELINE]
    assert not isinstance(dock.widget(), Timeline)
    assert len(row_texts(window.workbench.events)) == 2

    qtbot.waitUntil(lambda: isinstance(dock.widget(), Timeline))
    timeline = dock.widget()
    assert timeline.isVisible()
    assert timeline.visible_span.end_us == window.document.duration_us
    assert timeline.events.playhead_us == 1_000_000
    assert timeline.events.selected.text == "All is red."
    assert window.workbench.video_view.subtitles == ["All is red."]
