"""Load SigLIP 2, and embed frames and texts with it in batches."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dvcapp.core.errors import error_summary
from dvcapp.core.jobs import RuntimeConfig
from dvcapp.core.progress import ProgressReporter
from dvcapp.engine.batching import AdaptiveBatcher
from dvcapp.engine.devices import choose_device
from dvcapp.engine.nn.quantized import has_fast_bfloat16, vision_precision
from dvcapp.engine.nn.siglip2 import TOKEN_EMBEDDINGS, ImageTower, TextTower
from dvcapp.engine.nn.vision_encoders import WeightLoader
from dvcapp.engine.pretrained import find_model
from dvcapp.grounding import REPOSITORY
from dvcapp.grounding.calibration import Floats, unit_length
from dvcapp.grounding.tokenizer import SiglipTokenizer
from dvcapp.media.frames import ImageArray
from dvcapp.system.paths import pretrained_spec

FRAME_SIZE = (224, 224)  # the model was trained on pictures that were squeezed to a square
_CPU_FRAME_BATCH_SIZE = 8
_GPU_FRAME_BATCH_SIZE = 64
_CPU_TEXT_BATCH_SIZE = 16
_GPU_TEXT_BATCH_SIZE = 256


class SiglipEmbedder:
    """Gives embeddings of length 1. Each tower is built when it is first needed.

    A processor with bfloat16 instructions uses them. On others, texts are embedded in int8 and
    frames in float32, because int8 distorts the image tower's outputs (a cosine of 0.93).
    """

    def __init__(self, runtime: RuntimeConfig, reporter: ProgressReporter) -> None:
        """Find or download the model. Other weights are refused, as the calibration is of these."""
        self.runtime = runtime
        self._device = choose_device(runtime.device)
        self._uses_cpu_bfloat16 = self._device.type == "cpu" and has_fast_bfloat16()
        self._source = find_model(REPOSITORY, runtime.pretrained_dir, reporter)
        reporter.progress("Loading SigLIP 2")
        if self._source.sha256 != pretrained_spec(REPOSITORY).weights_sha256:
            raise self._source.damaged_error(f"these are not the weights of {REPOSITORY}")
        self._frame_batcher = AdaptiveBatcher(
            "frames", self._device, _CPU_FRAME_BATCH_SIZE, _GPU_FRAME_BATCH_SIZE
        )
        self._text_batcher = AdaptiveBatcher(
            "texts", self._device, _CPU_TEXT_BATCH_SIZE, _GPU_TEXT_BATCH_SIZE
        )

    def embed_frames(
        self, frames: Iterable[ImageArray], reporter: ProgressReporter
    ) -> Iterator[Floats]:
        """Yield an embedding for each RGB frame of `FRAME_SIZE`."""
        return self._frame_batcher.run(self._embed_frame_batch, frames, reporter)

    def embed_texts(self, texts: Sequence[str], reporter: ProgressReporter) -> Iterator[Floats]:
        """Yield an embedding for each text. That of a very long text is the mean of its parts'."""
        parts_by_text = [self._tokenizer(text) for text in texts]
        all_parts = (part for parts in parts_by_text for part in parts)
        embeddings = self._text_batcher.run(self._embed_text_batch, all_parts, reporter)
        for parts in parts_by_text:
            yield unit_length(np.mean(list(islice(embeddings, len(parts))), axis=0))

    @torch.no_grad()
    def _embed_frame_batch(self, frames: Sequence[ImageArray]) -> Floats:
        pixels = torch.from_numpy(np.stack(frames)).to(self._device).permute(0, 3, 1, 2)
        return _to_unit_rows(self._image_tower(pixels / 127.5 - 1))

    @torch.no_grad()
    def _embed_text_batch(self, token_ids: Sequence[NDArray[np.int64]]) -> Floats:
        batch = torch.from_numpy(np.stack(token_ids)).to(self._device)
        return _to_unit_rows(self._text_tower(batch))

    @cached_property
    def _tokenizer(self) -> SiglipTokenizer:
        try:
            return SiglipTokenizer(self._source.folder)
        except (OSError, RuntimeError) as error:
            raise self._source.damaged_error(error_summary(error)) from error

    @cached_property
    def _image_tower(self) -> ImageTower:
        with self._source.open_weights(self._device) as (load_weight, config):
            return ImageTower(self._in_fastest_type(load_weight), config)

    @cached_property
    def _text_tower(self) -> TextTower:
        int8 = not self._uses_cpu_bfloat16 and vision_precision(self._device) == "int8"
        with self._source.open_weights(self._device) as (load_weight, config):
            return TextTower(self._in_fastest_type(load_weight), config, int8=int8)

    def _in_fastest_type(self, load_weight: WeightLoader) -> WeightLoader:
        def load_bfloat16(name: str) -> Tensor:
            # The vocabulary is half of the file. It stays on disk, but for the rows that are used.
            return load_weight(name) if name == TOKEN_EMBEDDINGS else load_weight(name).bfloat16()

        return load_bfloat16 if self._uses_cpu_bfloat16 else load_weight


def _to_unit_rows(embeddings: Tensor) -> Floats:
    return unit_length(embeddings.float().cpu().numpy())
