"""Recording a lead's choices between annotators' events, as edits of the annotator "consensus"."""

from collections.abc import Sequence
from typing import NamedTuple

from dvcapp.core.annotation.records import Revision, VideoDecision
from dvcapp.core.annotation.video_annotations import CONSENSUS, VideoAnnotations
from dvcapp.core.quality.adjudication import AdjudicationItem
from dvcapp.core.quality.consensus import Choices, adjudicate
from dvcapp.workflows.editing import Edit


class VideoChoices(NamedTuple):
    """A lead's choices in one video, with all the items that were open in it before them."""

    annotations: VideoAnnotations
    open_items: Sequence[AdjudicationItem]
    choices: Choices
    are_new: bool = False  # none of the items' events has been part of an earlier choice


def consensus_edit(label: str, choices_by_video: Sequence[VideoChoices]) -> Edit:
    """Return the one edit that records a lead's choices, in any number of videos.

    A video's consensus is marked as finished with its last open item, provided that one of its
    annotators had finished the video.
    """
    revisions: list[tuple[str, Revision]] = []
    decisions: list[tuple[str, VideoDecision]] = []
    for annotations, open_items, choices, are_new in choices_by_video:
        video_id = annotations.video.id
        chosen = adjudicate(annotations, choices, are_new=are_new)
        revisions += [(video_id, revision) for revision in chosen]
        if _finishes_video(annotations, open_items, choices):
            decisions.append((video_id, VideoDecision("finished")))
    return Edit(CONSENSUS, label, revisions, decisions)


def _finishes_video(
    annotations: VideoAnnotations, open_items: Sequence[AdjudicationItem], choices: Choices
) -> bool:
    if annotations.is_finished_by(CONSENSUS):
        return False
    if not any(annotations.is_finished_by(name) for name in annotations.independent_annotators):
        return False
    chosen_ids = {item.id for item, _ in choices}
    return all(item.id in chosen_ids for item in open_items)
