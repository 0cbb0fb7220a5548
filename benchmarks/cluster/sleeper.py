"""A captioner plug-in that only sleeps, and tiny videos for it to sleep over.

`--model sleeper:SECONDS` takes that long for each video, and needs no processor meanwhile.
"""

import json
import os
import struct
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from dvcapp.api import CaptionContext, CaptionerBackend, LoadContext

EVENTS_PER_VIDEO = 4
_FRAMES_PER_SECOND = 5


class Sleeper:
    def __init__(self, context: LoadContext) -> None:
        self._sleep_s = float(context.location)

    def caption(self, spans: Sequence[object], context: CaptionContext) -> Iterator[str]:
        time.sleep(self._sleep_s)
        for number in range(len(spans)):
            yield f"Event {number} of {context.path.stem}."


BACKEND = CaptionerBackend(title="Sleeper", load=Sleeper, location_help="the seconds for a video")


def install(folder: Path) -> None:
    """Make the plug-in known to the programs that this one starts, as pip would."""
    metadata = folder / "sleeper-1.0.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: sleeper\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[dvcapp.captioners]\nsleeper = sleeper:BACKEND\n")
    search_path = [str(folder), str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, search_path))


def write_videos(folder: Path, count: int) -> Path:
    """Write videos that differ in their fingerprints, and return the file of their segments."""
    import av
    import numpy as np

    folder.mkdir(parents=True)
    template = folder.parent / "template.mp4"
    with av.open(str(template), "w") as container:
        stream = container.add_stream("libx264", _FRAMES_PER_SECOND, width=64, height=48)
        for index in range(EVENTS_PER_VIDEO * _FRAMES_PER_SECOND):
            picture = np.full((48, 64, 3), 10 * index, np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
        container.mux(stream.encode())

    content = template.read_bytes()
    timestamps = [[second, second + 1] for second in range(EVENTS_PER_VIDEO)]
    segments = {}
    for number in range(count):
        name = f"video{number:06d}"
        padding = struct.pack(">I4sI", 12, b"free", number)  # an MP4 box that readers skip
        (folder / f"{name}.mp4").write_bytes(content + padding)
        segments[name] = {"timestamps": timestamps}
    segments_file = folder.parent / "segments.json"
    segments_file.write_text(json.dumps(segments))
    return segments_file
