"""The authors' names for parameters, and ours."""

import re
from collections.abc import Mapping

from torch import Tensor

# Each rule is applied in turn to every name.
_BMT = [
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
    *{"linear_Q2d": "query", "linear_K2d": "key", "linear_V2d": "value"}.items(),
    *{"linear_d2Q": "out", "fc1": "up", "fc2": "down"}.items(),
]
_VTRANSFORMER = [
    (r"^encoder\.video_embeddings", "video"),
    (r"^decoder\.out", "generator"),
    (r"^(decoder\.layers\.\d+)\.(selfattn|feedforward)", r"\1.rest.\2"),
    (r"coder\.layers", "coder"),
    (r"\.layernorm", "_norm"),
    (r"\.layer\.", "."),
    *{"selfattn": "own", "attention": "cross", "feedforward": "feed"}.items(),
    *{"wq": "query", "wk": "key", "wv": "value", "wo": "out"}.items(),
    *{"linear1": "0", "linear2": "2", "gamma": "weight", "beta": "bias"}.items(),
]
_MART = [
    (r"^decoder\.transform\.dense", "generator.0"),
    (r"^decoder\.transform\.LayerNorm", "generator.2"),
    (r"^decoder(\.decoder)?", "generator.3"),
    (r"^embeddings\.LayerNorm", "embedding.norm"),
    (r"^embeddings\.token_type_embeddings", "embedding.types"),
    (r"^embeddings\.video_embeddings", "embedding.video"),
    (r"^embeddings\.word_embeddings", "embedding.words"),
    (r"^embeddings\.word_fc", "embedding.word"),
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
_RULES = {"bmt": _BMT, "bmt-proposer": _BMT, "vtransformer": _VTRANSFORMER, "mart": _MART}
_BUFFERS = "loss_func.one_hot", "position_embeddings.pe"


def convert_state_dict(architecture: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    ours = {}
    for name, tensor in tensors.items():
        if not name.endswith(_BUFFERS):
            for pattern, replacement in _RULES[architecture]:
                name = re.sub(pattern, replacement, name)
            ours[name] = tensor.float().clone()  # tied weights share their memory
    return ours
