"""Projects of the VGG Image Annotator, version 3."""

from typing import Any

from dvcapp.core.annotation.records import Caption
from dvcapp.formats.context import Source, listed, mapped, text_of


def read(source: Source) -> None:
    project = mapped(source.json)
    files, views, attributes = (mapped(project.get(key)) for key in ("file", "view", "attribute"))
    undeclared = set()
    for key, item in mapped(project.get("metadata")).items():
        with source.item(key, f'"{key}"'):
            times, values = listed(mapped(item).get("z")), mapped(mapped(item).get("av"))
            if len(times) != 2:
                raise ValueError("it marks an instant or a place, and no stretch of time")
            shown = listed(mapped(views.get(str(item.get("vid")))).get("fid_list"))
            file = mapped(files.get(str(shown[0]))) if shown else {}
            if not file:
                raise ValueError("it belongs to no file")
            words = [
                _words(mapped(attributes[a]), value)
                for a, value in values.items()
                if a in attributes
            ]
            undeclared |= values.keys() - attributes.keys()
            caption = Caption(source.span(*times), "; ".join(filter(None, words)))
            source.video_in(text_of(file.get("fname"), "the file's name")).captions.append(caption)
    if undeclared:
        source.notes.append(
            "Values of attributes that it never declares were left out: "
            f"{', '.join(sorted(undeclared))}."
        )


def _words(attribute: dict[str, Any], value: object) -> str:
    """A choice is stored as the keys of its options."""
    text, options = text_of(value), mapped(attribute.get("options"))
    if text == "_DEFAULT":  # the row that VIA makes before anyone names one
        return ""
    return ", ".join(text_of(options.get(key, key)) for key in text.split(",")) if options else text
