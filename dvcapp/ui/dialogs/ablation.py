"""The dialog that sets up an ablation or teacher forcing for the selected event."""

from functools import partial

from PySide6.QtWidgets import QWidget

from dvcapp.core.models.model_info import ModelInfo
from dvcapp.core.traces.trials import MODALITIES, InferenceOptions
from dvcapp.ui.dialogs.form import FormValues, PreviewDialog, PreviewResult
from dvcapp.ui.inspector.trace_controller import Experiment


def ask_experiment(parent: QWidget, model: ModelInfo, current: Experiment) -> Experiment | None:
    """Ask which PAM layers and inputs of `model` to switch off, and which caption to force.

    Returns None if the user cancels.
    """
    dialog = PreviewDialog(parent, "Run an ablation", "Run", partial(_preview, model))
    dialog.add_checkbox(
        "caption", "Use teacher forcing on the event's caption", current.forces_caption
    )
    dialog.add_text(
        "sentence", "Or on this text", current.sentence or "", placeholder="Any sentence"
    )
    for layer in model.layers:
        dialog.add_checkbox(layer, f"Switch PAM off in {layer}", layer in current.ablation.off)
    for name, modality in MODALITIES.items():
        if modality in model.features:
            dialog.add_checkbox(name, f"Mute the {name}", name in current.ablation.mute)
    dialog.resize(560, 0)
    if not dialog.ask():
        return None
    experiment: Experiment = dialog.outcome
    return experiment


def _preview(model: ModelInfo, values: FormValues) -> PreviewResult:
    ablation = InferenceOptions(
        off=tuple(sorted(layer for layer in model.layers if values.get(layer))),
        mute=tuple(sorted(name for name in MODALITIES if values.get(name))),
    )
    paragraphs = []
    if str(ablation):  # its description is empty if it changes nothing
        paragraphs.append(f"{model.name} is run once more, with {ablation}.")
    paragraphs.append(
        "With teacher forcing, both runs read the same words, so the difference in α is shown too."
    )
    paragraphs.append("The drafts are not changed.")
    experiment = Experiment(
        ablation=ablation, forces_caption=values["caption"], sentence=values["sentence"] or None
    )
    return paragraphs, experiment
