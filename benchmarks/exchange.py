"""Time importing and exporting a file of ActivityNet labels, and a file ten times its size.

Each figure is for a new process, from its start. The window is timed until it first paints with the
project's videos listed and the events of one of them shown.

Usage: python benchmarks/exchange.py DATA/annotations/activitynet/train.json   (needs a display)
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

WINDOW_STARTS = 5
SCALE = 10
EXIT_AT_FIRST_PAINT = """
import gc, os, sys
from dvcapp.__main__ import main
gc.disable()  # as the program does before it imports the window
from dvcapp.ui.panels.video_view import VideoView
paint = VideoView.paintEvent
def paint_and_exit(self, event):
    paint(self, event)
    if self.window().document.events:
        os._exit(0)
VideoView.paintEvent = paint_and_exit
main(sys.argv[1:])
"""


class Usage(NamedTuple):
    seconds: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s and {self.peak_mb:.0f} MB"


def measure_python(*arguments: str | Path) -> Usage:
    """Run a Python process, and return its wall time and peak memory."""
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed")
    return Usage(seconds=time.perf_counter() - started, peak_mb=usage.ru_maxrss * 1024 / 1e6)


def measure_round_trip(source: Path, project: Path, output: Path) -> dict[str, Usage]:
    dvcapp = ("-m", "dvcapp")
    export_options = ("-f", "activitynet", "-o", output)
    return {
        "import": measure_python(*dvcapp, "import", source, "-p", project),
        "export": measure_python(*dvcapp, "export", "-p", project, *export_options),
    }


def events_of(labels: dict[str, Any]) -> list[tuple[str, Any, Any]]:
    return [(name, video["timestamps"], video["sentences"]) for name, video in labels.items()]


def main(source: Path, scratch: Path) -> None:
    os.environ["DVCAPP_DATA"] = str(scratch)
    labels = json.loads(source.read_text())
    project = scratch / "small.dvcproj"
    output = scratch / "exported.json"
    small = measure_round_trip(source, project, output)
    is_unchanged = events_of(json.loads(output.read_text())) == events_of(labels)
    print(f"{len(labels):,} videos; the same order, times and text: {is_unchanged}")

    starts = [measure_python("-c", EXIT_AT_FIRST_PAINT, project) for _ in range(WINDOW_STARTS)]
    print(f"The window opens it in {median(start.seconds for start in starts):.2f} s")

    large_source = scratch / "large.json"
    copies = {f"{name}{copy}": video for copy in range(SCALE) for name, video in labels.items()}
    large_source.write_text(json.dumps(copies))
    large = measure_round_trip(large_source, scratch / "large.dvcproj", output)
    for step in small:
        ratio = large[step].seconds / small[step].seconds
        print(f"{step}: {small[step]}; {SCALE} times as much {large[step]}, ratio {ratio:.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path)
    with tempfile.TemporaryDirectory() as folder:
        main(parser.parse_args().labels, Path(folder))
