"""Keeping a video's open cases current while they are settled, without matching events again."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable

from dvcapp.core.annotation.video_annotations import CONSENSUS, VideoAnnotations
from dvcapp.core.quality.adjudication import AdjudicationItem, find_cases, origin_ids
from dvcapp.core.sequences import changed_slices


class CaseCache:
    """Remembers one video's cases. Settling one changes no other, so they are found only once."""

    def __init__(self) -> None:
        self._annotations: VideoAnnotations | None = None
        self._cases: list[AdjudicationItem] = []
        self._positions: dict[str, int] = {}  # in `_cases`, by the case's id
        self._open_cases: list[AdjudicationItem] = []
        # How many revisions of the consensus name each case, and each event, among their origins.
        self._origin_counts: Counter[str] = Counter()

    def follow(self, annotations: VideoAnnotations) -> bool:
        """Move on to this state of the video, unless its events would have to be matched again."""
        previous = self._annotations
        if previous is annotations:
            return True
        if previous is None or not _have_same_cases(previous, annotations):
            return False
        self._annotations = annotations
        old, new = (each.revisions.get(CONSENSUS, ()) for each in (previous, annotations))
        removed, added = changed_slices(old, new)
        removed_ids, added_ids = origin_ids(old[removed]), origin_ids(new[added])
        self._origin_counts.subtract(removed_ids)
        self._origin_counts.update(added_ids)
        self._update_open_cases(key for key in {*removed_ids, *added_ids} if key in self._positions)
        return True

    def open_cases(self, annotations: VideoAnnotations) -> list[AdjudicationItem]:
        if not self.follow(annotations):
            self._annotations = annotations
            self._cases = find_cases(annotations)
            self._positions = {case.id: position for position, case in enumerate(self._cases)}
            self._origin_counts = Counter(origin_ids(annotations.revisions.get(CONSENSUS, ())))
            self._open_cases = [case for case in self._cases if not self._origin_counts[case.id]]
        return self._open_cases

    def was_settled_before(self, case: AdjudicationItem) -> bool:
        """Return whether any event of a case has been part of a choice, as of the latest state."""
        return any(self._origin_counts[event.id] for event in case.events)

    def _update_open_cases(self, case_ids: Iterable[str]) -> None:
        """Open or close these cases, without looking at the others."""
        cases = self._open_cases = list(self._open_cases)  # the old list may still be on show
        for case_id in case_ids:
            position = self._positions[case_id]
            index = bisect_left(cases, position, key=lambda case: self._positions[case.id])
            was_open = index < len(cases) and cases[index].id == case_id
            is_open = not self._origin_counts[case_id]
            if is_open and not was_open:
                cases.insert(index, self._cases[position])
            elif was_open and not is_open:
                del cases[index]


def _have_same_cases(first: VideoAnnotations, second: VideoAnnotations) -> bool:
    """Return whether two states of a video differ only in their consensus, if at all."""

    def opinions(annotations: VideoAnnotations) -> list[object]:
        return [
            (name, annotations.is_finished_by(name), annotations.revisions.get(name))
            for name in annotations.independent_annotators
        ]

    same_source = first.video == second.video and first.runs == second.runs
    return same_source and first.schema == second.schema and opinions(first) == opinions(second)
