"""Decide which column names a table's videos.

Two videos must not become one, and a speaker or a row number must not become a video. A name such
as "id" or "name" can mean any of these, so its values and the events' times decide. Events of
different videos overlap freely, while those of different speakers take turns on one timeline.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

from dvcapp.core.time import Span
from dvcapp.formats.context import ParseContext
from dvcapp.formats.tables import names
from dvcapp.formats.tables.mapping import column_error
from dvcapp.formats.tables.storage import TableRow, TableRows
from dvcapp.formats.tables.table import ColumnError, ColumnsByRole, MappedColumn, RawTable, is_blank
from dvcapp.formats.video_names import is_media_file

SPEAKER_LABEL = re.compile(
    r"(speaker|spk|person|participant|interviewe[er])[\W_]*\w{0,3}|host|guest|narrator|moderator",
    re.IGNORECASE,
)
_VIDEO_LABEL = re.compile(r"(v|vid|video|movie|img|mvi|gopr|dsc)[\W_]*\d+|v_.+", re.I)
_NUMBERED_LABEL = re.compile(r"(\D{0,20})([0-9]{1,15})")
_ID_CHARACTER = re.compile(r"[\d_]")
# Columns that divide one video's events into layers, each of which starts again at 0:00.
_LAYER_NAME = re.compile(
    "tier|track|layer|speaker|actor|person|role|type|kind|class|level|lang|author|"
    "user|worker|rater|coder|annotator|model|pass|list|sheet"
)
# Names that suit the parts of one video as well as they suit videos.
_PART_NAMES = ("title", "take", "source", "parentnumber")
_MIN_OVERLAP = 0.5  # of the time that all groups but the longest cover


@dataclass(frozen=True)
class TimedRows:
    """The rows whose times can be read. Iterating yields each with its event's span."""

    rows: TableRows
    spans: Sequence[Span | None]  # one for each of `rows`, and None for a row that is skipped

    def __bool__(self) -> bool:
        return any(span is not None for span in self.spans)

    def __iter__(self) -> Iterator[tuple[TableRow, Span]]:
        for row, span in zip(self.rows, self.spans, strict=True):
            if span is not None:
                yield row, span


class _Label(NamedTuple):
    """One row's value in a column, with its event's time."""

    text: str
    span: Span


def choose_video_columns(
    context: ParseContext, table: RawTable, columns: ColumnsByRole, rows: TimedRows
) -> list[MappedColumn]:
    """Return the columns that name the videos, best first. None means that there is one video."""
    candidates = columns.get("video", [])
    if "video" in context.options.columns or not rows:
        return candidates
    filled = [column for column in candidates if any(True for _ in table.values_of(column))]
    certain = [column for column in filled if column.tier == names.VIDEO_TIER]
    if not certain:
        certain = _columns_of_files(table, columns, rows)
    if certain:
        _check_rivals(context, table, certain, rows)
        return [*_matching_clip_names(certain[0], filled, rows), *certain]
    if context.options.video:
        return []
    for column in filled:
        if _holds_videos(context, table, column, _labels(column, rows)):
            return [column]
    if table.sheet:
        cause = f'it has several sheets of events, and "{table.sheet}" names no video'
        remedy = (
            "Use --column video=sheet if each sheet is a video, --video ID if they are all one, "
            "or --sheet NAME to read one."
        )
        raise column_error(context, table.names, cause, remedy)
    _check_unknown_columns(context, table, rows)
    return []


def _labels(column: MappedColumn, rows: TimedRows) -> list[_Label]:
    cells = ((row.values.get(column.key), span) for row, span in rows)
    return [_Label(str(value).strip(), span) for value, span in cells if not is_blank(value)]


def _columns_of_files(
    table: RawTable, columns: ColumnsByRole, rows: TimedRows
) -> list[MappedColumn]:
    """Return the columns that hold nothing but names of media files, whatever they are called."""
    taken = {each.key for role, found in columns.items() if role != "video" for each in found}
    found = []
    for key, name in table.names.items():
        column = MappedColumn(key, name)
        if key not in taken and all(is_media_file(str(each)) for each in table.values_of(column)):
            found.append(column)
    return [column for column in found if _labels(column, rows)]


def _matching_clip_names(
    best: MappedColumn, candidates: Sequence[MappedColumn], rows: TimedRows
) -> list[MappedColumn]:
    """Return a column of clip names if it gives each file one id, which is then the better name."""
    if not names.normalize_name(best.name).startswith(("file", "videofile", "videopath")):
        return []
    for column in (each for each in candidates if each.tier == names.CLIP_TIER):
        pairs = {
            (str(row.values.get(column.key)), str(row.values.get(best.key))) for row, _ in rows
        }
        clips = {clip for clip, _ in pairs}
        is_one_to_one = len(pairs) == len(clips) == len({file for _, file in pairs})
        if is_one_to_one and not any(clip.strip().isdigit() or is_blank(clip) for clip in clips):
            return [column]
    return []


def _check_rivals(
    context: ParseContext,
    table: RawTable,
    candidates: Sequence[MappedColumn],
    rows: TimedRows,
) -> None:
    """Stop if a second column of videos tells apart what the first would join."""
    best, *rivals = candidates
    if best.name == "video_id":
        # In a Hugging Face folder, "file_name" is the clip that was cut for each event.
        rivals = [rival for rival in rivals if rival.name != "file_name"]
    for rival in rivals:
        labels_by_video = defaultdict(list)
        for row, span in rows:
            video, value = row.values.get(best.key), row.values.get(rival.key)
            if not is_blank(video) and not is_blank(value):
                labels_by_video[str(video)].append(_Label(str(value).strip(), span))
        if any(map(_groups_overlap, labels_by_video.values())):
            cause = f'"{best.name}" and "{rival.name}" divide its rows into different videos'
            remedy = f'Choose one, as in --column video="{rival.name}".'
            raise column_error(context, table.names, cause, remedy)


def _holds_videos(
    context: ParseContext, table: RawTable, column: MappedColumn, labels: Sequence[_Label]
) -> bool:
    """Judge a column with a vague name by its values. Raises `ColumnError` if they do not tell."""
    texts = [label.text for label in labels]
    distinct = set(texts)
    if all(map(SPEAKER_LABEL.fullmatch, distinct)):
        return False
    if all(_VIDEO_LABEL.fullmatch(text) or "://" in text for text in distinct):
        return True
    overlap = _groups_overlap(labels)
    takes_turns = len(distinct) > 1 and not overlap
    are_numbers = all(map(str.isdigit, distinct))
    are_unique = len(distinct) == len(texts)
    is_grouped = len(distinct) == len(list(groupby(texts)))
    look_like_ids = all(map(_ID_CHARACTER.search, distinct))
    verdict: bool | None
    if column.tier == names.GROUP_TIER:
        may_be_parts = takes_turns and names.normalize_name(column.name) in _PART_NAMES
        verdict = False if may_be_parts or len(distinct) == 1 else None
    elif are_unique and (are_numbers or _count_rows(texts)):
        verdict = _judge_numbers(column, texts, overlap=overlap)
    elif are_numbers:
        verdict = True if is_grouped else None
    elif column.tier == names.NAME_TIER and not look_like_ids:
        verdict = False if takes_turns else None
        if takes_turns:
            context.warn(
                f'The rows take turns in time, so "{column.name}" was not read as the video. If '
                f'it does name videos, use --column video="{column.name}".'
            )
    elif takes_turns and (are_unique or not is_grouped or column.tier == names.NAME_TIER):
        verdict = None
    else:
        verdict = True
    if verdict is None:
        raise _question(context, table, column.name, texts[0])
    return verdict


def _judge_numbers(column: MappedColumn, texts: Sequence[str], *, overlap: bool) -> bool | None:
    """Judge a column in which every row has its own number. None means that it is unclear."""
    if column.tier == names.CLIP_TIER and overlap:
        return True
    if column.tier == names.CLIP_TIER and not texts[0].isdigit():
        return None  # "clip_1" and "clip_2" may be files, or parts of one video
    if not overlap:
        return False
    if texts[0].isdigit() and _count_rows(texts):
        return False
    return None


def _count_rows(texts: Sequence[str]) -> bool:
    """Return whether the values count up by one, as in 1, 2, 3 or "Marker 1", "Marker 2"."""
    matches = [match for text in texts if (match := _NUMBERED_LABEL.fullmatch(text))]
    if len(texts) < 2 or len(matches) < len(texts) or len({match[1] for match in matches}) > 1:
        return False
    numbers = sorted(int(match[2]) for match in matches)
    return numbers[0] <= 1 and all(later == earlier + 1 for earlier, later in pairwise(numbers))


def _check_unknown_columns(context: ParseContext, table: RawTable, rows: TimedRows) -> None:
    """Stop if the clock starts again whenever a column of unknown meaning changes."""
    for key, name in table.names.items():
        if names.match_name(name) or _LAYER_NAME.search(names.normalize_name(name)):
            continue
        labels = _labels(MappedColumn(key, name), rows)
        runs = [list(run) for _, run in groupby(labels, key=lambda label: label.text)]
        is_grouped = len(runs) == len({label.text for label in labels}) < len(labels)
        restarts = all(later[0].span < earlier[-1].span for earlier, later in pairwise(runs[:2]))
        if is_grouped and restarts and _groups_overlap(labels):
            raise _question(context, table, name, labels[0].text)


def _question(context: ParseContext, table: RawTable, name: str, example: str) -> ColumnError:
    cause = f'it is unclear whether "{name}", with values such as "{example[:40]}", names videos'
    remedy = f'Use --column video="{name}" if it does, or --video ID if all rows are of one video.'
    return column_error(context, table.names, cause, remedy)


def _groups_overlap(labels: Sequence[_Label]) -> bool:
    """Return whether the events of different values mostly cover the same times."""
    spans_by_text = defaultdict(list)
    for text, span in labels:
        spans_by_text[text].append(span)
    if len(spans_by_text) < 2:
        return False
    covered_us = [_covered_us(spans) for spans in spans_by_text.values()]
    shared_us = sum(covered_us) - _covered_us([label.span for label in labels])
    return shared_us > _MIN_OVERLAP * (sum(covered_us) - max(covered_us))


def _covered_us(spans: Sequence[Span]) -> int:
    """Return the length of the union of the spans."""
    total_us = 0
    reached_us = 0
    for span in sorted(spans):
        total_us += max(0, span.end_us - max(span.start_us, reached_us))
        reached_us = max(reached_us, span.end_us)
    return total_us
