"""The model chooser: a table of captioners, above the fields that make up a choice of model."""

from dataclasses import dataclass, replace
from functools import partial

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import (
    QComboBox,
    QCompleter,
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QFormLayout,
    QLineEdit,
    QMenu,
    QPushButton,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from dvcapp.core.devices import CPU, DeviceInfo
from dvcapp.core.errors import UserError
from dvcapp.core.models.server import SERVER_BACKEND, is_server_model
from dvcapp.core.text import format_gigabytes
from dvcapp.system.paths import DEFAULT_MODEL
from dvcapp.ui.dialogs.server import ServerFields
from dvcapp.ui.inference.devices import DeviceController
from dvcapp.ui.inference.model_settings import model_from_settings, model_to_settings
from dvcapp.ui.widgets import factory
from dvcapp.workflows.model_catalog import COLUMN_TITLES, CatalogEntry, list_captioners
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
_COLUMN_HELP = {
    "Fits": "Whether the chosen device has enough memory for it, by a rough estimate",
    "α": "Whether α comes from trained PAM blocks, is measured without PAM, or is absent",
    "Learns": "Whether it can be fine-tuned on your corrections",
    "Prompts": "Whether it follows the project's prompt",
    "Licence": "A question mark means that we have not checked it",
    "Run by us": "Whether dvcapp has been tested with its trained weights",
}
_EXPLANATION = (
    "Besides the models above, the captioner can be a SmolVLM2 folder, or a checkpoint from "
    "“dvcapp train” or “dvcapp convert”."
)
_FOOTNOTE = "Existing drafts stay as they are until you draft their video again."
_MESSAGE_LINES = 3
_COLUMN_GAP_PX = 12
_SIZE = (1020, 620)


class ModelDialog(QDialog):
    """Edits a choice of model. It stays open until the choice is valid, and then sets `model`."""

    def __init__(self, parent: QWidget, model: ModelSelection, devices: DeviceController) -> None:
        super().__init__(parent)
        self.setWindowTitle("Choose the model")
        self.model = model
        self._devices = devices
        self._entries = list_captioners(model.runtime.pretrained_dir)
        self.table = self._create_table()
        self.message = factory.plain_label(wrap=True)
        self.message.setMinimumHeight(_MESSAGE_LINES * self.fontMetrics().lineSpacing())
        self.fields: dict[str, QLineEdit] = {}
        self.server = ServerFields(model.runtime.server)
        self.device = factory.with_accessible_name(QComboBox(), "Device")
        self._form = QFormLayout()
        self._lay_out(model_to_settings(model))
        self._fill_devices(model.runtime.device)
        self._follow_captioner()

        self.table.currentItemChanged.connect(self._use_current_row)
        self.table.itemDoubleClicked.connect(self._confirm)
        self.fields["captioner"].textChanged.connect(self._follow_captioner)
        self.device.currentIndexChanged.connect(self._show_device)
        self.server.test_requested.connect(self._test_server)
        self.server.reported.connect(self.message.setText)
        self.server.listed.connect(self._offer_server_models)
        self.finished.connect(self.server.cancel_test)
        devices.changed.connect(self._refill_devices)
        devices.request()
        self.fields["captioner"].setFocus()
        self.resize(*_SIZE)

    @property
    def _captioner(self) -> str:
        return self.fields["captioner"].text().strip()

    @property
    def _chosen_device(self) -> DeviceInfo | None:
        """The chosen device, once the devices have been listed and if it is among them."""
        listed = self._devices.devices
        name = self.device.currentData()
        if listed is None:
            return None
        if not name:
            return listed.default
        return next((each for each in listed.devices if each.name == name), None)

    @property
    def _current_entry(self) -> CatalogEntry | None:
        row = self.table.currentIndex().row()
        return self._entries[row] if row >= 0 else None

    def _create_table(self) -> QTreeWidget:
        table = factory.with_accessible_name(QTreeWidget(), "Models")
        table.setRootIsDecorated(False)
        table.setUniformRowHeights(True)
        table.setAllColumnsShowFocus(True)
        table.setHeaderLabels(COLUMN_TITLES)
        for column, title in enumerate(COLUMN_TITLES):
            table.headerItem().setToolTip(column, _COLUMN_HELP.get(title, ""))
        self._rows = [QTreeWidgetItem(table) for _ in self._entries]
        return table

    def _lay_out(self, stored: dict[str, object]) -> None:
        self._add_field("captioner", str(stored["captioner"]))
        self._form.addRow("&Server", self.server)
        self._form.addRow("&Device", self.device)
        for key in ("proposer", "features", "weights"):
            self._add_field(key, str(stored[key]))
        standard = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(standard.Ok | standard.Cancel)
        buttons.accepted.connect(self._confirm)
        buttons.rejected.connect(self.reject)
        layout = QVBoxLayout(self)
        layout.addWidget(self.table, stretch=1)
        layout.addWidget(self.message)
        layout.addLayout(self._form)
        footnote = factory.plain_label(_FOOTNOTE, role="muted")
        layout.addLayout(factory.hbox(footnote, factory.STRETCH, buttons))

    def _add_field(self, key: str, text: str) -> None:
        field = _FIELDS[key]
        line_edit = QLineEdit(text, placeholderText=field.placeholder)
        line_edit.setAccessibleName(field.label)
        line_edit.setClearButtonEnabled(True)
        self.fields[key] = line_edit
        label = factory.plain_label(field.title)
        label.setBuddy(line_edit)
        button = QPushButton("Browse…", autoDefault=False)
        if key == "captioner":
            menu = QMenu(button)
            browse = partial(self._browse, key)
            menu.addAction("A checkpoint…", lambda: browse(folder=False))
            menu.addAction("A SmolVLM2 folder…", lambda: browse(folder=True))
            menu.addAction("Any model's folder (hf:)…", lambda: browse(folder=True, prefix="hf:"))
            button.setMenu(menu)
        else:
            button.clicked.connect(lambda: self._browse(key, folder=field.is_folder))
        self._form.addRow(label, factory.hbox(line_edit, button))

    def _refill_devices(self) -> None:
        self._fill_devices(self.device.currentData())

    def _fill_devices(self, chosen: str | None) -> None:
        """List the devices, or for now the automatic choice and the CPU, and keep the choice."""
        listed = self._devices.devices
        if listed is not None:
            titles = {"": f"Automatic: {listed.default.label}"}
            titles |= {device.name: _device_title(device) for device in listed.devices}
        elif self._devices.error is not None:
            titles = {"": "Automatic (the devices could not be listed)", CPU: "CPU"}
        else:
            titles = {"": "Automatic (looking for GPUs…)", CPU: "CPU"}
        chosen = chosen or ""
        titles.setdefault(chosen, chosen)
        with QSignalBlocker(self.device):
            self.device.clear()
            for name, title in titles.items():
                self.device.addItem(title, name)
            self.device.setCurrentIndex(self.device.findData(chosen))
        self._fill_table()

    def _fill_table(self) -> None:
        device = self._chosen_device
        for row, entry in zip(self._rows, self._entries, strict=True):
            for column, text in enumerate(entry.cells(device)):
                row.setText(column, text)
        for column in range(len(COLUMN_TITLES)):
            self.table.resizeColumnToContents(column)
            self.table.setColumnWidth(column, self.table.columnWidth(column) + _COLUMN_GAP_PX)

    def _show_device(self) -> None:
        self._fill_table()
        device = self._chosen_device
        if device is not None and device.problem is not None:
            self.message.setText(f"⚠ {device.problem}")
        else:
            self._describe_current_row()

    def _describe_current_row(self) -> None:
        entry = self._current_entry
        self.message.setText(_EXPLANATION if entry is None else entry.describe(self._chosen_device))

    def _use_current_row(self) -> None:
        entry = self._current_entry
        if entry is not None and entry.backend is not None:
            with QSignalBlocker(self.fields["captioner"]):
                self.fields["captioner"].setText(entry.name)
            self._form.setRowVisible(self.server, is_server_model(entry.name))
        self._describe_current_row()

    def _follow_captioner(self) -> None:
        """Select the row of the model that is typed, or else that of its kind."""
        text = self._captioner or DEFAULT_MODEL
        names = [entry.name for entry in self._entries]
        kind = f"{text.partition(':')[0]}:"
        name = text if text in names else kind
        with QSignalBlocker(self.table):
            if name in names:
                self.table.setCurrentItem(self._rows[names.index(name)])
            else:
                self.table.selectionModel().clear()
        self._form.setRowVisible(self.server, is_server_model(text))
        self.server.cancel_test()
        self._describe_current_row()

    def _test_server(self) -> None:
        self.server.start_test(self._captioner.partition(":")[2])

    def _offer_server_models(self, models: list[str]) -> None:
        """Complete the captioner's name from the server's list, or fill in its only model."""
        names = [f"{SERVER_BACKEND}:{model}" for model in models]
        field = self.fields["captioner"]
        field.setCompleter(QCompleter(names, field))
        if len(names) == 1 and not self._captioner.partition(":")[2]:
            field.setText(names[0])

    def _browse(self, key: str, *, folder: bool, prefix: str = "") -> None:
        title = _FIELDS[key].label
        start = self.fields[key].text().removeprefix(prefix)
        if folder:
            name = QFileDialog.getExistingDirectory(self, title, start)
        else:
            name, _ = QFileDialog.getOpenFileName(self, title, start, "Checkpoints (*.safetensors)")
        if name:
            self.fields[key].setText(prefix + name)

    def _confirm(self) -> None:
        device = self._chosen_device
        entry = self._current_entry
        if entry is not None and entry.backend is None:
            return  # the message says why the plug-in cannot be used
        if device is not None and device.problem is not None:
            self.message.setText(f"⚠ {device.problem}")
            return
        values: dict[str, object] = {key: each.text().strip() for key, each in self.fields.items()}
        values["device"] = self.device.currentData()
        # A field that the user has emptied must not fall back on the previous model's value.
        runtime = replace(self.model.runtime, device=None, features=(), weights=())
        if is_server_model(self._captioner):
            values |= self.server.values
            runtime = replace(runtime, server=None)
        try:
            self.model = model_from_settings(values, runtime)
        except UserError as error:
            self.message.setText(f"⚠ {error}")
        else:
            self.accept()


def _device_title(device: DeviceInfo) -> str:
    title = device.label if device.name == CPU else f"{device.name}: {device.label}"
    if device.total_bytes is not None:
        title += f", {format_gigabytes(device.total_bytes)}"
    return title if device.works else f"{title} (cannot be used)"
