"""Limits on the size of input. Each is far above real use, and docs/limits.md gives the reasons."""

MAX_ANNOTATION_BYTES = 200_000_000
MAX_NESTING_DEPTH = 64  # levels of JSON or XML
MAX_CAPTION_CHARS = 20_000  # applies to notes too
MAX_EVENTS_PER_VIDEO = 100_000
MAX_TRACKS = 500
MAX_FIELDS_PER_TRACK = 200
MAX_CHOICES_PER_FIELD = 5_000
MAX_NAME_CHARS = 200  # of a track, a field or a choice
MAX_GUIDELINES_CHARS = 200_000
MAX_FRAME_PIXELS = 70_000_000
MAX_VIDEO_HOURS = 24
MAX_VIDEO_FRAMES = 6_000_000
MAX_ARRAY_BYTES = 1_000_000_000  # uncompressed, of one video's features or one draft's attention

_MAX_QUOTED_NAME_CHARS = 80


def caption_length_error(*texts: str | None) -> str | None:
    """Return the cause for a `UserError` if any caption or note is too long, and otherwise None."""
    longest = max((len(text) for text in texts if text), default=0)
    if longest <= MAX_CAPTION_CHARS:
        return None
    return f"a caption or note has {longest:,} characters, and the limit is {MAX_CAPTION_CHARS:,}"


def event_count_error(video_name: str, event_count: int) -> str | None:
    """Return the cause for a `UserError` if a video has too many events, and otherwise None."""
    if event_count <= MAX_EVENTS_PER_VIDEO:
        return None
    name = video_name[:_MAX_QUOTED_NAME_CHARS]
    return f'"{name}" has over {MAX_EVENTS_PER_VIDEO:,} events, which is the limit for a video'
