"""Heatmaps of α by layer and word, which the window and the figures both draw."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from statistics import fmean
from typing import NamedTuple

from dvcapp.core.annotation.records import Draft, Trace
from dvcapp.core.models.model_info import MEASURED_LABEL, are_measured_layers
from dvcapp.core.traces.attention import TraceDetail
from dvcapp.core.traces.words import TracedWord, trace_words

_ALPHA_EXPLANATION = "α is the cosine between a PAM layer's cross-attention query and its output."
_MEASURED_EXPLANATION = (
    f'Where α is "{MEASURED_LABEL}", it is the cosine between an attention layer\'s input and its '
    "output, and has no effect on the caption."
)
_ALPHA_CAVEAT = (
    "It is taken before the word is chosen, so another word in that place would get the same α, "
    "and it cannot tell whether the model saw the word."
)
PROBABILITY_LABEL = "Probability"
_PROBABILITY_EXPLANATION = (
    f"{PROBABILITY_LABEL} is how likely the model found the word, after the words before it."
)
MAX_NUMBERED_LAYERS = 16  # more layers than this are drawn as thin stripes, without numbers
_FULL_COLOUR_DROP = 5.0  # the input makes the word about 150 times as likely
_MIN_TWO_DECIMAL_VALUE = 0.005  # any less would be written as 0.00
_MIN_TWO_DECIMAL_SCALE = 0.05  # a difference in α can have a scale that ends below this


@dataclass(frozen=True)
class AlphaMatrix:
    """The α values of one caption, with a row for each layer and a column for each word."""

    title: str
    words: tuple[TracedWord, ...]
    layers: tuple[str, ...]
    trace: Trace | None  # None for the difference of two matrices
    is_stale: bool = False  # the event was edited after the trace was recorded
    changed_words: frozenset[int] = frozenset()  # indices of words that the other caption lacks
    # By "picture" and "sound": how far each word's log probability falls if that input is muted.
    drops: Mapping[str, tuple[float, ...]] = field(default_factory=dict)

    @property
    def probabilities(self) -> list[float]:
        """Each word's probability, which is the product of its tokens'. A difference has none."""
        if self.trace is None:
            return []
        return [math.prod(self.trace.probabilities[word.token_slice]) for word in self.words]

    @property
    def is_measured(self) -> bool:
        """Whether the layers are a model's own, which have no PAM."""
        return are_measured_layers(self.layers)

    @property
    def is_striped(self) -> bool:
        """Whether it has too many layers for a row of numbers each."""
        return len(self.layers) > MAX_NUMBERED_LAYERS

    @property
    def values(self) -> list[float]:
        """Every α in the matrix, in one flat list."""
        return [alpha for word in self.words for alpha in word.alphas]


@dataclass(frozen=True)
class ColourScale:
    """The range of values that a heatmap's colours cover."""

    low: float
    high: float
    name: str

    @property
    def is_diverging(self) -> bool:
        """Whether the range is centred on 0."""
        return self.low == -self.high

    def normalize(self, value: float) -> float:
        """Return a value's position on the scale, clamped to the range from 0 to 1."""
        if self.high <= self.low:
            return 0.5
        position = (value - self.low) / (self.high - self.low)
        return min(max(position, 0), 1)

    def format(self, value: float) -> str:
        """Write a value for a cell or a legend. On a narrow scale, tiny values get a digit too."""
        if max(-self.low, self.high) < _MIN_TWO_DECIMAL_SCALE:
            return _format_small(value)
        return f"{value:z.2f}"


class EvidenceRow(NamedTuple):
    """A row under α. It has a text for each word, and a strength from -1 to 1 for its colour."""

    label: str
    texts: list[str]
    strengths: list[float]


def colour_scale(values: Iterable[float], *, stretched: bool, centred: bool) -> ColourScale:
    """Return the fixed scale from -1 to 1 or, with `stretched`, one that just covers the values.

    With `centred`, a stretched scale is symmetric around 0, as suits differences.
    """
    values = list(values)
    if not stretched or not values:
        return ColourScale(-1, 1, "fixed scale")
    if not centred:
        return ColourScale(min(values), max(values), "stretched scale")
    limit = max(abs(value) for value in values)
    if limit == 0:
        limit = 1
    return ColourScale(-limit, limit, "stretched around 0")


def drop_label(modality: str) -> str:
    """Return the name of the row of drops for "picture" or "sound"."""
    return f"{modality.capitalize()} drop"


def evidence_rows(matrix: AlphaMatrix) -> list[EvidenceRow]:
    """Return the rows under α: the probabilities, and any drops. A difference has none."""
    probabilities = matrix.probabilities
    if not probabilities:
        return []
    texts = [_format_small(value) for value in probabilities]
    rows = [EvidenceRow(PROBABILITY_LABEL, texts, probabilities)]
    for modality, drops in matrix.drops.items():
        strengths = [min(max(drop / _FULL_COLOUR_DROP, -1), 1) for drop in drops]
        texts = [f"{drop:+z.1f}" for drop in drops]
        rows.append(EvidenceRow(drop_label(modality), texts, strengths))
    return rows


def alpha_explanation(matrices: Sequence[AlphaMatrix]) -> str:
    """Return what α is in these matrices."""
    kinds = {matrix.is_measured for matrix in matrices if matrix.trace is not None}
    sentences = []
    if kinds != {True}:
        sentences.append(_ALPHA_EXPLANATION)
    if True in kinds:
        sentences.append(_MEASURED_EXPLANATION)
    return " ".join([*sentences, _ALPHA_CAVEAT])


def explain_rows(matrices: Sequence[AlphaMatrix]) -> list[str]:
    """Say what α is in these matrices, and then what each of the rows under it means."""
    explanations = [alpha_explanation(matrices), _PROBABILITY_EXPLANATION]
    for modality in dict.fromkeys(modality for matrix in matrices for modality in matrix.drops):
        explanations.append(
            f"{drop_label(modality)} is how far the word's log probability falls without the "
            f"{modality}: at +2.3 the {modality} makes the word ten times as likely, and at 0 or "
            "less it gives the word no support."
        )
    return explanations


def alpha_matrix(
    draft: Draft, title: str = "", *, stale: bool = False, detail: TraceDetail | None = None
) -> AlphaMatrix:
    """Build the matrix of a draft from its trace, and from any drops in its detail."""
    words = tuple(trace_words(draft.trace))
    token_drops = {} if detail is None else detail.drops
    return AlphaMatrix(
        title=title,
        words=words,
        layers=tuple(layer.name for layer in draft.trace.layers),
        trace=draft.trace,
        is_stale=stale,
        drops={
            modality: tuple(sum(values[word.token_slice]) for word in words)
            for modality, values in token_drops.items()
        },
    )


def compare_matrices(drafts: Sequence[Draft], matrices: Sequence[AlphaMatrix]) -> list[AlphaMatrix]:
    """Return the matrices of some drafts with their differing words marked.

    Each is compared with the one before it, and the first with the second. If the last two trace
    the same sentence on the same span, the matrix of their difference is appended.
    """
    if len(matrices) < 2:
        return list(matrices)
    compared = []
    for index, matrix in enumerate(matrices):
        neighbour = matrices[index - 1] if index > 0 else matrices[1]
        compared.append(_mark_changed_words(matrix, neighbour))
    first, second = matrices[-2:]
    same_sentence = _comparable_text(first) == _comparable_text(second)
    same_span = drafts[-2].span.rounded == drafts[-1].span.rounded
    if same_sentence and same_span and first.layers and second.layers:
        compared.append(_difference(first, second))
    return compared


def _format_small(value: float) -> str:
    """Write a value with two decimals or, if those would be zeros, as in "3e-5"."""
    if value == 0 or abs(value) >= _MIN_TWO_DECIMAL_VALUE:
        return f"{value:z.2f}"
    return f"{value:.0e}".replace("e-0", "e-")


def _mark_changed_words(matrix: AlphaMatrix, other: AlphaMatrix) -> AlphaMatrix:
    aligned = {index for index, _ in _align_words(matrix, other)}
    changed = frozenset(
        index
        for index, word in enumerate(matrix.words)
        if index not in aligned and word.text != "."
    )
    return replace(matrix, changed_words=changed)


def _comparable_text(matrix: AlphaMatrix) -> str:
    """Return the caption without what differs between tokenisers: spaces, case and the ending."""
    text = "".join(word.text for word in matrix.words)
    return text.casefold().replace("’", "'").rstrip(".")


def _align_words(first: AlphaMatrix, second: AlphaMatrix) -> list[tuple[int, int]]:
    """Return each word that both captions have, as its index in the first and in the second."""
    first_words = [word.text.casefold() for word in first.words]
    second_words = [word.text.casefold() for word in second.words]
    matcher = SequenceMatcher(None, first_words, second_words, autojunk=False)
    return [
        (first_start + offset, second_start + offset)
        for first_start, second_start, length in matcher.get_matching_blocks()
        for offset in range(length)
    ]


def _difference(first: AlphaMatrix, second: AlphaMatrix) -> AlphaMatrix:
    """Subtract the first matrix from the second, layer by layer.

    If they have different numbers of layers, only their means over layers can be subtracted.
    """
    by_layer = len(first.layers) == len(second.layers)
    words = []
    for first_index, second_index in _align_words(first, second):
        before = first.words[first_index].alphas
        after = second.words[second_index].alphas
        if by_layer:
            alphas = tuple(new - old for old, new in zip(before, after, strict=True))
        else:
            alphas = (fmean(after) - fmean(before),)
        words.append(replace(second.words[second_index], alphas=alphas))
    return AlphaMatrix(
        title="Difference in α: the last minus the one above",
        words=tuple(words),
        layers=_difference_layer_names(first, second) if by_layer else ("mean",),
        trace=None,
    )


def _difference_layer_names(first: AlphaMatrix, second: AlphaMatrix) -> tuple[str, ...]:
    pairs = zip(first.layers, second.layers, strict=True)
    return tuple(new if new == old else f"{new} − {old}" for old, new in pairs)
