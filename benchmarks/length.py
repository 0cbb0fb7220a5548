"""Time `fast`'s proposals and captions for a video, and for one ten times as long.

The long one repeats the video in ten hues, so that no picture comes from the cache. Then the
vision tower's rate is set beside this processor's rate for one large matrix product.

Usage: python benchmarks/length.py VIDEO [--no-longer]
"""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from commands import dvcapp

from dvcapp.media.probe import probe

# Multiplications and additions: 576 patches through 12 layers of width 768, and their attention.
FRAME_OPERATIONS = 12 * 2 * 576 * (12 * 768**2 + 2 * 576 * 768)


def drafted(video: Path, scratch: Path) -> tuple[float, float]:
    options = "-p", scratch / f"{video.stem}.dvcproj", "--model", "fast"
    ran = dvcapp("analyze", video, *options, cache=scratch / video.stem)
    length_s = probe(video).duration_us / 1e6
    print(
        f"{length_s:.0f} s of video, {len(ran.lines)} events: {ran.seconds:.1f} s, or "
        f"{ran.seconds / length_s:.2f} of its length, and {ran.peak_mb:,.0f} MB",
        flush=True,
    )
    return ran.seconds, ran.peak_mb


def tower_rates() -> None:
    import torch  # late, since a child's peak memory starts from its parent's

    from dvcapp.core.progress import NullReporter
    from dvcapp.engine.checkpoint import AdapterConfig
    from dvcapp.engine.nn import quantized
    from dvcapp.engine.nn.vision_encoders import SiglipEncoder
    from dvcapp.engine.pretrained import find_and_verify_model

    with find_and_verify_model(AdapterConfig.base, None, NullReporter()).open_weights(
        torch.device("cpu")
    ) as parts:
        exact, quick = (SiglipEncoder(*parts, int8=int8) for int8 in (False, True))
    pixels, square = torch.rand(1, 3, 384, 384), torch.randn(2048, 2048)
    levels = torch.randint(255, square.shape, dtype=torch.uint8)
    packed = quantized.Int8LinearAfterGelu(square, square[0])
    works: dict[str, tuple[int, Callable[[], object]]] = {
        "Matrix product, float32": (2 * 2048**3, lambda: quantized.fast_linear(square, square)),
        "Matrix product, int8": (
            2 * 2048**3,
            lambda: packed._quantized_linear(levels, scale=1.0, zero_point=0),
        ),
        "Vision tower, float32": (FRAME_OPERATIONS, lambda: exact(pixels)),
        "Vision tower, int8": (FRAME_OPERATIONS, lambda: quick(pixels)),
    }
    times: dict[str, list[float]] = {title: [] for title in works}
    for _ in range(7):
        for title, (_, work) in works.items():
            began = time.perf_counter()
            work()
            times[title].append(time.perf_counter() - began)
    for title, (operations, _) in works.items():
        seconds = median(times[title])
        rate = operations / seconds / 1e9
        print(f"{title}: {seconds:.2f} s, {rate:.0f} billion operations a second")


def main(video: Path, longer: bool, scratch: Path) -> None:
    short = drafted(video, scratch)
    if longer:
        hues = f"hue=h=36*floor(t/{probe(video).duration_us / 1e6})"
        inputs = ["ffmpeg", "-nostdin", "-v", "error", "-stream_loop", "9", "-i", video]
        subprocess.run(
            [*inputs, "-vf", hues, "-preset", "veryfast", scratch / "long.mp4"], check=True
        )
        long = drafted(scratch / "long.mp4", scratch)
        print(f"{long[0] / short[0]:.1f}× the time, {long[1] / short[1]:.2f}× the memory")
    tower_rates()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    parser.add_argument("--longer", action=argparse.BooleanOptionalAction, default=True)
    with tempfile.TemporaryDirectory() as temporary:
        main(**vars(parser.parse_args()), scratch=Path(temporary))
