"""Measure the window: its start, dropped frames, panning, memory, and pauses beside the model.

Usage: python benchmarks/window.py [PART...]   (needs Linux, ffmpeg and a display)
"""

import argparse
import random
import resource
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path
from statistics import fmean, median, quantiles

import rig
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QApplication

from dvcapp.core.annotation import edits
from dvcapp.core.annotation.records import Revision, new_id
from dvcapp.core.time import Span

EVENT_COUNT = 10_000
PAN_COUNT = 100
START_COUNT = 11
_BARE_WINDOW_SCRIPT = """
import os, pyqtgraph as pg
from PySide6.QtCore import QTimer
application = pg.mkQApp()
class Plot(pg.PlotWidget):
    def paintEvent(self, event):
        super().paintEvent(event)
        os._exit(0)
plot = Plot()
plot.resize(application.primaryScreen().availableSize())
plot.show()
application.exec()
"""
# It exits when the first frame is painted or, if its first argument says so, the timeline.
_DVCAPP_SCRIPT = """
import gc, os, sys
from dvcapp.__main__ import main
gc.disable()  # as the program does before it imports the window
from dvcapp.ui.panels.video_view import VideoView
from dvcapp.ui.widgets.dock import Dock
def exit_after_paint(widget_class, is_ready):
    paint = widget_class.paintEvent
    def painted(self, event):
        paint(self, event)
        if is_ready(self):
            os._exit(0)
    widget_class.paintEvent = painted
def watch_timeline(dock, timeline, replace_content=Dock.replace_content):
    exit_after_paint(type(timeline.graph), lambda graph: True)
    replace_content(dock, timeline)
if sys.argv[1] == "timeline":
    Dock.replace_content = watch_timeline
else:
    exit_after_paint(VideoView, lambda view: not view.image.isNull())
main(sys.argv[2:])
"""


def start() -> None:
    """Time a new process on an existing project, until its first frame and until its timeline."""
    window = rig.window_on(rig.full_hd())
    project = window.document.project.path
    window.close()

    def timed(*arguments: str | Path) -> float:
        started_at = time.perf_counter()
        subprocess.run([sys.executable, "-c", *arguments], check=True)
        return time.perf_counter() - started_at

    rounds = [
        (
            timed(_BARE_WINDOW_SCRIPT),
            timed(_DVCAPP_SCRIPT, "frame", project),
            timed(_DVCAPP_SCRIPT, "timeline", project),
        )
        for _ in range(START_COUNT)
    ]
    bare_s, frame_s, timeline_s = map(median, zip(*rounds, strict=True))
    print(f"A bare pyqtgraph window: {bare_s:.2f} s")
    print(f"The first frame: {frame_s:.2f} s, ratio {frame_s / bare_s:.2f}")
    print(f"The timeline: {timeline_s:.2f} s, ratio {timeline_s / bare_s:.2f}")


def playback() -> None:
    """Count dropped frames when playing starts at once, while the previews are being decoded."""
    window = rig.window_on(rig.full_hd())
    painted = set()
    rig.on_paint(window, painted.add)
    window.player.toggle()
    rig.wait_until(lambda: not window.player.playing)
    frames = len(window.player.media.frame_times_us)
    dropped = frames - len(painted)
    size = window.workbench.video_view.image.size().toTuple()
    print(f"Dropped {dropped} of {frames} frames ({dropped / frames:.2%}), shown at {size}")
    _fill_caches(window)
    window.close()


def timeline() -> None:
    """Time panning and repainting, with thousands of events on a three-hour video."""
    window = rig.window_on(rig.three_hours())
    document = window.document
    view = window.workbench.timeline
    rng = random.Random(0)
    duration_us = document.video.duration_us
    starts_us = (rng.randrange(duration_us - 30_000_000) for _ in range(EVENT_COUNT))
    spans = (
        Span(start_us, start_us + rng.randrange(edits.MIN_LENGTH_US, 12_000_000))
        for start_us in starts_us
    )
    text = "A rabbit walks across a meadow and smells the flowers."
    revisions = [(document.video.id, Revision(new_id(), span, text, None)) for span in spans]
    document.edit_videos("Fill", revisions)
    rig.wait_until(lambda: window.services.previews.decoded_audio_s >= duration_us // 1e6)
    print(f"{len(document.events):,} events in {len(view.events.rows)} rows over three hours")
    for seconds in (10, 120, 1200, 9000):
        view.zoom_to(Span(0, round(seconds * 1e6 / 1.4)))
        times_ms = []
        for _ in range(PAN_COUNT):
            rig.wait(0.01)
            started_at = time.perf_counter()
            view.pan(0.002)
            QApplication.processEvents()
            times_ms.append(1000 * (time.perf_counter() - started_at))
        print(
            f"Pan and repaint with {seconds} s in view: mean {fmean(times_ms):.1f} ms, "
            f"95% within {quantiles(times_ms, n=20)[-1]:.1f} ms"
        )
    _fill_caches(window)
    window.close()


def model() -> None:
    """Measure the event loop's longest pause, and dropped frames, while the model drafts."""
    window = rig.window_on(rig.full_hd())
    tick_times = []
    painted = []
    rig.on_paint(window, painted.append)
    timer = QTimer(interval=1, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: tick_times.append(time.perf_counter()))
    timer.start()
    rig.wait(0.01)
    window.action_collection["draft"].trigger()
    while window.services.jobs.current:
        window.player.toggle()
        rig.wait_until(lambda: not (window.player.playing and window.services.jobs.current))
    print(
        f"Longest pause {1000 * max(b - a for a, b in pairwise(tick_times)):.0f} ms in the "
        f"{tick_times[-1] - tick_times[0]:.0f} s that the model took to load and write "
        f"{len(window.document.events)} drafts"
    )
    steps = [b - a for a, b in pairwise(painted) if b > a]
    print(f"Dropped {sum(steps) - len(steps)} of {sum(steps)} frames meanwhile")
    window.close()


def _fill_caches(window: rig.MainWindow) -> None:
    for seconds in (20, 8, 14):
        window.player.seek(seconds * 1_000_000)
        for _ in range(70):
            window.player.step(-1)
            wanted = window.player.media.frame_index_at(window.player.time_us)
            rig.wait_until(lambda wanted=wanted: window.player.shown_index == wanted)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    print(f"Peak memory, after seeking and stepping back: {peak_mb:.0f} MB")


PARTS = {part.__name__: part for part in (start, playback, timeline, model)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    names = parser.parse_args().parts
    if not names:
        names = list(PARTS)
    if len(names) == 1:
        PARTS[names[0]]()
    else:  # each in a fresh process, so that its memory is its own
        rig.full_hd()
        rig.three_hours()
        for name in names:
            subprocess.run([sys.executable, __file__, name], check=True, env=rig.USER_ENVIRONMENT)
