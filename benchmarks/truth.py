"""Count what a model invents and misses in COCO pictures, shown still and as a slow pan.

An object is present if COCO outlines it or one of the picture's human captions names it. These
pictures are for validation only. Videos and drafts are kept in OUT, so the same command resumes.
With --float32, the frames are not encoded in int8, and the captions are compared with those of an
earlier run without it.

Usage: python benchmarks/truth.py FOLDER OUT [--model NAME] [--views still pan] [--show]
                                  [--float32]
       (FOLDER has captions.json beside images/NAME.jpg)
"""

import argparse
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
from captions import draft_clips
from coco_objects import PERSON, named_objects

from dvcapp.core.jobs import RuntimeConfig
from dvcapp.core.progress import NullReporter
from dvcapp.engine.nn import quantized
from dvcapp.engine.pipeline import CaptionPipeline
from dvcapp.formats.clips import Clip
from dvcapp.scoring.clips import score_clips
from dvcapp.system.files import atomic_write
from dvcapp.system.paths import DEFAULT_MODEL
from dvcapp.workflows.models import ModelSelection

SECONDS = 6  # the length of each video, which has one frame a second
# The share of the picture's width that a frame shows. The rest is what the view pans over.
VISIBLE_WIDTH = {"still": 1.0, "pan": 0.85}


@dataclass(frozen=True)
class Picture:
    """A COCO picture, with what people outlined in it and wrote about it."""

    path: Path
    outlined: frozenset[str]
    captions: tuple[str, ...]

    @property
    def described(self) -> set[str]:
        return set().union(*(named_objects(caption) for caption in self.captions))

    @property
    def present(self) -> set[str]:
        return self.described | self.outlined


def read_pictures(folder: Path) -> list[Picture]:
    entries = json.loads((folder / "captions.json").read_bytes())
    return [
        Picture(folder / "images" / name, frozenset(entry["objects"]), tuple(entry["captions"]))
        for name, entry in entries.items()
    ]


def as_clip(picture: Picture, view: str, out: Path) -> Clip:
    """Return a lossless video of the picture, which is written unless an earlier run left it."""
    name = f"{picture.path.stem}-{view}"
    clip = Clip(name, out / "videos" / f"{name}.mkv", None, picture.captions)
    if clip.path.exists():
        return clip
    image = cv2.imread(str(picture.path))
    height, full_width, _ = image.shape
    width = round(full_width * VISIBLE_WIDTH[view])
    with atomic_write(clip.path) as path, av.open(str(path), "w", format="matroska") as container:
        stream = container.add_stream("ffv1", rate=1, width=width, height=height, pix_fmt="bgr0")
        for second in range(SECONDS):
            left = (full_width - width) * second // (SECONDS - 1)
            frame = av.VideoFrame.from_ndarray(image[:, left : left + width].copy(), "bgr24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return clip


def share(outcomes: Sequence[bool]) -> str:
    return f"{sum(outcomes)} of {len(outcomes)} ({sum(outcomes) / len(outcomes):.1%})"


def report(title: str, pictures: Sequence[Picture], texts: Sequence[str]) -> None:
    invents_person = []
    invents_object = []
    names_person = []
    for picture, text in zip(pictures, texts, strict=True):
        named = named_objects(text)
        invents_object.append(not named <= picture.present)
        if PERSON not in picture.present:
            invents_person.append(PERSON in named)
        if PERSON in picture.described:
            names_person.append(PERSON in named)
    scores = score_clips(
        {picture.path.name: text for picture, text in zip(pictures, texts, strict=True)},
        {picture.path.name: picture.captions for picture in pictures},
    )
    print(
        f"{title}: invents a person in {share(invents_person)}, "
        f"any object in {share(invents_object)}; names a real person in {share(names_person)}; "
        f"CIDEr {100 * scores.cider:.1f} ± {100 * scores.cider_error:.1f}; "
        f"{scores.words:.1f} words",
        flush=True,
    )


def main(folder: Path, out: Path, model: str, views: list[str], show: bool, float32: bool) -> None:
    if float32:
        quantized._int8_works = lambda: False  # as on a processor that fails the self-test
    pictures = read_pictures(folder)
    selection = ModelSelection.from_names([model], RuntimeConfig())
    captioner = CaptionPipeline(selection.captioner, selection.runtime, NullReporter()).captioner
    for view in views:
        clips = [as_clip(picture, view, out) for picture in pictures]
        usual_folder = out / selection.sha256[:12]
        draft_folder = usual_folder / "float32" if float32 else usual_folder
        drafts = draft_clips(captioner, clips, draft_folder)
        if show:
            for picture, draft in zip(pictures, drafts, strict=True):
                invented = sorted(named_objects(draft.text) - picture.present)
                print(picture.path.name, draft.text, ", ".join(invented), sep="\t")
        report(view, pictures, [draft.text for draft in drafts])
        if float32 and all((usual_folder / clip.name).exists() for clip in clips):
            pairs = zip(drafts, draft_clips(captioner, clips, usual_folder), strict=True)
            print(f"They differ from int8's in {share([a.text != b.text for a, b in pairs])}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--views", nargs="+", choices=VISIBLE_WIDTH, default=list(VISIBLE_WIDTH))
    parser.add_argument("--show", action="store_true", help="print every caption")
    parser.add_argument("--float32", action="store_true", help="encode frames without int8")
    main(**vars(parser.parse_args()))
