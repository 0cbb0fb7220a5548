"""Time `fast` beside transformers' own pipeline and llama.cpp, on clips with captions.

Each side is a new process with the models downloaded and nothing else cached. The baselines are
handed the very frames that `fast` saw, so only dvcapp's time includes decoding the videos.

Usage: python benchmarks/drafting/baselines.py DATA/clips-with-sound [--gguf FOLDER] [--rounds 3]
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import fmean, median

import cv2
import psutil
from llama_server import caption_with_llama_cpp

from dvcapp.media.frames import FrameReader
from dvcapp.media.probe import probe
from dvcapp.scoring.clips import score_clips
from dvcapp.store.project import Project

sys.path.append(str(Path(__file__).parents[1]))
from commands import dvcapp, write_labels

QUESTION = "Describe what happens in this video in one short sentence."
MAX_TOKENS = 26

# Returns, for each clip, its caption under "text" and the length of its prompt under "tokens".
Baseline = Callable[[], list[dict]]


def caption_with_transformers(clips: list[Path] | list[list[Path]]) -> list[dict]:
    """Run stock.py on videos, or on the images of each."""
    request = json.dumps([clips, QUESTION, MAX_TOKENS], default=str)
    command = [sys.executable, Path(__file__).with_name("stock.py")]
    process = subprocess.run(command, input=request, stdout=subprocess.PIPE, text=True, check=True)
    return [json.loads(line) for line in process.stdout.splitlines()]


def write_key_frames(project: Path, names: list[str], scratch: Path) -> list[list[Path]]:
    """Write out the very images that dvcapp's captioner saw."""
    clips = []
    with Project(project) as opened:
        for video in map(opened.require_video, names):
            [draft] = opened.runs.for_video(video.id)[0].drafts
            paths = {t: scratch / f"{video.name}-{t}.bmp" for t in draft.trace.key_frames_us}
            media = probe(video.path)
            with FrameReader(media) as reader:
                for time_us, path in paths.items():
                    image = reader.read_rgb(media.frame_index_at(time_us), (384, 384))
                    cv2.imwrite(str(path), image[..., ::-1])
            clips.append(list(paths.values()))
    return clips


def choose_baselines(
    options: argparse.Namespace, videos: list[Path], key_frames: list[list[Path]]
) -> dict[str, Baseline]:
    if options.defaults:
        return {"transformers, its defaults": partial(caption_with_transformers, videos)}
    baselines = {"transformers, the same frames": partial(caption_with_transformers, key_frames)}
    if options.gguf is not None:
        baselines["llama.cpp, the same frames"] = partial(
            caption_with_llama_cpp,
            key_frames,
            QUESTION,
            MAX_TOKENS,
            folder=options.gguf,
            threads=psutil.cpu_count(logical=False),
        )
    return baselines


def main(options: argparse.Namespace, scratch: Path) -> None:
    clips = json.loads((options.folder / "captions.json").read_text())
    names = list(clips)[: options.clips]
    videos = [options.folder / f"{name}.mp4" for name in names]
    spans = {name: [(0, clips[name]["duration"], "")] for name in names}
    segments = write_labels(scratch / "spans.json", spans)
    arguments = *videos, "--segments", segments, "--model", "fast"

    seconds: dict[str, list[float]] = defaultdict(list)
    captions: dict[str, dict[str, str]] = {}
    for index in range(options.rounds):
        project = scratch / f"{index}.dvcproj"
        result = dvcapp("analyze", *arguments, "-p", project, cache=scratch / f"cache-{index}")
        seconds["fast"].append(result.seconds)
        captions["fast"] = {name: text for name, _, text in result.captions}
        key_frames = write_key_frames(project, names, scratch)
        frame_count = fmean(map(len, key_frames))
        print(f"fast: {result.seconds:.1f} s, {frame_count:.1f} frames a clip", flush=True)

        if options.workers:
            title = f"fast, with {options.workers} workers"
            pool_options = "-p", scratch / f"pool-{index}.dvcproj", "--workers", options.workers
            result = dvcapp("analyze", *arguments, *pool_options, cache=scratch / f"pool-{index}")
            seconds[title].append(result.seconds)
            captions[title] = {name: text for name, _, text in result.captions}
            same_count = len(captions[title].items() & captions["fast"].items())
            print(f"{title}: {result.seconds:.1f} s, {same_count} captions the same", flush=True)

        for title, baseline in choose_baselines(options, videos, key_frames).items():
            started = time.perf_counter()
            outputs = baseline()
            seconds[title].append(time.perf_counter() - started)
            captions[title] = dict(zip(names, (each["text"] for each in outputs), strict=True))
            token_count = fmean(each["tokens"] for each in outputs)
            print(f"{title}: {seconds[title][-1]:.1f} s, {token_count:.0f} tokens a prompt")

    print(f"\nMedians, for {len(names)} clips")
    references = {name: clips[name]["captions"] for name in names}
    for title, times in seconds.items():
        ratio = median(times) / median(seconds["fast"])
        word_count = fmean(len(text.split()) for text in captions[title].values())
        cider = 100 * score_clips(captions[title], references).cider
        print(
            f"{title}: {median(times):.1f} s, {ratio:.2f}× as long as fast; "
            f"{word_count:.1f} words a caption; CIDEr {cider:.1f}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--clips", type=int, help="take only this many clips")
    parser.add_argument("--workers", type=int, help="also time fast with this many workers")
    parser.add_argument(
        "--gguf", type=Path, help="also time llama-server, on write_gguf.py's files"
    )
    parser.add_argument(
        "--defaults", action="store_true", help="time only transformers, on the frames it chooses"
    )
    with tempfile.TemporaryDirectory() as temporary:
        main(parser.parse_args(), scratch=Path(temporary))
