"""Flips, changes of size, interlacing, HDR and colour tags, compared with the ffmpeg program."""

import math
import struct

import av
import cv2
import numpy as np
import pytest
from numbered_videos import (
    H264,
    MPEG2,
    difference,
    ffmpeg_frames,
    join_bytewise,
    read_shuffled,
    run_ffmpeg,
)

from dvcapp.core.time import Span
from dvcapp.media.cutting import cut_clip
from dvcapp.media.filmstrip import read_filmstrip_chunks
from dvcapp.media.frames import FrameReader, to_upright_array
from dvcapp.media.probe import probe, probe_with_frame

COSINE_30, SINE_30 = math.cos(math.pi / 6), 0.5
MATRICES = [
    *((a, 0, 0, d) for a in (1, -1) for d in (1, -1)),
    *((0, b, c, 0) for b in (1, -1) for c in (1, -1)),
    (COSINE_30, SINE_30, -SINE_30, COSINE_30),
]
MOVING = "-f lavfi -i testsrc2=s=160x96:r=50:d=1.6"
# FFmpeg's usual recipe, which ends in RGB so that no colour is subsampled a second time.
TONE_MAPPING = (
    "zscale=t=linear:npl=100,format=gbrpf32le,zscale=p=bt709,tonemap=hable:desat=0,"
    "zscale=t=bt709,format=gbrp"
)
ORANGE = (200, 100, 30)


def write_with_matrix(path, matrix):
    run_ffmpeg("-f lavfi -i testsrc2=s=160x96:d=0.2", H264, path)
    a, b, c, d = (round(value * 2**16) for value in matrix)
    data = bytearray(path.read_bytes())
    start = data.rindex(b"tkhd") + 44
    data[start : start + 20] = struct.pack(">5i", a, b, 0, c, d)
    path.write_bytes(data)
    return path


def write_square(path, width, height, pixel_aspect=1):
    """Write a second of a white square, in a picture of this displayed size."""
    scene = f"color=gray:s={width}x{height}:d=1,drawbox=(iw-60)/2:(ih-60)/2:60:60:white:fill"
    squeeze = f"scale=iw/{pixel_aspect}:ih,setsar={pixel_aspect}"
    run_ffmpeg(f"-f lavfi -i {scene},{squeeze}", H264, path)
    return path


def write_interlaced(path, codec, order="tff"):
    fields = f"-vf interlace=scan={order}:lowpass=0 -flags +ildct+ilme -top {int(order == 'tff')}"
    run_ffmpeg(MOVING, fields, codec, path)
    return path


def write_hdr(path, transfer, x265_options=""):
    """Write a few frames of blurred colours, with white at 400 nits."""
    scene = "testsrc2=s=160x96:d=0.16,gblur=sigma=8"
    to_hdr = f"zscale=tin=bt709:pin=bt709:t={transfer}:p=bt2020:m=bt2020nc:r=tv:npl=400"
    tags = f"-color_trc {transfer} -color_primaries bt2020 -colorspace bt2020nc"
    codec = f"-c:v libx265 -preset ultrafast -crf 10 -x265-params log-level=none{x265_options}"
    run_ffmpeg(
        f"-f lavfi -i {scene},hue=s=0.6 -vf format=gbrp,{to_hdr},format=yuv420p10le",
        tags,
        codec,
        path,
    )
    return path


def write_orange(path, size, matrix, tags=""):
    scene = f"color=0x{bytes(ORANGE).hex()}:s={size}:d=0.08,format=rgb24"
    run_ffmpeg(
        f"-f lavfi -i {scene} -vf scale=out_color_matrix={matrix},format=yuv420p", H264, path
    )
    tagged = path.with_stem("tagged")
    run_ffmpeg("-i", path, f"-c copy -bsf:v h264_metadata=matrix_coefficients={tags or 2}", tagged)
    return tagged


@pytest.mark.parametrize("matrix", MATRICES, ids=str)
def test_every_display_matrix_is_applied(tmp_path, matrix):
    path = write_with_matrix(tmp_path / "v.mp4", matrix)
    # At other angles than right ones, ffmpeg blurs the colours by rotating them while subsampled.
    tolerance = 1.5 if 0 in matrix else 6
    assert difference(read_shuffled(path), ffmpeg_frames(path, probe(path).size)) < tolerance


@pytest.mark.parametrize(
    ("shapes", "grey_fractions"),
    [
        ([(320, 180), (180, 320), (640, 360)], [1, 0.32, 1]),
        ([(180, 320), (320, 180)], [1, 0.32]),
        ([(320, 180), (320, 180, 2), (160, 180, 0.5)], [1, 1, 0.5]),
    ],
    ids=["turned and enlarged", "portrait first", "pixels change shape"],
)
def test_a_square_stays_square_when_the_size_changes(tmp_path, shapes, grey_fractions):
    parts = [write_square(tmp_path / f"{n}.ts", *shape) for n, shape in enumerate(shapes)]
    images = read_shuffled(join_bytewise(tmp_path / "v.ts", parts))[..., 1]
    assert len(images) == 25 * len(shapes)
    for index, image in enumerate(images):
        rows, columns = np.nonzero(image > 200)
        assert np.ptp(rows) == pytest.approx(np.ptp(columns), abs=2)
        assert (image > 60).mean() == pytest.approx(grey_fractions[index // 25], abs=0.01)


@pytest.mark.parametrize(
    ("name", "codec", "order"),
    [
        ("v.mp4", H264, "tff"),
        ("v.ts", H264, "bff"),
        ("v.avi", H264, "tff"),
        ("v.mpg", MPEG2, "bff"),
        ("v.mkv", "-c:v ffv1 -g 1", "tff"),
    ],
)
def test_interlaced_frames_are_deinterlaced_as_by_bwdif(tmp_path, name, codec, order):
    path = write_interlaced(tmp_path / name, codec, order)
    images = read_shuffled(path)
    expected = ffmpeg_frames(path, filters="bwdif=send_frame")
    assert max(map(difference, images, expected)) < 0.3
    assert difference(images, ffmpeg_frames(path)) > 1
    with FrameReader(probe(path)) as reader:
        assert np.array_equal([reader.read_rgb(index) for index in range(40)], images)


def test_only_the_interlaced_part_of_a_video_is_deinterlaced(tmp_path):
    run_ffmpeg(MOVING, "-r 25 -frames:v 30", H264, tmp_path / "first.ts")
    parts = [tmp_path / "first.ts", write_interlaced(tmp_path / "second.ts", H264)]
    path = join_bytewise(tmp_path / "v.ts", parts)
    expected = ffmpeg_frames(path, filters="bwdif=send_frame:deint=interlaced")
    assert max(map(difference, read_shuffled(path), expected)) < 0.3
    for index in range(52, 57):
        with FrameReader(probe(path)) as reader:  # it has not yet met an interlaced frame
            assert difference(reader.read_rgb(index), expected[index]) < 0.3


@pytest.mark.parametrize(
    ("transfer", "metadata"),
    [
        ("arib-std-b67", ""),
        ("smpte2084", ""),
        ("smpte2084", ":max-cll=400,200"),
        ("smpte2084", ":master-display=G(1,1)B(1,1)R(1,1)WP(1,1)L(40000000,1)"),
    ],
    ids=["HLG", "PQ", "PQ with its brightest pixel", "PQ with its mastering display"],
)
def test_hdr_is_tone_mapped_as_by_ffmpeg(tmp_path, transfer, metadata):
    path = write_hdr(tmp_path / "v.mp4", transfer, metadata)
    expected = ffmpeg_frames(path, filters=TONE_MAPPING)
    assert difference(read_shuffled(path), expected) < 1.5
    assert difference(ffmpeg_frames(path), expected) > 10


@pytest.mark.parametrize(
    ("size", "matrix", "tag"),
    [
        ("1280x720", "bt709", None),
        ("720x1280", "bt709", None),
        ("720x576", "bt601", None),
        ("360x640", "bt601", None),
        ("1280x720", "bt601", 6),
        ("160x96", "bt709", 1),
        ("160x96", "bt2020", 10),
    ],
)
def test_the_colour_matrix_is_the_tagged_one_or_else_follows_the_size(tmp_path, size, matrix, tag):
    images = read_shuffled(write_orange(tmp_path / "v.mp4", size, matrix, tag))
    assert images[0, 40, 40] == pytest.approx(ORANGE, abs=3)


@pytest.mark.parametrize("tag", [3, 8, 11, 14, 200])
def test_an_unusual_colour_tag_counts_as_none(tmp_path, tag):
    images = read_shuffled(write_orange(tmp_path / "v.mp4", "160x96", "bt601", tag))
    assert images[0, 40, 40] == pytest.approx(ORANGE, abs=3)


@pytest.mark.parametrize(
    "write",
    [
        lambda path: write_with_matrix(path, (0, 1, 1, 0)),
        lambda path: write_interlaced(path, H264),
        lambda path: write_hdr(path, "arib-std-b67"),
        lambda path: write_orange(path, "1280x720", "bt709"),
        lambda path: write_orange(path, "160x96", "bt601", 8),
    ],
    ids=["transposed", "interlaced", "HDR", "untagged HD", "unusual tag"],
)
def test_player_thumbnails_models_and_clips_show_one_picture(tmp_path, write):
    media, first_frame = probe_with_frame(write(tmp_path / "v.mp4"))
    chunks = [chunk for chunk in read_filmstrip_chunks(media) if chunk]
    time_us, thumbnail = next(iter(chunks[-1].thumbnails.items()))
    index = media.frame_index_at(time_us)
    with FrameReader(media) as reader:
        for_model = reader.read_rgb(index)
        for_player = reader.to_array(reader.read_frame(index), media.size, "bgra", "BILINEAR")
        _, jpeg = cv2.imencode(".jpg", reader.read_rgb(index, thumbnail.shape[1::-1]))
        assert difference(thumbnail, cv2.imdecode(jpeg, cv2.IMREAD_COLOR)) < 2  # no deblocking
        if first_frame is not None:
            offered = to_upright_array(first_frame, media, media.size, "rgb24", "BICUBIC")
            assert np.array_equal(offered, reader.read_rgb(0))
    assert difference(cv2.cvtColor(for_player, cv2.COLOR_BGRA2RGB), for_model) < 1

    clip = tmp_path / "clip.mp4"
    cut_clip(media, Span(time_us, media.duration_us), clip)
    in_clip = ffmpeg_frames(clip, media.size)[0]
    # Blurring hides the noise of encoding again, but not a shift in colour.
    assert difference(cv2.blur(in_clip, (9, 9)), cv2.blur(for_model, (9, 9))) < 3
    with av.open(str(clip)) as container:
        frame = next(container.decode(video=0))
    tags = (frame.colorspace, frame.color_primaries, frame.color_trc, frame.color_range)
    assert tags == (1, 1, 1, 1)  # BT.709, in limited range
    assert not frame.interlaced_frame
