"""What the window reads from a project in one go: an overview, and one video's annotations."""

from collections.abc import Sequence
from dataclasses import dataclass

from dvcapp.core.annotation.project_settings import ProjectSettings
from dvcapp.core.annotation.records import Event, EventStatus, Video
from dvcapp.core.annotation.video_annotations import VideoAnnotations
from dvcapp.store.history import UndoableEdit
from dvcapp.store.project import Project
from dvcapp.store.videos import VideoCatalog
from dvcapp.system.memory import gc_disabled
from dvcapp.ui.project.summaries.table import SummaryBatch, read_summaries
from dvcapp.workflows.editing import default_annotator

# With more videos than this, the window appears first and their review progress follows.
_MAX_VIDEOS_READ_AT_ONCE = 1000


@dataclass(frozen=True)
class ProjectSnapshot:
    """The overview of a project for one annotator."""

    data_version: int
    settings: ProjectSettings
    annotator: str
    annotators: list[str]
    videos: VideoCatalog
    summaries: SummaryBatch | None  # of every video; None if that would take too long


@dataclass(frozen=True)
class VideoSnapshot:
    """One video's saved annotations, and what one annotator could undo or redo."""

    annotations: VideoAnnotations
    events_of_others: dict[str, list[Event]]
    next_undo: UndoableEdit | None
    next_redo: UndoableEdit | None


def read_project(project: Project, annotator: str | None) -> ProjectSnapshot:
    """Read the overview. Without an annotator, the project's own or the likeliest is taken."""
    with gc_disabled():
        data_version = project.database.data_version()
        videos = VideoCatalog(project.database)
        annotators = project.history.annotators()
        settings = project.settings
        annotator = annotator or settings.annotator or default_annotator(project, annotators)
        summaries = None
        if len(videos) <= _MAX_VIDEOS_READ_AT_ONCE:
            summaries = read_summaries(project, list(videos.values()), annotator)
    return ProjectSnapshot(data_version, settings, annotator, annotators, videos, summaries)


def read_video(
    project: Project, video: Video, annotator: str, annotators: Sequence[str]
) -> VideoSnapshot:
    """Read everyone's work on a video. Others' events are those that they have decided on."""
    others = [name for name in annotators if name != annotator]
    with gc_disabled():
        [annotations] = project.load_annotations(video, [annotator, *others])
        events_of_others = {}
        if others:
            for name, events in annotations.events_by_annotator.items():
                if name != annotator:
                    decided = [event for event in events if event.status is not EventStatus.DRAFT]
                    events_of_others[name] = decided
    return VideoSnapshot(
        annotations=annotations,
        events_of_others=events_of_others,
        next_undo=project.history.next_undo(annotator),
        next_redo=project.history.next_redo(annotator),
    )
