"""Each failure of a server ends in a retry or a clear message, with no draft lost or doubled."""

import itertools
import threading
import time
from email.utils import formatdate

import pytest
from helpers import record, span, write_video
from mock_server import HANG_UP, Reply, completion, describe, failure

from dvcapp.core.annotation.events import current_events
from dvcapp.core.annotation.records import Draft, Revision
from dvcapp.core.jobs import AnalyzeJob, Cancelled, RuntimeConfig
from dvcapp.core.models.server import ServerConfig
from dvcapp.engine.worker import Worker
from dvcapp.server.failures import status_error
from dvcapp.workflows.models import ModelSelection

ALL = [f"Second {second}." for second in range(0, 12, 2)]
GATEWAY_PAGE = "<html><body><h1>502 Bad Gateway</h1></body></html>"
RETRIED = {
    "429": (failure(429, "Slow down", Retry_After="0.01"), "limits the rate of requests (HTTP 429"),
    "500": (failure(500, "CUDA error"), "it failed (HTTP 500: CUDA error)"),
    "502": (Reply(502, GATEWAY_PAGE), "it failed (HTTP 502: 502 Bad Gateway)"),
    "503": (Reply(503, {"error": "server busy"}), "it failed (HTTP 503: server busy)"),
    "not JSON": (Reply(200, "<p>Please log in</p>"), "not a JSON object (Please log in)"),
    "no choices": (Reply(200, {"choices": []}), "its reply is no chat completion"),
    "error as 200": (Reply(200, {"error": {"message": "Upstream"}}), "Upstream"),
    "null content": (completion(None), "its reply has no text"),
    "hang-up": (HANG_UP, "the connection failed"),
}
NOT_RETRIED = {
    "400": (failure(400, "Bad image"), "it refused the request (HTTP 400: Bad image)"),
    "401": (failure(401, "No key"), "it needs a key (HTTP 401). Put it in the environment"),
    "404": (Reply(404, {"detail": "No such model"}), "no such model or path (HTTP 404: No such"),
    "quota": (Reply(429, {"error": {"code": "insufficient_quota"}}), "quota is used up"),
    "long wait": (failure(429, "Later", Retry_After="3600"), "asks for a wait of 3,600 s"),
    "no vision": (failure(500, "image input is not supported"), "the model takes no images"),
}


@pytest.fixture(autouse=True)
def short_delays(monkeypatch):
    monkeypatch.setattr("dvcapp.server.connection._MAX_DELAY_S", 0.02)


def failing_at_second_6(reply, times):
    """Return a server's behaviour that gives `reply` for the fourth event, so many times."""
    attempts = itertools.count()

    def respond(request):
        if 6 <= request.times[0] < 8 and next(attempts) < times:
            return reply
        return describe(request)

    return respond


@pytest.mark.parametrize("name", RETRIED)
def test_a_passing_failure_is_retried(analyze, server, captions, name):
    reply, message = RETRIED[name]
    server.respond = failing_at_second_6(reply, times=2)
    status, out, err = analyze()
    assert (status, captions(), len(out.splitlines())) == (0, ALL, 6)
    assert message in err
    assert err.count("Trying again.") == 1


@pytest.mark.parametrize("name", [*RETRIED, *NOT_RETRIED])
def test_a_lasting_failure_is_explained_and_the_run_resumes(analyze, server, captions, runs, name):
    reply, message = (RETRIED | NOT_RETRIED)[name]
    server.respond = failing_at_second_6(reply, times=1000)
    status, _, err = analyze("--concurrency", 1)
    assert (status, captions(), runs()[0].finished) == (1, ALL[:3], False)
    assert message in err.rpartition("Trying again.")[2]
    assert ("Trying again." in err) == (name in RETRIED)

    server.respond = describe
    server.requests.clear()
    assert (analyze()[0], captions()) == (0, ALL)
    assert min(request.times[0] for request in server.captions_asked) >= 6


def test_an_empty_reply_is_retried_with_sampling(analyze, server, captions):
    server.respond = lambda request: (
        describe(request) if request.body["temperature"] else completion("")
    )
    assert (analyze()[0], captions()) == (0, ALL)


def test_retry_after_holds_back_every_request(analyze, server, captions):
    arrivals = []

    def respond(request):
        arrivals.append(time.monotonic())
        return failure(429, "Slow", Retry_After="1") if len(arrivals) == 1 else describe(request)

    server.respond = respond
    assert (analyze("--concurrency", 1)[0], captions()) == (0, ALL)
    assert arrivals[1] - arrivals[0] > 0.9


def test_retry_after_is_read_in_each_of_its_forms():
    def wait_s(**headers):
        return status_error(
            429, {k.replace("_", "-"): v for k, v in headers.items()}, ""
        ).retry_after_s

    assert wait_s(retry_after="7", retry_after_ms="1500") == 1.5
    assert wait_s(retry_after=formatdate(time.time() + 100, usegmt=True)) == pytest.approx(
        90, abs=11
    )
    assert [wait_s(retry_after=text) for text in ("-3", "nan", "soon")] == [0, None, None]


@pytest.mark.parametrize(("hangs", "status", "count"), [(1, 0, 6), (1000, 1, 3)])
def test_a_time_out_is_retried_and_then_explained(analyze, server, captions, hangs, status, count):
    attempts = itertools.count()

    def respond(request):
        if 6 <= request.times[0] < 8 and next(attempts) < hangs:
            server.closing.wait()
        return describe(request)

    server.respond = respond
    result = analyze("--timeout", 1)
    assert (result[0], captions()) == (status, ALL[:count])
    assert "it sent no reply for 1 s" in result[2]


def test_a_restart_in_mid_run_is_waited_for(analyze, server, captions, monkeypatch):
    monkeypatch.setattr("dvcapp.server.connection._MAX_DELAY_S", 8)
    is_restarted = threading.Event()

    def respond(request):
        if request.times[0] < 6 or is_restarted.is_set():
            return describe(request)
        is_restarted.set()
        server.stop()
        threading.Timer(0.3, server.start).start()  # longer than the retries of a new server
        return HANG_UP

    server.respond = respond
    status, out, err = analyze("--concurrency", 1)
    assert (status, captions(), len(out.splitlines())) == (0, ALL, 6)
    assert "the connection failed" in err


def test_a_server_that_is_not_running_is_reported(analyze, server, captions):
    server.stop()
    status, _, err = analyze()
    assert (status, captions()) == (1, [])
    assert "Check that the server is running" in err


def test_a_draft_that_was_reviewed_before_resuming_is_not_doubled(analyze, server, project, runs):
    server.respond = failing_at_second_6(failure(401, "Expired"), times=1000)
    analyze("--concurrency", 1)
    first = runs()[0].drafts[0]
    revision = Revision(first.id, first.span, "Corrected.", first.id)
    record(project, "ann", project.require_video("clip").id, "edit", [revision])

    server.respond = lambda request: completion("In other words.")
    analyze()
    texts = [event.text for event in current_events(runs(), [revision])]
    assert texts[:4] == ["Corrected.", "Second 2.", "Second 4.", "In other words."]
    assert len(texts) == 6


def test_too_many_frames_are_halved_with_a_notice(analyze, server, runs):
    too_many = failure(400, "At most 3 image(s) may be provided in one prompt.")
    server.respond = lambda request: too_many if len(request.times) > 3 else describe(request)
    status, _, err = analyze()
    assert status == 0
    assert "Sending 2 frames at a time instead." in err
    assert [len(draft.trace.key_frames_us) for draft in runs()[0].drafts] == [2] * 6

    server.respond = lambda request: failure(400, "the request exceeds the available context size")
    status, _, err = analyze("--again")
    assert status == 1
    assert "Give the server a larger context" in err


@pytest.mark.parametrize(
    "reply",
    [
        completion(None, refusal="I cannot."),
        completion("", "content_filter"),
        Reply(400, {"error": {"message": "No.", "code": "content_policy_violation"}}),
    ],
)
def test_a_declined_event_is_left_without_a_caption(analyze, server, captions, reply):
    server.respond = failing_at_second_6(reply, times=1000)
    status, _, err = analyze()
    assert (status, captions()) == (0, [*ALL[:3], "", *ALL[4:]])
    assert "declined to describe 0:06.000–0:08.000" in err


@pytest.mark.parametrize(("status", "videos_tried"), [(500, 2), (401, 1)])
def test_a_batch_ends_when_no_video_can_succeed(
    in_process, dvcapp, server, project, tmp_path, status, videos_tried
):
    for number, name in enumerate("abc"):
        write_video(tmp_path / "videos" / f"{name}.mp4", [(number, 90 * number, 0)], 25)
    segments = tmp_path / "all.csv"
    segments.write_text("video,start,end,caption\na,0,1,x\nb,0,1,x\nc,0,1,x\n")
    server.respond = lambda request: failure(status, "No")
    model = "--model", "openai:mock", "--server", server.url
    err = dvcapp(
        "analyze", tmp_path / "videos", "-p", project.path, "--segments", segments, *model
    )[2]
    assert [f"[{n}/3]" in err for n in (1, 2, 3)].count(True) == videos_tried


def test_cancelling_breaks_off_the_requests_in_flight(server, clip):
    is_waiting = threading.Event()

    def respond(request):
        if request.times[0] >= 2:
            is_waiting.set()
            server.closing.wait()
        return completion("First.")

    server.respond = respond
    runtime = RuntimeConfig(server=ServerConfig(server.url, concurrency=1))
    model = ModelSelection.from_names(["openai:mock"], runtime)
    job = AnalyzeJob(clip, model.captioner, runtime, tuple(span(n, n + 2) for n in (0, 2, 4)))
    replies = []

    def has_draft():
        return any(isinstance(reply, Draft) for reply in replies)

    outcome = Worker().run(job, replies.append, lambda: is_waiting.is_set() and has_draft())
    assert (outcome, len(server.requests)) == (Cancelled(), 2)
    assert not any("portal" in thread.name for thread in threading.enumerate())
