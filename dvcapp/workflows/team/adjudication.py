"""Recording a lead's choices as the consensus."""

from collections.abc import Sequence

from dvcapp.core.annotation.records import VideoDecision
from dvcapp.core.annotation.video_annotations import CONSENSUS, VideoAnnotations
from dvcapp.core.quality import adjudication
from dvcapp.core.quality.adjudication import COMBINED, AdjudicationItem
from dvcapp.store.project import Project


def adjudicate_easy_items(project: Project) -> int:
    """Settle every easy case in one step that can be undone, and return their number."""
    choices = [
        (work, [(c, COMBINED) for c in adjudication.open_cases(work) if c.is_easy])
        for work in project.load_annotations()
    ]
    record_adjudications(project, "Settle the easy cases", choices)
    return sum(len(own) for _, own in choices)


def record_adjudications(
    project: Project,
    label: str,
    choices: Sequence[tuple[VideoAnnotations, Sequence[tuple[AdjudicationItem, str]]]],
) -> None:
    """A video is finished once its last case is settled, if someone had finished it."""
    revisions, verdicts = [], []
    for work, own in choices:
        key = work.video.id
        revisions += [
            (key, r) for case, choice in own for r in adjudication.adjudicate(work, case, choice)
        ]
        done = any(
            map(work.is_finished_by, work.independent_annotators)
        ) and not work.is_finished_by(CONSENSUS)
        if done and {c.id for c in adjudication.open_cases(work)} <= {case.id for case, _ in own}:
            verdicts.append((key, VideoDecision("finished")))
    if revisions or verdicts:
        project.history.record(CONSENSUS, label, revisions, verdicts)
