"""Build the projects that the benchmarks in this folder share, unless an earlier run left them.

All come from ActivityNet's training labels: 10,009 videos with 37,421 events, once or ten times.
In an *imported* project they are one import. In a *drafted* one, every event is a draft with α for
8 layers, and every video has a path, at which there is no file. One annotator has reviewed the
first half of its videos, with an edit for each event.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

SMALL, LARGE = 1, 10  # copies of the labels
KINDS = "imported", "drafted"
ANNOTATOR = "annotator"
LAYER_COUNT = 8
VIDEOS_PER_BATCH = 5000


class Usage(NamedTuple):
    cpu_s: float
    peak_mb: float


def run_dvcapp(*arguments: str | Path) -> Usage:
    """Run a command in a new process."""
    command = [sys.executable, "-m", "dvcapp", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return Usage(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def make_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("labels", type=Path)
    parser.add_argument("folder", type=Path, help="where the projects are kept between runs")
    parser.add_argument("--kind", choices=KINDS, action="append", help="by default, both")
    return parser


def labels_file(source: Path, folder: Path, copies: int) -> Path:
    return _build_once(folder / f"labels-{copies}.json", _write_labels, source, copies)


def project_file(source: Path, folder: Path, kind: str, copies: int) -> Path:
    write = _write_imported if kind == "imported" else _write_drafted
    labels = labels_file(source, folder, copies)
    return _build_once(folder / f"{kind}-{copies}.dvcproj", write, labels)


def table_file(source: Path, folder: Path, format_name: str) -> Path:
    """Return the large imported project's events, exported with a row for each."""
    project = project_file(source, folder, "imported", LARGE)
    return _build_once(folder / f"labels-{LARGE}.{format_name}", _export, project, format_name)


def _build_once(path: Path, write: Callable[..., None], *arguments: Any) -> Path:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial_path = path.with_name(f"part-{path.name}")
        partial_path.unlink(missing_ok=True)
        # A child's peak memory starts at its parent's size, so this process must stay small.
        builder = multiprocessing.Process(target=write, args=(partial_path, *arguments))
        builder.start()
        builder.join()
        if builder.exitcode:
            raise SystemExit(f"{path} could not be built")
        partial_path.rename(path)
    return path


def _write_labels(path: Path, source: Path, copies: int) -> None:
    labels = json.loads(source.read_text())
    repeated = {f"{name}{copy}": video for copy in range(copies) for name, video in labels.items()}
    path.write_text(json.dumps(repeated))


def _write_imported(path: Path, labels: Path) -> None:
    run_dvcapp("import", labels, "-p", path, "--annotator", ANNOTATOR)


def _export(path: Path, project: Path, format_name: str) -> None:
    run_dvcapp("export", "-p", project, "-f", format_name, "-o", path)


def _write_drafted(path: Path, labels: Path) -> None:
    from dvcapp.core.annotation import records
    from dvcapp.core.sequences import batched
    from dvcapp.core.time import Span, to_us
    from dvcapp.store.bulk_import import ImportBatch, insert_batch
    from dvcapp.store.edit_log import Change
    from dvcapp.store.project import Project
    from dvcapp.system.memory import gc_disabled

    def make_draft(times: list[float], sentence: str) -> records.Draft:
        tokens = tuple(f" {word}" for word in sentence.split())
        values = (0.5,) * len(tokens)
        layers = tuple(records.LayerTrace(f"layer {n}", values) for n in range(LAYER_COUNT))
        trace = records.Trace(tokens, values, layers)
        return records.Draft(Span(*map(to_us, times)), "".join(tokens).strip(), 0.5, trace)

    entries = sorted(json.loads(labels.read_text()).items())
    with gc_disabled(), Project(path, create=True) as project, project.database.begin_write():
        for numbered_entries in batched(enumerate(entries), VIDEOS_PER_BATCH):
            batch = ImportBatch()
            changes = []
            for number, (name, entry) in numbered_entries:
                video_id, fingerprint = records.new_id(), records.new_id()
                file = path.parent / "videos" / f"{name}.mp4"
                duration_us = to_us(entry["duration"])
                drafts = tuple(map(make_draft, entry["timestamps"], entry["sentences"]))
                run = records.Run(records.new_id(), "model", "CPU", {}, True, drafts)
                batch.new_videos.append(
                    records.Video(video_id, name, duration_us, fingerprint, file)
                )
                batch.runs.append((video_id, run))
                if 2 * number < len(entries):
                    for draft in drafts:
                        revision = records.Revision(draft.id, draft.span, draft.text, draft.id)
                        changes.append(Change(ANNOTATOR, "Accept", [(video_id, revision)], []))
                    decision = video_id, records.VideoDecision("finished")
                    changes.append(Change(ANNOTATOR, "Finish", [], [decision]))
            insert_batch(project.database, "lead", "Import", batch)
            project.history.record_many(changes)
