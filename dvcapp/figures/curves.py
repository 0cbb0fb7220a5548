"""Write the learning curves of a training run as a CSV table and a PNG plot."""

import csv
from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dvcapp.core.models.config import EpochMetrics
from dvcapp.system.files import atomic_write


def write_curves(history: Sequence[EpochMetrics], metric: str, checkpoint: Path) -> None:
    """Write NAME.curves.csv and NAME.curves.png beside the checkpoint.

    `metric` is the name of the validation score. A run without validation gets only its loss drawn.
    """
    rows = [astuple(epoch) for epoch in history]
    with (
        atomic_write(checkpoint.with_suffix(".curves.csv")) as temporary,
        temporary.open("w", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(("epoch", "loss", "validation_loss", metric))
        writer.writerows(rows)

    epochs, losses, validation_losses, scores = zip(*rows, strict=True)
    has_validation = None not in scores
    figure = Figure(figsize=(8, 3), layout="constrained")
    panels = figure.subplots(nrows=1, ncols=2 if has_validation else 1, squeeze=False)[0]
    loss_axes = panels[0]
    loss_axes.plot(epochs, losses, ".-", label="training")
    _label_axes(loss_axes, "Loss")
    if has_validation:
        loss_axes.plot(epochs, validation_losses, ".--", label="validation")
        score_axes = panels[1]
        score_axes.plot(epochs, [100 * score for score in scores], ".--", color="C1")
        _label_axes(score_axes, f"Validation {metric}")
    loss_axes.legend()
    with atomic_write(checkpoint.with_suffix(".curves.png")) as temporary:
        figure.savefig(temporary, format="png")


def _label_axes(axes: Axes, y_label: str) -> None:
    axes.set(xlabel="Epoch", ylabel=y_label)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
