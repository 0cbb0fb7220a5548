"""The fuzz targets, with valid inputs to start from and a function that mutates them.

Every readable format in the registry is a target. So are the few parsers of other files.
"""

import html
import io
import json
import re
import tempfile
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from formats.samples import EGO4D, TWO_EVENTS, as_bytes

from dvcapp import plugins
from dvcapp.core.annotation.project_settings import ProjectSettings
from dvcapp.core.annotation.records import Caption, CaptionedVideo, EventStatus
from dvcapp.core.errors import UserError
from dvcapp.core.time import Span
from dvcapp.formats.base import WriteOptions
from dvcapp.formats.clips import read_clips
from dvcapp.formats.context import ReadOptions
from dvcapp.formats.figure_spec import FigureSpec, read_figure_spec
from dvcapp.formats.models.glove import read_glove
from dvcapp.formats.registry import get_format, read_file

_CAPTIONS = (
    Caption(Span(0, 1_500_000), 'A "piñata", <b>hit</b>.', EventStatus.EDITED, "a", "why?"),
    Caption(Span(1_500_000, 61_000_000), "Two\nlines", EventStatus.WRITTEN, "b"),
)
_VIDEO = CaptionedVideo("v_1", 70_000_000, _CAPTIONS, ("train",), "sport", Path("v_1.mp4"))
_FRAME_RANGES = {"ranges": [{"start": 1, "end": 9}], "timelinelabels": ["run"]}
_LABEL_STUDIO_TASK = {
    "data": {"video": "/data/upload/1/0123abcd-v.mp4", "fps": 25},
    "project": {"label_config": '<Video frameRate="$fps"/>'},
    "annotations": [
        {"completed_by": {"id": 1}, "result": [{"id": "r", "value": _FRAME_RANGES}]},
        {"completed_by": 2, "result": [{"value": {"start": 1, "end": 2.5, "text": ["Hi"]}}]},
    ],
    "predictions": [{"result": [{"value": {"start": 0, "end": 1, "labels": ["x"]}}]}],
}
_VIA_PROJECT = {
    "file": {"1": {"fname": "v.mp4"}},
    "view": {"1": {"fid_list": ["1"]}},
    "attribute": {"1": {"options": {"0": "walk"}}, "2": {}},
    "metadata": {"m": {"vid": "1", "z": [1, 2], "av": {"1": "0", "2": "text", "3": "x"}}},
}
# Formats that can be written get a sample from their own writers too.
_TYPED_SAMPLES = {
    "label-studio": [json.dumps([_LABEL_STUDIO_TASK]), json.dumps(_LABEL_STUDIO_TASK)],
    "via": [json.dumps(_VIA_PROJECT)],
    "ego4d": [EGO4D],
    "lerobot": [json.dumps({"codebase_version": "v3.0", "fps": 30, "features": {}})],
    **TWO_EVENTS,
}
# Tables as people type them, which reach the code that chooses columns and units.
_TYPED_TABLES = [
    b"Name,Time (mm:ss),Text\nHost,0:05 - 1:10,Hello\nGuest,23:50-24:10:00,Hi\n",
    b"Clip;Folder;File;In;Out;fps;Label\n1;a;v.mp4;0:00:01:02;1m5s;29.97;x\n2;b;v.mp4;7;9;25;y\n",
    b"id,camera,start,start_ms,duration,caption\ne1,a,0,0,5,x\ne2,b,5,5000,0 days 00:00:02,y\n",
]
_CLIP = {"split": "train", "duration": 1.5, "captions": ["a cat"]}

_ODD_TIMES = (
    *("1,5", "1.234", "1 234,5", "0:01:02.5", "00:00:01:12", "12 ms"),
    *("1m5s", "24:10:00", "0:05 - 1:10", "00;01;00;02", "1 days 00:00:05"),
    *("1e999", "-1", "١٢", "²"),
)
_ODD_VALUES = (
    *(None, True, 0, -1, 10**400, 1e308, 5e-324, float("nan"), float("inf"), [], {}, [[]], [{}]),
    *("", " ", "\0", "\ud800", "../x", "v.mp4", "file:///%00", "$", "a+b", "0-1", *_ODD_TIMES),
    *(" " * 5000 + "x", "1" + " " * 5000 + "x", "9" * 5000),
)
_ODD_BYTES = (
    *(b"\n", b"\r", b"\n\n", b'"', b",", b";", b"\t", b" --> ", b"```", b"<", b"&#0;", b"\xff"),
    *(b"\xef\xbb\xbf", b"\xff\xfe", b"[", b"{", b"start_ms", b"end frames", b"timestamp", b"id"),
    *(time.encode() for time in _ODD_TIMES),
)
_XML_VALUE = re.compile(rb'(?<=>)[^<>]+(?=<)|(?<==")[^"]+')


class Target(NamedTuple):
    parse: Callable[[Path], object]
    seeds: list[bytes]


class _QuietWriteContext:
    include_clips = False
    options = WriteOptions()
    settings = ProjectSettings()

    def warn(self, message):
        pass

    def write_beside(self, ending, text):
        pass


def sample_files(format_name):
    """Return the contents of valid files in a format."""
    file_format = get_format(format_name)
    typed = [as_bytes(each) for each in _TYPED_SAMPLES.get(format_name, ())]
    if file_format.write is None or format_name == "lerobot":
        return typed
    written = file_format.write([_VIDEO], _QuietWriteContext())
    if file_format.layout == "folder":
        return [_bytes_of(each) for name, each in written.items() if name != "README.md"]
    return [*typed, "".join(written).encode()]


def _bytes_of(deferred_file):
    with tempfile.TemporaryDirectory() as folder:
        deferred_file(Path(folder, "file"))
        return Path(folder, "file").read_bytes()


def _parse_annotations(format_name, path):
    for options in (
        ReadOptions(),
        ReadOptions(format=format_name),
        ReadOptions(format=format_name, frame_rate=25, collapse_rolling=True),
        ReadOptions(format=format_name, spans_only=True),
        ReadOptions(format=format_name, columns={"video": "1"}, time_unit="mm:ss", video="v"),
    ):
        with suppress(UserError):
            result = read_file(path, options)
            for video in (*result.videos, *result.predictions):
                _check_storable(video)
            "".join(line for report in result.columns for line in report.lines()).encode()


def _check_storable(video):
    """SQLite takes only text that encodes as UTF-8, and integers of 64 bits."""
    "".join([video.name, video.category, *video.splits]).encode()
    for caption in video.captions:
        f"{caption.text}{caption.flag}{caption.annotator}".encode()
        times_us = caption.span.start_us, caption.span.end_us, video.duration_us
        assert all(0 <= time_us < 2**62 for time_us in times_us)


_FIGURE_SPEC = FigureSpec(Path("p.dvcproj"), Path("f.pdf"), drafts=("d",), word=1)
TARGETS = {
    name: Target(partial(_parse_annotations, name), sample_files(name))
    for name in plugins.FORMATS.built_in
    if get_format(name).read is not None
} | {
    "recipes": Target(lambda path: read_figure_spec(path).path, [_FIGURE_SPEC.to_json().encode()]),
    "clips": Target(
        lambda path: read_clips(path.parent, "train"),
        [json.dumps({"a": _CLIP, "b": _CLIP}).encode()],
    ),
    "glove": Target(
        lambda path: read_glove(path, ["a", "b"], width=2), [b"a 0.1 -2\nb c 1 2\nb 1e3 0\n"]
    ),
}
TARGETS["csv"].seeds.extend(_TYPED_TABLES)


def run_target(name, data, folder):
    """Parse the data as a file. Any exception that escapes is a bug, since it is no `UserError`."""
    path = folder / "captions.json"  # the name that `read_clips` looks for
    path.unlink(missing_ok=True)  # overwriting a file makes ext4 write it to the disk at once
    path.write_bytes(data)
    with suppress(UserError):
        TARGETS[name].parse(path)


def mutate(data, rng):
    """Change one value of a JSON text, one part of a workbook, or else a few bytes."""
    if data.startswith(b"PK") and rng.random() < 0.9:
        with suppress(Exception):  # a damaged archive has its bytes changed instead
            return _mutate_archive(data, rng)
    if rng.random() < 0.7:
        with suppress(ValueError, RecursionError):
            documents = data.splitlines() if b"}\n{" in data else [data]
            values = [json.loads(document) for document in documents]
            _mutate_one_value(values, rng)
            return "\n".join(map(json.dumps, values)).encode()
    start = rng.randrange(len(data) + 1)
    inserted = rng.choice([b"", rng.choice(_ODD_BYTES), rng.randbytes(1), data[start : start + 30]])
    repeats = rng.choice([1, 1, 1, 2, 400])
    return data[:start] + inserted * repeats + data[start + rng.randrange(8) :]


def _mutate_archive(data, rng):
    output = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(output, "w") as target:
        names = [name for name in source.namelist() if "theme" not in name]
        chosen = rng.choice([name for name in names if name.startswith("xl/")])
        for name in names:
            content = source.read(name)
            if name == chosen and rng.random() < 0.3:
                content = mutate(content, rng)
            elif name == chosen:  # a new value keeps the XML valid, so the cell reaches our code
                value = rng.choice(list(_XML_VALUE.finditer(content)))
                odd = html.escape(str(rng.choice(_ODD_VALUES))).encode(errors="replace")
                content = content[: value.start()] + odd + content[value.end() :]
            target.writestr(name, content)
    return output.getvalue()


def _mutate_one_value(values, rng):
    """Replace a random value or key with an odd one, or with another from the same document."""
    slots = []
    pending = [values]
    while pending:
        container = pending.pop()
        keys = container if isinstance(container, dict) else range(len(container))
        for key in keys:
            slots.append((container, key))
            if isinstance(container[key], dict | list):
                pending.append(container[key])
    container, key = rng.choice(slots)
    donor, donor_key = rng.choice(slots)
    chosen = donor[donor_key] if rng.random() < 0.18 else rng.choice(_ODD_VALUES)
    value = json.loads(json.dumps(chosen))  # a copy, so that no container ends up inside itself
    if isinstance(container, dict) and rng.random() < 0.2:
        container[str(rng.choice([donor_key, value]))] = container.pop(key)
    else:
        container[key] = value
