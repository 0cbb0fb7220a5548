"""What is written reads back, for any times and any text."""

import csv
import io

import pytest
import xmlschema
from helpers import span
from hypothesis import given
from hypothesis import strategies as st

from dvcapp.core.annotation.records import (
    Caption,
    CaptionedVideo,
    EventStatus,
    normalize_whitespace,
)
from dvcapp.core.time import Span
from dvcapp.formats.annotations.eaf import INVALID_XML_CHARACTERS
from dvcapp.formats.context import LINE_END
from dvcapp.formats.registry import HUGGINGFACE, WRITABLE, read_file
from dvcapp.workflows.exchange.exporting import ExportOptions, render

TRAPS = [
    *("=1+1", "'=x", "@a", "-2", "\t", "\n", "\r\n", "\n\n", '"', "'", ",", ";", "piñata", "猫"),
    *("<b>", "</i>", "{\\an8}", "&amp;", "&", "]]>", "-->", "00:01.000 --> 00:02.000", "NOTE", "7"),
]
texts = st.lists(st.sampled_from(TRAPS) | st.text(max_size=8), max_size=5).map("".join)
times = st.integers(0, 400_000_000).map(lambda ms: 1000 * ms)
captions = st.builds(
    Caption,
    st.builds(Span, times, times),
    texts,
    st.sampled_from([EventStatus.ACCEPTED, EventStatus.EDITED, EventStatus.WRITTEN]),
    st.sampled_from(["a", "b"]),
    st.sampled_from([None, "", "=unsure, really"]),
)
videos = st.builds(
    CaptionedVideo,
    st.sampled_from(["v_--1DO2V4K74", "-x", "007", "café 1", "a,b", "results"]),
    times.filter(bool),
    st.lists(captions, min_size=1, max_size=5).map(tuple),
    st.sampled_from([(), ("train",)]),
    st.sampled_from(["", "101", "news, sport"]),
)
OF_CAPTIONS = {"times": "span", "statuses": "status", "annotators": "annotator", "flags": "flag"}
OF_VIDEOS = {"durations": "duration_us", "splits": "splits", "categories": "category"}


def kept(video, file_format):
    """Return what is left of a video without what the format says that it drops."""
    drops, said = file_format.drops, [c.text.replace("\0", "\ufffd") for c in video.captions]
    if "blank lines and outer spaces" in drops:
        said = ["\n".join(filter(None, map(str.strip, LINE_END.split(text)))) for text in said]
    if "control characters" in drops:
        said = [INVALID_XML_CHARACTERS.sub("\ufffd", text) for text in said]
    fields = [field for name, field in OF_CAPTIONS.items() if name not in drops]
    events = [
        repr((text, *(getattr(caption, field) for field in fields)))
        for caption, text in zip(video.captions, said, strict=True)
    ]
    facts = [getattr(video, field) for name, field in OF_VIDEOS.items() if name not in drops]
    facts = [bool(fact) if isinstance(fact, tuple) else fact for fact in facts]
    if "times" in drops:
        return video.name, normalize_whitespace(
            " ".join(caption.text for caption in video.sorted_captions)
        )
    return video.name, sorted(events) if file_format.one_video else events, facts


@pytest.mark.parametrize("name", [name for name in WRITABLE if name != HUGGINGFACE])
@given(st.lists(videos, min_size=1, max_size=3, unique_by=lambda video: video.name), st.booleans())
def test_a_format_loses_only_what_it_says(tmp_path_factory, name, written, bom):
    file_format = WRITABLE[name]
    written = written[:1] if file_format.one_video else written
    file = tmp_path_factory.getbasetemp() / f"{written[0].name}.txt"
    file.write_bytes(render(written, ExportOptions(name, bom), file))
    reading = read_file(file)
    assert reading.skipped == ()
    assert [kept(v, file_format) for v in reading.videos] == [kept(v, file_format) for v in written]


@pytest.fixture(scope="module")
def schema(datasets):
    return xmlschema.XMLSchema(datasets / "formats" / "eaf" / "EAFv3.0.xsd")


@given(video=videos)
def test_eaf_is_valid_and_has_no_overlap_on_a_tier(schema, video):
    content = schema.to_dict(io.BytesIO(render([video], ExportOptions("eaf"), "")))
    slots = {s["@TIME_SLOT_ID"]: s["@TIME_VALUE"] for s in content["TIME_ORDER"]["TIME_SLOT"]}
    for tier in content["TIER"]:
        aligned = (each["ALIGNABLE_ANNOTATION"] for each in tier["ANNOTATION"])
        spans = [Span(slots[a["@TIME_SLOT_REF1"]], slots[a["@TIME_SLOT_REF2"]]) for a in aligned]
        assert not any(a.overlap_us(b) for n, a in enumerate(spans) for b in spans[:n])


@given(text=texts)
def test_a_caption_is_one_cell_and_never_a_formula(text):
    content = render(
        [CaptionedVideo("v", 0, (Caption(span(0, 1), text),))], ExportOptions("csv"), ""
    )
    [row] = csv.DictReader(io.StringIO(content.decode(), newline=""))
    assert row["caption"] in (mark + text.replace("\0", "\ufffd") for mark in ("", "'"))
    assert not row["caption"].lstrip().startswith(("=", "+", "-", "@"))
