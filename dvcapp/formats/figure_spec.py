"""A figure's recipe: all that it takes to draw it again from its project."""

import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path, PureWindowsPath

from dvcapp.core.errors import UserError
from dvcapp.core.traces.charts import FIGURE_SUFFIXES, PLOT_TITLES
from dvcapp.formats.text_io import read_json

FORMAT_VERSION = 1
SEGMENT_PLOT = "segment"
COLUMN_WIDTH_INCHES = 3.5
_KEY = "dvcapp_figure"
_REMEDY = "Choose a NAME.recipe.json that was saved with a figure."
_KINDS: dict[str, type | tuple[type, ...]] = {
    **dict.fromkeys(("project", "output", "plot", "video", "numbers_sha256"), str),
    **dict.fromkeys(("drafts", "stale", "systems"), list),
    **dict.fromkeys(("layer", "split"), (str, type(None))),
    **dict.fromkeys(("word", "head"), (int, type(None))),
    "panel": int,
    "stretched": bool,
    "width": (int, float),
}


@dataclass(frozen=True)
class FigureSpec:
    project: Path
    output: Path
    plot: str = SEGMENT_PLOT
    width: float = COLUMN_WIDTH_INCHES
    split: str | None = None
    systems: tuple[str, ...] = ()  # in a plot; by default all that cover the segments
    video: str = ""
    drafts: tuple[str, ...] = ()  # their ids, a panel for each
    stale: tuple[str, ...] = ()  # those of them that no longer fit their event
    stretched: bool = True
    panel: int = 0  # with `word`, whose attention is shown
    word: int | None = None
    layer: str | None = None
    head: int | None = None
    numbers_sha256: str = ""  # of the CSV, when it was last drawn

    @property
    def path(self) -> Path:
        return self.output.with_suffix(".recipe.json")

    def to_json(self) -> str:
        """Paths are relative, so that the figure's folder and the project can move together."""
        project = self.project.resolve()
        with suppress(ValueError):  # on another drive
            project = Path(os.path.relpath(project, self.output.resolve().parent))
        paths = {"project": project.as_posix(), "output": self.output.name}
        return json.dumps({_KEY: FORMAT_VERSION} | asdict(self) | paths, indent=2) + "\n"


def read_figure_spec(path: Path) -> FigureSpec:
    content = read_json(path)
    if not isinstance(content, dict) or not isinstance(found := content.pop(_KEY, None), int):
        raise UserError(path, "it is no figure's recipe", _REMEDY)
    if found > FORMAT_VERSION:
        raise UserError(path, "a newer dvcapp wrote this recipe", "Update dvcapp.")
    for key in ("project", "output", *content):
        if key not in content or not isinstance(content[key], _KINDS.get(key, ())):
            cause = f'"{key}" is missing, unknown or of the wrong type'
            raise UserError(path, cause, "Mend it, or save the figure again.")
    content |= {key: tuple(map(str, v)) for key, v in content.items() if isinstance(v, list)}
    recipe = FigureSpec(**content)
    if recipe.plot not in (SEGMENT_PLOT, *PLOT_TITLES):
        remedy = f"Choose among: {', '.join((SEGMENT_PLOT, *PLOT_TITLES))}"
        raise UserError(path, f'there is no plot "{recipe.plot}"', remedy)
    name = PureWindowsPath(recipe.output).name  # which ends at either kind of slash
    if "\0" in f"{recipe.project}{name}" or Path(name).suffix.lower() not in FIGURE_SUFFIXES:
        remedy = f"Name a project, and an output that ends in {', '.join(FIGURE_SUFFIXES)}."
        raise UserError(path, 'its "project" or "output" is no usable name', remedy)
    return replace(recipe, project=path.parent / recipe.project, output=path.parent / name)
