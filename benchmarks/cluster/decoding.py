"""Measure the CPU time of reading one frame a second, as the default proposer does.

A GPU does not shorten it, so it tells how many cores each GPU of a cluster needs.

Usage: python benchmarks/cluster/decoding.py VIDEO
"""

import argparse
import time
from pathlib import Path

from dvcapp.core.time import SECOND_US
from dvcapp.media.frames import FrameReader
from dvcapp.media.probe import probe

FRAME_SIZE = 168, 126  # as DINOv2 gets them


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("video", type=Path)
    media = probe(parser.parse_args().video)
    started_s = time.process_time()
    with FrameReader(media) as reader:
        for time_us in range(SECOND_US // 2, media.duration_us, SECOND_US):
            reader.read_rgb(media.frame_index_at(time_us), FRAME_SIZE)
    ratio = (time.process_time() - started_s) * SECOND_US / media.duration_us
    print(f"Each second of video takes {ratio:.3f} s of CPU time.")


if __name__ == "__main__":
    main()
