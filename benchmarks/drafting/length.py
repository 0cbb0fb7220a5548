"""Time a model's proposals and captions for a video, and for one ten times as long.

The long one repeats the video in ten hues, so that no picture comes from the cache. Then the
vision encoder's rate is set beside one core's rate for one large matrix product. Without a
video, only that is measured.

Usage: python benchmarks/drafting/length.py [VIDEO] [--model accurate] [--no-longer]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from dvcapp.media.probe import probe
from dvcapp.system.memory import keep_freed_memory

sys.path.append(str(Path(__file__).parents[1]))
from commands import dvcapp

# Multiplications and additions: 576 patches through 12 layers of width 768, and their attention.
LINEAR_OPERATIONS = 12 * 2 * 576 * 12 * 768**2
ATTENTION_OPERATIONS = 12 * 2 * 576 * 2 * 576 * 768
FRAME_OPERATIONS = LINEAR_OPERATIONS + ATTENTION_OPERATIONS


def time_drafting(video: Path, model: str, scratch: Path) -> tuple[float, float]:
    options = "-p", scratch / f"{video.stem}.dvcproj", "--model", model
    result = dvcapp("analyze", video, *options, cache=scratch / video.stem)
    length_s = probe(video).duration_us / 1e6
    print(
        f"{length_s:.0f} s of video, {len(result.lines)} events: {result.seconds:.1f} s, or "
        f"{result.seconds / length_s:.2f} of its length, and {result.peak_mb:,.0f} MB",
        flush=True,
    )
    return result.seconds, result.peak_mb


def report_encoder_rates() -> None:
    import torch  # late, since a child's peak memory starts from its parent's

    from dvcapp.core.progress import NullReporter
    from dvcapp.engine.checkpoint import AdapterConfig
    from dvcapp.engine.nn import quantized
    from dvcapp.engine.nn.vision_encoders import SiglipEncoder
    from dvcapp.engine.pretrained import find_and_verify_model

    torch.set_num_threads(1)  # so that CPU time is a fair measure, even on a busy machine
    keep_freed_memory()  # as the model process does
    model = find_and_verify_model(AdapterConfig.base, None, NullReporter())
    with model.open_weights(torch.device("cpu")) as (load_weight, config):
        float_encoder = SiglipEncoder(load_weight, config, int8=False)
        int8_encoder = SiglipEncoder(load_weight, config, int8=True)
    pixels = torch.rand(1, 3, 384, 384)
    square = torch.randn(2048, 2048)
    levels = torch.randint(255, square.shape, dtype=torch.uint8)
    packed = quantized.Int8LinearAfterGelu(square, square[0])
    workloads: dict[str, tuple[int, Callable[[], object]]] = {
        "Matrix product, float32": (2 * 2048**3, lambda: quantized.fast_linear(square, square)),
        "Matrix product, int8": (
            2 * 2048**3,
            lambda: packed._quantized_linear(levels, scale=1.0, zero_point=0),
        ),
        "Vision encoder, float32": (FRAME_OPERATIONS, lambda: float_encoder(pixels)),
        "Vision encoder, int8": (FRAME_OPERATIONS, lambda: int8_encoder(pixels)),
    }
    times: dict[str, list[float]] = {title: [] for title in workloads}
    for _ in range(7):
        for title, (_, workload) in workloads.items():
            started = time.thread_time()
            workload()
            times[title].append(time.thread_time() - started)
    rates = {}
    for title, (operations, _) in workloads.items():
        seconds = median(times[title])
        rates[title] = operations / seconds
        print(f"{title}: {seconds:.2f} s, {rates[title] / 1e9:.0f} billion operations a second")
    for precision in ("float32", "int8"):
        ratio = rates[f"Vision encoder, {precision}"] / rates[f"Matrix product, {precision}"]
        print(f"In {precision}, the encoder reaches {ratio:.2f} of the matrix rate")

    int8_rate = rates["Matrix product, int8"]
    attention_s = ATTENTION_OPERATIONS / rates["Matrix product, float32"]
    best_rate = FRAME_OPERATIONS / (LINEAR_OPERATIONS / int8_rate + attention_s)
    print(f"With attention in float32, it could reach at most {best_rate / int8_rate:.2f} in int8")


def report_drafting(video: Path, model: str, longer: bool, scratch: Path) -> None:
    short_s, short_mb = time_drafting(video, model, scratch)
    if longer:
        hues = f"hue=h=36*floor(t/{probe(video).duration_us / 1e6})"
        inputs = ["ffmpeg", "-nostdin", "-v", "error", "-stream_loop", "9", "-i", video]
        subprocess.run(
            [*inputs, "-vf", hues, "-preset", "veryfast", scratch / "long.mp4"], check=True
        )
        long_s, long_mb = time_drafting(scratch / "long.mp4", model, scratch)
        print(f"{long_s / short_s:.1f}× the time, {long_mb / short_mb:.2f}× the memory")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path, nargs="?")
    parser.add_argument("--model", default="accurate")
    parser.add_argument("--longer", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()
    if options.video is not None:
        with tempfile.TemporaryDirectory() as temporary:
            report_drafting(**vars(options), scratch=Path(temporary))
    report_encoder_rates()
