"""Panel layouts that were saved in settings.ini keep working."""

from PySide6.QtCore import Qt

from dvcapp.ui.settings import UserSettings
from dvcapp.ui.widgets.dock import DOCK_TITLES, DockId

AREA = Qt.DockWidgetArea

# Saved by commit 8af49c3, with every dock moved away from its default area and Details closed.
RELEASED_LAYOUT = (
    "AAAA/wAAAAD9AAAABAAAAAAAAAFnAAABrfwCAAAAAvsAAAAMAEUAdgBlAG4AdABzAQAAAPkAAAGtAAAAzAD////7AAAA"
    "DgBEAGUAdABhAGkAbABzCAAAAAD/////AAAAUwD///8AAAABAAABmgAAAa38AgAAAAL7AAAADABWAGkAZABlAG8AcwEA"
    "AAD5AAABrQAAAKcA////+wAAAA4ARABhAHQAYQBzAGUAdAAAAAAA/////wAAABMA////AAAAAgAABU4AAAD0/AEAAAAB"
    "+wAAABAAVABpAG0AZQBsAGkAbgBlAQAAAAAAAAVOAAAB4QD///8AAAADAAADuQAAAQz8AQAAAAH7AAAADgBDAG8AbQBw"
    "AGEAcgBlAAAAAAD/////AAAASgD///8AAAJDAAABrQAAAAQAAAAEAAAACAAAAAL8AAAAAA=="
)
RELEASED_AREAS = {
    DockId.VIDEOS: AREA.RightDockWidgetArea,
    DockId.EVENTS: AREA.LeftDockWidgetArea,
    DockId.DETAILS: AREA.LeftDockWidgetArea,
    DockId.TIMELINE: AREA.TopDockWidgetArea,
    DockId.DATASET: AREA.RightDockWidgetArea,
    DockId.COMPARE: AREA.BottomDockWidgetArea,
}


def test_a_released_layout_is_restored_after_every_title_is_reworded(window_on, clip, monkeypatch):
    for dock_id in DockId:
        monkeypatch.setitem(DOCK_TITLES, dock_id, f"Reworded {dock_id.name}")
    UserSettings().set("panels", RELEASED_LAYOUT)

    workbench = window_on(clip, (0, 4, "All is red.")).workbench

    for dock_id, area in RELEASED_AREAS.items():
        dock = workbench.docks[dock_id]
        assert dock.windowTitle() == f"Reworded {dock_id.name}"
        assert workbench.dockWidgetArea(dock) == area
    assert workbench.docks[DockId.EVENTS].isVisible()
    assert not workbench.docks[DockId.DETAILS].isVisible()
