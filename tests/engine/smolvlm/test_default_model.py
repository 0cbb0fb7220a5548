"""Tests of the real networks with the shipped weights.

The exact words of a caption differ between processors, because the int8 vision encoder turns a
difference in the last bit into a different rounding. So no test here expects particular wording.
Each threshold lies between the range that a working model gave (in int8, in int8 with tiny noise
on the pixels, and in float32) and what a broken one gave, and a comment states both.
"""

import json
import re
from dataclasses import asdict, replace

import numpy as np
import pytest
import torch
from helpers import add_run, span

from dvcapp.core.annotation.prompt_context import EMPTY_PROMPT_CONTEXT, PromptContext
from dvcapp.core.jobs import AnalyzeJob, RuntimeConfig, SuggestJob
from dvcapp.core.progress import NullReporter
from dvcapp.core.time import Span
from dvcapp.core.traces.attention import KEY_FRAME_SOURCE, unpack_detail
from dvcapp.core.traces.trials import InferenceOptions, Trial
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
def analyzer():
    return CaptionPipeline(checkpoint_path("fast"), RuntimeConfig("cpu"), NullReporter())


@pytest.fixture(scope="module")
def media():
    return probe(sample_video())


def test_a_draft_is_a_sentence_about_the_picture(analyzer, media):
    [draft] = analyzer.caption(media, [BIRD], NullReporter())
    assert re.fullmatch(r"[A-Z][^.]*\.", draft.text)
    assert ABOUT_THE_BIRD.search(draft.text)
    assert "".join(draft.trace.tokens) == draft.text
    assert all(map(BIRD.contains, draft.trace.key_frames_us))


def test_a_true_sentence_is_likely_only_with_the_right_frames(analyzer, media):
    def score(event, **options):
        text = "A cartoon bird is sitting on a branch."
        trial = Trial((event,), options=InferenceOptions(**options), text=text)
        return next(analyzer.trace(media, trial, NullReporter())).score

    assert score(BIRD) > 0.2  # measured: 0.32 to 0.34
    assert score(span(0, 2)) < 0.2  # 0.09
    assert score(BIRD, mute=("picture",)) < 0.1  # 0.03


def test_suggestions_differ_and_proposals_avoid_decided_events(analyzer, media):
    [draft] = analyzer.caption(media, [BIRD], NullReporter())
    job = SuggestJob(media.path, None, RuntimeConfig(), BIRD, (draft.text,))
    others = list(analyzer.suggest(media, job, NullReporter()))
    assert len({draft.text, *(other.text for other in others)}) == 4
    assert all("".join(other.trace.tokens) == other.text for other in others)
    job = AnalyzeJob(media.path, None, RuntimeConfig())
    spans, _ = analyzer.propose(media, job, NullReporter())
    assert (
        spans[0]
        not in analyzer.propose(media, replace(job, decided_spans=(spans[0],)), NullReporter())[0]
    )
    assert len(analyzer.propose(media, replace(job, granularity=2), NullReporter())[0]) > len(spans)


def test_alpha_is_the_cosine_of_the_x_and_y_that_wrote_the_caption(analyzer, media):
    """Listen in on the attention modules, and follow the winning beam through the steps."""
    captioner = analyzer.captioner
    blocks = list(captioner.adapter.blocks.values())
    seen = [[] for _ in blocks]  # per block and step: Y, X, and the Y + Z that went on
    hooks = []
    for block, steps in zip(blocks, seen, strict=True):
        hooks += [
            block.attention.register_forward_hook(
                lambda _, given, made, steps=steps: steps.append([given[0][0], made[0][0]])
            ),
            block.feed_forward.register_forward_pre_hook(
                lambda _, given, steps=steps: steps[-1].append(given[0][0])
            ),
        ]
    [draft] = analyzer.caption(media, [BIRD], NullReporter())
    for hook in hooks:
        hook.remove()
    assert len(draft.trace.layers) == len(blocks) >= 2
    for layer, steps in zip(draft.trace.layers, seen, strict=True):
        assert len(layer.alpha) == len(draft.trace.tokens)
        for stored, (y, x, passed_on) in zip(layer.alpha, steps, strict=False):
            alpha = (x * y).sum(dim=1) / (x.norm(dim=1) * y.norm(dim=1))
            beam = (alpha - stored).abs().argmin()
            assert stored == pytest.approx(alpha[beam].item(), abs=1e-6)
            z = (1 - stored) * x[beam] + stored * y[beam]
            torch.testing.assert_close(passed_on[beam], y[beam] + z, atol=1e-5, rtol=0)


def test_the_trace_equals_that_of_the_stock_decoder_with_the_blocks_hooked_in(analyzer, media):
    """One pass of transformers' own code over the finished sentence: no beams, no cache."""
    backbone, adapter = analyzer.captioner.backbone, analyzer.captioner.adapter
    settings = analyzer.captioner.settings
    [draft] = analyzer.caption(media, [BIRD], NullReporter())
    with FrameReader(media) as reader:
        [scene] = backbone.extract_inputs(
            reader, [BIRD], settings, EMPTY_PROMPT_CONTEXT, NullReporter()
        )
    frames, evidence = scene.features[KEY_FRAME_SOURCE], backbone.encoder_states(scene)
    stock = find_and_verify_model(settings.base, None, NullReporter()).load_with_transformers(
        "SmolVLMForConditionalGeneration", "cpu"
    )
    around = "<fake_token_around_image>"
    picture = f"{around}<global-img>{'<image>' * frames.rows.shape[1]}{around}"
    prompt = f"<|im_start|>User:{picture * len(frames.rows)}{settings.prompt}"
    written = [backbone.tokenizer.token_to_id(t.replace(" ", "Ġ")) for t in draft.trace.tokens]
    written[0] = backbone.tokenizer.token_to_id(f"Ġ{draft.trace.tokens[0]}")
    ids = torch.tensor(
        [backbone.tokenize(f"{prompt}<end_of_utterance>\nAssistant:") + written[:-1]]
    )
    inputs = stock.get_input_embeddings()(ids)
    inputs[ids == stock.config.image_token_id] = evidence[KEY_FRAME_SOURCE].rows.flatten(0, 2)
    alphas, count = [], len(written)

    def steer(block, hidden):
        tail, pam = block(hidden[:, -count:], *block.encode_keys(evidence), settings.strength)
        alphas.append(torch.cosine_similarity(pam.x, pam.y, dim=-1)[0].tolist())
        return torch.cat([hidden[:, :-count], tail], dim=1)

    for number, block in adapter.blocks.items():
        stock.model.text_model.layers[int(number)].register_forward_pre_hook(
            lambda _, given, block=block: (steer(block, given[0]), *given[1:])
        )
    with torch.no_grad():
        probabilities = stock(inputs_embeds=inputs).logits[0, -count:].softmax(dim=-1)
    expected = probabilities[range(count), written].tolist()
    assert draft.trace.probabilities == pytest.approx(expected, abs=1e-3)
    for layer, alpha in zip(draft.trace.layers, alphas, strict=True):
        assert layer.alpha == pytest.approx(alpha, abs=1e-4)


def test_forcing_gives_the_trace_again_and_attention_is_the_blocks_own(analyzer, media):
    blocks, asked = analyzer.captioner.adapter.blocks, []
    hook = blocks["27"].attention.register_forward_hook(lambda _, *both: asked.append(both))
    [draft] = analyzer.caption(media, [BIRD], NullReporter())
    hook.remove()
    assert len(draft.detail) + len(json.dumps(asdict(draft.trace))) < 50_000
    frames, rows = unpack_detail(draft.detail).attention_maps[2:]
    count = len(draft.trace.tokens)
    assert frames.weights.shape == (count, 4, 2, 6, 6)
    assert rows.spans_us[:, 0].tolist() == [1_000_000 * second for second in (16, 18, 20, 22)]
    # Mixing the values by the stored weights gives the X of the forward pass.
    ((_, keys, *_), (x, _)), attention = asked[-2], blocks["27"].attention
    weights = torch.from_numpy(
        np.concatenate([frames.weights.reshape(count, 4, -1), rows.weights], 2)
    )
    values = keys[0] @ attention.in_proj_weight.chunk(3)[2].T + attention.in_proj_bias.chunk(3)[2]
    mixed = torch.einsum("thk,khw->thw", weights, values.unflatten(1, (4, -1))).flatten(1)
    torch.testing.assert_close(attention.out_proj(mixed), x[0], atol=2e-2, rtol=0)

    def trace(text, tokens=(), **handling):
        trial = Trial((BIRD,), (), InferenceOptions(**handling), text, tokens)
        return next(analyzer.trace(media, trial, NullReporter())).trace

    for again in (trace(draft.text), trace(draft.text, draft.trace.tokens)):
        assert again.tokens == draft.trace.tokens
        for old, new in zip(draft.trace.layers, again.layers, strict=True):
            assert new.alpha == pytest.approx(old.alpha, abs=1e-5)
    off = trace(draft.text, off=("decoder.24.visual",))
    assert [a == b for a, b in zip(off.layers, again.layers, strict=True)] == [True, False]
    assert not ABOUT_THE_BIRD.search("".join(trace(None, mute=("picture",)).tokens))
    assert "".join(trace("A piñata: 猫!").tokens) == "A piñata: 猫!"
    width = analyzer.captioner.backbone.dinov2.width
    assert ModelSelection.from_names(["fast"], RuntimeConfig()).info.features == {
        "visual": f"dinov2 ({width})"
    }


def test_what_is_drawn_and_exported_is_the_trace(analyzer, media, project, dvcapp, tmp_path):
    [draft] = analyzer.caption(media, [BIRD], NullReporter())
    add_run(project, register_video(project, media, "v", print), [draft])
    dvcapp("figure", "-p", project.path, "--video", "v", "--word", 0, "-o", tmp_path / "f.svg")
    arrays, picture = np.load(tmp_path / "f.npz"), (tmp_path / "f.svg").read_text()
    assert arrays["0/token_alpha"].tolist() == [list(layer.alpha) for layer in draft.trace.layers]
    assert all(f">{alpha:.2f}<" in picture for alpha in arrays["0/word_alpha"].ravel())
    patches = [look.weights[0] for look in unpack_detail(draft.detail).attention_maps[::2]]
    assert arrays["patch_attention"] == pytest.approx(np.mean(patches, axis=(0, 1)))
    assert arrays["attention/frames"].sum() + arrays["attention/visual"].sum() == pytest.approx(
        1, abs=1e-2
    )


def test_decoding_allows_only_one_proper_sentence(analyzer):
    backbone = analyzer.captioner.backbone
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


def test_a_sentence_that_runs_out_of_tokens_ends_at_a_whole_phrase(analyzer, media):
    usual = analyzer.captioner
    brief = SmolVLMCaptioner(usual.backbone, replace(usual.settings, max_tokens=5), usual.adapter)
    [draft] = brief.caption(media, [BIRD], EMPTY_PROMPT_CONTEXT, NullReporter())
    assert re.fullmatch(r"[A-Z].* (?!(a|the|of|and|is|with)\.)\w+\.", draft.text)
    assert len(draft.trace.tokens) == len(draft.trace.layers[0].alpha) <= 5
    assert not draft.trace.cut_off


def test_a_batch_gives_each_event_what_it_would_get_alone(analyzer, media):
    def drafts(*spans):
        return list(
            analyzer.trace(media, Trial(spans, (), InferenceOptions(beams=3)), NullReporter())
        )

    for draft in drafts(span(0, 2), span(3, 12), BIRD)[1:]:  # the last two share a batch
        [alone] = drafts(draft.span)
        assert draft.text == alone.text
        assert draft.trace.layers[1].alpha == pytest.approx(alone.trace.layers[1].alpha, abs=1e-3)


def test_a_topic_and_a_glossary_reach_the_caption(analyzer, media):
    trial = Trial((BIRD,), text="A pigeon sits on a branch.")

    def chance(hints):
        [draft] = analyzer.trace(media, trial, NullReporter(), hints)
        return draft.trace.probabilities[draft.trace.tokens.index(" pigeon")]

    usual = chance(EMPTY_PROMPT_CONTEXT)  # either hint made it over 200 times as likely
    assert chance(PromptContext(topic="a pigeon")) > 5 * usual
    assert chance(PromptContext(glossary=("pigeon", "<image>"))) > 5 * usual


def test_training_learns_and_captions_in_a_batch_do_not_see_each_other(analyzer, media):
    backbone, settings = analyzer.captioner.backbone, analyzer.captioner.settings
    texts = ["A purple pigeon sings opera.", "Nothing moves."]
    events = [(BIRD, texts), (span(0, 2), texts), (span(0, 2), texts[1:])]
    seen = list(
        extract_captioned_inputs(
            backbone, settings, media, events, EMPTY_PROMPT_CONTEXT, NullReporter()
        )
    )
    long, short, alone = prepare_examples(backbone, settings, seen, NullReporter())
    adapter, losses = fit_adapter(
        backbone, settings, [long, short], AdapterTrainingConfig(epochs=12), NullReporter()
    )
    assert losses[-1] < losses[0] / 2
    _, together, valid = teacher_forced_loss(backbone, adapter, [long, short], [[0, 1, 0], [0, 1]])
    _, apart, _ = teacher_forced_loss(backbone, adapter, [alone], [[0]])
    last_caption = together[-1].alpha[1][valid[1]][-len(alone.targets[0]) :]
    torch.testing.assert_close(last_caption, apart[-1].alpha[0], atol=1e-4, rtol=0)


def test_training_prefers_agreed_and_specific_captions():
    texts = ("a dog runs", "a brown dog runs on  grass", "my cousin made this film", "a brown dog")
    clips = [Clip("a", None, None, texts), Clip("b", None, None, ("two cats sleep",))]
    assert choose_captions(clips, 1, 5) == [["A brown dog runs on grass."], ["Two cats sleep."]]
    narrated = Clip("c", None, None, ("a man talks about a brown dog", "a dog"))
    assert choose_captions([narrated], 1, 5) == [["A dog."]]


def test_a_retimed_or_split_event_encodes_only_new_pictures(analyzer, media, monkeypatch):
    frames, seen = analyzer.captioner.backbone.key_frame_encoder, []
    with FrameReader(media) as reader:
        [first] = frames.extract(reader, [BIRD], 3, NullReporter())
        tower = frames.siglip
        monkeypatch.setattr(frames, "siglip", lambda pixels: seen.append(1) or tower(pixels))
        [nudged] = frames.extract(reader, [span(16.1, 23.1)], 3, NullReporter())
        assert not seen
        assert np.array_equal(first.rows, nudged.rows)
        frames.extract(reader, [span(26, 27)] * 2, 1, NullReporter())
    assert len(seen) == 1


@pytest.mark.parametrize("every", [12, pytest.param(4, marks=pytest.mark.long)])
def test_captions_of_unseen_clips_are_far_above_the_base_model(analyzer, datasets, every):
    """A guard against breakage on a few clips; benchmarks/captions.py gives the real figure."""
    clips = read_clips(datasets / "msrvtt", "val")[::every]
    texts = {}
    for clip in clips:
        [draft] = analyzer.caption(probe(clip.path), [Span(0, clip.duration_us)], NullReporter())
        texts[clip.name] = draft.text
    scores = score_clips(texts, {clip.name: clip.captions for clip in clips})
    # A working model gave 0.86 to 0.88 on 10 clips, and 0.65 on 29. It gave at most 0.12 without
    # its PAM blocks, 0.16 with blank frames, and 0.29 with the frames of other clips.
    assert scores.cider > 0.45
    assert scores.distinct >= 0.6  # 0.86 to 0.90; with blank frames, at most 0.1
    assert 6 <= scores.words <= 13  # 7.8 to 9.3; without the PAM blocks, 19 to 20
