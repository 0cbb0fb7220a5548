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
SMALL = PaperModelConfig("mart", "none", "i3d", 6, 10, heads=2, width=16, inner=16, word_width=12)
every_network = pytest.mark.parametrize("architecture", CAPTION_NETWORKS)


def network_of(architecture, **changes):
    torch.manual_seed(0)
    audio = "vggish" if architecture == "bmt" else "none"
    changes = {"audio": audio, "video_slots": 9, "text_slots": 9} | changes
    network = CAPTION_NETWORKS[architecture](
        replace(SMALL, architecture=architecture, **changes), 15
    )
    for parameter in network.parameters():  # first weights are too small for the video to matter
        parameter.data += 0.3 * torch.randn_like(parameter)
    return network.eval()


def sources_for(network, lengths=(7, 2, 5)):
    torch.manual_seed(1)
    mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    design = network.config
    return {
        m: MaskedFeatures(torch.randn(*mask.shape, design.width_of(m)), mask)
        for m in design.features
    }


def forced(network, sources):
    return network(
        sources, *pad_token_ids([(4, 8, 9, 10), (4, 7), (4, 9, 9)], network.special_tokens.pad, CPU)
    )


def ids_of(decoded):
    return [[beam.token_ids for beam in beams] for beams in decoded.beams]


@every_network
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("beams", [1, 3])
def test_the_cache_changes_no_token(architecture, kind, beams):
    network = network_of(architecture, post_attention=kind)
    sources = sources_for(network)
    cached = generate(network, sources, num_beams=beams)
    assert ids_of(cached) == ids_of(generate(network, sources, num_beams=beams, use_cache=False))
    assert [len(found) for found in cached.beams] == [beams] * 3


@every_network
def test_a_caption_does_not_depend_on_its_batch(architecture):
    network = network_of(architecture, post_attention="km")
    sources = sources_for(network)
    alone = {m: MaskedFeatures(s.rows[1:2, :2], s.mask[1:2, :2]) for m, s in sources.items()}
    assert (
        ids_of(generate(network, alone, num_beams=2))
        == ids_of(generate(network, sources, num_beams=2))[1:2]
    )


@every_network
@pytest.mark.parametrize("kind", KINDS)
def test_a_captions_alpha_is_the_cosine_of_x_and_y(architecture, kind):
    network = network_of(architecture, post_attention=kind)
    sources = sources_for(network)
    decoded = generate(network, sources, num_beams=3)
    best = [beams[0] for beams in decoded.beams]
    texts = [(network.special_tokens.start, *beam.token_ids[:-1]) for beam in best]
    words = network(sources, *pad_token_ids(texts, network.special_tokens.pad, CPU)).token_pam
    assert list(words) == decoded.layer_names
    cosines = torch.stack([functional.cosine_similarity(w.x, w.y, -1) for w in words.values()], -1)
    for row, beam in enumerate(best):
        wanted = cosines[row, : len(beam.token_ids)]
        torch.testing.assert_close(torch.tensor(beam.alphas), wanted, atol=1e-4, rtol=1e-4)


@every_network
def test_only_the_chosen_setting_changes_x(architecture):
    for kind in KINDS:
        network = network_of(architecture, post_attention=kind)
        for layer in forced(network, sources_for(network)).token_pam.values():
            blend = torch.lerp(layer.x, layer.y, layer.alpha[..., None])
            assert torch.equal(layer.z, layer.x) == (kind == "none")
            assert torch.allclose(layer.z, blend, atol=1e-5) == (kind not in ("none", "aoa"))


@every_network
@pytest.mark.parametrize("kind", ["dm", "qm", "km"])
def test_modulation_losses_ignore_padding(architecture, kind):
    network = network_of(architecture, post_attention=kind)
    sources = sources_for(network)
    longer = {
        m: MaskedFeatures(s.rows.masked_fill(~s.mask[..., None], 9.0), s.mask)
        for m, s in sources.items()
    }
    first, second = (
        pam_losses(kind, forced(network, each).loss_pam, (0.3, 0.5), 1.0)
        for each in (sources, longer)
    )
    assert sum(term.weight for term in first.values()) == 2  # once for each layer
    for name, term in first.items():
        assert term.count == second[name].count
        torch.testing.assert_close(term.total, second[name].total)


@pytest.mark.parametrize(
    ("changes", "heard_by_the_picture"), [({}, True), ({"encoder_attention": "self"}, False)]
)
def test_self_attention_keeps_bmts_streams_apart(changes, heard_by_the_picture):
    network = network_of("bmt", **changes)
    sources = sources_for(network)
    louder = sources | {"audio": replace(sources["audio"], rows=sources["audio"].rows.flip(-1))}
    first, second = (network.encoder(each)[0]["visual"].rows for each in (sources, louder))
    assert torch.equal(first, second) != heard_by_the_picture


@pytest.mark.parametrize(("absent", "left"), [("audio", "visual"), ("visual", "audio")])
def test_bmt_with_one_modality(absent, left):
    network = network_of("bmt", **{absent: "none"})
    layers = generate(network, sources_for(network)).layer_names
    assert layers == [f"decoder.0.{left}", f"decoder.1.{left}"]


@pytest.fixture
def long_jump(datasets):
    video = datasets / "sample" / "women_long_jump.mp4"
    footage = VideoSource(video.stem, video, probe(video).duration_us)
    return footage, FeatureProvider(RuntimeConfig(), CPU).load_for_model(
        PRESETS["bmt"][0], footage, NullReporter()
    )


def test_full_size_bmt_on_the_authors_features(long_jump):
    footage, streams = long_jump
    assert {m: s.rows.shape for m, s in streams.items()} == {
        "audio": (36, 128),
        "visual": (14, 1024),
    }
    design = PRESETS["bmt"][0]
    network = CAPTION_NETWORKS["bmt"](design, 10_172).eval()
    assert sum(p.numel() for p in network.parameters() if p.requires_grad) == 50_494_852
    spans = Span(0, footage.duration_us), Span(5_000_000, 9_000_000)
    decoded = generate(
        network, collate_crops([crop_features(design, streams, footage, s) for s in spans], CPU)
    )
    for [beam] in decoded.beams:
        alphas = torch.tensor(beam.alphas)
        assert alphas.shape == (len(beam.token_ids), 4)
        assert (alphas.abs() <= 1).all()


def test_the_proposal_generator_has_the_papers_768_000_candidates(long_jump):
    design = replace(
        PRESETS["bmt-proposer"][0],
        audio_anchors=tuple(range(1, 49)),
        visual_anchors=tuple(range(1, 129)),
        audio_head_widths=(4,),
        visual_head_widths=(4,),
    )
    network = ProposalGenerator(design).eval()
    with torch.no_grad():
        raw, _ = network(collate_windows(network, [crop_window(network, long_jump[1], 0)]))
    candidates = torch.cat(list(network.decode_candidates(raw).values()), dim=1)
    assert candidates.shape == (1, 768_000, 3)
    assert candidates.isfinite().all()
