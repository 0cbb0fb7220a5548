"""Small videos, drafts and runs for tests."""

import os
import shutil
import subprocess
from dataclasses import replace

import av
import numpy as np
import pytest

from dvcapp.core.annotation.records import Draft, EventStatus, LayerTrace, Trace, Video, new_id
from dvcapp.core.jobs import RunStarted
from dvcapp.core.time import Span, to_us

needs_posix = pytest.mark.skipif(os.name != "posix", reason="it needs POSIX signals or limits")


def write_video(path, colours, frames_each):
    """Write one shot of each colour, at 25 frames a second."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", rate=25, width=160, height=96)
        for colour in colours:
            rgb = av.VideoFrame.from_ndarray(np.full((96, 160, 3), colour, np.uint8), "rgb24")
            yuv = rgb.to_ndarray(format="yuv420p")  # converting takes longer than encoding
            for _ in range(frames_each):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(yuv, "yuv420p")))
        container.mux(stream.encode())
    return path


def span(start, end):
    return Span(to_us(start), to_us(end))


def draft(start, end, text, score=0.5):
    first, *rest = text.split(" ")
    tokens = (first, *(f" {word}" for word in rest))
    layers = tuple(
        LayerTrace(name, tuple(base + n / 100 for n in range(len(tokens))))
        for name, base in (("lower", 0.2), ("upper", 0.5))
    )
    return Draft(span(start, end), text, score, Trace(tokens, (score,) * len(tokens), layers))


def accepted(event):
    """Return a draft's event as it is once accepted, so that a retime or a split keeps it."""
    return replace(event, status=EventStatus.ACCEPTED)


def add_video(project, name="v"):
    video = Video(new_id(), name, to_us(12), None, None)
    project.videos.save(video)
    return video


def add_run(project, video, drafts, result="finished", suggests=False):
    started = RunStarted("CPU", {})
    run_id = project.runs.start(video.id, "request", "test", started, suggests=suggests)
    for each in drafts:
        project.runs.add_draft(run_id, each)
    if result:
        project.runs.end(run_id, result)


def record(project, name, video_id, label, revisions):
    project.history.record(name, label, [(video_id, each) for each in revisions])


def conclude(project, name, video_id, label, verdict):
    project.history.record(name, label, (), [(video_id, verdict)])


def ffmpeg(arguments, *paths):
    """Run ffmpeg, with each {} among the arguments standing for the next path."""
    remaining = iter(paths)
    words = [next(remaining) if word == "{}" else word for word in arguments.split()]
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-y", *words], check=True)
    return paths[-1]


def row_texts(list_view):
    """Return what a screen reader would say for each row of a list."""
    model = list_view.model()
    return [model.index(row).data() for row in range(model.rowCount())]


def pixels(image):
    """Return a QImage's blue, green, red and alpha."""
    rows = np.frombuffer(image.constBits(), np.uint8).reshape(image.height(), -1, 4)
    return rows[:, : image.width()].copy()


def write_talk(path, seconds, *lines):
    """Write a video in which a synthetic voice says each (start, text)."""
    if os.name == "nt" and shutil.which("espeak-ng") is None:
        pytest.skip("it needs espeak-ng")
    voices = [path.with_suffix(f".{n}.wav") for n in range(len(lines))]
    for voice, (_, text) in zip(voices, lines, strict=True):
        subprocess.run(["espeak-ng", "-v", "en-us", "-s", "140", "-w", voice, text], check=True)
    delays = "".join(f"[{n + 1}]adelay={1000 * at}[v{n}];" for n, (at, _) in enumerate(lines))
    mix = "".join(f"[v{n}]" for n in range(len(lines))) + f"amix={len(lines)}:normalize=0,apad"
    inputs = "-f lavfi -i color=teal:160x96:5" + " -i {}" * len(lines)
    return ffmpeg(f"{inputs} -filter_complex {delays}{mix} -t {seconds} {{}}", *voices, path)
