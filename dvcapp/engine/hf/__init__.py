"""Any image-text-to-text model of `transformers`, which `--model hf:REPO_OR_FOLDER` chooses.

No module here knows a family of models. To follow one span to its draft, read them in this order:

1. `model` loads the weights and the processor.
2. `prompts` turns frames, their times and an instruction into the model's inputs.
3. `generation` calls `generate`, and `replies` takes the caption out of the tokens.
4. `recorder` watches that call through the hooks of `decoder`, and keeps α and attention.
5. `captioner` joins these parts and returns drafts with their traces.

`adapter` puts PAM blocks between the decoder's layers, `training` trains them, and `finetune` does
so on a project's reviewed events. Importing any of these imports `transformers`, which is slow.
"""
