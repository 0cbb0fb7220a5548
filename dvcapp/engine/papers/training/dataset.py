"""A dataset's usable videos, with as many of their features as fit in memory."""

from collections import Counter
from dataclasses import replace

from dvcapp.core.dataset import LabelledVideo, TrainingData, VideoSource
from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.features import STRIDES_US
from dvcapp.core.models.config import PaperModelConfig
from dvcapp.core.progress import NestedReporter, NullReporter, ProgressReporter
from dvcapp.core.time import to_seconds
from dvcapp.engine.extractors.provider import FeatureProvider, FeaturesByModality
from dvcapp.engine.papers.training.distributed import DistributedContext

_KEPT_BYTES = 2_000_000_000
Facts = dict[str, tuple[int, str]]  # for each kind of features, their width and origin


class FeatureDataset:
    """`design` gets the widths and strides of the features. Videos without any are left out."""

    def __init__(
        self,
        dataset: TrainingData,
        design: PaperModelConfig,
        bank: FeatureProvider,
        team: DistributedContext,
        reporter: ProgressReporter,
    ) -> None:
        self._bank, self.design = bank, design
        self._kept: dict[VideoSource, FeaturesByModality] = {}
        self._room = _KEPT_BYTES
        videos = [*dataset.train, *dataset.validation]
        mine = team.shard(videos)
        facts = team.all_gather(
            [
                self._look(
                    video.source,
                    NestedReporter(reporter).start_item("Reading features", done, len(mine)),
                )
                for done, video in enumerate(mine)
            ]
        )
        good = [each for each in facts if isinstance(each, dict)]
        widths = {kind: _usual_width(kind, good) for kind in design.features.values()}
        faults = [_fault(v.source, each, widths) for v, each in zip(videos, facts, strict=True)]
        usable = [video for video, fault in zip(videos, faults, strict=True) if not fault]
        count = faults[: len(dataset.train)].count(None)
        self.train: list[LabelledVideo] = usable[:count]
        self.validation: list[LabelledVideo] = usable[count:]
        if first := next(filter(None, faults), None):
            if not self.train:
                raise first
            reporter.notice(f"Videos left out: {len(videos) - len(usable)}. The first: {first}")
        self.origins = {kind: sorted({each[kind][1] for each in good}) for kind in widths}
        if not all(widths.values()):
            remedy = "Train with --audio none, or name the sound's features with --features."
            raise UserError(dataset.title, "none of its videos has any sound", remedy)
        self.design = replace(
            design,
            audio_width=widths.get(design.audio, design.audio_width),
            visual_width=widths.get(design.visual, design.visual_width),
            audio_stride=to_seconds(STRIDES_US.get(design.audio, 0)) or design.audio_stride,
            visual_stride=to_seconds(STRIDES_US.get(design.visual, 0)) or design.visual_stride,
        )

    def streams(
        self, footage: VideoSource, reporter: ProgressReporter | None = None
    ) -> FeaturesByModality:
        if footage in self._kept:
            return self._kept[footage]
        kinds, reporter = self.design.features, reporter or NullReporter()
        streams = {m: self._bank.load(kind, footage, reporter) for m, kind in kinds.items()}
        self._room -= sum(stream.rows.nbytes for stream in streams.values())
        if self._room > 0:
            self._kept[footage] = streams
        return streams

    def _look(self, footage: VideoSource, reporter: ProgressReporter) -> Facts | UserError:
        try:
            streams = self.streams(footage, reporter)
        except ModelError:
            raise
        except UserError as error:
            return error
        return {self.design.features[m]: (s.rows.shape[1], s.origin) for m, s in streams.items()}


def _usual_width(kind: str, facts: list[Facts]) -> int:
    counts = Counter(each[kind][0] for each in facts if each[kind][0])
    return counts.most_common(1)[0][0] if counts else 0


def _fault(
    footage: VideoSource, facts: Facts | UserError, widths: dict[str, int]
) -> UserError | None:
    if isinstance(facts, UserError):
        return facts
    for kind, (width, _) in facts.items():
        if width not in (0, widths[kind]):
            cause = f"its {kind} features are {width} wide, and most are {widths[kind]}"
            return UserError(footage.name, cause, "Extract them again.")
    return None
