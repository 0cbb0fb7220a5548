"""Drafting through a server that works, in all the dialects in which servers do."""

import base64
import io
import json
import math
import threading

import pytest
from helpers import span
from mock_server import TOKENS_PER_FRAME, completion, describe, failure
from PIL import Image

from dvcapp.core.annotation.replies import without_thinking
from dvcapp.core.devices import DeviceInfo, DeviceList
from dvcapp.core.jobs import RuntimeConfig, SuggestJob
from dvcapp.core.models.server import ServerConfig
from dvcapp.core.progress import NullReporter
from dvcapp.engine.pipeline import CaptionPipeline
from dvcapp.media.probe import probe
from dvcapp.workflows import editing
from dvcapp.workflows.models import ModelSelection

ALL = [f"Second {second}." for second in range(0, 12, 2)]


def test_frames_follow_their_times_and_the_instruction_comes_last(analyze, server, captions, runs):
    prompt = 'Name the <b>colour</b> as {"a": "é"}.'
    status, out, err = analyze("--prompt", prompt, "--language", "Dutch", "--frames", 2)
    assert (status, captions()) == (0, ALL)
    assert out.splitlines()[1] == "clip\t2.000\t4.000\tSecond 2."
    assert f"Model openai:mock on 127.0.0.1:{server.port}, which gives no α" in err
    assert "dropped" not in err

    [request] = [each for each in server.captions_asked if each.times == [4.5, 5.5]]
    assert request.body["model"] == "mock"
    assert [part["type"] for part in request.parts] == ["text", "image_url"] * 2 + ["text"]
    assert request.instruction == runs()[0].provenance["prompt"] == f"{prompt}\nWrite in Dutch."
    kind, _, data = request.parts[1]["image_url"]["url"].partition(",")
    image = Image.open(io.BytesIO(base64.b64decode(data)))
    assert (kind, image.size) == ("data:image/jpeg;base64", (160, 96))
    assert image.getpixel((80, 48)) == pytest.approx((30, 200, 30), abs=12)


def test_a_finished_video_is_skipped_and_again_asks_afresh(analyze, server, captions):
    analyze()
    assert "1 already done" in analyze()[2]
    assert len(server.captions_asked) == 6
    server.respond = lambda request: completion(f"Now {request.times[0]:.0f}.")
    analyze("--again")
    assert captions()[:2] == ["Now 0.", "Now 2."]


def test_requests_overlap_up_to_the_limit_and_drafts_keep_their_order(analyze, server, captions):
    three_at_once = threading.Barrier(3, timeout=30)

    def respond(request):
        three_at_once.wait()
        return completion(f"Second {int(request.times[0])}.")

    server.respond = respond
    status, out, _ = analyze("--concurrency", 3)
    assert (status, server.most_at_once) == (0, 3)
    assert [line.split("\t")[3] for line in out.splitlines()] == captions() == ALL


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("<think>A dog?\nNo.</think>\n\nA cat.", "A cat."),
        ("A dog? No.</think>A cat.", "A cat."),
        ("<think>A dog? Or", ""),
        ("<think>A</think>One. <think>B</think>Two.", "One. Two."),
        ("[THINK]Hm.[/THINK]A cat.", "A cat."),
        ("<|channel>thought\nHm.<channel|>A cat.", "A cat."),
        ("<think>Hm.</think><answer><|begin_of_box|>A cat.<|end_of_box|></answer>", "A cat."),
        ("I think <b>a</b> cat.", "I think <b>a</b> cat."),
    ],
)
def test_thinking_is_left_out(reply, answer):
    assert without_thinking(reply) == answer


def test_a_model_that_thinks_gets_room_to_finish(analyze, server, captions):
    def respond(request):
        if request.token_limit < 4000:
            return completion(None, "length", reasoning_content="Let me see")
        parts = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "A cat."}]
        return completion(parts)

    server.respond = respond
    assert analyze("--concurrency", 1)[0] == 0
    assert captions() == ["A cat."] * 6

    server.respond = lambda request: completion("<think>Let me see", "length")
    status, _, err = analyze("--again")
    assert (status, captions()) == (1, ["A cat."] * 6)
    assert "spent all of its 8,192 tokens on thinking" in err


def test_a_reply_that_stays_cut_off_is_kept_and_marked(analyze, server, runs, dvcapp, project):
    def respond(request):
        if request.times[0] < 2 or (request.times[0] < 4 and request.token_limit < 1000):
            return completion("A cat sits", "length")
        return completion("A cat sits down.")

    server.respond = respond
    assert "the length limit cut off 1 caption" in analyze()[2]
    drafts = runs()[0].drafts[:2]
    assert [(each.text, each.trace.cut_off) for each in drafts] == [
        ("A cat sits", True),
        ("A cat sits down.", False),
    ]


@pytest.mark.parametrize(
    "count_tokens",
    [
        lambda frames: 20 + TOKENS_PER_FRAME * min(frames, 7),  # the context overflows
        lambda frames: 200 + 7 * frames,  # only the frames' times are read
        lambda frames: 30,
    ],
)
def test_silently_dropped_frames_are_noticed(analyze, server, captions, count_tokens):
    server.respond = lambda request: completion(
        "A.", prompt_tokens=count_tokens(len(request.times))
    )
    status, _, err = analyze()
    assert (status, captions()) == (0, ["A."] * 6)
    assert err.count("seems to have dropped frames") == 1


def test_parameters_that_a_server_refuses_are_left_out(analyze, server, captions):
    def respond(request):
        if "chat_template_kwargs" in request.body:
            return failure(400, "Unknown parameter: 'chat_template_kwargs'.")
        if "max_tokens" in request.body:
            return failure(400, "'max_tokens' is not supported. Use 'max_completion_tokens'.")
        if "logprobs" in request.body:
            return failure(422, "Extra inputs are not permitted")
        return describe(request)

    server.respond = respond
    assert (analyze()[0], captions()) == (0, ALL)


def test_log_probabilities_score_the_caption_and_not_the_thinking(analyze, server, runs):
    tokens = {"<think>": 0.1, "Hm": 0.1, "</think>\n": 0.1, " A": 0.8, " cat.": 0.2, "<eos>": 0.1}
    entries = [{"token": token, "logprob": math.log(value)} for token, value in tokens.items()]
    text = "<think>Hm</think>\n A cat."
    server.respond = lambda request: completion(text, logprobs={"content": entries})
    analyze()
    draft = runs()[0].drafts[0]
    assert (draft.trace.tokens, draft.score) == (("A", " cat."), pytest.approx(0.4))


def test_there_is_no_alpha_but_captions_can_be_compared(analyze, dvcapp, project, server):
    analyze()
    video = "-p", project.path, "--video", "clip"
    assert "This model has no α." in dvcapp("inspect", *video)[1]
    other = "--model", "openai:other", "--server", server.url
    assert "Second 2.  (openai:other)" in dvcapp("inspect", *video, *other)[1]
    assert "has no α" in dvcapp("inspect", *video, *other, "--text", "A dog.")[2]
    out = dvcapp("compare", "-p", project.path, "--model", "openai:mock", *other, "--json")[1]
    assert json.loads(out)["segments"][0]["captions"] == ["Second 0.", "Second 0."]

    editing.update_settings(project, prompt="Why?")  # the stored results no longer apply
    server.respond = lambda request: completion(request.instruction)
    assert "Why?  (openai:other)" in dvcapp("inspect", *video, *other)[1]


def test_suggestions_are_sampled_and_know_the_earlier_captions(server, clip):
    replies = iter(["Known.", "One.", "Two."])
    server.respond = lambda request: completion(next(replies))
    runtime = RuntimeConfig(server=ServerConfig(server.url))
    model = ModelSelection.from_names(["openai:mock"], runtime)
    pipeline = CaptionPipeline(model.captioner, runtime, NullReporter())
    job = SuggestJob(clip, model.captioner, runtime, span(0, 4), ("Known.",))
    drafts = pipeline.suggest(probe(clip), job, NullReporter())
    assert sorted(draft.text for draft in drafts) == ["One.", "Two."]
    assert server.requests[0].instruction.endswith("- Known.")
    assert server.requests[0].body["temperature"] > 0


def test_a_prompt_is_tried_without_changing_the_project(analyze, dvcapp, server, project, runs):
    analyze("--language", "Dutch")
    server.respond = lambda request: completion(f"{request.times} {request.instruction}")
    command = "try-prompt", "-p", project.path, "--video", "clip", "--frames", 1
    model = "--model", "openai:mock", "--server", server.url
    status, out, err = dvcapp(*command, *model, "--event", 2, "--prompt", "Why?")
    assert (status, out) == (0, "[5.0] Why? Write in Dutch.\n")
    assert "was drafted as: Second 4." in err
    assert (len(runs()), project.settings.prompt) == (1, "")
    assert "from 0 to 5" in dvcapp(*command, *model, "--event", 6)[2]


def test_the_captioners_are_listed_and_a_server_is_tested(dvcapp, server, monkeypatch):
    devices = DeviceList((DeviceInfo("mps", "MPS", 13 * 10**9), DeviceInfo("cpu", "CPU", 10**9)))
    monkeypatch.setattr("dvcapp.cli.drafting.captioners.list_devices", lambda: devices)
    _, out, err = dvcapp("captioners")
    rows = {line.split()[0]: line.split() for line in out.splitlines()}
    assert [rows[f"hf:Qwen/Qwen3-VL-{size}-Instruct"][4] for size in ("4B", "8B")] == ["yes", "no"]
    assert "enough for hf:Qwen/Qwen3-VL-4B-Instruct" in err
    assert "enough for" not in dvcapp("captioners", "--device", "cpu")[2]
    assert "It lists mock, other." in dvcapp("captioners", "--server", server.url)[1]
    assert dvcapp("captioners", "--server", server.url, "--model", "openai:mock")[0] == 1
