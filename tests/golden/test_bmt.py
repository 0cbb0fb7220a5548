import numpy as np
import pytest
import torch
from comparing import loaded, recorded, same, up_to
from safetensors.numpy import load_file

from dvcapp.engine.nn import vggish
from dvcapp.engine.nn.losses import caption_loss
from dvcapp.engine.papers.base import MaskedFeatures
from dvcapp.engine.papers.bmt import Bmt
from dvcapp.engine.papers.convert.configs import convert_bmt_config
from dvcapp.engine.papers.generation import generate
from dvcapp.engine.papers.proposal_generator import (
    ProposalGenerator,
    drop_short,
    most_confident,
    non_maximum_suppression,
    to_clipped_spans,
)

pytestmark = pytest.mark.golden
THEIRS = {"audio": "audio", "visual": "video"}
PAD, STOP = 1, 3


def sources_of(io):
    rows = {"audio": io["in.audio"], "visual": io["in.rgb"] + io["in.flow"]}
    return {
        m: MaskedFeatures(each, torch.arange(each.shape[1]) < io[f"in.{THEIRS[m]}_len"][:, None])
        for m, each in rows.items()
    }


@pytest.fixture
def captioner(golden):
    case = golden("bmt_captioner")
    network = Bmt(convert_bmt_config(case.config, None), case.config["trg_voc_size"])
    return loaded(network, case.weights), case.io


@pytest.fixture
def generator(golden):
    case = golden("bmt_proposals")
    network = ProposalGenerator(convert_bmt_config(case.config, case.config["anchors"]))
    return loaded(network, case.weights), case.io


def test_captioner_layers_outputs_and_loss(captioner):
    network, io = captioner
    encoded, decoded = recorded(network.encoder.layers), recorded(network.decoder)
    ids, targets = io["in.caption"][:, :-1], io["in.caption"][:, 1:]
    state = network.encode(sources_of(io))
    forced = network.teacher_force(state, ids, ids != PAD)
    for n in range(2):
        same(decoded[n][0], io[f"out.decoder.{n}"])
        for ours, theirs in THEIRS.items():
            same(encoded[n][0][ours].rows, io[f"out.encoder.{n}.{theirs}"])
            for side, layers in (("enc", state.video_pam), ("dec", forced.token_pam)):
                pam = layers[f"{side}oder.{n}.{ours}"]
                same(pam.x, io[f"xatt.{n}.{side}_{theirs}.X"])
                same(pam.y, io[f"xatt.{n}.{side}_{theirs}.Y"])
    logits, scored = network.logits(forced.hidden), targets != PAD
    same(logits.log_softmax(-1), io["out.log_probs"])
    term = caption_loss(logits[scored], targets[scored], 0.7, PAD)
    same(term.total / term.count, io["out.loss"])


@pytest.mark.parametrize("cached", [True, False])
def test_captioner_greedy_tokens(captioner, cached):
    network, io = captioner
    found = generate(network, sources_of(io), use_cache=cached).beams
    assert [beams[0].token_ids for beams in found] == [up_to(STOP, row) for row in io["out.greedy"]]


def test_proposal_heads_and_loss(generator):
    network, io = generator
    encoded = recorded([network.encoder])
    raw, _ = network(sources_of(io))
    same(torch.cat(list(network.decode_candidates(raw).values()), dim=1), io["out.predictions"])
    terms = network.losses(raw, io["in.targets"], 100)
    same(sum(t.weight * t.total / t.count for t in terms.values()), io["out.loss"])
    names = {"centre": "x", "length": "w", "positive": "conf_obj", "negative": "conf_noobj"}
    for ours, theirs in THEIRS.items():
        same(encoded[0][0][ours].rows, io[f"out.encoder.{theirs}"])
        for head in range(2):
            same(raw[ours][:, head].transpose(1, 2).flatten(2), io[f"out.head.{theirs}.{head}"])
        positive, _ = network.assign_targets(ours, io["in.targets"], raw[ours])
        assert torch.equal(positive, io[f"out.{theirs}.positive"].bool())
        for name, short in names.items():
            term = terms[f"{ours}.{name}"]
            same(term.total / term.count, io[f"out.{theirs}.loss_{short}"])


@pytest.mark.parametrize("video", [0, 1])
def test_proposal_selection(generator, video):
    network, io = generator
    candidates = torch.cat(
        list(network.decode_candidates(network(sources_of(io))[0]).values()), dim=1
    )
    rows = to_clipped_spans(candidates[video], float(io["in.duration"][video]))
    same(most_confident(rows, 20), io["out.topk"][video])
    same(non_maximum_suppression(most_confident(rows, 20), 0.4), io[f"out.topk_nms.{video}"])
    same(most_confident(drop_short(rows), 20), io[f"out.single.{video}"])
    same(
        non_maximum_suppression(most_confident(drop_short(rows), 20), 0.4),
        io[f"out.single_nms.{video}"],
    )


def test_log_mel(goldens):
    io = load_file(goldens / "vggish_logmel.io.safetensors")
    np.testing.assert_allclose(vggish.mel_matrix(), io["out.mel_matrix"], atol=1e-4, rtol=1e-4)
    patches = vggish.log_mel(io["in.waveform"])
    np.testing.assert_allclose(patches, io["out.examples"], atol=1e-4, rtol=1e-4)
