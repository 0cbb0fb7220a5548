"""Compare the vision encoders, and their faster arithmetic, with `transformers`."""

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
def smolvlm():
    return pretrained.find_and_verify_model(AdapterConfig.base, None, NullReporter())


def sample_pixels(size, frame_indices):
    with FrameReader(probe(sample_video())) as reader:
        images = [torch.tensor(reader.read_rgb(index, size)) for index in frame_indices]
    return torch.stack(images).permute(0, 3, 1, 2) / 127.5 - 1


def mean_cosine(first, second):
    return torch.cosine_similarity(first, second, dim=-1).mean()


@torch.no_grad()
def test_siglip_equals_that_of_transformers(smolvlm):
    pixels = sample_pixels((512, 512), [480])
    with smolvlm.open_weights(CPU) as (load_weight, config):
        actual = SiglipEncoder(load_weight, config, int8=False)(pixels)
    reference = smolvlm.load_with_transformers("SmolVLMForConditionalGeneration", CPU).model
    expected = reference.connector(reference.vision_model(pixels).last_hidden_state)
    torch.testing.assert_close(actual, expected, atol=2e-2, rtol=1e-3)


@torch.no_grad()
def test_dinov2_equals_that_of_transformers():
    dinov2 = pretrained.find_and_verify_model(REPOSITORY, None, NullReporter())
    pixels = sample_pixels((168, 126), [100, 480])
    with dinov2.open_weights(CPU) as (load_weight, config):
        actual = Dinov2Encoder(load_weight, config)(pixels)
    expected = dinov2.load_with_transformers("Dinov2Model", CPU)(pixels).last_hidden_state
    torch.testing.assert_close(actual, expected, atol=2e-3, rtol=1e-3)


@pytest.mark.skipif(vision_precision(CPU) != "int8", reason="this processor runs in float32")
def test_int8_stays_close_and_does_not_depend_on_the_batch(smolvlm):
    with smolvlm.open_weights(CPU) as (load_weight, config):
        float_encoder = SiglipEncoder(load_weight, config, int8=False)
        int8_encoder = SiglipEncoder(load_weight, config, int8=True)
    pixels = sample_pixels((256, 256), [100, 480])
    tokens = int8_encoder(pixels)
    # Measured: 0.997, against 0.85 for the tokens of another image.
    assert mean_cosine(tokens, float_encoder(pixels)) > 0.98
    # If a processor's last bits depend on the batch, values round differently, which gives 0.9989.
    # test_quantized.py checks each layer more strictly.
    assert mean_cosine(tokens[1:], int8_encoder(pixels[1:])) > 0.99


def test_bfloat16_as_on_a_gpu_gives_the_same_outputs(smolvlm, monkeypatch):
    token_ids = smolvlm.load_tokenizer().encode("A small bird sits on a").ids

    def image_tokens_and_next_word(dtype):
        monkeypatch.setattr(pretrained, "weight_dtype", lambda device: dtype)
        with smolvlm.open_weights(CPU) as (load_weight, config):
            encoder = SiglipEncoder(load_weight, config, int8=False)
            decoder = SmolVLMDecoder(load_weight, config)
        image_tokens = encoder(sample_pixels((64, 64), [480]))
        assert image_tokens.dtype == dtype
        cache = decoder.prefill(decoder.embed([token_ids[:-1]])[0])
        positions, mask = cache.positions_and_mask([[1]])
        last_token = decoder.embed([token_ids[-1:]])
        hidden, _ = decoder.forward_layers(
            last_token, positions, mask, cache.layers, range(decoder.num_layers)
        )
        return image_tokens.float().flatten(), decoder.logits(hidden).softmax(-1).flatten()

    exact_tokens, exact_probabilities = image_tokens_and_next_word(torch.float32)
    half_tokens, half_probabilities = image_tokens_and_next_word(torch.bfloat16)
    assert mean_cosine(exact_tokens, half_tokens) > 0.98
    assert mean_cosine(exact_probabilities, half_probabilities) > 0.98
