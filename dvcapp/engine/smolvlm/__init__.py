"""The default model: a frozen SmolVLM2 with trained PAM blocks between its decoder layers.

To follow one span to its draft, read the modules in this order:

1. `key_frames` picks a few frames of the span and encodes them as image tokens.
2. `backbone` builds the prompt from them, and prefills the KV cache of `decoder`.
3. `adapter` holds the only trained weights: cross-attention to the video, followed by PAM.
4. `generation` makes the steps of beam search, within the rules of `logits_processor`.
5. `captioner` joins these parts and returns drafts with their traces.
6. `ahead` runs the captioner on several short videos together.

Training uses `data` and `loop`. `train` makes the built-in models from clips, and `finetune`,
with `tune_proposer`, adapts a model to a project's reviewed events.
"""
