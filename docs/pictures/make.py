"""Make the manual's pictures again, from the real window and the default model's real drafts.

    xvfb-run -a -s "-screen 0 1400x900x24" python docs/pictures/make.py FOLDER [NAME...]

FOLDER keeps the sample's drafts between runs, so empty it after the model has changed. The
corrections below are model-labelled examples. Look at the pictures afterwards, and check the
numbers that docs/research.md quotes from research.png.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image, ImageQt
from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QImage, QKeySequence, QPainter
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from dvcapp import api
from dvcapp.core.jobs import RuntimeConfig
from dvcapp.system.paths import sample_video
from dvcapp.ui.application import start_qt
from dvcapp.ui.garbage_collector import GarbageCollector
from dvcapp.ui.inspector.trace_controller import Experiment
from dvcapp.ui.main_window import MainWindow
from dvcapp.ui.widgets.dock import DockId
from dvcapp.workflows.models import ModelSelection

PICTURES = Path(__file__).parent
VIDEO_ID = sample_video().stem
EVENT_COUNT = 6
STREAM_EVENT = 2
BIRD_EVENT = 3
STREAM_CAPTION = "A stream runs through a flowery meadow."
BIRD_CAPTION = "A purple bird stretches on a branch."

SCREENSHOT_SIZE = 1360, 760
ANIMATION_SIZE = 1060, 638  # small, so that its text is legible at the width of a README
LEGEND_HEIGHT_PX = 36
TIMEOUT_S = 600


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("The window did not reach the expected state.")
        QApplication.processEvents()
        time.sleep(0.02)  # unlike QTest.qWait, this lets the window's threads run


def wait_until_idle(window: MainWindow) -> None:
    """Wait for the model, the thumbnails, the waveform and the frame at the playhead."""
    player, previews, jobs = window.player, window.services.previews, window.services.jobs
    wait_until(lambda: player.media is not None and jobs.current is None and not jobs.waiting)
    wait_until(lambda: previews.scanned_us == player.media.duration_us)
    wait_until(lambda: previews.decoded_audio_s >= player.media.duration_us / 1e6 - 1)
    wait_until(lambda: player.shown_index == player.media.frame_index_at(player.time_us))
    painted_at = time.monotonic() + 0.5
    wait_until(lambda: time.monotonic() > painted_at)


@contextmanager
def open_window(project: Path, size: tuple[int, int]) -> Iterator[MainWindow]:
    window = MainWindow(ModelSelection.from_names([], RuntimeConfig()), "demo")
    GarbageCollector(window, lambda: window.player.playing)
    window.action_collection["speech"].setChecked(False)  # nobody speaks in the sample
    window.resize(*size)
    window.show()
    window.activateWindow()
    wait_until(window.isActiveWindow)
    window.services.opener.open([], project)
    wait_until_idle(window)
    try:
        yield window
    finally:
        window.close()


def press(window: MainWindow, *keys: str) -> None:
    for key in keys:
        QTest.keySequence(QApplication.focusWidget(), QKeySequence(key))
        wait_until_idle(window)


def type_text(text: str) -> None:
    QTest.keyClicks(QApplication.focusWidget(), text)


def save_screenshot(window: MainWindow, name: str) -> None:
    wait_until_idle(window)
    ImageQt.fromqpixmap(window.grab()).convert("RGB").save(PICTURES / name, optimize=True)


class Animation:
    """Grabs the window after each step, so that the result does not depend on the machine's speed.

    A GIF frame has only 256 colours. Frames that show the same video frame form a shot and share a
    palette, so that the file needs to store only the few pixels that differ between them.
    """

    def __init__(self, window: MainWindow) -> None:
        self._window = window
        self._shots: list[list[Image.Image]] = []
        self._shown_index = -1  # of the video frame in the last shot
        self._durations_ms: list[int] = []

    def show(self, legend: str, duration_ms: int) -> None:
        """Add a frame of the window, with a line under it that says what was done."""
        QApplication.processEvents()
        width, height = self._window.width(), self._window.height()
        frame = QImage(width, height + LEGEND_HEIGHT_PX, QImage.Format.Format_RGB32)
        frame.fill(QColor("#e8edf5"))
        with QPainter(frame) as painter:
            painter.drawPixmap(0, 0, self._window.grab())
            font = painter.font()
            font.setPixelSize(18)
            painter.setFont(font)
            strip = QRect(0, height, width, LEGEND_HEIGHT_PX)
            painter.drawText(strip, Qt.AlignmentFlag.AlignCenter, legend)
        if self._window.player.shown_index != self._shown_index:
            self._shown_index = self._window.player.shown_index
            self._shots.append([])
        self._shots[-1].append(ImageQt.fromqimage(frame).convert("RGB"))
        self._durations_ms.append(duration_ms)

    def press(self, key: str, legend: str, duration_ms: int) -> None:
        press(self._window, key)
        self.show(legend, duration_ms)

    def rewrite(self, caption: str) -> None:
        self.press("Return", "Enter edits the caption", 700)
        for start in range(0, len(caption), 2):
            type_text(caption[start : start + 2])
            self.show("Type the correction", 90)
        self.show("Type the correction", 700)

    def save(self, path: Path) -> None:
        """Write the GIF. Only the video is dithered, because dithering would blur the text."""
        view = self._window.workbench.video_view
        left, top = view.mapTo(self._window, view.rect().topLeft()).toTuple()
        video_box = left, top, left + view.width(), top + view.height()
        frames = []
        for shot in self._shots:
            palette = shot[-1].quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=4)
            for original in shot:
                frame = original.quantize(palette=palette, dither=Image.Dither.NONE)
                frame.paste(original.crop(video_box).quantize(palette=palette), video_box)
                frames.append(frame)
        frames[0].save(path, append_images=frames[1:], duration=self._durations_ms, loop=0)


def make_review(project: Path) -> None:
    with open_window(project, ANIMATION_SIZE) as window:
        press(window, "Shift+Y")
        docks = window.workbench.docks
        docks[DockId.VIDEOS].hide()
        right_column = [docks[DockId.EVENTS], docks[DockId.DETAILS]]
        window.workbench.resizeDocks(right_column[:1], [576], Qt.Orientation.Horizontal)
        window.workbench.resizeDocks(right_column, [452, 132], Qt.Orientation.Vertical)
        window.workbench.resizeDocks([docks[DockId.TIMELINE]], [254], Qt.Orientation.Vertical)
        wait_until_idle(window)

        animation = Animation(window)
        animation.show("The model has drafted six events, with α for each word", 2200)
        animation.press("A", "A accepts a draft, and goes to the next", 1500)
        animation.press("A", "A again. This draft calls the stream a pond", 2000)
        animation.rewrite(STREAM_CAPTION)
        animation.press("Return", "Enter saves it, and goes to the next", 1200)
        animation.press("Shift+Right", "Shift+Right goes forward a second", 700)
        animation.press("Shift+Right", "Shift+Right goes forward a second", 900)
        animation.rewrite(BIRD_CAPTION)
        animation.press("Return", "Enter saves it, and goes to the next", 1200)
        animation.press("A", "A accepts", 1000)
        animation.press("A", "Every event is reviewed. Ctrl+E exports them", 2200)
        animation.save(PICTURES / "review.gif")


def make_window(project: Path) -> None:
    with open_window(project, SCREENSHOT_SIZE) as window:
        press(window, "A", "A", "Return")
        type_text(STREAM_CAPTION)
        press(window, "Return", "Shift+Right", "Shift+Right")
        save_screenshot(window, "window.png")


def make_research(project: Path) -> None:
    with open_window(project, SCREENSHOT_SIZE) as window:
        press(window, *["Down"] * BIRD_EVENT, "Shift+Y", "Ctrl+Shift+I", "W")
        window.services.traces.run_experiment(Experiment(sentence="A cartoon dog on a branch."))
        wait_until_idle(window)
        press(window, ".", ".", ".")
        print(window.services.trace_view.describe_selected_word())
        save_screenshot(window, "research.png")


def make_dataset(project: Path) -> None:
    """Let two annotators disagree about the stream and the bird, and show the second case."""
    for annotator in "a", "b":
        with api.open_project(project, annotator=annotator) as handle:
            drafts = handle.drafts(VIDEO_ID)
            for draft in drafts:
                handle.accept(draft)
            stream, bird = drafts[STREAM_EVENT], drafts[BIRD_EVENT]
            if annotator == "a":
                handle.edit(stream, caption=STREAM_CAPTION)
                handle.edit(bird, caption=BIRD_CAPTION)
            else:
                handle.edit(stream, caption="Water flows between grassy banks.")
                handle.edit(bird, caption="A bird yawns and spreads its wings.", end=18.25)
            handle.finish(VIDEO_ID)
    run_dvcapp("settle", "-p", project, "--easy")
    with open_window(project, SCREENSHOT_SIZE) as window:
        press(window, "Ctrl+J")
        wait_until(lambda: window.services.quality.is_ready)
        press(window, "P", "Shift+Right")
        save_screenshot(window, "dataset.png")


def make_figure(project: Path) -> None:
    figure = project.with_name("figure.png")  # its data and recipe are written beside it
    options = "--video", VIDEO_ID, "--event", str(BIRD_EVENT), "--word", "2"
    run_dvcapp("figure", "-p", project, *options, "-o", figure)
    with Image.open(figure) as image:
        image.convert("RGB").reduce(2).save(PICTURES / "figure.png", optimize=True)


def run_dvcapp(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "dvcapp", *arguments], check=True)


MAKERS = {
    "review": make_review,
    "window": make_window,
    "research": make_research,
    "dataset": make_dataset,
    "figure": make_figure,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(MAKERS)}; by default all")
    arguments = parser.parse_args()

    arguments.folder.mkdir(exist_ok=True)
    os.environ["DVCAPP_CACHE"] = str(arguments.folder / "cache")
    os.environ["DVCAPP_DATA"] = str(arguments.folder / "data")
    drafted = arguments.folder / "sample.dvcproj"
    with api.open_project(drafted) as handle:
        handle.draft(sample_video())
        if len(handle.drafts(VIDEO_ID)) != EVENT_COUNT:
            sys.exit("The sample has other events now, so this script's corrections do not fit.")

    start_qt()
    for name in arguments.names or MAKERS:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["DVCAPP_DATA"] = scratch  # each picture starts from the default settings
            MAKERS[name](Path(shutil.copy(drafted, scratch)))


if __name__ == "__main__":
    main()
