"""The sentence under the caption field that says how well the picture supports the caption."""

import html

from dvcapp.core.annotation.records import Event, EventStatus
from dvcapp.core.support import LOW_SUPPORT, CaptionSupport
from dvcapp.ui.widgets import theme


def support_html(result: CaptionSupport, event: Event, move_shortcut: str) -> str:
    """Describe a result. A better span is a link, which the editor connects to the action."""
    score = f"Support {result.support:.2f}."
    if result.support < LOW_SUPPORT:
        score = f"Support {result.support:.2f}: the picture shows something else."
    sentences = [score]
    if result.marked_words:
        words = ", ".join(html.escape(str(word)) for word in result.marked_words)
        sentences.append(f"Least supported: {words}.")
    text = " ".join(sentences)
    if result.doubt is not None:
        text = f"<span style='color: {theme.current.amber.name()}'>{text}</span>"
    if result.better_span is not None:
        verb = "Accept it there" if event.status is EventStatus.DRAFT else "Move it there"
        label = f"{verb} ({html.escape(move_shortcut)})"
        link = f"<a href='#move' style='color: {theme.current.blue.name()}'>{label}</a>"
        text += f" It fits {result.better_span} better. {link}"
    return text
