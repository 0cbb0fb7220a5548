"""What the window's benchmarks share: their footage, and a window to drive."""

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
from dvcapp.ui.main_window import MainWindow
from dvcapp.workflows.models import ModelSelection

FOOTAGE = paths.cache_folder() / "benchmarks"
USER_ENVIRONMENT = dict(os.environ)
SCRATCH = tempfile.TemporaryDirectory()
os.environ["DVCAPP_DATA"] = os.environ["DVCAPP_CACHE"] = SCRATCH.name
_H264 = "-c:v libx264 -preset fast -g 250 -keyint_min 250 -sc_threshold 0 -pix_fmt yuv420p"


def made(name: str, source: Path | None, before: str, after: str) -> Path:
    """Return a file that ffmpeg makes once."""
    path = FOOTAGE / name
    if not path.exists():
        FOOTAGE.mkdir(parents=True, exist_ok=True)
        part = path.with_name(f"part-{name}")
        inputs = [*before.split(), *(["-i", str(source)] if source else [])]
        command = ["ffmpeg", "-nostdin", "-v", "error", "-y", *inputs, *after.split(), str(part)]
        subprocess.run(command, check=True)
        part.rename(path)
    return path


def full_hd() -> Path:
    """The sample at 1080p30 and 6 Mbit/s, with grain so that it decodes like camera footage."""
    picture = "-vf fps=30,scale=1920:1080,noise=alls=5:allf=t"
    after = f"-frames:v 750 {picture} {_H264} -b:v 6M -c:a aac -shortest"
    return made("1080p.mp4", paths.sample_video(), "-stream_loop 1", after)


def three_hours() -> Path:
    """The same at a low bit rate, repeated."""
    after = f"-vf fps=30,scale=1920:1080 -t 25 {_H264} -b:v 200k -c:a aac -b:a 32k"
    lean = made("lean.mp4", paths.sample_video(), "-stream_loop 1", after)
    return made("three-hours.mp4", lean, "-stream_loop 440", "-t 10800 -c copy")


def new_window() -> MainWindow:
    """Show a window, as big as the screen, that runs a model only when told to."""
    start_qt()
    window = MainWindow(ModelSelection.from_names([], RuntimeConfig()), "benchmark")
    for switch in ("draft_ahead", "speech"):
        window.commands[switch].setChecked(False)
    window.show()
    return window


def window_on(video: Path) -> MainWindow:
    window = new_window()
    window.services.opener.open([video], Path(SCRATCH.name, "benchmark.dvcproj"))
    until(lambda: window.player.shown_index == 0)
    return window


def until(condition: Callable[[], object], patience_s: float = 900) -> None:
    """Run Qt's event loop until `condition` holds."""
    loop, timer, deadline = QEventLoop(), QTimer(interval=2), time.monotonic() + patience_s
    timer.timeout.connect(lambda: (condition() or time.monotonic() > deadline) and loop.quit())
    timer.start()
    loop.exec()
    if not condition():
        raise TimeoutError


def rest(seconds: float) -> None:
    end = time.monotonic() + seconds
    until(lambda: time.monotonic() > end)


def surveyed(window: MainWindow) -> None:
    """Wait until the thumbnails and cuts are all there."""
    until(lambda: window.services.previews.scanned_us == window.document.video.duration_us)


def on_paint(window: MainWindow, note: Callable[[int], object]) -> None:
    """Call `note` with the number of each frame once it has been painted."""
    screen, paint = window.workbench.video_view, window.workbench.video_view.paintEvent

    def painted(event: object) -> None:
        paint(event)
        if not screen.image.isNull():
            note(window.player.shown_index)

    screen.paintEvent = painted
