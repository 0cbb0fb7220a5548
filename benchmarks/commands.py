"""Running dvcapp's commands as a user would, with their time and memory."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

_MEASURED = """
import atexit, resource, sys
from dvcapp.__main__ import main
both = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
if __name__ == "__main__":
    atexit.register(lambda: print(sum(resource.getrusage(each).ru_maxrss for each in both)))
    main(sys.argv[1:])
"""


@dataclass(frozen=True)
class Ran:
    seconds: float
    peak_mb: float  # of the command and of its model process, added
    lines: list[str]
    status: int

    @property
    def captions(self) -> list[tuple[str, float, str]]:
        """What `analyze` drafted: each video's name, a start and a caption."""
        rows = (line.split("\t") for line in self.lines)
        return [(name, float(start), text) for name, start, _, text in rows]


def dvcapp(*arguments: object, cache: Path, allowed: tuple[int, ...] = (0,)) -> Ran:
    began = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", _MEASURED, *map(str, arguments)],
        env=os.environ | {"DVCAPP_CACHE": str(cache)},
        capture_output=True,
        text=True,
    )
    if done.returncode not in allowed or "Error:" in done.stderr:
        sys.exit(done.stderr)
    *lines, peak_kb = done.stdout.splitlines()
    return Ran(time.perf_counter() - began, int(peak_kb) / 1000, lines, done.returncode)


def write_labels(path: Path, videos: Mapping[str, Iterable[tuple[float, float, str]]]) -> Path:
    """Write each video's starts, ends and captions as ActivityNet JSON."""
    entries = {}
    for name, events in videos.items():
        starts, ends, texts = zip(*events, strict=True)
        spans = list(zip(starts, ends, strict=True))
        entries[name] = {"duration": max(ends), "timestamps": spans, "sentences": texts}
    path.write_text(json.dumps(entries))
    return path
