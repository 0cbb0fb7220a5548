"""What is stored, drawn and exported is what the forward pass had, for the papers' three models."""

import csv
import json
from dataclasses import asdict, replace

import numpy as np
import pytest
import torch
import toys
from helpers import span, write_video
from torch.nn import functional

from dvcapp import api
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
DESIGNS = {
    "bmt": replace(SMALL, architecture="bmt", audio="vggish", encoder_post_attention=True),
    "vtransformer": replace(SMALL, architecture="vtransformer", beams=2),
    "mart": replace(SMALL, architecture="mart", memory_cells=2),
}


def untrained(design, path, words="a red green blue box hums clicks"):
    torch.manual_seed(1)
    kind = CAPTION_NETWORKS[design.architecture]
    tokens = Vocabulary.from_texts([words], kind.special_tokens, 1).tokens
    tensors = kind(design, len(tokens)).state_dict()
    if design.architecture == "mart":  # its usual start attends to everything alike
        tensors = {k: 10 * t if t.dim() == 2 else t for k, t in tensors.items()}
    save_checkpoint(Checkpoint(design, tensors, {}, tokens), path)
    return ModelSelection.from_names([str(path)], RuntimeConfig("cpu"))


@pytest.fixture(params=DESIGNS)
def model(request, tmp_path):
    return untrained(DESIGNS[request.param], tmp_path / "random.safetensors")


@pytest.fixture
def analyzer(model):
    return CaptionPipeline(model.checkpoint, model.runtime, NullReporter())


def plainly(captioner, media, drafts, monkeypatch):
    """Yield α and attention from a pass over each draft alone, out of torch's own kernel."""
    network, footage, memory, heard = captioner.network, video_source_of(media), None, []
    streams, kernel = (
        captioner._supply.load(footage, NullReporter()),
        functional.scaled_dot_product_attention,
    )

    def listening(query, key, value, *rest, **named):
        unit = torch.eye(key.shape[2]).expand(*key.shape[:2], -1, -1)
        heard.append(kernel(query, key, unit, *rest, **named)[0].transpose(0, 1))
        return kernel(query, key, value, *rest, **named)

    monkeypatch.setattr(functional, "scaled_dot_product_attention", listening)
    for draft in drafts:
        sources = collate_crops(
            [crop_features(network.config, streams, footage, draft.span)], "cpu"
        )
        ids = torch.tensor(
            [
                [
                    network.special_tokens.start,
                    *captioner.vocabulary.pieces_to_ids(draft.trace.tokens),
                ]
            ]
        )
        state = network.encode(sources, memory)
        heard.clear()
        forced = network.teacher_force(state, ids, ids >= 0)
        memory = forced.memory
        rows = {modality: source.mask.shape[1] for modality, source in sources.items()}
        yield forced, state.video_pam, list(heard), rows


@torch.no_grad()
def test_a_trace_equals_the_forward_pass_and_has_no_padding(analyzer, toy_video, monkeypatch):
    media, network = probe(toy_video), analyzer.captioner.network
    drafts, mart = list(analyzer.caption(media, SPANS, NullReporter())), network.is_recurrent
    for draft, plain in zip(
        drafts, plainly(analyzer.captioner, media, drafts, monkeypatch), strict=True
    ):
        (forced, moments, heard, rows), detail, count = (
            plain,
            unpack_detail(draft.detail),
            len(draft.trace.tokens),
        )
        for layer, look in zip(draft.trace.layers, detail.attention_maps, strict=True):
            pam = forced.words[layer.name]
            cosines = torch.cosine_similarity(pam.x, pam.y, dim=-1)[0, :count]
            assert layer.alpha == pytest.approx(cosines.tolist(), abs=1e-5)
            assert look.weights.shape == (count, 2, rows[look.source])
            first = 3 * mart  # after two cells of memory, and CLS
            kernels = (weights[:count, :, first : first + rows[look.source]] for weights in heard)
            assert any(
                k.shape == look.weights.shape and np.allclose(k, look.weights, atol=5e-4)
                for k in kernels
            )
        assert [each.layer for each in detail.temporal_alpha] == list(moments)
        for each in detail.temporal_alpha:
            own = moments[each.layer].alpha[0]
            assert each.alpha == pytest.approx((own[1:-1] if mart else own).tolist(), abs=1e-5)
            assert len(each.spans_us) == len(each.alpha)
        best = network.logits(forced.hidden[0, :count]).softmax(-1).topk(4).values
        for chances, others in zip(best.tolist(), detail.runners_up, strict=True):
            assert all(any(abs(p - chance) < 1e-4 for chance in chances) for _, p in others)


def test_forcing_the_generated_sentence_gives_its_alpha_again(analyzer, toy_video):
    media = probe(toy_video)
    for draft in analyzer.caption(media, SPANS, NullReporter()):
        for tokens in [draft.trace.tokens, *[()] * ("[" not in draft.text)]:  # as in [PAD]
            trial = Trial((draft.span,), SPANS, text=draft.text, tokens=tokens)
            [forced] = analyzer.trace(media, trial, NullReporter())
            for old, new in zip(draft.trace.layers, forced.trace.layers, strict=True):
                assert new.alpha[: len(old.alpha)] == pytest.approx(old.alpha, abs=1e-5)


def test_changes_to_a_model_reach_its_passes_and_do_not_last(analyzer, model, toy_video):
    def trace(context=SPANS, **handling):
        trial = Trial(SPANS[2:], context, InferenceOptions(**handling), "A red piñata hums.")
        return next(analyzer.trace(probe(toy_video), trial, NullReporter())).trace

    plain = trace()
    assert ("".join(plain.tokens), plain.unknown) == ("A red piñata hums.", (2,))
    assert set(model.info.layers) == analyzer.captioner.network.post_attention_modules().keys()
    for layer in model.info.layers:
        assert trace(off=(layer,)).probabilities != plain.probabilities
    assert trace(off=model.info.layers[-1:]).layers[-1] == plain.layers[-1]  # it is still measured
    assert trace(mute=("picture",)).probabilities != plain.probabilities
    assert (trace(mute=("sound",)) != plain) == ("audio" in model.info.features)
    assert (trace(context=()) != plain) == model.info.has_memory
    assert trace() == plain


def draft_here(project, path, model, spans):
    drafting = DraftTask(
        project, register_video(project, probe(path), path.stem, print), model, spans
    )
    drafting.save_reply(ending := Worker().run(drafting.job, drafting.save_reply, lambda: False))
    assert ending == Finished()


def test_what_is_drawn_and_exported_is_the_trace(
    analyzer, model, project, toy_video, dvcapp, tmp_path
):
    draft = list(analyzer.caption(probe(toy_video), SPANS, NullReporter()))[1]
    draft_here(project, toy_video, model, SPANS)
    where = "-p", project.path, "--video", "boxes", "--event", 1
    assert dvcapp("figure", *where, "--word", 0, "--head", 1, "-o", tmp_path / "f.svg")[0] == 0
    alphas, detail = (
        [list(layer.alpha) for layer in draft.trace.layers],
        unpack_detail(draft.detail),
    )
    arrays, picture = np.load(tmp_path / "f.npz"), (tmp_path / "f.svg").read_text()
    assert arrays["0/token_alpha"].tolist() == alphas
    assert "random (untrained)" in picture
    assert "(untrained)" in dvcapp("export", *where[:2], "-f", "csv", "-o", "-", "--drafts")[2]
    assert all(f">{alpha:.2f}<" in picture for alpha in arrays["0/word_alpha"].ravel())
    seen = [look.weights[0, 1] for look in detail.attention_maps if look.source == "visual"]
    assert arrays["attention/visual"] == pytest.approx(np.mean(seen, axis=0))
    for each in detail.temporal_alpha:
        assert arrays[f"0/moment_alpha/{each.layer}"].tolist() == each.alpha.tolist()
    rows = list(csv.DictReader((tmp_path / "f.csv").read_text().splitlines()))
    values = [float(row["value"]) for row in rows if row["quantity"] == "token_alpha"]
    assert values == np.ravel(alphas).tolist()
    [printed] = json.loads(dvcapp("inspect", *where, "--json", "--attention")[1])
    for record in (printed, api.traces(project.path)[1]):
        assert [list(layer["alpha"]) for layer in record["layers"]] == alphas
        assert np.array_equal(record["attention"][0]["weights"], detail.attention_maps[0].weights)


@pytest.mark.parametrize("name", DESIGNS)
def test_a_trace_of_the_longest_span_at_the_papers_size_is_under_50_kb(name, tmp_path):
    design = replace(
        DESIGNS[name], heads=4 if name == "bmt" else 12, width=24, video_slots=100, text_slots=31
    )
    model = untrained(design, tmp_path / "m.safetensors", " ".join(f"w{n}" for n in range(300)))
    toys.write_features(tmp_path, "long", [(n % 3, n % 2) for n in range(100)])
    media = replace(probe(write_video(tmp_path / "long.mp4", [0], 5)), duration_us=768_000_000)
    [draft] = CaptionPipeline(model.checkpoint, model.runtime, NullReporter()).caption(
        media, [span(0, 768)], NullReporter()
    )
    assert len(draft.trace.tokens) == 30
    assert len(draft.detail) + len(json.dumps(asdict(draft.trace))) < 50_000
    focus = time_series.AttentionSelection(alpha_matrix(draft).words[0])
    [*_, picture] = sorted(
        time_series.attention_series(unpack_detail(draft.detail), focus), key=lambda s: s.name
    )
    assert bool(picture.uncovered_spans(draft.span)) == (name != "bmt")


def colour_finder(path):
    """Wire a VTransformer by hand to say "A", and then the colour of the row that is marked."""
    design = replace(
        DESIGNS["vtransformer"], layers=1, heads=1, video_slots=9, post_attention="none"
    )
    tokens = (*MART_SPECIAL_TOKENS.tokens, "a", *toys.COLOURS)
    network = CAPTION_NETWORKS["vtransformer"](design, len(tokens)).requires_grad_(False)
    for name, parameter in network.named_parameters():
        parameter.fill_(parameter.dim() == 1 and "weight" in name)
    # Channels: 0 the start, 1 "a", 2 to 4 colour words, 5 the end; 6 to 8 colours seen, 9 the mark.
    network.generator.weight[[4, 7, 8, 9, 10, 5], range(6)] = 10
    network.video[2].weight[[6, 7, 8, 9], [0, 1, 2, 11]] = 10
    cross, (up, _, down) = network.decoder[0].cross, network.decoder[0].rest.feed
    cross.query.weight[0, 1], cross.key.weight[0, 9] = 5, 1
    cross.value.weight[[6, 7, 8], [6, 7, 8]] = cross.out.weight[[6, 7, 8], [6, 7, 8]] = 1
    for unit, (heard, least, said) in enumerate(
        [([0], 1, 1), ([2, 3, 4], 1, 5), *(([1, 6 + n], 4, 2 + n) for n in range(3))]
    ):
        up.weight[unit, heard], up.bias[unit], down.weight[said, unit] = 1, -least, 20
    save_checkpoint(Checkpoint(design, network.state_dict(), {}, tokens), path)
    return CaptionPipeline(path, RuntimeConfig("cpu"), NullReporter())


@pytest.mark.parametrize(("colour", "moment"), [(0, 3), (1, 5), (2, 8)])
def test_the_word_that_depends_on_one_moment_looks_at_that_moment(toy_video, colour, moment):
    rows = np.eye(12)[[(colour + 1) % 3] * 9]
    rows[moment] = np.eye(12)[colour] + np.eye(12)[11]
    np.save(toy_video.with_name("boxes_rgb.npy"), rows)
    analyzer = colour_finder(toy_video.with_name("finder.safetensors"))
    [draft] = analyzer.caption(probe(toy_video), [span(6, 23)], NullReporter())
    assert draft.text == f"A {toys.COLOURS[colour]}."
    [strip] = time_series.attention_series(
        unpack_detail(draft.detail), time_series.AttentionSelection(alpha_matrix(draft).words[1])
    )
    peak = strip.spans_us[strip.values.argmax()]
    assert peak.tolist() == [2_560_000 * moment, 2_560_000 * (moment + 1)]
    assert strip.values.max() > 0.9


def test_a_card_survives_being_stored(model, project, toy_video):
    draft_here(project, toy_video, model, SPANS[:1])
    [run] = project.load_annotations()[0].runs
    assert ModelInfo.from_run(run) == model.info
    assert ModelSelection.from_run(run, RuntimeConfig()).checkpoint == model.checkpoint
