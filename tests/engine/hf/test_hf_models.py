"""`hf:` models: tiny random ones of six families, and SmolVLM2-256M with its real weights.

Jobs run in this process, so that `transformers` is imported once.
"""

import json
import shutil
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import safetensors.torch
import tiny_hf_models
import torch
import transformers
from helpers import span, write_video
from simulated_gpu import CUDA_OUT_OF_MEMORY, BatchAbove, Fault
from torch.nn import functional

from dvcapp.core.annotation.prompt_context import PromptContext
from dvcapp.core.annotation.records import Draft
from dvcapp.core.dataset import LabelledVideo, TrainingData, VideoSource
from dvcapp.core.errors import ModelError
from dvcapp.core.jobs import (
    AnalyzeJob,
    Failed,
    Finished,
    Notice,
    RunStarted,
    RuntimeConfig,
    SuggestJob,
    TrialJob,
)
from dvcapp.core.models.finetune_report import FinetuneReport
from dvcapp.core.models.hf_adapter import HfAdapterConfig
from dvcapp.core.progress import CancelledError, NullReporter
from dvcapp.core.traces.attention import unpack_detail
from dvcapp.core.traces.trials import InferenceOptions, Trial
from dvcapp.engine.captioners.base import EngineCaptionContext, EngineLoadContext, Question
from dvcapp.engine.checkpoint import Checkpoint, save_checkpoint
from dvcapp.engine.extractors.provider import FeatureProvider
from dvcapp.engine.hf import finetune, generation, loading, recorder, training
from dvcapp.engine.hf.adapter import FrameEmbeddings, HfAdapter
from dvcapp.engine.hf.decoder import attention_modules, hook_input
from dvcapp.engine.hf.prompts import EventInputs, patch_grid
from dvcapp.engine.worker import Worker
from dvcapp.media.probe import probe
from dvcapp.system import hub_models, paths
from dvcapp.workflows.models import ModelSelection
from dvcapp.workflows.training.finetune import build_finetune_job

CPU = RuntimeConfig(device="cpu")
SMOLVLM = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
TWO_FRAMES = PromptContext(frames_per_event=2)
SPANS = span(0, 4), span(4, 8), span(0.5, 12)
SENTENCE = "The picture is red, green or blue."
COLOURS = {"red": (200, 30, 30), "green": (30, 200, 30), "blue": (30, 30, 200)}
# The rows and columns of tokens for a frame of 160 by 96 pixels.
GRIDS = dict.fromkeys(tiny_hf_models.FAMILIES, (3, 3))
GRIDS |= {"qwen3_vl": (3, 5), "qwen3_5": (3, 5), "gemma4": (6, 10)}
every_family = pytest.mark.parametrize("family", tiny_hf_models.FAMILIES)


@pytest.fixture(autouse=True)
def short_replies(monkeypatch):
    """Random models rarely stop by themselves."""
    monkeypatch.setattr(generation, "MAX_ANSWER_TOKENS", 6)
    monkeypatch.setattr(generation, "MAX_THINKING_TOKENS", 6)


@pytest.fixture(scope="module")
def folder_of(tmp_path_factory):
    root = tmp_path_factory.mktemp("hf")
    return cache(lambda family: tiny_hf_models.write_model(family, root / family))


@pytest.fixture(scope="module")
def captioner_of(folder_of):
    return cache(lambda family: load(folder_of(family)))


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("video") / "clip.mp4", COLOURS.values(), 100)


def load(location):
    provider = FeatureProvider(CPU, torch.device("cpu"))
    return loading.load_model(EngineLoadContext(str(location), provider, NullReporter()))


@contextmanager
def context_of(video, prompt_context=TWO_FRAMES):
    context = EngineCaptionContext(probe(video), prompt_context, None, NullReporter())
    with closing(context):
        yield context


def prompt_of(captioner, video, event=SPANS[2], prompt_context=TWO_FRAMES):
    with context_of(video, prompt_context) as context:
        return captioner.prompts.build([captioner.read_event(context, event)])


def trace(captioner, video, spans=SPANS[2:], prompt_context=TWO_FRAMES, **trial):
    with context_of(video, prompt_context) as context:
        return list(captioner.trace(Trial(spans, **trial), context))


def run(job, worker=None):
    """Return a job's replies, by type. The outcome is among them."""
    replies = []
    replies.append((worker or Worker()).run(job, replies.append, lambda: False))
    by_type = {}
    for reply in replies:
        by_type.setdefault(type(reply), []).append(reply)
    return by_type


def select(name):
    return ModelSelection.from_names([str(name)], CPU)


def analyze(model, video, spans=SPANS, prompt_context=TWO_FRAMES):
    return run(AnalyzeJob(video, model.captioner, CPU, spans, prompt_context=prompt_context))


def pipeline_tokens(folder, captioner, event, max_new_tokens):
    """Return the greedy tokens of transformers' own pipeline, on a model that it loads itself."""
    pipeline = transformers.pipeline("image-text-to-text", model=str(folder), device="cpu")
    options = {}
    if hasattr(pipeline.processor, "video_processor"):
        offsets = [(time_us - event.span.start_us) // 1000 for time_us in event.times_us]
        metadata = {
            "total_num_frames": event.span.length_us // 1000,
            "fps": 1000,
            "duration": event.span.length_us / 1e6,
            "frames_indices": offsets,
        }
        options = {"do_sample_frames": False, "video_metadata": [metadata]}
    switch = {"enable_thinking": False} if "thinking" in pipeline.processor.chat_template else {}
    [result] = pipeline(
        text=captioner.prompts.conversation(event),
        return_tensors=True,
        processor_kwargs=options,
        generate_kwargs={"do_sample": False, "max_new_tokens": max_new_tokens},
        **switch,
    )
    return result["generated_token_ids"].tolist()


@every_family
def test_drafts_have_the_greedy_tokens_of_the_pipeline(family, folder_of, captioner_of, video):
    captioner = captioner_of(family)
    batch = prompt_of(captioner, video)
    [reply] = captioner.generator(batch, NullReporter()).search(recorder.Recorder(batch, 1000))
    expected = pipeline_tokens(folder_of(family), captioner, batch.events[0], max_new_tokens=6)
    assert len(reply.token_ids) == 6
    assert batch.tensors["input_ids"][0].tolist() + reply.token_ids == expected


@every_family
def test_a_job_drafts_with_alpha_in_every_layer_and_records_its_prompt(family, folder_of, video):
    prompt_context = PromptContext(prompt="Name it.", language="German", frames_per_event=2)
    replies = analyze(select(f"hf:{folder_of(family)}"), video, prompt_context=prompt_context)
    assert Finished in replies
    [started] = replies[RunStarted]
    assert started.provenance["prompt"] == "Name it.\nWrite in German."
    assert started.provenance["model_type"] == family
    assert str(folder_of(family).parent) not in json.dumps(started.provenance)
    assert [draft.span for draft in replies[Draft]] == sorted(SPANS)
    for draft in replies[Draft]:
        assert draft.text == "".join(draft.trace.tokens) == " ".join(draft.text.split()) != ""
        assert len(draft.trace.layers) == tiny_hf_models.LAYERS
        assert {len(layer.alpha) for layer in draft.trace.layers} == {len(draft.trace.tokens)}
        assert all(draft.span.contains(time_us) for time_us in draft.trace.key_frames_us)
        for attention in unpack_detail(draft.detail).attention_maps:
            frame_count = len(draft.trace.key_frames_us)
            assert attention.weights.shape[2:] == (frame_count, *GRIDS[family])
    assert any(draft.trace.cut_off for draft in replies[Draft])
    assert ["cut off" in notice.text for notice in replies[Notice]] == [True]


@every_family
def test_a_forced_trace_equals_one_eager_pass_of_transformers(
    family, folder_of, captioner_of, video
):
    captioner = captioner_of(family)
    [draft] = trace(captioner, video, text=SENTENCE)
    assert draft.text == SENTENCE

    batch = prompt_of(captioner, video)
    reply = torch.tensor([captioner.reply_format.encode(SENTENCE)])
    inputs = dict(batch.tensors)
    for name, tensor in batch.tensors.items():
        if tensor.shape == batch.tensors["input_ids"].shape:
            more = {"input_ids": reply, "attention_mask": reply * 0 + 1}.get(name, reply * 0)
            inputs[name] = torch.cat([tensor, more], dim=1)
    network = transformers.AutoModelForImageTextToText.from_pretrained(
        folder_of(family), attn_implementation="eager"
    )
    predicting = slice(batch.length - 1, -1)
    alphas = []

    def measure(_module, _args, kwargs, output):
        output = output[0] if isinstance(output, tuple) else output
        alphas.append(functional.cosine_similarity(kwargs["hidden_states"], output, dim=-1))

    for _, module in attention_modules(network.get_decoder().layers):
        module.register_forward_hook(measure, with_kwargs=True)
    with torch.no_grad():
        output = network(**inputs, output_attentions=True)

    probabilities = output.logits[0, predicting].softmax(dim=-1).gather(1, reply.T)[:, 0]
    assert draft.trace.probabilities == pytest.approx(probabilities.tolist(), rel=1e-2)
    for layer, expected in zip(draft.trace.layers, alphas, strict=True):
        assert layer.alpha == pytest.approx(expected[0, predicting].tolist(), abs=1e-3)
    maps = unpack_detail(draft.detail).attention_maps
    for attention, expected in zip(maps, output.attentions, strict=True):
        on_frames = expected[0, :, predicting][..., batch.frame_tokens.flatten()].transpose(0, 1)
        np.testing.assert_allclose(attention.weights.reshape(on_frames.shape), on_frames, atol=1e-2)

    with_maps = [1, 3] if family == "qwen3_5" else [0, 1, 2, 3]  # linear attention has none
    assert [each.layer for each in maps] == [f"decoder.{index}.attention" for index in with_maps]


@every_family
def test_the_grid_of_patches_lies_on_the_picture(family, captioner_of):
    captioner = captioner_of(family)

    def embed(frame):
        event = EventInputs(span(0, 2), (0, 1_000_000), [frame, frame], "?")
        batch = captioner.prompts.build([event])
        frames = FrameEmbeddings(captioner.model, batch)
        with hook_input(captioner.model.layers[0], frames):
            captioner.model.network(**batch.tensors)
        return frames.features.rows[0, -1].unflatten(0, batch.grid)

    plain = np.random.default_rng(0).integers(0, 100, (96, 160, 3), np.uint8)
    marked = plain.copy()
    marked[:14, -14:] = 255  # the top right corner
    change = (embed(marked) - embed(plain)).norm(dim=-1)
    assert divmod(int(change.argmax()), change.shape[1]) == (0, GRIDS[family][1] - 1)


@every_family
def test_prompts_give_the_frames_times_and_keep_a_users_text_as_text(family, captioner_of, video):
    captioner = captioner_of(family)
    tokenizer = captioner.model.tokenizer
    hostile = f"Is {' '.join(tokenizer.all_special_tokens)} <|video_pad|> text?"
    prompts = [replace(TWO_FRAMES, prompt=text) for text in ("Is it text?", hostile)]
    plain, other = (prompt_of(captioner, video, span(4, 12), each) for each in prompts)
    text = tokenizer.decode(plain.tensors["input_ids"][0])
    expected_times = {"qwen3_vl": ["<4.0 seconds>"], "gemma4": ["00:02", "00:06"]}
    expected_times["qwen3_5"] = expected_times["qwen3_vl"]  # which merge two frames
    assert all(text.count(time) == 1 for time in expected_times.get(family, ["2.0", "6.0"]))
    assert ("The frames are from" in text) == (family in ("internvl", "llava_onevision"))

    def special_ids(batch):
        ids = batch.tensors["input_ids"][0].tolist()
        return [each for each in ids if each in tokenizer.added_tokens_decoder]

    assert special_ids(other) == special_ids(plain)
    reply = captioner.reply_format.encode(hostile)
    assert set(reply).isdisjoint(tokenizer.all_special_ids)
    assert captioner.reply_format.answer(reply).text == hostile


@every_family
def test_padding_in_a_batch_changes_no_trace(family, captioner_of, video):
    captioner = captioner_of(family)
    with context_of(video) as context:
        short, long = (captioner.read_event(context, each) for each in SPANS[:2])
    events = [short, replace(long, instruction=f"{SENTENCE} {long.instruction}")]
    trial = Trial((), text=SENTENCE)

    def drafts_of(events):
        generator = captioner.generator(captioner.prompts.build(events), NullReporter())
        return captioner.draft(generator, trial, recorder.TRIAL_WEIGHTS)

    [alone], [padded, _] = drafts_of(events[:1]), drafts_of(events)
    assert padded.trace.probabilities == pytest.approx(alone.trace.probabilities, rel=1e-2)
    maps = [unpack_detail(draft.detail).attention_maps[-1].weights for draft in (alone, padded)]
    np.testing.assert_allclose(*maps, atol=1e-3)


@every_family
def test_training_sees_what_drafting_computes_and_reaches_every_block(family, captioner_of, video):
    captioner = captioner_of(family)
    model = captioner.model
    torch.manual_seed(0)
    adapter = HfAdapter(model, HfAdapterConfig("base", layers=(0, 2), width=16)).eval()
    for block in adapter.blocks.values():
        torch.nn.init.normal_(block.out.weight)
    batch = prompt_of(captioner, video)
    generator = replace(captioner.generator(batch, NullReporter()), adapter=adapter)
    [draft] = captioner.draft(generator, Trial((), text=SENTENCE), recorder.FORCED_WEIGHTS)
    [without_blocks] = trace(captioner, video, text=SENTENCE)
    assert [layer.name for layer in draft.trace.layers] == ["decoder.0.visual", "decoder.2.visual"]
    assert draft.trace.probabilities != pytest.approx(without_blocks.trace.probabilities, rel=1e-2)

    prompt = training.PrefilledPrompt(model, batch)
    training.PrefilledPrompt(model, prompt_of(captioner, video, prompt_context=PromptContext()))
    reply = torch.tensor(captioner.reply_format.encode(SENTENCE))
    for _ in range(2):  # the first pass must leave the prompt's cache as it was
        with adapter.attached(
            model.layers, lambda: prompt.frames, lambda *_: None, positions=len(reply)
        ):
            loss = functional.cross_entropy(prompt.reply_logits(reply), reply)
        assert (-loss).exp().item() == pytest.approx(draft.score, rel=1e-3)
        loss.backward()
    assert all(parameter.grad is not None for parameter in adapter.parameters())
    assert all(block.frame_key[2].weight.grad.any() for block in adapter.blocks.values())


@every_family
def test_beam_search_suggestions_and_a_single_frame_work(family, captioner_of, video, monkeypatch):
    captioner = captioner_of(family)
    one_frame = PromptContext(frames_per_event=1)
    [draft] = trace(captioner, video, prompt_context=one_frame, options=InferenceOptions(beams=2))
    assert len(draft.trace.layers[0].alpha) == len(draft.trace.tokens) > 0
    assert len(draft.trace.key_frames_us) == 1

    # Only whole replies are suggested, so these are ended by making the end token likely.
    def end_third(_module, _args, output):
        steps.append(None)
        output.logits[..., captioner.reply_format.end_ids] += 100 if len(steps) > 3 else -100

    steps = []
    with context_of(video) as context, captioner.model.network.register_forward_hook(end_third):
        suggestions = list(captioner.suggest(SPANS[0], [draft.text], context))
    texts = [each.text for each in suggestions]
    assert len(set(texts)) == len(texts) >= 3
    assert all(unpack_detail(each.detail).attention_maps for each in suggestions)


def scripted(captioner, text):
    """Return a hook, for a `with`, that makes the model write a text and then end its reply."""
    script = captioner.model.tokenizer.encode(text) + captioner.reply_format.end_ids[:1]

    def write_next(_module, _args, output):
        if script:  # any later passes are the model's own
            output.logits[..., script.pop(0)] += 100

    return captioner.model.network.register_forward_hook(write_next)


@pytest.mark.parametrize(
    ("family", "reply", "caption", "cut_off"),
    [
        ("qwen3_vl", "<think>\nA red</think>\n\nA blue\n\nscreen.\n", "A blue screen.", False),
        ("qwen3_vl", "<think>" + " red" * 30, "", True),
        ("qwen3_vl", "<think> red</think>A" + " red" * 30, "A" + " red" * 9, True),
        ("qwen3_vl", "Aé 猫", "Aé 猫", False),
        ("qwen3_vl", "", "", False),
        ("qwen3_vl", "<think></think>猫 red", "猫 red", False),
        ("always_thinks", "A red screen</think> A blue screen.", "A blue screen.", False),
        ("always_thinks", " red" * 30, "", True),
    ],
)
def test_thinking_is_left_out_and_a_cut_off_reply_is_marked(
    family, reply, caption, cut_off, captioner_of, video, monkeypatch
):
    monkeypatch.setattr(generation, "MAX_ANSWER_TOKENS", 10)
    monkeypatch.setattr(generation, "MAX_THINKING_TOKENS", 10)
    captioner = captioner_of(family)
    with scripted(captioner, reply):
        [draft] = trace(captioner, video)
    assert (draft.text, draft.trace.cut_off) == (caption, cut_off)
    assert all(len(layer.alpha) == len(draft.trace.tokens) for layer in draft.trace.layers)
    assert trace(captioner, video, text=SENTENCE)[0].text == SENTENCE


def test_forcing_a_drafts_own_tokens_gives_its_trace_again(captioner_of, video):
    captioner = captioner_of("qwen3_5")
    assert captioner.prompts.generation_prompt.endswith("</think>\n\n")  # thinking is switched off
    with scripted(captioner, "Frame red"):
        [draft] = trace(captioner, video)
    split = ("F", "r", "a", "m", "e", " red")
    [same], [resplit] = (
        trace(captioner, video, text=draft.text, tokens=tokens)
        for tokens in (draft.trace.tokens, split)
    )
    assert same.trace.layers == draft.trace.layers
    assert resplit.trace.tokens == split != draft.trace.tokens
    [muted] = trace(captioner, video, text=draft.text, options=InferenceOptions(mute=("picture",)))
    assert muted.trace.layers != draft.trace.layers


@every_family
def test_a_head_of_a_model_without_pam_is_knocked_out_for_one_trial(family, captioner_of, video):
    captioner = captioner_of(family)

    def vectors(*knock_out):
        options = InferenceOptions(knock_out=knock_out)
        [draft] = trace(captioner, video, text="red", options=options, vectors=True)
        return unpack_detail(draft.detail).vectors

    whole = vectors()
    number = [each.layer for each in whole if each.layer.endswith(".attention")][-1].split(".")[1]
    heads = range(captioner.model.text_config.num_attention_heads)
    for before, after in zip(whole, vectors(*((number, head) for head in heads)), strict=True):
        if before.layer == f"decoder.{number}.attention":
            assert np.array_equal(before.y, after.y)
            assert np.abs(after.x).max() == 0 < np.abs(before.x).max()
    with pytest.raises(ModelError, match='no layer "99"'):
        vectors(("99", 0))
    assert np.array_equal(vectors()[-1].z, whole[-1].z)


def test_frames_that_share_their_tokens_are_masked_and_shuffled_together(captioner_of, video):
    captioner = captioner_of("qwen3_5")
    with context_of(video, PromptContext(frames_per_event=4)) as context:
        event = captioner.read_event(context, span(0, 12))  # red, green, green and blue

    def changed(**options):
        return captioner.prompts.change_frames(event, InferenceOptions(**options)).frames

    assert np.array_equal(changed(shuffle=0), [*event.frames[2:], *event.frames[:2]])
    assert [frame.any() for frame in changed(mask=(span(0, 2),))] == [False, False, True, True]


def test_a_generated_caption_gets_a_drop_for_each_token(folder_of, video):
    model = select(f"hf:{folder_of('qwen3_5')}")
    worker = Worker()
    job = TrialJob(video, model.captioner, CPU, Trial(SPANS[:1], drops=("picture",)), TWO_FRAMES)
    with scripted(worker._pipeline_for(job, NullReporter()).captioner, "Frame red"):
        [draft] = run(job, worker)[Draft]
    assert len(unpack_detail(draft.detail).drops["picture"]) == len(draft.trace.tokens) > 0


@pytest.mark.parametrize(("max_weights", "shape"), [(480, (6, 10)), (200, (3, 5)), (1, (1, 1))])
def test_attention_is_reduced_to_its_limit_and_keeps_each_frames_share(
    max_weights, shape, captioner_of, video
):
    captioner = captioner_of("gemma4")
    generator = captioner.generator(prompt_of(captioner, video), NullReporter())
    whole, reduced = (
        unpack_detail(captioner.draft(generator, Trial((), text="A red screen."), limit)[0].detail)
        for limit in (recorder.FORCED_WEIGHTS, max_weights)
    )
    [mean] = reduced.attention_maps
    assert mean.weights.shape == (4, 1, 2, *shape)
    assert reduced.compression_note == "heads averaged, layers averaged"
    expected = np.mean([each.weights for each in whole.attention_maps], axis=(0, 2))
    np.testing.assert_allclose(mean.weights[:, 0].sum((2, 3)), expected.sum((2, 3)), atol=2e-3)


@pytest.mark.parametrize(
    ("tokens", "aspect", "grid"),
    [(144, 1, (12, 12)), (144, 16 / 9, (9, 16)), (220, 9 / 16, (20, 11)), (197, 1, None)],
)
def test_patch_grid(tokens, aspect, grid):
    assert patch_grid(tokens, aspect) == grid


def test_a_question_about_events_gives_the_videos_own_times(captioner_of, video, monkeypatch):
    captioner = captioner_of("internvl")
    prompts = []
    build = captioner.prompts.build
    monkeypatch.setattr(
        captioner.prompts, "build", lambda e: prompts.append(build(e)) or prompts[0]
    )
    with context_of(video) as context, scripted(captioner, "<think>A</think>\n[4, 8]"):
        answers = captioner.answer([Question(span(4, 12), 2, "Events?")], context)
    assert answers == ["[4, 8]"]
    assert "6.0, 10.0 seconds" in captioner.reply_format.decode(prompts[0].tensors["input_ids"][0])


def test_generation_can_be_cancelled_and_leaves_no_hook(captioner_of, video):
    class Cancelling(NullReporter):
        def progress(self, stage, done=0, total=0):
            raise CancelledError

    captioner = captioner_of("internvl")
    generator = captioner.generator(prompt_of(captioner, video), Cancelling())
    modules = list(captioner.model.network.modules())
    hooks = [dict(module._forward_hooks) for module in modules]
    with pytest.raises(CancelledError):
        captioner.draft(generator, Trial(()), recorder.DRAFT_WEIGHTS)
    assert [dict(module._forward_hooks) for module in modules] == hooks


def change_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def need_remote_code(folder):
    (folder / "custom.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    auto_map = {"AutoConfig": "custom.Config", "AutoModelForImageTextToText": "custom.Model"}
    change_json(folder / "config.json", model_type="internvl_chat", auto_map=auto_map)


def drop_a_tensor(folder):
    tensors = safetensors.torch.load_file(folder / "model.safetensors")
    del tensors[max(tensors)]
    safetensors.torch.save_file({n: t.clone() for n, t in tensors.items()}, folder / "other")
    (folder / "other").replace(folder / "model.safetensors")


def shorten_the_context(folder):
    text_config = json.loads((folder / "config.json").read_text())["text_config"]
    change_json(folder / "config.json", text_config=text_config | {"max_position_embeddings": 40})


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (need_remote_code, "Python code from its own repository"),
        (lambda f: (f / "config.json").write_text('{"model_type": "gpt2"}'), "about pictures"),
        (lambda f: change_json(f / "config.json", model_type="future"), "Update transformers"),
        (lambda f: (f / "config.json").write_text("{"), "cannot be loaded"),
        (lambda f: (f / "model.safetensors").write_bytes(b"cut"), "cannot be loaded"),
        (drop_a_tensor, "1 of its tensors are missing"),
        (lambda f: (f / "chat_template.jinja").unlink(), "no chat template"),
        (lambda f: (f / "chat_template.jinja").write_text("{{ 1 / 0 }}"), "could not run it"),
        (shorten_the_context, "fewer frames"),
    ],
)
def test_an_unusable_model_is_refused_with_the_cause(spoil, message, folder_of, video, tmp_path):
    folder = shutil.copytree(folder_of("internvl"), tmp_path / "model")
    spoil(folder)
    [failed] = analyze(select(f"hf:{folder}"), video)[Failed]
    assert isinstance(failed.error, ModelError)
    assert message in str(failed.error)
    assert not (folder / "ran").exists()


def test_a_config_cannot_ask_for_a_kernel_from_the_hub(folder_of, tmp_path):
    folder = shutil.copytree(folder_of("internvl"), tmp_path / "model")
    change_json(folder / "config.json", attn_implementation="someone/kernel")
    assert load(folder).model.network.config._attn_implementation == "sdpa"


def colour_dataset(folder, video_count=3):
    """Return videos of three colours, of which the last is held out."""
    videos = []
    for number in range(video_count):
        colours = [np.add(colour, 5 * number) for colour in COLOURS.values()]
        path = write_video(folder / f"{number}.mp4", colours, 25)
        source = VideoSource(
            path.stem, path, 3_000_000, spans=tuple(span(n, n + 1) for n in range(3))
        )
        videos.append(LabelledVideo(source, tuple((f"A {name} screen.",) for name in COLOURS)))
    return TrainingData("colours", tuple(videos[:-1]), tuple(videos[-1:]))


def learn(model, dataset, output, frames=2):
    """Fine-tune a model on all but the last video, and return the replies."""
    job = build_finetune_job(output.parent, dataset, model, output, seed=0)
    return run(replace(job, dataset=dataset, prompt_context=PromptContext(frames_per_event=frames)))


def test_a_model_learns_from_corrections_and_its_checkpoint_loads_again(
    folder_of, video, tmp_path, monkeypatch
):
    # Random layers scramble what the blocks add, so these go near the top and learn in big steps.
    monkeypatch.setattr(finetune, "NEW_BLOCK_DEPTHS", (2, 1))
    monkeypatch.setattr(finetune, "LEARNING_RATE", 1e-2)
    base = select(f"hf:{shutil.copytree(folder_of('qwen3_vl'), tmp_path / 'base')}")
    dataset = colour_dataset(tmp_path)
    output = tmp_path / "learnt.safetensors"
    [report] = learn(base, dataset, output)[FinetuneReport]
    assert report.captions_improved
    assert [sample.after for sample in report.samples] == [f"A {name} screen." for name in COLOURS]

    learnt = select(output)
    assert learnt.info.layers == ("decoder.2.visual", "decoder.3.visual")
    assert str(learnt.info).startswith("learnt: hf:base, QM, b = 0.25")
    replies = analyze(learnt, video, SPANS[:2], PromptContext())
    assert [draft.text for draft in replies[Draft]] == ["A red screen.", "A green screen."]
    assert replies[RunStarted][0].provenance["settings"]["frames"] == 2  # as it was trained
    assert Notice not in replies
    trial = Trial(
        SPANS[:1], options=InferenceOptions(off=learnt.info.layers[:1]), text="A red screen."
    )
    [ablated] = run(TrialJob(video, learnt.captioner, CPU, trial))[Draft]
    first, second = replies[Draft][0].trace.layers
    assert ablated.trace.layers[0].alpha == pytest.approx(first.alpha, abs=1e-4)
    assert ablated.trace.layers[1].alpha != pytest.approx(second.alpha, abs=1e-4)

    # Training goes on from the blocks, and what is no better is not kept.
    monkeypatch.setattr(finetune, "TARGET_STEPS", 1)
    [report] = learn(learnt, dataset, tmp_path / "again.safetensors")[FinetuneReport]
    assert [sample.before for sample in report.samples] == [f"A {name} screen." for name in COLOURS]
    assert not report.improved
    assert not (tmp_path / "again.safetensors").exists()

    # On another machine, the path in the checkpoint is not followed.
    monkeypatch.setenv("DVCAPP_DATA", str(tmp_path / "someone-else"))
    [failed] = analyze(select(output), video)[Failed]
    assert "never chosen on this machine" in str(failed.error)


def test_a_checkpoint_never_downloads_its_base_model(video, tmp_path, monkeypatch):
    monkeypatch.setattr(hub_models, "_download", lambda *_, **__: pytest.fail("it downloaded"))
    path = tmp_path / "theirs.safetensors"
    save_checkpoint(Checkpoint(HfAdapterConfig(base="someone/large-model"), {}, {}), path)
    [failed] = analyze(select(path), video)[Failed]
    assert "draft once with hf:someone/large-model" in str(failed.error)


@every_family
@pytest.mark.long
def test_drafting_tracing_and_learning_work_in_bfloat16(
    family, folder_of, video, tmp_path, monkeypatch
):
    model = select(f"hf:{folder_of(family)}")
    forcing = TrialJob(video, model.captioner, CPU, Trial(SPANS[:1], text=SENTENCE), TWO_FRAMES)
    [in_float32] = run(forcing)[Draft]
    monkeypatch.setattr("dvcapp.engine.hf.model.choose_dtype", lambda *_: torch.bfloat16)
    monkeypatch.setattr(finetune, "MAX_EPOCHS", 2)
    replies = run(forcing)
    assert replies[RunStarted][0].provenance["precision"] == "bfloat16"
    [in_bfloat16] = replies[Draft]
    assert in_bfloat16.trace.layers[0].alpha == pytest.approx(
        in_float32.trace.layers[0].alpha, abs=0.2
    )
    assert len(analyze(model, video)[Draft]) == len(SPANS)
    assert Finished in run(SuggestJob(video, model.captioner, CPU, SPANS[0], (), TWO_FRAMES))
    [report] = learn(model, colour_dataset(tmp_path, 2), tmp_path / "learnt")[FinetuneReport]
    assert len(report.samples) == 3


def on_the_gpu(jobs):
    """Run in the process that has the simulated device."""
    worker = Worker()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(generation, "MAX_ANSWER_TOKENS", 2)
        patch.setattr(generation, "MAX_THINKING_TOKENS", 0)
        patch.setattr(finetune, "MAX_EPOCHS", 2)
        return [run(job, worker) for job in jobs]


def test_drafting_tracing_and_learning_work_on_a_second_device(gpu, folder_of, video, tmp_path):
    sim = RuntimeConfig(device="sim")
    trial = Trial(SPANS[:1], text="A red screen.")
    models = [select(f"hf:{folder_of(family)}") for family in tiny_hf_models.FAMILIES]
    jobs = [TrialJob(video, model.captioner, sim, trial, TWO_FRAMES) for model in models]
    for job, replies in zip(jobs, gpu.call(on_the_gpu, jobs), strict=True):
        assert Finished in replies, replies[Failed]
        assert replies[RunStarted][0].device == "SIM"
        [on_cpu] = run(replace(job, runtime=CPU))[Draft]
        assert replies[Draft][0].score == pytest.approx(on_cpu.score, rel=1e-3)

    model = replace(models[1], runtime=sim)
    dataset = colour_dataset(tmp_path, video_count=2)
    jobs = [
        build_finetune_job(tmp_path, dataset, model, tmp_path / "m", 0, prompt_context=TWO_FRAMES),
        SuggestJob(video, model.captioner, sim, SPANS[0], ("A red screen.",), TWO_FRAMES),
    ]
    learnt, suggested = gpu.call(on_the_gpu, jobs)
    assert len(learnt[FinetuneReport][0].samples) == 3
    assert Finished in suggested

    gpu.fail(Fault(CUDA_OUT_OF_MEMORY, operator="log_softmax", when=BatchAbove(1)))
    job = AnalyzeJob(video, models[2].captioner, sim, SPANS, prompt_context=TWO_FRAMES)
    [replies] = gpu.call(on_the_gpu, [job])
    assert [draft.span for draft in replies[Draft]] == sorted(SPANS)
    assert any("batches of 1" in notice.text for notice in replies[Notice])


@pytest.mark.model
def test_smolvlm2_drafts_and_traces_with_the_tokens_of_the_pipeline(monkeypatch):
    monkeypatch.setattr(generation, "MAX_ANSWER_TOKENS", 30)
    captioner = load(SMOLVLM)
    video, event, one_frame = paths.sample_video(), span(1, 5), PromptContext(frames_per_event=1)
    [draft] = trace(captioner, video, (event,), one_frame)
    assert len(draft.text.split()) > 4
    assert len(draft.trace.layers) == len(unpack_detail(draft.detail).attention_maps) == 30
    assert unpack_detail(draft.detail).attention_maps[0].weights.shape[2:] == (1, 8, 8)

    batch = prompt_of(captioner, video, event, one_frame)
    expected = pipeline_tokens(captioner.model.source.folder, captioner, batch.events[0], 30)
    reply = captioner.reply_format.encode(draft.text, draft.trace.tokens)
    assert batch.tensors["input_ids"][0].tolist() == expected[: batch.length]
    assert reply == captioner.reply_format.before_end(expected[batch.length :])


@pytest.mark.model
@pytest.mark.long
def test_smolvlm2_learns_from_corrections(video, tmp_path, monkeypatch):
    monkeypatch.setattr(generation, "MAX_ANSWER_TOKENS", 30)
    output = tmp_path / "learnt.safetensors"
    replies = learn(select(f"hf:{SMOLVLM}"), colour_dataset(tmp_path), output, frames=1)
    assert replies[FinetuneReport][0].captions_improved
    drafts = analyze(select(output), video, SPANS[:2], PromptContext())[Draft]
    assert [draft.text for draft in drafts] == ["A red screen.", "A green screen."]
