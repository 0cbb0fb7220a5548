"""The clips of training exports: their frames, their shape, and what a stop leaves behind."""

import signal
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
from formats.training.outputs import contents, frames_of, json_lines, numbers_in
from helpers import needs_posix

from dvcapp.core.progress import CancelledError, NullReporter
from dvcapp.workflows.exchange import clips
from dvcapp.workflows.exchange.exporting import ExportOptions, export_captions
from dvcapp.workflows.exchange.selection import CaptionFilter, select_captions

# The start and the end of each event, and the first and the last frame that it shows.
EVENTS = [
    (0, 0.4, 0, 9),
    (0.21, 1.01, 5, 25),  # both in mid-frame
    (1.8, 2.35, 45, 53),  # across a change of rate
    (2.55, 2.58, 55, 55),  # within one frame
    (4.7, 5.1, 77, 84),
    (5.5, 9, 105, 129),  # past the end
]
KILL_AT_THE_THIRD_CLIP = """
import os, signal, sys
from dvcapp.__main__ import main
from dvcapp.workflows.exchange import clips
cut_clip, calls = clips.cut_clip, []
def cut_and_die(*arguments):
    cut_clip(*arguments)
    calls.append(arguments)
    if len(calls) == 3:
        os.kill(os.getpid(), signal.SIGKILL)
clips.cut_clip = cut_and_die
main(sys.argv[1:])
"""


@pytest.fixture(autouse=True)
def events(run, add_numbered):
    add_numbered("v")
    rows = [f"v,{start},{end},Event {start}." for start, end, _, _ in EVENTS]
    Path("in.csv").write_text("\n".join(["video_id,start,end,caption", *rows]))
    run("import", "in.csv")


@pytest.fixture
def cut_spans(monkeypatch):
    """The spans that are really cut from now on."""
    spans = []
    cut_clip = clips.cut_clip

    def counting(media, span, *others):
        spans.append(span)
        cut_clip(media, span, *others)

    monkeypatch.setattr(clips, "cut_clip", counting)
    return spans


def clip_files(folder):
    return [Path(folder, row["file_name"]) for row in json_lines(f"{folder}/metadata.jsonl")]


def test_a_clip_has_exactly_the_frames_of_its_event(run):
    run("export", "-f", "clip-pairs", "-o", "out")
    found = [numbers_in(path) for path in clip_files("out")]
    assert found == [list(range(first, last + 1)) for _, _, first, last in EVENTS]


@pytest.mark.parametrize("fps", [4, 29.97])
def test_at_a_constant_rate_the_first_and_last_frames_are_still_the_events(run, fps):
    run("export", "-f", "clip-pairs", "-o", "out", "--fps", fps)
    for path, (start, end, first, last) in zip(clip_files("out"), EVENTS, strict=True):
        numbers = numbers_in(path)
        assert (numbers[0], numbers[-1], numbers) == (first, last, sorted(numbers))
        assert len(numbers) == pytest.approx((min(end, 6) - start) * fps, abs=1.1)
        for (earlier, _), (later, _) in pairwise(frames_of(path)):
            assert later - earlier == pytest.approx(1 / fps, abs=1e-4)


@pytest.mark.parametrize(
    ("size", "shape"), [("80", (48, 80, 3)), ("4000", (96, 160, 3)), ("64x64", (64, 64, 3))]
)
def test_a_size_limits_the_longer_side_or_crops(run, size, shape):
    run("export", "-f", "clip-pairs", "-o", "out", "--size", size)
    assert {image.shape for path in clip_files("out") for _, image in frames_of(path)} == {shape}


@pytest.mark.parametrize("name", ["sharegpt", "llava", "clip-pairs", "webdataset"])
def test_the_same_work_gives_the_same_bytes_with_any_number_of_workers(run, name):
    run("export", "-f", name, "-o", "first", "--workers", 1)
    run("export", "-f", name, "-o", "second", "--workers", 3)
    assert contents("first") == contents("second")
    assert not list(Path().glob(".dvcapp-*"))


@needs_posix
def test_a_killed_export_leaves_the_last_one_and_is_resumed(run, project, cut_spans):
    run("export", "-f", "sharegpt", "-o", "out")
    run("export", "-f", "sharegpt", "-o", "expected", "--size", "80")
    before = contents("out")
    command = ["export", "-f", "sharegpt", "-o", "out", "--size", "80", "--workers", "1"]
    killed = subprocess.run(
        [sys.executable, "-c", KILL_AT_THE_THIRD_CLIP, *command, "-p", project.path]
    )
    assert killed.returncode == -signal.SIGKILL
    assert contents("out") == before

    cut_spans.clear()
    assert "Resuming: 2 of 6 clips" in run(*command)
    assert len(cut_spans) == 4
    assert contents("out") == contents("expected")
    assert not list(Path().glob(".dvcapp-*"))


def test_clips_of_another_size_are_not_taken_for_finished(run, project, cut_spans):
    class StopAfterTwo(NullReporter):
        def progress(self, stage, done=0, total=0):
            if stage == clips.CUTTING_STAGE and done >= 2:
                raise CancelledError

    selected = select_captions(project, CaptionFilter(), pytest.fail)
    options = ExportOptions("clip-pairs", size="80", workers=1)
    with pytest.raises(CancelledError):
        export_captions(selected, options, Path("out"), pytest.fail, StopAfterTwo())
    assert (len(cut_spans), Path("out").exists()) == (2, False)
    assert "Resuming" not in run("export", "-f", "clip-pairs", "-o", "out")
    assert {frames_of(path)[0][1].shape for path in clip_files("out")} == {(96, 160, 3)}


def test_a_missing_video_is_named_with_the_remedy(run):
    Path("0.mp4").unlink()
    message = run("export", "-f", "sharegpt", "-o", "out", code=1)
    assert "0.mp4: there is no file to cut clips from" in message
    assert "--no-clips" in message
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("clip-pairs --size 333x200", "odd side"),
        ("clip-pairs --size big", "not a usable size"),
        ("clip-pairs --fps nan", "not a usable frame rate"),
        ("clip-pairs --workers 0", "too few"),
        ("clip-pairs --no-clips", "consists of clips"),
        ("csv --fps 8", "has no clips"),
        ("csv --task events", "only for sharegpt"),
        ("sharegpt --task poem", 'there is no "poem"'),
    ],
)
def test_an_impossible_option_is_a_usage_error(run, arguments, cause):
    assert cause in run("export", "-o", "out", "-f", *arguments.split(), code=2)
