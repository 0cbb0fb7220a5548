"""The dialog that chooses the captioner and the proposer, and how the choice is stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QFormLayout,
    QLineEdit,
    QMenu,
    QPushButton,
    QWidget,
)

from dvcapp import plugins
from dvcapp.captioners.base import CaptionerBackend
from dvcapp.captioners.registry import get_backend, named_backends
from dvcapp.core.errors import UserError
from dvcapp.core.jobs import RuntimeConfig
from dvcapp.system.paths import BUILT_IN_MODELS, DEFAULT_MODEL
from dvcapp.ui.widgets import factory
from dvcapp.workflows.models import ModelSelection


@dataclass(frozen=True)
class _Field:
    title: str  # "&" marks its Alt key
    placeholder: str  # what it means to leave the field empty
    is_folder: bool = False

    @property
    def label(self) -> str:
        return self.title.replace("&", "")


# The keys are also those under which the user's settings store the choice.
_FIELDS = {
    "captioner": _Field("&Captioner", f"{DEFAULT_MODEL}, the default"),
    "proposer": _Field("&Proposer", "Change points in the video and audio"),
    "features": _Field(
        "Precomputed &features", "Found beside the video, or extracted from it", is_folder=True
    ),
    "weights": _Field(
        "VGGish and I3D &weights", "Needed only to extract those features", is_folder=True
    ),
}
_EXPLANATION = (
    f"The captioner can be {' or '.join(BUILT_IN_MODELS)}, a SmolVLM2 folder, a checkpoint from "
    "“dvcapp train” or “dvcapp convert”, or a plug-in's NAME or NAME:LOCATION. "
    "Existing drafts stay as they are until you draft their video again."
)


def model_from_settings(stored: Mapping[str, object], runtime: RuntimeConfig) -> ModelSelection:
    """Build the model that `model_to_settings` described. Empty fields fall back on `runtime`.

    Raises `UserError` if a file is missing or is not a checkpoint, or if a plug-in cannot be used.
    """
    texts = {key: str(stored.get(key) or "") for key in _FIELDS}
    if texts["features"]:
        runtime = replace(runtime, features=(_existing_path(texts["features"]),))
    if texts["weights"]:
        runtime = replace(runtime, weights=(_existing_path(texts["weights"]),))
    names = [texts[key] for key in ("captioner", "proposer") if texts[key]]
    return ModelSelection.from_names(names, runtime)


def model_to_settings(model: ModelSelection) -> dict[str, str]:
    """Describe a model as the text of the dialog's fields. A default is an empty string."""
    captioner = model.captioner_text
    return {
        "captioner": "" if captioner == DEFAULT_MODEL else captioner,
        "proposer": str(model.proposer.absolute()) if model.proposer else "",
        "features": _first_path_text(model.runtime.features),
        "weights": _first_path_text(model.runtime.weights),
    }


def _existing_path(text: str) -> Path:
    path = Path(text)
    if not path.exists():
        raise UserError(path, "there is no such file or folder", "Check its name.")
    return path


def _first_path_text(paths: Sequence[Path]) -> str:
    return str(paths[0].absolute()) if paths else ""


class ModelDialog(QDialog):
    """Edits a choice of model. It stays open until the choice is valid, and then sets `model`."""

    def __init__(self, parent: QWidget, model: ModelSelection) -> None:
        super().__init__(parent)
        self.setWindowTitle("Choose the model")
        self.model = model
        self.fields: dict[str, QLineEdit] = {}
        self.message = factory.plain_label(_EXPLANATION, role="muted", wrap=True)
        form = QFormLayout(self)
        for key, text in model_to_settings(model).items():
            self._add_field(form, key, text)
        standard = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(standard.Ok | standard.Cancel)
        buttons.accepted.connect(self._confirm)
        buttons.rejected.connect(self.reject)
        form.addRow(self.message)
        form.addRow(buttons)
        self.resize(720, self.sizeHint().height())

    def _add_field(self, form: QFormLayout, key: str, text: str) -> None:
        field = _FIELDS[key]
        line_edit = QLineEdit(text, placeholderText=field.placeholder)
        line_edit.setAccessibleName(field.label)
        line_edit.setClearButtonEnabled(True)
        self.fields[key] = line_edit
        label = factory.plain_label(field.title)
        label.setBuddy(line_edit)
        browse_button = QPushButton("Browse…", autoDefault=False)
        browse_button.clicked.connect(lambda: self._browse(key, folder=field.is_folder))
        if key == "captioner":
            row = factory.hbox(line_edit, self._create_captioner_menu_button(), browse_button)
        else:
            row = factory.hbox(line_edit, browse_button)
        form.addRow(label, row)

    def _create_captioner_menu_button(self) -> QPushButton:
        """Return a button whose menu offers the captioners that are not checkpoint files."""
        button = QPushButton("Other", autoDefault=False)
        menu = QMenu(button)
        for name in BUILT_IN_MODELS:
            menu.addAction(name, partial(self.fields["captioner"].setText, name))
        menu.addAction("A SmolVLM2 folder…", lambda: self._browse("captioner", folder=True))
        backends = named_backends()
        for name, backend in backends.items():
            title = f"{backend.title} ({name})".replace("&", "&&")
            menu.addAction(title, partial(self._choose_backend, name, backend))
        # Choosing a plug-in that failed to load shows the reason.
        for name in plugins.CAPTIONERS.installed:
            if name not in backends:
                menu.addAction(f"{name} (failed to load)", partial(self._show_failure, name))
        button.setMenu(menu)
        return button

    def _choose_backend(self, name: str, backend: CaptionerBackend) -> None:
        """Put a backend's name in the field, and say what it takes and what it cannot do."""
        sentences = [f"{backend.title}."]
        text = name
        if backend.location_help is not None:
            text += ":"
            sentences.append(f"After the colon, type {backend.location_help}.")
        if not backend.supports_tracing:
            sentences.append("It has no α.")
        if not backend.supports_suggestions:
            sentences.append("It makes no suggestions.")
        if not backend.supports_prompt_context:
            sentences.append("It does not use the topic, glossary or speech.")
        if not backend.supports_finetuning:
            sentences.append("It cannot be fine-tuned.")
        self.fields["captioner"].setText(text)
        self.fields["captioner"].setFocus()
        self.message.setText(" ".join(sentences))

    def _show_failure(self, name: str) -> None:
        try:
            self._choose_backend(name, get_backend(name))
        except UserError as error:
            self.message.setText(f"⚠ {error}")

    def _browse(self, key: str, *, folder: bool) -> None:
        title = _FIELDS[key].label
        start = self.fields[key].text()
        if folder:
            name = QFileDialog.getExistingDirectory(self, title, start)
        else:
            name, _ = QFileDialog.getOpenFileName(self, title, start, "Checkpoints (*.safetensors)")
        if name:
            self.fields[key].setText(name)

    def _confirm(self) -> None:
        texts = {key: field.text().strip() for key, field in self.fields.items()}
        # A field that the user has emptied must not fall back on the previous model's folder.
        runtime = replace(self.model.runtime, features=(), weights=())
        try:
            self.model = model_from_settings(texts, runtime)
        except UserError as error:
            self.message.setText(f"⚠ {error}")
        else:
            self.accept()
