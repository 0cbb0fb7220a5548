"""The plots of the whole project, in a window of their own. It shows the figure that it exports."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
from matplotlib.figure import Figure
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QDialog, QPushButton, QVBoxLayout, QWidget

from dvcapp.core.traces.charts import PLOT_TITLES, Chart, ChartPoint
from dvcapp.figures.chart import draw_chart
from dvcapp.figures.page import figure_style
from dvcapp.store.project import Project
from dvcapp.ui.project.document import Document
from dvcapp.ui.threads import GeneratorWorker
from dvcapp.ui.widgets import factory
from dvcapp.workflows.research.plots import build_chart

_DPI = 150  # a figure's small type is then as large as the window's
_HINT = "A click on a dot opens its segment."


class _Canvas(FigureCanvasQTAgg):
    def __init__(self) -> None:
        super().__init__(Figure(dpi=_DPI))  # type: ignore[no-untyped-call]
        self.chart: Chart | None = None

    def draw(self) -> None:
        """The notes are wrapped to the width, so each size is laid out afresh."""
        with figure_style():
            self.figure.clear()
            if self.chart is not None:
                draw_chart(self.chart, self.figure.get_figwidth(), self.figure)
            super().draw()  # type: ignore[no-untyped-call]


class PlotsDialog(QDialog):
    point_clicked = Signal(object)  # Dot
    export_requested = Signal()

    def __init__(self, parent: QWidget, document: Document) -> None:
        super().__init__(parent)
        self.setWindowTitle("Plots of the project")
        self._document = document
        self.ready = False
        self.plot = factory.with_accessible_name(QComboBox(), "Which plot")
        self.split = factory.with_accessible_name(QComboBox(), "Split")
        self.models = factory.with_accessible_name(QComboBox(), "Which models")
        for name, title in PLOT_TITLES.items():
            self.plot.addItem(title, name)
        self.export = QPushButton("Export…", autoDefault=False)
        self.canvas = factory.with_accessible_name(_Canvas(), "The plot")
        self.status = factory.plain_label(role="muted", wrap=True)
        self.worker = GeneratorWorker(self)
        layout = QVBoxLayout(self)
        layout.addLayout(factory.hbox(self.plot, self.models, self.split, 0, self.export))
        layout.addWidget(self.canvas, 1)
        layout.addWidget(self.status)
        self.resize(860, 660)
        for box in (self.plot, self.models, self.split):
            box.activated.connect(self.refresh)
        self.export.clicked.connect(self.export_requested)
        self.canvas.mpl_connect("button_press_event", self._click)
        self.worker.yielded.connect(
            lambda chart: self._show(chart, f"{_HINT} {chart.omission_warning}")
        )
        self.worker.failed.connect(lambda error: self._show(None, f"⚠ {error}"))
        document.project_changed.connect(self.close)

    def open_for(self, split: str | None, compared: Sequence[str]) -> None:
        self.models.clear()
        self.models.addItem("All models", [])
        for title, keys in (("The chosen models", compared), ("The first two", compared[:2])):
            if keys and (keys is compared or len(compared) > 2):
                self.models.addItem(title, list(keys))
        self.split.clear()
        self.split.addItem("All splits", None)
        for name in self._document.splits:
            self.split.addItem(name, name)
        self.split.setCurrentIndex(max(self.split.findData(split), 0))
        self.show()
        self.raise_()
        self.refresh()

    def refresh(self) -> None:
        if (project := self._document.project) is not None:
            self._show(None, "Reading the project…")
            self.ready = False
            self.worker.start(
                _chart(
                    project.path,
                    self.plot.currentData(),
                    self.split.currentData(),
                    self.models.currentData(),
                )
            )

    def _show(self, chart: Chart | None, said: str) -> None:
        self.canvas.chart, self.ready = chart, True
        self.canvas.draw()
        self.status.setText(said)
        self.export.setEnabled(chart is not None)

    def _click(self, event: Any) -> None:
        """Take the nearest of the dots under the pointer."""
        near: list[tuple[float, ChartPoint]] = []
        for cloud in event.inaxes.collections if event.inaxes else ():
            if dots := getattr(cloud, "dots", ()):
                places = event.inaxes.transData.transform(cloud.get_offsets()) - (event.x, event.y)
                near += [
                    (abs(complex(*places[n])), dots[n]) for n in cloud.contains(event)[1]["ind"]
                ]
        if near and (dot := min(near, key=lambda pair: pair[0])[1]).span is not None:
            self.status.setText(f"Opened {dot.video}, {dot.span}: {dot.y:.2f} for {dot.series}.")
            self.point_clicked.emit(dot)


def _chart(path: Path, plot: str, split: str | None, keys: Sequence[str]) -> Iterator[Chart]:
    with Project(path) as project:
        works = project.load_split_annotations(split)
    yield build_chart(works, plot, keys)
