"""Works out the stride of App+Mot features from the CSV files that are published with them.

Each line of such a file gives a video's name, its duration in seconds and its number of frames.
The features have a row for every nth frame, about two a second, but ActivityNet and YouCook2 round
n by different rules. At 25 frames a second, the wrong rule misplaces a row by 8% of its time.

A file states its rule with the line `stride_rule,activitynet` or `stride_rule,youcook2`. The
published files have no such line, so their rule is guessed from their name, with a notice.
"""

import csv
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from pathlib import Path

from dvcapp.core.dataset import name_variants
from dvcapp.core.errors import UserError
from dvcapp.core.progress import ProgressReporter
from dvcapp.core.time import to_us
from dvcapp.engine.extractors.arrays import explain_read_errors

_ROWS_PER_SECOND = 2
_DELIMITERS = ";\t,"
_YOUCOOK2_NAME_PARTS = ("yc2", "youcook")
_RULE_KEY = "stride_rule"
_RULE_LINES = f'the line "{_RULE_KEY},activitynet" or "{_RULE_KEY},youcook2"'


class _StrideRule(StrEnum):
    ACTIVITYNET = "activitynet"
    YOUCOOK2 = "youcook2"


@dataclass(frozen=True)
class _StrideTable:
    """The contents of one CSV file."""

    path: Path
    rule: _StrideRule
    is_rule_stated: bool
    strides_us: dict[str, int]  # by the video's name


class AppMotStrides:
    """Looks up each video's stride in some CSV files, which are read on first use.

    A file that states its rule takes precedence over one that does not, and otherwise a later file
    over an earlier one. Of several files with the same name and no rule, only the first is used.
    """

    def __init__(self, csv_paths: Sequence[Path]) -> None:
        self._csv_paths = csv_paths
        self._reported_guesses: set[Path] = set()

    def stride_us(self, video_name: str, features_path: Path, reporter: ProgressReporter) -> int:
        """Return the time between a video's rows. Raises `UserError` if no file lists it."""
        for name in name_variants(video_name):
            table = self._table_by_video.get(name)
            if table is not None:
                self._report_guess(table, reporter)
                return table.strides_us[name]
        raise UserError(
            features_path,
            "nothing says how many seconds one of its rows lasts",
            f"Add a CSV file to --features, with a line like {video_name},SECONDS,FRAMES.",
        )

    @cached_property
    def _table_by_video(self) -> dict[str, _StrideTable]:
        guessed_by_file_name: dict[str, _StrideTable] = {}
        stated = []
        for path in self._csv_paths:
            table = _read_table(path)
            if table.is_rule_stated:
                stated.append(table)
            else:
                guessed_by_file_name.setdefault(path.name, table)
        by_rising_precedence = [*guessed_by_file_name.values(), *stated]
        return {name: table for table in by_rising_precedence for name in table.strides_us}

    def _report_guess(self, table: _StrideTable, reporter: ProgressReporter) -> None:
        if table.is_rule_stated or table.path in self._reported_guesses:
            return
        self._reported_guesses.add(table.path)
        reporter.notice(
            f"{table.path} does not say how its App+Mot features were sampled, so dvcapp assumed "
            f"the {table.rule} rule from the file's name. The wrong rule shifts the features in "
            f"time. To state the rule, add {_RULE_LINES} to the file."
        )


def _read_table(path: Path) -> _StrideTable:
    with explain_read_errors(path), path.open(encoding="utf-8-sig", newline="") as file:
        lines = file.readlines()
        delimiter = max(_DELIMITERS, key="".join(lines).count)
        rows = list(csv.reader(lines, delimiter=delimiter))

    stated_rule = _find_stated_rule(lines, path)
    rule = _guess_rule(path) if stated_rule is None else stated_rule
    strides_us = {}
    for row in rows:
        try:
            stride_us = _stride_us(rule, duration_s=float(row[1]), frame_count=float(row[2]))
        except (IndexError, ValueError, ArithmeticError):  # a header, the rule, or another table
            continue
        strides_us[row[0].strip()] = stride_us
    return _StrideTable(path, rule, is_rule_stated=stated_rule is not None, strides_us=strides_us)


def _find_stated_rule(lines: Sequence[str], path: Path) -> _StrideRule | None:
    """Return the rule that a file states. Its line may use another delimiter than the rest."""
    stated_names = set()
    for line in lines:
        words = re.findall(r'[^\s,;"]+', line.lower())
        if words and words[0] == _RULE_KEY:
            stated_names.add(" ".join(words[1:]))
    if not stated_names:
        return None
    if len(stated_names) > 1:
        remedy = "Put each dataset's videos in a CSV file of their own."
        raise UserError(path, f"it states more than one {_RULE_KEY}", remedy)
    [name] = stated_names
    try:
        return _StrideRule(name)
    except ValueError:
        cause = f'its {_RULE_KEY} "{name}" is not known'
        raise UserError(path, cause, f"Use {_RULE_LINES}.") from None


def _guess_rule(path: Path) -> _StrideRule:
    if any(part in path.name.lower() for part in _YOUCOOK2_NAME_PARTS):
        return _StrideRule.YOUCOOK2
    return _StrideRule.ACTIVITYNET


def _stride_us(rule: _StrideRule, *, duration_s: float, frame_count: float) -> int:
    frames_per_row: float
    if rule is _StrideRule.YOUCOOK2:
        frames_per_row = math.ceil(frame_count / duration_s / _ROWS_PER_SECOND)
    else:
        frames_per_row = frame_count // int(duration_s) // _ROWS_PER_SECOND
    return max(1, to_us(duration_s * frames_per_row / frame_count))
