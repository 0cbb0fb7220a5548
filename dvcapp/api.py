"""Reading a project from Python. This is the only public module; docs/api.md describes it.

Neither function changes the project, or needs Qt, torch or the videos. Both raise `UserError`.
"""

import os
from pathlib import Path
from typing import Any

from dvcapp.core.annotation.events import latest_run
from dvcapp.core.errors import UserError
from dvcapp.core.traces.trials import TracedDraft
from dvcapp.formats.fields import caption_record as event_record
from dvcapp.store.project import Project
from dvcapp.workflows.exchange.selection import CaptionFilter, select_captions
from dvcapp.workflows.research.traces import trace_to_dict

__all__ = ["UserError", "events", "traces"]


def events(
    project: str | os.PathLike[str], video: str | None = None, *, annotator: str | None = None
) -> list[dict[str, Any]]:
    """Return the reviewed events that an export would hold, each with a CSV export's columns."""
    with Project(Path(project)) as opened:
        gathered = select_captions(
            opened, CaptionFilter(annotator=annotator, video=video), lambda _: None
        )
    records = (event_record(v, caption) for v in gathered.videos for caption in v.captions)
    return [record | {"status": str(record["status"])} for record in records]


def traces(
    project: str | os.PathLike[str], video: str | None = None, *, every_run: bool = False
) -> list[dict[str, Any]]:
    """Return the latest drafts as `dvcapp inspect --attention` does, with NumPy arrays.

    With `every_run`, also earlier drafts, suggestions and trials, oldest first.
    """
    with Project(Path(project)) as opened:
        return [
            {"video_id": work.video.name}
            | trace_to_dict(
                TracedDraft(run, draft), opened.runs.load_detail(draft.id), attention=True
            )
            for work in opened.load_annotations(
                None if video is None else opened.require_video(video)
            )
            for run in (work.runs if every_run else filter(None, [latest_run(work.runs)]))
            for draft in run.drafts
        ]
