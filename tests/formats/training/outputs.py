"""Read what an export has written, without any of dvcapp's own code."""

import json
from pathlib import Path

import av
from numbered_videos import number_in


def json_lines(path):
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def frames_of(path):
    """Return the time and the RGB image of each frame."""
    with av.open(str(path)) as container:
        return [
            (frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)
        ]


def numbers_in(path):
    return [number_in(image) for _, image in frames_of(path)]
