"""Compare 10,000 edits through the API with an import of as many events.

Both run in this process, so that Python's start does not flatter the ratio. The edits' time covers
the whole `with` block: opening the project, listing the drafts, editing and saving.

Usage: python benchmarks/scripting.py
"""

import os
import shutil
import time
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout, suppress
from functools import partial
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

from dvcapp import api
from dvcapp.__main__ import main as run_dvcapp

EVENT_COUNT = 10_000
VIDEO_COUNTS = 1, 100, 2_500
ROUNDS = 3


def write_events(path: Path, video_count: int) -> None:
    rows = [
        f"v{video},{4 * step},{4 * step + 4},Someone does step {step} of the task."
        for video in range(video_count)
        for step in range(EVENT_COUNT // video_count)
    ]
    path.write_text("\n".join(["video_id,start,end,caption", *rows]))


def import_events(table: Path, project: Path, *options: str) -> None:
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()), suppress(SystemExit):
        run_dvcapp(["import", str(table), "-p", str(project), *options])


def edit_drafts(path: Path) -> None:
    with api.open_project(path, annotator="script") as project:
        for video in project.videos():
            for draft in project.drafts(video):
                project.accept(draft, caption=f"{draft.caption} Well.", end=draft.end - 0.5)


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def compare(folder: Path, video_count: int) -> None:
    table, drafted = folder / "events.csv", folder / "drafted.dvcproj"
    write_events(table, video_count)
    import_events(table, drafted, "--drafts")
    imports, edits = [], []
    for number in range(ROUNDS):
        imported, edited = (folder / f"{name}-{number}.dvcproj" for name in ("imported", "edited"))
        shutil.copy(drafted, edited)
        imports.append(cpu_seconds(partial(import_events, table, imported)))
        edits.append(cpu_seconds(partial(edit_drafts, edited)))
    assert len(api.events(imported)) == len(api.events(edited)) == EVENT_COUNT
    print(
        f"{video_count:,} videos: import {min(imports):.2f} s, edits {min(edits):.2f} s, "
        f"ratio {min(edits) / min(imports):.2f}",
        flush=True,
    )


if __name__ == "__main__":
    for count in VIDEO_COUNTS:
        with TemporaryDirectory() as scratch:
            os.environ["DVCAPP_DATA"] = os.environ["DVCAPP_CACHE"] = scratch
            compare(Path(scratch), count)
