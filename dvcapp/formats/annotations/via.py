"""Projects of the VGG Image Annotator (VIA), version 3. They can be imported but not exported."""

from typing import Any

from dvcapp.core.annotation.records import Caption
from dvcapp.formats.base import Format
from dvcapp.formats.context import ParseContext
from dvcapp.formats.values import as_dict, as_list, as_text

_UNNAMED_ROW = "_DEFAULT"  # the timeline row that VIA creates before anyone names one


def detect(context: ParseContext) -> bool:
    """Also claim projects of VIA 2, so that the reader can explain why they are of no use."""
    if not context.looks_like_json:
        return False
    project = as_dict(context.json)
    return _is_version_3(project) or _is_version_2(project)


def _is_version_3(project: dict[str, Any]) -> bool:
    return all(isinstance(project.get(key), dict) for key in ("metadata", "file", "view"))


def _is_version_2(project: dict[str, Any]) -> bool:
    return "_via_settings" in project and not _is_version_3(project)


def read(context: ParseContext) -> None:
    project = as_dict(context.json)
    if _is_version_2(project):
        raise context.error("it is a project of VIA 2, which has no times", "Choose one of VIA 3.")
    attributes = as_dict(project.get("attribute"))
    undeclared: set[str] = set()
    for key, value in as_dict(project.get("metadata")).items():
        with context.skip_on_error(key, f'"{key}"'):
            # VIA calls a region's times "z", its attribute values "av" and its view's id "vid".
            region = as_dict(value)
            times = as_list(region.get("z"))
            if len(times) != 2:
                raise ValueError("it marks an instant or an area, and not a span of time")
            file = _file_of_view(project, str(region.get("vid")))
            labels = []
            for attribute_id, stored in as_dict(region.get("av")).items():
                if attribute_id in attributes:
                    labels.append(_attribute_text(as_dict(attributes[attribute_id]), stored))
                else:
                    undeclared.add(attribute_id)
            caption = Caption(context.span(*times), "; ".join(label for label in labels if label))
            video = context.video_from_file(_location(file))
            video.captions.append(caption)
    if undeclared:
        context.warn(
            "Values of attributes that it never declares were left out: "
            f"{', '.join(sorted(undeclared))}."
        )


def _file_of_view(project: dict[str, Any], view_id: str) -> dict[str, Any]:
    """Return the first file that a view shows."""
    view = as_dict(as_dict(project.get("view")).get(view_id))
    file_ids = as_list(view.get("fid_list"))
    if file_ids:
        file = as_dict(as_dict(project.get("file")).get(str(file_ids[0])))
        if file:
            return file
    raise ValueError("it belongs to no file")


def _location(file: dict[str, Any]) -> str:
    """Return a file's name, with the folders that tell it from others of that name."""
    name = as_text(file.get("fname"), "the file's name")
    source = file.get("src")
    return source if isinstance(source, str) and source.endswith(name) and name else name


def _attribute_text(attribute: dict[str, Any], stored: object) -> str:
    """Return an attribute's value as text. A choice is stored as the keys of the chosen options."""
    text = as_text(stored)
    if text == _UNNAMED_ROW:
        return ""
    options = as_dict(attribute.get("options"))
    if not options:
        return text
    return ", ".join(as_text(options.get(key, key)) for key in text.split(","))


FORMAT = Format(
    title="VIA 3", suffixes=(".json",), aliases=("via3",), detect=detect, priority=60, read=read
)
