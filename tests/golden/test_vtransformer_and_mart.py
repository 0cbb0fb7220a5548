"""VTransformer and MART, against the outputs of the code of MART's authors."""

import pytest
import torch
from comparing import assert_matches, capture_outputs, ids_until_stop, load_golden_weights
from helpers import span

from dvcapp.core.features import StridedFeatures
from dvcapp.engine.nn.losses import caption_loss
from dvcapp.engine.papers.base import MaskedFeatures
from dvcapp.engine.papers.collate import row_indices
from dvcapp.engine.papers.convert.configs import convert_mart_config
from dvcapp.engine.papers.generation import generate
from dvcapp.engine.papers.networks import CAPTION_NETWORKS

pytestmark = pytest.mark.golden
STOP, VIDEO_SLOTS = 5, 7


def load_network(golden, name):
    case = golden(name)
    network = CAPTION_NETWORKS[name](convert_mart_config(name, case.config, "app-mot"), 29)
    return load_golden_weights(network, case.weights), case.io


def crop_batch(network, features, timestamps, slots):
    """Crop with dvcapp's rule, and pad with zeros as the authors do."""
    rows, mask = torch.zeros(2, slots, 14), torch.zeros(2, slots, dtype=torch.bool)
    for video, times in enumerate(timestamps.tolist()):
        sequence = StridedFeatures(features[video].numpy(), 500_000, 10_000_000, "published")
        indices = row_indices(network.config, sequence, span(*times))
        rows[video, : len(indices)] = features[video, indices]
        mask[video, : len(indices)] = True
    return {"visual": MaskedFeatures(rows, mask)}


def summed_loss(logits, labels):
    return caption_loss(logits[labels >= 0], labels[labels >= 0], 0.1, None).total


def test_vtransformer(golden):
    network, io = load_network(golden, "vtransformer")
    features = crop_batch(network, io["in.raw_features"], io["in.timestamps"], VIDEO_SLOTS)
    assert_matches(features["visual"].rows, io["in.video_feature"])
    assert torch.equal(features["visual"].mask, io["in.video_mask"].bool())
    decoded = capture_outputs(network.decoder)
    output = network(features, io["in.text_ids"], io["in.text_mask"].bool())
    for n, pam in enumerate(output.token_pam.values()):
        assert_matches(pam.keys, io[f"out.encoder.{n}"])
        assert_matches(decoded[n][0], io[f"out.decoder.{n}"])
        for ours, name in ((pam.x, "X"), (pam.y, "Y"), (pam.keys, "K")):
            assert_matches(ours, io[f"xatt.{n}.{name}"])
    logits = network.logits(output.hidden)
    assert_matches(logits, io["out.logits"])
    assert_matches(summed_loss(logits, io["in.text_labels"]), io["out.loss"])
    for use_cache in (True, False):
        beams_by_span = generate(network, features, use_cache=use_cache).beams
        assert [beams[0].token_ids for beams in beams_by_span] == [
            ids_until_stop(STOP, row) for row in io["out.greedy"]
        ]


def events_of(network, io):
    """MART's video slots begin with CLS and end with SEP."""
    return [
        crop_batch(network, io["in.raw_features"], timestamps, VIDEO_SLOTS - 2)
        for timestamps in io["in.timestamps"]
    ]


def test_mart_layers_memory_and_loss(golden):
    network, io = load_network(golden, "mart")
    embedded, hidden = capture_outputs([network.embedding]), capture_outputs(network.layers)
    memory, loss = None, 0
    for event, features in enumerate(events_of(network, io)):
        assert_matches(
            features["visual"].rows, io["in.video_feature"][event, :, 1 : VIDEO_SLOTS - 1]
        )
        ids, mask = (io[f"in.input_{name}"][event, :, VIDEO_SLOTS:] for name in ("ids", "mask"))
        output = network(features, ids, mask.bool(), memory)
        memory = output.memory
        assert_matches(torch.cat(embedded[-2:], dim=1), io["out.embedded"][event])
        for n, pam in enumerate(output.loss_pam.values()):
            rows = torch.cat([hidden[n - 4][0], hidden[n - 2][0]], dim=1)  # video, then text
            assert_matches(rows, io[f"out.hidden.{n}"][event])
            assert_matches(memory[:, n], io[f"out.memory.{n}"][event])
            for ours, name in ((pam.x, "X"), (pam.y, "Y"), (pam.keys, "K")):
                assert_matches(ours, io[f"xatt.{n}.{name}"][event])
            if event == 0:
                assert_matches(pam.keys[:, :2], io[f"out.initial_memory.{n}"])
        logits = network.logits(rows)
        assert_matches(logits, io["out.logits"][event])
        loss += summed_loss(logits, io["in.input_labels"][event])
    assert_matches(loss, io["out.loss"])


@pytest.mark.parametrize("use_cache", [True, False])
def test_mart_greedy_tokens_carry_memory(golden, use_cache):
    network, io = load_network(golden, "mart")
    memory = None
    for features, expected in zip(events_of(network, io), io["out.greedy"], strict=True):
        decoded = generate(network, features, memory, use_cache=use_cache)
        memory = decoded.memory
        assert [beams[0].token_ids for beams in decoded.beams] == [
            ids_until_stop(STOP, row) for row in expected
        ]
