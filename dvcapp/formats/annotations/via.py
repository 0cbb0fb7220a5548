"""Projects of the VGG Image Annotator, version 3."""

from typing import Any

from dvcapp.core.annotation.records import Caption
from dvcapp.formats.context import ParseContext, as_dict, as_list, as_text


def read(source: ParseContext) -> None:
    project = as_dict(source.json)
    files, views, attributes = (as_dict(project.get(key)) for key in ("file", "view", "attribute"))
    undeclared = set()
    for key, item in as_dict(project.get("metadata")).items():
        with source.item(key, f'"{key}"'):
            times, values = as_list(as_dict(item).get("z")), as_dict(as_dict(item).get("av"))
            if len(times) != 2:
                raise ValueError("it marks an instant or a place, and no stretch of time")
            shown = as_list(as_dict(views.get(str(item.get("vid")))).get("fid_list"))
            file = as_dict(files.get(str(shown[0]))) if shown else {}
            if not file:
                raise ValueError("it belongs to no file")
            words = [
                _words(as_dict(attributes[a]), value)
                for a, value in values.items()
                if a in attributes
            ]
            undeclared |= values.keys() - attributes.keys()
            caption = Caption(source.span(*times), "; ".join(filter(None, words)))
            source.video_from_file(as_text(file.get("fname"), "the file's name")).captions.append(
                caption
            )
    if undeclared:
        source.notes.append(
            "Values of attributes that it never declares were left out: "
            f"{', '.join(sorted(undeclared))}."
        )


def _words(attribute: dict[str, Any], value: object) -> str:
    """A choice is stored as the keys of its options."""
    text, options = as_text(value), as_dict(attribute.get("options"))
    if text == "_DEFAULT":  # the row that VIA makes before anyone names one
        return ""
    return ", ".join(as_text(options.get(key, key)) for key in text.split(",")) if options else text
