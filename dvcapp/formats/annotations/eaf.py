"""ELAN's annotation format, version 3.0."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import quote
from xml.etree import ElementTree
from xml.parsers import expat

from dvcapp.core import limits
from dvcapp.core.annotation.intervals import assign_lanes
from dvcapp.core.annotation.records import Caption, CaptionedVideo
from dvcapp.core.dataset import name_from_path
from dvcapp.core.time import Span, to_ms
from dvcapp.formats.context import ParseContext
from dvcapp.formats.text_io import nesting_error

_ROOT = {
    "AUTHOR": "",
    "DATE": "1970-01-01T00:00:00Z",  # required; a real one would change the bytes each time
    "FORMAT": "3.0",
    "VERSION": "3.0",
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
}
_VIDEO_ID, _TYPE = "dvcapp.video_id", "caption"
INVALID_XML_CHARACTERS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write(videos: Sequence[CaptionedVideo]) -> str:
    """ELAN allows no overlap on a tier, so each annotator gets as many tiers as that takes."""
    add = ElementTree.SubElement
    captions = [caption for video in videos for caption in video.sorted_captions]
    root = ElementTree.Element("ANNOTATION_DOCUMENT", _ROOT)
    header = add(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    for video in videos:
        if video.path is not None:
            name = quote(name_from_path(video.path) + video.path.suffix)
            kind = "video/mp4" if video.path.suffix.lower() == ".mp4" else "video/*"
            add(
                header,
                "MEDIA_DESCRIPTOR",
                MEDIA_URL=f"file:///{name}",
                MIME_TYPE=kind,
                RELATIVE_MEDIA_URL=f"./{name}",
            )
        add(header, "PROPERTY", NAME=_VIDEO_ID).text = video.name
    add(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(len(captions))
    ends = sorted(
        (t, n, side)
        for n, c in enumerate(captions)
        for side, t in enumerate((c.span.start_us, c.span.end_us))
    )
    order, slots = add(root, "TIME_ORDER"), {}
    for number, (time_us, n, side) in enumerate(ends, 1):
        slots[n, side] = f"ts{number}"
        add(order, "TIME_SLOT", TIME_SLOT_ID=slots[n, side], TIME_VALUE=str(to_ms(time_us)))
    for (person, lane), numbers in _tiers(captions).items():
        title = f"{person or 'captions'} {lane + 1}"
        tier = add(
            root,
            "TIER",
            {"ANNOTATOR": person} if person else {},
            LINGUISTIC_TYPE_REF=_TYPE,
            TIER_ID=title,
        )
        for n in numbers:
            times = {"TIME_SLOT_REF1": slots[n, 0], "TIME_SLOT_REF2": slots[n, 1]}
            aligned = add(
                add(tier, "ANNOTATION"), "ALIGNABLE_ANNOTATION", times, ANNOTATION_ID=f"a{n + 1}"
            )
            add(aligned, "ANNOTATION_VALUE").text = captions[n].text
    add(
        root,
        "LINGUISTIC_TYPE",
        GRAPHIC_REFERENCES="false",
        LINGUISTIC_TYPE_ID=_TYPE,
        TIME_ALIGNABLE="true",
    )
    ElementTree.indent(root, "    ")
    text = INVALID_XML_CHARACTERS.sub("\ufffd", ElementTree.tostring(root, "unicode")).replace(
        "\r", "&#13;"
    )
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


def _tiers(captions: Sequence[Caption]) -> dict[tuple[str, int], list[int]]:
    tiers = defaultdict(list)
    for person in {caption.annotator or "" for caption in captions}:
        own = [n for n, caption in enumerate(captions) if (caption.annotator or "") == person]
        for n, lane in zip(own, assign_lanes([captions[n].span for n in own]), strict=True):
            tiers[person, lane].append(n)
    return dict(sorted(tiers.items()))


@dataclass
class _Node:
    tag: str
    line: int
    attributes: dict[str, str]
    tier: dict[str, str]
    text: list[str] = field(default_factory=list)


def read(source: ParseContext) -> None:
    nodes = defaultdict(list)
    for node in _parse(source):
        nodes["ANNOTATION" if node.tag.endswith("_ANNOTATION") else f"<{node.tag}>"].append(node)
    if not nodes["<ANNOTATION_DOCUMENT>"]:
        raise source.error("it is XML, but not ELAN's", "Choose an .eaf file.")
    media = [node.attributes for node in nodes["<MEDIA_DESCRIPTOR>"]]
    first = next(
        (m for m in media if m.get("MIME_TYPE", "").startswith("video")), media[0] if media else {}
    )
    ids = ["".join(n.text) for n in nodes["<PROPERTY>"] if n.attributes.get("NAME") == _VIDEO_ID]
    address = first.get("MEDIA_URL") or first.get("RELATIVE_MEDIA_URL")
    entry = source.video(ids[0]) if ids and ids[0].strip() else source.video_from_file(address)
    if any(
        n.attributes.get("TIME_UNITS", "milliseconds") != "milliseconds" for n in nodes["<HEADER>"]
    ):
        raise source.error("its times count frames", "Save it again with a recent ELAN.")
    _check_tiers(
        source,
        [node.attributes.get("TIER_ID", "") for node in nodes["<TIER>"]],
        nodes["ANNOTATION"],
    )
    slots = {
        n.attributes.get("TIME_SLOT_ID"): n.attributes.get("TIME_VALUE")
        for n in nodes["<TIME_SLOT>"]
    }
    by_id = {node.attributes.get("ANNOTATION_ID"): node for node in nodes["ANNOTATION"]}
    for node in nodes["ANNOTATION"]:
        if not source.options.tiers or node.tier.get("TIER_ID") in source.options.tiers:
            with source.item(node.line, f"annotation {node.attributes.get('ANNOTATION_ID')}"):
                span = _span(source, _aligned(node, by_id), slots, first.get("TIME_ORIGIN", "0"))
                # Elsewhere a tier's annotator is a credit, and its tiers are no rival opinions.
                person = node.tier.get("ANNOTATOR") if ids else None
                entry.captions.append(Caption(span, "".join(node.text), None, person or None))
    entry.captions.sort(key=lambda caption: caption.span)


def _check_tiers(source: ParseContext, tiers: list[str], annotations: list[_Node]) -> None:
    if unknown := set(source.options.tiers) - set(tiers):
        raise source.error(f'it has no tier "{min(unknown)}"', f"Choose among: {', '.join(tiers)}")
    used = {
        node.tier.get("TIER_ID", ""): node.tier.get("LINGUISTIC_TYPE_REF") for node in annotations
    }
    if not source.options.tiers and len(used) > 1 and set(used.values()) != {_TYPE}:
        source.notes.append(
            f"All its tiers were read: {', '.join(used)}. Choose among them with --tier."
        )


def _aligned(node: _Node, by_id: dict[str | None, _Node]) -> _Node:
    """Follow references, which may lead to other references, to an annotation with times."""
    for _ in range(100):
        if node.tag == "ALIGNABLE_ANNOTATION":
            return node
        if (parent := by_id.get(node.attributes.get("ANNOTATION_REF"))) is None:
            break
        node = parent
    raise ValueError("it refers to no annotation with times")


def _span(
    source: ParseContext, node: _Node, slots: dict[str | None, str | None], origin_ms: str
) -> Span:
    values = [slots.get(node.attributes.get(f"TIME_SLOT_REF{n}")) for n in (1, 2)]
    if None in values:
        raise ValueError("one of its ends is not aligned in time")
    span, origin_us = (
        source.span(values[0], values[1], ("ms", "ms")),
        source.time_parser.parse_us(origin_ms, "ms"),
    )
    if min(span.start_us, span.end_us) + origin_us < 0:
        raise ValueError("it lies before the start of its media")
    return Span(span.start_us + origin_us, span.end_us + origin_us)  # ELAN's 0 is that far in


def _parse(source: ParseContext) -> list[_Node]:
    """Return the elements with their lines; a value's text goes to its annotation."""
    parser, nodes, open_nodes = expat.ParserCreate(), list[_Node](), list[_Node]()
    text = source.text.lstrip()
    skipped = source.text.count("\n", 0, len(source.text) - len(text))

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(open_nodes) >= limits.MAX_NESTING_DEPTH:
            raise nesting_error(source.path)
        tier = attributes if tag == "TIER" else open_nodes[-1].tier if open_nodes else {}
        open_nodes.append(_Node(tag, parser.CurrentLineNumber + skipped, attributes, tier))
        nodes.append(open_nodes[-1])

    def characters(data: str) -> None:
        if open_nodes[-1].tag == "PROPERTY":
            open_nodes[-1].text.append(data)
        elif open_nodes[-1].tag == "ANNOTATION_VALUE" and len(open_nodes) > 1:
            open_nodes[-2].text.append(data)

    def refuse_entities(*_: object) -> None:
        raise source.error(
            "it declares XML entities, which ELAN never does", "Save it again with ELAN."
        )

    parser.StartElementHandler, parser.CharacterDataHandler = start, characters
    parser.EndElementHandler = lambda _: open_nodes.pop()
    parser.EntityDeclHandler = refuse_entities
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        raise source.error(f"it is not valid XML ({error})", "Mend it at that place.") from error
    return nodes
