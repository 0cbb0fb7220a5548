"""The dialog that plots a team's progress and pace, and what became of the drafts."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QDialogButtonBox, QVBoxLayout, QWidget

from dvcapp.core.errors import UserError
from dvcapp.core.quality.overview import OVERVIEW_EXPLANATION, PERIODS, TeamOverview
from dvcapp.store.project import Project
from dvcapp.ui.dialogs import questions
from dvcapp.ui.dialogs.form import FormValues, PreviewDialog, PreviewResult
from dvcapp.ui.dialogs.report import ReportBlock
from dvcapp.workflows.team.overview import read_overview, render_overview, save_overview

_SIZE_PX = 1000, 720
_PLOTS_STRETCH = 4  # against the tables' 1


class _DrawnOverview(NamedTuple):
    overview: TeamOverview
    image: QImage


class OverviewDialog(PreviewDialog):
    """Shows the plots above the tables, and saves the plots on request."""

    def __init__(self, parent: QWidget, project: Path) -> None:
        super().__init__(parent, "Team overview", None, partial(_draw, project))
        self._project = project
        periods = {name: name.capitalize() for name in PERIODS}
        self.add_choice("period", "Add up the work by", {None: "Automatic", **periods})
        self.plots = _ImageView()
        self.plots.setAccessibleName("Plots of the overview. The tables below give the totals")
        layout = self.layout()
        assert isinstance(layout, QVBoxLayout)
        layout.insertWidget(layout.indexOf(self.report), self.plots, stretch=_PLOTS_STRETCH)
        self.save_button = self._buttons.addButton(
            "Save the plots…", QDialogButtonBox.ButtonRole.ActionRole
        )
        self.save_button.setEnabled(False)
        self.save_button.clicked.connect(self._save)
        self.previewed.connect(self._show_plots)
        self.resize(*_SIZE_PX)

    def _show_plots(self) -> None:
        self.save_button.setEnabled(self.outcome is not None)
        self.plots.show_image(QImage() if self.outcome is None else self.outcome.image)

    def _save(self) -> None:
        output = questions.ask_figure(self, self._project.parent, f"{self._project.stem} overview")
        if output is None:
            return
        warnings: list[str] = []
        try:
            save_overview(self.outcome.overview, output, warnings.append)
            lines = [f"Saved the plots as {output}.", *(f"⚠ {text}" for text in warnings)]
        except UserError as error:
            lines = [f"⚠ {error}"]
        self.report.show_blocks([*lines, *_tables(self.outcome.overview)])


class _ImageView(QWidget):
    """Shows an image as large as fits, on the white of its own background."""

    def __init__(self) -> None:
        super().__init__()
        self.image = QImage()

    def show_image(self, image: QImage) -> None:
        self.image = image
        self.update()

    def paintEvent(self, _: QPaintEvent) -> None:
        if self.image.isNull():
            return
        ratio = self.devicePixelRatio()
        scaled = self.image.scaled(
            self.size() * ratio,
            Qt.AspectRatioMode.KeepAspectRatio,
            Qt.TransformationMode.SmoothTransformation,
        )
        target = QRect(self.rect().topLeft(), scaled.size() / ratio)
        target.moveCenter(self.rect().center())
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), Qt.GlobalColor.white)
            painter.drawImage(target, scaled)


def _draw(path: Path, values: FormValues) -> PreviewResult:
    with Project(path) as project:
        overview = read_overview(project, values["period"])
    warnings: list[str] = []
    image = QImage.fromData(render_overview(overview, ".png", warnings.append))
    blocks = [*_tables(overview), *(f"⚠ {text}" for text in warnings)]
    return blocks, _DrawnOverview(overview, image)


def _tables(overview: TeamOverview) -> list[ReportBlock]:
    return [*overview.tables(), OVERVIEW_EXPLANATION]
