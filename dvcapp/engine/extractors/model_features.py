"""A trained model's features, with a warning where they are not like those it learnt from."""

from collections.abc import Mapping

from dvcapp.core.dataset import VideoSource
from dvcapp.core.models.config import PaperModelConfig
from dvcapp.core.progress import ProgressReporter
from dvcapp.engine.extractors.provider import FeatureProvider, FeaturesByModality

_FLOWS = {"published": "PWC-Net's", "extracted": "OpenCV's"}


class ModelFeatures:
    def __init__(
        self, design: PaperModelConfig, training: Mapping[str, object], bank: FeatureProvider
    ) -> None:
        self._design = design
        self._bank = bank
        origins = training.get("features")
        self._trained_on = origins.get("i3d", ()) if isinstance(origins, dict) else ()

    def load(self, footage: VideoSource, reporter: ProgressReporter) -> FeaturesByModality:
        streams = self._bank.load_for_model(self._design, footage, reporter)
        if self._trained_on and (origin := streams["visual"].origin) not in self._trained_on:
            self._trained_on = ()  # once is enough
            reporter.notice(
                f"These I3D features use {_FLOWS.get(origin)} optical flow, and the model was "
                "trained with another. Its drafts may be worse for that."
            )
        return streams
