"""The public Python API: projects, models, and the types that plug-ins need.

Only the names in `__all__` are public. Every module of dvcapp, including the others in this
package, is private. See docs/api.md and docs/extending.md.

The database layer and the video decoder are imported when a function needs them, so that importing
this module stays fast. Qt is never imported here, and a model runs in a process of its own. torch
is imported only when a plug-in's network asks for PAM's names.
"""

import os
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from dvcapp.api.records import EventInfo, VideoInfo
from dvcapp.captioners.base import CaptionContext, CaptionerBackend, LoadContext
from dvcapp.core.annotation.records import Caption, CaptionedVideo
from dvcapp.core.errors import UserError
from dvcapp.core.time import Span
from dvcapp.formats.base import Format, WriteContext
from dvcapp.formats.context import ParseContext

if TYPE_CHECKING:
    from dvcapp.api.model import CaptionModel
    from dvcapp.api.project import ProjectHandle

    # These come from the engine, which a front end may not import.
    PamOutput: Any
    PostAttention: Any
    modulation_loss: Any

__all__ = [
    "Caption",
    "CaptionContext",
    "CaptionModel",
    "CaptionedVideo",
    "CaptionerBackend",
    "EventInfo",
    "Format",
    "LoadContext",
    "PamOutput",
    "ParseContext",
    "PostAttention",
    "ProjectHandle",
    "Span",
    "UserError",
    "VideoInfo",
    "WriteContext",
    "events",
    "load_model",
    "modulation_loss",
    "open_project",
    "traces",
]

_DEFERRED_MODULES = {
    "CaptionModel": "dvcapp.api.model",
    "ProjectHandle": "dvcapp.api.project",
    "PamOutput": "dvcapp.engine.nn.pam",
    "PostAttention": "dvcapp.engine.nn.attention",
    "modulation_loss": "dvcapp.engine.nn.pam",
}


if not TYPE_CHECKING:  # otherwise a type checker would accept any misspelt name

    def __getattr__(name: str) -> Any:
        if name not in _DEFERRED_MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return resolve_name(f"{_DEFERRED_MODULES[name]}:{name}")


def open_project(path: str | os.PathLike[str], *, annotator: str | None = None) -> "ProjectHandle":
    """Open a project to work in as `annotator`. A new one is created by its first change.

    By default, the annotator is the one that the window would edit as. Raises `UserError` if the
    file is not a project.
    """
    from dvcapp.api.project import ProjectHandle

    return ProjectHandle(path, annotator)


def load_model(
    name: str | os.PathLike[str] | None = None,
    *,
    device: str | None = None,
    server: str | None = None,
) -> "CaptionModel":
    """Return a model that captions and traces videos. By default it is the default model.

    The arguments take what `--model`, `--device` and `--server` do. Raises `UserError` if there is
    no such model.
    """
    from dvcapp.api.model import CaptionModel, select_model

    return CaptionModel(select_model(name, device=device, server=server))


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
