"""Small videos whose frames show their own numbers, and the ffmpeg program as a reference."""

import random
import subprocess

import numpy as np
import pytest

from dvcapp.media.frames import FrameReader
from dvcapp.media.probe import probe

WIDTH, HEIGHT = 160, 96
H264 = "-c:v libx264 -preset veryfast -g 20"
MPEG2 = "-c:v mpeg2video -bf 2 -g 12 -q:v 2"


def run_ffmpeg(*arguments, data=b""):
    """Run ffmpeg and return its output. Text is split into words, and paths stay whole."""
    words = [word for each in arguments for word in _words(each)]
    done = subprocess.run(["ffmpeg", "-v", "error", "-y", *words], input=data, capture_output=True)
    if b"Unknown encoder" in done.stderr or b"No such filter" in done.stderr:
        pytest.skip(f"this ffmpeg lacks something: {done.stderr.decode()}")
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def _words(argument):
    return argument.split() if isinstance(argument, str) else [argument]


def write_numbered(path, count, options, first=0):
    """Write 25 frames a second, each with its number in binary along the top."""
    rows, columns = np.mgrid[:HEIGHT, :WIDTH]
    pattern = 40 + (columns // 8 * 37 + rows // 8 * 59) % 170  # so that no frame looks like a cut
    frames = np.repeat(pattern[None].astype(np.uint8), count, axis=0)
    bits = np.arange(first, first + count)[:, None] >> np.arange(10) & 1
    frames[:, :16] = np.repeat(16 + 219 * bits, 16, axis=1)[:, None]
    source = f"-f rawvideo -pix_fmt gray -s {WIDTH}x{HEIGHT} -r 25 -i -"
    run_ffmpeg(source, options, "-pix_fmt yuv420p", path, data=frames.tobytes())
    return path


def join_bytewise(path, parts):
    path.write_bytes(b"".join(part.read_bytes() for part in parts))
    return path


def number_in(image):
    return sum(1 << bit for bit in range(10) if image[8, 8 + 16 * bit, 1] > 128)


def ffmpeg_frames(path, size=(WIDTH, HEIGHT), filters="null"):
    """Return every frame that the ffmpeg program decodes, as [frames, height, width, RGB]."""
    data = run_ffmpeg("-i", path, f"-vf {filters} -vsync passthrough -pix_fmt rgb24 -f rawvideo -")
    width, height = size
    return np.frombuffer(data, np.uint8).reshape(-1, height, width, 3)


def read_shuffled(path):
    """Return every frame as dvcapp reads it, in the video's order but read in a random one."""
    media = probe(path)
    indices = list(range(len(media.frame_times_us)))
    random.Random(0).shuffle(indices)
    with FrameReader(media) as reader:
        images = {index: reader.read_rgb(index) for index in indices}
    return np.stack([images[index] for index in sorted(images)])


def difference(first, second):
    """Return the mean absolute difference of two images, in levels of 255."""
    assert first.shape == second.shape
    return np.abs(first.astype(float) - second).mean()
