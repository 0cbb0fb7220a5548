"""Check that the default model learns to hear, and measure what speech adds to its prompt.

`sounds` makes clips that differ only in their sound: each still of the sample video comes with
every kind. The model learns from some, and is scored on other stills with sounds drawn
afresh. `speech` drafts real clips with and without their transcripts. The same command resumes.

Usage: python benchmarks/hearing.py sounds OUT [--model NAME]
       python benchmarks/hearing.py speech OUT --clips DATA/clips-with-sound [--model NAME]
"""

import argparse
import json
from pathlib import Path

import av
import numpy as np
from commands import dvcapp, write_labels

from dvcapp import api
from dvcapp.media.frames import FrameReader, ImageArray
from dvcapp.media.probe import probe
from dvcapp.scoring.clips import cider_per_clip
from dvcapp.system.files import atomic_write
from dvcapp.system.paths import DEFAULT_MODEL, sample_video

SECONDS = 3
RATE_HZ = 16_000
# Each makes one kind of sound at the times `t`, in seconds, with some of it drawn at random.
SOUNDS = {
    "hum": lambda t, rng: np.sin(2 * np.pi * rng.uniform(110, 180) * t),
    "whistle": lambda t, rng: np.sin(2 * np.pi * rng.uniform(1800, 2600) * t),
    "hiss": lambda t, rng: rng.uniform(-1, 1, len(t)),
    "siren": lambda t, rng: np.sin(
        2 * np.pi * rng.uniform(700, 1000) * t + 200 * np.sin(rng.uniform(5, 9) * t)
    ),
    "knock": lambda t, rng: rng.uniform(-1, 1, len(t)) * np.exp(-60 * (t % rng.uniform(0.3, 0.6))),
}
STILLS = {"train": 16, "test": 8}


def write_clip(path: Path, image: ImageArray, sound: np.ndarray) -> None:
    with atomic_write(path) as scratch, av.open(str(scratch), "w", "matroska") as file:
        video = file.add_stream("ffv1", rate=1, width=320, height=180)
        audio = file.add_stream("flac", rate=RATE_HZ, layout="mono")
        for _ in range(SECONDS):
            file.mux(video.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
        block = av.AudioFrame.from_ndarray(sound[None].astype(np.float32), "flt", "mono")
        block.sample_rate = RATE_HZ
        block.pts = 0
        file.mux([*video.encode(), *audio.encode(block), *audio.encode()])


def draft_folder(videos: Path, project: Path, *options: object) -> dict[str, str]:
    dvcapp("analyze", videos, "-p", project, *options, cache=project.with_name("cache"))
    return {draft["video_id"]: draft["caption"] for draft in api.traces(project)}


def sounds(out: Path, model: str) -> None:
    rng = np.random.default_rng(0)
    media = probe(sample_video())
    frames = iter(rng.permutation(len(media.pts)))
    times = np.arange(SECONDS * RATE_HZ) / RATE_HZ
    for split, count in STILLS.items():
        labels = {}
        for n in range(count):
            with FrameReader(media) as reader:
                image = reader.read_rgb(int(next(frames)), (320, 180))
            for kind, synthesise in SOUNDS.items():
                sound = rng.uniform(0.1, 0.5) * synthesise(times, rng)
                sound += rng.normal(0, 0.003, len(times))
                path = out / split / f"{split}-{n}-{kind}.mkv"
                if not path.exists():
                    write_clip(path, image, sound)
                labels[path.stem] = [(0, SECONDS, f"A {kind} is heard in a cartoon.")]
        write_labels(out / f"{split}.json", labels)
    tuned = out / "tuned.safetensors"
    if not tuned.exists():
        options = "--labels", out / "train.json", "--videos", out / "train", "--model", model
        print(*dvcapp("train", *options, "-o", tuned, cache=out / "cache").lines[:6], sep="\n")
    options = "--segments", out / "test.json", "--model", tuned
    texts = draft_folder(out / "test", out / "test.dvcproj", *options)
    correct = sum(
        [kind for kind in SOUNDS if kind in text] == [name.rpartition("-")[2]]
        for name, text in texts.items()
    )
    print(f"The sound is named in {correct} of {len(texts)} clips; chance is one in {len(SOUNDS)}")


def speech(out: Path, model: str, folder: Path) -> None:
    clips = json.loads((folder / "captions.json").read_text())
    spans = {name: [(0, clip["duration"], "")] for name, clip in clips.items()}
    options = "--segments", write_labels(out / "spans.json", spans), "--model", model
    references = [clip["captions"] for clip in clips.values()]
    captions_by_run = []
    scores = []
    for size in ("off", "tiny"):
        texts = draft_folder(folder, out / f"{size}.dvcproj", *options, "--speech", size)
        captions_by_run.append([texts[name] for name in clips])
        scores.append(100 * np.array(cider_per_clip(captions_by_run[-1], references)))
    for name, *both in zip(clips, *captions_by_run, strict=True):
        print(name, *both, sep="\t")
    gains = scores[1] - scores[0]
    print(
        f"CIDEr {scores[0].mean():.1f} without speech and {scores[1].mean():.1f} with it: "
        f"{gains.mean():+.1f} ± {gains.std() / np.sqrt(len(gains)):.1f} over {len(gains)} clips"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=["sounds", "speech"])
    parser.add_argument("out", type=Path)
    parser.add_argument("--clips", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    if arguments.check == "sounds":
        sounds(arguments.out, arguments.model)
    else:
        speech(arguments.out, arguments.model, arguments.clips)
