"""The Parquet tables of a LeRobot dataset: its episodes, and their subtasks."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dvcapp.core import limits
from dvcapp.core.errors import UserError, error_summary
from dvcapp.core.excerpts import Excerpt, with_excerpt
from dvcapp.core.time import SECOND_US, Span, to_us
from dvcapp.formats.lerobot.layout import DOWNLOAD_REMEDY, DatasetLayout
from dvcapp.formats.values import one_or_many

PERSISTENT_COLUMN = "language_persistent"
LEGACY_COLUMN = "subtask_index"  # older datasets number each frame's subtask
LEGACY_SUBTASKS_PATH = "meta/subtasks.parquet"
SUBTASK_STYLE = "subtask"

_FRAMES_PER_BATCH = 4096
_MAX_FILE_TIME_US = limits.MAX_VIDEO_HOURS * 3600 * SECOND_US

# An item of `language_persistent`, with its role, content, style, timestamp, camera and tool_calls.
LanguageRow = dict[str, Any]


@dataclass(frozen=True)
class Episode:
    """One episode, as one camera filmed it."""

    index: int
    tasks: tuple[str, ...]
    data_file: Path
    video_file: Path
    excerpt: Excerpt

    @property
    def video_path(self) -> Path:
        return with_excerpt(self.video_file, self.excerpt)


@contextmanager
def reading_table(path: Path) -> Iterator[None]:
    """Report a table that is missing, damaged or of another shape as a `UserError`."""
    try:
        yield
    except FileNotFoundError as error:
        raise UserError(path, "the dataset lacks this file", DOWNLOAD_REMEDY) from error
    except KeyError as error:
        raise UserError(path, f"it has no column {error}", DOWNLOAD_REMEDY) from error
    except (pa.ArrowException, OSError, ValueError, TypeError, OverflowError) as error:
        cause = f"it cannot be read as a LeRobot table ({error_summary(error)})"
        raise UserError(path, cause, DOWNLOAD_REMEDY) from error


def read_episodes(layout: DatasetLayout, camera: str) -> list[Episode]:
    """Return the dataset's episodes in order. Cameras may differ in their files and offsets."""
    folder = layout.root / "meta" / "episodes"
    episodes = {}
    for path in sorted(folder.glob("*/[!.]*.parquet")):
        with reading_table(path), pq.ParquetFile(path) as file:
            columns = [name for name in file.schema_arrow.names if not name.startswith("stats/")]
            for row in file.read(columns).to_pylist():
                episode = _episode_from_row(row, layout, camera)
                episodes[episode.index] = episode
    if not episodes:
        raise UserError(folder, "it lists no episodes", DOWNLOAD_REMEDY)
    return [episodes[index] for index in sorted(episodes)]


def _episode_from_row(row: dict[str, Any], layout: DatasetLayout, camera: str) -> Episode:
    index = int(row["episode_index"])
    video = {
        key: row[f"videos/{camera}/{key}"]
        for key in ("chunk_index", "file_index", "from_timestamp", "to_timestamp")
    }
    span = Span(to_us(float(video["from_timestamp"])), to_us(float(video["to_timestamp"])))
    if index < 0 or not 0 <= span.start_us < span.end_us <= _MAX_FILE_TIME_US:
        raise ValueError(f"episode {index} has impossible times")
    return Episode(
        index=index,
        tasks=tuple(str(task) for task in one_or_many(row.get("tasks")) if task),
        data_file=layout.data_file(int(row["data/chunk_index"]), int(row["data/file_index"])),
        video_file=layout.video_file(camera, int(video["chunk_index"]), int(video["file_index"])),
        excerpt=Excerpt(f"episode_{index:06}", span),
    )


def read_language_rows(layout: DatasetLayout, data_file: Path) -> dict[int, list[LanguageRow]]:
    """Return the persistent language of each episode in a data file, by the episode's index.

    An older dataset's numbered subtasks are given in the same form. There, a row without content
    marks the start of frames that have no subtask.
    """
    rows: dict[int, list[LanguageRow]] = {}
    with reading_table(data_file), pq.ParquetFile(data_file) as file:
        names = file.schema_arrow.names
        if PERSISTENT_COLUMN in names:
            # Every frame repeats its episode's list, so only the first frame's is converted.
            columns = ["episode_index", PERSISTENT_COLUMN]
            for batch in file.iter_batches(_FRAMES_PER_BATCH, columns=columns):
                indices = batch["episode_index"].to_numpy(zero_copy_only=False)
                for start, _ in equal_runs(indices):
                    items = batch[PERSISTENT_COLUMN][start].as_py() or ()
                    rows.setdefault(int(indices[start]), [dict(item) for item in items])
        if LEGACY_COLUMN in names:
            table = file.read(["episode_index", "timestamp", LEGACY_COLUMN])
            for index, subtasks in _legacy_subtasks(table, _legacy_names(layout)).items():
                if not any(map(is_subtask, rows.setdefault(index, []))):
                    rows[index] += subtasks
    return rows


def is_subtask(row: LanguageRow) -> bool:
    return row.get("style") == SUBTASK_STYLE


def subtask_row(text: str | None, timestamp_s: float) -> LanguageRow:
    return {"role": "assistant", "content": text, "style": SUBTASK_STYLE, "timestamp": timestamp_s}


def equal_runs(values: "np.ndarray[Any, Any]") -> Iterator[tuple[int, int]]:
    """Yield the start and the stop of each run of equal values."""
    if len(values) == 0:
        return
    starts = [0, *(np.flatnonzero(values[1:] != values[:-1]) + 1).tolist()]
    yield from zip(starts, [*starts[1:], len(values)], strict=True)


def _legacy_subtasks(table: pa.Table, names: dict[int, str]) -> dict[int, list[LanguageRow]]:
    indices = table["episode_index"].to_numpy()
    timestamps = table["timestamp"].to_numpy()
    numbers = table[LEGACY_COLUMN].fill_null(-1).to_numpy()
    return {
        int(indices[start]): [
            subtask_row(names.get(int(numbers[start + first])), float(timestamps[start + first]))
            for first, _ in equal_runs(numbers[start:stop])
        ]
        for start, stop in equal_runs(indices)
    }


def _legacy_names(layout: DatasetLayout) -> dict[int, str]:
    """Return each numbered subtask's text, which is the table's pandas index under any name."""
    path = layout.root / LEGACY_SUBTASKS_PATH
    with reading_table(path), pq.ParquetFile(path) as file:
        columns: dict[str, Sequence[Any]] = file.read().to_pydict()
        numbers = columns.pop(LEGACY_COLUMN)
        texts = columns.get("subtask") or next(iter(columns.values()), ())
        return {int(number): str(text) for number, text in zip(numbers, texts, strict=True)}
