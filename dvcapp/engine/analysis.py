"""From a video to drafts: features, then spans, then captions."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import islice
from pathlib import Path

from dvcapp.core.errors import ModelError
from dvcapp.core.features import Features
from dvcapp.core.messages import AnalyzeJob, Machine, Strength, SuggestJob
from dvcapp.core.protocols import Reporter
from dvcapp.core.records import Draft
from dvcapp.core.time import Span
from dvcapp.engine.captioners.adapted import AdaptedCaptioner
from dvcapp.engine.captioners.backbone import Backbone
from dvcapp.engine.checkpoint import REMEDY, load_checkpoint
from dvcapp.engine.devices import choose_device, describe_device
from dvcapp.engine.extractors import spectrum
from dvcapp.engine.proposers.change_points import Tuning, propose, strength
from dvcapp.media.probe import Media

_REPEAT_IOU = 0.7
_SUGGESTIONS = 3


class Analyzer:
    """A checkpoint and its pretrained models, loaded and ready for any number of videos."""

    def __init__(self, path: Path, machine: Machine, reporter: Reporter) -> None:
        device = choose_device(machine.device)
        checkpoint = load_checkpoint(path)
        backbone = Backbone(checkpoint.settings, machine.library, device, reporter)
        adapter = backbone.new_adapter()
        try:
            adapter.load_state_dict(checkpoint.tensors)
        except RuntimeError as error:
            raise ModelError(path, "its weights do not fit its own settings", REMEDY) from error
        self.captioner = AdaptedCaptioner(backbone, adapter)
        self.device = describe_device(device)

    def provenance(self, job: AnalyzeJob | SuggestJob) -> dict[str, object]:
        proposes = isinstance(job, AnalyzeJob) and job.spans is None
        detail = job.detail if isinstance(job, AnalyzeJob) else 0
        return {
            "pretrained_sha256": self.captioner.backbone.weight_hashes,
            "settings": asdict(self.captioner.settings),
            "proposer": asdict(Tuning().detailed(detail)) if proposes else None,
            "detail": detail,
        }

    def propose(
        self, media: Media, job: AnalyzeJob, reporter: Reporter
    ) -> tuple[list[Span], Strength]:
        timeline = self._timeline(media, reporter)
        sound = spectrum.extract(media, reporter) if media.has_sound else None
        spans = propose(media, timeline, sound, Tuning().detailed(job.detail), reporter)
        fresh = [s for s in spans if all(s.iou(other) < _REPEAT_IOU for other in job.taken)]
        return fresh, Strength(strength(timeline, sound))

    def drafts(self, media: Media, spans: Sequence[Span], reporter: Reporter) -> Iterator[Draft]:
        """Yield a draft for each span, in start order."""
        drafts = self.captioner.caption(media, self._timeline(media, reporter), sorted(spans))
        return _counted(drafts, "Captioning", len(spans), reporter)

    def suggestions(self, media: Media, job: SuggestJob, reporter: Reporter) -> Iterator[Draft]:
        others = self.captioner.others(media, self._timeline(media, reporter), job.span, job.known)
        return _counted(islice(others, _SUGGESTIONS), "Suggesting", _SUGGESTIONS, reporter)

    def _timeline(self, media: Media, reporter: Reporter) -> Features:
        return self.captioner.backbone.timeline.extract(media, reporter)


def _counted(
    drafts: Iterator[Draft], stage: str, total: int, reporter: Reporter
) -> Iterator[Draft]:
    reporter.progress(stage, 0, total)
    for done, draft in enumerate(drafts, 1):
        yield draft
        reporter.progress(stage, done, total)
