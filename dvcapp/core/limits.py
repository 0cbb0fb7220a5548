"""The most that dvcapp takes in. Each is far above real use; docs/limits.md has the reasons."""

MAX_ANNOTATION_BYTES = 200_000_000
MAX_NESTING_DEPTH = 64  # levels of JSON or XML
MAX_CAPTION_CHARS = 20_000  # of a note too
MAX_EVENTS_PER_VIDEO = 100_000
MAX_FRAME_PIXELS = 70_000_000
MAX_VIDEO_HOURS = 24
MAX_VIDEO_FRAMES = 6_000_000
MAX_ARRAY_BYTES = 1_000_000_000  # unpacked, of one video's features or one draft's attention


def caption_length_error(*texts: str | None) -> str | None:
    """Return the cause for an error, if one of these is longer than a caption may be."""
    letters = max((len(text) for text in texts if text), default=0)
    if letters <= MAX_CAPTION_CHARS:
        return None
    return f"a caption or note has {letters:,} characters, and the limit is {MAX_CAPTION_CHARS:,}"


def event_count_error(video: str, events: int) -> str | None:
    """Return the cause for an error, if a video may not have this many events."""
    if events <= MAX_EVENTS_PER_VIDEO:
        return None
    return (
        f'"{video[:80]}" has over {MAX_EVENTS_PER_VIDEO:,} events, which is the limit for a video'
    )
