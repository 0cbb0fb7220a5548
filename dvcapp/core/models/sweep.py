"""A sweep: the data, and the grid of settings and seeds that `dvcapp sweep` trains and scores."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from dvcapp.core.models.config import PaperModelConfig, PaperTrainingConfig
from dvcapp.core.models.presets import configure_preset

ScoredSplit = Literal["val", "test"]

GROUND_TRUTH_PROPOSALS = "ground-truth"
LEARNED_PROPOSALS = "learned"


@dataclass(frozen=True)
class SweepData:
    """Where a sweep's videos and labels are. It has either `clips` or label files."""

    clips: Path | None = None
    train: Path | None = None
    # Each file is one set of references. The first one also gives the events to caption.
    validation: tuple[Path, ...] = ()
    test: tuple[Path, ...] = ()
    videos: Path | None = None
    features: tuple[Path, ...] = ()
    available: Path | None = None  # names the videos for `SweepSetting.only_available`
    glove: Path | None = None

    def reference_files(self, split: ScoredSplit) -> tuple[Path, ...]:
        if self.clips is not None:
            return (self.clips / "captions.json",)
        return self.validation if split == "val" else self.test


@dataclass(frozen=True)
class SweepSetting:
    """One point of a variant's grid, which is one row of the table.

    It has either a `recipe` to train once for each seed, or a file of `predictions` to score.
    """

    variant: str
    axes: Mapping[str, object]  # the values that tell it from the variant's other settings
    recipe: str = ""
    overrides: Mapping[str, object] = field(default_factory=dict)
    proposals: str | Path = GROUND_TRUTH_PROPOSALS  # or `LEARNED_PROPOSALS`, or a file of them
    predictions: Path | None = None
    only_available: bool = False

    @property
    def title(self) -> str:
        """The variant and its axes, such as "KM, gamma 0.1"."""
        return self.title_without(None)

    def title_without(self, axis: str | None) -> str:
        values = [
            f"{name} {format_axis_value(value)}"
            for name, value in self.axes.items()
            if name != axis
        ]
        return ", ".join([self.variant, *values])

    def configure(self, seed: int) -> tuple[PaperModelConfig, PaperTrainingConfig]:
        """Return the configurations of one run. Raises `ValueError` for a setting that is wrong."""
        return configure_preset(self.recipe, {**self.overrides, "seed": seed})


@dataclass(frozen=True)
class Sweep:
    """The content of a sweep's file."""

    path: Path
    data: SweepData
    protocol: str
    seeds: tuple[int, ...]
    settings: tuple[SweepSetting, ...]
    proposer_overrides: Mapping[str, object]  # of the recipe bmt-proposer, for learned proposals

    @property
    def variants(self) -> list[str]:
        return list(dict.fromkeys(setting.variant for setting in self.settings))

    def seeds_of(self, setting: SweepSetting) -> tuple[int, ...]:
        """Return the seeds to run. A file of predictions is scored only once."""
        return self.seeds if setting.predictions is None else self.seeds[:1]


def format_axis_value(value: object) -> str:
    """Spell a value as `--set` takes it."""
    if isinstance(value, list):
        return ",".join(map(format_axis_value, value))
    if isinstance(value, bool):
        return str(value).lower()
    return str(value)
