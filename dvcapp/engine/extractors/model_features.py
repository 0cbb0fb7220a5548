"""A trained model's features, with a warning where they are not like those it learnt from."""

from collections.abc import Mapping

from dvcapp.core.dataset import Footage
from dvcapp.core.models.config import Design
from dvcapp.core.progress import Reporter
from dvcapp.engine.extractors.provider import Bank, Streams

_FLOWS = {"published": "PWC-Net's", "extracted": "OpenCV's"}


class Supply:
    def __init__(self, design: Design, training: Mapping[str, object], bank: Bank) -> None:
        self._design = design
        self._bank = bank
        origins = training.get("features")
        self._trained_on = origins.get("i3d", ()) if isinstance(origins, dict) else ()

    def streams(self, footage: Footage, reporter: Reporter) -> Streams:
        streams = self._bank.streams(self._design, footage, reporter)
        if self._trained_on and (origin := streams["visual"].origin) not in self._trained_on:
            self._trained_on = ()  # once is enough
            reporter.notice(
                f"These I3D features use {_FLOWS.get(origin)} optical flow, and the model was "
                "trained with another. Its drafts may be worse for that."
            )
        return streams
