"""Showing the project's plots, and exporting plots and traces as figures."""

from typing import TYPE_CHECKING, Any

from PySide6.QtWidgets import QWidget

from dvcapp.core.traces.segments import Segment
from dvcapp.ui.dialogs import questions
from dvcapp.ui.services import Services

if TYPE_CHECKING:
    from dvcapp.core.traces.charts import ChartPoint
    from dvcapp.ui.inspector.plots import PlotsDialog


class FigureController:
    """Owns the plots dialog, which stays open beside the window, and exports figures.

    The plotting libraries are imported on first use, because they would slow the window's start.
    """

    def __init__(self, window: QWidget, services: Services) -> None:
        self._window = window
        self._services = services
        self._document = services.document
        self.plots: PlotsDialog | None = None

    def show_plots(self) -> None:
        """Open the plots dialog on the models and the split that are being compared, if any."""
        from dvcapp.ui.inspector.plots import PlotsDialog

        if self.plots is None:
            self.plots = PlotsDialog(self._window, self._document)
            self.plots.point_clicked.connect(self._go_to_point)
            self.plots.export_requested.connect(self._export_plot)
        if self._document.save_all():
            comparison = self._services.comparison
            self.plots.open_for(comparison.split, [model.sha256 for model in comparison.models])

    def export_segment(self) -> None:
        """Export the traces that the inspector shows, with the selected word's attention."""
        video = self._document.video
        if not self._document.save_all() or video is None or not self._services.traces.traces:
            self._document.announced.emit("This event has no trace to draw")
            return
        traces = self._services.traces.traces
        self._export(
            video.name,
            video=video.name,
            drafts=tuple(trace.result.draft.id for trace in traces),
            stale=tuple(trace.result.draft.id for trace in traces if trace.stale),
            stretched=self._services.trace_view.stretched,
            split=self._services.comparison.split,
            **self._attention_fields(),
        )

    def close(self) -> None:
        """Wait for the thread that computes the plots."""
        if self.plots is not None:
            self.plots.worker.close()

    def _attention_fields(self) -> dict[str, object]:
        """Return the `FigureSpec` fields that pick an attention map, if the view shows one."""
        view = self._services.trace_view
        selection = view.attention_selection
        if view.cursor is None or selection is None or view.selected_trace is None:
            return {}
        _, detail = view.selected_trace
        if not detail.attention_maps:
            return {}
        panel, word = view.cursor
        return {"panel": panel, "word": word, "layer": selection.layer, "head": selection.head}

    def _go_to_point(self, point: "ChartPoint") -> None:
        videos = self._document.videos.values()
        video = next((video for video in videos if video.name == point.video), None)
        if video is None or point.span is None:
            return
        if self._services.navigation.go_to_span(video.id, point.span, point.draft_id):
            self._services.traces.show_segment(Segment(video, point.span), point.draft_id)

    def _export_plot(self) -> None:
        if self.plots is None:
            return
        plot = self.plots.plot.currentData()
        self._export(
            plot,
            plot=plot,
            split=self.plots.split.currentData(),
            systems=tuple(self.plots.models.currentData()),
        )

    def _export(self, default_name: str, **spec_fields: Any) -> None:
        """Ask for a file name, and then draw the figure in the background."""
        from dvcapp.formats.figure_spec import FigureSpec
        from dvcapp.workflows.research.figures import write_figure

        project = self._document.project
        if project is None:
            return
        output = questions.ask_figure(self._window, project.path.parent, default_name)
        if output is None:
            return
        spec = FigureSpec(project.path, output, **spec_fields)
        tasks = self._services.tasks
        message = f"Wrote {output}, with its data table and its recipe beside it"
        tasks.start(
            project.path,
            lambda opened: write_figure(opened, spec, tasks.noticed.emit),
            lambda: self._document.announced.emit(message),
        )
