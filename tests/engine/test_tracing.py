"""What is stored, drawn and exported is what the forward pass had, for the papers' three models."""

import csv
import json
from dataclasses import asdict, replace
from unittest.mock import Mock

import numpy as np
import pytest
import torch
import toys
from helpers import span, write_video
from torch.nn import functional

from dvcapp import api
from dvcapp.captioners.registry import checkpoint_ref
from dvcapp.core.errors import ModelError
from dvcapp.core.jobs import Finished, RuntimeConfig
from dvcapp.core.models.config import PaperModelConfig
from dvcapp.core.models.model_info import ModelInfo
from dvcapp.core.models.vocabulary import MART_SPECIAL_TOKENS, Vocabulary
from dvcapp.core.progress import NullReporter
from dvcapp.core.traces import time_series
from dvcapp.core.traces.attention import unpack_detail
from dvcapp.core.traces.heatmaps import alpha_matrix
from dvcapp.core.traces.trials import InferenceOptions, Trial
from dvcapp.engine.checkpoint import Checkpoint, save_checkpoint
from dvcapp.engine.extractors.provider import video_source_of
from dvcapp.engine.papers.collate import collate_crops, crop_features
from dvcapp.engine.papers.networks import CAPTION_NETWORKS
from dvcapp.engine.pipeline import CaptionPipeline
from dvcapp.engine.worker import Worker
from dvcapp.media.probe import probe
from dvcapp.workflows.drafting.task import DraftTask
from dvcapp.workflows.models import ModelSelection
from dvcapp.workflows.research.trials import model_inputs
from dvcapp.workflows.videos import register_video

SPANS = span(0, 5), span(3, 23), span(16, 20)  # of unequal lengths, so that a batch has padding
SMALL = PaperModelConfig(
    visual="i3d",
    visual_width=12,
    audio_width=8,
    width=16,
    inner=16,
    word_width=12,
    heads=2,
    video_slots=7,
    text_slots=9,
    post_attention="qm",
)
CONFIGS = {
    "bmt": replace(SMALL, architecture="bmt", audio="vggish", encoder_post_attention=True),
    "vtransformer": replace(SMALL, architecture="vtransformer", beams=2),
    "mart": replace(SMALL, architecture="mart", memory_cells=2),
}


def untrained_model(config, path, words="a red green blue box hums clicks"):
    torch.manual_seed(1)
    network_class = CAPTION_NETWORKS[config.architecture]
    tokens = Vocabulary.from_texts([words], network_class.special_tokens, 1).tokens
    tensors = network_class(config, len(tokens)).state_dict()
    if config.architecture == "mart":  # its usual start attends to everything alike
        tensors = {k: 10 * t if t.dim() == 2 else t for k, t in tensors.items()}
    save_checkpoint(Checkpoint(config, tensors, {}, tokens), path)
    return ModelSelection.from_names([str(path)], RuntimeConfig("cpu"))


@pytest.fixture(params=CONFIGS)
def model(request, tmp_path):
    return untrained_model(CONFIGS[request.param], tmp_path / "random.safetensors")


@pytest.fixture
def pipeline(model):
    return CaptionPipeline(model.captioner, model.runtime, NullReporter())


def reference_passes(captioner, media, drafts, monkeypatch):
    """Teacher-force each draft alone, with no padding, and record torch's own attention kernel.

    Yield the pass's output, the PAM values of its video layers, each call's attention weights, and
    the number of feature rows of each modality.
    """
    network = captioner.network
    video = video_source_of(media)
    features = captioner._model_features.load(video, NullReporter())
    kernel = functional.scaled_dot_product_attention
    recorded_weights = []

    def recording_kernel(query, key, value, *args, **kwargs):
        # With an identity matrix for the values, the kernel returns its weights.
        identity = torch.eye(key.shape[2]).expand(*key.shape[:2], -1, -1)
        recorded_weights.append(kernel(query, key, identity, *args, **kwargs)[0].transpose(0, 1))
        return kernel(query, key, value, *args, **kwargs)

    monkeypatch.setattr(functional, "scaled_dot_product_attention", recording_kernel)
    memory = None
    for draft in drafts:
        batch = collate_crops([crop_features(network.config, features, video, draft.span)], "cpu")
        caption_ids = captioner.vocabulary.pieces_to_ids(draft.trace.tokens)
        input_ids = torch.tensor([[network.special_tokens.start, *caption_ids]])
        state = network.encode(batch, memory)
        recorded_weights.clear()
        output = network.teacher_force(state, input_ids, torch.ones_like(input_ids, dtype=bool))
        memory = output.memory
        row_counts = {modality: source.mask.shape[1] for modality, source in batch.items()}
        yield output, state.video_pam, list(recorded_weights), row_counts


@torch.no_grad()
def test_a_trace_equals_the_forward_pass_and_has_no_padding(pipeline, toy_video, monkeypatch):
    media = probe(toy_video)
    network = pipeline.captioner.network
    is_mart = network.is_recurrent
    first_video_key = 3 if is_mart else 0  # after two cells of memory, and CLS
    drafts = list(pipeline.caption(media, SPANS, NullReporter()))
    references = reference_passes(pipeline.captioner, media, drafts, monkeypatch)
    for draft, reference in zip(drafts, references, strict=True):
        output, video_pam, recorded_weights, row_counts = reference
        detail = unpack_detail(draft.detail)
        token_count = len(draft.trace.tokens)

        for layer, attention in zip(draft.trace.layers, detail.attention_maps, strict=True):
            pam = output.token_pam[layer.name]
            cosines = torch.cosine_similarity(pam.x, pam.y, dim=-1)[0, :token_count]
            assert layer.alpha == pytest.approx(cosines.tolist(), abs=1e-5)
            row_count = row_counts[attention.source]
            assert attention.weights.shape == (token_count, 2, row_count)
            video_keys = slice(first_video_key, first_video_key + row_count)
            candidates = [weights[:token_count, :, video_keys] for weights in recorded_weights]
            assert any(
                weights.shape == attention.weights.shape
                and np.allclose(weights, attention.weights, atol=5e-4)
                for weights in candidates
            )

        assert [stored.layer for stored in detail.temporal_alpha] == list(video_pam)
        for stored in detail.temporal_alpha:
            expected = video_pam[stored.layer].alpha[0]
            if is_mart:
                expected = expected[1:-1]  # without CLS and SEP
            assert stored.alpha == pytest.approx(expected.tolist(), abs=1e-5)
            assert len(stored.spans_us) == len(stored.alpha)

        top_four = network.logits(output.hidden[0, :token_count]).softmax(-1).topk(4).values
        for likeliest, runners_up in zip(top_four.tolist(), detail.runners_up, strict=True):
            for _, probability in runners_up:
                assert any(abs(probability - expected) < 1e-4 for expected in likeliest)


def test_forcing_the_generated_sentence_gives_its_alpha_again(pipeline, toy_video):
    media = probe(toy_video)
    for draft in pipeline.caption(media, SPANS, NullReporter()):
        tokenisations = [draft.trace.tokens]
        if "[" not in draft.text:  # a special token such as [PAD] cannot be read back from text
            tokenisations.append(())
        for tokens in tokenisations:
            trial = Trial((draft.span,), SPANS, text=draft.text, tokens=tokens)
            [forced] = pipeline.trace(media, trial, NullReporter())
            for old, new in zip(draft.trace.layers, forced.trace.layers, strict=True):
                assert new.alpha[: len(old.alpha)] == pytest.approx(old.alpha, abs=1e-5)


def test_changes_to_a_model_reach_its_passes_and_do_not_last(pipeline, model, toy_video):
    def trace(context=SPANS, **options):
        trial = Trial(SPANS[2:], context, InferenceOptions(**options), "A red piñata hums.")
        return next(pipeline.trace(probe(toy_video), trial, NullReporter())).trace

    plain = trace()
    assert ("".join(plain.tokens), plain.unknown) == ("A red piñata hums.", (2,))
    assert set(model.info.layers) == pipeline.captioner.network.post_attention_modules().keys()
    for layer in model.info.layers:
        assert trace(off=(layer,)).probabilities != plain.probabilities
    assert trace(off=model.info.layers[-1:]).layers[-1] == plain.layers[-1]  # it is still measured
    assert trace(mute=("picture",)).probabilities != plain.probabilities
    assert (trace(mute=("sound",)) != plain) == ("audio" in model.info.features)
    assert (trace(context=()) != plain) == model.info.has_memory
    assert trace() == plain


def test_transformer_xl_drafts_and_traces_with_its_memory(project, toy_video, tmp_path):
    config = replace(SMALL, architecture="transformer-xl", post_attention="none")
    model = untrained_model(config, tmp_path / "random.safetensors")
    assert (model.info.variant_label, model.info.has_memory) == ("Transformer-XL, no PAM", True)
    pipeline = CaptionPipeline(model.captioner, model.runtime, NullReporter())
    media = probe(toy_video)

    def force(context, text, tokens=(), **options):
        trial = Trial(SPANS[2:], context, InferenceOptions(**options), text=text, tokens=tokens)
        return next(pipeline.trace(media, trial, NullReporter()))

    *_, draft = pipeline.caption(media, SPANS, NullReporter())
    assert [layer.name for layer in draft.trace.layers] == [f"layer.{n}.attention" for n in (0, 1)]
    for context, is_same in ((SPANS, True), ((), False)):
        forced = force(context, draft.text, draft.trace.tokens)
        alpha = forced.trace.layers[1].alpha
        assert (alpha == pytest.approx(draft.trace.layers[1].alpha, abs=1e-5)) == is_same

    without_head = force(SPANS, draft.text, draft.trace.tokens, knock_out=(("1", 0),))
    first, second = without_head.trace.layers
    assert second.alpha != pytest.approx(draft.trace.layers[1].alpha, abs=1e-5)
    assert first.alpha == pytest.approx(draft.trace.layers[0].alpha, abs=1e-5)

    # This caption has more tokens than the network has text slots.
    detail = unpack_detail(force(SPANS, "A red box hums" + " and clicks" * 5).detail)
    assert [each.weights.shape for each in detail.attention_maps] == [(15, 2, 3)] * 2
    assert [len(each.alpha) for each in detail.temporal_alpha] == [3, 3]
    _, detail = trace_sentence(
        pipeline, toy_video, {"vectors": True}, knock_out=(("1", 0), ("1", 1))
    )
    assert np.ptp(detail.vectors[1].x, axis=0).max() < 1e-6 < np.ptp(detail.vectors[0].x)
    draft_in_this_process(project, toy_video, model, SPANS)


def trace_sentence(pipeline, video, trial=None, **options):
    """Trace one sentence on the longest span, and return the trace and its detail."""
    trial = Trial(SPANS[1:2], SPANS, InferenceOptions(**options), "A red box hums.", **trial or {})
    [draft] = pipeline.trace(probe(video), trial, NullReporter())
    return draft.trace, unpack_detail(draft.detail)


@pytest.mark.parametrize("text", ["A red box hums.", None])
def test_a_drop_is_the_fall_in_log_probability_without_an_input(pipeline, model, toy_video, text):
    inputs = tuple(model_inputs(model.info))
    trial = Trial(SPANS[1:2], SPANS, text=text, drops=inputs)
    [draft] = pipeline.trace(probe(toy_video), trial, NullReporter())
    drops = unpack_detail(draft.detail).drops
    assert tuple(drops) == inputs
    for name in inputs:
        muted_trial = Trial(
            SPANS[1:2], SPANS, InferenceOptions(mute=(name,)), draft.text, draft.trace.tokens
        )
        [muted] = pipeline.trace(probe(toy_video), muted_trial, NullReporter())
        ratios = np.divide(draft.trace.probabilities, muted.trace.probabilities)
        assert drops[name] == pytest.approx(np.log(ratios), abs=1e-4)
        assert np.abs(drops[name]).max() > 1e-3


def test_x_y_and_z_obey_pam_with_the_measured_or_the_fixed_alpha(pipeline, model, toy_video):
    last = model.info.layers[-1]
    trace, detail = trace_sentence(
        pipeline, toy_video, {"vectors": True}, fix_alpha=((last, 0.75),)
    )
    for layer, each in zip(trace.layers, detail.vectors, strict=True):
        cosines = torch.cosine_similarity(torch.tensor(each.x), torch.tensor(each.y))
        assert cosines.tolist() == pytest.approx(layer.alpha, abs=1e-5)
        alpha = 0.75 if each.layer == last else np.array(layer.alpha)[:, None]
        assert each.z == pytest.approx((1 - alpha) * each.x + alpha * each.y, abs=1e-4)
    assert last in [each.layer for each in detail.vectors]
    assert trace_sentence(pipeline, toy_video)[1].vectors == ()


def test_each_knocked_out_head_takes_its_own_part_out_of_x(pipeline, model, toy_video):
    last = model.info.layers[-1]

    def x_without(*heads):
        knock_out = tuple((last, head) for head in heads)
        _, detail = trace_sentence(pipeline, toy_video, {"vectors": True}, knock_out=knock_out)
        return next(each.x for each in detail.vectors if each.layer == last)

    whole, bias = x_without(), x_without(0, 1)
    assert np.ptp(bias, axis=0).max() < 1e-6 < np.abs(x_without(0) - x_without(1)).max()
    if not model.info.has_memory:  # in MART, the heads of earlier events change the keys too
        assert x_without(0) + x_without(1) - bias == pytest.approx(whole, abs=1e-4)
    with pytest.raises(ModelError, match="has no head 2"):
        x_without(0, 2)
    assert np.array_equal(x_without(), whole)


def draft_in_this_process(project, path, model, spans):
    task = DraftTask(
        project.settings, register_video(project, probe(path), path.stem, print), model, spans
    )
    outcome = Worker().run(
        task.job, lambda reply: task.save_reply(project, reply), is_cancelled=lambda: False
    )
    task.save_reply(project, outcome)
    assert outcome == Finished()


def test_what_is_drawn_and_exported_is_the_trace(
    pipeline, model, project, toy_video, dvcapp, tmp_path
):
    draft = list(pipeline.caption(probe(toy_video), SPANS, NullReporter()))[1]
    draft_in_this_process(project, toy_video, model, SPANS)
    where = "-p", project.path, "--video", "boxes", "--event", 1
    assert dvcapp("figure", *where, "--word", 0, "--head", 1, "-o", tmp_path / "f.svg")[0] == 0
    alphas = [list(layer.alpha) for layer in draft.trace.layers]
    detail = unpack_detail(draft.detail)
    arrays = np.load(tmp_path / "f.npz")
    svg = (tmp_path / "f.svg").read_text()
    assert arrays["0/token_alpha"].tolist() == alphas
    assert "random (untrained)" in svg
    assert "(untrained)" in dvcapp("export", *where[:2], "-f", "csv", "-o", "-", "--drafts")[2]
    assert all(f">{alpha:.2f}<" in svg for alpha in arrays["0/word_alpha"].ravel())
    visual_maps = [attention for attention in detail.attention_maps if attention.source == "visual"]
    head_weights = [attention.weights[0, 1] for attention in visual_maps]
    assert arrays["attention/visual"] == pytest.approx(np.mean(head_weights, axis=0))
    for each in detail.temporal_alpha:
        assert arrays[f"0/moment_alpha/{each.layer}"].tolist() == each.alpha.tolist()
    rows = list(csv.DictReader((tmp_path / "f.csv").read_text().splitlines()))
    values = [float(row["value"]) for row in rows if row["quantity"] == "token_alpha"]
    assert values == np.ravel(alphas).tolist()
    [printed] = json.loads(dvcapp("inspect", *where, "--json", "--attention")[1])
    for record in (printed, api.traces(project.path)[1]):
        assert [list(layer["alpha"]) for layer in record["layers"]] == alphas
        assert np.array_equal(record["attention"][0]["weights"], detail.attention_maps[0].weights)


@pytest.mark.parametrize("name", CONFIGS)
def test_a_trace_of_the_longest_span_at_the_papers_size_is_under_50_kb(name, tmp_path):
    config = replace(
        CONFIGS[name], heads=4 if name == "bmt" else 12, width=24, video_slots=100, text_slots=31
    )
    model = untrained_model(
        config, tmp_path / "m.safetensors", " ".join(f"w{n}" for n in range(300))
    )
    toys.write_features(tmp_path, "long", [(n % 3, n % 2) for n in range(100)])
    media = replace(probe(write_video(tmp_path / "long.mp4", [0], 5)), duration_us=768_000_000)
    [draft] = CaptionPipeline(model.captioner, model.runtime, NullReporter()).caption(
        media, [span(0, 768)], NullReporter()
    )
    assert len(draft.trace.tokens) == 30
    assert len(draft.detail) + len(json.dumps(asdict(draft.trace))) < 50_000
    selection = time_series.AttentionSelection(alpha_matrix(draft).words[0])
    [*_, picture] = sorted(
        time_series.attention_series(unpack_detail(draft.detail), selection), key=lambda s: s.name
    )
    assert bool(picture.uncovered_spans(draft.span)) == (name != "bmt")


def colour_finder(path):
    """Wire a VTransformer by hand to say "A", and then the colour of the row that is marked."""
    config = replace(
        CONFIGS["vtransformer"], layers=1, heads=1, video_slots=9, post_attention="none"
    )
    tokens = (*MART_SPECIAL_TOKENS.tokens, "a", *toys.COLOURS)
    network = CAPTION_NETWORKS["vtransformer"](config, len(tokens)).requires_grad_(False)
    for name, parameter in network.named_parameters():
        parameter.fill_(parameter.dim() == 1 and "weight" in name)
    # Channels: 0 the start, 1 "a", 2 to 4 colour words, 5 the end; 6 to 8 colours seen, 9 the mark.
    network.generator.weight[[4, 7, 8, 9, 10, 5], range(6)] = 10
    network.video[2].weight[[6, 7, 8, 9], [0, 1, 2, 11]] = 10
    cross, (up, _, down) = network.decoder[0].cross, network.decoder[0].rest.feed
    cross.query.weight[0, 1], cross.key.weight[0, 9] = 5, 1
    cross.value.weight[[6, 7, 8], [6, 7, 8]] = cross.out.weight[[6, 7, 8], [6, 7, 8]] = 1
    for unit, (input_channels, threshold, output_channel) in enumerate(
        [([0], 1, 1), ([2, 3, 4], 1, 5), *(([1, 6 + n], 4, 2 + n) for n in range(3))]
    ):
        up.weight[unit, input_channels] = 1
        up.bias[unit] = -threshold
        down.weight[output_channel, unit] = 20
    save_checkpoint(Checkpoint(config, network.state_dict(), {}, tokens), path)
    return CaptionPipeline(checkpoint_ref(path), RuntimeConfig("cpu"), NullReporter())


@pytest.mark.parametrize(("colour", "moment"), [(0, 3), (1, 5), (2, 8)])
def test_the_word_that_depends_on_one_moment_looks_at_that_moment(toy_video, colour, moment):
    rows = np.eye(12)[[(colour + 1) % 3] * 9]
    rows[moment] = np.eye(12)[colour] + np.eye(12)[11]
    np.save(toy_video.with_name("boxes_rgb.npy"), rows)
    pipeline = colour_finder(toy_video.with_name("finder.safetensors"))
    [draft] = pipeline.caption(probe(toy_video), [span(6, 23)], NullReporter())
    assert draft.text == f"A {toys.COLOURS[colour]}."
    [series] = time_series.attention_series(
        unpack_detail(draft.detail), time_series.AttentionSelection(alpha_matrix(draft).words[1])
    )
    peak = series.spans_us[series.values.argmax()]
    assert peak.tolist() == [2_560_000 * moment, 2_560_000 * (moment + 1)]
    assert series.values.max() > 0.9


def test_masking_hides_a_moment_and_shuffled_attention_still_points_at_it(toy_video):
    rows = np.eye(12)[[1] * 9]
    rows[5] = np.eye(12)[0] + np.eye(12)[11]  # the marked row, from 12.8 s to 15.36 s, is red
    np.save(toy_video.with_name("boxes_rgb.npy"), rows)
    pipeline = colour_finder(toy_video.with_name("finder.safetensors"))
    notices = Mock()

    def run(**options):
        trial = Trial((span(6, 23),), options=InferenceOptions(**options))
        [draft] = pipeline.trace(probe(toy_video), trial, notices)
        return draft

    assert run(mask=(span(7, 12),)).text == "A red."
    assert run(mask=(span(13, 14),)).text != "A red."
    plain = run()
    for seed in range(3):
        draft = run(shuffle=seed)
        assert draft.trace.layers != plain.trace.layers
        [attention] = unpack_detail(draft.detail).attention_maps
        assert attention.spans_us[attention.weights[1, 0].argmax(), 0] == 12_800_000
    notices.notice.assert_not_called()
    run(mask=(span(0, 1),))
    assert "nothing was masked" in notices.notice.call_args.args[0]


def test_the_model_info_survives_being_stored(model, project, toy_video):
    draft_in_this_process(project, toy_video, model, SPANS[:1])
    [run] = project.load_annotations()[0].runs
    assert ModelInfo.from_run(run) == model.info
    assert ModelSelection.from_run(run, RuntimeConfig()).checkpoint == model.checkpoint
