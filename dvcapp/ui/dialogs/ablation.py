"""The dialog that sets up interventions or teacher forcing for the selected event."""

from functools import partial

from PySide6.QtWidgets import QWidget

from dvcapp.core.models.model_info import ModelInfo
from dvcapp.core.traces import interventions
from dvcapp.core.traces.trials import MODALITIES
from dvcapp.ui.dialogs.form import FormValues, PreviewDialog, PreviewResult
from dvcapp.ui.inspector.trace_controller import Experiment
from dvcapp.workflows.research.trials import model_inputs, resolve_inference_options

_MAX_SEED = 999_999
_EXTRA_PREVIEW_PX = 60


def ask_experiment(parent: QWidget, model: ModelInfo, current: Experiment) -> Experiment | None:
    """Ask how to change the layers and the inputs of `model`, and which caption to force.

    Returns None if the user cancels.
    """
    options = current.ablation
    dialog = PreviewDialog(parent, "Run an ablation", "Run", partial(_preview, model))
    dialog.add_checkbox(
        "caption", "Use teacher forcing on the event's caption", current.forces_caption
    )
    dialog.add_text(
        "sentence", "Or on this text", current.sentence or "", placeholder="Any sentence"
    )
    for layer in model.layers:
        dialog.add_checkbox(layer, f"Switch PAM off in {layer}", layer in options.off)
    example_layer = model.layers[-1] if model.layers else "0"
    if model.layers and model.variant != "aoa":
        dialog.add_text(
            "fix_alpha",
            "Fix α",
            ", ".join(f"{layer}={alpha:g}" for layer, alpha in options.fix_alpha),
            placeholder=f"0.5 for all layers, or {example_layer}=0.5",
        )
    dialog.add_text(
        "knock_out",
        "Knock out heads",
        ", ".join(f"{layer}:{head}" for layer, head in options.knock_out),
        placeholder=f"LAYER:HEAD, such as {example_layer}:0",
    )
    for name in model_inputs(model):
        dialog.add_checkbox(name, f"Mute the {name}", name in options.mute)
    if "picture" in model_inputs(model):
        dialog.add_text(
            "mask",
            "Mask frames",
            ", ".join("{}-{}".format(*span.exact_seconds) for span in options.mask),
            placeholder="Seconds of the video, such as 2-4.5",
        )
        dialog.add_checkbox("shuffle", "Shuffle the frames", options.shuffle is not None)
        dialog.add_number("seed", "With the seed", options.shuffle or 0, _MAX_SEED)
    dialog.resize(560, dialog.minimumSizeHint().height() + _EXTRA_PREVIEW_PX)
    if not dialog.ask():
        return None
    experiment: Experiment = dialog.outcome
    return experiment


def _preview(model: ModelInfo, values: FormValues) -> PreviewResult:
    def items(name: str) -> list[str]:
        return [item.strip() for item in values.get(name, "").split(",") if item.strip()]

    typed = interventions.build_options(
        off=[layer for layer in model.layers if values.get(layer)],
        mute=[name for name in MODALITIES if values.get(name)],
        knock_out=map(interventions.parse_head, items("knock_out")),
        fix_alpha=map(interventions.parse_fixed_alpha, items("fix_alpha")),
        mask=map(interventions.parse_time_range, items("mask")),
        shuffle=values["seed"] if values.get("shuffle") else None,
    )
    ablation = resolve_inference_options(model, typed)
    paragraphs = []
    if ablation.has_intervention:
        paragraphs.append(f"{model.name} is run once more, with {ablation}.")
    if ablation.off or ablation.fix_alpha:
        paragraphs.append("The heatmap still shows the α that is measured, which PAM then ignores.")
    paragraphs.append(
        "With teacher forcing, both runs read the same words, so the difference in α is shown too."
    )
    paragraphs.append("The drafts are not changed.")
    experiment = Experiment(
        ablation=ablation, forces_caption=values["caption"], sentence=values["sentence"] or None
    )
    return paragraphs, experiment
