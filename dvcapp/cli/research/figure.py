"""The `dvcapp figure` command, which draws a figure for a paper."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from dvcapp.cli import options, panels
from dvcapp.cli.printing import print_status, print_warning
from dvcapp.cli.research.trials import inference_options, trace_video
from dvcapp.core.traces.charts import ALPHA_PLOTS, PLOT_TITLES
from dvcapp.formats.figure_spec import SEGMENT_PLOT, VIDEO_PLOT, FigureSpec, read_figure_spec
from dvcapp.store.project import Project


def figure(
    saved: Annotated[
        Path | None,
        Argument(
            metavar="RECIPE",
            help="Draw an earlier figure again from its recipe file (NAME.recipe.json). "
            "Other options override the values in the recipe.",
            readable=False,
        ),
    ] = None,
    project: Annotated[
        Path | None, Option("--project", "-p", help="The project file (NAME.dvcproj).")
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="The figure to write (NAME.pdf, NAME.svg or NAME.png)."),
    ] = None,
    video: Annotated[
        str | None,
        Option(metavar="ID", help="Draw one segment of this video, with its frames and α values."),
    ] = None,
    event: Annotated[
        int,
        Option(
            min=0,
            metavar="N",
            help="With --video, the segment to draw, counted from 0 in order of start time.",
        ),
    ] = 0,
    whole_video: Annotated[
        bool,
        Option(
            "--whole-video",
            help="With --video, draw all of its references and each model's captions on a "
            "timeline, instead of one segment.",
        ),
    ] = False,
    plot: Annotated[
        str | None,
        Option(help=f"Draw a plot of the whole project. Choose among {', '.join(PLOT_TITLES)}."),
    ] = None,
    model: Annotated[
        list[str] | None,
        Option(metavar="NAME_OR_PATH", help="Show this model. Repeat the option to show several."),
    ] = None,
    text: options.ForcedTextOption = None,
    off: options.LayersOffOption = None,
    mute: options.MuteOption = None,
    knock_out: options.KnockOutOption = None,
    fix_alpha: options.FixAlphaOption = None,
    mask: options.MaskOption = None,
    shuffle: options.ShuffleOption = None,
    drops: Annotated[
        bool,
        Option(
            "--drops",
            help="Also draw each word's probability, and how far its log probability falls "
            "without the picture and without the sound.",
            rich_help_panel=panels.APPEARANCE,
        ),
    ] = False,
    word: Annotated[
        int | None,
        Option(
            min=0,
            metavar="N",
            help="Also draw the attention of word N, counted from 0, in the last model's caption.",
            rich_help_panel=panels.APPEARANCE,
        ),
    ] = None,
    layer: Annotated[
        str | None,
        Option(
            help="Use the layer of this name or number instead of the mean of all: for the α of a "
            "plot or, with --word, for the attention.",
            rich_help_panel=panels.APPEARANCE,
        ),
    ] = None,
    head: Annotated[
        int | None,
        Option(
            min=0,
            help="With --word, draw the attention of this head instead of the mean of all.",
            rich_help_panel=panels.APPEARANCE,
        ),
    ] = None,
    fixed: Annotated[
        bool,
        Option(
            "--fixed",
            help="Use a fixed colour scale from −1 to 1 for α, instead of fitting the scale to "
            "the values.",
            rich_help_panel=panels.APPEARANCE,
        ),
    ] = False,
    width: Annotated[
        float | None,
        Option(
            help="The figure's width in inches. The default is 3.5, one column of a paper.",
            rich_help_panel=panels.APPEARANCE,
        ),
    ] = None,
    split: options.SplitOption = None,
    device: options.DeviceOption = None,
    pretrained: options.PretrainedOption = None,
    features: options.FeaturesOption = None,
    weights: options.FeatureWeightsOption = None,
) -> None:
    """Draw a figure of one segment or one video, or a plot of the whole project.

    The figure's data is saved beside it as CSV and NPZ, together with a recipe file from which it
    can be drawn again. No display is needed.
    """
    # Matplotlib is slow to import, and `dvcapp --help` imports this module.
    from dvcapp.workflows.research.figures import write_figure

    subjects = [subject for subject in (saved, video, plot) if subject is not None]
    if len(subjects) != 1:
        raise BadParameter("give exactly one of RECIPE, --video and --plot")
    options.check_choice(PLOT_TITLES, plot, "--plot")
    ablation = inference_options(off, mute, knock_out, fix_alpha, mask, shuffle)
    if video is None and (ablation.has_intervention or text is not None):
        raise BadParameter("--text and the interventions can only be used with --video")
    if whole_video and (video is None or text is not None):
        raise BadParameter("--whole-video needs --video, and cannot be used with --text")

    if saved is not None:
        spec = read_figure_spec(saved)
    elif project is not None and output is not None:
        video_plot = VIDEO_PLOT if whole_video else SEGMENT_PLOT
        spec = FigureSpec(project=project, output=output, plot=plot or video_plot)
    else:
        raise BadParameter("without a recipe, both --project and --output are needed")
    spec = _override(
        spec,
        project=project,
        output=output,
        width=width,
        split=split,
        word=word,
        layer=layer,
        head=head,
    )
    given = {
        "--event": event != 0,
        "--model": bool(model),
        "--drops": drops,
        "--word": word is not None,
        "--layer": layer is not None,
        "--head": head is not None,
        "--fixed": fixed,
    }
    for option in _unused_options(spec, from_recipe=saved is not None):
        if given[option]:
            print_warning(f"{option} is ignored, because this figure does not use it.")
    if fixed:
        spec = replace(spec, stretched=False)
    if model and video is None:
        # A plot runs no model. It selects stored results by the names of their models.
        model_names = tuple(Path(name).name.removesuffix(".safetensors") for name in model)
        spec = replace(spec, systems=model_names)

    with Project(spec.project) as opened:
        if video is not None:
            results_by_model = trace_video(
                opened,
                video,
                event_index=None if whole_video else event,
                model_names=model or (),
                runtime=options.runtime_config(device, pretrained, features, weights),
                ablation=ablation,
                forced_text=text,
                drops=drops and not whole_video,
            )
            draft_ids = tuple(result.draft.id for results in results_by_model for result in results)
            spec = replace(spec, video=video, drafts=draft_ids, panel=len(draft_ids) - 1)
        write_figure(opened, spec, print_warning)
    print_status(f"Wrote {spec.output}, its data as CSV and NPZ, and the recipe {spec.path.name}.")


def _unused_options(spec: FigureSpec, *, from_recipe: bool) -> list[str]:
    """Return the options that would make no difference to this figure."""
    if spec.plot != SEGMENT_PLOT:
        unused = ["--event", "--drops", "--word", "--head", "--fixed"]
        return unused if spec.plot in ALPHA_PLOTS else [*unused, "--layer"]
    unused = ["--layer", "--head"] if spec.word is None else []
    return [*unused, "--event", "--model", "--drops"] if from_recipe else unused


def _override(spec: FigureSpec, **values: Any) -> FigureSpec:
    """Replace the fields whose options were given, which are those that are not None."""
    given = {field: value for field, value in values.items() if value is not None}
    return replace(spec, **given)
