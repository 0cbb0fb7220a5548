"""The NAME.recipe.json file, which holds all that is needed to redraw a figure from its project."""

import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path, PureWindowsPath
from types import NoneType

from dvcapp.core.errors import UserError
from dvcapp.core.traces.charts import FIGURE_SUFFIXES, PLOT_TITLES
from dvcapp.formats.text_io import read_json

FORMAT_VERSION = 1
SEGMENT_PLOT = "segment"
VIDEO_PLOT = "video"
COLUMN_WIDTH_INCHES = 3.5
_VERSION_KEY = "dvcapp_figure"
_REQUIRED_KEYS = ("project", "output")
_JSON_TYPES: dict[str, tuple[type, ...]] = {
    "project": (str,),
    "output": (str,),
    "plot": (str,),
    "width": (int, float),
    "split": (str, NoneType),
    "systems": (list,),
    "video": (str,),
    "drafts": (list,),
    "stale": (list,),
    "stretched": (bool,),
    "panel": (int,),
    "word": (int, NoneType),
    "layer": (str, NoneType),
    "head": (int, NoneType),
    "numbers_sha256": (str,),
}


@dataclass(frozen=True)
class FigureSpec:
    """What a figure shows and where it is saved. The field names are the recipe file's keys."""

    project: Path
    output: Path
    plot: str = SEGMENT_PLOT
    width: float = COLUMN_WIDTH_INCHES
    split: str | None = None
    systems: tuple[str, ...] = ()  # the models in a plot; by default all that cover the segments
    video: str = ""
    drafts: tuple[str, ...] = ()  # draft ids: one for each panel, or all of a whole video
    stale: tuple[str, ...] = ()  # those of the drafts that no longer match their event
    stretched: bool = True
    panel: int = 0  # with `word`, selects the word whose attention is shown
    word: int | None = None
    layer: str | None = None
    head: int | None = None
    numbers_sha256: str = ""  # of the figure's CSV when it was last drawn

    @property
    def path(self) -> Path:
        """The recipe file, which is beside the figure."""
        return self.output.with_suffix(".recipe.json")

    def to_json(self) -> str:
        """Return the recipe file's text.

        Paths are relative, so that the figure's folder and the project can move together.
        """
        project = self.project.resolve()
        with suppress(ValueError):  # there is no relative path to another drive
            project = Path(os.path.relpath(project, self.output.resolve().parent))
        paths = {"project": project.as_posix(), "output": self.output.name}
        return json.dumps({_VERSION_KEY: FORMAT_VERSION} | asdict(self) | paths, indent=2) + "\n"


def read_figure_spec(path: Path) -> FigureSpec:
    """Read and validate a recipe file. Its output is always placed beside the file."""
    content = read_json(path)
    if not isinstance(content, dict) or not isinstance(content.get(_VERSION_KEY), int):
        remedy = "Choose a NAME.recipe.json that was saved with a figure."
        raise UserError(path, "it is not a figure's recipe", remedy)
    if content.pop(_VERSION_KEY) > FORMAT_VERSION:
        raise UserError(path, "a newer dvcapp wrote this recipe", "Update dvcapp.")
    for key in (*_REQUIRED_KEYS, *content):
        if key not in content or not isinstance(content[key], _JSON_TYPES.get(key, ())):
            cause = f'"{key}" is missing, unknown or of the wrong type'
            raise UserError(path, cause, "Correct it, or save the figure again.")
        if isinstance(content[key], list):
            content[key] = tuple(map(str, content[key]))
    spec = FigureSpec(**content)
    plots = (SEGMENT_PLOT, VIDEO_PLOT, *PLOT_TITLES)
    if spec.plot not in plots:
        remedy = f"Choose among: {', '.join(plots)}"
        raise UserError(path, f'there is no plot "{spec.plot}"', remedy)
    output_name = PureWindowsPath(spec.output).name  # this splits at either kind of slash
    has_nul = "\0" in f"{spec.project}{output_name}"
    if has_nul or Path(output_name).suffix.lower() not in FIGURE_SUFFIXES:
        remedy = f"Name a project, and an output that ends in {', '.join(FIGURE_SUFFIXES)}."
        raise UserError(path, 'its "project" or "output" is not a usable file name', remedy)
    return replace(spec, project=path.parent / spec.project, output=path.parent / output_name)
