"""Score a model's captions of whole clips, and check that its uncertainty finds bad ones.

A word counts as unsupported if its first four letters begin no word of the clip's references.
Drafts are kept in OUT, so the same command resumes.

Usage: python benchmarks/captions.py FOLDER OUT [--splits val test] [--model NAME] [--base] [--show]
"""

import argparse
import pickle
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from dvcapp.core.annotation.events import current_events
from dvcapp.core.annotation.prompt_context import EMPTY_PROMPT_CONTEXT
from dvcapp.core.annotation.records import Draft, Run
from dvcapp.core.jobs import RuntimeConfig
from dvcapp.core.progress import NullReporter
from dvcapp.core.quality.uncertainty import (
    LOW_WORD_PROBABILITY,
    assess_uncertainty,
    content_word_probabilities,
)
from dvcapp.core.time import Span
from dvcapp.core.traces.trials import Trial
from dvcapp.engine.pipeline import CaptionPipeline
from dvcapp.engine.smolvlm.captioner import SmolVLMCaptioner
from dvcapp.engine.smolvlm.prefill import PrefilledBatch
from dvcapp.formats.clips import Clip, read_clips
from dvcapp.media.frames import FrameReader
from dvcapp.media.probe import probe
from dvcapp.scoring.clips import cider_per_clip, score_clips, tokenise_clip_caption
from dvcapp.system.files import atomic_write
from dvcapp.system.paths import DEFAULT_MODEL
from dvcapp.workflows.models import ModelSelection

BATCH_SIZE = 8
STEM_LENGTH = 4


def draft_clips(captioner: SmolVLMCaptioner, clips: Sequence[Clip], out: Path) -> list[Draft]:
    """Return a draft of each whole clip. Those that are already in `out` are not made again."""
    backbone = captioner.backbone
    settings = captioner.settings
    missing = [clip for clip in clips if not (out / clip.name).exists()]
    for start in range(0, len(missing), BATCH_SIZE):
        batch_clips = missing[start : start + BATCH_SIZE]
        inputs = []
        for clip in batch_clips:
            media = probe(clip.path)
            span = Span(0, clip.duration_us or media.duration_us)
            with FrameReader(media) as reader:
                inputs += backbone.extract_inputs(
                    reader, [span], settings, EMPTY_PROMPT_CONTEXT, NullReporter()
                )
        batch = PrefilledBatch(backbone, inputs, settings, NullReporter())
        drafts = captioner.generate(batch, Trial(spans=()))
        for clip, draft in zip(batch_clips, drafts, strict=True):
            with atomic_write(out / clip.name) as temporary_path:
                temporary_path.write_bytes(pickle.dumps(draft))
    return [pickle.loads((out / clip.name).read_bytes()) for clip in clips]


def report_scores(split: str, clips: Sequence[Clip], drafts: Sequence[Draft]) -> None:
    texts = {clip.name: draft.text for clip, draft in zip(clips, drafts, strict=True)}
    scores = score_clips(texts, {clip.name: clip.captions for clip in clips})
    print(
        f"{scores.clips} {split} clips: CIDEr {100 * scores.cider:.1f} "
        f"± {100 * scores.cider_error:.1f}, {scores.distinct:.0%} distinct, "
        f"{scores.words:.1f} words",
        flush=True,
    )


def queue_rank(draft: Draft) -> tuple[int, float]:
    """Return the place in the review queue of a video that has only this draft."""
    events = current_events([Run("", "", "", {}, True, (draft,))], ())
    return assess_uncertainty(events, draft.span.end_us, drafted=True).sort_key


def report_queue_order(clips: Sequence[Clip], drafts: Sequence[Draft]) -> None:
    """Compare the CIDEr of the first and the last fifth of the review queue."""
    scores = cider_per_clip([draft.text for draft in drafts], [clip.captions for clip in clips])
    order = sorted(range(len(clips)), key=lambda index: queue_rank(drafts[index]))
    fifth = len(clips) // 5
    first = 100 * fmean(scores[index] for index in order[:fifth])
    last = 100 * fmean(scores[index] for index in order[-fifth:])
    print(
        f"{len(clips)} clips: CIDEr {first:.1f} for the most uncertain fifth, "
        f"{last:.1f} for the least, ratio {first / last:.2f}"
    )
    draft_scores = sorted(draft.score for draft in drafts)
    print(f"The lowest fifth of scores is under {draft_scores[fifth]:.2f}")


def stems(text: str) -> set[str]:
    return {word[:STEM_LENGTH] for word in tokenise_clip_caption(text)}


def report_shading(clips: Sequence[Clip], drafts: Sequence[Draft]) -> None:
    """Compare how often shaded and unshaded content words are unsupported."""
    shaded: list[bool] = []
    unshaded: list[bool] = []
    for clip, draft in zip(clips, drafts, strict=True):
        reference_stems = stems(" ".join(clip.captions))
        for characters, probability in content_word_probabilities(draft):
            is_unsupported = not stems(draft.text[characters]) <= reference_stems
            if probability < LOW_WORD_PROBABILITY:
                shaded.append(is_unsupported)
            else:
                unshaded.append(is_unsupported)
    print(
        f"Shaded: {len(shaded) / len(clips):.1f} words a caption, of which {fmean(shaded):.0%} "
        f"are unsupported, against {fmean(unshaded):.0%} of the others"
    )


def report_alpha(drafts: Sequence[Draft]) -> None:
    for traces in zip(*(draft.trace.layers for draft in drafts), strict=True):
        mean_alpha = fmean(alpha for trace in traces for alpha in trace.alpha)
        print(f"Mean α of {traces[0].name}: {mean_alpha:.2f}")


def main(folder: Path, out: Path, splits: list[str], model: str, base: bool, show: bool) -> None:
    selection = ModelSelection.from_names([model], RuntimeConfig())
    captioner = CaptionPipeline(selection.captioner, selection.runtime, NullReporter()).captioner
    run_name = selection.sha256[:12]
    if base:  # untrained blocks add exactly nothing to the decoder's state
        captioner.adapter = captioner.backbone.new_adapter(captioner.settings).eval()
        run_name += "-base"
    all_clips = []
    all_drafts = []
    for split in splits:
        clips = read_clips(folder, split)
        drafts = draft_clips(captioner, clips, out / run_name)
        if show:
            for clip, draft in zip(clips, drafts, strict=True):
                print(f"{clip.name}\t{draft.text}")
        report_scores(split, clips, drafts)
        all_clips += clips
        all_drafts += drafts
    if len(splits) > 1:
        report_scores("+".join(splits), all_clips, all_drafts)
    if not base:
        report_alpha(all_drafts)
        report_queue_order(all_clips, all_drafts)
        report_shading(all_clips, all_drafts)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--splits", nargs="+", default=["val"])
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--base", action="store_true", help="leave out the trained blocks")
    parser.add_argument("--show", action="store_true", help="print every caption")
    main(**vars(parser.parse_args()))
