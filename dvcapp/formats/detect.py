"""Detect an annotation file's format from its content. The file's suffix plays no part."""

from collections.abc import Mapping

from dvcapp import plugins
from dvcapp.core.errors import UserError, error_summary
from dvcapp.formats.base import Format
from dvcapp.formats.context import ParseContext


def detect_format(context: ParseContext, formats: Mapping[str, Format]) -> str:
    """Return the name of the format with the highest priority that recognises the file."""
    for name in sorted(formats, key=lambda name: formats[name].priority, reverse=True):
        if _recognises(name, formats[name], context):
            return name
    # CSV claims all text that does not open like JSON. If the JSON is invalid, this says where.
    _ = context.json
    raise context.error(
        "it is JSON, but has no videos with events in a shape that dvcapp knows",
        "If its events have other keys, name them, as in --column start=KEY. docs/formats.md has "
        "the shapes that can be read.",
    )


def _recognises(name: str, file_format: Format, context: ParseContext) -> bool:
    if file_format.detect is None:
        return False
    try:
        return file_format.detect(context)
    except UserError:
        return False
    except Exception as error:
        if name in plugins.FORMATS.built_in:
            raise
        # A detector sees every imported file, so a plug-in's bug must not block other formats.
        context.warn(f'The plug-in "{name}" failed to check its format ({error_summary(error)}).')
        return False
