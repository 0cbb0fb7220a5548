"""Any kind of features for any video: from published files if there are some, or else extracted."""

from typing import Protocol

import h5py
import numpy as np
import torch

from dvcapp.core.dataset import VideoSource
from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.features import AUDIO_FEATURE_KINDS, STRIDES_US, Features, StridedFeatures
from dvcapp.core.jobs import ExtractJob, RuntimeConfig
from dvcapp.core.models.config import Modality, PaperModelConfig
from dvcapp.core.progress import NestedReporter, ProgressReporter
from dvcapp.core.time import format_timestamp
from dvcapp.engine.devices import choose_device
from dvcapp.engine.extractors.dinov2 import REPOSITORY, Dinov2Extractor
from dvcapp.engine.extractors.i3d import I3dExtractor
from dvcapp.engine.extractors.precomputed import (
    FORMAT_ATTRIBUTE,
    PrecomputedFeatures,
    hdf5_group_name,
)
from dvcapp.engine.extractors.vggish import VggishExtractor
from dvcapp.engine.extractors.whisper import REPOSITORY_PREFIX, WhisperExtractor
from dvcapp.engine.pretrained import find_and_verify_model
from dvcapp.media.probe import MediaInfo, probe
from dvcapp.system.files import atomic_write

FeaturesByModality = dict[Modality, StridedFeatures]


class FeatureExtractor(Protocol):
    def extract(self, media: MediaInfo, reporter: ProgressReporter) -> Features: ...


class FeatureProvider:
    """Loads an extractor only when a video needs it."""

    def __init__(self, machine: RuntimeConfig, device: torch.device) -> None:
        self.runtime = machine
        self.device = device
        self._published = PrecomputedFeatures(machine.features)
        self.extractors: dict[str, FeatureExtractor] = {}
        self._dinov2: Dinov2Extractor | None = None
        self._whispers: dict[str, WhisperExtractor] = {}

    def dinov2(self, reporter: ProgressReporter) -> Dinov2Extractor:
        if self._dinov2 is None:
            source = find_and_verify_model(REPOSITORY, self.runtime.pretrained_dir, reporter)
            self._dinov2 = Dinov2Extractor(source, self.device)
        return self._dinov2

    def whisper(self, reporter: ProgressReporter, size: str = "tiny") -> WhisperExtractor:
        """Features always come from `tiny`. Larger sizes are for speech."""
        if size not in self._whispers:
            source = find_and_verify_model(
                REPOSITORY_PREFIX + size, self.runtime.pretrained_dir, reporter
            )
            self._whispers[size] = WhisperExtractor(source, self.device)
        return self._whispers[size]

    def extractor(self, kind: str, reporter: ProgressReporter) -> FeatureExtractor:
        if kind not in self.extractors:
            made: FeatureExtractor
            if kind in ("dinov2", "whisper"):
                made = (self.dinov2 if kind == "dinov2" else self.whisper)(reporter)
            else:
                made = (VggishExtractor if kind == "vggish" else I3dExtractor)(
                    self.runtime.weights, self.device
                )
            self.extractors[kind] = made
        return self.extractors[kind]

    def load(self, kind: str, footage: VideoSource, reporter: ProgressReporter) -> StridedFeatures:
        """Missing sound gives no rows. Anything else that is missing raises `UserError`."""
        if (stream := self._published.read(kind, footage)) is not None and len(stream.rows):
            _check_length(kind, stream, footage)
            return stream
        if footage.path is not None and kind in STRIDES_US:
            media = probe(footage.path)
            if media.has_audio or kind not in AUDIO_FEATURE_KINDS:
                rows = self.extractor(kind, reporter).extract(media, reporter).rows
                return StridedFeatures(rows, STRIDES_US[kind], media.duration_us, "extracted")
        if kind in AUDIO_FEATURE_KINDS:
            nothing = np.zeros((0, 0), np.float32)
            return StridedFeatures(nothing, STRIDES_US[kind], footage.duration_us, "silence")
        cause = "there is no video file" if kind in STRIDES_US else "dvcapp cannot extract them"
        raise UserError(
            footage.path or footage.name,
            f"no {kind} features were found for it, and {cause}",
            "Name their folder with --features, or use a model that reads dinov2 features.",
        )

    def load_for_model(
        self, design: PaperModelConfig, footage: VideoSource, reporter: ProgressReporter
    ) -> FeaturesByModality:
        """Return what a model reads, and refuse features of another width."""
        streams = {m: self.load(kind, footage, reporter) for m, kind in design.features.items()}
        for modality, stream in streams.items():
            found, wanted = stream.rows.shape[1], design.width_of(modality)
            if len(stream.rows) and found != wanted:
                kind = design.features[modality]
                cause = f"its {kind} features are {found} wide, and the model reads {wanted}"
                remedy = "Use the features that the model was trained on."
                raise UserError(footage.path or footage.name, cause, remedy)
        return streams


def video_source_of(media: MediaInfo) -> VideoSource:
    return VideoSource(media.path.stem, media.path, media.duration_us)


def _check_length(kind: str, stream: StridedFeatures, footage: VideoSource) -> None:
    covered_us = len(stream.rows) * stream.stride_us
    shorter_us, longer_us = sorted((covered_us, footage.duration_us))
    if stream.stride_us and longer_us > 2 * shorter_us + 3 * stream.stride_us:
        cause = (
            f"its {kind} features cover {format_timestamp(covered_us)}, "
            f"and the video lasts {format_timestamp(footage.duration_us)}"
        )
        raise UserError(footage.path or footage.name, cause, "Use this video's own features.")


def write_features(job: ExtractJob, reporter: ProgressReporter) -> None:
    """Gather features into one file. Extracted ones are cached, so a second try is quick."""
    bank, written = FeatureProvider(job.runtime, choose_device(job.runtime.device)), 0
    with atomic_write(job.output) as scratch, h5py.File(scratch, "w", locking=False) as file:
        file.attrs[FORMAT_ATTRIBUTE] = 1
        for done, footage in enumerate(job.videos):
            counted = NestedReporter(reporter).start_item(
                "Extracting features", done, len(job.videos)
            )
            try:
                streams = {kind: bank.load(kind, footage, counted) for kind in job.kinds}
            except ModelError:
                raise
            except UserError as error:
                reporter.notice(f"Left out: {error}")
                continue
            for kind, stream in streams.items():
                rows = file.create_dataset(
                    f"{hdf5_group_name(footage.name)}/{kind}", data=stream.rows
                )
                rows.attrs.update({k: v for k, v in vars(stream).items() if k != "rows"})
            written += 1
        if not written:
            raise UserError(job.source, "no video gave any features", "See the reasons above.")
    reporter.notice(f"Videos: {written} of {len(job.videos)}.")
