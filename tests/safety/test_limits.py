"""Input that exceeds a limit is refused with a message, and does not exhaust the machine.

On Linux, the commands run in a process that has 1.5 GB of address space and 30 s of CPU time.
"""

import json
import os
import subprocess
import sys
from fractions import Fraction

import av
import numpy as np
import pytest
from helpers import add_video, ffmpeg, record, span

from dvcapp.core import limits
from dvcapp.core.annotation import edits
from dvcapp.core.annotation.records import Revision
from dvcapp.core.errors import UserError
from dvcapp.formats.registry import read_file
from dvcapp.media.probe import probe

TOO_LONG_CAPTION = "x" * (limits.MAX_CAPTION_CHARS + 1)
TOO_MANY_EVENTS = limits.MAX_EVENTS_PER_VIDEO + 1
CUE = "00:00:01,000 --> 00:00:02,000\n"


def labels_json(text="Words.", count=1, depth=2):
    entry = {"timestamps": [[0, 1]] * count, "sentences": [text] * count, "more": None}
    return json.dumps({"v": entry}).replace("null", "[" * (depth - 2) + "0" + "]" * (depth - 2))


def limit_resources():
    import resource  # Windows lacks it, and macOS refuses to limit the address space

    resource.setrlimit(resource.RLIMIT_AS, (1_500_000_000,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


def run_expecting_refusal(*arguments):
    prepare = limit_resources if sys.platform == "linux" else None
    command = [sys.executable, "-m", "dvcapp", *arguments]
    few_threads = os.environ | {"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"}
    result = subprocess.run(
        command, preexec_fn=prepare, env=few_threads, capture_output=True, text=True
    )
    assert result.returncode == 1, result.stderr
    assert "unexpected" not in result.stderr
    assert str(arguments[1]) in result.stderr
    return result.stderr


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: labels_json(depth=limits.MAX_NESTING_DEPTH + 1), "64 levels"),
        (lambda: "[" * 20_000_000, "64 levels"),
        (lambda: "<ANNOTATION_DOCUMENT>" + "<a>" * 5_000_000, "64 levels"),
        (lambda: labels_json(TOO_LONG_CAPTION), "limit is 20,000"),
        (lambda: f"{CUE}{TOO_LONG_CAPTION * 500}", "limit is 20,000"),
        (lambda: f"start,end,caption\n0,1,{TOO_LONG_CAPTION * 500}", "limit of 20,000"),
        (lambda: labels_json(count=TOO_MANY_EVENTS), "100,000 events"),
        (lambda: f"{CUE}Words.\n\n" * TOO_MANY_EVENTS, "100,000 events"),
    ],
)
def test_annotations_past_a_limit_are_refused(tmp_path, content, cause):
    file = tmp_path / "big.txt"
    file.write_text(content())
    assert cause in run_expecting_refusal("import", file, "-p", tmp_path / "p.dvcproj")
    assert not (tmp_path / "p.dvcproj").exists()


def test_a_huge_or_endless_file_is_refused(tmp_path):
    with (file := tmp_path / "huge.json").open("wb") as opened:
        opened.truncate(20 * limits.MAX_ANNOTATION_BYTES)
    endless_files = ["/dev/zero"] if os.name == "posix" else []
    for path in (file, *endless_files):
        assert "over 200 MB" in run_expecting_refusal("import", path, "-p", tmp_path / "p.dvcproj")


def test_what_is_at_a_limit_is_taken(tmp_path):
    file = tmp_path / "in.json"
    file.write_text(labels_json(TOO_LONG_CAPTION[1:], depth=limits.MAX_NESTING_DEPTH))
    assert read_file(file).videos[0].captions[0].text == TOO_LONG_CAPTION[1:]


def test_a_huge_picture_is_refused(tmp_path):
    file = ffmpeg("-f lavfi -i color=size=9000x8000:d=0.04 -c:v mjpeg {}", tmp_path / "wide.mkv")
    assert "70 million pixels" in run_expecting_refusal(
        "still", file, "--at", "0", "-o", tmp_path / "s.png"
    )


def test_a_video_of_years_is_refused(tmp_path):
    with av.open(str(file := tmp_path / "long.mkv"), "w") as container:
        stream = container.add_stream("ffv1", rate=1, width=16, height=16)
        for seconds in (0, 1, 10**8):
            frame = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8), format="rgb24")
            frame.pts, frame.time_base = seconds, Fraction(1)
            container.mux(stream.encode(frame))
    assert "24 hours" in run_expecting_refusal("still", file, "--at", "0", "-o", tmp_path / "s.png")


def test_frames_are_counted_too(clip, monkeypatch):
    monkeypatch.setattr(limits, "MAX_VIDEO_FRAMES", 299)
    with pytest.raises(UserError, match="299 frames"):
        probe(clip)


def test_limits_hold_for_typing_and_across_imports(project, dvcapp, tmp_path, monkeypatch):
    video = add_video(project)
    with pytest.raises(UserError, match="limit is 20,000"):
        record(project, "me", video.id, "Edit", [Revision("e", span(0, 1), TOO_LONG_CAPTION, None)])
    record(project, "me", video.id, "Add", [edits.add(span(0, 1)) for _ in range(3)])
    monkeypatch.setattr(limits, "MAX_EVENTS_PER_VIDEO", 4)
    file = tmp_path / "in.json"
    file.write_text(labels_json(count=2))
    assert "over 4 events" in dvcapp("import", file, "-p", project.path, "--annotator", "me")[2]
    monkeypatch.setattr(limits, "MAX_EVENTS_PER_VIDEO", 2)
    assert "over 2 events" in dvcapp("merge", project.path, "-p", tmp_path / "lead.dvcproj")[2]
