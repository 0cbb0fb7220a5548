"""Measure how often a model picks MSR-VTT's category when that is given as a choice field.

The field has no prompt, and its choices are the categories of the training clips. The clips go
through the same pipeline as the window's "Draft the empty fields".

Usage: python benchmarks/fields/categories.py FOLDER [--split val] [--model NAME] [--show]
"""

import argparse
import json
from collections import Counter
from pathlib import Path

from dvcapp.core.annotation.field_prompts import FieldRequest
from dvcapp.core.annotation.fields import Choice, Field, FieldType
from dvcapp.core.annotation.records import DEFAULT_TRACK
from dvcapp.core.jobs import FieldsJob, RuntimeConfig
from dvcapp.core.progress import NullReporter
from dvcapp.core.time import Span
from dvcapp.engine.pipeline import CaptionPipeline
from dvcapp.formats.clips import read_clips
from dvcapp.media.probe import probe
from dvcapp.system.paths import DEFAULT_MODEL
from dvcapp.workflows.models import ModelSelection


def main(folder: Path, split: str, model: str, show: bool) -> None:
    entries = json.loads((folder / "captions.json").read_text(encoding="utf-8"))
    names = sorted({entry["category"] for entry in entries.values() if entry["split"] == "train"})
    field = Field("category", FieldType.CHOICE, tuple(map(Choice, names)))
    selection = ModelSelection.from_names([model], RuntimeConfig())
    pipeline = CaptionPipeline(selection.captioner, selection.runtime, NullReporter())

    clips = read_clips(folder, split)
    right_count = 0
    for clip in clips:
        media = probe(clip.path)
        span = Span(0, clip.duration_us or media.duration_us)
        requests = (FieldRequest(span, DEFAULT_TRACK, (field,)),)
        job = FieldsJob(clip.path, selection.captioner, selection.runtime, requests)
        drafts = list(pipeline.draft_fields(media, job, NullReporter()))
        picked = drafts[0].fields[field.name] if drafts else None
        right_count += picked == entries[clip.name]["category"]
        if show:
            print(f"{clip.name}\t{entries[clip.name]['category']}\t{picked}", flush=True)

    [(commonest, count)] = Counter(entries[clip.name]["category"] for clip in clips).most_common(1)
    print(
        f"{len(clips)} {split} clips, {len(names)} choices: {right_count} right, against {count} "
        f'for always naming "{commonest}", ratio {right_count / count:.2f}'
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--split", default="val")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--show", action="store_true", help="print every clip's result")
    main(**vars(parser.parse_args()))
