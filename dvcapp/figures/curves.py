"""A training run's losses and scores, as a picture and as numbers."""

import csv
from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dvcapp.core.models.config import EpochMetrics
from dvcapp.system.files import atomic_write


def write_curves(history: Sequence[EpochMetrics], metric: str, checkpoint: Path) -> None:
    """Write NAME.curves.csv and NAME.curves.png beside the checkpoint."""
    rows = [astuple(epoch) for epoch in history]
    with (
        atomic_write(checkpoint.with_suffix(".curves.csv")) as scratch,
        scratch.open("w", newline="") as file,
    ):
        csv.writer(file).writerows([("epoch", "loss", "validation_loss", metric), *rows])
    numbers, losses, held_out, scores = zip(*rows, strict=True)
    figure = Figure(figsize=(8, 3), layout="constrained")
    panels = figure.subplots(1, 1 if None in scores else 2, squeeze=False)[0]
    panels[0].plot(numbers, losses, ".-", label="training")
    if None not in scores:
        panels[0].plot(numbers, held_out, ".--", label="validation")
        panels[1].plot(numbers, [100 * score for score in scores], ".--", color="C1")
    panels[0].legend()
    for panel, label in zip(panels, ("Loss", f"Validation {metric}"), strict=False):
        panel.set(xlabel="Epoch", ylabel=label)
        panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    with atomic_write(checkpoint.with_suffix(".curves.png")) as scratch:
        figure.savefig(scratch, format="png")
