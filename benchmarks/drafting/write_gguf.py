"""Convert `fast`'s base model to llama.cpp's format, in 8 bits (Q8_0), for baselines.py.

The published GGUF files scale every picture to 512 pixels and also cut it into tiles. These take
one picture of 384 pixels, as `fast` does, so that both do the same work. It needs the `gguf`
package, which dvcapp does not.

Usage: python benchmarks/drafting/write_gguf.py FOLDER
"""

import json
import math
import sys
from pathlib import Path

import gguf
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from dvcapp.core.progress import NullReporter
from dvcapp.engine.checkpoint import AdapterConfig
from dvcapp.engine.nn.vision_encoders import LAYER_NORM_EPSILON
from dvcapp.engine.pretrained import find_and_verify_model

VISION_LAYERS = 12
Q8_0 = gguf.GGMLQuantizationType.Q8_0


def save(writer: gguf.GGUFWriter, tensors: dict[str, Tensor], names: gguf.TensorNameMap) -> None:
    """Write the file, with the linear layers and the token embeddings in 8 bits."""
    for name, tensor in tensors.items():
        gguf_name = names.get_name(name, try_suffixes=(".weight", ".bias"))
        if tensor.ndim == 2 and "position" not in name:
            writer.add_tensor(gguf_name, gguf.quantize(tensor.numpy(), Q8_0), raw_dtype=Q8_0)
        else:
            writer.add_tensor(gguf_name, tensor.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    added_ids = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    ids = tokenizer["model"]["vocab"] | added_ids
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if each in added_ids else gguf.TokenType.NORMAL for each in tokens]
    )
    writer.add_token_merges([" ".join(pair) for pair in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(ids["<|im_start|>"])
    writer.add_eos_token_id(ids["<end_of_utterance>"])
    writer.add_add_bos_token(False)
    template = json.loads((folder / "chat_template.json").read_bytes())
    writer.add_chat_template(template["chat_template"])


def write_decoder(path: Path, weights: dict[str, Tensor], config: dict, folder: Path) -> None:
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    add_tokenizer(writer, folder)

    tensors = {}
    for name, tensor in weights.items():
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp rotates neighbouring channels together, and transformers a head's halves.
            halves = tensor.unflatten(0, (-1, 2, config["head_dim"] // 2))
            tensor = halves.transpose(1, 2).flatten(0, 2)
        if name.startswith(("model.text_model.", "lm_head.")):
            tensors[name.replace("text_model.", "")] = tensor
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    save(writer, tensors, names)


def write_vision_encoder(path: Path, weights: dict[str, Tensor], config: dict) -> None:
    vision = config["vision_config"]
    writer = gguf.GGUFWriter(path, "clip")
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type(gguf.VisionProjectorType.IDEFICS3)
    writer.add_vision_image_size(AdapterConfig.side)
    writer.add_vision_patch_size(vision["patch_size"])
    writer.add_vision_embedding_length(vision["hidden_size"])
    writer.add_vision_feed_forward_length(4 * vision["hidden_size"])
    writer.add_vision_block_count(VISION_LAYERS)
    writer.add_vision_head_count(vision["num_attention_heads"])
    writer.add_vision_attention_layernorm_eps(LAYER_NORM_EPSILON)
    writer.add_vision_use_gelu(True)
    writer.add_vision_image_mean([0.5] * 3)
    writer.add_vision_image_std([0.5] * 3)
    writer.add_vision_projector_scale_factor(config["scale_factor"])
    writer.add_vision_projection_dim(config["text_config"]["hidden_size"])

    prefixes = ("model.vision_model.", "model.connector.")
    tensors = {name: tensor for name, tensor in weights.items() if name.startswith(prefixes)}
    name = "model.vision_model.embeddings.position_embedding.weight"
    grid = tensors[name].T.unflatten(1, (math.isqrt(len(tensors[name])), -1))
    side = AdapterConfig.side // vision["patch_size"]
    resized = functional.interpolate(grid[None], size=side, mode="bicubic")
    tensors[name] = resized[0].flatten(1).T.contiguous()
    save(writer, tensors, gguf.get_tensor_name_map(gguf.MODEL_ARCH.MMPROJ, VISION_LAYERS))


def main(output: Path) -> None:
    folder = find_and_verify_model(AdapterConfig.base, None, NullReporter()).folder
    config = json.loads((folder / "config.json").read_bytes())
    weights = load_file(folder / "model.safetensors")
    output.mkdir(parents=True, exist_ok=True)
    write_decoder(output / "model.gguf", weights, config["text_config"], folder)
    write_vision_encoder(output / "mmproj.gguf", weights, config)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
