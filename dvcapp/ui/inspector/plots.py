"""The dialog that plots statistics of the whole project. It shows the figure that it exports."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
from matplotlib.figure import Figure
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QDialog, QPushButton, QVBoxLayout, QWidget

from dvcapp.core.errors import UserError
from dvcapp.core.traces.charts import PLOT_TITLES, Chart, ChartPoint
from dvcapp.figures.chart import draw_chart
from dvcapp.figures.page import figure_style
from dvcapp.store.project import Project
from dvcapp.ui.project.document import Document
from dvcapp.ui.threads import GeneratorWorker
from dvcapp.ui.widgets import factory
from dvcapp.workflows.research.plots import build_chart

_DPI = 150  # this makes a figure's small text as large as the window's


class _ChartCanvas(FigureCanvasQTAgg):
    def __init__(self) -> None:
        super().__init__(Figure(dpi=_DPI))  # type: ignore[no-untyped-call]
        self.chart: Chart | None = None

    def draw(self) -> None:
        """Lay the chart out afresh on every draw, since its notes wrap to the current width."""
        with figure_style():
            self.figure.clear()
            if self.chart is not None:
                draw_chart(self.chart, self.figure.get_figwidth(), self.figure)
            super().draw()  # type: ignore[no-untyped-call]


class PlotsDialog(QDialog):
    """A modeless dialog with one plot, and choices of its kind, its models and its split."""

    point_clicked = Signal(object)  # ChartPoint
    export_requested = Signal()

    def __init__(self, parent: QWidget, document: Document) -> None:
        super().__init__(parent)
        self.setWindowTitle("Plots of the project")
        self._document = document
        self.ready = False  # the chosen plot, or the reason why there is none, is on screen
        self.plot = factory.with_accessible_name(QComboBox(), "Plot")
        self.split = factory.with_accessible_name(QComboBox(), "Split")
        self.models = factory.with_accessible_name(QComboBox(), "Models")
        for name, title in PLOT_TITLES.items():
            self.plot.addItem(title, name)
        self.export = QPushButton("Export…", autoDefault=False)
        self.canvas = factory.with_accessible_name(_ChartCanvas(), "Chart")
        self.status = factory.plain_label(role="muted", wrap=True)
        self.worker = GeneratorWorker(self)
        toolbar = factory.hbox(self.plot, self.models, self.split, factory.STRETCH, self.export)
        layout = QVBoxLayout(self)
        layout.addLayout(toolbar)
        layout.addWidget(self.canvas, stretch=1)
        layout.addWidget(self.status)
        self.resize(860, 660)
        factory.fit_to_screen(self)
        for box in (self.plot, self.models, self.split):
            box.activated.connect(self.refresh)
        self.export.clicked.connect(self.export_requested)
        self.canvas.mpl_connect("button_press_event", self._on_click)
        self.worker.yielded.connect(self._on_chart_built)
        self.worker.failed.connect(self._on_failure)
        document.project_changed.connect(self.close)

    def open_for(self, split: str | None, compared_model_keys: Sequence[str]) -> None:
        """Show the dialog with `split` selected, and offer to plot only the compared models."""
        self.models.clear()
        self.models.addItem("All models", [])
        if compared_model_keys:
            self.models.addItem("The compared models", list(compared_model_keys))
        if len(compared_model_keys) > 2:
            self.models.addItem("The first two compared models", list(compared_model_keys[:2]))
        self.split.clear()
        self.split.addItem("All splits", None)
        for name in self._document.splits:
            self.split.addItem(name, name)
        self.split.setCurrentIndex(max(self.split.findData(split), 0))
        self.show()
        self.raise_()
        self.refresh()

    def refresh(self) -> None:
        """Build the chosen plot in the background."""
        project = self._document.project
        if project is None:
            return
        self.ready = False
        self._show_chart(None, status="Reading the project…")
        self.worker.start(
            _load_chart(
                project.path,
                plot=self.plot.currentData(),
                split=self.split.currentData(),
                model_keys=self.models.currentData(),
            )
        )

    def _on_chart_built(self, chart: Chart) -> None:
        self.ready = True
        self._show_chart(chart, f"Click a point to open its segment. {chart.omission_warning}")

    def _on_failure(self, error: UserError) -> None:
        self.ready = True
        self._show_chart(None, status=f"⚠ {error}")

    def _show_chart(self, chart: Chart | None, status: str) -> None:
        self.canvas.chart = chart
        self.canvas.draw()
        self.status.setText(status)
        self.export.setEnabled(chart is not None)

    def _on_click(self, event: Any) -> None:
        point = _nearest_point_under(event)
        if point is not None and point.span is not None:
            self.status.setText(
                f"Opened {point.video} at {point.span}. "
                f"Its value for {point.series} is {point.y:.2f}."
            )
            self.point_clicked.emit(point)


def _nearest_point_under(event: Any) -> ChartPoint | None:
    """Of the points that a matplotlib mouse event touches, return the nearest."""
    if event.inaxes is None:
        return None
    nearest = None
    nearest_distance = math.inf
    for scatter in event.inaxes.collections:
        points: Sequence[ChartPoint] = getattr(scatter, "dots", ())  # attached by `draw_chart`
        if not points:
            continue
        positions_px = event.inaxes.transData.transform(scatter.get_offsets())
        _, hits = scatter.contains(event)
        for index in hits["ind"]:
            distance = math.dist(positions_px[index], (event.x, event.y))
            if distance < nearest_distance:
                nearest = points[index]
                nearest_distance = distance
    return nearest


def _load_chart(
    path: Path, plot: str, split: str | None, model_keys: Sequence[str]
) -> Iterator[Chart]:
    with Project(path) as project:
        annotations = project.load_split_annotations(split)
    yield build_chart(annotations, plot, model_keys)
