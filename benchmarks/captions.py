"""Score a model's captions by the clips protocol, beside its base model.

Usage: python benchmarks/captions.py FOLDER [--split val] [--model NAME_OR_PATH] [--show]
"""

import argparse
from pathlib import Path
from statistics import fmean

from dvcapp.catalogue import DEFAULT_MODEL, checkpoint_path
from dvcapp.core.messages import Machine
from dvcapp.core.protocols import Silent
from dvcapp.core.time import Span
from dvcapp.engine.analysis import Analyzer
from dvcapp.formats.clips import read_clips
from dvcapp.media.probe import probe
from dvcapp.scoring.clips import score_clips


def main(folder: Path, split: str, model: str, show: bool) -> None:
    clips = read_clips(folder, split)
    analyzer = Analyzer(checkpoint_path(model), Machine(), Silent())
    for title in (model, "base model"):
        if title != model:  # untrained blocks add exactly nothing to the decoder's state
            analyzer.captioner.adapter = analyzer.captioner.backbone.new_adapter().eval()
        drafts = {}
        for clip in clips:
            media = probe(clip.path)
            span = Span(0, clip.duration_us or media.duration_us)
            [drafts[clip.name]] = analyzer.drafts(media, [span], Silent())
            if show:
                print(f"{clip.name}\t{drafts[clip.name].text}")
        texts = {name: draft.text for name, draft in drafts.items()}
        scores = score_clips(texts, {clip.name: clip.captions for clip in clips})
        print(
            f"{title}, {scores.clips} {split} clips: CIDEr {100 * scores.cider:.1f} "
            f"± {100 * scores.cider_error:.1f}, {scores.distinct:.0%} distinct, "
            f"{scores.words:.1f} words, {sum(d.trace.cut_off for d in drafts.values())} cut off",
            flush=True,
        )
        if title == model:
            for layers in zip(*(draft.trace.layers for draft in drafts.values()), strict=True):
                mean = fmean(alpha for layer in layers for alpha in layer.alpha)
                print(f"  mean α of {layers[0].name}: {mean:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--split", default="val")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--show", action="store_true", help="print every caption")
    main(**vars(parser.parse_args()))
