"""What the window updates edit by edit equals what it would work out afresh."""

from helpers import add_run, add_video, draft, record
from hypothesis import given
from hypothesis import strategies as st

from dvcapp.core.annotation import edits
from dvcapp.core.annotation.intervals import assign_lanes, without_rejected
from dvcapp.core.annotation.records import Event, EventStatus, Run, Video
from dvcapp.core.quality import adjudication, grouping
from dvcapp.core.quality.review_progress import ReviewTally, summarise_review
from dvcapp.core.time import SECOND_US, Span
from dvcapp.ui.timeline.event_rows import EventArrangement
from dvcapp.ui.widgets.list_view import RowTexts

events = st.builds(
    Event,
    id=st.uuids().map(str),
    span=st.builds(
        lambda at, length: Span(at, at + length), st.integers(2, 14), st.integers(-2, 4)
    ),
    text=st.sampled_from(["One.", "Two."]),
    status=st.sampled_from([EventStatus.DRAFT, EventStatus.EDITED, EventStatus.REJECTED]),
    draft=st.sampled_from([None, draft(0, 1, "Dogs dogs.", 0.9), draft(0, 1, "A dog.", 0.1)]),
    flag=st.sampled_from([None, "Why?"]),
)
changes = st.tuples(st.lists(st.integers(0, 12), max_size=2), st.lists(events, max_size=4))


@given(st.lists(changes, min_size=4, max_size=10))
def test_rows_texts_and_totals_follow_every_change(steps):
    video = Video("id", "v", 60 * SECOND_US, None, None)
    runs = [Run("run", "model", "CPU", {}, finished=True, drafts=())]
    arrangement, texts, tally = EventArrangement(), RowTexts(repr), ReviewTally()
    shown = []
    for removed, added in steps:
        shown = [event for index, event in enumerate(shown) if index not in removed]
        shown = sorted([*shown, *added], key=lambda event: event.span)
        arrangement.update(shown)
        kept = without_rejected(shown)
        lanes = assign_lanes([event.span for event in kept])
        rows = {event.id: n for n, row in enumerate(arrangement.rows) for event in row.events}
        assert rows == {event.id: lane for event, lane in zip(kept, lanes, strict=True)}
        assert texts.of(shown) == list(map(repr, shown))
        summary = summarise_review(video, runs, shown, None, tally=tally)
        assert summary == summarise_review(video, runs, shown, None)


def test_a_choice_does_not_match_the_events_again(project, new_window, qtbot, monkeypatch):
    video = add_video(project)
    add_run(project, video, [draft(n, n + 1, f"Step {n}.") for n in range(4)])
    for name in "ab":
        drafts = project.load_events(video.id, name)
        revisions = [edits.accept(drafts[0]), *(edits.reword(each, name) for each in drafts[1:])]
        record(project, name, video.id, "Edit", revisions)
    window = new_window(project.path)
    quality = window.services.quality
    window.action_collection["cases"].trigger()
    qtbot.waitUntil(lambda: quality.current_case is not None)

    matched = []

    def group_events(annotations):
        matched.append(annotations)
        return grouping.group_events(annotations)

    monkeypatch.setattr(adjudication, "group_events", group_events)
    window.action_collection["take_first"].trigger()
    window.action_collection["take_second"].trigger()
    assert matched == []
    assert [event.text for event in window.document.events] == [
        "Step 0.",
        "b",
        "Step 2.",
        "Step 3.",
    ]
    assert quality.items == adjudication.open_cases(project.load_annotations()[0])
    event_list = window.workbench.events
    assert event_list.model().stringList() == event_list.texts
    window.action_collection["undo"].trigger()
    assert quality.items == adjudication.open_cases(project.load_annotations()[0])
    assert len(quality.items) == 3
