"""What every built-in format must do. A new line in `plugins.FORMATS` is tested here by itself."""

import pytest
from formats.strategies import video_lists
from fuzzing.targets import sample_files
from hypothesis import assume, given
from hypothesis import strategies as st

from dvcapp import plugins
from dvcapp.core.annotation.records import normalize_whitespace
from dvcapp.core.text import INVALID_XML_CHARACTERS
from dvcapp.formats.base import Format
from dvcapp.formats.context import LINE_END, ReadOptions
from dvcapp.formats.registry import find_format_name, get_format, read_file, read_videos
from dvcapp.workflows.exchange.exporting import ExportOptions, export_captions, render
from dvcapp.workflows.exchange.selection import SelectedCaptions

FORMATS = {name: get_format(name) for name in plugins.FORMATS.built_in}
# These need real videos or a whole dataset. tests/formats/training has the same tests for them.
NEED_VIDEOS = {"lerobot", "clip-pairs", "preferences"}
READABLE = [name for name, each in FORMATS.items() if each.read and name not in NEED_VIDEOS]
WRITABLE = [name for name, each in FORMATS.items() if each.write and name not in NEED_VIDEOS]
GROUPING = {"label-studio", "qvhighlights"}  # these put events together, by annotator or by text
ROUND_TRIP = [name for name in READABLE if name in WRITABLE and FORMATS[name].layout != "folder"]
# The attribute behind each word of `Format.omits`.
CAPTION_ATTRIBUTES = {
    "times": "span",
    "statuses": "status",
    "annotators": "annotator",
    "flags": "flag",
}


def ignore(message):
    pass


def surviving_part(video, name):
    """Return what is left of a video without what the format says that it omits."""
    file_format = FORMATS[name]
    omits = file_format.omits
    if "times" in omits:
        paragraph = " ".join(caption.text for caption in video.sorted_captions)
        return video.name, normalize_whitespace(paragraph)
    attributes = [name for word, name in CAPTION_ATTRIBUTES.items() if word not in omits]
    events = []
    for caption in video.captions:
        if "events without a length" in omits and caption.span.length_us <= 0:
            continue
        text = caption.text.replace("\0", "\ufffd")
        if "line breaks and stray spaces" in omits:
            text = normalize_whitespace(text)
        is_empty = caption.span.length_us <= 0 or not text
        if "events without a length or a caption" in omits and is_empty:
            continue
        if "blank lines and outer spaces" in omits:
            text = "\n".join(line.strip() for line in LINE_END.split(text) if line.strip())
        if "control characters" in omits:
            text = INVALID_XML_CHARACTERS.sub("\ufffd", text)
        events.append(repr((text, *(getattr(caption, name) for name in attributes))))
    if file_format.layout == "file_per_video" or name in GROUPING:
        events.sort()  # these formats have an order of their own
    metadata = {
        "durations": video.duration_us,
        "splits": bool(video.splits),  # YouCook2 spells "train" as "training"
        "categories": video.category,
    }
    return video.name, events, {word: metadata[word] for word in metadata if word not in omits}


@pytest.mark.parametrize("name", FORMATS)
def test_it_is_found_by_its_name_and_its_aliases(name):
    assert isinstance(FORMATS[name], Format)
    for spelling in (name, *FORMATS[name].aliases):
        assert find_format_name(spelling) == name
        assert find_format_name(f" {spelling.upper().replace('-', '_')} ") == name


@pytest.mark.parametrize("name", READABLE)
def test_its_samples_read_the_same_whether_it_is_named_or_detected(name, tmp_path):
    samples = sample_files(name)
    assert samples, "a format that cannot be written needs a sample in fuzzing/targets.py"
    path = tmp_path / "v_1.data"
    for sample in samples:
        path.write_bytes(sample)
        named = read_file(path, ReadOptions(format=name))
        detected = read_file(path)
        assert any(video.captions for video in named.videos)
        assert (detected.videos, detected.skipped) == (named.videos, ())
        if FORMATS[name].detect is not None:
            assert detected.format == name


def test_no_two_detectors_have_the_same_priority():
    priorities = [each.priority for each in FORMATS.values() if each.detect]
    assert len(set(priorities)) == len(priorities)
    assert max(priorities) < Format.priority


@pytest.mark.parametrize("name", ROUND_TRIP)
@given(videos=video_lists, bom=st.booleans())
def test_a_format_loses_only_what_it_says(tmp_path_factory, name, videos, bom):
    file_format = FORMATS[name]
    if file_format.layout == "file_per_video":
        videos = videos[:1]
    expected = [surviving_part(video, name) for video in videos]
    if name in ("charades-sta", "qvhighlights"):  # a video is only named by its sentences
        expected = [part for part in expected if part[1]]
        assume(expected)
    if name == "charades-sta":
        assume(not any("#" in each.text for video in videos for each in video.captions))
        expected = [(video_id.replace(" ", "_"), *rest) for video_id, *rest in expected]
    path = tmp_path_factory.getbasetemp() / f"{videos[0].name}.txt"
    path.write_bytes(render(videos, ExportOptions(name, bom=bom), path, ignore))
    result = read_file(path)
    assert result.skipped == ()
    assert [surviving_part(video, name) for video in result.videos] == expected


@pytest.mark.parametrize("name", WRITABLE)
def test_a_published_export_is_repeatable_and_reads_back(name, tmp_path):
    source = tmp_path / "in.csv"
    source.write_text("video,start,end,caption,annotator\na,0,1,One.,zoe\nb,1,2,Two.,zoe\n")
    selected = SelectedCaptions(videos=read_videos(source), runs=[])
    file_format = FORMATS[name]
    suffix = file_format.suffixes[0] if file_format.layout == "file" else ""
    exports = []
    for folder in (tmp_path / "first", tmp_path / "second"):
        export_captions(
            selected, ExportOptions(name, clips=False, version="1"), folder / f"out{suffix}", ignore
        )
        files = [path for path in folder.rglob("*") if path.is_file()]
        exports.append({path.relative_to(folder): path.read_bytes() for path in files})
    assert exports[0] == exports[1]
    assert any(path.name.endswith("manifest.json") for path in exports[0])
    assert not any(b"zoe" in data for data in exports[0].values())
    if file_format.read is not None:
        videos = read_videos(tmp_path / "first")
        texts = {video.name: [caption.text for caption in video.captions] for video in videos}
        assert texts == {"a": ["One."], "b": ["Two."]}
