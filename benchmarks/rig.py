"""The test videos and the window that the window's benchmarks share."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QEventLoop, QTimer

from dvcapp.core.jobs import RuntimeConfig
from dvcapp.system import paths
from dvcapp.ui.application import start_qt
from dvcapp.ui.garbage_collector import GarbageCollector
from dvcapp.ui.main_window import MainWindow
from dvcapp.workflows.models import ModelSelection

VIDEO_FOLDER = paths.cache_folder() / "benchmarks"
USER_ENVIRONMENT = dict(os.environ)
SCRATCH = tempfile.TemporaryDirectory()
os.environ["DVCAPP_DATA"] = os.environ["DVCAPP_CACHE"] = SCRATCH.name
_H264 = "-c:v libx264 -preset fast -g 250 -keyint_min 250 -sc_threshold 0 -pix_fmt yuv420p"


def encode_once(name: str, source: Path, *, input_options: str, output_options: str) -> Path:
    """Return a video that ffmpeg encodes from `source`, unless an earlier run left it."""
    path = VIDEO_FOLDER / name
    if not path.exists():
        VIDEO_FOLDER.mkdir(parents=True, exist_ok=True)
        partial_path = path.with_name(f"part-{name}")
        command = ["ffmpeg", "-nostdin", "-v", "error", "-y"]
        command += [*input_options.split(), "-i", str(source)]
        command += [*output_options.split(), str(partial_path)]
        subprocess.run(command, check=True)
        partial_path.rename(path)
    return path


def full_hd() -> Path:
    """Return the sample at 1080p30 and 6 Mbit/s, with noise so that it decodes like a camera's."""
    filters = "-vf fps=30,scale=1920:1080,noise=alls=5:allf=t"
    return encode_once(
        "1080p.mp4",
        paths.sample_video(),
        input_options="-stream_loop 1",
        output_options=f"-frames:v 750 {filters} {_H264} -b:v 6M -c:a aac -shortest",
    )


def three_hours() -> Path:
    """Return the sample at 1080p30 and a low bit rate, repeated for three hours."""
    short = encode_once(
        "lean.mp4",
        paths.sample_video(),
        input_options="-stream_loop 1",
        output_options=f"-vf fps=30,scale=1920:1080 -t 25 {_H264} -b:v 200k -c:a aac -b:a 32k",
    )
    return encode_once(
        "three-hours.mp4",
        short,
        input_options="-stream_loop 440",
        output_options="-t 10800 -c copy",
    )


def new_window() -> MainWindow:
    """Show a window, as big as the screen, that runs a model only when told to."""
    start_qt()
    window = MainWindow(ModelSelection.from_names([], RuntimeConfig()), "benchmark")
    GarbageCollector(window, lambda: window.player.playing)
    for action_id in ("draft_ahead", "speech"):
        window.action_collection[action_id].setChecked(False)
    _ = window.workbench.timeline  # otherwise a timer would create it during a measurement
    window.show()
    return window


def window_on(video: Path) -> MainWindow:
    window = new_window()
    window.services.opener.open([video], Path(SCRATCH.name, "benchmark.dvcproj"))
    wait_until(lambda: window.player.shown_index == 0)
    return window


def wait_until(condition: Callable[[], object], timeout_s: float = 900) -> None:
    """Run Qt's event loop until `condition` holds."""
    loop = QEventLoop()
    deadline = time.monotonic() + timeout_s

    def check() -> None:
        if condition() or time.monotonic() > deadline:
            loop.quit()

    timer = QTimer(interval=2)
    timer.timeout.connect(check)
    timer.start()
    loop.exec()
    if not condition():
        raise TimeoutError


def wait(seconds: float) -> None:
    """Run Qt's event loop for a while."""
    end = time.monotonic() + seconds
    wait_until(lambda: time.monotonic() > end)


def wait_for_previews(window: MainWindow) -> None:
    """Wait until the thumbnails and cuts are all there."""
    wait_until(lambda: window.services.previews.scanned_us == window.document.video.duration_us)


def on_paint(window: MainWindow, callback: Callable[[int], object]) -> None:
    """Call `callback` with the index of each frame, once it has been painted."""
    video_view = window.workbench.video_view
    paint = video_view.paintEvent

    def paint_and_report(event: object) -> None:
        paint(event)
        if not video_view.image.isNull():
            callback(window.player.shown_index)

    video_view.paintEvent = paint_and_report
