"""Compare opening and editing a project of 100,000 videos with the same in one of 10,000.

Opening lasts from the start of the process until the first video's events and the list's rows are
painted. An edit rewords an event, and lasts until it is saved and painted. Edits are timed right
after opening, while the totals are being counted, and again once the window is idle. The two sizes
take turns, and the figures are medians. `projects.py` describes the projects.

Usage: python benchmarks/large/window.py DATA/annotations/activitynet/train.json FOLDER
(needs a display)
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import median

from projects import ANNOTATOR, KINDS, LARGE, SMALL, make_parser, project_file

STARTS = 3
EDITS = 30
IDLE_CPU_SHARE = 0.1
TOTALS = "until the totals show, CPU"
Figures = dict[str, float]


def measure_in_child(project: str, started: float, *, edit: bool) -> None:
    """Open the real window in this process, print the figures and exit."""
    from dvcapp import __main__
    from dvcapp.system.memory import gc_disabled, peak_resident_bytes

    with gc_disabled():  # as the program imports them
        from PySide6.QtCore import QEventLoop, QTimer
        from PySide6.QtWidgets import QApplication

        from dvcapp.core.annotation import edits
        from dvcapp.core.quality.review_progress import PROGRESS_NOT_LOADED
        from dvcapp.ui import application

    def run_events(seconds: float) -> None:
        loop = QEventLoop()
        QTimer.singleShot(round(1000 * seconds), loop.quit)
        loop.exec()

    def run_until(condition: Callable[[], object]) -> None:
        while not condition():
            run_events(0.01)

    def is_idle() -> bool:
        cpu_s = time.process_time()
        run_events(2.5)  # long enough for the first backup to have started
        return time.process_time() - cpu_s < 2.5 * IDLE_CPU_SHARE

    def time_edits(document, cpu_time: Callable[[], float]) -> tuple[float, float]:
        times = []
        for number in range(EDITS):
            before = time.perf_counter(), cpu_time()
            document.edit_selected("Reword", lambda event, n=number: edits.reword(event, f"{n}."))
            document.writer.flush()
            QApplication.processEvents()
            times.append((time.perf_counter() - before[0], cpu_time() - before[1]))
            run_events(0.02)
        elapsed_s, cpu_s = zip(*times, strict=True)
        return median(elapsed_s), median(cpu_s)

    def measure(window) -> None:
        document, figures = window.document, {}
        document.summaries_loaded.connect(lambda: figures.update({TOTALS: time.process_time()}))
        first_row = window.services.video_queue.ids.index(document.video.id)
        shown_ids = window.services.video_queue.ids[first_row : first_row + 5]
        run_until(window.windowHandle().isExposed)
        run_until(
            lambda: all(document.summaries[key] is not PROGRESS_NOT_LOADED for key in shown_ids)
        )
        QApplication.processEvents()
        figures["opening, elapsed"] = time.time() - started
        figures["opening, CPU"] = time.process_time()
        if edit:
            early = time_edits(document, time.thread_time)
            figures["early edit, elapsed"], figures["early edit, CPU of GUI thread"] = early
            run_until(lambda: TOTALS in figures)
            run_until(is_idle)
            idle = time_edits(document, time.process_time)
            figures["edit, elapsed"], figures["edit, CPU"] = idle
            figures["peak GB"] = peak_resident_bytes() / 1e9
        print(json.dumps(figures), flush=True)
        os._exit(0)

    application.run_event_loop = measure
    __main__.main([project])


def measure_project(project: Path, scratch: Path, *, edit: bool) -> Figures:
    if edit:
        project = shutil.copy(project, scratch)
    command = [sys.executable, __file__, "--child", str(project), str(time.time()), str(edit)]
    with tempfile.TemporaryDirectory() as data:
        folders = {"DVCAPP_DATA": data, "DVCAPP_CACHE": data, "LOGNAME": ANNOTATOR}
        output = subprocess.check_output(command, env=os.environ | folders)
    return json.loads(output)


def compare(source: Path, folder: Path, kind: str, scratch: Path) -> None:
    projects = {copies: project_file(source, folder, kind, copies) for copies in (SMALL, LARGE)}
    samples = defaultdict(lambda: defaultdict(list))
    for start in range(STARTS):
        for copies, project in projects.items():
            for name, value in measure_project(project, scratch, edit=start == 0).items():
                samples[name][copies].append(value)
    for name, by_size in samples.items():
        small, large = median(by_size[SMALL]), median(by_size[LARGE])
        print(f"{kind:9} {name:30} {small:8.4f} {large:8.4f}  ratio {large / small:.2f}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        measure_in_child(sys.argv[2], float(sys.argv[3]), edit=sys.argv[4] == "True")
    arguments = make_parser(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for kind in arguments.kind or KINDS:
            compare(arguments.labels, arguments.folder, kind, Path(scratch))
