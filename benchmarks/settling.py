"""Time checks, agreement and settling with 1,000 and 10,000 events of each annotator in one video.

Two annotators have either imported their own labels or corrected the same drafts. The commands are
timed inside this process, so that the time to start Python does not flatter the ratios.

In the window, a choice, an undo or a redo is timed from its action until the result is painted.
While the list of cases opens, the waits for the event loop are timed.

Usage: python benchmarks/settling.py [commands] [window]   (the window needs a display)
"""

import argparse
import os
import random
import shutil
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import redirect_stderr, redirect_stdout, suppress
from functools import partial
from itertools import cycle, islice, pairwise
from pathlib import Path
from statistics import median
from typing import NamedTuple

import rig
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

from dvcapp.__main__ import main as run_dvcapp
from dvcapp.core.annotation.records import (
    Draft,
    Revision,
    RevisionKind,
    Run,
    Trace,
    Video,
    VideoDecision,
    new_id,
)
from dvcapp.core.annotation.video_annotations import CONSENSUS
from dvcapp.core.time import SECOND_US, Span
from dvcapp.store.bulk_import import ImportBatch, insert_batch
from dvcapp.store.project import Project
from dvcapp.ui.main_window import MainWindow
from dvcapp.workflows.team.bulk_settling import SettlingRules, apply_settling, plan_settling

FEW, MANY = 1_000, 10_000
EVENT_US = 4 * SECOND_US
TRACE = Trace(tokens=("Someone", " does", " step", "."), probabilities=(0.5,) * 4)
ROUNDS = 3
CHOICES = 60
UNDOS = 10
CHOICE_ACTIONS = "take_first", "take_second", "take_both", "take_neither"
COMMANDS = ("check", "--forbid-overlap"), ("agreement",), ("settle",), ("settle", "--easy")
SOURCES = "imported", "drafted"
SCRATCH = Path(rig.SCRATCH.name)


class Timing(NamedTuple):
    cpu_s: float  # of the calling thread, which in the window is the GUI thread
    wall_s: float


def measure(work: Callable[[], object]) -> Timing:
    cpu_start, wall_start = time.thread_time(), time.perf_counter()
    work()
    return Timing(time.thread_time() - cpu_start, time.perf_counter() - wall_start)


def write_project(source: str, count: int) -> Path:
    """Write a project in which each annotator has moved half the ends and reworded a third."""
    generator = random.Random(0)
    video = Video(new_id(), "long", count * EVENT_US, None, None)
    drafts = tuple(
        Draft(Span(n * EVENT_US, (n + 1) * EVENT_US), f"Someone does step {n}.", 0.5, TRACE)
        for n in range(count)
    )
    batch = ImportBatch(new_videos=[video])
    if source == "drafted":
        batch.runs.append((video.id, Run(new_id(), "model", "CPU", {}, True, drafts)))
    for name in "a", "b":
        batch.decisions[name].append((video.id, VideoDecision("finished")))
        for draft in drafts:
            end_us = draft.span.end_us - generator.choice([0, generator.randrange(SECOND_US)])
            span = Span(draft.span.start_us, end_us)
            text = generator.choice([draft.text, draft.text, f"{draft.text} It is {name}."])
            if source == "drafted":
                revision = Revision(draft.id, span, text, draft.id)
            else:
                revision = Revision(new_id(), span, text, None, RevisionKind.IMPORTED)
            batch.revisions[name].append((video.id, revision))
    path = SCRATCH / f"{source}-{count}.dvcproj"
    with Project(path, create=True) as project:
        insert_batch(project.database, "lead", "Import", batch)
    return path


def time_command(command: Sequence[str], project: Path) -> Timing:
    copy = shutil.copy(project, SCRATCH / "copy.dvcproj")

    def run() -> None:
        with suppress(SystemExit):
            run_dvcapp([*command, "-p", str(copy)])

    with Path(os.devnull).open("w") as null, redirect_stdout(null), redirect_stderr(null):
        return measure(run)


def report_commands(source: str, projects: dict[int, Path]) -> None:
    for command in COMMANDS:
        rounds = [
            {count: time_command(command, path) for count, path in projects.items()}
            for _ in range(ROUNDS)
        ]
        parts = []
        for clock in Timing._fields:
            few, many = (min(getattr(each[count], clock) for each in rounds) for count in projects)
            parts.append(f"{clock} {few:.2f} and {many:.2f}, ratio {many / few:.1f}")
        print(f"{source}, {' '.join(command)}: {'; '.join(parts)}", flush=True)


def report_window(window: MainWindow, source: str, project: Path, *, after_easy: bool) -> None:
    copy = shutil.copy(project, SCRATCH / f"window-{source}-{after_easy}.dvcproj")
    if after_easy:
        with Project(copy) as opened:
            apply_settling(opened, plan_settling(opened, SettlingRules(easy=True)))
    window.services.opener.open([], copy)
    quality = window.services.quality
    rig.wait_until(lambda: window.document.video is not None)
    window.document.refresh("a")
    rig.wait(0.5)
    switch = measure(lambda: window.document.refresh(CONSENSUS))
    rig.wait(0.5)
    opening = waits_while(
        window.action_collection["cases"].trigger, until=lambda: quality.current_case is not None
    )
    quality.go_to(len(quality.items) // 2)
    rig.wait(0.5)
    open_count = len(quality.items)
    print(f"{source}, {open_count:,} open cases")
    print(f"  switching annotator: {summarise([switch])}")
    print(f"  opening the list: {summarise(opening)}")

    choices = time_actions(window, islice(cycle(CHOICE_ACTIONS), CHOICES))
    assert len(quality.items) == open_count - CHOICES
    print(f"  a choice: {summarise(choices)}")
    undos = time_actions(window, ["undo"] * UNDOS)
    assert len(quality.items) == open_count - CHOICES + UNDOS
    redos = time_actions(window, ["redo"] * UNDOS)
    assert len(quality.items) == open_count - CHOICES
    print(f"  an undo or a redo: {summarise(undos + redos)}", flush=True)


def time_actions(window: MainWindow, action_ids: Iterable[str]) -> list[Timing]:
    def act(action_id: str) -> None:
        window.action_collection[action_id].trigger()
        window.document.writer.flush()  # on a busy machine, the window may not have waited
        QApplication.processEvents()

    timings = []
    for action_id in action_ids:
        timings.append(measure(partial(act, action_id)))
        rig.wait(0.05)
    return timings


def waits_while(start: Callable[[], object], until: Callable[[], bool]) -> list[Timing]:
    """Return the times between the ticks of a fast timer, from `start` until the result shows."""
    clocks = [(time.thread_time(), time.perf_counter())]
    timer = QTimer(interval=5)
    timer.timeout.connect(lambda: clocks.append((time.thread_time(), time.perf_counter())))
    timer.start()
    start()
    rig.wait_until(until)
    rig.wait(0.3)
    timer.stop()
    return [Timing(new[0] - old[0], new[1] - old[1]) for old, new in pairwise(clocks)]


def summarise(timings: Sequence[Timing]) -> str:
    return "; ".join(
        f"{clock} median {median(values):.3f}, longest {max(values):.3f}"
        for clock, values in zip(Timing._fields, zip(*timings, strict=True), strict=True)
    )


def main(parts: Sequence[str]) -> None:
    window = rig.new_window() if "window" in parts else None
    for source in SOURCES:
        many = write_project(source, MANY)
        if "commands" in parts:
            report_commands(source, {FEW: write_project(source, FEW), MANY: many})
        if window is not None:
            for after_easy in False, True:
                report_window(window, source, many, after_easy=after_easy)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["commands", "window"])
    main(parser.parse_args().parts)
