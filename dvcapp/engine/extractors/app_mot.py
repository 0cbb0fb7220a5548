"""Works out the stride of App+Mot features from the CSV files that are published with them.

Each line of such a file gives a video's name, its duration in seconds and its number of frames.
The features have a row for every nth frame, about two a second. ActivityNet and YouCook2 round n
differently.
"""

import csv
import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from dvcapp.core.dataset import name_variants
from dvcapp.core.errors import UserError
from dvcapp.core.time import to_us
from dvcapp.engine.extractors.arrays import explain_read_errors

_ROWS_PER_SECOND = 2
_DELIMITERS = ";\t,"
_YOUCOOK2_NAME_PARTS = ("yc2", "youcook")


class AppMotStrides:
    """Looks up each video's stride in some CSV files, which are read on first use."""

    def __init__(self, csv_paths: Sequence[Path]) -> None:
        self._csv_paths = csv_paths

    def stride_us(self, video_name: str, features_path: Path) -> int:
        """Return the time between a video's rows. Raises `UserError` if no file lists it."""
        for name in name_variants(video_name):
            if name in self._strides_us:
                return self._strides_us[name]
        raise UserError(
            features_path,
            "nothing says how many seconds one of its rows lasts",
            f"Add a CSV file to --features, with a line like {video_name},SECONDS,FRAMES.",
        )

    @cached_property
    def _strides_us(self) -> dict[str, int]:
        strides_us = {}
        for path in self._csv_paths:
            is_youcook2 = any(part in path.name.lower() for part in _YOUCOOK2_NAME_PARTS)
            for row in _read_rows(path):
                try:
                    stride_us = _stride_us(float(row[1]), float(row[2]), is_youcook2=is_youcook2)
                except (IndexError, ValueError, ArithmeticError):  # a header, or another table
                    continue
                strides_us[row[0].strip()] = stride_us
        return strides_us


def _read_rows(path: Path) -> list[list[str]]:
    """Read a CSV file, with whichever delimiter is most frequent in it."""
    with explain_read_errors(path), path.open(encoding="utf-8-sig", newline="") as file:
        lines = file.readlines()
        delimiter = max(_DELIMITERS, key="".join(lines).count)
        return list(csv.reader(lines, delimiter=delimiter))


def _stride_us(duration_s: float, frame_count: float, *, is_youcook2: bool) -> int:
    frames_per_row: float
    if is_youcook2:
        frames_per_row = math.ceil(frame_count / duration_s / _ROWS_PER_SECOND)
    else:
        frames_per_row = frame_count // int(duration_s) // _ROWS_PER_SECOND
    return max(1, to_us(duration_s * frames_per_row / frame_count))
