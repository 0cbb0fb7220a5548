"""Join neighbouring drafts that say the same thing, so that a person reviews them once."""

from collections.abc import Callable, Iterable, Iterator

from dvcapp.core.annotation.records import Draft
from dvcapp.core.text import split_words
from dvcapp.core.time import Span

_ARTICLES = {"a", "an", "the"}


def join_repeats(drafts: Iterable[Draft], caption: Callable[[Span], Draft]) -> Iterator[Draft]:
    """Yield the drafts, with one in the place of each run of neighbours that read alike.

    `drafts` must be in start order. A joined span is captioned afresh with `caption`, so that its
    trace is that of its own span. Each draft is held back until a different one has arrived.
    """
    run: list[Draft] = []
    for draft in drafts:
        if run and not _continues(run[-1], draft):
            joined = _join(run, caption)
            if _continues(joined, draft):  # seen whole, the run may read like this draft after all
                run = [joined]
            else:
                yield joined
                run = []
        run.append(draft)
    if run:
        yield _join(run, caption)


def _continues(earlier: Draft, later: Draft) -> bool:
    is_adjacent = earlier.span.end_us == later.span.start_us
    return is_adjacent and _wording(earlier.text) == _wording(later.text)


def _wording(text: str) -> list[str]:
    """Return a caption's words without its articles. Any other word may be the whole event."""
    return [word for word in split_words(text) if word not in _ARTICLES]


def _join(run: list[Draft], caption: Callable[[Span], Draft]) -> Draft:
    if len(run) == 1:
        return run[0]
    return caption(Span(run[0].span.start_us, run[-1].span.end_us))
