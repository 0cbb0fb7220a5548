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
from dvcapp.engine.smolvlm.backbone import SpanInputs
from dvcapp.engine.smolvlm.captioner import SmolVLMCaptioner
from dvcapp.engine.smolvlm.prefill import PrefilledBatch
from dvcapp.media.frames import FrameReader
from dvcapp.media.probe import probe
from dvcapp.scoring.clips import cider_per_clip
from dvcapp.system.paths import DEFAULT_MODEL
from dvcapp.workflows.models import ModelSelection

ALONE = "Alone"


def caption(
    captioner: SmolVLMCaptioner, inputs: Sequence[SpanInputs], context_text: str = ""
) -> list[str]:
    inputs = [replace(span_inputs, context_text=context_text) for span_inputs in inputs]
    batch = PrefilledBatch(captioner.backbone, inputs, captioner.settings, NullReporter())
    return [draft.text for draft in captioner.generate(batch, Trial(spans=()))]


def caption_with_each_context(
    captioner: SmolVLMCaptioner, video: Path, spans: Sequence[Span]
) -> dict[str, list[str]]:
    """Return the spans' captions for each kind of context, by its title."""
    media = probe(video)
    all_spans = [Span(0, media.duration_us), *spans]
    with FrameReader(media) as reader:
        whole_video, *events = captioner.backbone.extract_inputs(
            reader, all_spans, captioner.settings, EMPTY_PROMPT_CONTEXT, NullReporter()
        )
    summary, *alone = caption(captioner, [whole_video, *events])
    chained = alone[:1]
    for event in events[1:]:
        chained += caption(captioner, [event], f"Just before this: {chained[-1]} ")
    with_summary = caption(captioner, events, f"The whole video: {summary} ")
    return {ALONE: alone, "After the draft before": chained, "With the whole video's": with_summary}


def main(folder: Path, every: int, model: str) -> None:
    selection = ModelSelection.from_names([model], RuntimeConfig())
    captioner = CaptionPipeline(selection.captioner, selection.runtime, NullReporter()).captioner
    references = []
    captions_by_title = defaultdict(list)  # each value holds one list of captions per video
    annotations = sorted(json.loads((folder / "annotations.json").read_text()).items())
    for name, entry in annotations[::every]:
        spans = [Span(to_us(start), to_us(end)) for start, end in entry["timestamps"]]
        events = sorted(zip(spans, entry["sentences"], strict=True))
        references += [[sentence] for _, sentence in events]
        video = folder / "videos" / f"{name}.mp4"
        results = caption_with_each_context(captioner, video, [span for span, _ in events])
        for title, captions in results.items():
            captions_by_title[title].append(captions)

    scores = {}
    for title, videos in captions_by_title.items():
        captions = [text for video in videos for text in video]
        scores[title] = [100 * cider for cider in cider_per_clip(captions, references)]
    for title, videos in captions_by_title.items():
        gains = [score - alone for score, alone in zip(scores[title], scores[ALONE], strict=True)]
        repeats = fmean(first == second for video in videos for first, second in pairwise(video))
        print(
            f"{title}: CIDEr {fmean(scores[title]):.1f} ({fmean(gains):+.1f} "
            f"± {stdev(gains) / len(gains) ** 0.5:.1f}) on {len(gains)} events of {len(videos)} "
            f"videos; {repeats:.0%} repeat the one before"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--every", type=int, default=2, help="take one video in this many")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    main(**vars(parser.parse_args()))
