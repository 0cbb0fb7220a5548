"""The videos of a dataset that have usable features, with as many of those as fit in memory."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median

from dvcapp.core.dataset import LabelledVideo, TrainingData, VideoSource
from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.features import STRIDES_US
from dvcapp.core.models.config import Modality, PaperModelConfig
from dvcapp.core.models.presets import MAX_WIDTH
from dvcapp.core.progress import NestedReporter, NullReporter, ProgressReporter
from dvcapp.core.time import to_seconds
from dvcapp.engine.extractors.provider import FeatureProvider, FeaturesByModality
from dvcapp.engine.papers.training.distributed import DistributedContext

_MEMORY_CACHE_BYTES = 2_000_000_000
_STRIDE_TOLERANCE = 0.1  # extractors often drop or add a row at the end


@dataclass(frozen=True)
class _FeatureSummary:
    """What was found of one video's features. All fields are keyed by the kind of features."""

    widths: dict[str, int]  # 0 for the audio of a silent video
    origins: dict[str, str]
    seconds_per_row: dict[str, float]  # the video's duration over its number of rows, if it has any


class FeatureDataset:
    """Checks every video's features once, and then serves them for training.

    Videos whose features are missing, damaged or of an unusual width are left out of `train` and
    `validation`. `config` is the given configuration with the widths and strides of the features.
    `origins` lists, for each kind of features, where they came from.
    """

    def __init__(
        self,
        data: TrainingData,
        config: PaperModelConfig,
        provider: FeatureProvider,
        distributed: DistributedContext,
        reporter: ProgressReporter,
    ) -> None:
        self._provider = provider
        self._kinds = config.features
        self.config = config
        self._cache: dict[VideoSource, FeaturesByModality] = {}
        self._free_cache_bytes = _MEMORY_CACHE_BYTES

        videos = [*data.train, *data.validation]
        results = self._summarise_all(videos, distributed, reporter)
        summaries = [result for result in results if isinstance(result, _FeatureSummary)]
        widths = {kind: _most_common_width(kind, summaries) for kind in self._kinds.values()}
        self.origins = {
            kind: sorted({summary.origins[kind] for summary in summaries}) for kind in widths
        }

        self.train: list[LabelledVideo] = []
        self.validation: list[LabelledVideo] = []
        errors = []
        for index, (video, result) in enumerate(zip(videos, results, strict=True)):
            error = _exclusion_error(video.source, result, widths)
            if error is not None:
                errors.append(error)
            elif index < len(data.train):
                self.train.append(video)
            else:
                self.validation.append(video)
        if errors:
            if not self.train:
                raise errors[0]
            reporter.notice(f"Videos left out: {len(errors)}. The first: {errors[0]}")

        if 0 in widths.values():
            remedy = "Train with --audio none, or name the audio features with --features."
            raise UserError(data.title, "none of its videos has any sound", remedy)
        for kind, width in widths.items():
            if width > MAX_WIDTH:
                cause = f"its {kind} features are {width:,} wide, and the limit is {MAX_WIDTH:,}"
                raise UserError(data.title, cause, "Pool or project them to a smaller width.")
        for modality in config.custom_modalities:
            _check_stride(config, modality, summaries, reporter)
        self.config = _with_feature_shapes(config, widths)

    def features_of(
        self, video: VideoSource, reporter: ProgressReporter | None = None
    ) -> FeaturesByModality:
        """Return a video's features. The first 2 GB that are loaded stay in memory."""
        if video in self._cache:
            return self._cache[video]
        if reporter is None:
            reporter = NullReporter()
        features = self._provider.load_all(self.config, video, reporter)
        self._free_cache_bytes -= sum(sequence.rows.nbytes for sequence in features.values())
        if self._free_cache_bytes > 0:
            self._cache[video] = features
        return features

    def _summarise_all(
        self,
        videos: Sequence[LabelledVideo],
        distributed: DistributedContext,
        reporter: ProgressReporter,
    ) -> list[_FeatureSummary | UserError]:
        """Summarise every video's features, with the work divided among the processes."""
        shard = distributed.shard(videos)
        results = []
        for done, video in enumerate(shard):
            nested = NestedReporter(reporter).start_item("Reading features", done, len(shard))
            results.append(self._summarise(video.source, nested))
        return distributed.all_gather(results)

    def _summarise(
        self, video: VideoSource, reporter: ProgressReporter
    ) -> _FeatureSummary | UserError:
        try:
            features = self.features_of(video, reporter)
        except ModelError:  # an extractor is at fault, so every video would fail
            raise
        except UserError as error:
            return error
        return _FeatureSummary(
            widths={kind: features[name].rows.shape[1] for name, kind in self._kinds.items()},
            origins={kind: features[name].origin for name, kind in self._kinds.items()},
            seconds_per_row={
                kind: to_seconds(video.duration_us) / len(features[name].rows)
                for name, kind in self._kinds.items()
                if len(features[name].rows) > 0
            },
        )


def _most_common_width(kind: str, summaries: Sequence[_FeatureSummary]) -> int:
    """Return the width that most videos' features have, or 0 if no video has any."""
    counts = Counter(summary.widths[kind] for summary in summaries if summary.widths[kind] > 0)
    if not counts:
        return 0
    [(width, _)] = counts.most_common(1)
    return width


def _check_stride(
    config: PaperModelConfig,
    modality: Modality,
    summaries: Sequence[_FeatureSummary],
    reporter: ProgressReporter,
) -> None:
    """Warn if the given stride of a user's features does not fit the lengths of their videos."""
    kind = config.features[modality]
    given_s = config.stride_of(modality)
    found_s = median(each.seconds_per_row[kind] for each in summaries if each.widths[kind] > 0)
    if not math.isclose(given_s, found_s, rel_tol=_STRIDE_TOLERANCE):
        reporter.notice(
            f"Most videos have a row of {kind} features for every {found_s:.3g} s, but "
            f"{modality}_stride is {given_s:g}. If that is wrong, events get the wrong rows."
        )


def _exclusion_error(
    video: VideoSource, result: _FeatureSummary | UserError, usual_widths: Mapping[str, int]
) -> UserError | None:
    """Return the reason to leave a video out, if there is one."""
    if isinstance(result, UserError):
        return result
    for kind, width in result.widths.items():
        if width not in (0, usual_widths[kind]):
            cause = f"its {kind} features are {width} wide, and most are {usual_widths[kind]}"
            return UserError(video.name, cause, "Extract them again.")
    return None


def _with_feature_shapes(config: PaperModelConfig, widths: Mapping[str, int]) -> PaperModelConfig:
    """Return `config` with the widths of its features, and their strides where those are fixed."""
    config = replace(
        config,
        audio_width=widths.get(config.audio, config.audio_width),
        visual_width=widths.get(config.visual, config.visual_width),
    )
    if config.audio in STRIDES_US:
        config = replace(config, audio_stride=to_seconds(STRIDES_US[config.audio]))
    if config.visual in STRIDES_US:
        config = replace(config, visual_stride=to_seconds(STRIDES_US[config.visual]))
    return config
