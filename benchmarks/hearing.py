"""Check that the default model learns to hear, and measure what speech adds to its prompt.

`sounds` lays each recording of ESC-10 over a random still of the sample video, so that only the
sound tells its class. The model learns from folds 1 to 3, and is scored on fold 4 with other
stills. `speech` drafts real clips with and without their transcripts. The same command resumes.

Usage: python benchmarks/hearing.py sounds OUT --clips DATA/esc10 [--model NAME]
       python benchmarks/hearing.py speech OUT --clips DATA/clips-with-sound [--model NAME]
"""

import argparse
import json
from pathlib import Path

import av
import numpy as np
from commands import dvcapp, write_labels

from dvcapp import api
from dvcapp.core.text import split_words
from dvcapp.media.frames import FrameReader, ImageArray
from dvcapp.media.probe import probe
from dvcapp.scoring.clips import cider_per_clip
from dvcapp.system.files import atomic_write
from dvcapp.system.paths import DEFAULT_MODEL, sample_video

SECONDS = 5
TEST_FOLD = 4
# Each class has a caption, and a word by which a draft names the sound.
SOUNDS = {
    "baby cry": ("A baby is crying.", "baby"),
    "chainsaw": ("A chainsaw is running.", "chainsaw"),
    "clock tick": ("A clock is ticking.", "clock"),
    "dog bark": ("A dog is barking.", "dog"),
    "fire crackling": ("A fire is crackling.", "fire"),
    "helicopter": ("A helicopter is flying.", "helicopter"),
    "person sneeze": ("A person is sneezing.", "sneezing"),
    "rain": ("The rain is falling.", "rain"),
    "rooster": ("A rooster is crowing.", "rooster"),
    "sea waves": ("The waves are breaking.", "waves"),
}


def write_clip(path: Path, image: ImageArray, recording: Path) -> None:
    with (
        av.open(str(recording)) as source,
        atomic_write(path) as scratch,
        av.open(str(scratch), "w", "matroska") as file,
    ):
        video = file.add_stream("ffv1", rate=1, width=320, height=180)
        audio = file.add_stream("flac", rate=48_000, layout="mono")
        for _ in range(SECONDS):
            file.mux(video.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
        for block in source.decode(audio=0):
            file.mux(audio.encode(block))
        file.mux([*video.encode(), *audio.encode()])


def draft_folder(videos: Path, project: Path, *options: object) -> dict[str, str]:
    dvcapp("analyze", videos, "-p", project, *options, cache=project.with_name("cache"))
    return {draft["video_id"]: draft["caption"] for draft in api.traces(project)}


def sounds(out: Path, model: str, folder: Path) -> None:
    entries = json.loads((folder / "labels.json").read_bytes())
    media = probe(sample_video())
    frames = np.random.default_rng(0).permutation(len(media.pts))[: len(entries)]
    labels = {"train": {}, "test": {}}
    word_of_clip = {}
    for (file_name, entry), frame in zip(entries.items(), frames, strict=True):
        split = "test" if entry["fold"] == TEST_FOLD else "train"
        path = (out / split / file_name).with_suffix(".mkv")
        if not path.exists():
            with FrameReader(media) as reader:
                image = reader.read_rgb(int(frame), (320, 180))
            write_clip(path, image, folder / "sounds" / file_name)
        caption, word_of_clip[path.stem] = SOUNDS[entry["label"]]
        labels[split][path.stem] = [(0, SECONDS, caption)]
    for split, events in labels.items():
        write_labels(out / f"{split}.json", events)

    tuned = out / "tuned.safetensors"
    if not tuned.exists():
        options = "--labels", out / "train.json", "--videos", out / "train", "--model", model
        print(*dvcapp("train", *options, "-o", tuned, cache=out / "cache").lines[:6], sep="\n")
    options = "--segments", out / "test.json", "--model", tuned
    texts = draft_folder(out / "test", out / "test.dvcproj", *options)
    correct = sum(
        {word for _, word in SOUNDS.values() if word in split_words(text)} == {word_of_clip[name]}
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
    parser.add_argument("--clips", type=Path, required=True)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    if arguments.check == "sounds":
        sounds(arguments.out, arguments.model, arguments.clips)
    else:
        speech(arguments.out, arguments.model, arguments.clips)
