"""α by layer and word, as the window and the figures both draw it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from statistics import fmean

from dvcapp.core.annotation.records import Draft, Trace
from dvcapp.core.traces.words import TracedWord, trace_words

ALPHA_EXPLANATION = (
    "α is the cosine between a PAM layer's cross-attention query and its output, at the step that "
    "wrote each word. It is neither an attention weight nor confidence."
)


@dataclass(frozen=True)
class AlphaMatrix:
    title: str
    words: tuple[TracedWord, ...]
    layers: tuple[str, ...]
    trace: Trace | None  # a difference has none
    is_stale: bool = False
    changed_words: frozenset[int] = frozenset()  # the words that the other caption lacks

    @property
    def values(self) -> list[float]:
        return [alpha for word in self.words for alpha in word.alphas]


@dataclass(frozen=True)
class ColourScale:
    low: float
    high: float
    name: str

    @property
    def is_diverging(self) -> bool:
        return self.low == -self.high

    def normalize(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low) if self.high > self.low else 0.5
        return min(max(share, 0), 1)


def colour_scale(values: Iterable[float], *, stretched: bool, centred: bool) -> ColourScale:
    values = list(values)
    if not (stretched and values):
        return ColourScale(-1, 1, "fixed scale")
    if centred:
        reach = max(map(abs, values)) or 1
        return ColourScale(-reach, reach, "stretched around 0")
    return ColourScale(min(values), max(values), "stretched scale")


def alpha_matrix(draft: Draft, title: str = "", *, stale: bool = False) -> AlphaMatrix:
    layers = tuple(layer.name for layer in draft.trace.layers)
    return AlphaMatrix(title, tuple(trace_words(draft.trace)), layers, draft.trace, stale)


def compare_matrices(drafts: Sequence[Draft], grids: Sequence[AlphaMatrix]) -> list[AlphaMatrix]:
    """Mark changed words. If the last two are one sentence on one span, add their difference."""
    if len(grids) < 2:
        return list(grids)
    marked = []
    for number, grid in enumerate(grids):
        shared = {n for n, _ in _shared(grid, grids[number - 1 if number else 1])}
        words = (n for n, word in enumerate(grid.words) if n not in shared and word.text != ".")
        marked.append(replace(grid, changed_words=frozenset(words)))
    first, second = grids[-2:]
    alike = _said(first) == _said(second) and drafts[-2].span.rounded == drafts[-1].span.rounded
    return (
        [*marked, _difference(first, second)]
        if alike and first.layers and second.layers
        else marked
    )


def _said(grid: AlphaMatrix) -> str:
    return "".join(word.text for word in grid.words).casefold().replace("’", "'").rstrip(".")


def _shared(first: AlphaMatrix, second: AlphaMatrix) -> list[tuple[int, int]]:
    ours, theirs = ([word.text.casefold() for word in grid.words] for grid in (first, second))
    blocks = SequenceMatcher(None, ours, theirs, autojunk=False).get_matching_blocks()
    return [(a + n, b + n) for a, b, size in blocks for n in range(size)]


def _difference(first: AlphaMatrix, second: AlphaMatrix) -> AlphaMatrix:
    """Layers go together in order. Where their numbers differ, only their means can."""
    paired = len(first.layers) == len(second.layers)
    layers = ["mean"]
    if paired:
        ours, theirs = short_layer_names(second.layers), short_layer_names(first.layers)
        layers = [a if a == b else f"{a} − {b}" for a, b in zip(ours, theirs, strict=True)]
    words = []
    for a, b in _shared(first, second):
        old, new = first.words[a].alphas, second.words[b].alphas
        pairs = zip(old, new, strict=True) if paired else [(fmean(old), fmean(new))]
        words.append(replace(second.words[b], alphas=tuple(y - x for x, y in pairs)))
    return AlphaMatrix(
        "Difference in α: the last minus the one above", tuple(words), tuple(layers), None
    )


def short_layer_names(names: Sequence[str]) -> list[str]:
    """Shorten names like "decoder.24.visual" to the parts in which they differ."""
    parts = [name.split(".") for name in names]
    shared = set(parts[0]).intersection(*parts[1:]) if len(parts) > 1 else set()
    return [".".join(part for part in each if part not in shared) for each in parts]
