"""Exported files are valid for the programs that open them."""

import csv
import io
from itertools import combinations

import pytest
import xmlschema
from formats.strategies import texts, videos
from helpers import span
from hypothesis import given

from dvcapp.core.annotation.records import Caption, CaptionedVideo
from dvcapp.core.time import Span
from dvcapp.workflows.exchange.exporting import ExportOptions, render


def export(video, format_name):
    return render([video], ExportOptions(format_name), "output", warn=pytest.fail)


@pytest.fixture(scope="module")
def eaf_schema(datasets):
    return xmlschema.XMLSchema(datasets / "formats" / "eaf" / "EAFv3.0.xsd")


@given(video=videos)
def test_eaf_is_valid_and_has_no_overlap_on_a_tier(eaf_schema, video):
    document = eaf_schema.to_dict(io.BytesIO(export(video, "eaf")))
    slots = document["TIME_ORDER"]["TIME_SLOT"]
    times = {slot["@TIME_SLOT_ID"]: slot["@TIME_VALUE"] for slot in slots}
    for tier in document["TIER"]:
        spans = []
        for annotation in tier["ANNOTATION"]:
            aligned = annotation["ALIGNABLE_ANNOTATION"]
            spans.append(Span(times[aligned["@TIME_SLOT_REF1"]], times[aligned["@TIME_SLOT_REF2"]]))
        assert not any(first.overlap_us(second) for first, second in combinations(spans, 2))


@given(text=texts)
def test_a_caption_is_one_cell_and_never_a_formula(text):
    video = CaptionedVideo("v", duration_us=0, captions=(Caption(span(0, 1), text),))
    [row] = csv.DictReader(io.StringIO(export(video, "csv").decode(), newline=""))
    expected = text.replace("\0", "\ufffd")
    assert row["caption"] in (expected, f"'{expected}")
    assert not row["caption"].lstrip().startswith(("=", "+", "-", "@"))
