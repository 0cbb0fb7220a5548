"""Measure whether an event's caption gains from being told about the rest of its video.

Human spans are captioned alone, after the draft before them, and with a draft of the whole video.

Usage: python benchmarks/context.py DATA/activitynet-videos [--every 2] [--model NAME]
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from statistics import fmean, stdev

from dvcapp.core.annotation.prompt_context import EMPTY_PROMPT_CONTEXT
from dvcapp.core.jobs import RuntimeConfig
from dvcapp.core.progress import NullReporter
from dvcapp.core.time import Span, to_us
from dvcapp.core.traces.trials import Trial
from dvcapp.engine.pipeline import CaptionPipeline
from dvcapp.engine.smolvlm.backbone import PrefilledBatch, SpanInputs
from dvcapp.media.frames import FrameReader
from dvcapp.media.probe import probe
from dvcapp.scoring.clips import cider_per_clip
from dvcapp.system.paths import DEFAULT_MODEL
from dvcapp.workflows.models import ModelSelection


def main(folder: Path, every: int, model: str) -> None:
    captioner = CaptionPipeline(
        ModelSelection.from_names([model], RuntimeConfig()).checkpoint,
        RuntimeConfig(),
        NullReporter(),
    ).captioner
    backbone, settings = captioner.backbone, captioner.settings

    def write(scenes: Sequence[SpanInputs], told: str = "") -> list[str]:
        batch = PrefilledBatch(
            backbone,
            [replace(s, context_text=told) for s in scenes],
            settings.prompt,
            NullReporter(),
        )
        return [draft.text for draft in captioner.write(batch, Trial(()))]

    references, found = [], defaultdict(list)
    videos = sorted(json.loads((folder / "annotations.json").read_text()).items())
    for name, entry in videos[::every]:
        media = probe(folder / "videos" / f"{name}.mp4")
        pairs = zip(entry["timestamps"], entry["sentences"], strict=True)
        events = sorted((Span(*map(to_us, times)), text) for times, text in pairs)
        spans = [Span(0, media.duration_us), *(span for span, _ in events)]
        with FrameReader(media) as reader:
            whole, *scenes = backbone.extract_inputs(
                reader, spans, settings, EMPTY_PROMPT_CONTEXT, NullReporter()
            )
        references += [[text] for _, text in events]
        summary, *alone = write([whole, *scenes])
        chain = alone[:1]
        for scene in scenes[1:]:
            chain += write([scene], f"Just before this: {chain[-1]} ")
        found["Alone"].append(alone)
        found["After the draft before"].append(chain)
        found["With the whole video's"].append(write(scenes, f"The whole video: {summary} "))
    scores = {
        title: [100 * each for each in cider_per_clip([t for v in texts for t in v], references)]
        for title, texts in found.items()
    }
    for title, texts in found.items():
        gains = [a - b for a, b in zip(scores[title], scores["Alone"], strict=True)]
        repeats = fmean(a == b for video in texts for a, b in pairwise(video))
        print(
            f"{title}: CIDEr {fmean(scores[title]):.1f} ({fmean(gains):+.1f} "
            f"± {stdev(gains) / len(gains) ** 0.5:.1f}) on {len(gains)} events of {len(texts)} "
            f"videos; {repeats:.0%} repeat the one before"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--every", type=int, default=2, help="take one video in this many")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    main(**vars(parser.parse_args()))
