"""The dialog that chooses the models to compare."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from PySide6.QtWidgets import QWidget

from dvcapp.core.errors import UserError
from dvcapp.core.jobs import RuntimeConfig
from dvcapp.core.models.server import ServerConfig, is_server_model, parse_server_url
from dvcapp.ui.dialogs.form import PATH_SEPARATOR, FormValues, PreviewDialog, PreviewResult
from dvcapp.workflows.models import ModelSelection
from dvcapp.workflows.research.trials import check_comparable, common_inference_options

_MODEL_FIELDS = {
    "first": "First model (baseline)",
    "second": "Second model",
    "more": "More models (plots only)",
}


@dataclass(frozen=True)
class ComparisonChoice:
    """The models and the split that the user chose to compare."""

    models: list[ModelSelection]
    split: str | None  # None means all videos
    field_texts: list[str]  # what the model fields held, to fill them in next time


def ask_models_to_compare(
    parent: QWidget, last_texts: Sequence[str], runtime: RuntimeConfig, splits: Sequence[str]
) -> ComparisonChoice | None:
    """Ask for two or more models, starting from `last_texts`. Returns None if the user cancels."""
    dialog = PreviewDialog(parent, "Compare models", "Compare", partial(_preview, runtime))
    for name, label in _MODEL_FIELDS.items():
        dialog.add_names(name, label)
    for name, text in zip(_MODEL_FIELDS, last_texts, strict=False):
        dialog.fields[name].setText(text)
    url = runtime.server.url if runtime.server else ""
    dialog.add_text("server", "Server", url, placeholder="Needed only for openai:NAME")
    features = runtime.features[0] if runtime.features else None
    dialog.add_paths("features", "Precomputed features", features, kind="folder")
    dialog.add_choice("split", "Split", {None: "All"} | {split: split for split in splits})
    dialog.resize(860, 420)
    if not dialog.ask():
        return None
    choice: ComparisonChoice = dialog.outcome
    return choice


def _preview(runtime: RuntimeConfig, values: FormValues) -> PreviewResult:
    if not values["first"] or not values["second"]:
        return [
            "Choose two checkpoints, or type a name such as “fast”, hf:REPO or openai:NAME."
        ], None
    if values["features"]:
        runtime = replace(runtime, features=tuple(values["features"]))
    names_by_field: list[list[str]] = [values[field] for field in _MODEL_FIELDS]
    # A `Path` would change the slashes in the name of an hf: or openai: model.
    all_names = [os.path.expanduser(name) for names in names_by_field for name in names]  # noqa: PTH111
    server = None
    if values["server"] and any(is_server_model(name) for name in all_names):
        server = replace(runtime.server or ServerConfig(""), url=parse_server_url(values["server"]))
    runtime = replace(runtime, server=server)
    models = [ModelSelection.from_names([name], runtime) for name in all_names]
    if models[0].sha256 == models[1].sha256:
        raise UserError(
            models[0].name,
            "it is both the first and the second model",
            "To compare a model with a variant of itself, use “Run an ablation”.",
        )
    check_comparable(models)
    beams = common_inference_options(models).beams
    paragraphs = [str(model.info) for model in models]
    if all(model.info.supports_tracing for model in models):
        paragraphs.append(f"All models caption the same segments, with a beam of {beams}.")
    else:  # a model without tracing takes no inference options
        paragraphs.append("All models caption the same segments, but not all of them have α.")
    if server is not None:
        paragraphs.append(f"Frames of the segments will be sent to {server.host}.")
    field_texts = [PATH_SEPARATOR.join(names) for names in names_by_field]
    return paragraphs, ComparisonChoice(models, values["split"], field_texts)
