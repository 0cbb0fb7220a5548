"""The lanes that show the audio's waveform and its spectrogram."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from PySide6.QtGui import QColor, QPainter

from dvcapp.core.time import SECOND_US
from dvcapp.media.waveform import COLUMNS_PER_SECOND, PEAKS_PER_SECOND
from dvcapp.ui.timeline.lane import Lane, LaneViewport, draw_indexed_image, draw_notice
from dvcapp.ui.timeline.media_previews import MediaPreviews
from dvcapp.ui.widgets import theme

_MIN_FULL_SCALE = 0.05  # so that mere hiss is not enlarged to fill the lane
_CENTRE_LINE_TOLERANCE = 1e-6  # so that silence still draws the centre line
_GRADIENT_LEVELS = 30, 130, 230  # the spectrogram values at which its three colours stand


class _AudioLane(Lane):
    def __init__(self, previews: MediaPreviews) -> None:
        super().__init__()
        self._previews = previews
        previews.audio_changed.connect(self.redraw)


class WaveformLane(_AudioLane):
    """Shows the audio's peak amplitude, scaled to the loudest peak that has been decoded."""

    def draw(self, painter: QPainter, viewport: LaneViewport) -> None:
        previews = self._previews
        if previews.media is not None and not previews.media.has_audio:
            draw_notice(painter, viewport, "This video has no audio.")
            return
        if not previews.decoded_audio_s:
            return
        pixel_ratio = painter.device().devicePixelRatioF()
        edges_us = viewport.pixel_edges_us(pixel_ratio)
        peaks = max_per_column(previews.peaks, PEAKS_PER_SECOND, edges_us)
        amplitudes = peaks / max(previews.max_peak, _MIN_FULL_SCALE)
        row_count = round(viewport.height * pixel_ratio) | 1  # odd, so that one row is the centre
        distances_from_centre = np.abs(np.linspace(-1, 1, row_count))[:, np.newaxis]
        is_filled = distances_from_centre <= amplitudes + _CENTRE_LINE_TOLERANCE
        palette = theme.current.base, theme.current.blue
        draw_indexed_image(painter, viewport.rect, is_filled, palette)


class SpectrogramLane(_AudioLane):
    """Shows the audio's spectrogram, with the high frequencies at the top."""

    def draw(self, painter: QPainter, viewport: LaneViewport) -> None:
        if not self._previews.decoded_audio_s:
            return
        spectrogram = self._previews.spectrogram  # [columns, bands]
        times_us = viewport.pixel_edges_us()[:-1]
        columns = (times_us * COLUMNS_PER_SECOND / SECOND_US).astype(int)
        image = spectrogram[columns.clip(0, len(spectrogram) - 1)].T[::-1]  # [bands, pixels]
        colours = theme.current
        palette = _gradient_palette(colours.base.name(), colours.accent.name(), colours.text.name())
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        draw_indexed_image(painter, viewport.rect, image, palette)


def max_per_column(
    values: NDArray[np.float32], values_per_second: int, edges_us: NDArray[np.float64]
) -> NDArray[np.float32]:
    """Return the highest value between each pair of edges, so that no brief peak is lost."""
    edges = (edges_us * values_per_second / SECOND_US).astype(int).clip(0, len(values) - 1)
    return np.maximum.reduceat(values[: edges[-1] + 1], edges[:-1])


@cache
def _gradient_palette(*colour_names: str) -> list[int]:
    """Return 256 RGBA integers that run through the named colours."""
    stops = np.array([QColor(name).getRgb() for name in colour_names])  # [colours, RGBA]
    channels = [np.interp(range(256), _GRADIENT_LEVELS, stops[:, channel]) for channel in range(3)]
    return [
        QColor(round(red), round(green), round(blue)).rgba()
        for red, green, blue in zip(*channels, strict=True)
    ]
