"""Exporting a project's captions."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from dvcapp.core.arrangement import standing
from dvcapp.core.errors import UserError
from dvcapp.core.events import latest_run
from dvcapp.core.files import replacing
from dvcapp.core.records import Caption, CaptionedVideo, Status, Video
from dvcapp.formats import Format
from dvcapp.store.project import SUFFIX, Project
from dvcapp.workflows.library import VIDEO_SUFFIXES

_UNSAFE_IN_A_NAME = re.compile(r'[\x00-\x1f\\/:*?"<>|%]')


@dataclass(frozen=True)
class Selection:
    """Which captions to export. By default, everything that a person vouches for."""

    drafts: bool = False  # each video's latest run instead
    annotator: str | None = None
    video: str | None = None


def gather(
    project: Project, selection: Selection, warn: Callable[[str], None]
) -> list[CaptionedVideo]:
    """Return the chosen captions by video name, leaving out videos that have none.

    A video that was finished without events stays, because "nothing happens here" is a label.
    """
    videos = [project.video(selection.video)] if selection.video else project.videos.all()
    empty = set[str]()
    if selection.drafts:
        captions = [_drafts(project, video, warn) for video in videos]
    else:
        captions = _labels(project, videos, selection.annotator, warn)
        empty = _finished_empty(project, selection.annotator)
    return [
        CaptionedVideo(video.name, video.duration_us, tuple(found))
        for video, found in zip(videos, captions, strict=True)
        if found or video.id in empty
    ]


def _finished_empty(project: Project, annotator: str | None) -> set[str]:
    return {
        video_id
        for name in ([annotator] if annotator else project.history.annotators())
        for video_id, verdict in project.history.verdicts(name).items()
        if verdict.state == "finished" and not standing(project.events(video_id, name))
    }


def _drafts(project: Project, video: Video, warn: Callable[[str], None]) -> list[Caption]:
    run = latest_run(project.runs.of(video.id))
    if run is None or not run.finished:
        state = "its drafts are incomplete" if run else "it has no drafts"
        warn(f"{video.name}: {state}. Draft it again to get them all.")
    return [Caption(d.span, d.text, Status.DRAFT, None) for d in (run.drafts if run else ())]


def _labels(
    project: Project, videos: list[Video], annotator: str | None, warn: Callable[[str], None]
) -> list[list[Caption]]:
    names = sorted(project.history.annotators())
    if annotator is not None:
        if annotator not in names:
            remedy = f"Choose one of: {', '.join(names)}" if names else "Review some drafts first."
            raise UserError(project.path, f'"{annotator}" has made no edits in it', remedy)
        names = [annotator]
    elif len(names) > 1:
        warn(f"This joins the events of {', '.join(names)}. Choose one with --annotator.")
    labels, undecided, blank = [], 0, 0
    for video in videos:
        events = [(name, e) for name in names or [""] for e in project.events(video.id, name)]
        found = [
            Caption(e.span, e.text, e.status, name, e.flag) for name, e in events if e.is_label
        ]
        labels.append(sorted(found, key=lambda caption: (caption.span, caption.text)))
        undecided += sum(e.status is Status.DRAFT for _, e in events)
        blank += sum(not e.text and e.status is not Status.REJECTED for _, e in events)
    if undecided:
        warn(f"Unreviewed drafts left out: {undecided}. Accept them, or export drafts instead.")
    if blank:
        warn(f"Events left out because they have no caption: {blank}.")
    if flagged := sum(caption.flag is not None for found in labels for caption in found):
        warn(f"Flagged events included: {flagged}.")
    return labels


def render(videos: list[CaptionedVideo], file_format: Format, subject: str | Path) -> bytes:
    """Return one file's content. Raises `UserError` if the format cannot hold that many videos."""
    if file_format.one_video and len(videos) > 1:
        cause = f"a {file_format.title} file holds one video, and there are {len(videos)}"
        raise UserError(subject, cause, "Export to a folder, or choose one with --video.")
    return file_format.write(videos).encode()


def write(videos: list[CaptionedVideo], file_format: Format, output: Path) -> None:
    """Write a file, replacing an old one only when complete, or a folder of one for each video."""
    if output.exists() and not (output.is_file() or output.is_dir()):
        raise UserError(output, "it is not an ordinary file", "Use `-o -` for standard output.")
    if output.suffix.lower() in (SUFFIX, *VIDEO_SUFFIXES) or _is_database(output):
        remedy = f"Choose a name that ends in {file_format.suffix}."
        raise UserError(output, "an export must not take the place of a project or video", remedy)
    files = {output: videos}
    if file_format.one_video and (output.is_dir() or (len(videos) > 1 and not output.suffix)):
        files = {output / f"{_file_name(v.name)}{file_format.suffix}": [v] for v in videos}
    for path, part in files.items():
        content = render(part, file_format, path)
        with replacing(path) as scratch:
            scratch.write_bytes(content)


def _is_database(path: Path) -> bool:
    """A project need not have the usual suffix."""
    with suppress(OSError), path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"
    return False


def _file_name(name: str) -> str:
    return _UNSAFE_IN_A_NAME.sub(lambda match: f"%{ord(match[0]):02X}", name)
