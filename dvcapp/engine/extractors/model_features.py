"""Loads the features that a trained model reads, and warns if they differ from its training's."""

from collections.abc import Collection, Mapping

from dvcapp.core.dataset import VideoSource
from dvcapp.core.models.config import PaperModelConfig
from dvcapp.core.progress import ProgressReporter
from dvcapp.engine.extractors.provider import FeatureProvider, FeaturesByModality

_OPTICAL_FLOW_BY_ORIGIN = {"published": "PWC-Net's", "extracted": "OpenCV's"}


class ModelFeatures:
    """The source of one trained model's input features.

    Published and extracted I3D features use different optical flow. If the model gets another
    kind than its checkpoint's `training` record lists, the user is warned once.
    """

    def __init__(
        self, config: PaperModelConfig, training: Mapping[str, object], provider: FeatureProvider
    ) -> None:
        self._config = config
        self._provider = provider
        self._has_warned = False
        self._trained_i3d_origins: Collection[str] = ()
        origins_by_kind = training.get("features")
        if isinstance(origins_by_kind, dict):
            self._trained_i3d_origins = origins_by_kind.get("i3d", ())

    def load(self, video: VideoSource, reporter: ProgressReporter) -> FeaturesByModality:
        features = self._provider.load_for_model(self._config, video, reporter)
        if self._trained_i3d_origins and not self._has_warned:
            origin = features["visual"].origin
            if origin not in self._trained_i3d_origins:
                self._has_warned = True
                reporter.notice(
                    f"These I3D features use {_OPTICAL_FLOW_BY_ORIGIN.get(origin)} optical flow, "
                    "but the model was trained with another kind, so its drafts may be worse."
                )
        return features
