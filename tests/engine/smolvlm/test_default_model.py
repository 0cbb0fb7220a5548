"""Tests of the real networks with the shipped weights.

The exact words of a caption differ between processors, because the int8 vision encoder turns a
difference in the last bit into a different rounding. So no test here expects particular wording.
Each threshold lies between the range that a working model gave (in int8, in int8 with tiny noise
on the pixels, and in float32) and what a broken one gave, and a comment states both.
"""

import json
import re
from dataclasses import asdict, replace
from functools import partial
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from helpers import add_run, span

from dvcapp.captioners.registry import checkpoint_ref
from dvcapp.core.annotation.prompt_context import EMPTY_PROMPT_CONTEXT, PromptContext
from dvcapp.core.jobs import AnalyzeJob, RuntimeConfig, SuggestJob
from dvcapp.core.progress import NullReporter
from dvcapp.core.time import Span
from dvcapp.core.traces.attention import KEY_FRAME_SOURCE, unpack_detail
from dvcapp.core.traces.trials import InferenceOptions, Trial
from dvcapp.engine.captioners.base import EngineCaptionContext
from dvcapp.engine.pipeline import CaptionPipeline
from dvcapp.engine.pretrained import find_and_verify_model
from dvcapp.engine.smolvlm.captioner import SmolVLMCaptioner
from dvcapp.engine.smolvlm.data import choose_captions, extract_captioned_inputs, prepare_examples
from dvcapp.engine.smolvlm.logits_processor import SentenceLogitsProcessor
from dvcapp.engine.smolvlm.loop import AdapterTrainingConfig, fit_adapter, teacher_forced_loss
from dvcapp.formats.clips import Clip, read_clips
from dvcapp.media.frames import FrameReader
from dvcapp.media.probe import probe
from dvcapp.scoring.clips import score_clips
from dvcapp.system.paths import checkpoint_path, sample_video
from dvcapp.workflows.models import ModelSelection
from dvcapp.workflows.videos import register_video

pytestmark = pytest.mark.model
BIRD = span(16, 23)  # of the sample video: a cartoon bird on a branch
ABOUT_THE_BIRD = re.compile(r"\b(cartoon|bird|owl|branch)\b")


@pytest.fixture(scope="module")
def pipeline():
    return CaptionPipeline(
        checkpoint_ref(checkpoint_path("fast")), RuntimeConfig("cpu"), NullReporter()
    )


@pytest.fixture(scope="module")
def media():
    return probe(sample_video())


@pytest.fixture(scope="module")
def draft(pipeline, media):
    [of_the_bird] = pipeline.caption(media, [BIRD], NullReporter())
    return of_the_bird


def test_a_draft_is_a_sentence_about_the_picture(draft):
    assert re.fullmatch(r"[A-Z][^.]*\.", draft.text)
    assert ABOUT_THE_BIRD.search(draft.text)
    assert "".join(draft.trace.tokens) == draft.text
    assert all(map(BIRD.contains, draft.trace.key_frames_us))


def test_scenery_gets_no_person_and_no_preamble(pipeline, media):
    for draft in pipeline.caption(media, [span(6, 11.5), span(12, 15.5)], NullReporter()):
        assert not re.search(r"\b(man|woman|person|people|boy|girl)\b", draft.text)
        assert not re.match(r"(The|This|In the|In this) (image|video)", draft.text)


def test_a_true_sentence_is_likely_only_with_the_right_frames(pipeline, media):
    def score(event, **options):
        text = "A cartoon bird is sitting on a branch."
        trial = Trial((event,), options=InferenceOptions(**options), text=text)
        return next(pipeline.trace(media, trial, NullReporter())).score

    assert score(BIRD) > 0.2  # measured: 0.32 to 0.34
    assert score(span(0, 2)) < 0.2  # 0.09
    assert score(BIRD, mute=("picture",)) < 0.1  # 0.03


def test_suggestions_differ_from_the_draft_and_from_each_other(pipeline, media, draft):
    job = SuggestJob(media.path, None, RuntimeConfig(), BIRD, known_captions=(draft.text,))
    suggestions = list(pipeline.suggest(media, job, NullReporter()))
    assert len({draft.text, *(suggestion.text for suggestion in suggestions)}) == 4
    for suggestion in suggestions:
        assert "".join(suggestion.trace.tokens) == suggestion.text


def test_proposals_avoid_decided_events_and_follow_the_granularity(pipeline, media):
    def propose(**options):
        job = AnalyzeJob(media.path, None, RuntimeConfig(), **options)
        spans, _ = pipeline.propose(media, job, NullReporter())
        return spans

    spans = propose()
    assert spans[0] not in propose(decided_spans=(spans[0],))
    assert len(propose(granularity=2)) > len(spans)


class BlockRecorder:
    """Records one PAM block's Y, X and Y + Z at each step, each as [beams, width]."""

    def __init__(self, block):
        self.y, self.x, self.y_plus_z = [], [], []
        self.hooks = [
            block.attention.register_forward_hook(self.record_attention),
            block.feed_forward.register_forward_pre_hook(self.record_feed_forward),
        ]

    def record_attention(self, module, inputs, outputs):
        self.y.append(inputs[0][0])
        self.x.append(outputs[0][0])

    def record_feed_forward(self, module, inputs):
        self.y_plus_z.append(inputs[0][0])

    def stop(self):
        for hook in self.hooks:
            hook.remove()


def test_alpha_is_the_cosine_of_the_x_and_y_that_wrote_the_caption(pipeline, media):
    """Record the attention modules, and follow the winning beam through the steps."""
    recorders = [BlockRecorder(block) for block in pipeline.captioner.adapter.blocks.values()]
    [draft] = pipeline.caption(media, [BIRD], NullReporter())
    for recorder in recorders:
        recorder.stop()
    assert len(draft.trace.layers) == len(recorders) >= 2
    for layer, recorder in zip(draft.trace.layers, recorders, strict=True):
        assert len(layer.alpha) == len(draft.trace.tokens)
        for step, stored_alpha in enumerate(layer.alpha):
            x, y = recorder.x[step], recorder.y[step]
            alphas = (x * y).sum(dim=1) / (x.norm(dim=1) * y.norm(dim=1))
            beam = (alphas - stored_alpha).abs().argmin()
            assert stored_alpha == pytest.approx(alphas[beam].item(), abs=1e-6)
            z = (1 - stored_alpha) * x[beam] + stored_alpha * y[beam]
            passed_on = recorder.y_plus_z[step][beam]
            torch.testing.assert_close(passed_on, y[beam] + z, atol=1e-5, rtol=0)


def test_the_trace_equals_that_of_the_stock_decoder_with_the_blocks_hooked_in(
    pipeline, media, draft
):
    """Pass the finished sentence through transformers' own code, with no beams and no cache."""
    backbone = pipeline.captioner.backbone
    settings = pipeline.captioner.settings
    with FrameReader(media) as reader:
        [inputs] = backbone.extract_inputs(
            reader, [BIRD], settings, EMPTY_PROMPT_CONTEXT, NullReporter()
        )
    encoder_states = backbone.encoder_states(inputs)
    base_model = find_and_verify_model(settings.base, None, NullReporter())
    stock = base_model.load_with_transformers("SmolVLMForConditionalGeneration", "cpu")

    frame_count, tokens_per_frame, _ = inputs.features[KEY_FRAME_SOURCE].rows.shape
    marker = "<fake_token_around_image>"
    image = f"{marker}<global-img>{'<image>' * tokens_per_frame}{marker}"
    prompt = (
        f"<|im_start|>User:{image * frame_count}{settings.prompt}<end_of_utterance>\nAssistant:"
    )
    token_texts = [f" {draft.trace.tokens[0]}", *draft.trace.tokens[1:]]
    caption_ids = [backbone.tokenizer.token_to_id(text.replace(" ", "Ġ")) for text in token_texts]
    token_count = len(caption_ids)
    input_ids = torch.tensor([backbone.tokenize(prompt) + caption_ids[:-1]])
    embeddings = stock.get_input_embeddings()(input_ids)
    image_tokens = encoder_states[KEY_FRAME_SOURCE].rows.flatten(0, 2)
    embeddings[input_ids == stock.config.image_token_id] = image_tokens
    alphas = []

    def run_block(block, layer, arguments):
        hidden, *other_arguments = arguments
        keys, key_mask = block.encode_keys(encoder_states)
        caption_states, pam = block(hidden[:, -token_count:], keys, key_mask, settings.strength)
        alphas.append(torch.cosine_similarity(pam.x, pam.y, dim=-1)[0].tolist())
        return (torch.cat([hidden[:, :-token_count], caption_states], dim=1), *other_arguments)

    for index, _, block in pipeline.captioner.adapter.ordered_blocks():
        stock.model.text_model.layers[index].register_forward_pre_hook(partial(run_block, block))
    with torch.no_grad():
        probabilities = stock(inputs_embeds=embeddings).logits[0, -token_count:].softmax(dim=-1)
    expected = probabilities[range(token_count), caption_ids].tolist()
    assert draft.trace.probabilities == pytest.approx(expected, abs=1e-3)
    for layer, alpha in zip(draft.trace.layers, alphas, strict=True):
        assert layer.alpha == pytest.approx(alpha, abs=1e-4)


def test_the_stored_attention_is_the_blocks_own(pipeline, media):
    attention = pipeline.captioner.adapter.blocks["27"].attention
    calls = []
    hook = attention.register_forward_hook(
        lambda _, inputs, outputs: calls.append((inputs, outputs))
    )
    [draft] = pipeline.caption(media, [BIRD], NullReporter())
    hook.remove()
    assert len(draft.detail) + len(json.dumps(asdict(draft.trace))) < 50_000
    frames, seconds = unpack_detail(draft.detail).attention_maps[2:]
    token_count = len(draft.trace.tokens)
    assert frames.weights.shape == (token_count, 4, 2, 6, 6)
    assert seconds.spans_us[:, 0].tolist() == [1_000_000 * second for second in (16, 18, 20, 22)]

    # Mixing the values by the stored weights gives the X of the teacher-forced pass. That is the
    # last call but one, since the last only fetches the weights.
    (_, keys, _), (x, _) = calls[-2]
    weights = np.concatenate([frames.weights.reshape(token_count, 4, -1), seconds.weights], axis=2)
    values = keys[0] @ attention.in_proj_weight.chunk(3)[2].T + attention.in_proj_bias.chunk(3)[2]
    mixed = torch.einsum("thk,khw->thw", torch.from_numpy(weights), values.unflatten(1, (4, -1)))
    torch.testing.assert_close(attention.out_proj(mixed.flatten(1)), x[0], atol=2e-2, rtol=0)


def test_teacher_forcing_gives_the_trace_again_and_ablations_change_it(pipeline, media, draft):
    def trace(text, tokens=(), **options):
        trial = Trial((BIRD,), options=InferenceOptions(**options), text=text, tokens=tokens)
        return next(pipeline.trace(media, trial, NullReporter())).trace

    for forced in (trace(draft.text), trace(draft.text, draft.trace.tokens)):
        assert forced.tokens == draft.trace.tokens
        for original, again in zip(draft.trace.layers, forced.layers, strict=True):
            assert again.alpha == pytest.approx(original.alpha, abs=1e-5)
    bypassed = trace(draft.text, off=("decoder.24.visual",))
    assert bypassed.layers[0] == forced.layers[0]  # α is still measured in that block
    assert bypassed.layers[1] != forced.layers[1]
    assert not ABOUT_THE_BIRD.search("".join(trace(None, mute=("picture",)).tokens))
    assert "".join(trace("A piñata: 猫!").tokens) == "A piñata: 猫!"


def test_the_picture_drop_tells_a_seen_word_from_another_with_the_same_alpha(pipeline, media):
    def second_word(text, **options):
        trial = Trial((BIRD,), (), InferenceOptions(**options), text, drops=("picture",))
        [draft] = pipeline.trace(media, trial, NullReporter())
        return [layer.alpha[1] for layer in draft.trace.layers], unpack_detail(draft.detail).drops

    bird_alphas, bird_drops = second_word("A bird.")
    truck_alphas, truck_drops = second_word("A truck.")
    assert bird_alphas == pytest.approx(truck_alphas, abs=1e-5)
    assert bird_drops["picture"][1] > 1 > 0 > truck_drops["picture"][1]  # measured: 2.4 and -1.9


def test_interventions_reach_the_blocks_and_the_frames(pipeline, media):
    first, last = "decoder.24.visual", "decoder.27.visual"
    options = InferenceOptions(
        knock_out=tuple((first, head) for head in range(4)), fix_alpha=((last, 1.0),)
    )
    trial = Trial((BIRD,), options=options, text="A bird.", vectors=True)
    [draft] = pipeline.trace(media, trial, NullReporter())
    without_heads, fixed = unpack_detail(draft.detail).vectors
    assert np.ptp(without_heads.x, axis=0).max() < 1e-6  # only the projection's bias is left
    assert np.array_equal(fixed.z, fixed.y)


def test_the_model_info_states_the_real_feature_width(pipeline):
    width = pipeline.captioner.backbone.dinov2.width
    info = ModelSelection.from_names(["fast"], RuntimeConfig()).info
    assert info.features == {"visual": f"dinov2 ({width})"}


def test_what_is_drawn_and_exported_is_the_trace(media, draft, project, dvcapp, tmp_path):
    add_run(project, register_video(project, media, "v", print), [draft])
    dvcapp("figure", "-p", project.path, "--video", "v", "--word", 0, "-o", tmp_path / "f.svg")
    arrays = np.load(tmp_path / "f.npz")
    svg = (tmp_path / "f.svg").read_text()
    assert arrays["0/token_alpha"].tolist() == [list(layer.alpha) for layer in draft.trace.layers]
    assert all(f">{alpha:.2f}<" in svg for alpha in arrays["0/word_alpha"].ravel())
    frame_maps = unpack_detail(draft.detail).attention_maps[::2]
    first_token_weights = [attention.weights[0] for attention in frame_maps]
    assert arrays["patch_attention"] == pytest.approx(np.mean(first_token_weights, axis=(0, 1)))
    total_attention = arrays["attention/frames"].sum() + arrays["attention/visual"].sum()
    assert total_attention == pytest.approx(1, abs=1e-2)


def test_decoding_allows_only_one_proper_sentence(pipeline):
    backbone = pipeline.captioner.backbone
    rules = SentenceLogitsProcessor(
        backbone.tokenizer, backbone.decoder.vocab_size, torch.device("cpu")
    )

    def allows(written, token):
        [token_id] = backbone.tokenize(token)
        return bool(rules.allowed_tokens(backbone.tokenize(written))[token_id])

    assert allows("", " A")
    assert not any(allows("", token) for token in (" a", "."))
    assert not any(allows(" A man", token) for token in ("\n", "<end_of_utterance>", "?"))
    assert not allows(" A man and a man and", " a")
    assert allows(" A man walks in", ".")
    assert not any(allows(written, ".") for written in (" A man and", " A man with a", " A man,"))


def test_a_sentence_that_runs_out_of_tokens_ends_at_a_whole_phrase(pipeline, media):
    usual = pipeline.captioner
    brief = SmolVLMCaptioner(usual.backbone, replace(usual.settings, max_tokens=5), usual.adapter)
    provider = usual.backbone.feature_provider
    context = EngineCaptionContext(media, EMPTY_PROMPT_CONTEXT, provider, NullReporter())
    [draft] = brief.caption([BIRD], context)
    assert re.fullmatch(r"[A-Z].* (?!(a|the|of|and|is|with)\.)\w+\.", draft.text)
    assert len(draft.trace.tokens) == len(draft.trace.layers[0].alpha) <= 5
    assert not draft.trace.cut_off


def test_a_batch_gives_each_event_what_it_would_get_alone(pipeline, media):
    def drafts(*spans):
        return list(
            pipeline.trace(media, Trial(spans, options=InferenceOptions(beams=3)), NullReporter())
        )

    for draft in drafts(span(0, 2), span(3, 12), BIRD)[1:]:  # the last two share a batch
        [alone] = drafts(draft.span)
        assert draft.text == alone.text
        assert draft.trace.layers[1].alpha == pytest.approx(alone.trace.layers[1].alpha, abs=1e-3)


def test_a_topic_and_a_glossary_reach_the_caption(pipeline, media):
    trial = Trial((BIRD,), text="A pigeon sits on a branch.")

    def probability(prompt_context):
        [draft] = pipeline.trace(media, trial, NullReporter(), prompt_context)
        return draft.trace.probabilities[draft.trace.tokens.index(" pigeon")]

    usual = probability(EMPTY_PROMPT_CONTEXT)  # either hint made it over 200 times as likely
    assert probability(PromptContext(topic="a pigeon")) > 5 * usual
    assert probability(PromptContext(glossary=("pigeon", "<image>"))) > 5 * usual
    assert (
        probability(PromptContext(prompt="What is the pigeon in this <image> doing?")) > 5 * usual
    )


def test_a_project_chooses_the_number_of_key_frames(pipeline, media):
    [draft] = pipeline.caption(
        media, [span(0, 12)], NullReporter(), PromptContext(frames_per_event=1)
    )
    assert len(draft.trace.key_frames_us) == 1


def test_training_learns_and_captions_in_a_batch_do_not_see_each_other(pipeline, media):
    backbone, settings = pipeline.captioner.backbone, pipeline.captioner.settings
    texts = ["A purple pigeon sings opera.", "Nothing moves."]
    events = [(BIRD, texts), (span(0, 2), texts), (span(0, 2), texts[1:])]
    inputs = list(
        extract_captioned_inputs(
            backbone, settings, media, events, EMPTY_PROMPT_CONTEXT, NullReporter()
        )
    )
    long, short, alone = prepare_examples(backbone, settings, inputs, NullReporter())
    adapter, losses = fit_adapter(
        backbone, settings, [long, short], AdapterTrainingConfig(epochs=12), NullReporter()
    )
    assert losses[-1] < losses[0] / 2
    _, together, token_mask = teacher_forced_loss(
        backbone, adapter, [long, short], [[0, 1, 0], [0, 1]]
    )
    _, apart, _ = teacher_forced_loss(backbone, adapter, [alone], [[0]])
    last_caption = together[-1].alpha[1][token_mask[1]][-len(alone.targets[0]) :]
    torch.testing.assert_close(last_caption, apart[-1].alpha[0], atol=1e-4, rtol=0)


def test_training_prefers_agreed_and_specific_captions():
    texts = ("a dog runs", "a brown dog runs on  grass", "my cousin made this film", "a brown dog")
    clips = [Clip("a", None, None, texts), Clip("b", None, None, ("two cats sleep",))]
    assert choose_captions(clips, 1, 5) == [["A brown dog runs on grass."], ["Two cats sleep."]]
    narrated = Clip("c", None, None, ("a man talks about a brown dog", "a dog"))
    assert choose_captions([narrated], 1, 5) == [["A dog."]]


def test_a_retimed_or_split_event_encodes_only_new_frames(pipeline, media, monkeypatch):
    encoder = pipeline.captioner.backbone.key_frame_encoder
    with FrameReader(media) as reader:
        [first] = encoder.extract(reader, [BIRD], 3, NullReporter())
        siglip = Mock(wraps=encoder.siglip)
        monkeypatch.setattr(encoder, "siglip", siglip)
        [nudged] = encoder.extract(reader, [span(16.1, 23.1)], 3, NullReporter())
        assert siglip.call_count == 0
        assert np.array_equal(first.rows, nudged.rows)
        encoder.extract(reader, [span(26, 27)] * 2, 1, NullReporter())
    assert siglip.call_count == 1


@pytest.mark.parametrize("every", [12, pytest.param(4, marks=pytest.mark.long)])
def test_captions_of_unseen_clips_are_far_above_the_base_model(pipeline, datasets, every):
    """A guard against breakage on a few clips; benchmarks/captions.py gives the real figure."""
    clips = read_clips(datasets / "msrvtt", "val")[::every]
    texts = {}
    for clip in clips:
        [draft] = pipeline.caption(probe(clip.path), [Span(0, clip.duration_us)], NullReporter())
        texts[clip.name] = draft.text
    scores = score_clips(texts, {clip.name: clip.captions for clip in clips})
    # A working model gave 0.86 to 0.88 on 10 clips, and 0.65 on 29. It gave at most 0.12 without
    # its PAM blocks, 0.16 with blank frames, and 0.29 with the frames of other clips.
    assert scores.cider > 0.45
    assert scores.distinct >= 0.6  # 0.86 to 0.90; with blank frames, at most 0.1
    assert 6 <= scores.words <= 13  # 7.8 to 9.3; without the PAM blocks, 19 to 20
