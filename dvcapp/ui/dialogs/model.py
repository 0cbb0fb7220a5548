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
from dvcapp.core.jobs import Machine
from dvcapp.system.paths import BUILT_IN, DEFAULT_MODEL, resource
from dvcapp.ui.widgets import factory
from dvcapp.workflows.models import Model

_FIELDS = {  # each with its title, and what it means when left empty
    "captioner": ("&Captioner", f"{DEFAULT_MODEL}, the default"),
    "proposer": ("&Proposer", "Change points in picture and sound"),
    "features": ("Published &features", "Beside the video, or else extracted from it"),
    "weights": ("VGGish and I3D &weights", "Needed only to extract those features"),
}
_INTRO = (
    f"A captioner is {' or '.join(BUILT_IN)}, a SmolVLM2 folder, or a checkpoint from "
    "“dvcapp train” or “dvcapp convert”. "
    "Drafts that are there stay until you draft their video again."
)


def model_of(choice: Mapping[str, object], machine: Machine) -> Model:
    """Raises `UserError` if a file is missing or is no checkpoint."""
    texts = {key: str(choice.get(key) or "") for key in _FIELDS}
    features, weights = ((Path(texts[k]),) if texts[k] else () for k in ("features", "weights"))
    for path in (*features, *weights):
        if not path.exists():
            raise UserError(path, "there is no such file or folder", "Check its name.")
    machine = replace(
        machine, features=features or machine.features, weights=weights or machine.weights
    )
    return Model.named([texts[key] for key in ("captioner", "proposer") if texts[key]], machine)


def choice_of(model: Model) -> dict[str, str]:
    built_in = model.checkpoint.parent == resource("weights").absolute()
    name = model.checkpoint.stem if built_in else str(model.checkpoint)
    folders = (next(iter(each), None) for each in (model.machine.features, model.machine.weights))
    texts = (str(path.absolute()) if path else "" for path in (model.proposer, *folders))
    return dict(zip(_FIELDS, ("" if name == DEFAULT_MODEL else name, *texts), strict=True))


class ModelDialog(QDialog):
    def __init__(self, parent: QWidget, model: Model) -> None:
        super().__init__(parent)
        self.setWindowTitle("Choose the model")
        self.model = model
        self.fields: dict[str, QLineEdit] = {}
        self.said = factory.plain_label(_INTRO, "muted", wrap=True)
        form = QFormLayout(self)
        for key, text in choice_of(model).items():
            title, empty = _FIELDS[key]
            field = self.fields[key] = QLineEdit(text, placeholderText=empty)
            field.setAccessibleName(title.replace("&", ""))
            field.setClearButtonEnabled(True)
            browse = QPushButton("Browse…", autoDefault=False)
            browse.clicked.connect(partial(self._browse, key))
            label = factory.plain_label(title)
            label.setBuddy(field)
            others = [self._other_captioners()] if key == "captioner" else []
            form.addRow(label, factory.row(field, *others, browse))
        kinds = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(kinds.Ok | kinds.Cancel)
        buttons.accepted.connect(self._confirm)
        buttons.rejected.connect(self.reject)
        form.addRow(self.said)
        form.addRow(buttons)
        self.resize(720, self.sizeHint().height())

    def _other_captioners(self) -> QPushButton:
        button, field = QPushButton("Other", autoDefault=False), self.fields["captioner"]
        button.setMenu(menu := QMenu(button))
        for name in BUILT_IN:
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
            self.model = model_of(choice, replace(self.model.machine, features=(), weights=()))
        except UserError as error:
            self.said.setText(f"⚠ {error}")
        else:
            self.accept()
