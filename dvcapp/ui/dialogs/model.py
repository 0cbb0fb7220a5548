"""Choosing the captioner and the proposer, and remembering the choice."""

from collections.abc import Mapping
from dataclasses import replace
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

from dvcapp.core.errors import UserError
from dvcapp.core.jobs import RuntimeConfig
from dvcapp.system.paths import BUILT_IN_MODELS, DEFAULT_MODEL, resource_path
from dvcapp.ui.widgets import factory
from dvcapp.workflows.models import ModelSelection

_FIELDS = {  # each with its title, and what it means when left empty
    "captioner": ("&Captioner", f"{DEFAULT_MODEL}, the default"),
    "proposer": ("&Proposer", "Change points in picture and sound"),
    "features": ("Published &features", "Beside the video, or else extracted from it"),
    "weights": ("VGGish and I3D &weights", "Needed only to extract those features"),
}
_INTRO = (
    f"A captioner is {' or '.join(BUILT_IN_MODELS)}, a SmolVLM2 folder, or a checkpoint from "
    "“dvcapp train” or “dvcapp convert”. "
    "Drafts that are there stay until you draft their video again."
)


def model_from_settings(choice: Mapping[str, object], machine: RuntimeConfig) -> ModelSelection:
    """Raises `UserError` if a file is missing or is no checkpoint."""
    texts = {key: str(choice.get(key) or "") for key in _FIELDS}
    features, weights = ((Path(texts[k]),) if texts[k] else () for k in ("features", "weights"))
    for path in (*features, *weights):
        if not path.exists():
            raise UserError(path, "there is no such file or folder", "Check its name.")
    machine = replace(
        machine, features=features or machine.features, weights=weights or machine.weights
    )
    return ModelSelection.from_names(
        [texts[key] for key in ("captioner", "proposer") if texts[key]], machine
    )


def model_to_settings(model: ModelSelection) -> dict[str, str]:
    built_in = model.checkpoint.parent == resource_path("weights").absolute()
    name = model.checkpoint.stem if built_in else str(model.checkpoint)
    folders = (next(iter(each), None) for each in (model.runtime.features, model.runtime.weights))
    texts = (str(path.absolute()) if path else "" for path in (model.proposer, *folders))
    return dict(zip(_FIELDS, ("" if name == DEFAULT_MODEL else name, *texts), strict=True))


class ModelDialog(QDialog):
    def __init__(self, parent: QWidget, model: ModelSelection) -> None:
        super().__init__(parent)
        self.setWindowTitle("Choose the model")
        self.model = model
        self.fields: dict[str, QLineEdit] = {}
        self.message = factory.plain_label(_INTRO, "muted", wrap=True)
        form = QFormLayout(self)
        for key, text in model_to_settings(model).items():
            title, empty = _FIELDS[key]
            field = self.fields[key] = QLineEdit(text, placeholderText=empty)
            field.setAccessibleName(title.replace("&", ""))
            field.setClearButtonEnabled(True)
            browse = QPushButton("Browse…", autoDefault=False)
            browse.clicked.connect(partial(self._browse, key))
            label = factory.plain_label(title)
            label.setBuddy(field)
            others = [self._other_captioners()] if key == "captioner" else []
            form.addRow(label, factory.hbox(field, *others, browse))
        kinds = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(kinds.Ok | kinds.Cancel)
        buttons.accepted.connect(self._confirm)
        buttons.rejected.connect(self.reject)
        form.addRow(self.message)
        form.addRow(buttons)
        self.resize(720, self.sizeHint().height())

    def _other_captioners(self) -> QPushButton:
        button, field = QPushButton("Other", autoDefault=False), self.fields["captioner"]
        button.setMenu(menu := QMenu(button))
        for name in BUILT_IN_MODELS:
            menu.addAction(name, partial(field.setText, name))
        menu.addAction("A SmolVLM2 folder…", partial(self._browse, "captioner", folder=True))
        return button

    def _browse(self, key: str, _checked: bool = False, *, folder: bool = False) -> None:
        title, start = _FIELDS[key][0].replace("&", ""), self.fields[key].text()
        if folder or key in ("features", "weights"):
            name = QFileDialog.getExistingDirectory(self, title, start)
        else:
            name = QFileDialog.getOpenFileName(self, title, start, "Checkpoints (*.safetensors)")[0]
        if name:
            self.fields[key].setText(name)

    def _confirm(self) -> None:
        choice = {key: field.text().strip() for key, field in self.fields.items()}
        try:
            self.model = model_from_settings(
                choice, replace(self.model.runtime, features=(), weights=())
            )
        except UserError as error:
            self.message.setText(f"⚠ {error}")
        else:
            self.accept()
