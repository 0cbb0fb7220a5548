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
from dvcapp.core.jobs import Finished, Machine
from dvcapp.core.models.config import Design
from dvcapp.core.models.model_info import Card
from dvcapp.core.models.vocabulary import MART_SPECIALS, Vocabulary
from dvcapp.core.progress import Silent
from dvcapp.core.traces import time_series
from dvcapp.core.traces.attention import unpack
from dvcapp.core.traces.heatmaps import grid_of
from dvcapp.core.traces.trials import Handling, Trial
from dvcapp.engine.checkpoint import Checkpoint, save_checkpoint
from dvcapp.engine.extractors.provider import footage_of
from dvcapp.engine.papers.collate import batched, crop
from dvcapp.engine.papers.networks import CAPTIONERS
from dvcapp.engine.pipeline import Analyzer
from dvcapp.engine.worker import Worker
from dvcapp.media.probe import probe
from dvcapp.workflows.drafting.task import Drafting
from dvcapp.workflows.models import Model
from dvcapp.workflows.videos import register

SPANS = span(0, 5), span(3, 23), span(16, 20)  # of unequal lengths, so that a batch has padding
SMALL = Design(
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
    kind = CAPTIONERS[design.architecture]
    tokens = Vocabulary.of([words], kind.specials, 1).tokens
    tensors = kind(design, len(tokens)).state_dict()
    if design.architecture == "mart":  # its usual start attends to everything alike
        tensors = {k: 10 * t if t.dim() == 2 else t for k, t in tensors.items()}
    save_checkpoint(Checkpoint(design, tensors, {}, tokens), path)
    return Model.named([str(path)], Machine("cpu"))


@pytest.fixture(params=DESIGNS)
def model(request, tmp_path):
    return untrained(DESIGNS[request.param], tmp_path / "random.safetensors")


@pytest.fixture
def analyzer(model):
    return Analyzer(model.checkpoint, model.machine, Silent())


def plainly(captioner, media, drafts, monkeypatch):
    """Yield α and attention from a pass over each draft alone, out of torch's own kernel."""
    network, footage, memory, heard = captioner.network, footage_of(media), None, []
    streams, kernel = (
        captioner._supply.streams(footage, Silent()),
        functional.scaled_dot_product_attention,
    )

    def listening(query, key, value, *rest, **named):
        unit = torch.eye(key.shape[2]).expand(*key.shape[:2], -1, -1)
        heard.append(kernel(query, key, unit, *rest, **named)[0].transpose(0, 1))
        return kernel(query, key, value, *rest, **named)

    monkeypatch.setattr(functional, "scaled_dot_product_attention", listening)
    for draft in drafts:
        sources = batched([crop(network.design, streams, footage, draft.span)], "cpu")
        ids = torch.tensor(
            [[network.specials.start, *captioner.vocabulary.unspell(draft.trace.tokens)]]
        )
        state = network.begin(sources, memory)
        heard.clear()
        forced = network.force(state, ids, ids >= 0)
        memory = forced.memory
        rows = {modality: source.mask.shape[1] for modality, source in sources.items()}
        yield forced, state.moments, list(heard), rows


@torch.no_grad()
def test_a_trace_equals_the_forward_pass_and_has_no_padding(analyzer, toy_video, monkeypatch):
    media, network = probe(toy_video), analyzer.captioner.network
    drafts, mart = list(analyzer.drafts(media, SPANS, Silent())), network.recurrent
    for draft, plain in zip(
        drafts, plainly(analyzer.captioner, media, drafts, monkeypatch), strict=True
    ):
        (forced, moments, heard, rows), detail, count = (
            plain,
            unpack(draft.detail),
            len(draft.trace.tokens),
        )
        for layer, look in zip(draft.trace.layers, detail.looks, strict=True):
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
        assert [each.layer for each in detail.moments] == list(moments)
        for each in detail.moments:
            own = moments[each.layer].alpha[0]
            assert each.alpha == pytest.approx((own[1:-1] if mart else own).tolist(), abs=1e-5)
            assert len(each.spans_us) == len(each.alpha)
        best = network.logits(forced.hidden[0, :count]).softmax(-1).topk(4).values
        for chances, others in zip(best.tolist(), detail.runners_up, strict=True):
            assert all(any(abs(p - chance) < 1e-4 for chance in chances) for _, p in others)


def test_forcing_the_generated_sentence_gives_its_alpha_again(analyzer, toy_video):
    media = probe(toy_video)
    for draft in analyzer.drafts(media, SPANS, Silent()):
        for tokens in [draft.trace.tokens, *[()] * ("[" not in draft.text)]:  # as in [PAD]
            trial = Trial((draft.span,), SPANS, text=draft.text, tokens=tokens)
            [forced] = analyzer.attempts(media, trial, Silent())
            for old, new in zip(draft.trace.layers, forced.trace.layers, strict=True):
                assert new.alpha[: len(old.alpha)] == pytest.approx(old.alpha, abs=1e-5)


def test_changes_to_a_model_reach_its_passes_and_do_not_last(analyzer, model, toy_video):
    def trace(context=SPANS, **handling):
        trial = Trial(SPANS[2:], context, Handling(**handling), "A red piñata hums.")
        return next(analyzer.attempts(probe(toy_video), trial, Silent())).trace

    plain = trace()
    assert ("".join(plain.tokens), plain.unknown) == ("A red piñata hums.", (2,))
    assert set(model.card.layers) == analyzer.captioner.network.modulators().keys()
    for layer in model.card.layers:
        assert trace(off=(layer,)).probabilities != plain.probabilities
    assert trace(off=model.card.layers[-1:]).layers[-1] == plain.layers[-1]  # it is still measured
    assert trace(mute=("picture",)).probabilities != plain.probabilities
    assert (trace(mute=("sound",)) != plain) == ("audio" in model.card.features)
    assert (trace(context=()) != plain) == model.card.remembers
    assert trace() == plain


def draft_here(project, path, model, spans):
    drafting = Drafting(project, register(project, probe(path), path.stem, print), model, spans)
    drafting.save(ending := Worker().run(drafting.job, drafting.save, lambda: False))
    assert ending == Finished()


def test_what_is_drawn_and_exported_is_the_trace(
    analyzer, model, project, toy_video, dvcapp, tmp_path
):
    draft = list(analyzer.drafts(probe(toy_video), SPANS, Silent()))[1]
    draft_here(project, toy_video, model, SPANS)
    where = "-p", project.path, "--video", "boxes", "--event", 1
    assert dvcapp("figure", *where, "--word", 0, "--head", 1, "-o", tmp_path / "f.svg")[0] == 0
    alphas, detail = [list(layer.alpha) for layer in draft.trace.layers], unpack(draft.detail)
    arrays, picture = np.load(tmp_path / "f.npz"), (tmp_path / "f.svg").read_text()
    assert arrays["0/token_alpha"].tolist() == alphas
    assert "random (untrained)" in picture
    assert "(untrained)" in dvcapp("export", *where[:2], "-f", "csv", "-o", "-", "--drafts")[2]
    assert all(f">{alpha:.2f}<" in picture for alpha in arrays["0/word_alpha"].ravel())
    seen = [look.weights[0, 1] for look in detail.looks if look.source == "visual"]
    assert arrays["attention/visual"] == pytest.approx(np.mean(seen, axis=0))
    for each in detail.moments:
        assert arrays[f"0/moment_alpha/{each.layer}"].tolist() == each.alpha.tolist()
    rows = list(csv.DictReader((tmp_path / "f.csv").read_text().splitlines()))
    values = [float(row["value"]) for row in rows if row["quantity"] == "token_alpha"]
    assert values == np.ravel(alphas).tolist()
    [printed] = json.loads(dvcapp("inspect", *where, "--json", "--attention")[1])
    for record in (printed, api.traces(project.path)[1]):
        assert [list(layer["alpha"]) for layer in record["layers"]] == alphas
        assert np.array_equal(record["attention"][0]["weights"], detail.looks[0].weights)


@pytest.mark.parametrize("name", DESIGNS)
def test_a_trace_of_the_longest_span_at_the_papers_size_is_under_50_kb(name, tmp_path):
    design = replace(
        DESIGNS[name], heads=4 if name == "bmt" else 12, width=24, video_slots=100, text_slots=31
    )
    model = untrained(design, tmp_path / "m.safetensors", " ".join(f"w{n}" for n in range(300)))
    toys.write_features(tmp_path, "long", [(n % 3, n % 2) for n in range(100)])
    media = replace(probe(write_video(tmp_path / "long.mp4", [0], 5)), duration_us=768_000_000)
    [draft] = Analyzer(model.checkpoint, model.machine, Silent()).drafts(
        media, [span(0, 768)], Silent()
    )
    assert len(draft.trace.tokens) == 30
    assert len(draft.detail) + len(json.dumps(asdict(draft.trace))) < 50_000
    focus = time_series.Focus(grid_of(draft).words[0])
    [*_, picture] = sorted(
        time_series.attention_of(unpack(draft.detail), focus), key=lambda s: s.name
    )
    assert bool(picture.unseen(draft.span)) == (name != "bmt")


def colour_finder(path):
    """Wire a VTransformer by hand to say "A", and then the colour of the row that is marked."""
    design = replace(
        DESIGNS["vtransformer"], layers=1, heads=1, video_slots=9, post_attention="none"
    )
    tokens = (*MART_SPECIALS.tokens, "a", *toys.COLOURS)
    network = CAPTIONERS["vtransformer"](design, len(tokens)).requires_grad_(False)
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
    return Analyzer(path, Machine("cpu"), Silent())


@pytest.mark.parametrize(("colour", "moment"), [(0, 3), (1, 5), (2, 8)])
def test_the_word_that_depends_on_one_moment_looks_at_that_moment(toy_video, colour, moment):
    rows = np.eye(12)[[(colour + 1) % 3] * 9]
    rows[moment] = np.eye(12)[colour] + np.eye(12)[11]
    np.save(toy_video.with_name("boxes_rgb.npy"), rows)
    analyzer = colour_finder(toy_video.with_name("finder.safetensors"))
    [draft] = analyzer.drafts(probe(toy_video), [span(6, 23)], Silent())
    assert draft.text == f"A {toys.COLOURS[colour]}."
    [strip] = time_series.attention_of(
        unpack(draft.detail), time_series.Focus(grid_of(draft).words[1])
    )
    peak = strip.spans_us[strip.values.argmax()]
    assert peak.tolist() == [2_560_000 * moment, 2_560_000 * (moment + 1)]
    assert strip.values.max() > 0.9


def test_a_card_survives_being_stored(model, project, toy_video):
    draft_here(project, toy_video, model, SPANS[:1])
    [run] = project.works()[0].runs
    assert Card.of_run(run) == model.card
    assert Model.of_run(run, Machine()).checkpoint == model.checkpoint
