"""PAM blocks between the layers of any decoder. They are the only weights that are trained.

A block is the default model's (see `engine.smolvlm.adapter`), and attends to the frames' tokens as
they enter the decoder. It changes only the positions that predict a token of the reply.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import cast

import torch
from torch import Tensor, nn

from dvcapp.core.errors import ModelError
from dvcapp.core.models.hf_adapter import HfAdapterConfig
from dvcapp.core.models.model_info import layer_name
from dvcapp.core.traces.attention import KEY_FRAME_SOURCE
from dvcapp.engine.hf.decoder import hook_input
from dvcapp.engine.hf.model import HfModel
from dvcapp.engine.hf.prompts import PromptBatch
from dvcapp.engine.nn.pam import PamOutput
from dvcapp.engine.smolvlm.adapter import PamBlock, TimedFeatures


class FrameEmbeddings:
    """Takes the frames' tokens out of the first hidden states that it is called with."""

    def __init__(self, model: HfModel, batch: PromptBatch) -> None:
        self._model_name = model.name
        self._batch = batch
        self.features: TimedFeatures | None = None

    def __call__(self, hidden: Tensor) -> Tensor:
        if self.features is None:
            self.features = self._extract(hidden)
        return hidden

    def _extract(self, hidden: Tensor) -> TimedFeatures:
        if hidden.ndim != 3:
            cause = "its decoder has several hidden states for each token, so PAM blocks do not fit"
            raise ModelError(self._model_name, cause, "Fine-tune another model.")
        batch = self._batch
        fractions = [
            [
                (time_us - event.span.start_us) / max(event.span.length_us, 1)
                for time_us in batch.key_frames_us(index)
            ]
            for index, event in enumerate(batch.events)
        ]
        copies = len(hidden) // len(batch.events)  # beam search and sampling repeat each prompt
        times = torch.tensor(fractions).clamp(0, 1).repeat_interleave(copies, dim=0)
        times = times.to(hidden.device)
        positions = batch.frame_tokens.repeat_interleave(copies, dim=0)
        rows = torch.stack(
            [states[tokens] for states, tokens in zip(hidden, positions, strict=True)]
        )
        return TimedFeatures(rows.float(), times, mask=torch.ones_like(times, dtype=torch.bool))


class HfAdapter(nn.Module):
    """One PAM block before each of some layers. The blocks compute in float32."""

    def __init__(self, model: HfModel, settings: HfAdapterConfig, dropout: float = 0.0) -> None:
        super().__init__()
        self.blocks = nn.ModuleDict()
        for layer in settings.layers:
            block = PamBlock(
                KEY_FRAME_SOURCE,
                decoder_width=model.text_config.hidden_size,
                feature_width=1,
                width=settings.width,
                num_heads=settings.heads,
                dropout=dropout,
            )
            del block.row_key  # it projects per-second features, which these blocks do not have
            self.blocks[str(layer)] = block
        self.to(model.device)

    def named_blocks(self) -> Iterator[tuple[int, str, PamBlock]]:
        """Yield each block's decoder layer, its name in traces and the block."""
        for layer, block in self.blocks.items():
            yield int(layer), layer_name(int(layer), "visual"), cast(PamBlock, block)

    @contextmanager
    def attached(
        self,
        layers: nn.ModuleList,
        frames: Callable[[], TimedFeatures | None],
        observe: Callable[[str, PamOutput], None],
        *,
        positions: int = 1,
    ) -> Iterator[None]:
        """Run the blocks on the last `positions` of each forward pass within the `with` block.

        `frames` is asked once the first pass reaches a block. `observe` gets each block's name and
        values.
        """
        keys_by_name: dict[str, tuple[Tensor, Tensor]] = {}

        def run_block(name: str, block: PamBlock, hidden: Tensor) -> Tensor:
            if name not in keys_by_name:
                features = frames()
                assert features is not None
                keys_by_name[name] = block.encode_keys({KEY_FRAME_SOURCE: features})
            keys, key_mask = keys_by_name[name]
            changed, pam = block(hidden[:, -positions:].float(), keys, key_mask, 1.0)
            observe(name, pam)
            return torch.cat([hidden[:, :-positions], changed.to(hidden.dtype)], dim=1)

        with ExitStack() as hooks:
            for layer, name, block in self.named_blocks():
                hooks.enter_context(hook_input(layers[layer], partial(run_block, name, block)))
            yield
