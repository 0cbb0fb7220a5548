"""Finding a project's open cases off the GUI thread, with all that their list needs."""

import gc
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from dvcapp.core.annotation.video_annotations import VideoAnnotations
from dvcapp.core.quality.adjudication import AdjudicationItem
from dvcapp.core.quality.case_cache import CaseCache
from dvcapp.store.project import Project
from dvcapp.system.memory import gc_disabled

_MANY_REVISIONS = 500  # in one video; matching more than these would hold up the window


@dataclass
class CaseList:
    """The open cases of a project, and the matching of each video that would be slow to repeat."""

    cases: list[AdjudicationItem] = field(default_factory=list)
    caches: dict[str, CaseCache] = field(default_factory=dict)  # by video id


def is_slow_to_match(annotations: VideoAnnotations) -> bool:
    return sum(map(len, annotations.revisions.values())) > _MANY_REVISIONS


def find_open_cases(path: Path, shown: VideoAnnotations | None) -> Iterator[CaseList | None]:
    """Yield the list of cases. This runs in a `GeneratorWorker`.

    The shown video is matched as the window has it, so that the window recognises the result.
    """
    with gc_disabled(), Project(path) as project:
        videos = [
            shown if shown is not None and shown.video.id == each.video.id else each
            for each in project.load_annotations()
        ]
    found = CaseList()
    for annotations in videos:
        cache = CaseCache()
        with gc_disabled():
            cases = cache.open_cases(annotations)
            for case in cases:
                _ = case.summary  # it is cached, so the GUI thread need not work it out
            if is_slow_to_match(annotations):
                found.caches[annotations.video.id] = cache
                # Scanning these objects for garbage would stall a later choice for 0.1 s or more.
                # They hold no cycles, so they are still freed when the list is dropped.
                gc.freeze()
        found.cases += cases
        yield None
    yield found
