"""The Inspect menu: α traces, ablations, model comparison and figures."""

from dataclasses import replace

from dvcapp.ui.actions.context import ActionContext, has_project, has_video
from dvcapp.ui.actions.spec import MenuId, MenuSpec
from dvcapp.ui.inspector.trace_controller import Experiment
from dvcapp.ui.widgets.dock import DockId
from dvcapp.workflows.research.trials import check_tracing

MENU = MenuSpec(MenuId.INSPECT, "I&nspect")


def _is_comparing(context: ActionContext) -> bool:
    return bool(context.services.comparison.models)


MENU.toggle("inspecting", "Expand the trace inspector", keys=["Ctrl+Shift+I"], checked=False)
MENU.toggle("overlay", "Colour the caption on the video by α", keys=["H"], checked=False)
MENU.toggle("alpha_lanes", "Show α lanes in the timeline", keys=["Shift+L"], checked=False)
MENU.toggle("stretch", "Stretch the α colour scale", keys=["Shift+H"], checked=True)
MENU.separator()


@MENU.action("previous_word", "Previous word", keys=[","], enabled_when=has_video, auto_repeat=True)
def previous_word(context: ActionContext) -> None:
    _step_word(context, -1)


@MENU.action("next_word", "Next word", keys=["."], enabled_when=has_video, auto_repeat=True)
def next_word(context: ActionContext) -> None:
    _step_word(context, 1)


def _step_word(context: ActionContext, offset: int) -> None:
    trace_view = context.services.trace_view
    context.workbench.show_alpha()
    trace_view.step_word(offset)
    context.announce(trace_view.describe_selected_word())


@MENU.action(
    "next_key_frame", "Next key frame of the word", keys=["Shift+G"], enabled_when=has_video
)
def next_key_frame(context: ActionContext) -> None:
    services = context.services
    attention = services.trace_view.key_frame_attention
    if services.trace_view.selected_trace is None:
        context.announce("Select a word of a trace first, to see where the model attended.")
    elif attention is None:
        context.announce("This trace has no attention within frames. See the timeline instead.")
    else:
        services.player.pause()
        frame_end_us = services.player.frame_span.end_us
        later = (time_us for time_us in attention.times_us if time_us >= frame_end_us)
        services.navigation.seek(next(later, attention.times_us[0]))


@MENU.action("next_layer", "Next layer", keys=["Q"], enabled_when=has_video)
def next_layer(context: ActionContext) -> None:
    context.services.trace_view.step_layer()
    _announce_layer_and_head(context)


@MENU.action("next_head", "Next attention head", keys=["Shift+Q"], enabled_when=has_video)
def next_head(context: ActionContext) -> None:
    context.services.trace_view.step_head()
    _announce_layer_and_head(context)


def _announce_layer_and_head(context: ActionContext) -> None:
    trace_view = context.services.trace_view
    layer = trace_view.layer or "All layers"
    head = "all heads" if trace_view.head is None else f"head {trace_view.head}"
    context.announce(f"{layer}, {head}")


MENU.separator()


@MENU.action(
    "trace",
    "Compute the α trace of this event",
    keys=["W"],
    enabled_when=has_video,
    button_text="Trace",
)
def trace_event(context: ActionContext) -> None:
    context.services.traces.trace_missing()
    context.workbench.show_trace()


@MENU.action(
    "force", "Teacher forcing on this caption, on or off", keys=["Shift+W"], enabled_when=has_video
)
def toggle_teacher_forcing(context: ActionContext) -> None:
    traces = context.services.traces
    was_forcing = traces.experiment.forces_caption or bool(traces.experiment.sentence)
    traces.run_experiment(replace(traces.experiment, forces_caption=not was_forcing, sentence=None))
    if not was_forcing:
        context.workbench.show_trace()


@MENU.action(
    "experiment",
    "Run an ablation…",
    keys=["Ctrl+Shift+T"],
    enabled_when=has_video,
    button_text="Ablate…",
)
def run_ablation(context: ActionContext) -> None:
    from dvcapp.ui.dialogs.ablation import ask_experiment

    traces = context.services.traces
    check_tracing(traces.model_info)
    experiment = ask_experiment(context.window, traces.model_info, traces.experiment)
    if experiment is not None:
        context.workbench.expand_inspector()
        traces.run_experiment(experiment)


MENU.separator()


@MENU.action(
    "compare", "Compare models…", keys=["Ctrl+B"], enabled_when=has_video, button_text="Models…"
)
def compare_models(context: ActionContext) -> None:
    from dvcapp.ui.dialogs.comparison import ask_models_to_compare

    services = context.services
    model = services.draft_scheduler.model
    last_texts = services.settings.get_strings("compared", ("", model.captioner_text))
    choice = ask_models_to_compare(
        context.window, last_texts, model.runtime, context.document.splits
    )
    if choice is None:
        return
    services.settings.set("compared", choice.field_texts)
    services.traces.experiment = Experiment()
    services.comparison.set_models(choice.models, choice.split)
    context.workbench.show_ranking()


@MENU.action(
    "run_compared",
    "Run the compared models on all segments",
    keys=["Ctrl+Shift+B"],
    enabled_when=_is_comparing,
    button_text="Run all",
)
def run_compared_models(context: ActionContext) -> None:
    comparison = context.services.comparison
    ablation = context.services.traces.experiment.ablation
    if ablation.has_intervention:
        comparison.run_all(replace(ablation, beams=comparison.inference_options.beams))
    else:
        comparison.run_all(None)


@MENU.action(
    "next_segment",
    "Next compared segment",
    keys=["]"],
    enabled_when=_is_comparing,
    auto_repeat=True,
)
def next_segment(context: ActionContext) -> None:
    context.workbench.ranking.step(1)


@MENU.action(
    "previous_segment",
    "Previous compared segment",
    keys=["["],
    enabled_when=_is_comparing,
    auto_repeat=True,
)
def previous_segment(context: ActionContext) -> None:
    context.workbench.ranking.step(-1)


@MENU.action("stop_comparing", "Stop comparing", enabled_when=_is_comparing)
def stop_comparing(context: ActionContext) -> None:
    context.services.traces.experiment = Experiment()
    context.services.comparison.set_models((), None)
    context.workbench.docks[DockId.COMPARE].hide()


MENU.separator()


@MENU.action(
    "plots",
    "Plot the project's traces…",
    keys=["Ctrl+Shift+P"],
    enabled_when=has_project,
    button_text="Plots…",
)
def show_plots(context: ActionContext) -> None:
    context.figures.show_plots()


@MENU.action(
    "figure",
    "Export this event's figure…",
    keys=["Ctrl+Shift+F"],
    enabled_when=has_video,
    button_text="Figure…",
)
def export_figure(context: ActionContext) -> None:
    context.figures.export_segment()
