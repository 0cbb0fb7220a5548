"""α averaged over the captions of a whole split."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

from dvcapp.core.annotation.records import Draft


def mean_alpha_by_layer(drafts: Iterable[Draft]) -> dict[str, float]:
    """Return each layer's α, averaged over all tokens of the drafts."""
    values_by_layer: dict[str, list[float]] = defaultdict(list)
    for draft in drafts:
        for layer in draft.trace.layers:
            values_by_layer[layer.name].extend(layer.alpha)
    return {name: fmean(values) for name, values in values_by_layer.items() if values}
