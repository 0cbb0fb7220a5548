"""Run dvcapp's commands as a user would, and measure their time and peak memory."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

# Runs a command, and then prints its peak memory in kB as the last line of its output.
_MEASURING_SCRIPT = """
import atexit, resource, sys
from dvcapp.__main__ import main
both = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
if __name__ == "__main__":
    atexit.register(lambda: print(sum(resource.getrusage(each).ru_maxrss for each in both)))
    main(sys.argv[1:])
"""


@dataclass(frozen=True)
class CommandResult:
    """What a command printed, and what it cost."""

    seconds: float
    peak_mb: float  # the sum for the command and its model process
    lines: list[str]
    status: int

    @property
    def captions(self) -> list[tuple[str, float, str]]:
        """The drafts that `analyze` printed, each as its video's name, its start and its text."""
        rows = (line.split("\t") for line in self.lines)
        return [(name, float(start), text) for name, start, _, text in rows]


def dvcapp(*arguments: object, cache: Path, allowed: tuple[int, ...] = (0,)) -> CommandResult:
    """Run a command in a new process. Exit if it fails or its status is not among `allowed`."""
    started = time.perf_counter()
    process = subprocess.run(
        [sys.executable, "-c", _MEASURING_SCRIPT, *map(str, arguments)],
        env=os.environ | {"DVCAPP_CACHE": str(cache)},
        capture_output=True,
        text=True,
    )
    if process.returncode not in allowed or "Error:" in process.stderr:
        sys.exit(process.stderr)
    *lines, peak_kb = process.stdout.splitlines()
    return CommandResult(
        seconds=time.perf_counter() - started,
        peak_mb=int(peak_kb) / 1000,
        lines=lines,
        status=process.returncode,
    )


def write_labels(path: Path, videos: Mapping[str, Iterable[tuple[float, float, str]]]) -> Path:
    """Write each video's starts, ends and captions as ActivityNet JSON."""
    entries = {}
    for name, events in videos.items():
        starts, ends, texts = zip(*events, strict=True)
        spans = list(zip(starts, ends, strict=True))
        entries[name] = {"duration": max(ends), "timestamps": spans, "sentences": texts}
    path.write_text(json.dumps(entries))
    return path
