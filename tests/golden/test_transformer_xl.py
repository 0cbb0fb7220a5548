"""Transformer-XL and Transformer-XLRG, against the outputs of the code of MART's authors."""

import pytest
import torch
from comparing import assert_matches, capture_outputs, ids_until_stop, load_golden_weights

from dvcapp.core.models.presets import PRESETS
from dvcapp.engine.nn.losses import caption_loss
from dvcapp.engine.papers.base import MaskedFeatures
from dvcapp.engine.papers.convert.configs import convert_mart_config
from dvcapp.engine.papers.convert.key_map import convert_state_dict
from dvcapp.engine.papers.generation import generate
from dvcapp.engine.papers.networks import CAPTION_NETWORKS

pytestmark = pytest.mark.golden
STOP, VID, VIDEO_SLOTS = 5, 3, 7


@pytest.fixture(params=["xl", "xlrg"])
def variant(request):
    return request.param


@pytest.fixture
def io(golden):
    return golden("transformer_xl").io


@pytest.fixture
def network(golden, variant):
    case, name = golden("transformer_xl"), f"transformer-{variant}"
    built = CAPTION_NETWORKS[name](convert_mart_config(name, case.config, "app-mot"), 29)
    return load_golden_weights(built, case.weights)


def features_of(io, event):
    """Return the rows between CLS and SEP, without the padding that the whole batch has."""
    mask = io["in.input_ids"][event, :, 1:VIDEO_SLOTS] == VID
    count = mask.sum(dim=1).max()
    rows = io["in.video_feature"][event, :, 1 : count + 1]
    return {"visual": MaskedFeatures(rows, mask[:, :count])}


def teacher_force_events(network, io):
    """Yield each event's state, its output and its loss. The network pads the captions itself."""
    memory = None
    for event in range(3):
        ids, mask, labels = (
            io[f"in.input_{name}"][event, :, VIDEO_SLOTS:] for name in ("ids", "mask", "labels")
        )
        count = int(mask.sum(dim=1).max())
        state = network.encode(features_of(io, event), memory)
        output = network.teacher_force(state, ids[:, :count], mask[:, :count].bool())
        memory = output.memory
        logits = network.logits(output.hidden[labels >= 0])
        yield state, output, caption_loss(logits, labels[labels >= 0], 0.1, None).total


def test_layers_attention_logits_and_loss(network, io):
    hidden = capture_outputs(network.layers)
    total = 0
    for event, (state, output, loss) in enumerate(teacher_force_events(network, io)):
        assert_matches(output.memory[:, 0, :, :-1], io["out.embedded"][event])
        for n, name in enumerate(output.token_pam):
            rows = torch.cat([hidden[n - 4][0], hidden[n - 2][0]], dim=1)  # video, then text
            assert_matches(rows, io[f"out.hidden.{n}"][event])
            to_slots = io[f"out.attention.{event}.{n}"][..., -15:]
            video_weights = state.video_pam[name].attention_weights()
            assert_matches(video_weights, to_slots[:, :, :VIDEO_SLOTS, :VIDEO_SLOTS])
            assert_matches(output.token_pam[name].attention_weights(), to_slots[:, :, VIDEO_SLOTS:])
        assert_matches(network.logits(rows), io["out.logits"][event])
        total += loss
    assert_matches(total, io["out.loss"])


@pytest.mark.parametrize("use_cache", [True, False])
def test_greedy_tokens_carry_memory(network, io, use_cache):
    memory = None
    for event, expected in enumerate(io["out.greedy"]):
        features = features_of(io, event)
        decoded = generate(network, features, memory, use_cache=use_cache, allow_empty=True)
        memory = decoded.memory
        assert [beams[0].token_ids for beams in decoded.beams] == [
            ids_until_stop(STOP, row) for row in expected
        ]


def test_the_gradients_of_the_parameters(network, io, variant):
    with torch.enable_grad():
        sum(loss for _, _, loss in teacher_force_events(network, io)).backward()
    prefix = f"out.{variant}.grad."
    theirs = {key.removeprefix(prefix): io[key] for key in io if key.startswith(prefix)}
    assert len(theirs) == 6
    for name, gradient in convert_state_dict("transformer-xl", theirs).items():
        assert_matches(network.get_parameter(name).grad, gradient)


def test_only_xlrg_sends_a_gradient_to_earlier_events(network, io, variant):
    embedded = capture_outputs([network.embedding])
    with torch.enable_grad():
        *_, (_, _, last_loss) = teacher_force_events(network, io)
        parts = torch.autograd.grad(last_loss, embedded, materialize_grads=True)
    gradient = torch.stack([torch.cat(parts[n : n + 2], dim=1) for n in (0, 2, 4)])
    assert_matches(gradient, io[f"out.{variant}.last_event_grad"])
    assert [bool(event.any()) for event in gradient] == [variant == "xlrg"] * 2 + [True]


def test_the_full_size_network_has_the_authors_parameter_count():
    with torch.device("meta"):
        network = CAPTION_NETWORKS["transformer-xl"](PRESETS["transformer-xl"][0], 4408)
    assert sum(parameter.numel() for parameter in network.parameters()) == 16_176_688
