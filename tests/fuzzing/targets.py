"""Each parser that dvcapp wrote, with inputs to start from and a way to spoil them."""

import json
from contextlib import suppress
from functools import partial
from pathlib import Path

from dvcapp.core.annotation.records import Caption, CaptionedVideo, EventStatus
from dvcapp.core.errors import UserError
from dvcapp.core.time import Span
from dvcapp.formats.annotations.clips import read_clips
from dvcapp.formats.context import ReadOptions
from dvcapp.formats.figure_spec import FigureSpec, read_figure_spec
from dvcapp.formats.models.glove import read_glove
from dvcapp.formats.registry import FORMATS, read_file

_CAPTIONS = (
    Caption(Span(0, 1_500_000), 'A "piñata", <b>hit</b>.', EventStatus.EDITED, "a", "why?"),
    Caption(Span(1_500_000, 61_000_000), "Two\nlines", EventStatus.WRITTEN, "b"),
)
_VIDEO = CaptionedVideo("v_1", 70_000_000, _CAPTIONS, ("train",), "sport", Path("v_1.mp4"))
_RANGES = {"ranges": [{"start": 1, "end": 9}], "timelinelabels": ["run"]}
_TASK = {
    "data": {"video": "/data/upload/1/0123abcd-v.mp4", "fps": 25},
    "project": {"label_config": '<Video frameRate="$fps"/>'},
    "annotations": [
        {"completed_by": {"id": 1}, "result": [{"id": "r", "value": _RANGES}]},
        {"completed_by": 2, "result": [{"value": {"start": 1, "end": 2.5, "text": ["Hi"]}}]},
    ],
    "predictions": [{"result": [{"value": {"start": 0, "end": 1, "labels": ["x"]}}]}],
}
_VIA = {
    "file": {"1": {"fname": "v.mp4"}},
    "view": {"1": {"fid_list": ["1"]}},
    "attribute": {"1": {"options": {"0": "walk"}}, "2": {}},
    "metadata": {"m": {"vid": "1", "z": [1, 2], "av": {"1": "0", "2": "text", "3": "x"}}},
}
_CLIP = {"split": "train", "duration": 1.5, "captions": ["a cat"]}
_TIMES = "1,5", "1.234", "1 234,5", "0:01:02.5", "00:00:01:12", "12 ms", "1e999", "-1", "١٢", "²"
_ODD = (
    *(None, True, 0, -1, 10**400, 1e308, 5e-324, float("nan"), float("inf"), [], {}, [[]], [{}]),
    *("", " ", "\0", "\ud800", "../x", "v.mp4", "file:///%00", "$", "a+b", "0-1", *_TIMES),
    *(" " * 5000 + "x", "1" + " " * 5000 + "x", "9" * 5000),
)
_MARKS = (
    *(b"\n", b"\r", b"\n\n", b'"', b",", b";", b"\t", b" --> ", b"```", b"<", b"&#0;", b"\xff"),
    *(b"\xef\xbb\xbf", b"\xff\xfe", b"[", b"{", b"start_ms", b"end frames", b"timestamp", b"id"),
    *(time.encode() for time in _TIMES),
)


def _annotations(names, path):
    hints = [
        ReadOptions(),
        ReadOptions(names[0], None, 25, collapse_rolling=True),
        ReadOptions(names[-1], spans_only=True),
    ]
    for each in [*hints, *map(ReadOptions, names[1:-1])]:
        with suppress(UserError):
            reading = read_file(path, each)
            for video in (
                *reading.videos,
                *reading.predictions,
            ):  # the store must be able to take it
                "".join([video.name, video.category, *video.splits]).encode()
                for caption in video.captions:
                    f"{caption.text}{caption.flag}{caption.annotator}".encode()
                    times = caption.span.start_us, caption.span.end_us, video.duration_us
                    assert all(0 <= time < 2**62 for time in times)


def _written(*names):
    seeds = [FORMATS[name].write([_VIDEO]).encode() for name in names]
    return partial(_annotations, names), seeds


def _json(*values):
    return [json.dumps(value).encode() for value in values]


def _recipe():
    return FigureSpec(Path("p.dvcproj"), Path("f.pdf"), drafts=("d",), word=1).to_json().encode()


TARGETS = {
    "activitynet": _written("activitynet", "activitynet-results", "paragraphs"),
    "youcook2": _written("youcook2"),
    "jsonl": _written("jsonl"),
    "tables": _written("csv", "tsv"),
    "subtitles": _written("vtt", "srt"),
    "eaf": _written("eaf"),
    "label-studio": (partial(_annotations, ["label-studio"]), _json([_TASK], _TASK)),
    "via": (partial(_annotations, ["via"]), _json(_VIA)),
    "recipes": (lambda path: read_figure_spec(path).path, [_recipe()]),
    "clips": (lambda path: read_clips(path.parent, "train"), _json({"a": _CLIP, "b": _CLIP})),
    "glove": (lambda path: read_glove(path, ["a", "b"], 2), [b"a 0.1 -2\nb c 1 2\nb 1e3 0\n"]),
}


def attempt(target, data, folder):
    """Anything but a `UserError` is a fault."""
    (path := folder / "captions.json").write_bytes(data)
    with suppress(UserError):
        TARGETS[target][0](path)


def spoilt(data, dice):
    """Change one value of a JSON text, or else a few bytes."""
    with suppress(ValueError, RecursionError):
        if dice.random() < 0.7:
            lines = [json.loads(line) for line in data.splitlines()] if b"}\n{" in data else None
            values = lines or [json.loads(data)]
            _spoil_value(values, dice)
            return "\n".join(map(json.dumps, values)).encode()
    at = dice.randrange(len(data) + 1)
    piece = dice.choice([b"", dice.choice(_MARKS), dice.randbytes(1), data[at : at + 30]])
    return data[:at] + piece * dice.choice([1, 1, 1, 2, 400]) + data[at + dice.randrange(8) :]


def _spoil_value(values, dice):
    places, pending = [], [values]
    while pending:
        holder = pending.pop()
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            places.append((holder, key))
            pending += [holder[key]] * isinstance(holder[key], dict | list)
    (holder, key), (other, its_key) = dice.choice(places), dice.choice(places)
    value = json.loads(json.dumps(dice.choice([*_ODD, *[other[its_key]] * 8])))
    if isinstance(holder, dict) and dice.random() < 0.2:
        holder[str(dice.choice([its_key, value]))] = holder.pop(key)
    else:
        holder[key] = value
