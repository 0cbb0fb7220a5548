"""Time importing and exporting a file of ActivityNet labels, once and ten times over.

Each figure is for a new process, from its start. The window is timed until its first paint with
the project's videos listed and one's events shown.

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

STARTS = 5
_WINDOW = """
import gc, os, sys
from dvcapp.__main__ import main
gc.disable()  # as the program does before it imports the window
from dvcapp.ui.panels.video_view import VideoView
paint = VideoView.paintEvent
def painted(self, event):
    paint(self, event)
    if self.window().document.events:
        os._exit(0)
VideoView.paintEvent = painted
main(sys.argv[1:])
"""


def measured(*arguments: str | Path) -> tuple[float, float]:
    """Return the seconds and the peak megabytes of a Python process."""
    began, quiet = time.perf_counter(), subprocess.DEVNULL
    process = subprocess.Popen([sys.executable, *arguments], stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed")
    return time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e6


def there_and_back(source: Path, project: Path) -> dict[str, tuple[float, float]]:
    program, output = ("-m", "dvcapp"), project.with_suffix(".out.json")
    return {
        "import": measured(*program, "import", source, "-p", project),
        "export": measured(*program, "export", "-p", project, "-f", "activitynet", "-o", output),
    }


def main(source: Path, folder: Path) -> None:
    os.environ["DVCAPP_DATA"] = str(folder)
    labels, project = json.loads(source.read_text()), folder / "once.dvcproj"
    once = there_and_back(source, project)
    back = json.loads(project.with_suffix(".out.json").read_text())
    kept = [[(k, v["timestamps"], v["sentences"]) for k, v in x.items()] for x in (labels, back)]
    print(f"{len(labels):,} videos; the same order, times and text: {kept[0] == kept[1]}")
    opening = median(measured("-c", _WINDOW, project)[0] for _ in range(STARTS))
    print(f"The window opens it in {opening:.2f} s")
    tenfold = {f"{name}{n}": video for n in range(10) for name, video in labels.items()}
    (folder / "ten.json").write_text(json.dumps(tenfold))
    for name, (ten_s, ten_mb) in there_and_back(
        folder / "ten.json", folder / "ten.dvcproj"
    ).items():
        once_s, once_mb = once[name]
        print(
            f"{name}: {once_s:.1f} s and {once_mb:.0f} MB; ten times as much "
            f"{ten_s:.1f} s and {ten_mb:.0f} MB, ratio {ten_s / once_s:.1f}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path)
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args().labels, Path(scratch))
