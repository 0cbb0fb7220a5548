"""A model that proposes events has its times checked. By default it is not asked for any."""

import json

import pytest
from helpers import span
from mock_server import completion, describe

from dvcapp.core.time import SECOND_US
from dvcapp.engine.prompted.event_lists import checked_events
from dvcapp.engine.prompted.proposer import divide_into_windows


def listing(*pairs):
    return json.dumps({"events": [{"start": start, "end": end} for start, end in pairs]})


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (listing((70, 90), (60, 70)), [(60, 70), (70, 90)]),
        (f"Here:\n```json\n{listing((60, 75.5), (75.5, 91))}\n```", [(60, 75.5), (75.5, 90)]),
        ('[{"start_time": "1:00", "end_time": "80 s", "caption": "A"}]', [(60, 80)]),
        ("1. 01:00 - 01:10 A dog runs. 2. <70.0 seconds> to <90.0 seconds>", [(60, 70), (70, 90)]),
        (listing((60, 80), (60, 80), (70, 90), (72, 75)), [(60, 80), (80, 90)]),
        (listing((60, 70), (70, 90), (95, 400)), [(60, 70), (70, 90)]),
        (listing((60, 70), (70, 90), (80, 75)), [(60, 70), (70, 90)]),
        (listing((0, 10), (10, 30)), []),  # counted from the window's start
        (listing((60, 61), (61, 62)), []),
        (listing((60000, 90000)), []),
        (listing((float("nan"), 90), (60, 1e300), (None, True), (-5, [90])), []),
        ("A dog runs.", []),
    ],
)
def test_times_are_checked(answer, expected):
    assert checked_events(answer, span(60, 90)) == [span(*pair) for pair in expected]


def test_a_long_video_is_divided_between_its_events():
    events = [span(0, 20), span(20, 55), span(55, 70), span(70, 200)]
    windows = divide_into_windows(events, 200 * SECOND_US)
    assert [window.seconds[1] for window in windows[:2]] == [55, 70]
    assert [each.start_us for each in windows[1:]] == [each.end_us for each in windows[:-1]]
    assert max(window.length_us for window in windows) <= 60 * SECOND_US
    assert windows[-1].end_us == 200 * SECOND_US


@pytest.mark.model
def test_the_model_proposes_only_when_asked(in_process, dvcapp, server, project, clip, runs):
    def analyze(*options):
        model = "--model", "openai:mock", "--server", server.url
        status, _, err = dvcapp("analyze", clip, "-p", project.path, *model, *options)
        assert status == 0
        return [draft.span.seconds for draft in runs()[-1].drafts], err

    def answer_with(text):
        server.respond = lambda request: (
            completion(text) if "JSON" in request.instruction else describe(request)
        )

    shots = [(0, 4), (4, 8), (8, 12)]
    answer_with(listing((0.3, 2), (2, 7.6), (7.6, 12.5)))
    assert analyze()[0] == shots
    assert len(server.captions_asked) == 3
    assert analyze("--model-events")[0] == [(0, 2), (2, 8), (8, 12)]  # 7.6 moves to the cut
    assert "Divide that stretch" in runs()[-1].provenance["proposer"]["prompt"]

    answer_with(listing((0, 0.4), (0.4, 1)))
    spans, err = analyze("--again")
    assert spans == shots
    assert "no usable times for 0:00.000–0:12.000" in err


@pytest.mark.model
def test_a_model_that_cannot_propose_says_so(installed_plugins, dvcapp, project, clip):
    err = dvcapp("analyze", clip, "-p", project.path, "--model", "plain", "--model-events")[2]
    assert "This model cannot propose events" in err
