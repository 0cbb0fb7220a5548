"""Finding the packets that a frame is decoded from, and those that it does not need."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream

from dvcapp.media.container import can_seek_to_bytes, demux_packets, open_container
from dvcapp.media.probe import MediaInfo
from dvcapp.media.timestamps import MISSING, RepairedTimestamps

Packets = Iterator["av.Packet[Any]"]

_RESYNC_PACKETS = 3  # in a program stream, the packets just after a seek can be incomplete

# MP4 and Matroska describe H.264 and HEVC streams in a record, which ISO/IEC 14496-15 defines. It
# has one byte with the size of the length before each NAL unit, and in HEVC the number of layers.
_RECORD_VERSION = b"\x01"
_LAYOUT_BYTE_INDEX = {"h264": 4, "hevc": 21}
# The first bytes of the NAL units that no other frame depends on: slices that are marked as
# non-reference, and the delimiter of a frame. HEVC has the unit's type in bits 1 to 6.
_DISPOSABLE_HEADERS = {
    "h264": {1, 9},
    "hevc": {unit_type << 1 for unit_type in (0, 2, 4, 6, 8, 35)},
}


class NonReferenceFrames:
    """Knows whether a stream has frames that no other refers to, and recognises their packets."""

    def __init__(self, stream: VideoStream) -> None:
        codec = stream.codec_context.name
        record = stream.codec_context.extradata or b""
        self._headers = _DISPOSABLE_HEADERS.get(codec, set())
        self._length_size = 0  # in bytes; 0 if the packets' units cannot be found by their lengths
        layer_count = 0
        index = _LAYOUT_BYTE_INDEX.get(codec)
        if index is not None and record.startswith(_RECORD_VERSION) and len(record) > index:
            self._length_size = (record[index] & 0b11) + 1
            layer_count = record[index] >> 3 & 0b111
        # In HEVC, a non-reference frame can still be referred to from a higher temporal layer.
        is_plain_hevc = codec == "hevc" and layer_count == 1
        self.can_be_skipped = is_plain_hevc or codec in ("h264", "mpeg2video")

    def is_only_content_of(self, packet: "av.Packet[Any]") -> bool:
        """Return whether a packet is known to hold such a frame and nothing else."""
        if not self._length_size:
            return False
        data = memoryview(packet)
        position = 0
        while (start := position + self._length_size) < len(data):
            if data[start] not in self._headers:
                return False
            position = start + int.from_bytes(data[position:start])
        return position == len(data)


class TimestampSeeker:
    """Seeks in a video whose timestamps identify its frames."""

    def __init__(self, media: MediaInfo, container: InputContainer, stream: VideoStream) -> None:
        self._keyframes = media.keyframes
        self._container = container
        self._stream = stream

    def close(self) -> None:
        """Do nothing, since the container belongs to the caller."""

    def attempts(self, gop: int) -> Iterator[tuple[Packets, bool]]:
        """Yield the packets from a keyframe on, and whether that is the last resort.

        The first attempt aims at row `gop` of the video's keyframes, and the others further back.
        Some containers index their keyframes by presentation time and some by decoding time, and
        some land later than they were asked to.
        """
        pts, dts = self._keyframes[gop]
        _, previous_dts = self._keyframes[max(0, gop - 1)]
        _, first_dts = self._keyframes[0]
        timestamps = [pts, dts, previous_dts, first_dts - 1]
        for attempt, timestamp in enumerate(timestamps, start=1):
            try:
                self._container.seek(int(timestamp), stream=self._stream)
            except av.FFmpegError:
                continue
            packets = demux_packets(self._container, self._stream)
            keyframe = next((packet for packet in packets if packet.is_keyframe), None)
            if keyframe is not None:
                packets = chain([keyframe], packets)
            yield packets, attempt == len(timestamps)


class PositionSeeker:
    """Seeks in a video with repaired timestamps, and gives its packets those timestamps.

    After a seek, it recognises a packet by its position and size, and counts on from there.
    """

    def __init__(
        self,
        media: MediaInfo,
        repaired: RepairedTimestamps,
        container: InputContainer,
        stream: VideoStream,
    ) -> None:
        self._media = media
        self._table = repaired.packets
        self._pts = repaired.pts
        self._container = container
        self._stream = stream
        self._reopened: InputContainer | None = None

    def close(self) -> None:
        if self._reopened is not None:
            self._reopened.close()
            self._reopened = None

    def attempts(self, gop: int) -> Iterator[tuple[Packets, bool]]:
        """Yield what `TimestampSeeker.attempts` does."""
        for row in sorted({gop, max(0, gop - 1), max(0, gop - 2), 0}, reverse=True):
            number = self._keyframe_number(row)
            packets = self._seek_to_packet(number, row) or self._read_up_to_packet(number)
            self._stream.codec_context.flush_buffers()
            yield self._with_repaired_pts(packets, number), row == 0

    def _keyframe_number(self, row: int) -> int:
        return int((self._pts == self._media.keyframes[row, 0]).argmax())

    def _seek_to_packet(self, number: int, row: int) -> Packets | None:
        """Return the packets from that of `number` on, or None if no seek lands before it."""
        by_bytes = can_seek_to_bytes(self._container)
        offsets = self._byte_offsets(number) if by_bytes else self._timestamps(number, row)
        for offset in offsets:
            try:
                self._container.seek(offset, stream=self._stream, unsupported_byte_offset=by_bytes)
            except av.FFmpegError:
                continue
            packets = self._skip_to_packet(demux_packets(self._container, self._stream), number)
            if packets is not None:
                return packets
        return None

    def _byte_offsets(self, number: int) -> list[int]:
        positions = self._table["position"][: number + 1]
        known = positions[positions != MISSING]
        if len(known) == 0:
            return []
        return [int(known[-1]), int(known[max(0, len(known) - _RESYNC_PACKETS)])]

    def _timestamps(self, number: int, row: int) -> list[int]:
        keyframe = self._table[number]
        previous = self._table[self._keyframe_number(max(0, row - 1))]
        timestamps = [keyframe["pts"], keyframe["dts"], previous["dts"]]
        return [int(timestamp) for timestamp in timestamps if timestamp != MISSING]

    def _skip_to_packet(self, packets: Packets, number: int) -> Packets | None:
        for packet in packets:
            if packet.pos is None:
                continue
            is_same = (self._table["position"] == packet.pos) & (self._table["size"] == packet.size)
            matches = np.flatnonzero(is_same)
            if len(matches) != 1:
                continue
            if matches[0] > number:
                return None
            wanted = next(islice(chain([packet], packets), number - matches[0], None), None)
            if wanted is None or wanted.size != self._table["size"][number]:
                return None
            return chain([wanted], packets)
        return None

    def _read_up_to_packet(self, number: int) -> Packets:
        """Return the packets from that of `number` on, by counting from the start of the file."""
        self.close()
        self._reopened = open_container(self._media.path)
        stream = self._reopened.streams[self._stream.index]
        return islice(demux_packets(self._reopened, stream), number, None)

    def _with_repaired_pts(self, packets: Packets, first_number: int) -> Packets:
        for pts, packet in zip(self._pts[first_number:], packets, strict=False):
            packet.pts = None if pts == MISSING else int(pts)
            packet.dts = None
            yield packet


Seeker = TimestampSeeker | PositionSeeker


def make_seeker(media: MediaInfo, container: InputContainer, stream: VideoStream) -> Seeker:
    """Return the kind of seeker that a video needs, for an open container of it."""
    if media.repaired is None:
        return TimestampSeeker(media, container, stream)
    return PositionSeeker(media, media.repaired, container, stream)
