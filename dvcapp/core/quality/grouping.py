"""Decide which events of several annotators describe the same thing."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations

from dvcapp.core.annotation.records import Event, EventStatus
from dvcapp.core.annotation.video_annotations import VideoAnnotations
from dvcapp.core.quality.matching import match_groups
from dvcapp.core.time import Span

AuthoredEvent = tuple[str, Event]  # an annotator's name, and one of their events


def group_events(annotations: VideoAnnotations) -> list[list[AuthoredEvent]]:
    """Partition the events that independent annotators have reviewed.

    Events belong together if they descend from the same draft or event. Those that are left over
    are matched by their spans, within each track.
    """
    annotators = annotations.independent_annotators
    reviewed = [
        (annotator, event)
        for annotator in annotators
        for event in annotations.events_by_annotator[annotator]
        if event.status is not EventStatus.DRAFT
    ]
    grouping = _EventGrouping(reviewed)
    grouping.join_by_ancestry()
    for track in sorted({event.track for _, event in reviewed}):
        for first, second in combinations(annotators, 2):
            grouping.join_by_time(first, second, track)
    return grouping.groups()


def ancestor_ids(event: Event) -> set[str]:
    """Return the ids of the event itself, of the events that it came from, and of its draft."""
    ids = {event.id, *event.origins}
    if event.draft is not None:
        ids.add(event.draft.id)
    return ids


class _EventGrouping:
    """A disjoint-set forest of events. At first, each event is in a group of its own."""

    def __init__(self, members: Sequence[AuthoredEvent]) -> None:
        self._members = members
        self._parents = list(range(len(members)))  # by the member's index
        self._indices_by_annotator = defaultdict(list)
        for index, (annotator, _) in enumerate(members):
            self._indices_by_annotator[annotator].append(index)

    def join_by_ancestry(self) -> None:
        """Join the events that descend from the same draft or the same event."""
        first_descendants: dict[str, int] = {}
        for index, (_, event) in enumerate(self._members):
            for ancestor_id in ancestor_ids(event):
                first_index = first_descendants.setdefault(ancestor_id, index)
                if first_index != index:
                    self._join([first_index, index])

    def join_by_time(self, first: str, second: str, track: str) -> None:
        """Match two annotators' events by their spans, where they have no counterpart yet."""
        first_indices = self._labels_without_counterpart(first, track, other=second)
        second_indices = self._labels_without_counterpart(second, track, other=first)
        matches = match_groups(self._spans(first_indices), self._spans(second_indices))
        for first_positions, second_positions in matches:
            indices = [first_indices[position] for position in first_positions]
            indices += [second_indices[position] for position in second_positions]
            self._join(indices)

    def groups(self) -> list[list[AuthoredEvent]]:
        members_by_root = defaultdict(list)
        for index, member in enumerate(self._members):
            members_by_root[self._root(index)].append(member)
        return list(members_by_root.values())

    def _labels_without_counterpart(self, annotator: str, track: str, other: str) -> list[int]:
        """Return the indices of an annotator's labels whose groups have no event of `other`."""
        roots_of_other = {self._root(index) for index in self._indices_by_annotator[other]}
        indices = []
        for index in self._indices_by_annotator[annotator]:
            _, event = self._members[index]
            if event.track == track and event.is_label and self._root(index) not in roots_of_other:
                indices.append(index)
        return indices

    def _spans(self, indices: Iterable[int]) -> list[Span]:
        members = (self._members[index] for index in indices)
        return [event.span for _, event in members]

    def _root(self, index: int) -> int:
        """Return the member that stands for a group, and halve the path that leads to it."""
        parents = self._parents
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    def _join(self, indices: Iterable[int]) -> None:
        roots = [self._root(index) for index in indices]
        target = min(roots)
        for root in roots:
            self._parents[root] = target
