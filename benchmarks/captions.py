"""Score a model's captions by the clips protocol, and how well its doubt tells the bad ones.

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
from dvcapp.engine.smolvlm.backbone import PrefilledBatch
from dvcapp.engine.smolvlm.captioner import SmolVLMCaptioner
from dvcapp.formats.clips import Clip, read_clips
from dvcapp.media.frames import FrameReader
from dvcapp.media.probe import probe
from dvcapp.scoring.clips import cider_per_clip, score_clips, tokenise_clip_caption
from dvcapp.system.files import atomic_write
from dvcapp.system.paths import DEFAULT_MODEL
from dvcapp.workflows.models import ModelSelection

BATCH = 8


def drafted(captioner: SmolVLMCaptioner, clips: Sequence[Clip], out: Path) -> list[Draft]:
    backbone, settings = captioner.backbone, captioner.settings
    missing = [clip for clip in clips if not (out / clip.name).exists()]
    for some in (missing[first : first + BATCH] for first in range(0, len(missing), BATCH)):
        scenes = []
        for clip in some:
            with FrameReader(media := probe(clip.path)) as reader:
                span = Span(0, clip.duration_us or media.duration_us)
                scenes += backbone.extract_inputs(
                    reader, [span], settings, EMPTY_PROMPT_CONTEXT, NullReporter()
                )
        drafts = captioner.generate(
            PrefilledBatch(backbone, scenes, settings.prompt, NullReporter()), Trial(())
        )
        for clip, draft in zip(some, drafts, strict=True):
            with atomic_write(out / clip.name) as scratch:
                scratch.write_bytes(pickle.dumps(draft))
    return [pickle.loads((out / clip.name).read_bytes()) for clip in clips]


def queue_rank(draft: Draft) -> tuple[int, float]:
    """As "Not reviewed, doubtful first" orders a video with this one draft."""
    events = current_events([Run("", "", "", {}, True, (draft,))], ())
    return assess_uncertainty(events, draft.span.end_us, drafted=True).sort_key


def report_doubt(clips: Sequence[Clip], drafts: Sequence[Draft]) -> None:
    scores = cider_per_clip([draft.text for draft in drafts], [clip.captions for clip in clips])
    order, fifth = sorted(range(len(clips)), key=lambda n: queue_rank(drafts[n])), len(clips) // 5
    most, least = (100 * fmean(scores[n] for n in ns) for ns in (order[:fifth], order[-fifth:]))
    print(f"{len(clips)} clips: most doubt {most:.1f}, least {least:.1f}, ratio {most / least:.2f}")
    print(f"The lowest fifth of scores is under {sorted(d.score for d in drafts)[fifth]:.2f}")
    judged = []
    for clip, draft in zip(clips, drafts, strict=True):
        said = {word[:4] for text in clip.captions for word in tokenise_clip_caption(text)}
        judged += [
            (
                chance < LOW_WORD_PROBABILITY,
                any(word[:4] not in said for word in tokenise_clip_caption(draft.text[place])),
            )
            for place, chance in content_word_probabilities(draft)
        ]
    marked, rest = ([wrong for low, wrong in judged if low == kind] for kind in (True, False))
    print(
        f"Shaded: {len(marked) / len(clips):.1f} words a caption, of which {fmean(marked):.0%} "
        f"are unsupported, against {fmean(rest):.0%} of the others"
    )


def main(folder: Path, out: Path, splits: list[str], model: str, base: bool, show: bool) -> None:
    chosen = ModelSelection.from_names([model], RuntimeConfig())
    captioner = CaptionPipeline(chosen.checkpoint, chosen.runtime, NullReporter()).captioner
    if base:  # untrained blocks add exactly nothing to the decoder's state
        captioner.adapter = captioner.backbone.new_adapter(captioner.settings).eval()
    all_clips, all_drafts = [], []
    for split in splits:
        clips = read_clips(folder, split)
        drafts = drafted(captioner, clips, out / (chosen.sha256[:12] + "-base" * base))
        texts = {clip.name: draft.text for clip, draft in zip(clips, drafts, strict=True)}
        for name in texts if show else ():
            print(f"{name}\t{texts[name]}")
        scores = score_clips(texts, {clip.name: clip.captions for clip in clips})
        print(
            f"{scores.clips} {split} clips: CIDEr {100 * scores.cider:.1f} "
            f"± {100 * scores.cider_error:.1f}, {scores.distinct:.0%} distinct, "
            f"{scores.words:.1f} words",
            flush=True,
        )
        all_clips, all_drafts = all_clips + clips, all_drafts + drafts
    if not base:
        for layers in zip(*(draft.trace.layers for draft in all_drafts), strict=True):
            print(
                f"Mean α of {layers[0].name}: {fmean(a for each in layers for a in each.alpha):.2f}"
            )
        report_doubt(all_clips, all_drafts)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--splits", nargs="+", default=["val"])
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--base", action="store_true", help="leave out the trained blocks")
    parser.add_argument("--show", action="store_true", help="print every caption")
    main(**vars(parser.parse_args()))
