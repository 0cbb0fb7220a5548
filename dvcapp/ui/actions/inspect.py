"""What the commands of the Inspect menu do."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dvcapp.core.errors import UserError
from dvcapp.core.jobs import RuntimeConfig
from dvcapp.core.traces.segments import Segment
from dvcapp.core.traces.trials import MODALITIES, InferenceOptions
from dvcapp.store.project import Project
from dvcapp.ui.dialogs import questions
from dvcapp.ui.dialogs.form import FormValues, PreviewDialog
from dvcapp.ui.dialogs.report import ReportBlock
from dvcapp.ui.inspector.trace_controller import Experiment
from dvcapp.ui.services import Services
from dvcapp.ui.workbench import Workbench
from dvcapp.workflows.models import ModelSelection
from dvcapp.workflows.research.trials import check_comparable, common_inference_options

if TYPE_CHECKING:
    from dvcapp.core.traces.charts import ChartPoint
    from dvcapp.ui.inspector.plots import PlotsDialog


class InspectorHandlers:
    """Matplotlib is imported only once a figure is wanted, since it would slow the start."""

    def __init__(self, parts: Services, bench: Workbench) -> None:
        self._parts, self._bench, self._window = parts, bench, bench.window()
        self.plots: PlotsDialog | None = None
        self.table: dict[str, Callable[[], object]] = {
            "next_word": partial(self._step_word, 1),
            "previous_word": partial(self._step_word, -1),
            "next_layer": partial(self._choose, parts.trace_view.step_layer),
            "next_head": partial(self._choose, parts.trace_view.step_head),
            "trace": parts.traces.trace_missing,
            "force": self._force,
            "experiment": self._experiment,
            "compare": self._compare,
            "run_compared": self._run_all,
            "next_segment": lambda: bench.ranking.step(1),
            "previous_segment": lambda: bench.ranking.step(-1),
            "stop_comparing": self._stop,
            "plots": self._show_plots,
            "figure": self._export_segment,
        }

    def close(self) -> None:
        if self.plots is not None:
            self.plots.worker.close()

    def _step_word(self, offset: int) -> None:
        self._bench.show_alpha()
        self._parts.trace_view.step_word(offset)
        self._parts.document.announced.emit(self._parts.trace_view.describe_selected_word())

    def _choose(self, step: Callable[[], None]) -> None:
        step()
        lens = self._parts.trace_view
        head = "all heads" if lens.head is None else f"head {lens.head}"
        self._parts.document.announced.emit(f"{lens.layer or 'All layers'}, {head}")

    def _force(self) -> None:
        now = self._parts.traces.experiment
        forcing = not (now.forces_caption or now.sentence)
        self._parts.traces.run_experiment(replace(now, forces_caption=forcing, sentence=None))

    def _experiment(self) -> None:
        study = self._parts.traces
        now, card = study.experiment, study.model_info
        form = PreviewDialog(
            self._window,
            "Try a change",
            "Run",
            partial(_planned_experiment, card.name, card.layers),
        )
        form.add_checkbox("caption", "Force the event's own caption", now.forces_caption)
        form.add_text("sentence", "Or force", now.sentence or "", "Any sentence")
        for layer in card.layers:
            form.add_checkbox(layer, f"Switch PAM off in {layer}", layer in now.ablation.off)
        for sense in (sense for sense, modality in MODALITIES.items() if modality in card.features):
            form.add_checkbox(sense, f"Mute the {sense}", sense in now.ablation.mute)
        form.resize(560, 0)
        if form.ask():
            self._bench.expand_inspector()
            study.run_experiment(form.outcome)

    def _compare(self) -> None:
        parts, machine = self._parts, self._parts.draft_scheduler.model.runtime
        last = parts.settings.get_strings(
            "compared", ("", str(parts.draft_scheduler.model.checkpoint))
        )
        form = PreviewDialog(
            self._window, "Compare models", "Compare", partial(_planned_contest, machine)
        )
        for name, label in (
            ("first", "First, the baseline"),
            ("second", "Second"),
            ("more", "Others, for the plots"),
        ):
            form.add_paths(name, label, None)
        for name, text in zip(("first", "second", "more"), last, strict=False):
            form.fields[name].setText(text)
        form.add_paths(
            "features", "Published features", next(iter(machine.features), None), "folder"
        )
        form.add_choice(
            "split", "Split", {None: "All"} | {split: split for split in parts.document.splits}
        )
        form.resize(860, 420)
        if form.ask():
            models, split, texts = form.outcome
            parts.settings.set("compared", texts)
            parts.traces.experiment = Experiment()
            parts.comparison.set_models(models, split)
            self._bench.show_ranking()

    def _run_all(self) -> None:
        contest, changed = self._parts.comparison, self._parts.traces.experiment.ablation
        contest.run_all(
            replace(changed, beams=contest.inference_options.beams) if str(changed) else None
        )

    def _stop(self) -> None:
        self._parts.traces.experiment = Experiment()
        self._parts.comparison.set_models((), None)
        self._bench.docks["Compare"].hide()

    def _show_plots(self) -> None:
        from dvcapp.ui.inspector.plots import PlotsDialog

        if self.plots is None:
            self.plots = PlotsDialog(self._window, self._parts.document)
            self.plots.point_clicked.connect(self._open)
            self.plots.export_requested.connect(self._export_plot)
        if self._parts.document.save_typing():
            contest = self._parts.comparison
            self.plots.open_for(contest.split, [model.sha256 for model in contest.models])

    def _open(self, dot: "ChartPoint") -> None:
        video = next((v for v in self._parts.document.videos.values() if v.name == dot.video), None)
        if (
            video
            and dot.span
            and self._parts.navigation.go_to_span(video.id, dot.span, dot.draft_id)
        ):
            self._parts.traces.show_segment(Segment(video, dot.span), dot.draft_id)

    def _export_plot(self) -> None:
        if self.plots is not None:
            plot, split = self.plots.plot.currentData(), self.plots.split.currentData()
            self._export(
                plot, plot=plot, split=split, systems=tuple(self.plots.models.currentData())
            )

    def _export_segment(self) -> None:
        parts, lens, video = self._parts, self._parts.trace_view, self._parts.document.video
        if not parts.document.save_typing() or video is None or not parts.traces.traces:
            parts.document.announced.emit("This event has no trace to draw")
            return
        panels, word = parts.traces.traces, dict[str, object]()
        if (
            lens.cursor
            and (focus := lens.attention_selection)
            and lens.selected_trace
            and lens.selected_trace[1].attention_maps
        ):
            word = {
                "panel": lens.cursor[0],
                "word": lens.cursor[1],
                "layer": focus.layer,
                "head": focus.head,
            }
        self._export(
            video.name,
            video=video.name,
            drafts=tuple(panel.result.draft.id for panel in panels),
            stale=tuple(panel.result.draft.id for panel in panels if panel.stale),
            stretched=lens.stretched,
            split=parts.comparison.split,
            **word,
        )

    def _export(self, name: str, **fields: Any) -> None:
        from dvcapp.formats.figure_spec import FigureSpec
        from dvcapp.workflows.research.figures import write_figure

        project = self._parts.document.project
        if project is None or not (
            output := questions.ask_figure(self._window, project.path.parent, name)
        ):
            return
        recipe = FigureSpec(project.path, output, **fields)

        def write(opened: Project) -> None:
            write_figure(opened, recipe, self._parts.tasks.noticed.emit)

        said = f"Wrote {output}, with its numbers and its recipe beside it"
        self._parts.tasks.start(
            project.path, write, partial(self._parts.document.announced.emit, said)
        )


def _planned_experiment(
    model: str, layers: Sequence[str], values: FormValues
) -> tuple[list[ReportBlock], object]:
    off, mute = (tuple(sorted(n for n in names if values.get(n))) for names in (layers, MODALITIES))
    changed = InferenceOptions(off, mute)
    said: list[ReportBlock] = [f"{model} is run once more, with {changed}."] * bool(str(changed))
    said += [
        "With one sentence forced, the difference in α is shown too.",
        "Drafts stay as they are.",
    ]
    return said, Experiment(changed, values["caption"], values["sentence"] or None)


def _planned_contest(
    machine: RuntimeConfig, values: FormValues
) -> tuple[list[ReportBlock], object]:
    if not (values["first"] and values["second"]):
        return ["Choose two checkpoints, or write “fast” for the built-in model."], None
    groups: list[list[Path]] = [values[name] for name in ("first", "second", "more")]
    machine = replace(machine, features=tuple(values["features"]) or machine.features)
    models = [ModelSelection.from_names([str(path)], machine) for group in groups for path in group]
    if models[0].sha256 == models[1].sha256:
        raise UserError(
            models[0].name, "both are this model", "To change a model, use “Try a change”."
        )
    check_comparable(models)
    lines: list[ReportBlock] = [str(model.info) for model in models]
    lines.append(
        f"All get the same segments, and decode with a beam of {common_inference_options(models).beams}."
    )
    return lines, (models, values["split"], [" | ".join(map(str, group)) for group in groups])
