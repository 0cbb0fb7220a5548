"""BMT, VTransformer and MART with random weights: their sizes, settings and decoding."""

from dataclasses import replace

import pytest
import torch
from torch.nn import functional

from dvcapp.core.dataset import VideoSource
from dvcapp.core.jobs import RuntimeConfig
from dvcapp.core.models.config import PaperModelConfig
from dvcapp.core.models.presets import PRESETS
from dvcapp.core.progress import NullReporter
from dvcapp.core.time import Span
from dvcapp.engine.extractors.provider import FeatureProvider
from dvcapp.engine.nn.losses import pam_losses
from dvcapp.engine.papers.base import MaskedFeatures
from dvcapp.engine.papers.collate import collate_crops, crop_features
from dvcapp.engine.papers.generation import generate, pad_token_ids
from dvcapp.engine.papers.networks import CAPTION_NETWORKS
from dvcapp.engine.papers.proposal_generator import ProposalGenerator
from dvcapp.engine.papers.proposer import collate_windows, crop_window
from dvcapp.media.probe import probe

CPU = torch.device("cpu")
KINDS = "none", "aoa", "pam", "dm", "qm", "km"
SMALL = PaperModelConfig(
    visual="i3d", audio_width=6, visual_width=10, heads=2, width=16, inner=16, word_width=12
)
networks_with_pam = pytest.mark.parametrize("architecture", ["bmt", "vtransformer", "mart"])


def build_network(architecture, **overrides):
    torch.manual_seed(0)
    audio = "vggish" if architecture == "bmt" else "none"
    overrides = {"audio": audio, "video_slots": 9, "text_slots": 9} | overrides
    network = CAPTION_NETWORKS[architecture](
        replace(SMALL, architecture=architecture, **overrides), 15
    )
    for parameter in network.parameters():  # the initial weights all but ignore the video
        parameter.data += 0.3 * torch.randn_like(parameter)
    return network.eval()


def random_features(network, lengths=(7, 2, 5)):
    torch.manual_seed(1)
    mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    config = network.config
    return {
        m: MaskedFeatures(torch.randn(*mask.shape, config.width_of(m)), mask)
        for m in config.features
    }


def teacher_force(network, features):
    return network(
        features,
        *pad_token_ids([(4, 8, 9, 10), (4, 7), (4, 9, 9)], network.special_tokens.pad, CPU),
    )


def token_ids_of(generated):
    return [[beam.token_ids for beam in beams] for beams in generated.beams]


@networks_with_pam
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("beams", [1, 3])
def test_the_cache_changes_no_token(architecture, kind, beams):
    network = build_network(architecture, post_attention=kind)
    features = random_features(network)
    cached = generate(network, features, num_beams=beams)
    assert token_ids_of(cached) == token_ids_of(
        generate(network, features, num_beams=beams, use_cache=False)
    )
    assert [len(span_beams) for span_beams in cached.beams] == [beams] * 3


def test_the_cache_changes_no_beam_of_transformer_xl_after_an_earlier_event():
    network = build_network("transformer-xl")
    memory = generate(network, random_features(network, (3, 7, 1))).memory
    cached, uncached = (
        generate(network, random_features(network), memory, num_beams=3, use_cache=use_cache)
        for use_cache in (True, False)
    )
    assert token_ids_of(cached) == token_ids_of(uncached)
    forgetful = generate(network, random_features(network), num_beams=3)
    assert token_ids_of(cached) != token_ids_of(forgetful)


@networks_with_pam
def test_a_caption_does_not_depend_on_its_batch(architecture):
    network = build_network(architecture, post_attention="km")
    features = random_features(network)
    alone = {m: MaskedFeatures(s.rows[1:2, :2], s.mask[1:2, :2]) for m, s in features.items()}
    assert (
        token_ids_of(generate(network, alone, num_beams=2))
        == token_ids_of(generate(network, features, num_beams=2))[1:2]
    )


@networks_with_pam
@pytest.mark.parametrize("kind", KINDS)
def test_a_captions_alpha_is_the_cosine_of_x_and_y(architecture, kind):
    network = build_network(architecture, post_attention=kind)
    features = random_features(network)
    generated = generate(network, features, num_beams=3)
    best = [beams[0] for beams in generated.beams]
    texts = [(network.special_tokens.start, *beam.token_ids[:-1]) for beam in best]
    token_pam = network(features, *pad_token_ids(texts, network.special_tokens.pad, CPU)).token_pam
    assert list(token_pam) == generated.layer_names
    cosines = torch.stack(
        [functional.cosine_similarity(w.x, w.y, -1) for w in token_pam.values()], -1
    )
    for row, beam in enumerate(best):
        expected = cosines[row, : len(beam.token_ids)]
        torch.testing.assert_close(torch.tensor(beam.alphas), expected, atol=1e-4, rtol=1e-4)


@networks_with_pam
def test_only_the_chosen_setting_changes_x(architecture):
    for kind in KINDS:
        network = build_network(architecture, post_attention=kind)
        for layer in teacher_force(network, random_features(network)).token_pam.values():
            blend = torch.lerp(layer.x, layer.y, layer.alpha[..., None])
            assert torch.equal(layer.z, layer.x) == (kind == "none")
            assert torch.allclose(layer.z, blend, atol=1e-5) == (kind not in ("none", "aoa"))


@networks_with_pam
@pytest.mark.parametrize("kind", ["dm", "qm", "km"])
def test_modulation_losses_ignore_padding(architecture, kind):
    network = build_network(architecture, post_attention=kind)
    features = random_features(network)
    other_padding = {
        m: MaskedFeatures(s.rows.masked_fill(~s.mask[..., None], 9.0), s.mask)
        for m, s in features.items()
    }
    first, second = (
        pam_losses(kind, teacher_force(network, each).loss_pam, (0.3, 0.5), 1.0)
        for each in (features, other_padding)
    )
    assert sum(term.weight for term in first.values()) == 2  # once for each layer
    for name, term in first.items():
        assert term.count == second[name].count
        torch.testing.assert_close(term.total, second[name].total)


@pytest.mark.parametrize(
    ("overrides", "visual_depends_on_audio"), [({}, True), ({"encoder_attention": "self"}, False)]
)
def test_self_attention_keeps_bmts_streams_apart(overrides, visual_depends_on_audio):
    network = build_network("bmt", **overrides)
    features = random_features(network)
    other_audio = features | {
        "audio": replace(features["audio"], rows=features["audio"].rows.flip(-1))
    }
    first, second = (network.encoder(each)[0]["visual"].rows for each in (features, other_audio))
    assert torch.equal(first, second) != visual_depends_on_audio


@pytest.mark.parametrize(("absent", "left"), [("audio", "visual"), ("visual", "audio")])
def test_bmt_with_one_modality(absent, left):
    network = build_network("bmt", **{absent: "none"})
    layers = generate(network, random_features(network)).layer_names
    assert layers == [f"decoder.0.{left}", f"decoder.1.{left}"]


@pytest.fixture
def long_jump(datasets):
    video = datasets / "sample" / "women_long_jump.mp4"
    source = VideoSource(video.stem, video, probe(video).duration_us)
    return source, FeatureProvider(RuntimeConfig(), CPU).load_for_model(
        PRESETS["bmt"][0], source, NullReporter()
    )


def test_full_size_bmt_on_the_authors_features(long_jump):
    source, features = long_jump
    assert {m: s.rows.shape for m, s in features.items()} == {
        "audio": (36, 128),
        "visual": (14, 1024),
    }
    config = PRESETS["bmt"][0]
    network = CAPTION_NETWORKS["bmt"](config, 10_172).eval()
    assert sum(p.numel() for p in network.parameters() if p.requires_grad) == 50_494_852
    spans = Span(0, source.duration_us), Span(5_000_000, 9_000_000)
    generated = generate(
        network, collate_crops([crop_features(config, features, source, s) for s in spans], CPU)
    )
    for [beam] in generated.beams:
        alphas = torch.tensor(beam.alphas)
        assert alphas.shape == (len(beam.token_ids), 4)
        assert (alphas.abs() <= 1).all()


def test_the_proposal_generator_has_the_papers_768_000_candidates(long_jump):
    config = replace(
        PRESETS["bmt-proposer"][0],
        audio_anchors=tuple(range(1, 49)),
        visual_anchors=tuple(range(1, 129)),
        audio_head_widths=(4,),
        visual_head_widths=(4,),
    )
    network = ProposalGenerator(config).eval()
    with torch.no_grad():
        head_outputs, _ = network(collate_windows(network, [crop_window(network, long_jump[1], 0)]))
    candidates = torch.cat(list(network.decode_candidates(head_outputs).values()), dim=1)
    assert candidates.shape == (1, 768_000, 3)
    assert candidates.isfinite().all()
