"""`dvcapp figure`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from dvcapp.cli import options
from dvcapp.cli.printing import print_status, print_warning
from dvcapp.cli.research.trials import inference_options, trace_video
from dvcapp.core.traces.charts import PLOT_TITLES
from dvcapp.formats.figure_spec import SEGMENT_PLOT, FigureSpec, read_figure_spec
from dvcapp.store.project import Project


def figure(
    saved: Annotated[
        Path | None,
        Argument(metavar="RECIPE", help="A NAME.recipe.json to rebuild.", readable=False),
    ] = None,
    project: Annotated[Path | None, Option("--project", "-p", help="The project file.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="NAME.pdf, .svg or .png.")] = None,
    video: Annotated[str | None, Option(metavar="ID", help="Draw one of its segments.")] = None,
    event: Annotated[int, Option(min=0, metavar="N", help="Counted from 0 in start order.")] = 0,
    plot: Annotated[
        str | None, Option(help=f"Or draw the whole project: {', '.join(PLOT_TITLES)}.")
    ] = None,
    model: Annotated[
        list[str] | None, Option(metavar="NAME_OR_PATH", help="Show this model. Can be repeated.")
    ] = None,
    text: options.ForcedTextOption = None,
    off: options.LayersOffOption = None,
    mute: options.MuteOption = None,
    word: Annotated[
        int | None, Option(min=0, metavar="N", help="Add the attention of the last panel's word N.")
    ] = None,
    layer: Annotated[str | None, Option(help="Of that attention; by default the mean.")] = None,
    head: Annotated[int | None, Option(min=0, help="Likewise.")] = None,
    fixed: Annotated[bool, Option("--fixed", help="Colour α from −1 to 1.")] = False,
    width: Annotated[float | None, Option(help="In inches; by default 3.5, one column.")] = None,
    split: options.SplitOption = None,
    device: options.DeviceOption = None,
    pretrained: options.PretrainedOption = None,
    features: options.FeaturesOption = None,
    weights: options.FeatureWeightsOption = None,
) -> None:
    """Draw a figure, with its numbers and its recipe beside it. Needs no display."""
    from dvcapp.workflows.research.figures import write_figure  # Matplotlib would slow --help

    if sum(each is not None for each in (saved, video, plot)) != 1:
        raise BadParameter("give one of RECIPE, --video and --plot")
    options.check_choice(PLOT_TITLES, plot, "--plot")
    if video is None and (off or mute or text is not None):
        raise BadParameter("--text, --off and --mute go with --video")
    if saved is None and not (project and output):
        raise BadParameter("without a recipe, both --project and --output are needed")
    recipe = read_figure_spec(saved) if saved else FigureSpec(Path(), Path(), plot or SEGMENT_PLOT)
    given = {"project": project, "output": output, "width": width, "split": split}
    given |= {"word": word, "layer": layer, "head": head, "stretched": False if fixed else None}
    recipe = replace(recipe, **{key: value for key, value in given.items() if value is not None})  # type: ignore[arg-type]
    if model and video is None:
        recipe = replace(
            recipe, systems=tuple(Path(n).name.removesuffix(".safetensors") for n in model)
        )
    with Project(recipe.project) as opened:
        if video is not None:
            machine = options.runtime_config(device, pretrained, features, weights)
            found = trace_video(
                opened, video, event, model or (), machine, inference_options(off, mute), text
            )
            drafts = tuple(results[0].draft.id for results in found)
            recipe = replace(recipe, video=video, drafts=drafts, panel=len(drafts) - 1)
        write_figure(opened, recipe, print_warning)
    print_status(f"Wrote {recipe.output}, with its numbers as CSV and NPZ, and {recipe.path.name}.")
