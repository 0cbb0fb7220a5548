"""BMT, its proposal generator and VGGish's input, against the outputs of their authors' code."""

import numpy as np
import pytest
import torch
from comparing import assert_matches, capture_outputs, ids_until_stop, load_golden_weights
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
BMT_MODALITY_NAMES = {"audio": "audio", "visual": "video"}
PAD, STOP = 1, 3


def features_of(io):
    rows = {"audio": io["in.audio"], "visual": io["in.rgb"] + io["in.flow"]}
    features = {}
    for modality, bmt_name in BMT_MODALITY_NAMES.items():
        lengths = io[f"in.{bmt_name}_len"]
        mask = torch.arange(rows[modality].shape[1]) < lengths[:, None]
        features[modality] = MaskedFeatures(rows[modality], mask)
    return features


@pytest.fixture
def captioner(golden):
    case = golden("bmt_captioner")
    network = Bmt(convert_bmt_config(case.config, None), case.config["trg_voc_size"])
    return load_golden_weights(network, case.weights), case.io


@pytest.fixture
def generator(golden):
    case = golden("bmt_proposals")
    network = ProposalGenerator(convert_bmt_config(case.config, case.config["anchors"]))
    return load_golden_weights(network, case.weights), case.io


def test_captioner_layers_outputs_and_loss(captioner):
    network, io = captioner
    encoded, decoded = capture_outputs(network.encoder.layers), capture_outputs(network.decoder)
    ids, targets = io["in.caption"][:, :-1], io["in.caption"][:, 1:]
    state = network.encode(features_of(io))
    output = network.teacher_force(state, ids, ids != PAD)
    for n in range(2):
        assert_matches(decoded[n][0], io[f"out.decoder.{n}"])
        for ours, theirs in BMT_MODALITY_NAMES.items():
            assert_matches(encoded[n][0][ours].rows, io[f"out.encoder.{n}.{theirs}"])
            for side, pam in (
                ("enc", state.video_pam[f"encoder.{n}.{ours}"]),
                ("dec", output.token_pam[f"decoder.{n}.{ours}"]),
            ):
                assert_matches(pam.x, io[f"xatt.{n}.{side}_{theirs}.X"])
                assert_matches(pam.y, io[f"xatt.{n}.{side}_{theirs}.Y"])
    logits, has_target = network.logits(output.hidden), targets != PAD
    assert_matches(logits.log_softmax(-1), io["out.log_probs"])
    term = caption_loss(logits[has_target], targets[has_target], 0.7, PAD)
    assert_matches(term.total / term.count, io["out.loss"])


@pytest.mark.parametrize("use_cache", [True, False])
def test_captioner_greedy_tokens(captioner, use_cache):
    network, io = captioner
    beams_by_span = generate(network, features_of(io), use_cache=use_cache).beams
    assert [beams[0].token_ids for beams in beams_by_span] == [
        ids_until_stop(STOP, row) for row in io["out.greedy"]
    ]


def test_proposal_heads_and_loss(generator):
    network, io = generator
    encoded = capture_outputs([network.encoder])
    head_outputs, _ = network(features_of(io))
    assert_matches(
        torch.cat(list(network.decode_candidates(head_outputs).values()), dim=1),
        io["out.predictions"],
    )
    terms = network.losses(head_outputs, io["in.targets"], 100)
    assert_matches(sum(t.weight * t.total / t.count for t in terms.values()), io["out.loss"])
    names = {"centre": "x", "length": "w", "positive": "conf_obj", "negative": "conf_noobj"}
    for ours, theirs in BMT_MODALITY_NAMES.items():
        assert_matches(encoded[0][0][ours].rows, io[f"out.encoder.{theirs}"])
        for head in range(2):
            assert_matches(
                head_outputs[ours][:, head].transpose(1, 2).flatten(2),
                io[f"out.head.{theirs}.{head}"],
            )
        positive, _ = network.assign_targets(ours, io["in.targets"], head_outputs[ours])
        assert torch.equal(positive, io[f"out.{theirs}.positive"].bool())
        for name, short in names.items():
            term = terms[f"{ours}.{name}"]
            assert_matches(term.total / term.count, io[f"out.{theirs}.loss_{short}"])


@pytest.mark.parametrize("video", [0, 1])
def test_proposal_selection(generator, video):
    network, io = generator
    candidates = torch.cat(
        list(network.decode_candidates(network(features_of(io))[0]).values()), dim=1
    )
    rows = to_clipped_spans(candidates[video], float(io["in.duration"][video]))
    assert_matches(most_confident(rows, 20), io["out.topk"][video])
    assert_matches(
        non_maximum_suppression(most_confident(rows, 20), 0.4), io[f"out.topk_nms.{video}"]
    )
    assert_matches(most_confident(drop_short(rows), 20), io[f"out.single.{video}"])
    assert_matches(
        non_maximum_suppression(most_confident(drop_short(rows), 20), 0.4),
        io[f"out.single_nms.{video}"],
    )


def test_log_mel(goldens):
    io = load_file(goldens / "vggish_logmel.io.safetensors")
    np.testing.assert_allclose(vggish.mel_matrix(), io["out.mel_matrix"], atol=1e-4, rtol=1e-4)
    patches = vggish.log_mel(io["in.waveform"])
    np.testing.assert_allclose(patches, io["out.examples"], atol=1e-4, rtol=1e-4)
