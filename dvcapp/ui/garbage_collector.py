"""Running Python's garbage collector on the GUI thread only.

Python collects in whichever thread happens to allocate, and Qt crashes if a widget is destroyed in
another thread than its own. pyqtgraph's `GarbageCollector` has the same aim. But `gc_disabled`
would switch automatic collection on again behind its back, and it scans everything during playback.
"""

import gc
from collections.abc import Callable

from PySide6.QtCore import QObject, QTimer

_CHECK_INTERVAL_MS = 100
_MIN_YOUNG_OBJECTS = 700  # Python's own threshold
_MIN_GROWTH_OBJECTS = 50_000
_MIN_GROWTH_SHARE = 0.25  # as in Python, which keeps the total cost of full collections linear


class GarbageCollector(QObject):
    """Switches off automatic collection for the whole process, and collects from a timer.

    Scanning the young objects is quick. A full collection can take a tenth of a second, so it waits
    until the heap has grown and `is_playing` returns false.
    """

    def __init__(self, parent: QObject, is_playing: Callable[[], bool]) -> None:
        super().__init__(parent)
        self._is_playing = is_playing
        self._old_count = 0  # of the objects that the last full collection left
        self._growth = 0  # roughly how many have joined them since
        gc.set_threshold(0)  # unlike `gc.disable`, this is not undone by `gc.enable`
        timer = QTimer(self, interval=_CHECK_INTERVAL_MS)
        timer.timeout.connect(self.collect_if_due)
        timer.start()

    def collect_if_due(self) -> None:
        if not gc.isenabled():
            return  # a thread is loading many objects inside `gc_disabled`
        young_count, _, _ = gc.get_count()
        if young_count > _MIN_YOUNG_OBJECTS:
            self._growth += young_count - gc.collect(1)
        has_grown = self._growth > max(_MIN_GROWTH_OBJECTS, _MIN_GROWTH_SHARE * self._old_count)
        if has_grown and not self._is_playing():
            gc.collect()
            self._old_count = len(gc.get_objects())
            self._growth = 0
