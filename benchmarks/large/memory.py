"""Measure the peak memory and CPU time of importing, exporting and merging 100,000 videos.

Each figure is for a new process. `projects.py` describes the projects.

Usage: python benchmarks/large/memory.py DATA/annotations/activitynet/train.json FOLDER [STEP...]
"""

import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from projects import (
    ANNOTATOR,
    KINDS,
    LARGE,
    labels_file,
    make_parser,
    project_file,
    run_dvcapp,
    table_file,
)

Command = list[str | Path]


def commands(source: Path, folder: Path, kind: str, scratch: Path) -> Iterator[tuple[str, Command]]:
    """Yield the name and the arguments of each step. No step needs another."""
    project = project_file(source, folder, kind, LARGE)
    target = scratch / "target.dvcproj"
    for name in ("activitynet", "jsonl", "csv"):
        # Only half of the drafts are reviewed, so it takes the drafts to export every event.
        options = ["--drafts"] if kind == "drafted" else []
        output = scratch / f"export-{name}"
        yield f"export-{name}", ["export", "-p", project, "-f", name, "-o", output, *options]
    labels = labels_file(source, folder, LARGE)
    options = ["--drafts"] if kind == "drafted" else ["--annotator", ANNOTATOR]
    for step, command in {
        "import": ["import", labels, *options],
        "import-csv": ["import", table_file(source, folder, "csv"), *options],
        "import-jsonl": ["import", table_file(source, folder, "jsonl"), *options],
        "merge": ["merge", project],
    }.items():
        target.unlink(missing_ok=True)
        yield step, [*command, "-p", target]
    other_labels = ["import", labels, "--annotator", "other"]
    for step, command in {"import-more": other_labels, "merge-again": ["merge", project]}.items():
        shutil.copy(project, target)
        yield step, [*command, "-p", target]


if __name__ == "__main__":
    parser = make_parser(__doc__)
    parser.add_argument("steps", nargs="*", help="such as import or export-csv; by default all")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["DVCAPP_DATA"] = scratch
        for kind in arguments.kind or KINDS:
            for step, command in commands(arguments.labels, arguments.folder, kind, Path(scratch)):
                if step in arguments.steps or not arguments.steps:
                    cpu_s, peak_mb = run_dvcapp(*command)
                    print(f"{kind:9} {step:19} {peak_mb:5.0f} MB {cpu_s:6.1f} s", flush=True)
