"""Recording a lead's choices as the consensus."""

from collections.abc import Sequence

from dvcapp.core.annotation.records import Verdict
from dvcapp.core.annotation.video_annotations import CONSENSUS, Work
from dvcapp.core.quality import adjudication
from dvcapp.core.quality.adjudication import COMBINED, Case
from dvcapp.store.project import Project


def settle_easy(project: Project) -> int:
    """Settle every easy case in one step that can be undone, and return their number."""
    choices = [
        (work, [(c, COMBINED) for c in adjudication.open_cases(work) if c.is_easy])
        for work in project.works()
    ]
    record(project, "Settle the easy cases", choices)
    return sum(len(own) for _, own in choices)


def record(
    project: Project, label: str, choices: Sequence[tuple[Work, Sequence[tuple[Case, str]]]]
) -> None:
    """A video is finished once its last case is settled, if someone had finished it."""
    revisions, verdicts = [], []
    for work, own in choices:
        key = work.video.id
        revisions += [
            (key, r) for case, choice in own for r in adjudication.settle(work, case, choice)
        ]
        done = any(map(work.finished_by, work.people)) and not work.finished_by(CONSENSUS)
        if done and {c.id for c in adjudication.open_cases(work)} <= {case.id for case, _ in own}:
            verdicts.append((key, Verdict("finished")))
    if revisions or verdicts:
        project.history.record(CONSENSUS, label, revisions, verdicts)
