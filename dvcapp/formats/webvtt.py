"""WebVTT subtitles."""

import html
from collections.abc import Sequence

from dvcapp.core.edits import tidy
from dvcapp.core.records import Caption, CaptionedVideo
from dvcapp.core.time import clock_text


def write(videos: Sequence[CaptionedVideo]) -> str:
    cues = [_cue(caption) for video in videos for caption in video.captions]
    return "\n".join(["WEBVTT\n", *cues])


def _cue(caption: Caption) -> str:
    start, end = (clock_text(t, hours=True) for t in (caption.span.start_us, caption.span.end_us))
    # Escaping keeps "<b>" from being a tag and "-->" from starting a cue; a blank line ends one.
    return f"{start} --> {end}\n{html.escape(tidy(caption.text), quote=False)}\n"
