"""The waveform and the spectrogram."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from PySide6.QtGui import QColor, QPainter

from dvcapp.core.time import SECOND_US
from dvcapp.media.waveform import COLUMNS_PER_SECOND, PEAKS_PER_SECOND
from dvcapp.ui.timeline.lane import Lane, LaneViewport, draw_indexed_image, draw_notice
from dvcapp.ui.timeline.media_previews import MediaPreviews
from dvcapp.ui.widgets import theme

_QUIETEST_SCALE = 0.05  # hiss is not blown up to fill the lane


class _SoundLane(Lane):
    def __init__(self, survey: MediaPreviews) -> None:
        super().__init__()
        self.survey = survey
        survey.audio_changed.connect(self.redraw)


class WaveformLane(_SoundLane):
    def draw(self, painter: QPainter, view: LaneViewport) -> None:
        survey, density = self.survey, painter.device().devicePixelRatioF()
        if survey.media is not None and not survey.media.has_audio:
            draw_notice(painter, view, "This video has no sound")
        elif survey.decoded_audio_s:
            loudest = max_per_column(survey.peaks, PEAKS_PER_SECOND, view.pixel_edges_us(density))
            reaches = loudest / max(survey.max_peak, _QUIETEST_SCALE)
            heights = np.abs(np.linspace(-1, 1, round(view.height * density) | 1))[:, None]
            colours = theme.current.base, theme.current.blue
            draw_indexed_image(painter, view.rect, heights <= reaches + 1e-6, colours)


class SpectrogramLane(_SoundLane):
    def draw(self, painter: QPainter, view: LaneViewport) -> None:
        if self.survey.decoded_audio_s:
            columns = self.survey.spectrogram
            shown = (view.pixel_edges_us()[:-1] * COLUMNS_PER_SECOND / SECOND_US).astype(int)
            grid = columns[shown.clip(0, len(columns) - 1)].T[::-1]
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            inks = theme.current.base, theme.current.accent, theme.current.text
            draw_indexed_image(painter, view.rect, grid, _ramp(*(ink.name() for ink in inks)))


def max_per_column(
    values: NDArray[np.float32], per_second: int, edges_us: NDArray[np.float64]
) -> NDArray[np.float32]:
    """Return the highest value between each pair of edges, so that no click is ever missed."""
    edges = (edges_us * per_second / SECOND_US).astype(int).clip(0, len(values) - 1)
    return np.maximum.reduceat(values[: edges[-1] + 1], edges[:-1])


@cache
def _ramp(*names: str) -> list[int]:
    stops = np.array([QColor(name).getRgb() for name in names])
    levels = [np.interp(range(256), (30, 130, 230), stops[:, channel]) for channel in range(3)]
    return [QColor(*map(round, rgb)).rgba() for rgb in zip(*levels, strict=True)]
