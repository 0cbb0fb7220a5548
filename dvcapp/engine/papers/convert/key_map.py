"""Maps the state_dict keys of the authors' networks to those of dvcapp's."""

import re
from collections.abc import Mapping

from torch import Tensor

# A rule is a pattern and its replacement. Every key passes through all of an architecture's rules,
# in order, so later rules see the result of earlier ones.
_BMT_RULES = [
    (r"^module\.", ""),
    (r"^emb_C\.embedder", "words"),
    (r"^generator\.linear", "generator"),
    (r"^encoder\.encoder_AV", "encoder"),
    (r"^decoder\.decoder\.layers", "decoder"),
    (r"(?<=_)(M1|A)\b", "audio"),
    (r"(?<=_)(M2|V)\b", "visual"),
    (r"res_layers_(\w+)\.0", r"own.\1"),
    (r"res_layers_(\w+)\.1", r"cross.\1"),
    (r"res_layers_(\w+)\.2", r"feed.\1"),
    (r"res_layer_self_att", "own"),
    (r"res_layer_enc_att_", "cross."),
    (r"res_layer_ff", "feed"),
    (r"self_att_(\w+)", r"own.\1.attention"),
    (r"self_att", "own.attention"),
    (r"(?:bi_modal|enc)_att_(\w+)", r"cross.\1.attention"),
    (r"feed_forward_", "feed."),
    (r"feed_forward", "feed"),
    (r"bridge\.norm", "bridge.0"),
    (r"bridge\.linear", "bridge.1"),
    (r"detection_layers_(\w+\.\d+)\.conv_layers", r"heads.\1"),
    (r"linear_Q2d", "query"),
    (r"linear_K2d", "key"),
    (r"linear_V2d", "value"),
    (r"linear_d2Q", "out"),
    (r"fc1", "up"),
    (r"fc2", "down"),
]
_VTRANSFORMER_RULES = [
    (r"^encoder\.video_embeddings", "video"),
    (r"^decoder\.out", "generator"),
    (r"^(decoder\.layers\.\d+)\.(selfattn|feedforward)", r"\1.rest.\2"),
    (r"coder\.layers", "coder"),
    (r"\.layernorm", "_norm"),
    (r"\.layer\.", "."),
    (r"selfattn", "own"),
    (r"attention", "cross"),
    (r"feedforward", "feed"),
    (r"wq", "query"),
    (r"wk", "key"),
    (r"wv", "value"),
    (r"wo", "out"),
    (r"linear1", "0"),
    (r"linear2", "2"),
    (r"gamma", "weight"),
    (r"beta", "bias"),
]
_SLOT_RULES = [
    (r"^decoder\.transform\.dense", "generator.0"),
    (r"^decoder\.transform\.LayerNorm", "generator.2"),
    (r"^decoder(\.decoder)?", "generator.3"),
    (r"^embeddings\.LayerNorm", "embedding.norm"),
    (r"^embeddings\.token_type_embeddings", "embedding.types"),
    (r"^embeddings\.video_embeddings", "embedding.video"),
    (r"^embeddings\.word_embeddings", "embedding.words"),
    (r"^embeddings\.word_fc", "embedding.word"),
]
_MART_RULES = [
    *_SLOT_RULES,
    (r"^encoder\.layer", "layers"),
    (r"attention\.self", "own"),
    (r"attention\.output\.dense", "own.out"),
    (r"attention\.output\.LayerNorm", "own_norm"),
    (r"output\.dense", "out"),
    (r"output\.LayerNorm", "out_norm"),
    (r"hidden_intermediate\.dense", "inner"),
    (r"memory_augmented_attention", "cross"),
    (r"memory_projection", "cross.out"),
    (r"memory_initilizer\.init_memory_bias", "memory.offsets"),
    (r"memory_initilizer\.init_memory_fc", "memory.start"),
    (r"memory_update_attention", "attention"),
    (r"memory_updater", "memory"),
]
_XL_RULES = [
    *_SLOT_RULES,
    (r"^encoder\.", ""),
    (r"r_w_bias", "content_bias"),
    (r"r_r_bias", "distance_bias"),
    (r"dec_attn\.layer_norm", "attention_norm"),
    (r"dec_attn", "attention"),
    (r"r_net", "distance"),
    (r"o_net", "out"),
    (r"pos_ff\.layer_norm", "feed_norm"),
    (r"pos_ff\.CoreNet", "feed"),
]
_RULES_BY_ARCHITECTURE = {
    "bmt": _BMT_RULES,
    "bmt-proposer": _BMT_RULES,
    "vtransformer": _VTRANSFORMER_RULES,
    "mart": _MART_RULES,
    "transformer-xl": _XL_RULES,
    "transformer-xlrg": _XL_RULES,
}
# The authors save these constant buffers, which dvcapp's networks compute instead.
_IGNORED_SUFFIXES = ("loss_func.one_hot", "position_embeddings.pe", "pos_emb.inv_freq")


def convert_state_dict(architecture: str, state_dict: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Return float32 copies of the authors' weights under dvcapp's keys."""
    converted = {}
    for key, tensor in state_dict.items():
        if key.endswith(_IGNORED_SUFFIXES):
            continue
        for pattern, replacement in _RULES_BY_ARCHITECTURE[architecture]:
            key = re.sub(pattern, replacement, key)
        for part_key, part in _reshape(key, tensor).items():
            # Tied weights share their memory, and safetensors refuses to save such tensors.
            converted[part_key] = part.float().clone()
    return converted


def _reshape(key: str, tensor: Tensor) -> dict[str, Tensor]:
    """Return a tensor in the shape, or in the parts, that dvcapp's network keeps it in."""
    if "qkv_net" in key:
        parts = zip(("query", "key", "value"), tensor.chunk(3), strict=True)
        return {key.replace("qkv_net", name): part for name, part in parts}
    if key in ("content_bias", "distance_bias"):
        return {key: tensor[:, None]}
    return {key: tensor}
