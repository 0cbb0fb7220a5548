"""Files in and out: importing, merging, handing out and exporting, each previewed first."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from dvcapp.core.errors import UserError
from dvcapp.core.progress import Preview
from dvcapp.formats.context import Hints
from dvcapp.formats.registry import DATASET_FOLDER, FORMATS, WRITABLE, read_all
from dvcapp.store.project import Project
from dvcapp.ui.dialogs import questions
from dvcapp.ui.dialogs.form import Form, Values, one_path
from dvcapp.ui.dialogs.report import Part
from dvcapp.ui.services import Parts
from dvcapp.workflows.exchange import exporting, importing
from dvcapp.workflows.exchange.selection import Gathered, Selection, gather
from dvcapp.workflows.team import assignment, merging
from dvcapp.workflows.videos import default_project


class Files:
    def __init__(self, window: QWidget, parts: Parts) -> None:
        self._window = window
        self._document, self._opener, self._tasks = parts.document, parts.opener, parts.tasks

    def import_files(self, files: Sequence[Path]) -> None:
        document = self._document
        if not files or not document.save_typing():
            return
        path = document.project.path if document.project else default_project(files[0])
        form = Form(
            self._window,
            f"Import into {path.name}",
            "Import",
            partial(_planned_import, path, files),
        )
        form.text(
            "annotator", "Annotator or model", hint=f"The file's own, or else “{importing.NOBODY}”"
        )
        form.switch("drafts", "They are a model's drafts, to be reviewed")
        form.switch("replace", "End the annotator's other events in these videos")
        form.switch("collapse", "Keep each line of rolling subtitles once")
        form.text("split", "Split", hint="The file's own")
        form.choice(
            "format",
            "Format",
            {None: "Found from the content"} | {k: f.title for k, f in FORMATS.items()},
        )
        form.text("encoding", "Encoding", hint="Found from the content; or such as cp1251")
        form.text(
            "rate", "Frame rate", hint="For times that count frames. Label Studio's default is 24"
        )
        form.text("tiers", "ELAN tiers", hint="All; or their names, with ; between them")
        if form.ask():
            plan, actor = form.outcome, document.annotator
            # Someone with no work of their own here has come for what they import.
            idle = actor not in document.people and not document.undoable
            self._tasks.start(
                path,
                lambda p: importing.apply_import(p, plan, actor),
                partial(self._imported, path, plan, idle),
            )

    def merge_returns(self) -> None:
        project, actor = self._document.project, self._document.annotator
        if (
            project is None
            or not self._document.save_typing()
            or not (files := questions.ask_returns(self._window))
        ):
            return
        form = Form(
            self._window, "Merge returns", "Merge", partial(_planned_merge, project.path, files)
        )
        form.text(
            "names",
            "Other names",
            hint="OLD=NEW, with ; between them, where two people used one name",
        )
        if form.ask():
            plan = form.outcome
            self._tasks.start(
                project.path,
                lambda p: merging.apply_merge(p, plan, actor),
                lambda: self._show(plan),
            )

    def hand_out(self) -> None:
        if (project := self._document.project) is None or not self._document.save_typing():
            return
        form = Form(
            self._window, "Hand out packages", "Write them", partial(_planned_deal, project.path)
        )
        form.text("names", "Annotators", hint="Their names, with commas between them")
        form.number("shared", "Videos that all get", round(100 * assignment.Deal.shared), 100, "%")
        form.number(
            "blind", "Of those, without drafts", round(100 * assignment.Deal.blind), 100, "%"
        )
        form.number("seed", "Seed", 0, 99999)
        form.switch("sent_back", "In place of a deal, the videos with notes for each")
        form.paths("folder", "Folder", project.path.parent / "packages", "folder")
        if form.ask():
            shares, folder = form.outcome
            done = partial(self._document.announced.emit, f"Wrote the packages to {folder}")
            self._tasks.start(
                project.path, lambda p: assignment.write_packages(p, shares, folder), done
            )

    def export(self, *, drafts: bool) -> None:
        """Ask only for a file and its format."""
        document, project = self._document, self._document.project
        if project is None or document.video is None or not document.save_typing():
            return
        title = "Export drafts" if drafts else "Export reviewed captions"
        if (choice := questions.ask_export(self._window, title, project.path)) is not None:
            path, name = choice
            selection = Selection(
                drafts, video=document.video.name if FORMATS[name].one_video else None
            )
            self._export(
                project.path,
                partial(gather, selection=selection, warn=self._tasks.noticed.emit),
                exporting.Export(name),
                path,
            )

    def publish(self) -> None:
        document, project = self._document, self._document.project
        if project is None or not document.save_typing():
            return
        form = Form(
            self._window, "Export or publish", "Export", partial(_planned_export, project.path)
        )
        form.choice("format", "Format", {name: each.title for name, each in WRITABLE.items()})
        people = {
            (False, name): f"Those of {name}" for name in sorted(project.history.annotators())
        }
        form.choice(
            "events",
            "Events",
            {(False, None): "Reviewed"} | people | {(True, None): "The latest drafts"},
        )
        form.choice("split", "Split", {None: "All"} | {split: split for split in document.splits})
        form.text(
            "version",
            "Publish as version",
            hint="Such as 1.0: adds a manifest, and numbers the annotators",
        )
        form.switch("names", "Keep names and notes in what is published")
        form.switch("clips", "Cut each event's clip, in a dataset folder")
        form.switch("bom", "Start with a byte-order mark, for Excel")
        form.paths("output", "File or folder", project.path.with_suffix(""), "new")
        if form.ask():
            gathered, how, path = form.outcome
            self._export(project.path, lambda _: gathered, how, path)

    def _export(
        self, project: Path, get: Callable[[Project], Gathered], how: exporting.Export, path: Path
    ) -> None:
        def export(opened: Project) -> None:
            exporting.write(gathered := get(opened), how, path, self._tasks.noticed.emit)
            self._document.announced.emit(
                f"Exported {gathered.counts} to {path}. {exporting.drops(how.format)}"
            )

        self._tasks.start(project, export, lambda: None)

    def _imported(self, path: Path, plan: importing.Plan, idle: bool) -> None:
        if self._document.project is None:
            self._opener.open([], path)
        self._show(plan, next(iter(plan.lot.revisions), None) if idle else None)

    def _show(self, plan: Preview, annotator: str | None = None) -> None:
        self._document.refresh(annotator)
        self._document.announced.emit(plan.summary)


def _described(plan: Preview) -> list[Part]:
    return [plan.summary, *plan.contents(), *(f"⚠ {text}" for text in plan.warnings())]


def _planned_import(path: Path, files: Sequence[Path], values: Values) -> tuple[list[Part], object]:
    try:
        rate = float(values["rate"].replace(",", ".")) if values["rate"] else None
    except ValueError:
        rate = 0
    if rate is not None and not 0 < rate < 10_000:
        raise UserError(values["rate"], "this is no frame rate", "Write it like 29.97.")
    tiers = tuple(filter(None, map(str.strip, values["tiers"].split(";"))))
    hints = Hints(values["format"], values["encoding"] or None, rate, tiers, values["collapse"])
    readings = [reading for file in files for reading in read_all(file, hints)]
    choices = importing.Choices(
        values["annotator"] or None, values["drafts"], values["split"] or None, values["replace"]
    )
    with Project(path, create=True) as project:
        plan = importing.plan_import(project, readings, choices)
    return _described(plan), plan if plan.lot else None


def _planned_merge(path: Path, files: Sequence[Path], values: Values) -> tuple[list[Part], object]:
    with Project(path) as project:
        plan = merging.plan_merge(project, files, merging.renamings(values["names"].split(";")))
    return _described(plan), plan or None


def _planned_deal(path: Path, values: Values) -> tuple[list[Part], object]:
    names, folder = tuple(values["names"].split(",")), one_path(values, "folder", "The folder")
    deal = assignment.Deal(
        names, values["shared"] / 100, values["blind"] / 100, values["seed"], values["sent_back"]
    )
    with Project(path) as project:
        shares = assignment.shares_of(project, deal, folder)
    return [*assignment.described(shares, folder), assignment.CONTENTS], (shares, folder)


def _planned_export(path: Path, values: Values) -> tuple[list[Part], object]:
    name, output, (drafts, annotator) = (
        values["format"],
        one_path(values, "output", "The file"),
        values["events"],
    )
    if not output.suffix and not FORMATS[name].one_video:
        output = output.with_name(output.name + FORMATS[name].suffix)
    in_folder = name == DATASET_FOLDER
    how = exporting.Export(
        name,
        values["bom"],
        values["clips"] and in_folder,
        values["version"] or None,
        values["names"],
    )
    warnings: list[str] = []
    with Project(path) as project:
        gathered = gather(
            project, Selection(drafts, annotator, split=values["split"]), warnings.append
        )
    replaces = ", in place of what is there" * output.exists()
    lines: list[Part] = [f"{gathered.counts} go to {output}{replaces}.", exporting.drops(name)]
    return [*lines, *(f"⚠ {text}" for text in warnings)], (gathered, how, output)
