"""Garbage is collected on the GUI thread only, and never in full during playback."""

import gc
import threading
import weakref

import pytest
import shiboken6
from PySide6.QtCore import QObject

from dvcapp.system.memory import gc_disabled
from dvcapp.ui.garbage_collector import GarbageCollector


class Cycle:
    def __init__(self):
        self.itself = self


@pytest.fixture
def new_collector(qapp):
    thresholds = gc.get_threshold()
    parent = QObject()
    yield lambda is_playing: GarbageCollector(parent, is_playing)
    shiboken6.delete(parent)
    gc.set_threshold(*thresholds)


def test_garbage_that_a_thread_makes_is_freed_on_the_gui_thread(new_collector, qtbot):
    with gc_disabled():  # as when the window starts
        new_collector(lambda: False)
    freeing_threads = set()

    def make_garbage():
        for _ in range(5000):
            weakref.finalize(Cycle(), lambda: freeing_threads.add(threading.current_thread()))

    thread = threading.Thread(target=make_garbage)
    thread.start()
    thread.join()
    assert not freeing_threads
    qtbot.waitUntil(lambda: freeing_threads == {threading.main_thread()})


def test_old_garbage_waits_for_the_end_of_playback(new_collector):
    is_playing = True
    collector = new_collector(lambda: is_playing)
    cycles = [Cycle() for _ in range(60_000)]
    first = weakref.ref(cycles[0])
    collector.collect_if_due()
    del cycles
    collector.collect_if_due()
    assert first() is not None
    is_playing = False
    collector.collect_if_due()
    assert first() is None
