"""The picture encoders and their quick arithmetic, held to `transformers`."""

import pytest
import torch

from dvcapp.core.progress import NullReporter
from dvcapp.engine import pretrained
from dvcapp.engine.checkpoint import AdapterConfig
from dvcapp.engine.extractors.dinov2 import REPOSITORY
from dvcapp.engine.nn.quantized import vision_precision
from dvcapp.engine.nn.vision_encoders import Dinov2Encoder, SiglipEncoder
from dvcapp.engine.smolvlm.decoder import SmolVLMDecoder
from dvcapp.media.frames import FrameReader
from dvcapp.media.probe import probe
from dvcapp.system.paths import sample_video

pytestmark = pytest.mark.model
CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def base():
    return pretrained.find_and_verify_model(AdapterConfig.base, None, NullReporter())


def pixels(size, *indices):
    with FrameReader(probe(sample_video())) as reader:
        pictures = [torch.tensor(reader.read_rgb(index, size)) for index in indices]
    return torch.stack(pictures).permute(0, 3, 1, 2) / 127.5 - 1


@torch.no_grad()
def test_siglip_equals_the_stock_tower(base):
    stock, given = base.load("SmolVLMForConditionalGeneration", CPU).model, pixels((512, 512), 480)
    with base.opened(CPU) as parts:
        ours = SiglipEncoder(*parts, int8=False)(given)
    theirs = stock.connector(stock.vision_model(given).last_hidden_state)
    torch.testing.assert_close(ours, theirs, atol=2e-2, rtol=1e-3)


@torch.no_grad()
def test_dino_equals_the_stock_tower():
    source, given = (
        pretrained.find_and_verify_model(REPOSITORY, None, NullReporter()),
        pixels((168, 126), 100, 480),
    )
    with source.open_weights(CPU) as parts:
        ours = Dinov2Encoder(*parts)(given)
    theirs = source.load_with_transformers("Dinov2Model", CPU)(given).last_hidden_state
    torch.testing.assert_close(ours, theirs, atol=2e-3, rtol=1e-3)


@pytest.mark.skipif(vision_precision(CPU) != "int8", reason="this processor runs in float32")
def test_int8_stays_close_and_does_not_depend_on_the_batch(base):
    with base.opened(CPU) as parts:
        exact, quick = (SiglipEncoder(*parts, int8=int8) for int8 in (False, True))
    given = pixels((256, 256), 100, 480)
    both = quick(given)
    # Measured: 0.997, against 0.85 for the tokens of another image.
    assert torch.cosine_similarity(both, exact(given), dim=-1).mean() > 0.98
    # If a processor's last bits depend on the batch, values round differently, which gives 0.9989.
    # test_quantized.py checks each layer more strictly.
    assert torch.cosine_similarity(both[1:], quick(given[1:]), dim=-1).mean() > 0.99


def test_half_precision_as_on_a_gpu_gives_the_same_reading(base, monkeypatch):
    ids, found = base.tokenizer().encode("A small bird sits on a").ids, []
    for kind in (torch.float32, torch.bfloat16):
        monkeypatch.setattr(pretrained, "weight_dtype", lambda _, kind=kind: kind)
        with base.opened(CPU) as parts:
            tokens, network = (
                SiglipEncoder(*parts, int8=False)(pixels((64, 64), 480)),
                SmolVLMDecoder(*parts),
            )
        prompt = network.prefill(network.embed([ids[:-1]])[0])
        places = *prompt.positions_and_mask([[1]]), prompt.layers
        hidden, _ = network.forward_layers(
            network.embed([ids[-1:]]), *places, range(network.num_layers)
        )
        assert tokens.dtype == kind
        found.append((tokens.float().flatten(), network.logits(hidden).softmax(-1).flatten()))
    for exact, half in zip(*found, strict=True):
        assert torch.cosine_similarity(exact, half, dim=0) > 0.98
