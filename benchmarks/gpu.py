"""Time drafting on a GPU, beside transformers' own processor and `generate`.

Both sides are loaded and warmed up first. They caption the same events from the same frames, with
the same type of weights and the same number of beams, and decoding the frames counts for both.
Each event gets the prompt that dvcapp chooses for it, and only dvcapp's time includes the choice.
dvcapp starts each round with an empty cache, and also proposes events, which is timed apart.

With --random-weights nothing is downloaded. The networks have their real sizes, every caption is
nonsense of a usual length, and only the times mean anything.

Usage: python benchmarks/gpu.py [--device cuda] [--model fast] [--seconds 60] [--random-weights]
"""

import argparse
import itertools
import os
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median

import av
import numpy as np
import torch
import transformers

from dvcapp.captioners.registry import checkpoint_ref
from dvcapp.core.annotation.prompt_context import EMPTY_PROMPT_CONTEXT
from dvcapp.core.annotation.records import Draft
from dvcapp.core.jobs import AnalyzeJob, RuntimeConfig
from dvcapp.core.progress import NullReporter
from dvcapp.core.time import Span, to_us
from dvcapp.engine.checkpoint import AdapterConfig, load_checkpoint, save_checkpoint
from dvcapp.engine.devices import choose_device, describe_device
from dvcapp.engine.nn.quantized import weight_dtype
from dvcapp.engine.pipeline import CaptionPipeline
from dvcapp.engine.pretrained import find_model
from dvcapp.engine.smolvlm.captioner import SmolVLMCaptioner
from dvcapp.engine.smolvlm.prefill import with_chosen_prompt
from dvcapp.media.frames import FrameReader
from dvcapp.media.probe import MediaInfo, probe
from dvcapp.system import paths

FRAME_RATE = 24
EVENT_S = 6
RANDOM_CAPTION_TOKENS = 12
PIXELS_PER_TOKEN = 64  # along each side: 4 patches of 16 pixels


class StockCaptioner:
    """SmolVLM2 as transformers runs it, on frames of the size that dvcapp uses."""

    def __init__(
        self, folder: Path, settings: AdapterConfig, device: torch.device, *, full_length: bool
    ) -> None:
        self._settings = settings
        size = {"longest_edge": settings.side}
        tokenizer = transformers.PreTrainedTokenizerFast(
            tokenizer_file=str(folder / "tokenizer.json"),
            pad_token="<|im_end|>",
            padding_side="left",
        )
        self._processor = transformers.SmolVLMProcessor(
            image_processor=transformers.SmolVLMImageProcessor(
                do_image_splitting=False, size=size, max_image_size=size
            ),
            tokenizer=tokenizer,
            video_processor=transformers.SmolVLMVideoProcessor(),
            image_seq_len=(settings.side // PIXELS_PER_TOKEN) ** 2,
        )
        self._model = transformers.AutoModelForImageTextToText.from_pretrained(
            folder, dtype=weight_dtype(device)
        ).to(device)
        self._options = {
            "do_sample": False,
            "use_cache": True,
            "num_beams": settings.beams,
            "max_new_tokens": settings.max_tokens,
            "min_new_tokens": settings.max_tokens if full_length else 0,
            # Like dvcapp, it stops at the end of the first sentence.
            "eos_token_id": tokenizer.convert_tokens_to_ids([".", "<end_of_utterance>"]),
            "pad_token_id": tokenizer.pad_token_id,
        }

    def caption(
        self, media: MediaInfo, drafts: Sequence[Draft], prompts: Sequence[str], batch_size: int
    ) -> list[int]:
        """Caption the key frames of dvcapp's drafts, and return each caption's count of tokens."""
        size = (self._settings.side, self._settings.side)
        token_counts = []
        with FrameReader(media) as reader:
            for first in range(0, len(drafts), batch_size):
                images = [
                    [reader.read_rgb(media.frame_index_at(t), size) for t in d.trace.key_frames_us]
                    for d in drafts[first : first + batch_size]
                ]
                texts = [
                    f"<|im_start|>User:{'<image>' * len(frames)}{prompt}"
                    "<end_of_utterance>\nAssistant:"
                    for frames, prompt in zip(images, prompts[first:], strict=False)
                ]
                inputs = self._processor(
                    text=texts, images=images, padding=True, return_tensors="pt"
                ).to(self._model.device, self._model.dtype)
                output_ids = self._model.generate(**inputs, **self._options)
                new_ids = output_ids[:, inputs["input_ids"].shape[1] :]
                token_counts += (new_ids != self._options["pad_token_id"]).sum(dim=1).tolist()
        return token_counts


def chosen_prompts(
    captioner: SmolVLMCaptioner, media: MediaInfo, spans: Sequence[Span]
) -> list[str]:
    """Return the prompt that dvcapp gives each span, which depends on whether it sees a person."""
    backbone, settings = captioner.backbone, captioner.settings
    with FrameReader(media) as reader:
        inputs = backbone.extract_inputs(
            reader, spans, settings, EMPTY_PROMPT_CONTEXT, NullReporter()
        )
    return [
        with_chosen_prompt(backbone, each, settings).prompt or settings.prompt for each in inputs
    ]


def write_video(path: Path, seconds: int) -> Path:
    """Repeat the sample as H.264. Each repeat is shifted, so that no frame is found in a cache."""

    def frames() -> object:
        for repeat in itertools.count():
            with av.open(str(paths.sample_video())) as sample:
                for frame in sample.decode(video=0):
                    yield np.roll(frame.to_ndarray(format="rgb24"), 16 * repeat, axis=1)

    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=FRAME_RATE, options={"preset": "veryfast"})
        stream.width, stream.height = probe(paths.sample_video()).size
        for pixels in itertools.islice(frames(), seconds * FRAME_RATE):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode())
    return path


def write_random_models(checkpoint: Path, folder: Path) -> Path:
    """Write random pretrained models, and return a checkpoint for captions of a usual length."""
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    import random_models

    loaded = load_checkpoint(checkpoint)
    base = loaded.settings.base
    random_models.write_smolvlm(folder / base, random_models.REAL_SIZES[base])
    random_models.write_dinov2(folder / "dinov2-small")
    settings = replace(loaded.settings, max_tokens=RANDOM_CAPTION_TOKENS)
    save_checkpoint(replace(loaded, settings=settings), folder / checkpoint.name)
    return folder / checkpoint.name


def timed(function: Callable[..., object], *arguments: object) -> tuple[float, object]:
    """Every timed function ends by copying its result to the CPU, which waits for the GPU."""
    started = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - started, result


def main(
    device_name: str, model: str, seconds: int, rounds: int, random_weights: bool, scratch: Path
) -> None:
    device = choose_device(device_name)
    checkpoint = paths.checkpoint_path(model)
    runtime = RuntimeConfig(device_name)
    if random_weights:
        runtime = replace(runtime, pretrained_dir=scratch / "models")
        checkpoint = write_random_models(checkpoint, runtime.pretrained_dir)
    os.environ["DVCAPP_CACHE"] = str(scratch / "cache")
    media = probe(write_video(scratch / "video.mp4", seconds))
    spans = [
        Span(to_us(start), to_us(min(start + EVENT_S, seconds)))
        for start in range(0, seconds, EVENT_S)
    ]
    reporter = NullReporter()
    job = AnalyzeJob(media.path, checkpoint_ref(checkpoint), runtime)
    pipeline = CaptionPipeline(job.model, runtime, reporter)
    settings = pipeline.captioner.settings
    folder = find_model(settings.base, runtime.pretrained_dir, reporter).folder
    stock = StockCaptioner(folder, settings, device, full_length=random_weights)

    prompts = chosen_prompts(pipeline.captioner, media, spans)

    times = {"propose": [], "caption": [], "stock": [], "batched": []}
    for index in range(1 + rounds):  # the first round only warms up
        os.environ["DVCAPP_CACHE"] = str(scratch / f"cache-{index}")
        results = {"propose": timed(pipeline.propose, media, job, reporter)}
        results["caption"] = timed(lambda: list(pipeline.caption(media, spans, reporter)))
        drafts = results["caption"][1]
        results["stock"] = timed(stock.caption, media, drafts, prompts, 1)
        results["batched"] = timed(stock.caption, media, drafts, prompts, len(drafts))
        for name, (elapsed, _) in results.items():
            times[name].append(elapsed)
    propose_s, caption_s, stock_s, batched_s = (median(each[1:]) for each in times.values())

    weights = "RANDOM weights of the real sizes" if random_weights else "trained weights"
    width, height = media.size
    print(f"{model} with {weights}, on {describe_device(device)}, torch {torch.__version__}")
    print(f"{seconds} s of {width}×{height} video, {len(spans)} events, median of {rounds} rounds")
    total_s = propose_s + caption_s
    print(f"dvcapp: {propose_s:.2f} s to propose and {caption_s:.2f} s to caption")
    print(f"dvcapp, for each minute of video: {60 * total_s / seconds:.2f} s")
    print(f"Stock, one event at a time: {stock_s:.2f} s, {stock_s / caption_s:.2f}× as long")
    print(f"Stock, all in one batch: {batched_s:.2f} s, {batched_s / caption_s:.2f}× as long")
    if random_weights:
        print(f"Both decode {RANDOM_CAPTION_TOKENS} tokens for each caption")
    else:
        ours = fmean(len(draft.trace.tokens) for draft in drafts)
        print(f"Tokens in a caption: {ours:.1f}, and stock {fmean(results['stock'][1]):.1f}")
    if device.type == "cuda":
        print(f"Peak GPU memory of both: {torch.cuda.max_memory_reserved(device) / 1e9:.1f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", dest="device_name", default="cuda")
    parser.add_argument("--model", choices=paths.BUILT_IN_MODELS, default=paths.DEFAULT_MODEL)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--random-weights", action="store_true")
    with tempfile.TemporaryDirectory() as temporary:
        main(**vars(parser.parse_args()), scratch=Path(temporary))
