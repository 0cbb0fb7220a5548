"""Choose some of a project's videos by their ids, split, state of review or words."""

from collections.abc import Callable
from dataclasses import dataclass

from dvcapp.core.annotation.events import latest_run
from dvcapp.core.annotation.intervals import without_rejected
from dvcapp.core.annotation.video_annotations import VideoAnnotations
from dvcapp.core.quality.adjudication import open_cases
from dvcapp.store.project import Project


@dataclass(frozen=True)
class ReviewState:
    """A state that a video is in, going by the work of the whole team."""

    title: str
    matches: Callable[[VideoAnnotations], bool]


def _is_untouched(annotations: VideoAnnotations) -> bool:
    return not annotations.revisions and not annotations.decisions


def _is_unfinished(annotations: VideoAnnotations) -> bool:
    return all(decision.state == "reopened" for decision in annotations.decisions.values())


def _is_skipped(annotations: VideoAnnotations) -> bool:
    return any(map(annotations.is_skipped_by, annotations.decisions))


def _is_flagged(annotations: VideoAnnotations) -> bool:
    return any(
        event.flag is not None
        for name in annotations.label_authors
        for event in annotations.events_of(name)
    )


def _is_disputed(annotations: VideoAnnotations) -> bool:
    return any(case.combined is None for case in open_cases(annotations))


REVIEW_STATES = {
    "untouched": ReviewState("Nobody has worked on it", _is_untouched),
    "unfinished": ReviewState("Nobody has finished or skipped it", _is_unfinished),
    "skipped": ReviewState("Someone has skipped it", _is_skipped),
    "flagged": ReviewState("It has a flagged event", _is_flagged),
    "disputed": ReviewState("Its annotators conflict in an open case", _is_disputed),
}


@dataclass(frozen=True)
class VideoCriteria:
    """What a video must meet to be chosen. By default every video is."""

    names: tuple[str, ...] = ()
    split: str | None = None
    state: str | None = None  # a key of `REVIEW_STATES`
    search: str = ""  # words that its id, category and captions must all contain


def choose_videos(project: Project, criteria: VideoCriteria) -> list[VideoAnnotations]:
    """Return the annotations of the videos that meet all the criteria, in order of name.

    Raises `UserError` if the project lacks a video or a split that the criteria name.
    """
    chosen = project.load_split_annotations(criteria.split)
    if criteria.names:
        ids = {project.require_video(name).id for name in criteria.names}
        chosen = [each for each in chosen if each.video.id in ids]
    if criteria.state is not None:
        chosen = list(filter(REVIEW_STATES[criteria.state].matches, chosen))
    words = criteria.search.casefold().split()
    if words:
        texts = map(_search_text, chosen)
        pairs = zip(chosen, texts, strict=True)
        chosen = [each for each, text in pairs if all(word in text for word in words)]
    return chosen


def _search_text(annotations: VideoAnnotations) -> str:
    texts = [annotations.video.name, annotations.video.category]
    for name in annotations.label_authors:
        texts += [event.text for event in without_rejected(annotations.events_of(name))]
    run = latest_run(annotations.runs)
    if run is not None and not annotations.label_authors:
        texts += [draft.text for draft in run.drafts]
    return "\n".join(texts).casefold()
