import pytest
import torch
from comparing import loaded, recorded, same, up_to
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


def built(golden, name):
    case = golden(name)
    network = CAPTION_NETWORKS[name](convert_mart_config(name, case.config, "app-mot"), 29)
    return loaded(network, case.weights), case.io


def cropped(network, features, timestamps, slots):
    """Crop with dvcapp's rule, and pad with zeros as the authors do."""
    rows, mask = torch.zeros(2, slots, 14), torch.zeros(2, slots, dtype=torch.bool)
    for video, times in enumerate(timestamps.tolist()):
        stream = StridedFeatures(features[video].numpy(), 500_000, 10_000_000, "published")
        chosen = row_indices(network.config, stream, span(*times))
        rows[video, : len(chosen)], mask[video, : len(chosen)] = features[video, chosen], True
    return {"visual": MaskedFeatures(rows, mask)}


def summed_loss(logits, labels):
    return caption_loss(logits[labels >= 0], labels[labels >= 0], 0.1, None).total


def test_vtransformer(golden):
    network, io = built(golden, "vtransformer")
    sources = cropped(network, io["in.raw_features"], io["in.timestamps"], VIDEO_SLOTS)
    same(sources["visual"].rows, io["in.video_feature"])
    assert torch.equal(sources["visual"].mask, io["in.video_mask"].bool())
    decoded = recorded(network.decoder)
    forced = network(sources, io["in.text_ids"], io["in.text_mask"].bool())
    for n, pam in enumerate(forced.token_pam.values()):
        same(pam.keys, io[f"out.encoder.{n}"])
        same(decoded[n][0], io[f"out.decoder.{n}"])
        for ours, name in ((pam.x, "X"), (pam.y, "Y"), (pam.keys, "K")):
            same(ours, io[f"xatt.{n}.{name}"])
    logits = network.logits(forced.hidden)
    same(logits, io["out.logits"])
    same(summed_loss(logits, io["in.text_labels"]), io["out.loss"])
    for cached in (True, False):
        found = generate(network, sources, use_cache=cached).beams
        assert [beams[0].token_ids for beams in found] == [
            up_to(STOP, row) for row in io["out.greedy"]
        ]


def events_of(network, io):
    """MART's video slots begin with CLS and end with SEP."""
    return [
        cropped(network, io["in.raw_features"], timestamps, VIDEO_SLOTS - 2)
        for timestamps in io["in.timestamps"]
    ]


def test_mart_layers_memory_and_loss(golden):
    network, io = built(golden, "mart")
    embedded, hidden = recorded([network.embedding]), recorded(network.layers)
    memory, loss = None, 0
    for event, sources in enumerate(events_of(network, io)):
        same(sources["visual"].rows, io["in.video_feature"][event, :, 1 : VIDEO_SLOTS - 1])
        ids, valid = (io[f"in.input_{name}"][event, :, VIDEO_SLOTS:] for name in ("ids", "mask"))
        forced = network(sources, ids, valid.bool(), memory)
        memory = forced.memory
        same(torch.cat(embedded[-2:], dim=1), io["out.embedded"][event])
        for n, pam in enumerate(forced.loss_pam.values()):
            rows = torch.cat([hidden[n - 4][0], hidden[n - 2][0]], dim=1)  # video, then text
            same(rows, io[f"out.hidden.{n}"][event])
            same(memory[:, n], io[f"out.memory.{n}"][event])
            for ours, name in ((pam.x, "X"), (pam.y, "Y"), (pam.keys, "K")):
                same(ours, io[f"xatt.{n}.{name}"][event])
            if event == 0:
                same(pam.keys[:, :2], io[f"out.initial_memory.{n}"])
        logits = network.logits(rows)
        same(logits, io["out.logits"][event])
        loss += summed_loss(logits, io["in.input_labels"][event])
    same(loss, io["out.loss"])


@pytest.mark.parametrize("cached", [True, False])
def test_mart_greedy_tokens_carry_memory(golden, cached):
    network, io = built(golden, "mart")
    memory = None
    for sources, wanted in zip(events_of(network, io), io["out.greedy"], strict=True):
        decoded = generate(network, sources, memory, use_cache=cached)
        memory = decoded.memory
        assert [beams[0].token_ids for beams in decoded.beams] == [up_to(STOP, w) for w in wanted]
