"""Matching, checks and agreement give the results of comparing all pairs, without doing so."""

import sys
from collections import Counter
from statistics import fmean

import pytest
from core import all_pairs
from helpers import draft
from hypothesis import given, settings
from hypothesis import strategies as st

from dvcapp.core.annotation.events import current_events
from dvcapp.core.annotation.project_settings import ProjectSettings
from dvcapp.core.annotation.records import (
    Caption,
    CaptionedVideo,
    Revision,
    RevisionKind,
    Run,
    Video,
    VideoDecision,
)
from dvcapp.core.annotation.video_annotations import VideoAnnotations
from dvcapp.core.quality import matching
from dvcapp.core.quality.adjudication import Resolution, find_cases
from dvcapp.core.quality.agreement import pairwise_agreement
from dvcapp.core.quality.diff import diff_datasets
from dvcapp.core.quality.validation import validate_video
from dvcapp.core.time import SECOND_US, Span
from dvcapp.workflows import editing
from dvcapp.workflows.team.adjudication import VideoChoices, consensus_edit

VIDEO = Video("id", "v", 0, None, None)
NO_OVERLAP = ProjectSettings(forbid_overlap=True)
DRAFTS = tuple(draft(n, n + 2, "A draft.") for n in range(3))

# A coarse grid makes ties, repeats, and empty or reversed spans common.
spans = st.builds(
    lambda start, length: Span(start * SECOND_US, (start + length) * SECOND_US),
    st.integers(1, 24),
    st.integers(-1, 6) | st.integers(1, 24),
)
span_lists = st.lists(spans, max_size=20)
texts = st.sampled_from(["One.", "one.", "Two.", ""])
event_ids = st.integers(0, 60).map(str)
revisions = st.builds(
    Revision,
    event_id=event_ids,
    span=spans,
    text=texts,
    draft_id=st.sampled_from([*[None] * 12, *(each.id for each in DRAFTS)]),
    fate=st.sampled_from([*[RevisionKind.KEPT] * 4, RevisionKind.REJECTED]),
    origins=st.just(()) | st.lists(event_ids, max_size=2).map(tuple),
)
annotated_videos = st.builds(
    VideoAnnotations,
    video=st.just(VIDEO),
    runs=st.just([Run("run", "model", "CPU", {}, finished=True, drafts=DRAFTS)]),
    revisions=st.fixed_dictionaries(dict.fromkeys("abc", st.lists(revisions, max_size=10))),
    decisions=st.dictionaries(st.sampled_from("abc"), st.just(VideoDecision("finished"))),
)


def as_dataset(events):
    return [CaptionedVideo("v", 0, tuple(Caption(span, text) for span, text in events))]


@settings(max_examples=max(200, settings().max_examples))
@given(span_lists, span_lists)
def test_the_matches_are_those_of_all_pairs(first, second):
    assert matching.match_pairs(first, second) == all_pairs.match_pairs(first, second)
    assert matching.match_groups(first, second) == all_pairs.match_groups(first, second)


@given(annotated_videos)
def test_cases_checks_and_agreement_are_those_of_all_pairs(annotations):
    cases = find_cases(annotations)
    assert sorted(case.id for case in cases) == sorted(all_pairs.case_ids(annotations))
    assert cases == sorted(cases, key=lambda case: (case.span, case.id))

    issues = validate_video(annotations, NO_OVERLAP)
    for name, events in annotations.events_by_annotator.items():
        kept = [event for event in events if event.status not in ("draft", "rejected")]
        own = [issue for issue in issues if issue.annotator == name]
        details = [issue.detail for issue in own if issue.kind in ("duplicate", "overlap")]
        assert details == all_pairs.repeats_and_overlaps(kept)

    for agreement in pairwise_agreement([annotations]):
        first, second = map(annotations.labels, agreement.names)
        if first and not agreement.untouched:
            best = [max((a.span.iou(b.span) for b in second), default=0) for a in first]
            assert agreement.best_iou[0] == pytest.approx(fmean(best))


@given(*[st.lists(st.tuples(spans, texts), max_size=12).map(Counter)] * 2)
def test_the_differences_are_those_of_all_pairs(old, new):
    def describe(event):
        return "" if event is None else f"{event[0]} {event[1]}"

    found = diff_datasets(as_dataset(old.elements()), as_dataset(new.elements()))
    expected = all_pairs.differences(sorted((old - new).elements()), sorted((new - old).elements()))
    assert [(each.before, each.after) for each in found] == [
        (describe(before), describe(after)) for before, after in expected
    ]


@given(st.data())
def test_events_that_are_updated_edit_by_edit_are_those_of_a_fresh_reading(data):
    redrafted = (*(draft(n, n + 2, "A draft.") for n in (0, 0, 1)), draft(5, 6, "Another."))
    runs = [
        Run(name, "model", "CPU", {}, finished=True, drafts=drafts)
        for name, drafts in (("old", DRAFTS), ("new", redrafted))
    ]
    draft_ids = st.sampled_from([each.id for each in (*DRAFTS, *redrafted)])
    any_revision = st.builds(
        Revision,
        event_id=draft_ids | st.sampled_from("xyz"),
        span=spans | st.just(DRAFTS[0].span),
        text=texts | st.just("A draft."),
        draft_id=st.none() | draft_ids,
        fate=st.sampled_from(RevisionKind),
        flag=st.sampled_from([None, "Why?"]),
    )
    annotations = VideoAnnotations(VIDEO, runs, {}, {})
    annotations.events_of("a")
    for added in data.draw(st.lists(st.lists(any_revision, max_size=3), max_size=6)):
        annotations = annotations.with_revisions("a", added)
        assert annotations.events_of("a") == current_events(runs, annotations.revisions["a"])


LAYOUTS = {
    "in a row": lambda n, count, shift: Span(n * SECOND_US + shift, (n + 1) * SECOND_US + shift),
    "all the same": lambda n, count, shift: Span(0, SECOND_US),
    "one covers all": lambda n, count, shift: Span(
        n * SECOND_US + shift, (n + 1 if n else count) * SECOND_US + shift
    ),
}


def do_everything(layout, count):
    own = {
        name: [Revision(f"{name}{n}", layout(n, count, shift), name, None) for n in range(count)]
        for name, shift in (("a", 0), ("b", 100_000))
    }
    annotations = VideoAnnotations(VIDEO, [], own, dict.fromkeys(own, VideoDecision("finished")))
    validate_video(annotations, NO_OVERLAP)
    pairwise_agreement([annotations])
    diff_datasets(*(as_dataset((each.span, "x") for each in own[name]) for name in own))
    for choice in ("a", Resolution.BOTH):
        cases = find_cases(annotations)
        chosen = VideoChoices(annotations, cases, [(case, choice) for case in cases])
        edit = consensus_edit("Settle", [chosen])
        annotations = editing.preview_edits(annotations, [edit])


def count_steps(work, *arguments):
    """Count the lines that Python executes. Unlike a time, that is the same on a busy machine."""
    steps = 0

    def trace(*_):
        nonlocal steps
        steps += 1
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        work(*arguments)
    finally:
        sys.settrace(previous)
    return steps


@pytest.mark.parametrize("layout", LAYOUTS)
def test_ten_times_the_events_take_at_most_15_times_the_steps(layout):
    few, many = (count_steps(do_everything, LAYOUTS[layout], count) for count in (30, 300))
    assert many <= 15 * few
