"""The rules of matching, written as plain comparisons of all pairs, to check the fast code by."""

from itertools import combinations

from dvcapp.core.annotation.records import EventStatus, stable_id


def one_to_one(first, second):
    for i, one in enumerate(first):
        for j, other in enumerate(second):
            score = 1.0 if one == other else one.iou(other)
            if score >= 0.5:
                yield score, (i,), (j,)


def one_to_many(wholes, pieces):
    longest_first = sorted(enumerate(pieces), key=lambda item: -item[1].length_us)
    for i, whole in enumerate(wholes):
        parts = {}
        for j, piece in longest_first:
            length = piece.length_us
            is_inside = length > 0 and piece.overlap_us(whole) >= 0.8 * length
            if is_inside and all(piece.overlap_us(p) <= (1 - 0.8) * length for p in parts.values()):
                parts[j] = piece
        if len(parts) >= 2:
            inside = sum(part.overlap_us(whole) for part in parts.values())
            outside = sum(part.length_us for part in parts.values()) - inside
            score = 0.99 * min(inside, whole.length_us) / (whole.length_us + outside)
            if score >= 0.5:
                yield score, (i,), tuple(sorted(parts))


def greedy(candidates):
    chosen = []
    for _, ours, theirs in sorted(candidates, key=lambda candidate: -candidate[0]):
        if not any(set(ours) & set(a) or set(theirs) & set(b) for a, b in chosen):
            chosen.append((ours, theirs))
    return chosen


def match_pairs(first, second):
    return [(i, j) for [i], [j] in greedy(one_to_one(first, second))]


def match_groups(first, second):
    reverse = [(score, parts, whole) for score, whole, parts in one_to_many(second, first)]
    return greedy([*one_to_one(first, second), *one_to_many(first, second), *reverse])


def case_ids(annotations):
    names = annotations.independent_annotators
    members = [
        (name, event)
        for name in names
        for event in annotations.events_by_annotator[name]
        if event.status is not EventStatus.DRAFT
    ]
    group_of = list(range(len(members)))

    def join(indices):
        joined = {group_of[index] for index in indices}
        group_of[:] = [min(joined) if group in joined else group for group in group_of]

    def ancestors(index):
        _, event = members[index]
        return {event.id, *event.origins, event.draft.id if event.draft else event.id}

    def unmatched(name, other):
        taken = {group_of[index] for index, (author, _) in enumerate(members) if author == other}
        return {
            index: event.span
            for index, (author, event) in enumerate(members)
            if author == name and event.is_label and group_of[index] not in taken
        }

    for i, j in combinations(range(len(members)), 2):
        if ancestors(i) & ancestors(j):
            join([i, j])
    for one, other in combinations(names, 2):
        first, second = unmatched(one, other), unmatched(other, one)
        for ours, theirs in match_groups(list(first.values()), list(second.values())):
            join([list(first)[i] for i in ours] + [list(second)[j] for j in theirs])

    ids = []
    for group in set(group_of):
        own = [member for index, member in enumerate(members) if group_of[index] == group]
        opinions = [
            (name, [(e.span, e.text) for author, e in own if author == name and e.is_label])
            for name in names
            if name in dict(own) or annotations.is_finished_by(name)
        ]
        ids.append(stable_id(annotations.video.name, opinions, sorted({e.id for _, e in own})))
    return ids


def repeats_and_overlaps(events):
    """Return the detail of the duplicate or the overlap of each event that has one."""
    details = []
    for index, event in enumerate(events):
        span = event.span
        repeated = [
            other.span
            for other in events[:index]
            if other.text.casefold() == event.text.casefold()
            and (other.span == span or other.span.iou(span) >= 0.9)
        ]
        overlapped = [other.span for other in events[:index] if other.span.overlap_us(span) > 0]
        if repeated:
            details.append(f"it repeats the event at {repeated[0]}")
        elif overlapped:
            details.append(f"it overlaps the event at {overlapped[0]}")
    return details


def differences(old, new):
    """Return the (before, after) of each change between two sorted lists with nothing in common."""
    removed, added, pairs = list(old), list(new), []
    for span, text in old:
        same_text = [other for other, other_text in added if other_text == text]
        if same_text:
            pairs.append(((span, text), (max(same_text, key=span.iou), text)))
            removed.remove(pairs[-1][0])
            added.remove(pairs[-1][1])
    matches = match_pairs([span for span, _ in removed], [span for span, _ in added])
    for before, after in [(removed[i], added[j]) for i, j in matches]:
        pairs.append((before, after))
        removed.remove(before)
        added.remove(after)
    return [*sorted(pairs), *((each, None) for each in removed), *((None, each) for each in added)]
