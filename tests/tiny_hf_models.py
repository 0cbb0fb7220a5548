"""Tiny models of the families that people use, with random weights, saved as `hf:` folders.

Their networks and processors are those of `transformers`. Their chat templates are short ones in
each family's style, and their one tokenizer is trained here.
"""

from functools import cache

import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

WIDTH = 32
LAYERS = 4
_SENTENCES = [
    "A red screen. A green screen. A blue screen. The picture is red, green or blue.",
    "Describe what happens in this video in one sentence. Frame at seconds user assistant",
    "The frames are from seconds into the video.",
]
_TEXT = {
    "hidden_size": WIDTH,
    "intermediate_size": 2 * WIDTH,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "initializer_range": 0.2,  # so that tokens differ clearly in probability
}
_VISION = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
_QWEN_VISION_TOKENS = "<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>"
THINKING_SWITCH = (
    "{% if enable_thinking is defined and not enable_thinking %}{{ '<think>\n\n</think>\n\n' }}"
    "{% else %}{{ '<think>\n' }}{% endif %}"
)


def chat_template(image, video, after_role=""):
    return (
        "{% for message in messages %}{{ '<|im_start|>' + message.role + '\n' }}"
        "{% if message.role == 'assistant' %}" + after_role + "{% endif %}"
        "{% for part in message.content %}"
        "{% if part.type == 'image' %}" + image + "{% elif part.type == 'video' %}" + video +
        "{% else %}{{ part.text }}{% endif %}{% endfor %}{{ '<|im_end|>\n' }}{% endfor %}"
        "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}" + after_role + "{% endif %}"
    )  # fmt: skip


@cache
def _trained_tokenizer():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=400, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator(_SENTENCES, trainer)
    return tokenizer.to_str()


def _tokenizer(*special_tokens, **named_tokens):
    tokenizer = hf.TokenizersBackend(
        tokenizer_object=Tokenizer.from_str(_trained_tokenizer()),
        eos_token="<|im_end|>",
        pad_token="<|pad|>",
        extra_special_tokens=named_tokens,
    )
    tokenizer.add_tokens(["<|im_start|>", *special_tokens], special_tokens=True)
    tokenizer.add_tokens(["<think>", "</think>"])
    return tokenizer


def _text_config(tokenizer, **changes):
    ids = {"eos_token_id": tokenizer.eos_token_id, "pad_token_id": tokenizer.pad_token_id}
    return {**_TEXT, "vocab_size": len(tokenizer), "bos_token_id": None, **ids, **changes}


def _qwen(config_class, vision_changes, after_role="", **text_changes):
    tokenizer = _tokenizer(*_QWEN_VISION_TOKENS)
    start_id, end_id, image_id, video_id = tokenizer.convert_tokens_to_ids(_QWEN_VISION_TOKENS)
    patches = {"patch_size": 16, "size": {"shortest_edge": 32 * 32, "longest_edge": 2**20}}
    processor = hf.Qwen3VLProcessor(
        image_processor=hf.Qwen2VLImageProcessor(**patches),
        video_processor=hf.Qwen3VLVideoProcessor(**patches),
        tokenizer=tokenizer,
        chat_template=chat_template(
            "<|vision_start|><|image_pad|><|vision_end|>",
            "<|vision_start|><|video_pad|><|vision_end|>",
            after_role,
        ),
    )
    rope = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 1, 1]}
    rope["partial_rotary_factor"] = 1.0
    vision = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2}
    config = config_class(
        text_config=_text_config(tokenizer, rope_parameters=rope, **text_changes),
        vision_config={**vision, "out_hidden_size": WIDTH, "num_position_embeddings": 16}
        | vision_changes,
        image_token_id=image_id,
        video_token_id=video_id,
        vision_start_token_id=start_id,
        vision_end_token_id=end_id,
    )
    return config, processor


def _qwen3_vl():
    return _qwen(hf.Qwen3VLConfig, {"deepstack_visual_indexes": [0]})


def _qwen3_5():
    return _qwen(
        hf.Qwen3_5Config,
        {},
        THINKING_SWITCH,
        layer_types=["linear_attention", "full_attention"] * 2,
        linear_key_head_dim=8,
        linear_value_head_dim=8,
        linear_num_key_heads=2,
        linear_num_value_heads=2,
    )


def _internvl():
    tokenizer = _tokenizer(
        start_image_token="<img>",
        end_image_token="</img>",
        context_image_token="<IMG_CONTEXT>",
        video_token="<video>",
    )
    size = {"height": 48, "width": 48}
    processor = hf.InternVLProcessor(
        image_processor=hf.GotOcr2ImageProcessor(size=size),
        video_processor=hf.InternVLVideoProcessor(size=size),
        tokenizer=tokenizer,
        image_seq_length=9,
        chat_template=chat_template("<IMG_CONTEXT>", "<video>"),
    )
    config = hf.InternVLConfig(
        text_config=_text_config(tokenizer, model_type="qwen2"),
        vision_config={**_VISION, "image_size": [48, 48], "patch_size": [8, 8]},
        image_token_id=tokenizer.context_image_token_id,
        image_seq_length=9,
        tie_word_embeddings=False,
    )
    return config, processor


def _gemma_layers(window):
    return {"layer_types": ["sliding_attention", "full_attention"] * 2, "sliding_window": window}


def _gemma3():
    """Gemma 3 has no video processor, and so gets its frames as pictures."""
    tokenizer = _tokenizer(boi_token="<boi>", eoi_token="<eoi>", image_token="<soft>")
    processor = hf.Gemma3Processor(
        image_processor=hf.Gemma3ImageProcessor(size={"height": 48, "width": 48}),
        tokenizer=tokenizer,
        image_seq_length=9,
        chat_template=chat_template("<boi>", ""),
    )
    config = hf.Gemma3Config(
        text_config=_text_config(tokenizer, query_pre_attn_scalar=8, **_gemma_layers(window=48)),
        vision_config={**_VISION, "image_size": 48, "patch_size": 8},
        mm_tokens_per_image=9,
        boi_token_index=tokenizer.boi_token_id,
        eoi_token_index=tokenizer.eoi_token_id,
        image_token_index=tokenizer.image_token_id,
        tie_word_embeddings=False,
    )
    return config, processor


def _gemma4():
    """Gemma 4's upper layers reuse the keys of lower ones, and each has an input of its own."""
    names = "boi", "eoi", "image", "boa", "eoa", "audio"
    tokenizer = _tokenizer("<|video|>", **{f"{name}_token": f"<|{name}|>" for name in names})
    patches = {"patch_size": 4, "pooling_kernel_size": 2}
    processor = hf.Gemma4Processor(
        feature_extractor=hf.Gemma4AudioFeatureExtractor(),
        image_processor=hf.Gemma4ImageProcessor(**patches),
        video_processor=hf.Gemma4VideoProcessor(**patches),
        tokenizer=tokenizer,
        chat_template=chat_template("<|image|>", "<|video|>"),
    )
    config = hf.Gemma4Config(
        text_config=_text_config(
            tokenizer,
            global_head_dim=8,
            vocab_size_per_layer_input=len(tokenizer),
            hidden_size_per_layer_input=4,
            num_kv_shared_layers=2,
            final_logit_softcapping=30.0,
            **_gemma_layers(window=48),
        ),
        vision_config={
            **_VISION,
            **patches,
            "num_key_value_heads": 2,
            "head_dim": 8,
            "position_embedding_size": 64,
        },
        image_token_id=tokenizer.image_token_id,
        video_token_id=processor.video_token_id,
        audio_token_id=tokenizer.audio_token_id,
        boi_token_id=tokenizer.boi_token_id,
        eoi_token_id=tokenizer.eoi_token_id,
        tie_word_embeddings=False,
    )
    return config, processor


def _llava_onevision():
    tokenizer = _tokenizer(image_token="<image>", video_token="<video>")
    size = {"height": 48, "width": 48}
    processor = hf.LlavaOnevisionProcessor(
        image_processor=hf.LlavaOnevisionImageProcessor(size=size),
        video_processor=hf.LlavaOnevisionVideoProcessor(size=size),
        tokenizer=tokenizer,
        num_image_tokens=36,
        vision_feature_select_strategy="full",
        chat_template=chat_template("<image>", "<video>"),
    )
    vision = {**_VISION, "image_size": 48, "patch_size": 8, "vision_use_head": False}
    config = hf.LlavaOnevisionConfig(
        text_config=_text_config(tokenizer, model_type="qwen2"),
        vision_config={"model_type": "siglip_vision_model", **vision},
        image_token_index=tokenizer.image_token_id,
        video_token_index=tokenizer.video_token_id,
    )
    return config, processor


FAMILIES = {
    "qwen3_vl": _qwen3_vl,
    "qwen3_5": _qwen3_5,
    "internvl": _internvl,
    "gemma3": _gemma3,
    "gemma4": _gemma4,
    "llava_onevision": _llava_onevision,
}


def _always_thinks():
    """Its template opens the thinking, and has no switch for it."""
    return _qwen(hf.Qwen3VLConfig, {"deepstack_visual_indexes": [0]}, "{{ '<think>\n' }}")


def write_model(family, folder, *, stops_early=False):
    """Save a family's tiny model and its processor in a folder, and return the folder.

    With `stops_early`, its own settings end each reply after a few tokens, in any process.
    """
    hf.logging.disable_progress_bar()
    config, processor = (FAMILIES | {"always_thinks": _always_thinks})[family]()
    torch.manual_seed(0)
    network = hf.AutoModelForImageTextToText.from_config(config)
    with torch.no_grad():
        for parameter in network.parameters():
            if parameter.ndim == 2 and not parameter.any():  # Gemma 3's projector starts at zero
                parameter.normal_(std=0.2)
        # Stray bytes and control tokens spell nothing, so the model is kept from writing them.
        tokenizer = processor.tokenizer
        for token_id in range(len(tokenizer)):
            text = tokenizer.decode([token_id], skip_special_tokens=True)
            if (
                not text.strip(" .").isalpha()
                and text != "."
                and token_id != tokenizer.eos_token_id
            ):
                network.get_output_embeddings().weight[token_id] = 0
    if stops_early:
        network.generation_config.eos_token_id = tokenizer.eos_token_id
        network.generation_config.min_new_tokens = 3
        network.generation_config.exponential_decay_length_penalty = (3, 10.0)
    network.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder
