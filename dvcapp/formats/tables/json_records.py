"""Find the events in JSON of any shape, and make flat records of them.

An event inherits the video that the objects around it name. Failing that, it gets the keys that
lead to it, since {"v1": [event]} names a video too.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from dvcapp.core.splits import canonical_split
from dvcapp.formats.context import FileLocation, ParseContext
from dvcapp.formats.tables import mapping, names
from dvcapp.formats.tables.storage import TableRow, TableRows
from dvcapp.formats.tables.table import ColumnsByRole, RawTable, quote_names
from dvcapp.formats.tables.video_column import SPEAKER_LABEL
from dvcapp.formats.times import split_range
from dvcapp.formats.values import as_text, replace_surrogates
from dvcapp.formats.video_names import is_media_file
from dvcapp.system.packed_list import PackedList

# Keys whose items divide one video into layers.
_LAYER_KEYS = frozenset({"speakers", "tiers", "tracks", "layers", "annotators", "channels"})
# Keys that say what their value is, and so are not the id of a video.
_WRAPPER_KEYS = _LAYER_KEYS | {
    *("annotations", "annotation", "events", "segments", "captions", "sentences", "labels"),
    *("data", "dataset", "database", "items", "rows", "records", "entries", "results", "result"),
    *("videos", "video", "clips", "scenes", "shots", "chapters", "actions", "moments", "steps"),
    *("subtitles", "cues", "transcript", "utterances", "narrations", "chunks", "timeline"),
    *("predictions", "output", "response", "payload", "body", "content", "regions", "markers"),
    *("words", "descriptions", "densecaptions", "groundtruth", "intervals", "spans", "samples"),
}
_SPLIT_KEYS = ("train", "val", "test")
_INHERITED_ROLES = ("split", "category", "annotator", "video_duration", "frame_rate")


class FoundRecord(NamedTuple):
    """An object that is an event, or a whole video in the shape of ActivityNet's labels."""

    location: FileLocation
    values: dict[str, Any]
    keys: tuple[str, ...] = ()  # those above it that could be a video's id
    list_name: str = ""  # the last key above it that could not


@dataclass(frozen=True)
class _Surroundings:
    location: FileLocation
    inherited: Mapping[str, Any] = field(default_factory=dict)
    keys: tuple[str, ...] = ()
    list_name: str = ""


def is_wrapper_key(key: str) -> bool:
    return names.normalize_name(key) in _WRAPPER_KEYS or canonical_split(key) in _SPLIT_KEYS


def holds_whole_video(value: Mapping[str, Any]) -> bool:
    sentences = value.get("sentences")
    return isinstance(sentences, list) and not any(isinstance(each, dict) for each in sentences)


class RecordFinder:
    """Searches the JSON values of one file."""

    def __init__(self, context: ParseContext) -> None:
        self._options = context.options
        self._columns_by_keys: dict[tuple[str, ...], ColumnsByRole] = {}

    def missing_roles(self, value: Mapping[str, Any]) -> list[str]:
        """Return what an object lacks to be an event with a caption."""
        keys = tuple(value)
        if keys not in self._columns_by_keys:
            column_names = {key: key for key in keys}
            self._columns_by_keys[keys] = mapping.match_columns(column_names, self._options.columns)
        columns = self._columns_by_keys[keys]
        roles = set(columns)
        # A document's "timestamp" may be its date, and its "time" any text.
        spans = (value[str(column.key)] for column in columns.get("span", ()))
        if not roles & {"end", "duration"} and not any(map(_is_range, spans)):
            roles.discard("span")
        return mapping.missing_roles(roles)

    def has_times(self, value: Mapping[str, Any]) -> bool:
        return self.missing_roles(value) in ([], ["caption"])

    def find(self, value: object, location: FileLocation, number: int = 0) -> list[FoundRecord]:
        """Return the records in a value. `number` is its place among others like it, from 1."""
        return list(self._search(value, _Surroundings(location), number))

    def _search(self, value: object, around: _Surroundings, number: int) -> Iterator[FoundRecord]:
        if isinstance(value, list):
            yield from self._search_list(value, around)
        elif isinstance(value, dict):
            yield from self._search_object(value, around, number)

    def _search_list(self, items: list[Any], around: _Surroundings) -> Iterator[FoundRecord]:
        objects = [item for item in items if isinstance(item, dict | list)]
        found = [list(self._search(item, around, n)) for n, item in enumerate(objects, start=1)]
        holds_events = any(isinstance(item, dict) and self.has_times(item) for item in objects)
        for item, records in zip(objects, found, strict=True):
            yield from records
            if holds_events and not records and isinstance(item, dict):
                yield _record(item, around)  # so that the reader reports what it lacks

    def _search_object(
        self, value: dict[str, Any], around: _Surroundings, number: int
    ) -> Iterator[FoundRecord]:
        flat = _with_nested_times(value)
        is_event = not self.missing_roles(flat) and not _holds_objects_as_caption(flat)
        if is_event or holds_whole_video(value):
            yield _record(flat, around)
            return
        inside = replace(around, inherited=self._inherit(value, around, number))
        records: list[FoundRecord] = []
        for key, child in value.items():
            if isinstance(child, dict | list):
                records += self._search(child, self._enter(inside, key, child), number=0)
        if not records and self.has_times(flat) and (number or not around.list_name):
            records.append(_record(flat, around))
        yield from records

    def _enter(self, around: _Surroundings, key: str, child: object) -> _Surroundings:
        """Return the surroundings of the value under a key."""
        if canonical_split(key) in _SPLIT_KEYS:
            return replace(around, inherited={**around.inherited, "split": key})
        is_layer = around.list_name in _LAYER_KEYS or SPEAKER_LABEL.fullmatch(key)
        is_one_event = isinstance(child, dict) and not self.missing_roles(child)
        if is_one_event and _names_video(around.inherited):
            return around
        if is_wrapper_key(key) or is_layer or _names_video(around.inherited):
            return replace(around, list_name=key)
        if is_one_event:
            # The key of a single event may be the id of the event, or of its video.
            return replace(around, inherited={**around.inherited, "id": key})
        return replace(around, keys=(*around.keys, key))

    def _inherit(self, value: dict[str, Any], around: _Surroundings, number: int) -> dict[str, Any]:
        """Return what an object says about the events inside it."""
        inherited = dict(around.inherited)
        for key, item in value.items():
            if isinstance(item, dict) and not _has_list(item):
                inherited = _video_fields(key, item) | inherited
            elif key == "duration" and _is_scalar(item):
                inherited.setdefault("video_duration", item)
            elif _is_scalar(item) and self._is_inherited(key, item):
                inherited[key] = item
        is_layer = around.list_name in _LAYER_KEYS or "speaker" in value
        if is_layer or around.keys or _names_video(inherited):
            return inherited
        if number:
            label = next((value[key] for key in ("id", "name", "url") if key in value), None)
        else:  # a document's id is that of a video only if the document has one list
            has_one_list = sum(isinstance(item, list) for item in value.values()) == 1
            label = value.get("id") if has_one_list else None
        if _is_scalar(label) and not SPEAKER_LABEL.fullmatch(str(label)):
            inherited[names.PARENT_ID] = label
        elif number and label is None:
            inherited.setdefault(names.PARENT_NUMBER, number)
        return inherited

    def _is_inherited(self, key: str, item: object) -> bool:
        if names.is_video_name(key) or is_media_file(str(item)):
            return True
        return names.role_of(key) in _INHERITED_ROLES or key in self._options.columns.values()


def _names_video(values: Mapping[str, Any]) -> bool:
    return any(names.is_video_name(key) or is_media_file(str(values[key])) for key in values)


def _video_fields(key: str, value: Mapping[str, Any]) -> dict[str, Any]:
    """Return what names a video in an object such as "video": {"id": …} or "info": {"file": …}."""
    return {
        f"{key}.{name}" if names.is_video_name(f"{key}.{name}") else name: item
        for name, item in value.items()
        if _is_scalar(item) and (names.is_video_name(f"{key}.{name}") or names.is_video_name(name))
    }


def _is_range(value: object) -> bool:
    return split_range(value) is not None


def _is_scalar(value: object) -> bool:
    return isinstance(value, str | int | float)


def _has_list(value: Mapping[str, Any]) -> bool:
    return any(isinstance(item, list) and any(map(_is_object, item)) for item in value.values())


def _is_object(value: object) -> bool:
    return isinstance(value, dict)


def _holds_objects_as_caption(value: Mapping[str, Any]) -> bool:
    """Return whether a key such as "transcript" or "timestamps" holds events of its own."""
    return any(
        isinstance(item, list)
        and names.role_of(key) in ("caption", "span")
        and any(map(_is_object, item))
        for key, item in value.items()
    )


def _with_nested_times(value: dict[str, Any]) -> dict[str, Any]:
    """Lift the times out of an object such as {"time": {"start": 1, "end": 2}, "text": "…"}."""
    for key, item in value.items():
        if isinstance(item, dict) and "start" not in map(names.role_of, value):
            roles = set(map(names.role_of, item))
            if {"start", "end"} <= roles and "caption" not in roles:
                return {name: each for name, each in value.items() if name != key} | item
    return value


def _record(value: dict[str, Any], around: _Surroundings) -> FoundRecord:
    location = around.location
    if location == 1 and (around.keys or around.list_name):
        # Deep in one document, the line of an event is best found by its longest text.
        texts = [item for item in value.values() if isinstance(item, str)]
        location = max(texts, key=len) if texts else location
    inherited = dict(around.inherited)
    if inherited and any(map(names.is_video_name, value)):
        inherited.pop(names.PARENT_ID, None)
    values = inherited | value if inherited else value
    return FoundRecord(location, values, around.keys, around.list_name)


def make_table(context: ParseContext, records: PackedList[FoundRecord]) -> RawTable:
    """Return the table of the events that were found in a file."""
    # For each list, the keys that lead to those of its events that name no video.
    paths_by_list: dict[str, set[tuple[str, ...]]] = {}
    for record in records:
        paths = paths_by_list.setdefault(as_text(record.list_name), set())
        if _needs_its_keys(record):
            paths.add(record.keys)
    wanted = set(paths_by_list)
    if len(wanted) > 1:  # keep the lists that the user asked for, and say so if they get mixed
        wanted = context.select_tiers(list(paths_by_list), "lists of events")
    wanted_paths = {path for name in wanted for path in paths_by_list[name]}
    key_names = _name_key_columns(context, wanted_paths)
    rows = TableRows(
        _table_row(record, key_names) for record in records if as_text(record.list_name) in wanted
    )
    column_names = {key: replace_surrogates(str(key)) for keys in rows.layouts for key in keys}
    return RawTable(column_names, rows)


def _needs_its_keys(record: FoundRecord) -> bool:
    return bool(record.keys) and not any(map(names.is_video_name, record.values))


def _table_row(record: FoundRecord, key_names: list[str]) -> TableRow:
    values = record.values
    if _needs_its_keys(record):
        values = dict(zip(key_names, record.keys, strict=False)) | values
    return TableRow(record.location, values)


def _name_key_columns(context: ParseContext, paths: set[tuple[str, ...]]) -> list[str]:
    """Name a column for each level of keys. The level that tells videos apart is the video."""
    depth = max(map(len, paths), default=0)
    key_names = [f"key {level + 1}" for level in range(depth)]
    if not depth:
        return key_names
    levels = [sorted({path[n] for path in paths if n < len(path)}) for n in range(depth)]
    varying = [level for level, keys in enumerate(levels) if len(keys) > 1] or [0]
    if len(varying) == 1:
        key_names[varying[0]] = names.PARENT_KEY
    elif "video" not in context.options.columns and not context.options.video:
        examples = [levels[level][0] for level in varying]
        cause = f"its events lie under keys such as {quote_names(examples)}, and either could be"
        remedy = f'Choose the level, as in --column video="{key_names[varying[0]]}".'
        raise mapping.column_error(context, dict(enumerate(key_names)), f"{cause} a video", remedy)
    return key_names
