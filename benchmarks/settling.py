"""Time checks, agreement and settling with 1,000 and 10,000 events of each annotator in one video.

Two annotators have either imported their own labels or corrected the same drafts. The commands are
timed inside this process, so that the time to start Python does not flatter the ratios. A choice in
the window is timed from its action until the window has painted the next case.

Usage: python benchmarks/settling.py [commands] [window]   (the window needs a display)
"""

import argparse
import os
import random
import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr, redirect_stdout, suppress
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import NamedTuple

import rig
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
CHOICE_ACTIONS = "take_first", "take_second", "take_both", "take_neither"
COMMANDS = ("check", "--forbid-overlap"), ("agreement",), ("settle",), ("settle", "--easy")
SOURCES = "imported", "drafted"
SCRATCH = Path(rig.SCRATCH.name)


class Timing(NamedTuple):
    cpu_s: float  # of all this process's threads
    wall_s: float


def measure(work: Callable[[], object]) -> Timing:
    cpu_start, wall_start = time.process_time(), time.perf_counter()
    work()
    return Timing(time.process_time() - cpu_start, time.perf_counter() - wall_start)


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
    window.action_collection["cases"].trigger()
    quality = window.services.quality
    rig.wait_until(lambda: quality.current_case is not None)
    quality.go_to(len(quality.items) // 2)
    rig.wait(0.5)
    open_count = len(quality.items)

    def choose(action_id: str) -> None:
        window.action_collection[action_id].trigger()
        QApplication.processEvents()

    timings = []
    for action_id in islice(cycle(CHOICE_ACTIONS), CHOICES):
        timings.append(measure(partial(choose, action_id)))
        rig.wait(0.05)
    assert len(quality.items) == open_count - CHOICES
    parts = [
        f"{clock} median {median(values):.3f}, longest {max(values):.3f}"
        for clock, values in zip(Timing._fields, zip(*timings, strict=True), strict=True)
    ]
    print(f"{source}, a choice among {open_count:,} open cases: {'; '.join(parts)}", flush=True)


def main(parts: Sequence[str]) -> None:
    window = rig.new_window() if "window" in parts else None
    for source in SOURCES:
        projects = {count: write_project(source, count) for count in (FEW, MANY)}
        if "commands" in parts:
            report_commands(source, projects)
        if window is not None:
            for after_easy in False, True:
                report_window(window, source, projects[MANY], after_easy=after_easy)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["commands", "window"])
    main(parser.parse_args().parts)
