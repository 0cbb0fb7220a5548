"""SmolVLM2 and DINOv2 with random weights, of any size, made without the network.

The files are laid out as on huggingface.co, so dvcapp and transformers both load them. Captions
from them mean nothing. benchmarks/gpu.py uses this module too.
"""

import itertools
import json
import string
from dataclasses import dataclass

import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

SPECIAL_TOKENS = (
    "<unk>",
    "<|im_start|>",
    "<|im_end|>",
    "<fake_token_around_image>",
    "<global-img>",
    "<image>",
    "<video>",
    "<end_of_utterance>",
)
KNOWN_WORDS = ("A", "The", "a", "red", "green", "blue", "wall", "stands", "still")


@dataclass(frozen=True)
class SmolVLMSizes:
    layers: int
    heads: int
    key_value_heads: int
    feed_forward_width: int
    head_width: int = 64
    vocabulary: int = 49_280
    vision_layers: int = 12
    vision_heads: int = 12


REAL_SIZES = {
    "HuggingFaceTB/SmolVLM2-256M-Video-Instruct": SmolVLMSizes(30, 9, 3, 1536),
    "HuggingFaceTB/SmolVLM2-500M-Video-Instruct": SmolVLMSizes(32, 15, 5, 2560),
}
TINY = SmolVLMSizes(2, 2, 1, 16, head_width=8, vocabulary=128, vision_layers=1, vision_heads=2)


class RandomTensors(dict):
    """The tensors of a network, by name, at scales that keep its activations near 1."""

    def __init__(self):
        self._generator = torch.Generator().manual_seed(0)

    def add(self, name, *shape, scale=1.0):
        self[name] = torch.empty(shape).uniform_(-scale, scale, generator=self._generator)

    def add_layer(self, name, outputs, *inputs, bias=True):
        self.add(f"{name}.weight", outputs, *inputs, scale=torch.Size(inputs).numel() ** -0.5)
        if bias:
            self[f"{name}.bias"] = torch.zeros(outputs)

    def add_norm(self, name, width, bias=True):
        self[f"{name}.weight"] = torch.ones(width)
        if bias:
            self[f"{name}.bias"] = torch.zeros(width)

    def save(self, folder, config):
        folder.mkdir(parents=True)
        save_file(dict(self), folder / "model.safetensors", {"format": "pt"})
        (folder / "config.json").write_text(json.dumps(config))


def write_smolvlm(folder, sizes):
    width = sizes.heads * sizes.head_width
    key_width = sizes.key_value_heads * sizes.head_width
    vision_width = sizes.vision_heads * sizes.head_width
    tensors = RandomTensors()
    tensors.add("model.text_model.embed_tokens.weight", sizes.vocabulary, width)
    tensors.add_norm("model.text_model.norm", width, bias=False)
    tensors.add_layer("lm_head", sizes.vocabulary, width, bias=False)
    projections = {
        "self_attn.q_proj": (width, width),
        "self_attn.k_proj": (key_width, width),
        "self_attn.v_proj": (key_width, width),
        "self_attn.o_proj": (width, width),
        "mlp.gate_proj": (sizes.feed_forward_width, width),
        "mlp.up_proj": (sizes.feed_forward_width, width),
        "mlp.down_proj": (width, sizes.feed_forward_width),
    }
    for index in range(sizes.layers):
        layer = f"model.text_model.layers.{index}"
        for name in ("input_layernorm", "post_attention_layernorm"):
            tensors.add_norm(f"{layer}.{name}", width, bias=False)
        for name, shape in projections.items():
            tensors.add_layer(f"{layer}.{name}", *shape, bias=False)

    tower = "model.vision_model"
    tensors.add_layer(f"{tower}.embeddings.patch_embedding", vision_width, 3, 16, 16)
    tensors.add(f"{tower}.embeddings.position_embedding.weight", 32 * 32, vision_width)
    tensors.add_norm(f"{tower}.post_layernorm", vision_width)
    for index in range(sizes.vision_layers):
        layer = f"{tower}.encoder.layers.{index}"
        for name in ("layer_norm1", "layer_norm2"):
            tensors.add_norm(f"{layer}.{name}", vision_width)
        for name in ("q_proj", "k_proj", "v_proj", "out_proj"):
            tensors.add_layer(f"{layer}.self_attn.{name}", vision_width, vision_width)
        tensors.add_layer(f"{layer}.mlp.fc1", 4 * vision_width, vision_width)
        tensors.add_layer(f"{layer}.mlp.fc2", vision_width, 4 * vision_width)
    connector = "model.connector.modality_projection.proj"
    tensors.add_layer(connector, width, 4 * 4 * vision_width, bias=False)

    text_config = {
        "model_type": "llama",
        "num_hidden_layers": sizes.layers,
        "hidden_size": width,
        "head_dim": sizes.head_width,
        "num_attention_heads": sizes.heads,
        "num_key_value_heads": sizes.key_value_heads,
        "intermediate_size": sizes.feed_forward_width,
        "vocab_size": sizes.vocabulary,
        "rms_norm_eps": 1e-5,
        "rope_theta": 100_000,
    }
    vision_config = {
        "num_hidden_layers": sizes.vision_layers,
        "hidden_size": vision_width,
        "num_attention_heads": sizes.vision_heads,
        "intermediate_size": 4 * vision_width,
        "image_size": 512,
        "patch_size": 16,
    }
    config = {
        "model_type": "smolvlm",
        "scale_factor": 4,
        "tie_word_embeddings": False,
        "image_token_id": SPECIAL_TOKENS.index("<image>"),
        "pad_token_id": SPECIAL_TOKENS.index("<|im_end|>"),
        "text_config": text_config,
        "vision_config": vision_config,
    }
    tensors.save(folder, config)
    word_tokenizer(sizes.vocabulary).save(str(folder / "tokenizer.json"))


def word_tokenizer(size):
    """Return a tokenizer with one token for each word. Most of its words are made up."""
    made_up = ("".join(each) for each in itertools.product(string.ascii_lowercase, repeat=4))
    words = (word for word in made_up if word not in KNOWN_WORDS)
    # Ġ is how a byte-level tokenizer writes a space.
    spaced_words = (f"Ġ{word}" for word in itertools.chain(KNOWN_WORDS, words))
    tokens = itertools.islice(itertools.chain(SPECIAL_TOKENS, ".:", spaced_words), size)
    vocabulary = {token: token_id for token_id, token in enumerate(tokens)}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token="<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(list(SPECIAL_TOKENS))
    return tokenizer


def write_dinov2(folder, layers=12):
    width = 384
    tensors = RandomTensors()
    tensors.add("embeddings.cls_token", 1, 1, width)
    tensors.add("embeddings.position_embeddings", 1, 1 + 37 * 37, width)
    tensors.add_layer("embeddings.patch_embeddings.projection", width, 3, 14, 14)
    tensors.add_norm("layernorm", width)
    for index in range(layers):
        layer = f"encoder.layer.{index}"
        for number in (1, 2):
            tensors.add_norm(f"{layer}.norm{number}", width)
            tensors[f"{layer}.layer_scale{number}.lambda1"] = torch.ones(width)
        for name in ("attention.query", "attention.key", "attention.value", "output.dense"):
            tensors.add_layer(f"{layer}.attention.{name}", width, width)
        tensors.add_layer(f"{layer}.mlp.fc1", 4 * width, width)
        tensors.add_layer(f"{layer}.mlp.fc2", width, 4 * width)
    config = {"hidden_size": width, "num_attention_heads": 6, "num_hidden_layers": layers}
    tensors.save(folder, {"model_type": "dinov2", **config})
