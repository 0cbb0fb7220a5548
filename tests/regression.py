"""Computes and records the values that tests/golden/test_regression.py compares with.

The parity tests need golden files that are not in the repository. The values here come from
dvcapp's own networks, on weights and inputs that are generated below, so any clone can check that
the networks still compute what they did when they last matched their authors' code.

Record again only when a network is meant to change, with `python tests/regression.py`. The script
first runs the parity tests, and writes nothing unless all of them run and pass.
"""

import math
import os
import subprocess
import sys
import tempfile
import zlib
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
import toys
from safetensors.torch import save_file

from dvcapp.core.models.config import PaperModelConfig
from dvcapp.core.progress import NullReporter
from dvcapp.engine.checkpoint import load_checkpoint
from dvcapp.engine.nn import vggish
from dvcapp.engine.nn.losses import caption_loss, pam_losses
from dvcapp.engine.papers import proposal_generator
from dvcapp.engine.papers.base import MaskedFeatures
from dvcapp.engine.papers.generation import generate, pad_token_ids
from dvcapp.engine.papers.networks import CAPTION_NETWORKS
from dvcapp.engine.papers.training.train import train

GOLDEN_TESTS = Path(__file__).with_name("golden")
RECORDED = GOLDEN_TESTS / "regression.safetensors"

VOCABULARY_SIZE = 15
MARGINS = (0.3, 0.5)
# Rounding moves a score by about 1e-6. Choices that are closer than this are never recorded.
MIN_SCORE_GAP = 1e-3
TINY = PaperModelConfig(
    visual="i3d",
    audio_width=6,
    visual_width=10,
    heads=2,
    width=8,
    inner=12,
    word_width=12,
    video_slots=9,
    text_slots=7,
    memory_cells=2,
    audio_kernels=(3, 5),
    visual_kernels=(1, 3),
    audio_anchors=(1.5, 6.0),
    visual_anchors=(2.0, 5.0, 11.0),
    audio_head_widths=(4,),
    visual_head_widths=(4, 4),
)


def noise(name, shape):
    """Return normal noise that depends only on `name`. NumPy has frozen RandomState's stream."""
    generator = np.random.RandomState(zlib.crc32(name.encode()))
    return torch.from_numpy(generator.standard_normal(tuple(shape))).float()


def build_network(architecture, post_attention):
    config = replace(TINY, architecture=architecture, post_attention=post_attention)
    if architecture.startswith("bmt"):
        config = replace(config, audio="vggish", encoder_post_attention=post_attention == "km")
    if architecture == "bmt-proposer":
        return proposal_generator.ProposalGenerator(config)
    return CAPTION_NETWORKS[architecture](config, VOCABULARY_SIZE)


def with_fixed_weights(network):
    """Draw each weight from its state_dict key, so that a renamed key changes the outputs."""
    weights = {}
    for key, tensor in network.state_dict().items():
        values = noise(key, tensor.shape)
        if tensor.dim() > 1:
            weights[key] = values / math.sqrt(tensor[0].numel())
        elif key.endswith("weight"):  # a norm's scale
            weights[key] = 1 + 0.2 * values
        else:
            weights[key] = 0.2 * values
    network.load_state_dict(weights)
    return network.eval()


def feature_batch(config, name):
    """Return two items, of which the second is padded."""
    mask = torch.arange(7) < torch.tensor([[7], [3]])
    return {
        modality: MaskedFeatures(noise(name + modality, (2, 7, config.width_of(modality))), mask)
        for modality in config.features
    }


def mean_losses(terms):
    return torch.stack([term.weight * term.total / term.count for term in terms])


@torch.no_grad()
def captioner_values(architecture, post_attention):
    """Run two events in a row, so that MART's second one reads the memory of its first."""
    network = with_fixed_weights(build_network(architecture, post_attention))
    special = network.special_tokens
    captions = [(special.start, 8, 14, 9, special.stop), (special.start, 11, special.stop)]
    token_ids, mask = pad_token_ids(captions, special.pad, torch.device("cpu"))
    memory = None
    if network.is_recurrent:
        memory = network(feature_batch(network.config, "first"), token_ids, mask).memory
    features = feature_batch(network.config, "second")
    output = network(features, token_ids, mask, memory)

    has_target = mask[:, 1:]
    logits = network.logits(output.hidden[:, : has_target.shape[1]][has_target])
    excluded_id = special.pad if architecture == "bmt" else None
    terms = [caption_loss(logits, token_ids[:, 1:][has_target], 0.1, excluded_id)]
    terms += pam_losses(post_attention, output.loss_pam, MARGINS, 1.0).values()
    layers = output.token_pam.values()
    values = {
        "logits": logits,
        "losses": mean_losses(terms),
        "alpha": torch.stack([layer.alpha[:, : mask.shape[1]][mask] for layer in layers]),
        "attention": torch.cat([layer.attention_weights()[:, :, 1] for layer in layers], dim=-1),
    }
    if network.is_recurrent:
        values["memory"] = output.memory

    beams = [best for [best] in generate(network, features, memory).beams]
    assert_greedy_choices_are_clear(network, features, memory, beams)
    values["greedy_ids"] = torch.tensor([n for beam in beams for n in beam.token_ids])
    values["greedy_scores"] = torch.tensor([beam.score for beam in beams])
    return values


def assert_greedy_choices_are_clear(network, features, memory, beams):
    """Check that rounding on another processor cannot change a generated token."""
    special = network.special_tokens
    inputs = [(special.start, *beam.token_ids[:-1]) for beam in beams]
    token_ids, mask = pad_token_ids(inputs, special.pad, torch.device("cpu"))
    hidden = network(features, token_ids, mask, memory).hidden
    logits = network.logits(hidden[:, : mask.shape[1]][mask])
    chosen = torch.tensor([n for beam in beams for n in beam.token_ids])
    gaps = (logits - logits.gather(1, chosen[:, None])).abs()
    assert ((gaps < MIN_SCORE_GAP).sum(dim=1) == 1).all(), "a token nearly ties with another"


@torch.no_grad()
def proposer_values():
    network = with_fixed_weights(build_network("bmt-proposer", "none"))
    head_outputs, _ = network(feature_batch(network.config, "window"))
    events = torch.tensor([[0, 2.0, 1.2], [0, 5.1, 7.0], [1, 1.3, 2.5]])
    candidates = torch.cat(list(network.decode_candidates(head_outputs).values()), dim=1)

    # Random heads give near ties, so the selection is run on well separated confidences.
    ranked = candidates[0].clone()
    ranked[:, 2] = noise("confidence", [len(ranked)]).argsort() / len(ranked)
    spans = proposal_generator.drop_short(proposal_generator.to_clipped_spans(ranked, 12.0))
    best = proposal_generator.most_confident(spans, 20)
    return {
        "candidates": candidates,
        "losses": mean_losses(network.losses(head_outputs, events, 100).values()),
        "selected": proposal_generator.non_maximum_suppression(best, 0.4),
    }


def initial_weight_values(architecture):
    """Return each parameter's first and last value, which pins the order of the random draws."""
    torch.manual_seed(0)
    parameters = build_network(architecture, "aoa").parameters()
    return {"ends": torch.stack([each.detach().flatten()[[0, -1]] for each in parameters])}


def training_values(architecture):
    """Train for one epoch, without dropout, whose masks depend on the processor's math library."""
    with tempfile.TemporaryDirectory() as name:
        folder = toys.write_dataset(Path(name))
        output = folder / "model.safetensors"
        settings = {"epochs": 1, "dropout": 0, "learning_rate": 0.001}
        if architecture in toys.RECIPES_WITH_PAM:
            settings["post_attention"] = "km"
        train(toys.job(folder, output, architecture, **settings), NullReporter())
        [epoch] = load_checkpoint(output).training["history"]
    return {"losses": torch.tensor([epoch["loss"], epoch["validation_loss"]])}


def log_mel_values():
    samples = 0.1 * noise("sound", [2 * vggish.SAMPLE_RATE_HZ]).double().numpy()
    return {"frames": torch.from_numpy(vggish.log_mel(samples))[:, ::19]}


def all_cases():
    """Return, by the name of each case, the function that computes its values."""
    cases = {"bmt-proposer": proposer_values, "log-mel": log_mel_values}
    for architecture in CAPTION_NETWORKS:
        kinds = ("none", "aoa", "qm", "km") if architecture in toys.RECIPES_WITH_PAM else ("none",)
        for kind in kinds:
            cases[f"{architecture}-{kind}"] = partial(captioner_values, architecture, kind)
    for architecture in (*CAPTION_NETWORKS, "bmt-proposer"):
        cases[f"{architecture}-initial-weights"] = partial(initial_weight_values, architecture)
        cases[f"{architecture}-training"] = partial(training_values, architecture)
    return cases


def record():
    command = [sys.executable, "-m", "pytest", "-q", "-m", "golden", str(GOLDEN_TESTS)]
    if subprocess.run(command, env=os.environ | {"DVCAPP_REQUIRE_DATA": "1"}).returncode != 0:
        sys.exit("The parity tests did not pass, so nothing was recorded.")
    tensors = {}
    for case, compute in all_cases().items():
        for name, tensor in compute().items():
            tensors[f"{case}/{name}"] = tensor.contiguous()
    save_file(tensors, RECORDED)


if __name__ == "__main__":
    record()
