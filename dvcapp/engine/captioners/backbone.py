"""The frozen side of the default model, shared by drafting and training."""

from pathlib import Path

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor

from dvcapp.core.errors import reason
from dvcapp.core.features import Features
from dvcapp.core.protocols import Reporter
from dvcapp.core.time import Span
from dvcapp.engine.checkpoint import Settings
from dvcapp.engine.extractors import dinov2
from dvcapp.engine.extractors.key_frames import KeyFrames
from dvcapp.engine.nn.adapter import Adapter, Evidence
from dvcapp.engine.nn.smolvlm import KeysValues, SmolVlm
from dvcapp.engine.pretrained import fetch

# SmolVLM2's chat format, with one unsplit picture per key frame.
_OPENING = "<|im_start|>User:"
_BEFORE_FRAME, _AFTER_FRAME = "<fake_token_around_image><global-img>", "<fake_token_around_image>"
_CLOSING = "<end_of_utterance>\nAssistant:"


class Backbone:
    """SmolVLM2 and DINOv2, loaded, and the inputs that they make for the PAM blocks."""

    def __init__(
        self, settings: Settings, library: Path | None, device: torch.device, reporter: Reporter
    ) -> None:
        base = fetch(settings.base, library, reporter)
        timeline = fetch(dinov2.REPOSITORY, library, reporter)
        reporter.progress("Loading the model")
        self.settings = settings
        self.device = device
        self.weight_hashes = {model.repository: model.sha256 for model in (base, timeline)}
        self.timeline = dinov2.Dinov2(timeline, device)
        self.network = SmolVlm(base.load("SmolVLMForConditionalGeneration", device))
        self.key_frames = KeyFrames(
            self.network, base.sha256, settings.frames, settings.side, device
        )
        try:
            self.tokenizer = Tokenizer.from_file(str(base.folder / "tokenizer.json"))
        except Exception as error:  # tokenizers raises the bare base class
            raise base.damaged(reason(error)) from error
        # The prompt's last token predicts the caption's first, so it passes through the blocks.
        *self._question, self.start_id = self.ids(settings.prompt + _CLOSING)

    def ids(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False).ids)

    def new_adapter(self, dropout: float = 0.0) -> Adapter:
        """Return untrained blocks that fit this backbone."""
        settings = self.settings
        widths = self.network.width, self.timeline.width, settings.width
        return Adapter(settings.layers, *widths, settings.heads, dropout).to(self.device)

    def rows_of(self, timeline: Features, span: Span) -> Features:
        inside = timeline.during(span)
        count = min(len(inside.rows), self.settings.max_rows)
        kept = np.linspace(0, len(inside.rows) - 1, count).round().astype(int)
        return Features(inside.rows[kept], inside.spans_us[kept])

    def evidence(self, frames: Features, timeline: Features, span: Span) -> Evidence:
        """Return a batch of one: a span's key frames, and its part of the video's timeline."""
        inside = self.rows_of(timeline, span)

        def batch(values: np.ndarray) -> Tensor:
            return torch.tensor(values[None], dtype=torch.float32, device=self.device)

        def shares(spans_us: np.ndarray) -> Tensor:
            offsets_us = spans_us.mean(axis=1) - span.start_us
            return batch(offsets_us / max(span.length_us, 1)).clamp(0, 1)

        return Evidence(
            batch(frames.rows),
            shares(frames.spans_us),
            batch(inside.rows),
            shares(inside.spans_us),
            torch.ones(1, len(inside.rows), dtype=torch.bool, device=self.device),
        )

    @torch.no_grad()
    def read_prompt(self, evidence: Evidence) -> KeysValues:
        """Run the decoder over one span's key frames and the question, up to `start_id`."""

        def embedded(ids: list[int]) -> Tensor:
            return self.network.embed(torch.tensor(ids, device=self.device))

        parts = [embedded(self.ids(_OPENING))]
        for frame in evidence.frames[0]:
            parts += [embedded(self.ids(_BEFORE_FRAME)), frame, embedded(self.ids(_AFTER_FRAME))]
        return self.network.read(torch.cat([*parts, embedded(self._question)])[None])
