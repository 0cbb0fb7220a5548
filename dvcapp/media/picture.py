"""Turning a decoded frame into the picture that the player, thumbnails, models and clips show."""

import math
import struct
from dataclasses import dataclass
from fractions import Fraction
from typing import Self

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream
from numpy.typing import NDArray

from dvcapp.media import hdr
from dvcapp.media.filters import apply_filter

ImageArray = NDArray[np.uint8]  # [height, width, channels]

# The numbers that ITU-T H.273 gives to the matrices between YUV and RGB.
BT709_MATRIX = 1
_BT601_MATRIX = 6
_BT2020_MATRIX = 9
_BT2020_CONSTANT_LUMINANCE_MATRIX = 10
_SUPPORTED_MATRICES = (1, 4, 5, 6, 7, 9)  # FFmpeg's scaler raises an error for most of the others

_MIN_HD_LONG_SIDE = 1280
_MAX_SD_SHORT_SIDE = 576
_ASPECT_TOLERANCE = 0.02  # 854 × 480 and 1920 × 1088 both count as 16:9
_DISPLAY_MATRIX = struct.Struct("2i 4x 2i")  # its top left 2 × 2, without the translation
_OPAQUE = 255


@dataclass(frozen=True)
class DisplayFormat:
    """How a video's frames are shown. It is taken from the first of them."""

    canvas_size: tuple[int, int]  # width and height with square pixels, before rotating
    is_flipped: bool  # top to bottom, before rotating
    quarter_turns: int  # anticlockwise
    tilt_degrees: int  # anticlockwise, for an angle that is not a right one; the corners are cut
    peak_nits: float  # the brightness that becomes white, if frames are HDR

    @classmethod
    def from_frame(cls, frame: av.VideoFrame, pixel_aspect: Fraction) -> Self:
        is_flipped = False
        degrees = 0
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix is not None:
            a, b, c, d = _DISPLAY_MATRIX.unpack_from(bytes(matrix))
            is_flipped = a * d < b * c
            # A matrix may also stretch the picture, which FFmpeg reports as the pixels' aspect.
            sine = b / (math.hypot(b, d) or 1)
            cosine = a / (math.hypot(a, c) or 1)
            degrees = -round(math.degrees(math.atan2(sine, cosine)))
        is_right_angle = degrees % 90 == 0
        return cls(
            canvas_size=(max(1, round(frame.width * pixel_aspect)), frame.height),
            is_flipped=is_flipped,
            quarter_turns=degrees // 90 % 4 if is_right_angle else 0,
            tilt_degrees=0 if is_right_angle else degrees,
            peak_nits=hdr.peak_nits(frame),
        )

    @property
    def size(self) -> tuple[int, int]:
        """The width and height as displayed."""
        return self.turned(self.canvas_size)

    def turned(self, size: tuple[int, int]) -> tuple[int, int]:
        """Return a width and height on the other side of the rotation."""
        width, height = size
        return (height, width) if self.quarter_turns % 2 == 1 else size

    def fit(
        self, frame: av.VideoFrame, pixel_aspect: Fraction, size: tuple[int, int]
    ) -> tuple[int, int]:
        """Return the part of `size` that a frame fills, if the whole canvas is scaled to `size`."""
        canvas_width, canvas_height = self.canvas_size
        frame_width = max(1, round(frame.width * pixel_aspect))
        widening = (frame_width / frame.height) / (canvas_width / canvas_height)
        width, height = size
        if widening > 1 + _ASPECT_TOLERANCE:
            return width, max(1, round(height / widening))
        if widening < 1 - _ASPECT_TOLERANCE:
            return max(1, round(width * widening)), height
        return size


class PixelAspect:
    """Follows the shape of a stream's pixels, which can change at a keyframe.

    Create it before the stream's first frame is decoded.
    """

    def __init__(self, stream: VideoStream) -> None:
        self._codec = stream.codec_context
        self._stated = stream.sample_aspect_ratio
        self._container_overrides = self._stated != self._codec.sample_aspect_ratio
        self._current = self._stated

    def of(self, frame: av.VideoFrame) -> Fraction:
        """Return a pixel's width over its height, for the frame that has just been decoded."""
        # The decoder runs a few frames ahead, so before a keyframe it may have the next shape.
        if frame.key_frame and not self._container_overrides:
            self._current = self._codec.sample_aspect_ratio
        return Fraction(self._current or 1)


def colour_matrix(frame: av.VideoFrame) -> int:
    """Return the matrix to convert a frame with: its own if usable, or else the likeliest."""
    if frame.colorspace in _SUPPORTED_MATRICES:
        return frame.colorspace
    if frame.colorspace == _BT2020_CONSTANT_LUMINANCE_MATRIX or hdr.is_hdr(frame):
        return _BT2020_MATRIX
    short_side, long_side = sorted([frame.width, frame.height])
    is_hd = long_side >= _MIN_HD_LONG_SIDE or short_side > _MAX_SD_SHORT_SIDE
    return BT709_MATRIX if is_hd else _BT601_MATRIX


def tag_colour_matrix(frame: av.VideoFrame) -> None:
    """Give a YUV frame a matrix that FFmpeg's scaler and filters accept."""
    if not frame.format.is_rgb and not frame.format.has_palette:
        frame.colorspace = colour_matrix(frame)


def is_untagged_hd(frame: av.VideoFrame) -> bool:
    """Return whether a YUV frame is read with another matrix than FFmpeg's default, BT.601."""
    is_yuv = not frame.format.is_rgb and not frame.format.has_palette
    is_tagged = frame.colorspace in _SUPPORTED_MATRICES
    return is_yuv and not is_tagged and colour_matrix(frame) != _BT601_MATRIX


class PictureConverter:
    """Makes a video's frames upright, undistorted and of standard range. Each thread needs one."""

    def __init__(self, display: DisplayFormat) -> None:
        self._display = display
        self._scaler = VideoReformatter()
        self._hdr_scaler = VideoReformatter()
        self._tone_mapper = hdr.ToneMapper(display.peak_nits)

    def convert(
        self,
        frame: av.VideoFrame,
        pixel_aspect: Fraction,
        size: tuple[int, int],
        pixel_format: str,
        interpolation: str,
    ) -> ImageArray:
        """Return the picture at `size` (width, height), in "rgb24" or "bgra".

        `interpolation` takes FFmpeg's names, such as "BICUBIC". A frame of another shape than the
        video's first is centred between black bars.
        """
        display = self._display
        canvas_size = display.canvas_size if display.tilt_degrees else display.turned(size)
        fitted_size = display.fit(frame, pixel_aspect, canvas_size)
        image = self._scale(frame, fitted_size, pixel_format, interpolation)
        if fitted_size != canvas_size:
            image = _centre_on_black(image, canvas_size)
        if display.is_flipped:
            image = np.flipud(image)
        image = np.ascontiguousarray(np.rot90(image, display.quarter_turns))
        if display.tilt_degrees:
            level = av.VideoFrame.from_ndarray(image, format=pixel_format)
            tilted = apply_filter(level, "rotate", f"angle={math.radians(-display.tilt_degrees)}")
            image = np.ascontiguousarray(self._scale(tilted, size, pixel_format, interpolation))
        return image

    def _scale(
        self, frame: av.VideoFrame, size: tuple[int, int], pixel_format: str, interpolation: str
    ) -> ImageArray:
        width, height = size
        tag_colour_matrix(frame)
        if hdr.is_hdr(frame):  # scaling comes first, so that fewer pixels are tone-mapped
            frame = self._hdr_scaler.reformat(
                frame, width, height, hdr.PIXEL_FORMAT, interpolation=interpolation
            )
            frame = self._tone_mapper.apply(frame)
        scaled = self._scaler.reformat(
            frame, width, height, pixel_format, interpolation=interpolation
        )
        return np.asarray(scaled.to_ndarray(), np.uint8)


def _centre_on_black(image: ImageArray, size: tuple[int, int]) -> ImageArray:
    width, height = size
    image_height, image_width, channels = image.shape
    canvas = np.zeros((height, width, channels), np.uint8)
    canvas[:, :, 3:] = _OPAQUE  # the alpha channel, if there is one
    left = (width - image_width) // 2
    top = (height - image_height) // 2
    canvas[top : top + image_height, left : left + image_width] = image
    return canvas
