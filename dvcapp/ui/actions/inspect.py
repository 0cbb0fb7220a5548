"""What the commands of the Inspect menu do."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dvcapp.core.errors import UserError
from dvcapp.core.jobs import Machine
from dvcapp.core.traces.segments import Segment
from dvcapp.core.traces.trials import SENSES, Handling
from dvcapp.store.project import Project
from dvcapp.ui.dialogs import questions
from dvcapp.ui.dialogs.form import Form, Values
from dvcapp.ui.dialogs.report import Part
from dvcapp.ui.inspector.trace_controller import Experiment
from dvcapp.ui.services import Parts
from dvcapp.ui.workbench import Workbench
from dvcapp.workflows.models import Model
from dvcapp.workflows.research.trials import alike_handling, check_alike

if TYPE_CHECKING:
    from dvcapp.core.traces.charts import Dot
    from dvcapp.ui.inspector.plots import Plots


class InspectorHandlers:
    """Matplotlib is imported only once a figure is wanted, since it would slow the start."""

    def __init__(self, parts: Parts, bench: Workbench) -> None:
        self._parts, self._bench, self._window = parts, bench, bench.window()
        self.plots: Plots | None = None
        self.table: dict[str, Callable[[], object]] = {
            "next_word": partial(self._step_word, 1),
            "previous_word": partial(self._step_word, -1),
            "next_layer": partial(self._choose, parts.lens.step_layer),
            "next_head": partial(self._choose, parts.lens.step_head),
            "trace": parts.study.trace,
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
            self.plots.reading.close()

    def _step_word(self, offset: int) -> None:
        self._bench.show_alpha()
        self._parts.lens.step_word(offset)
        self._parts.document.announced.emit(self._parts.lens.reading())

    def _choose(self, step: Callable[[], None]) -> None:
        step()
        lens = self._parts.lens
        head = "all heads" if lens.head is None else f"head {lens.head}"
        self._parts.document.announced.emit(f"{lens.layer or 'All layers'}, {head}")

    def _force(self) -> None:
        now = self._parts.study.experiment
        forcing = not (now.forces_caption or now.sentence)
        self._parts.study.try_out(replace(now, forces_caption=forcing, sentence=None))

    def _experiment(self) -> None:
        study = self._parts.study
        now, card = study.experiment, study.card
        form = Form(
            self._window,
            "Try a change",
            "Run",
            partial(_planned_experiment, card.name, card.layers),
        )
        form.switch("caption", "Force the event's own caption", now.forces_caption)
        form.text("sentence", "Or force", now.sentence or "", "Any sentence")
        for layer in card.layers:
            form.switch(layer, f"Switch PAM off in {layer}", layer in now.changed.off)
        for sense in (sense for sense, modality in SENSES.items() if modality in card.features):
            form.switch(sense, f"Mute the {sense}", sense in now.changed.mute)
        form.resize(560, 0)
        if form.ask():
            self._bench.inspect()
            study.try_out(form.outcome)

    def _compare(self) -> None:
        parts, machine = self._parts, self._parts.drafter.model.machine
        last = parts.settings.texts("compared", ("", str(parts.drafter.model.checkpoint)))
        form = Form(self._window, "Compare models", "Compare", partial(_planned_contest, machine))
        for name, label in (
            ("first", "First, the baseline"),
            ("second", "Second"),
            ("more", "Others, for the plots"),
        ):
            form.paths(name, label, None)
        for name, text in zip(("first", "second", "more"), last, strict=False):
            form.fields[name].setText(text)
        form.paths("features", "Published features", next(iter(machine.features), None), "folder")
        form.choice(
            "split", "Split", {None: "All"} | {split: split for split in parts.document.splits}
        )
        form.resize(860, 420)
        if form.ask():
            models, split, texts = form.outcome
            parts.settings.set("compared", texts)
            parts.study.experiment = Experiment()
            parts.contest.use(models, split)
            self._bench.show_ranking()

    def _run_all(self) -> None:
        contest, changed = self._parts.contest, self._parts.study.experiment.changed
        contest.run_all(replace(changed, beams=contest.handling.beams) if str(changed) else None)

    def _stop(self) -> None:
        self._parts.study.experiment = Experiment()
        self._parts.contest.use((), None)
        self._bench.docks["Compare"].hide()

    def _show_plots(self) -> None:
        from dvcapp.ui.inspector.plots import Plots

        if self.plots is None:
            self.plots = Plots(self._window, self._parts.document)
            self.plots.opened.connect(self._open)
            self.plots.export_asked.connect(self._export_plot)
        if self._parts.document.save_typing():
            contest = self._parts.contest
            self.plots.open_on(contest.split, [model.sha256 for model in contest.models])

    def _open(self, dot: "Dot") -> None:
        video = next((v for v in self._parts.document.videos.values() if v.name == dot.video), None)
        if video and dot.span and self._parts.navigation.to_span(video.id, dot.span, dot.draft_id):
            self._parts.study.show_segment(Segment(video, dot.span), dot.draft_id)

    def _export_plot(self) -> None:
        if self.plots is not None:
            plot, split = self.plots.plot.currentData(), self.plots.split.currentData()
            self._export(
                plot, plot=plot, split=split, systems=tuple(self.plots.models.currentData())
            )

    def _export_segment(self) -> None:
        parts, lens, video = self._parts, self._parts.lens, self._parts.document.video
        if not parts.document.save_typing() or video is None or not parts.study.panels:
            parts.document.announced.emit("This event has no trace to draw")
            return
        panels, word = parts.study.panels, dict[str, object]()
        if lens.cursor and (focus := lens.focus) and lens.chosen and lens.chosen[1].looks:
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
            split=parts.contest.split,
            **word,
        )

    def _export(self, name: str, **fields: Any) -> None:
        from dvcapp.formats.figure_spec import Recipe
        from dvcapp.workflows.research.figures import write_figure

        project = self._parts.document.project
        if project is None or not (
            output := questions.ask_figure(self._window, project.path.parent, name)
        ):
            return
        recipe = Recipe(project.path, output, **fields)

        def write(opened: Project) -> None:
            write_figure(opened, recipe, self._parts.tasks.noticed.emit)

        said = f"Wrote {output}, with its numbers and its recipe beside it"
        self._parts.tasks.start(
            project.path, write, partial(self._parts.document.announced.emit, said)
        )


def _planned_experiment(
    model: str, layers: Sequence[str], values: Values
) -> tuple[list[Part], object]:
    off, mute = (tuple(sorted(n for n in names if values.get(n))) for names in (layers, SENSES))
    changed = Handling(off, mute)
    said: list[Part] = [f"{model} is run once more, with {changed}."] * bool(str(changed))
    said += [
        "With one sentence forced, the difference in α is shown too.",
        "Drafts stay as they are.",
    ]
    return said, Experiment(changed, values["caption"], values["sentence"] or None)


def _planned_contest(machine: Machine, values: Values) -> tuple[list[Part], object]:
    if not (values["first"] and values["second"]):
        return ["Choose two checkpoints, or write “fast” for the built-in model."], None
    groups: list[list[Path]] = [values[name] for name in ("first", "second", "more")]
    machine = replace(machine, features=tuple(values["features"]) or machine.features)
    models = [Model.named([str(path)], machine) for group in groups for path in group]
    if models[0].sha256 == models[1].sha256:
        raise UserError(
            models[0].name, "both are this model", "To change a model, use “Try a change”."
        )
    check_alike(models)
    lines: list[Part] = [str(model.card) for model in models]
    lines.append(
        f"All get the same segments, and decode with a beam of {alike_handling(models).beams}."
    )
    return lines, (models, values["split"], [" | ".join(map(str, group)) for group in groups])
