"""The full dataset card: a licence, a citation, statistics, and how much a model drafted."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from statistics import median

from dvcapp.core.annotation.records import (
    DEFAULT_TRACK,
    Caption,
    CaptionedVideo,
    EventStatus,
    normalize_whitespace,
)
from dvcapp.core.markup import escape_markdown, markdown_table
from dvcapp.core.splits import canonical_split
from dvcapp.core.text import encode_text, split_words, word_edit_distance
from dvcapp.core.time import to_seconds
from dvcapp.workflows.exchange.export_options import DEFAULT_TITLE, ExportOptions

CARD_NAME = "README.md"
PLOTS_NAME = "statistics.png"

_FRONT_MATTER = re.compile(r"\A---\r?\n(.*?\n)---\r?\n", re.DOTALL)
_LICENSE_ID = re.compile(r"[a-z0-9][a-z0-9.+-]*")  # the Hub's ids are SPDX's, in lower case

_BIBTEX_CHARACTER = re.compile(r"[\\{}%&#$_]")
_ORIGINS = {
    "accepted": "Drafted by a model, and accepted unchanged",
    "edited": "Drafted by a model, and edited by a person",
    "draft": "Drafted by a model, and not reviewed",
    "written": "Written by a person",
    "imported": "Imported from a file",
}


def card_files(
    videos: Sequence[CaptionedVideo],
    options: ExportOptions,
    short_card: str,
    warn: Callable[[str], None],
    prefix: str = "",
) -> dict[str, bytes]:
    """Return the card and its plots, by file names that start with `prefix`.

    The card goes on from `short_card`, which is what the format's writer has to say, if anything.
    """
    from dvcapp.figures.dataset import draw_statistics  # Matplotlib takes long to import

    captions = [caption for video in videos for caption in video.captions]
    lengths_s = [to_seconds(max(0, caption.span.length_us)) for caption in captions]
    word_counts = [len(split_words(caption.text)) for caption in captions if caption.text]
    event_counts = [len(video.captions) for video in videos]
    origins = Counter(map(_origin, captions))
    opening = _opening(short_card, options)
    if not options.license and "\nlicense:" not in opening:
        warn("The dataset card states no licence, so nobody may reuse the data. Add --license.")
    plots_link = re.sub(r"[ ()<>%#?]", lambda match: f"%{ord(match[0]):02X}", prefix + PLOTS_NAME)
    sections = [
        opening,
        "## Statistics",
        _split_table(videos),
        _track_table(captions),
        _range_table(
            {
                "Seconds in an event": lengths_s,
                "Words in a caption": word_counts,
                "Events in a video": event_counts,
            }
        ),
        f"![Histograms of these three measures, and the origins of the events]({plots_link})",
        "## How much a model drafted",
        *_describe_drafting(captions, origins),
        *_describe_license(options.license, is_stated="\nlicense:" in opening),
        "## Citation",
        _code_block(options.citation.strip() or _default_citation(options)),
    ]
    shares = {origin: origins[origin] for origin in _ORIGINS}
    return {
        prefix + CARD_NAME: encode_text("\n\n".join(filter(None, sections)) + "\n"),
        prefix + PLOTS_NAME: draw_statistics(lengths_s, word_counts, event_counts, shares),
    }


def _opening(short_card: str, options: ExportOptions) -> str:
    """Return the short card with the title, the version and the licence put into it."""
    match = _FRONT_MATTER.match(short_card)
    metadata = match[1] if match else ""
    body = short_card[match.end() if match else 0 :].strip()
    values = {"pretty_name": normalize_whitespace(options.title)}
    if options.license:
        license_id = options.license.strip().lower().replace(" ", "-")
        values["license"] = license_id if _is_license_id(options.license) else "other"
    for key, value in values.items():
        if value:
            metadata = re.sub(rf"(?m)^{key}:.*\n(?:[ -].*\n)*", "", metadata)
            metadata += f"{key}: {json.dumps(value, ensure_ascii=False)}\n"
    heading = f"# {escape_markdown(options.title or DEFAULT_TITLE)}"
    if options.version:
        heading += f"\n\nVersion {escape_markdown(options.version)}."
    body = body.removeprefix(f"# {DEFAULT_TITLE}").strip()
    parts = [f"---\n{metadata}---" if metadata else "", heading, body]
    return "\n\n".join(filter(None, parts))


def _is_license_id(text: str) -> bool:
    """Return whether a text looks like "MIT", "cc-by-4.0" or "CC BY 4.0", and not like prose."""
    name = text.strip().lower()
    if name.startswith(("cc by", "cc0 ", "apache ")):
        name = name.replace(" ", "-")
    return _LICENSE_ID.fullmatch(name) is not None


def _split_table(videos: Sequence[CaptionedVideo]) -> str:
    by_split = defaultdict(list)
    for video in videos:
        for split in video.splits:
            by_split[canonical_split(split)].append(video)
    rows = []
    for name, members in [*sorted(by_split.items()), ("All", videos)]:
        event_count = sum(len(video.captions) for video in members)
        minutes = to_seconds(sum(video.extent_us for video in members)) / 60
        rows.append([name, f"{len(members):,}", f"{event_count:,}", f"{minutes:,.1f}"])
    return markdown_table(["Split", "Videos", "Events", "Minutes of video"], rows)


def _track_table(captions: Sequence[Caption]) -> str:
    """Return the tracks with their fields, or "" if there are only plain captions."""
    counts = Counter(caption.track for caption in captions)
    field_names: dict[str, set[str]] = defaultdict(set)
    for caption in captions:
        field_names[caption.track].update(caption.fields)
    if counts.keys() <= {DEFAULT_TRACK} and not field_names[DEFAULT_TRACK]:
        return ""
    rows = (
        [track or "(default)", f"{count:,}", ", ".join(sorted(field_names[track]))]
        for track, count in sorted(counts.items())
    )
    return markdown_table(["Track", "Events", "Fields"], rows)


def _range_table(measures: dict[str, Sequence[float]]) -> str:
    rows = (
        [name, *(f"{round(each(values), 1):,g}" for each in (min, median, max))]
        for name, values in measures.items()
        if values
    )
    return markdown_table(["Measure", "Least", "Median", "Most"], rows)


def _origin(caption: Caption) -> str:
    """Return a key of `_ORIGINS`. An imported event that was edited still counts as imported."""
    if caption.status is None or (caption.status is EventStatus.EDITED and caption.source is None):
        return "imported"
    return caption.status.value


def _describe_drafting(captions: Sequence[Caption], origins: Counter[str]) -> list[str]:
    drafted: Counter[str] = Counter()  # this and the next two are by model
    changed_words: Counter[str] = Counter()
    words: Counter[str] = Counter()
    for caption in captions:
        if (source := caption.source) is not None:
            drafted[source.model] += 1
            words[source.model] += max(
                len(split_words(source.text)), len(split_words(caption.text))
            )
            if caption.status is EventStatus.EDITED:
                changed_words[source.model] += word_edit_distance(source.text, caption.text)
    total = len(captions)
    origin_rows = (
        [description, f"{origins[origin]:,}", _percent(origins[origin], total)]
        for origin, description in _ORIGINS.items()
        if origins[origin]
    )
    model_rows = [
        [model, f"{count:,}", _percent(changed_words[model], words[model])]
        for model, count in sorted(drafted.items())
    ]
    parts = [
        f"Events that began as a model's draft: {drafted.total():,} of {total:,}, which is "
        f"{_percent(drafted.total(), total)}.",
        markdown_table(["Origin", "Events", "Share"], origin_rows),
    ]
    if model_rows:
        parts.append(markdown_table(["Model", "Events", "Words changed"], model_rows))
        parts.append(
            '"Words changed" is the word edit distance between the drafts and the final captions, '
            "as a share of the longer text of each pair. Rejected drafts do not count."
        )
    return parts


def _describe_license(license_text: str, *, is_stated: bool) -> list[str]:
    if license_text:
        text = f"The annotations are licensed under: {escape_markdown(license_text).rstrip('.')}."
        return ["## Licence", f"{text} The videos keep the terms of their sources."]
    return [] if is_stated else ["## Licence", "No licence has been stated."]


def _default_citation(options: ExportOptions) -> str:
    """Return a BibTeX entry of what is known. The authors and the year are not."""
    title = options.title or DEFAULT_TITLE
    key = "_".join(re.findall(r"[a-z0-9]+", title.lower())) or "dataset"
    values = {"title": title, "version": options.version, "note": "Annotated with dvcapp"}
    lines = [f"  {name} = {{{_as_bibtex(value)}}}," for name, value in values.items() if value]
    return "\n".join([f"@misc{{{key},", *lines, "}"])


def _as_bibtex(text: str) -> str:
    text = normalize_whitespace(text.replace("\\", " "))
    return _BIBTEX_CHARACTER.sub(r"\\\g<0>", text)


def _code_block(text: str) -> str:
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest_run + 1)
    language = "bibtex" if text.startswith("@") else "text"
    return f"{fence}{language}\n{text}\n{fence}"


def _percent(part: int, whole: int) -> str:
    return f"{part / max(whole, 1):.1%}"
