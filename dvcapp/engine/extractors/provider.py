"""Supplies any kind of features for a video, from precomputed files or else by extraction."""

import threading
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
from dvcapp.core.time import format_timestamp, to_seconds, to_us
from dvcapp.engine.devices import choose_device
from dvcapp.engine.extractors.arrays import BAD_FEATURES_REMEDY
from dvcapp.engine.extractors.custom import CustomFeatures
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

_FEATURE_FILE_FORMAT = 1
# Features belong to another video if one length exceeds twice the other by over three rows.
_MAX_LENGTH_RATIO = 2
_LENGTH_SLACK_ROWS = 3


class FeatureExtractor(Protocol):
    """Computes one kind of features from a video file."""

    def extract(self, media: MediaInfo, reporter: ProgressReporter) -> Features: ...


class FeatureProvider:
    """Finds or extracts features, and loads each extractor only when a video first needs it."""

    def __init__(self, runtime: RuntimeConfig, device: torch.device) -> None:
        self.runtime = runtime
        self.device = device
        self.extractors: dict[str, FeatureExtractor] = {}  # those loaded so far, by kind
        self._precomputed = PrecomputedFeatures(runtime.features)
        self._custom: dict[tuple[str, bool], CustomFeatures] = {}  # by its arguments
        self._dinov2: Dinov2Extractor | None = None
        self._whisper_by_size: dict[str, WhisperExtractor] = {}
        self._whisper_lock = threading.Lock()  # two videos may be read at once

    def dinov2(self, reporter: ProgressReporter) -> Dinov2Extractor:
        """Return the DINOv2 extractor. The first call loads it, and may download it."""
        if self._dinov2 is None:
            model = find_and_verify_model(REPOSITORY, self.runtime.pretrained_dir, reporter)
            self._dinov2 = Dinov2Extractor(model, self.device)
        return self._dinov2

    def whisper(self, reporter: ProgressReporter, size: str = "tiny") -> WhisperExtractor:
        """Return a Whisper model. The first call for a size loads it, and may download it.

        Features always come from `tiny`. The larger sizes are only for transcription.
        """
        with self._whisper_lock:
            if size not in self._whisper_by_size:
                repository = REPOSITORY_PREFIX + size
                model = find_and_verify_model(repository, self.runtime.pretrained_dir, reporter)
                self._whisper_by_size[size] = WhisperExtractor(model, self.device)
        return self._whisper_by_size[size]

    def extractor(self, kind: str, reporter: ProgressReporter) -> FeatureExtractor:
        """Return the extractor of dinov2, whisper, vggish or i3d features."""
        if kind not in self.extractors:
            self.extractors[kind] = self._load_extractor(kind, reporter)
        return self.extractors[kind]

    def load(
        self, kind: str, video: VideoSource, reporter: ProgressReporter, *, needs_name: bool = False
    ) -> StridedFeatures:
        """Return a built-in kind of features for a video. Precomputed ones take precedence.

        Missing audio gives features without any rows. Missing visual features raise `UserError`.
        `needs_name` is passed to `PrecomputedFeatures.read`.
        """
        precomputed = self._precomputed.read(kind, video, reporter, needs_name=needs_name)
        if precomputed is not None and len(precomputed.rows) > 0:
            _check_length(kind, precomputed, video)
            return precomputed

        is_extractable = kind in STRIDES_US
        is_audio = kind in AUDIO_FEATURE_KINDS
        if is_extractable and video.path is not None:
            media = probe(video.path)
            if media.has_audio or not is_audio:
                return StridedFeatures(
                    rows=self.extractor(kind, reporter).extract(media, reporter).rows,
                    stride_us=STRIDES_US[kind],
                    duration_us=media.duration_us,
                    origin="extracted",
                )
        if is_audio:
            return _silence(STRIDES_US[kind], video)
        obstacle = "there is no video file" if is_extractable else "dvcapp cannot extract them"
        raise UserError(
            video.path or video.name,
            f"no {kind} features were found for it, and {obstacle}",
            "Name their folder with --features, or use a model that reads dinov2 features.",
        )

    def load_all(
        self, config: PaperModelConfig, video: VideoSource, reporter: ProgressReporter
    ) -> FeaturesByModality:
        """Return all features that a model reads, whatever their widths are."""
        custom = config.custom_modalities
        features = {}
        for modality, kind in config.features.items():
            if modality in custom:
                features[modality] = self._load_custom(config, modality, video)
            else:
                features[modality] = self.load(kind, video, reporter, needs_name=bool(custom))
        return features

    def load_for_model(
        self, config: PaperModelConfig, video: VideoSource, reporter: ProgressReporter
    ) -> FeaturesByModality:
        """Return all features that a model reads. Raises `UserError` if their widths differ."""
        features = self.load_all(config, video, reporter)
        for modality, kind in config.features.items():
            row_count, width = features[modality].rows.shape
            expected_width = config.width_of(modality)
            if row_count > 0 and width != expected_width:
                raise UserError(
                    video.path or video.name,
                    f"its {kind} features are {width} wide, and the model reads {expected_width}",
                    "Use the features that the model was trained on.",
                )
        return features

    def _load_custom(
        self, config: PaperModelConfig, modality: Modality, video: VideoSource
    ) -> StridedFeatures:
        """Return the user's own features. Only a video that is known to be silent may lack them."""
        name = config.features[modality]
        needs_name = len(config.custom_modalities) > 1
        if (name, needs_name) not in self._custom:
            reader = CustomFeatures(name, self.runtime.features, needs_name=needs_name)
            self._custom[name, needs_name] = reader
        reader = self._custom[name, needs_name]

        stride_us = to_us(config.stride_of(modality))
        rows = reader.read(video)
        if rows is not None and len(rows) > 0:
            features = StridedFeatures(rows, stride_us, video.duration_us, origin="custom")
            _check_length(name, features, video, is_custom=True)
            return features
        if modality == "audio":
            has_no_track = video.path is not None and not probe(video.path).has_audio
            if rows is not None or has_no_track:
                return _silence(stride_us, video)
        if rows is not None:
            cause = f"its {name} features are empty"
            raise UserError(video.path or video.name, cause, BAD_FEATURES_REMEDY)
        raise reader.missing_error(video, is_audio=modality == "audio")

    def _load_extractor(self, kind: str, reporter: ProgressReporter) -> FeatureExtractor:
        if kind == "dinov2":
            return self.dinov2(reporter)
        if kind == "whisper":
            return self.whisper(reporter)
        if kind == "vggish":
            return VggishExtractor(self.runtime.weights, self.device)
        return I3dExtractor(self.runtime.weights, self.device)


def video_source_of(media: MediaInfo) -> VideoSource:
    """Describe a video file as a source of features, named after the file."""
    return VideoSource(name=media.path.stem, path=media.path, duration_us=media.duration_us)


def write_features(job: ExtractJob, reporter: ProgressReporter) -> None:
    """Collect the videos' features in one HDF5 file, for `dvcapp features`.

    A video without usable features is reported and left out. Extracted features are also cached,
    so repeating an interrupted job is quick.
    """
    provider = FeatureProvider(job.runtime, choose_device(job.runtime.device))
    written_count = 0
    with atomic_write(job.output) as scratch, h5py.File(scratch, "w", locking=False) as file:
        file.attrs[FORMAT_ATTRIBUTE] = _FEATURE_FILE_FORMAT
        nested = NestedReporter(reporter)
        for done, video in enumerate(job.videos):
            nested.start_item("Extracting features", done, len(job.videos))
            try:
                features_by_kind = {kind: provider.load(kind, video, nested) for kind in job.kinds}
            except ModelError:  # an extractor is at fault, so every video would fail
                raise
            except UserError as error:
                reporter.notice(f"Left out: {error}")
                continue
            group = hdf5_group_name(video.name)
            for kind, features in features_by_kind.items():
                dataset = file.create_dataset(f"{group}/{kind}", data=features.rows)
                dataset.attrs["stride_us"] = features.stride_us
                dataset.attrs["duration_us"] = features.duration_us
                dataset.attrs["origin"] = features.origin
            written_count += 1
        if written_count == 0:
            raise UserError(job.source, "no video gave any features", "See the reasons above.")
    reporter.notice(f"Videos: {written_count} of {len(job.videos)}.")


def _silence(stride_us: int, video: VideoSource) -> StridedFeatures:
    return StridedFeatures(np.zeros((0, 0), np.float32), stride_us, video.duration_us, "silence")


def _check_length(
    kind: str, features: StridedFeatures, video: VideoSource, *, is_custom: bool = False
) -> None:
    """Refuse features that are far too long or too short to belong to the video."""
    if features.stride_us == 0:  # the rows are events, and have no length
        return
    covered_us = len(features.rows) * features.stride_us
    shorter_us, longer_us = sorted((covered_us, video.duration_us))
    if longer_us > _MAX_LENGTH_RATIO * shorter_us + _LENGTH_SLACK_ROWS * features.stride_us:
        cause = (
            f"its {kind} features cover {format_timestamp(covered_us)}, "
            f"and the video lasts {format_timestamp(video.duration_us)}"
        )
        remedy = "Use this video's own features."
        if is_custom:
            stride_s = to_seconds(features.stride_us)
            remedy = f"Check that they are this video's, with one row for every {stride_s:g} s."
        raise UserError(video.path or video.name, cause, remedy)
