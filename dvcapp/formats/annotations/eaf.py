"""The ELAN Annotation Format (EAF), version 3.0.

A file describes one video. Its annotations are grouped into tiers. An annotation either points to
two time slots, or refers to another annotation and shares that one's times. Tiers are read
as tracks; see `elan_tiers`.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from dvcapp.core.annotation.records import Caption, CaptionedVideo, FieldValue
from dvcapp.core.dataset import name_from_path
from dvcapp.core.excerpts import excerpt_of
from dvcapp.core.text import INVALID_XML_CHARACTERS
from dvcapp.core.time import Span, to_ms
from dvcapp.formats.base import VIDEO_PROPERTIES, Format, WriteContext
from dvcapp.formats.context import ParseContext
from dvcapp.formats.elan_tiers import (
    FIELD_PROPERTY_PREFIX,
    TRACK_PROPERTY_PREFIX,
    CaptionTier,
    assign_tiers,
    track_of_tier,
)
from dvcapp.formats.field_values import clean_name, value_from_cell, value_to_cell
from dvcapp.formats.xml_io import XmlNode, parse_xml

_ROOT_ATTRIBUTES = {
    "AUTHOR": "",
    "DATE": "1970-01-01T00:00:00Z",  # required, and the real date would change the bytes each time
    "FORMAT": "3.0",
    "VERSION": "3.0",
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
}
_VIDEO_ID_PROPERTY = "dvcapp.video_id"
_LINGUISTIC_TYPE = "caption"
_FIELD_TYPE = "field"
_FIELD_STEREOTYPE = "Symbolic_Association"
_SLOT_REFERENCES = ("TIME_SLOT_REF1", "TIME_SLOT_REF2")  # an annotation's start and end
_MAX_REFERENCE_CHAIN = 100


@dataclass
class _Node:
    """An XML element, with the tier that it is in."""

    tag: str
    line: int
    attributes: dict[str, str]
    tier: dict[str, str]  # the attributes of the enclosing TIER element
    text: str


def detect(context: ParseContext) -> bool:
    """Claim any XML document. The reader explains if it is not ELAN's."""
    return context.head.startswith(("<?", "<!", "<ANNOTATION_DOCUMENT"))


def read(context: ParseContext) -> None:
    annotations = []
    by_tag = defaultdict(list)
    for node in _flatten(parse_xml(context), tier={}):
        by_tag[node.tag].append(node)
        if node.tag.endswith("_ANNOTATION"):
            annotations.append(node)
    if not by_tag["ANNOTATION_DOCUMENT"]:
        raise context.error("it is XML, but not ELAN's", "Choose an .eaf file.")

    media = _main_media(by_tag["MEDIA_DESCRIPTOR"])
    video_id = _exported_video_id(by_tag["PROPERTY"])
    if video_id is not None and video_id.strip():
        video = context.video(video_id)
    else:
        video = context.video_from_file(media.get("MEDIA_URL") or media.get("RELATIVE_MEDIA_URL"))
    for header in by_tag["HEADER"]:
        if header.attributes.get("TIME_UNITS", "milliseconds") != "milliseconds":
            raise context.error("its times count frames", "Save it again with a recent ELAN.")
    _check_tiers(context, by_tag["TIER"], annotations)

    slot_times = {
        slot.attributes.get("TIME_SLOT_ID"): slot.attributes.get("TIME_VALUE")
        for slot in by_tag["TIME_SLOT"]
    }
    by_id = {node.attributes.get("ANNOTATION_ID"): node for node in annotations}
    tracks = _names_by_tier(by_tag["PROPERTY"], TRACK_PROPERTY_PREFIX)
    field_names = _names_by_tier(by_tag["PROPERTY"], FIELD_PROPERTY_PREFIX)
    fields = _read_fields(annotations, field_names)
    for node in annotations:
        tier_id = node.tier.get("TIER_ID", "")
        if tier_id in field_names and node.attributes.get("ANNOTATION_REF") in by_id:
            continue
        if context.options.tiers and node.tier.get("TIER_ID") not in context.options.tiers:
            continue
        with context.skip_on_error(node.line, f"annotation {node.attributes.get('ANNOTATION_ID')}"):
            aligned = _follow_references(node, by_id)
            span = _parse_span(context, aligned, slot_times, media.get("TIME_ORIGIN", "0"))
            # In files that dvcapp did not write, a tier's annotator is only a credit. Their tiers
            # are layers of one annotation, and not the competing versions of several people.
            annotator = None
            default_tier_owners = []
            if video_id is not None:
                annotator = node.tier.get("ANNOTATOR") or None
                default_tier_owners = [annotator or "captions"]
            track = tracks.get(tier_id) or track_of_tier(tier_id, default_tier_owners)
            values = fields.get(node.attributes.get("ANNOTATION_ID"), {})
            video.captions.append(
                Caption(span, node.text, annotator=annotator, track=track, fields=values)
            )
    video.captions.sort(key=lambda caption: caption.span)


def _names_by_tier(properties: list[_Node], prefix: str) -> dict[str, str]:
    """Return the names of the tracks, or of the fields, that the header gives for tiers."""
    texts = {node.attributes.get("NAME", ""): clean_name(node.text) for node in properties}
    return {
        key.removeprefix(prefix): name
        for key, name in texts.items()
        if key.startswith(prefix) and name
    }


def _read_fields(
    annotations: list[_Node], field_names: dict[str, str]
) -> dict[str | None, dict[str, FieldValue]]:
    """Return the values on the tiers of fields, by the id of the annotation that they refer to."""
    fields: dict[str | None, dict[str, FieldValue]] = defaultdict(dict)
    for node in annotations:
        name = field_names.get(node.tier.get("TIER_ID", ""))
        value = None if name is None else value_from_cell(node.text)
        if name is not None and value is not None:
            fields[node.attributes.get("ANNOTATION_REF")][name] = value
    return fields


def _main_media(descriptors: list[_Node]) -> dict[str, str]:
    """Return the attributes of the first linked video or, failing that, of the first media file."""
    for descriptor in descriptors:
        if descriptor.attributes.get("MIME_TYPE", "").startswith("video"):
            return descriptor.attributes
    return descriptors[0].attributes if descriptors else {}


def _exported_video_id(properties: list[_Node]) -> str | None:
    """Return the id that dvcapp puts in the files that it writes, or None for other files."""
    for node in properties:
        if node.attributes.get("NAME") == _VIDEO_ID_PROPERTY:
            return node.text
    return None


def _check_tiers(context: ParseContext, tiers: list[_Node], annotations: list[_Node]) -> None:
    """Refuse a requested tier that does not exist, and say so if others' file has several."""
    names = [tier.attributes.get("TIER_ID", "") for tier in tiers]
    unknown = set(context.options.tiers) - set(names)
    if unknown:
        raise context.error(f'it has no tier "{min(unknown)}"', f"Choose among: {', '.join(names)}")
    types_by_tier = {
        node.tier.get("TIER_ID", ""): node.tier.get("LINGUISTIC_TYPE_REF") for node in annotations
    }
    all_hold_captions = set(types_by_tier.values()) <= {_LINGUISTIC_TYPE, _FIELD_TYPE}
    if not context.options.tiers and len(types_by_tier) > 1 and not all_hold_captions:
        context.warn(
            f"All its tiers were read: {', '.join(types_by_tier)}. Choose among them with --tier."
        )


def _follow_references(node: _Node, by_id: dict[str | None, _Node]) -> _Node:
    """Return the annotation whose times this one has. References can form a chain or a cycle."""
    for _ in range(_MAX_REFERENCE_CHAIN):
        if node.tag == "ALIGNABLE_ANNOTATION":
            return node
        parent = by_id.get(node.attributes.get("ANNOTATION_REF"))
        if parent is None:
            break
        node = parent
    raise ValueError("it refers to no annotation with times")


def _parse_span(
    context: ParseContext, node: _Node, slot_times: dict[str | None, str | None], origin_ms: str
) -> Span:
    """Return an annotation's span in the video. ELAN's time 0 is `origin_ms` into the video."""
    start_ms, end_ms = (slot_times.get(node.attributes.get(key)) for key in _SLOT_REFERENCES)
    if start_ms is None or end_ms is None:
        raise ValueError("one of its ends is not aligned in time")
    span = context.span(start_ms, end_ms, unit="ms")
    origin_us = context.time_parser.parse_us(origin_ms, "ms")
    if min(span.start_us, span.end_us) + origin_us < 0:
        raise ValueError("it lies before the start of its media")
    return Span(span.start_us + origin_us, span.end_us + origin_us)


def _flatten(element: XmlNode, tier: dict[str, str]) -> Iterator[_Node]:
    """Yield all elements in document order. An annotation gets the text of its value element."""
    if element.tag == "TIER":
        tier = element.attributes
    children = element.children
    text = "".join(child.text for child in children if child.tag == "ANNOTATION_VALUE")
    if element.tag == "PROPERTY":
        text = element.text
    yield _Node(element.tag, element.line, element.attributes, tier, text)
    for child in children:
        yield from _flatten(child, tier)


def write(videos: Sequence[CaptionedVideo], context: WriteContext) -> str:
    captions = [caption for video in videos for caption in video.sorted_captions]
    root = Element("ANNOTATION_DOCUMENT", _ROOT_ATTRIBUTES)
    tiers = assign_tiers(captions)
    field_count = sum(len(caption.fields) for caption in captions)
    _add_header(root, videos, tiers, annotation_count=len(captions) + field_count)
    slot_references = _add_time_slots(root, captions)
    _add_tiers(root, captions, tiers, slot_references)
    SubElement(
        root,
        "LINGUISTIC_TYPE",
        GRAPHIC_REFERENCES="false",
        LINGUISTIC_TYPE_ID=_LINGUISTIC_TYPE,
        TIME_ALIGNABLE="true",
    )
    if field_count:
        _add_field_type(root)
    ElementTree.indent(root, space="    ")
    body = INVALID_XML_CHARACTERS.sub("\ufffd", ElementTree.tostring(root, encoding="unicode"))
    body = body.replace("\r", "&#13;")  # XML parsers turn a literal one into a newline
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{body}\n'


def _add_header(
    root: Element,
    videos: Sequence[CaptionedVideo],
    tiers: Sequence[CaptionTier],
    annotation_count: int,
) -> None:
    header = SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    for video in videos:
        if video.path is not None and excerpt_of(video.path) is None:
            # ELAN takes these URLs for plain paths, and would not decode "%20".
            file_name = name_from_path(video.path) + video.path.suffix
            SubElement(
                header,
                "MEDIA_DESCRIPTOR",
                MEDIA_URL=f"file:///{file_name}",
                MIME_TYPE="video/mp4" if video.path.suffix.lower() == ".mp4" else "video/*",
                RELATIVE_MEDIA_URL=f"./{file_name}",
            )
        SubElement(header, "PROPERTY", NAME=_VIDEO_ID_PROPERTY).text = video.name
    for tier in tiers:
        if tier.track:
            SubElement(header, "PROPERTY", NAME=TRACK_PROPERTY_PREFIX + tier.id).text = tier.track
        for name, tier_id in tier.field_tier_ids.items():
            SubElement(header, "PROPERTY", NAME=FIELD_PROPERTY_PREFIX + tier_id).text = name
    SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(annotation_count)


def _add_time_slots(root: Element, captions: Sequence[Caption]) -> list[dict[str, str]]:
    """Add two slots per caption in time order, and return each caption's references to them."""
    boundaries = []
    for index, caption in enumerate(captions):
        times_us = (caption.span.start_us, caption.span.end_us)
        for reference, time_us in zip(_SLOT_REFERENCES, times_us, strict=True):
            boundaries.append((time_us, index, reference))
    time_order = SubElement(root, "TIME_ORDER")
    references = [dict.fromkeys(_SLOT_REFERENCES, "") for _ in captions]
    for number, (time_us, index, reference) in enumerate(sorted(boundaries), start=1):
        slot_id = f"ts{number}"
        references[index][reference] = slot_id
        SubElement(time_order, "TIME_SLOT", TIME_SLOT_ID=slot_id, TIME_VALUE=str(to_ms(time_us)))
    return references


def _add_tiers(
    root: Element,
    captions: Sequence[Caption],
    tiers: Sequence[CaptionTier],
    slot_references: list[dict[str, str]],
) -> None:
    field_numbers = count(len(captions) + 1)
    for tier in tiers:
        credit = {"ANNOTATOR": tier.annotator} if tier.annotator else {}
        element = SubElement(
            root, "TIER", credit, LINGUISTIC_TYPE_REF=_LINGUISTIC_TYPE, TIER_ID=tier.id
        )
        for index in tier.indices:
            attributes = slot_references[index] | {"ANNOTATION_ID": f"a{index + 1}"}
            _add_annotation(element, "ALIGNABLE_ANNOTATION", attributes, captions[index].text)
        for name, tier_id in tier.field_tier_ids.items():
            element = SubElement(
                root,
                "TIER",
                credit,
                LINGUISTIC_TYPE_REF=_FIELD_TYPE,
                PARENT_REF=tier.id,
                TIER_ID=tier_id,
            )
            for index in tier.indices:
                if name in captions[index].fields:
                    attributes = {
                        "ANNOTATION_ID": f"a{next(field_numbers)}",
                        "ANNOTATION_REF": f"a{index + 1}",
                    }
                    cell = value_to_cell(captions[index].fields[name])
                    _add_annotation(element, "REF_ANNOTATION", attributes, cell)


def _add_annotation(tier: Element, tag: str, attributes: dict[str, str], text: str) -> None:
    annotation = SubElement(SubElement(tier, "ANNOTATION"), tag, attributes)
    SubElement(annotation, "ANNOTATION_VALUE").text = text


def _add_field_type(root: Element) -> None:
    SubElement(
        root,
        "LINGUISTIC_TYPE",
        CONSTRAINTS=_FIELD_STEREOTYPE,
        GRAPHIC_REFERENCES="false",
        LINGUISTIC_TYPE_ID=_FIELD_TYPE,
        TIME_ALIGNABLE="false",
    )
    SubElement(
        root,
        "CONSTRAINT",
        DESCRIPTION="One value for each annotation",
        STEREOTYPE=_FIELD_STEREOTYPE,
    )


FORMAT = Format(
    title="ELAN",
    suffixes=(".eaf",),
    aliases=("elan",),
    layout="file_per_video",
    detect=detect,
    priority=80,
    read=read,
    write=write,
    omits=("statuses", "flags", *VIDEO_PROPERTIES, "control characters"),
    supports_tracks=True,
    supports_fields=True,
)
