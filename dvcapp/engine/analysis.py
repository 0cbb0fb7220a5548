"""From a video to drafts: features, then spans, then captions."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from dvcapp.core.errors import ModelError
from dvcapp.core.messages import Machine
from dvcapp.core.protocols import Reporter
from dvcapp.core.records import Draft
from dvcapp.core.time import Span
from dvcapp.engine.captioners.adapted import AdaptedCaptioner
from dvcapp.engine.captioners.backbone import Backbone
from dvcapp.engine.checkpoint import REMEDY, load_checkpoint
from dvcapp.engine.devices import choose_device, describe_device
from dvcapp.engine.extractors import spectrum
from dvcapp.engine.proposers.change_points import Tuning, propose
from dvcapp.media.probe import Media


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
        self.tuning = Tuning()
        self.device = describe_device(device)

    @property
    def provenance(self) -> dict[str, object]:
        return {
            "pretrained_sha256": self.captioner.backbone.weight_hashes,
            "settings": asdict(self.captioner.settings),
            "proposer": asdict(self.tuning),
        }

    def drafts(
        self, media: Media, spans: Sequence[Span] | None, reporter: Reporter
    ) -> Iterator[Draft]:
        """Yield drafts in start order, for the given spans or else for proposed ones."""
        timeline = self.captioner.backbone.timeline.extract(media, reporter)
        if spans is None:
            sound = spectrum.extract(media, reporter) if media.has_sound else None
            spans = propose(media, timeline, sound, self.tuning, reporter)
        reporter.progress("Captioning", 0, len(spans))
        for done, draft in enumerate(self.captioner.caption(media, timeline, sorted(spans)), 1):
            yield draft
            reporter.progress("Captioning", done, len(spans))
