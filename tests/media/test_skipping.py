"""A seek skips the frames that nothing refers to, and still gives the exact frame."""

import random

import av
import numpy as np
import pytest
from numbered_videos import run_ffmpeg

from dvcapp.media.frames import FrameReader
from dvcapp.media.probe import probe
from dvcapp.media.seeking import NonReferenceFrames

# With noise, every frame differs, and so would one that was predicted from a wrong reference.
SOURCE = "-f lavfi -i testsrc2=size=160x128:rate=25:duration=2.4,noise=alls=12:allf=t"
X264 = "-c:v libx264 -preset fast -x264-params keyint=22:scenecut=0:b-adapt=0"
X265 = "-c:v libx265 -preset ultrafast -x265-params keyint=22:log-level=none:b-adapt=0"


def encode(path, options):
    run_ffmpeg(SOURCE, options, "-pix_fmt yuv420p", path)
    return path


@pytest.mark.parametrize(
    ("options", "suffix", "withholds_packets"),
    [
        (X264, "mp4", True),
        (f"{X264}:open-gop=1", "mp4", True),
        (f"{X264}:open-gop=1:b-pyramid=strict:slices=3:aud=1", "mkv", True),
        (f"{X264}:pic-struct=1", "mp4", False),  # each packet has a message for the decoder too
        (f"{X264}:open-gop=1", "ts", False),
        (f"{X265}:open-gop=1", "mp4", True),
        (f"{X265}:open-gop=0:radl=2:min-keyint=22:scenecut=0:aud=1", "mkv", True),
        (f"{X265}:temporal-layers=1", "mp4", False),
        (X265, "ts", False),
        ("-c:v mpeg2video -bf 2 -g 12", "mkv", False),
    ],
)
def test_a_seek_gives_the_same_bits_as_decoding_everything(
    tmp_path, options, suffix, withholds_packets
):
    path = encode(tmp_path / f"video.{suffix}", options)
    with av.open(path) as container:
        expected = [frame.to_ndarray() for frame in container.decode(video=0)]
    indices = random.Random(0).sample(range(len(expected)), len(expected))
    with FrameReader(probe(path)) as reader:
        for index in indices:
            assert np.array_equal(reader.read_frame(index).av_frame.to_ndarray(), expected[index])

    with av.open(path) as container:
        frames = NonReferenceFrames(container.streams.video[0])
        withheld = [
            each for each in container.demux() if each.size and frames.is_only_content_of(each)
        ]
    assert (frames.can_be_skipped and len(withheld) > 10) == withholds_packets


def test_a_damaged_packet_is_left_to_the_decoder(tmp_path):
    with av.open(encode(tmp_path / "video.mp4", X264)) as container:
        frames = NonReferenceFrames(container.streams.video[0])
        data = bytes(next(filter(frames.is_only_content_of, container.demux())))
    for damaged in (data[:-1], data + b"\0", data[:3], data + b"\0\0\0\1\x68"):
        assert not frames.is_only_content_of(av.Packet(damaged))
