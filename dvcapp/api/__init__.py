"""The public Python API: functions that read a project, and the types that plug-ins need.

Every other module of dvcapp is private. See docs/api.md and docs/extending.md.

`events` and `traces` never change the project, and need neither Qt, torch nor the video files. They
import the database layer when they are called, so that importing this module stays fast.
"""

import os
from pathlib import Path
from typing import Any

from dvcapp.captioners.base import CaptionContext, CaptionerBackend, LoadContext
from dvcapp.core.annotation.records import Caption, CaptionedVideo
from dvcapp.core.errors import UserError
from dvcapp.core.time import Span
from dvcapp.formats.base import Format, WriteContext
from dvcapp.formats.context import ParseContext

__all__ = [
    "Caption",
    "CaptionContext",
    "CaptionedVideo",
    "CaptionerBackend",
    "Format",
    "LoadContext",
    "ParseContext",
    "Span",
    "UserError",
    "WriteContext",
    "events",
    "traces",
]


def events(
    project: str | os.PathLike[str], video: str | None = None, *, annotator: str | None = None
) -> list[dict[str, Any]]:
    """Return the reviewed events that an export would hold, each with a CSV export's columns.

    Raises `UserError` if the project cannot be opened, or has no such video or annotator.
    """
    from dvcapp.formats.fields import caption_record
    from dvcapp.store.project import Project
    from dvcapp.workflows.exchange.selection import CaptionFilter, select_captions

    selection = CaptionFilter(annotator=annotator, video=video)
    with Project(Path(project)) as opened:
        selected = select_captions(opened, selection, warn=lambda message: None)
    return [
        caption_record(captioned, caption) | {"status": str(caption.status)}
        for captioned in selected.videos
        for caption in captioned.captions
    ]


def traces(
    project: str | os.PathLike[str], video: str | None = None, *, every_run: bool = False
) -> list[dict[str, Any]]:
    """Return the latest drafts as `dvcapp inspect --attention` does, with NumPy arrays.

    With `every_run`, earlier drafts, suggestions and trials are included too, oldest first.
    Raises `UserError` if the project cannot be opened, or has no such video.
    """
    from dvcapp.core.annotation.events import latest_run
    from dvcapp.core.traces.trials import TracedDraft
    from dvcapp.store.project import Project
    from dvcapp.workflows.research.traces import trace_to_dict

    records = []
    with Project(Path(project)) as opened:
        only_video = None if video is None else opened.require_video(video)
        for annotations in opened.load_annotations(only_video):
            runs = annotations.runs
            if not every_run:
                latest = latest_run(runs)
                runs = [] if latest is None else [latest]
            for run in runs:
                for draft in run.drafts:
                    detail = opened.runs.load_detail(draft.id)
                    trace = trace_to_dict(TracedDraft(run, draft), detail, attention=True)
                    records.append({"video_id": annotations.video.name} | trace)
    return records
