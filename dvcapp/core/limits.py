"""The most that dvcapp takes in. Each is far above real use; docs/limits.md has the reasons."""

ANNOTATION_BYTES = 200_000_000
NESTING = 64  # levels of JSON or XML
CAPTION_LETTERS = 20_000  # of a note too
EVENTS_PER_VIDEO = 100_000
PICTURE_PIXELS = 70_000_000
VIDEO_HOURS = 24
VIDEO_FRAMES = 6_000_000
ARRAY_BYTES = 1_000_000_000  # unpacked, of one video's features or one draft's attention


def too_long(*texts: str | None) -> str | None:
    """Return the cause for an error, if one of these is longer than a caption may be."""
    letters = max((len(text) for text in texts if text), default=0)
    if letters <= CAPTION_LETTERS:
        return None
    return f"a caption or note has {letters:,} characters, and the limit is {CAPTION_LETTERS:,}"


def too_many(video: str, events: int) -> str | None:
    """Return the cause for an error, if a video may not have this many events."""
    if events <= EVENTS_PER_VIDEO:
        return None
    return f'"{video[:80]}" has over {EVENTS_PER_VIDEO:,} events, which is the limit for a video'
