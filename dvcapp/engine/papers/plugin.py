"""Runs a plug-in's network as one of the papers' networks. docs/extending.md has its interface.

That interface is smaller than `CaptionNetwork`'s. A plug-in always decodes whole captions and keeps
no cache, so the state between steps holds only the tokens so far.
"""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from dvcapp import plugins
from dvcapp.core.errors import ModelError, UserError, error_summary
from dvcapp.core.models.config import PLUGIN_PREFIX, PaperModelConfig
from dvcapp.core.models.vocabulary import MART_SPECIAL_TOKENS
from dvcapp.engine.nn.attention import PostAttention
from dvcapp.engine.nn.pam import PamByLayer, PamOutput
from dvcapp.engine.papers.base import (
    MASK_KEY,
    CaptionNetwork,
    DecoderState,
    FeatureBatch,
    MaskedFeatures,
    TeacherForcedOutput,
)

_TOKENS_KEY = "token_ids"
_LAYER_NAME = re.compile(r"\w+\.(?P<depth>\d+)\.(?P<modality>audio|visual)")
_REMEDY = "Correct the network as docs/extending.md describes, or update its package."
# The sizes of the trial batch. They differ, so that swapped dimensions are noticed.
_TRIAL_BATCH, _TRIAL_ROWS, _TRIAL_TOKENS = 2, 5, 3


class PluginNetwork(CaptionNetwork):
    """Adapts the network that `config.architecture` names. Its hidden states are the logits.

    Raises `ModelError` if the plug-in is not installed, or does not keep to the interface.
    """

    special_tokens = MART_SPECIAL_TOKENS

    def __init__(self, config: PaperModelConfig, vocabulary_size: int) -> None:
        super().__init__(config, vocabulary_size)
        name = config.architecture.removeprefix(PLUGIN_PREFIX)
        if name not in plugins.NETWORKS:
            remedy = "Install the package that provides it."
            raise ModelError(config.architecture, "no network of this name is installed", remedy)
        with _explain_failure(config.architecture):
            self.network: Any = plugins.NETWORKS.load(name)(config, vocabulary_size)
            if not isinstance(self.network, nn.Module):
                raise TypeError("it is not a torch.nn.Module")
            self.is_recurrent = hasattr(self.network, "next_memory")
            self._check_interface()

    def post_attention_modules(self) -> dict[str, PostAttention]:
        return dict(self.network.post_attention_modules())

    def encode(self, features: FeatureBatch, memory: Tensor | None = None) -> DecoderState:
        rows = {modality: each.rows * each.mask[..., None] for modality, each in features.items()}
        masks = {modality: each.mask for modality, each in features.items()}
        if self.is_recurrent:
            return DecoderState(video=dict(self.network.encode(rows, masks, memory)))
        return DecoderState(video=dict(self.network.encode(rows, masks)))

    def decode_step(
        self, state: DecoderState, token_ids: Tensor, token_mask: Tensor
    ) -> tuple[Tensor, PamByLayer, DecoderState]:
        new_tokens = slice(state.length, None)
        state = state.fork()
        all_ids = state.append(_TOKENS_KEY, token_ids)
        all_mask = state.append(MASK_KEY, token_mask)
        logits, pam_by_layer = self.network.decode(state.video, all_ids, all_mask)
        token_pam = {
            name: _at_queries(pam, new_tokens, token_mask) for name, pam in pam_by_layer.items()
        }
        return logits[:, new_tokens], token_pam, state

    def logits(self, hidden: Tensor) -> Tensor:
        return hidden

    def teacher_force(
        self, state: DecoderState, token_ids: Tensor, token_mask: Tensor
    ) -> TeacherForcedOutput:
        output = super().teacher_force(state, token_ids, token_mask)
        if not self.is_recurrent:
            return output
        return replace(output, memory=self.network.next_memory(state.video, token_ids, token_mask))

    @torch.no_grad()
    def _check_interface(self) -> None:
        """Run a small batch, to report at once the mistakes that training would hide or garble."""
        config = self.config
        generator = torch.Generator().manual_seed(0)
        row_mask = torch.ones(_TRIAL_BATCH, _TRIAL_ROWS, dtype=torch.bool)
        features = {
            modality: MaskedFeatures(
                torch.randn(*row_mask.shape, config.width_of(modality), generator=generator),
                row_mask,
            )
            for modality in config.features
        }
        token_ids = torch.full((_TRIAL_BATCH, _TRIAL_TOKENS), self.special_tokens.start)
        token_mask = torch.ones_like(token_ids, dtype=torch.bool)

        self.eval()
        state = self.encode(features)
        output = self.teacher_force(state, token_ids, token_mask)
        other_ids = token_ids.clone()
        other_ids[:, -1] = self.special_tokens.stop
        other_logits, _, _ = self.decode_step(state, other_ids, token_mask)
        self.train()

        for name, tensor in state.video.items():
            if tensor.shape[:1] != (_TRIAL_BATCH,):
                raise ValueError(f'"{name}" from `encode` does not have the batch first')
        if self.is_recurrent and (output.memory is None or len(output.memory) != _TRIAL_BATCH):
            raise ValueError("`next_memory` does not return a tensor with the batch first")
        if output.hidden.shape != (*token_ids.shape, self.vocabulary_size):
            raise ValueError("its logits are not [batch, tokens, vocabulary]")
        if not torch.allclose(output.hidden[:, :-1], other_logits[:, :-1], atol=1e-4):
            raise ValueError("its logits depend on later tokens, so it needs a causal mask")
        if not output.token_pam or output.token_pam.keys() != self.post_attention_modules().keys():
            raise ValueError(
                "`decode` and `post_attention_modules` must name the same layers, and at least one"
            )
        for name, pam in output.token_pam.items():
            _check_layer(name, pam, config)


def _check_layer(name: str, pam: PamOutput, config: PaperModelConfig) -> None:
    """Raise `ValueError` if one layer's result for the trial batch cannot be trained or traced."""
    match = _LAYER_NAME.fullmatch(name)
    if (
        not match
        or int(match["depth"]) >= config.layers
        or match["modality"] not in config.features
    ):
        raise ValueError(
            f'the layer "{name}" needs a name such as decoder.0.{next(iter(config.features))}, '
            f"with a number under {config.layers} and a modality that the model reads"
        )
    if pam.alpha.shape != (_TRIAL_BATCH, _TRIAL_TOKENS):
        raise ValueError(f"X and Y of {name} are not [batch, tokens, width]")
    if config.post_attention == "km" and pam.keys is None:
        raise ValueError(f"KM needs the keys, and {name} passes none to PostAttention")
    if pam.attention_weights is not None:
        shape = pam.attention_weights().shape
        if shape[:1] + shape[2:] != (_TRIAL_BATCH, _TRIAL_TOKENS, _TRIAL_ROWS):
            raise ValueError(
                f"the attention weights of {name} are not [batch, heads, tokens, rows]"
            )


def _at_queries(pam: PamOutput, queries: slice, query_mask: Tensor) -> PamOutput:
    """Return a layer's values for some of its queries, whose mask is `query_mask`."""
    x, y, z, alpha = (each[:, queries] for each in (pam.x, pam.y, pam.z, pam.alpha))
    selected = replace(pam, x=x, y=y, z=z, alpha=alpha, query_mask=query_mask)
    all_weights = pam.attention_weights
    if all_weights is None:
        return selected
    return replace(selected, attention_weights=lambda: all_weights()[:, :, queries])


@contextmanager
def _explain_failure(architecture: str) -> Iterator[None]:
    """Turn any failure into a `ModelError`, and log the traceback for the plug-in's author."""
    try:
        yield
    except UserError as error:
        raise ModelError(error.subject, error.cause, error.remedy) from error
    except Exception as error:  # a plug-in can raise anything
        logging.getLogger(__name__).exception("%s could not be built", architecture)
        cause = f"its network cannot be used ({error_summary(error)})"
        raise ModelError(architecture, cause, _REMEDY) from error
