"""Write the learning curves of a training run as a CSV table and a PNG plot."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dvcapp.core.markup import csv_table
from dvcapp.core.models.config import EpochMetrics
from dvcapp.system.files import atomic_write, write_files_atomically

_Curves = Mapping[str, Sequence[float | None]]  # each curve's value in each epoch, by its name


def write_curves(history: Sequence[EpochMetrics], metric: str, checkpoint: Path) -> None:
    """Write NAME.curves.csv and NAME.curves.png beside the checkpoint.

    `metric` is the name of the validation score. A run without validation gets only its loss drawn.
    """
    layers = list(history[-1].alpha)
    header = ["epoch", "loss", "validation_loss", metric, "modulation_loss"]
    rows: list[Sequence[object]] = [[*header, *(f"alpha {layer}" for layer in layers)]]
    for epoch in history:
        losses = epoch.loss, epoch.validation_loss
        alphas = [epoch.alpha.get(layer) for layer in layers]
        rows.append([epoch.number, *losses, epoch.score, epoch.modulation_loss, *alphas])
    write_files_atomically({checkpoint.with_suffix(".curves.csv"): csv_table(rows)})

    scores = [None if epoch.score is None else 100 * epoch.score for epoch in history]
    curves_by_panel: dict[str, _Curves] = {
        "Loss": {
            "training": [epoch.loss for epoch in history],
            "validation": [epoch.validation_loss for epoch in history],
        },
        f"Validation {metric}": {"validation": scores},
        "Validation modulation loss": {"validation": [epoch.modulation_loss for epoch in history]},
        "Mean α of the validation captions": {
            layer: [epoch.alpha.get(layer) for epoch in history] for layer in layers
        },
    }
    figure = _draw_panels([epoch.number for epoch in history], curves_by_panel)
    with atomic_write(checkpoint.with_suffix(".curves.png")) as temporary:
        figure.savefig(temporary, format="png")


def _draw_panels(epochs: Sequence[int], curves_by_panel: Mapping[str, _Curves]) -> Figure:
    """Draw the panels side by side, without the curves and panels that have no last value."""
    panels = {}
    for label, curves in curves_by_panel.items():
        known = {name: values for name, values in curves.items() if values[-1] is not None}
        if known:
            panels[label] = known
    figure = Figure(figsize=(4 * len(panels), 3), layout="constrained")
    all_axes = figure.subplots(nrows=1, ncols=len(panels), squeeze=False)[0]
    for axes, (label, known) in zip(all_axes, panels.items(), strict=True):
        for name, values in known.items():
            axes.plot(epochs, np.array(values, dtype=float), ".-", label=name)
        axes.set(xlabel="Epoch", ylabel=label)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        if len(known) > 1:
            axes.legend()
    return figure
