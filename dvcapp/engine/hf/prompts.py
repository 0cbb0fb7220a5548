"""Turn frames, their times and an instruction into a model's inputs, with its own chat template."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers.video_utils import VideoMetadata

from dvcapp.core.annotation.instruction import break_special_tokens
from dvcapp.core.errors import ModelError
from dvcapp.core.time import SECOND_US, Span, to_ms
from dvcapp.core.traces.attention import KEY_FRAME_SOURCE
from dvcapp.core.traces.trials import InferenceOptions
from dvcapp.engine.captioners.base import EngineCaptionContext
from dvcapp.engine.captioners.frame_changes import change_rows
from dvcapp.engine.hf.model import HfModel
from dvcapp.media.frames import ImageArray

MAX_FRAME_SIDE = 640  # in pixels; some models spend more tokens on larger frames, without a limit

_TICKS_PER_SECOND = 1000  # processors take times as frame numbers, so each millisecond is a frame
# The options with which image processors cut a picture into tiles, each with its own tokens.
_TILING_OPTIONS = "do_image_splitting", "crop_to_patches", "do_pan_and_scan"
_MAX_ASPECT_ERROR = 0.3  # the logarithm of the ratio between a grid's shape and its picture's
_SAMPLE_REPLY = "Xyzzy"


@dataclass(frozen=True)
class EventInputs:
    """Everything that the model is given about one span."""

    span: Span
    times_us: tuple[int, ...]  # of each frame, in the video
    frames: Sequence[ImageArray]
    instruction: str


@dataclass(frozen=True)
class PromptBatch:
    """The processed prompts of some events, padded on the left, on the model's device.

    A *key frame* is what has its own tokens: one frame or, in a model that merges neighbouring
    frames, the first of each such group.
    """

    events: Sequence[EventInputs]
    tensors: Mapping[str, Any]  # the keyword arguments of the model
    frame_tokens: Tensor  # their positions in the prompt, [batch, key frames, tokens of a frame]
    grid: tuple[int, int] | None  # the rows and columns of a frame's tokens, if they form a grid

    @property
    def length(self) -> int:
        return int(self.tensors["input_ids"].shape[1])

    def key_frames_us(self, index: int) -> tuple[int, ...]:
        """Return the times of one event's key frames."""
        times_us = self.events[index].times_us
        return times_us[:: len(times_us) // self.frame_tokens.shape[1]]


class PromptBuilder:
    """Builds prompts for one model.

    A model with a video processor gets the frames as a video, and any other gets them as pictures.
    Unless the processor writes their times into the prompt, they are given in words. They count
    from the start of the event, which the model thus sees as a clip.
    """

    def __init__(self, model: HfModel) -> None:
        self._model = model
        processor = model.processor
        video_processor = getattr(processor, "video_processor", None)
        self._takes_video = video_processor is not None
        self._merged_frames: int = getattr(video_processor, "temporal_patch_size", None) or 1
        self._pixel_processor = video_processor or getattr(processor, "image_processor", None)
        self._special_tokens = [*model.tokenizer.get_added_vocab()]
        for name in ("image_token", "video_token"):  # a processor's placeholder need not be a token
            self._special_tokens.append(str(getattr(processor, name, None) or ""))
        # A template that lacks this variable would pass it on to the processor.
        has_switch = "enable_thinking" in str(processor.chat_template)
        self._template_options = {"enable_thinking": False} if has_switch else {}
        with model.blame_errors():
            self._writes_times = self._takes_video and self._processor_writes_times()
            self.generation_prompt, self.reply_start, self.reply_end = self._split_template()

    def read_event(
        self, context: EngineCaptionContext, span: Span, frame_count: int, instruction: str
    ) -> EventInputs:
        """Read evenly spaced frames of a span. Their count is rounded up to whole key frames."""
        media = context.media
        count = math.ceil(frame_count / self._merged_frames) * self._merged_frames
        end_us = max(span.start_us, min(span.end_us, media.duration_us))
        within_video = Span(span.start_us, end_us)
        scale = min(1, MAX_FRAME_SIDE / max(media.size))
        width, height = (max(1, round(side * scale)) for side in media.size)
        frames = context.frames(within_video, count, (width, height))
        indices = [media.frame_index_at(time_us) for time_us in within_video.centres(count)]
        times_us = tuple(int(media.frame_times_us[index]) for index in indices)
        return EventInputs(span, times_us, frames, instruction)

    def change_frames(self, event: EventInputs, options: InferenceOptions) -> EventInputs:
        """Mute, mask and shuffle an event's key frames as a trial asks. Zeros are black."""
        if not options.has_intervention:
            return event
        key_frames = np.stack(event.frames).reshape(-1, self._merged_frames, *event.frames[0].shape)
        times_us = np.array(event.times_us).reshape(-1, self._merged_frames)
        spans_us = np.stack([times_us[:, 0], times_us[:, 0] + 1], axis=1)
        changed = change_rows(key_frames, spans_us, KEY_FRAME_SOURCE, options)
        return replace(event, frames=[frame for group in changed for frame in group])

    def build(self, events: Sequence[EventInputs]) -> PromptBatch:
        """Process events whose frames are alike in number and size."""
        model = self._model
        with model.blame_errors():
            conversations = [self.conversation(event) for event in events]
            tensors = self._process(conversations, events)
        key_frame_count = len(events[0].frames) // self._merged_frames
        frame_tokens = self._find_frame_tokens(tensors["input_ids"], key_frame_count)
        grid = self._find_grid(tensors, events, frame_tokens.shape[2])
        if grid is not None:
            frame_tokens = frame_tokens[:, :, : math.prod(grid)]
        tensors = tensors.to(device=model.device, dtype=model.network.dtype)
        return PromptBatch(events, dict(tensors), frame_tokens.to(model.device), grid)

    def conversation(self, event: EventInputs) -> list[dict[str, Any]]:
        """Return the messages of one event, as `transformers` takes them."""
        times = [f"{offset_us / SECOND_US:.1f}" for offset_us in _offsets_us(event)]
        content: list[dict[str, Any]] = []
        text = break_special_tokens(event.instruction, self._special_tokens)
        if self._takes_video:
            content.append({"type": "video", "video": np.stack(event.frames)})
            if not self._writes_times:
                text = f"The frames are from {', '.join(times)} seconds into the video.\n{text}"
        else:
            for time, frame in zip(times, event.frames, strict=True):
                content.append({"type": "text", "text": f"Frame at {time} seconds:"})
                content.append({"type": "image", "image": frame})
        return [{"role": "user", "content": [*content, {"type": "text", "text": text}]}]

    def _process(self, conversations: list[Any], events: Sequence[EventInputs]) -> Any:
        options: dict[str, Any] = {"padding": True, "padding_side": "left"}
        # A frame of three rows or columns would otherwise be taken for one with its channels first.
        options["input_data_format"] = "channels_last"
        if self._takes_video:
            options["do_sample_frames"] = False
            options["video_metadata"] = [_video_metadata(event) for event in events]
        else:
            for name in _TILING_OPTIONS:
                if hasattr(self._pixel_processor, name):
                    options[name] = False
        return self._model.processor.apply_chat_template(
            conversations,
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs=options,
            **self._template_options,
        )

    def _processor_writes_times(self) -> bool:
        """Return whether the same frames at other times make another prompt."""
        frames = [np.zeros((64, 64, 3), np.uint8)] * self._merged_frames
        content = [{"type": "video", "video": np.stack(frames)}, {"type": "text", "text": "?"}]
        prompts = []
        for time_us in (SECOND_US, 7 * SECOND_US):
            event = EventInputs(Span(0, 8 * SECOND_US), (time_us,) * len(frames), frames, "")
            tensors = self._process([[{"role": "user", "content": content}]], [event])
            prompts.append(tensors["input_ids"].tolist())
        return bool(prompts[0] != prompts[1])

    def _split_template(self) -> tuple[str, str, str]:
        """Return a sample prompt, and what the template writes before and after a reply to it."""

        def render(*messages: tuple[str, str], add_generation_prompt: bool) -> str:
            conversation = [
                {"role": role, "content": [{"type": "text", "text": text}]}
                for role, text in messages
            ]
            rendered: str = self._model.processor.apply_chat_template(
                conversation, add_generation_prompt=add_generation_prompt, **self._template_options
            )
            return rendered

        question = ("user", "?")
        prompt = render(question, add_generation_prompt=True)
        whole = render(question, ("assistant", _SAMPLE_REPLY), add_generation_prompt=False)
        before, _, after = whole.partition(_SAMPLE_REPLY)
        return prompt, before.removeprefix(prompt) if before.startswith(prompt) else "", after

    def _find_frame_tokens(self, input_ids: Tensor, key_frame_count: int) -> Tensor:
        """Return the positions of each key frame's tokens. Any that are left over are markers."""
        config = self._model.network.config
        is_visual = torch.zeros_like(input_ids, dtype=torch.bool)
        for name in ("image_token_id", "video_token_id"):
            token_id = getattr(config, name, None)
            if token_id is not None:
                is_visual |= input_ids == token_id
        per_frame = int(is_visual.sum(dim=1).min()) // key_frame_count
        if per_frame == 0:
            cause = "its chat template or its processor leaves the frames out of the prompt"
            raise ModelError(self._model.name, cause, "Choose another model.")
        positions = [row.nonzero()[: key_frame_count * per_frame, 0] for row in is_visual]
        return torch.stack(positions).view(len(input_ids), key_frame_count, per_frame)

    def _find_grid(
        self, tensors: Mapping[str, Any], events: Sequence[EventInputs], token_count: int
    ) -> tuple[int, int] | None:
        """Return the grid of a frame's tokens, or None if the frame was cropped or cut up."""
        if getattr(self._pixel_processor, "do_center_crop", False):
            return None
        height, width, _ = events[0].frames[0].shape  # which flattened patches keep the shape of
        for name, tensor in tensors.items():
            if name.endswith("grid_thw"):
                _, height, width = tensor[0].tolist()
            elif name.startswith("pixel_values") and tensor.ndim >= 4 and tensor.shape[-3] == 3:
                if math.prod(tensor.shape[:-3]) != sum(len(event.frames) for event in events):
                    return None
                height, width = tensor.shape[-2:]
        # Some models end each frame with a token that stands for a line break.
        aspect = width / height
        return patch_grid(token_count, aspect) or patch_grid(token_count - 1, aspect)


def patch_grid(token_count: int, aspect: float) -> tuple[int, int] | None:
    """Return the rows and columns that make `token_count` patches of a picture, if any do.

    `aspect` is the picture's width over its height. Patches are square.
    """
    errors = {
        (rows, token_count // rows): abs(math.log(token_count / rows**2 / aspect))
        for rows in range(1, token_count + 1)
        if token_count % rows == 0
    }
    close_grids = [grid for grid, error in errors.items() if error <= _MAX_ASPECT_ERROR]
    return min(close_grids, key=errors.__getitem__, default=None)


def _offsets_us(event: EventInputs) -> list[int]:
    """Return the frames' times from the event's start. A frame may have appeared before that."""
    return [max(0, time_us - event.span.start_us) for time_us in event.times_us]


def _video_metadata(event: EventInputs) -> VideoMetadata:
    height, width, _ = event.frames[0].shape
    return VideoMetadata(
        total_num_frames=max(1, to_ms(event.span.length_us)),
        fps=_TICKS_PER_SECOND,
        width=width,
        height=height,
        duration=event.span.length_us / SECOND_US,
        frames_indices=[to_ms(offset_us) for offset_us in _offsets_us(event)],
    )
