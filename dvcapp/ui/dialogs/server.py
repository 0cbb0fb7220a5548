"""The model chooser's fields for a server, and its test of the connection."""

from collections.abc import Iterator

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLineEdit, QPushButton, QSpinBox, QVBoxLayout, QWidget

from dvcapp.core.errors import UserError
from dvcapp.core.models import server as servers
from dvcapp.core.models.server import ServerConfig
from dvcapp.ui.inference.model_settings import server_from_settings
from dvcapp.ui.threads import GeneratorWorker
from dvcapp.ui.widgets import factory


class ServerFields(QWidget):
    """Edits a server's URL and limits. Nothing is contacted until the user starts the test."""

    test_requested = Signal()
    reported = Signal(str)  # how the test is going, or what it found
    listed = Signal(list)  # the names of the server's models

    def __init__(self, server: ServerConfig | None) -> None:
        super().__init__()
        shown = server or ServerConfig("")
        self.url = QLineEdit(shown.url, placeholderText=f"For example: {servers.EXAMPLE_URL}")
        self.url.setAccessibleName("Server")
        self.test_button = QPushButton("&Test connection", autoDefault=False)
        self.concurrency = QSpinBox(minimum=1, maximum=servers.MAX_CONCURRENCY)
        self.concurrency.setValue(shown.concurrency)
        self.timeout = QSpinBox(minimum=1, maximum=servers.MAX_TIMEOUT_S, suffix=" s")
        self.timeout.setValue(round(shown.timeout_s))
        self._worker = GeneratorWorker(self)
        self._worker.yielded.connect(self._pass_on)
        self._worker.failed.connect(lambda error: self.reported.emit(f"⚠ {error}"))
        self.test_button.clicked.connect(self.test_requested)
        self.url.textChanged.connect(self.cancel_test)

        limits: list[QWidget | int] = []
        for title, field in (("Re&quests at once", self.concurrency), ("T&ime-out", self.timeout)):
            label = factory.plain_label(title)
            label.setBuddy(field)
            limits += [label, field, 12]
        state = "is set" if servers.api_key() else "is not set"
        key = factory.plain_label(f"Key: {servers.API_KEY_VARIABLE} {state}", role="muted")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addLayout(factory.hbox(self.url, self.test_button))
        layout.addLayout(factory.hbox(*limits, key, factory.STRETCH))
        self.setFocusProxy(self.url)

    @property
    def values(self) -> dict[str, object]:
        """The fields' values, under the keys of the user's settings."""
        return {
            "server": self.url.text().strip(),
            "concurrency": self.concurrency.value(),
            "timeout": self.timeout.value(),
        }

    def start_test(self, model_name: str) -> None:
        """List the server's models and, if one is named, show it a red picture."""
        try:
            config = server_from_settings(self.values)
        except UserError as error:
            self.reported.emit(f"⚠ {error}")
            return
        self.reported.emit(f"Testing {config.host}. No frame of a video is sent…")
        self._worker.start(_run_test(config, model_name))

    def cancel_test(self) -> None:
        self._worker.cancel()

    def _pass_on(self, result: tuple[str, list[str]]) -> None:
        text, models = result
        self.listed.emit(models)
        self.reported.emit(text)


def _run_test(config: ServerConfig, model_name: str) -> Iterator[tuple[str, list[str]]]:
    from dvcapp.server.connection_test import check_connection  # importing `openai` takes a second

    report = check_connection(config, model_name)
    yield f"{'✓' if report.works else '⚠'} {report.text}", list(report.models)
