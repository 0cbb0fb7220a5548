"""Files in and out: importing, merging, handing out and exporting, each previewed first."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from dvcapp.core.errors import UserError
from dvcapp.core.progress import ChangePreview
from dvcapp.formats.context import ReadOptions
from dvcapp.formats.registry import FORMATS, HUGGINGFACE, WRITABLE, read_path
from dvcapp.store.project import Project
from dvcapp.ui.dialogs import questions
from dvcapp.ui.dialogs.form import FormValues, PreviewDialog, single_path
from dvcapp.ui.dialogs.report import ReportBlock
from dvcapp.ui.services import Services
from dvcapp.workflows.exchange import exporting, importing
from dvcapp.workflows.exchange.import_plan import ImportPlan
from dvcapp.workflows.exchange.selection import CaptionFilter, SelectedCaptions, select_captions
from dvcapp.workflows.team import assignment, merging
from dvcapp.workflows.videos import default_project_path


class ExchangeController:
    def __init__(self, window: QWidget, parts: Services) -> None:
        self._window = window
        self._document, self._opener, self._tasks = parts.document, parts.opener, parts.tasks

    def import_files(self, files: Sequence[Path]) -> None:
        document = self._document
        if not files or not document.save_typing():
            return
        path = document.project.path if document.project else default_project_path(files[0])
        form = PreviewDialog(
            self._window,
            f"Import into {path.name}",
            "Import",
            partial(_planned_import, path, files),
        )
        form.add_text(
            "annotator",
            "Annotator or model",
            placeholder=f"The file's own, or else “{importing.DEFAULT_AUTHOR}”",
        )
        form.add_checkbox("drafts", "They are a model's drafts, to be reviewed")
        form.add_checkbox("replace", "End the annotator's other events in these videos")
        form.add_checkbox("collapse", "Keep each line of rolling subtitles once")
        form.add_text("split", "Split", placeholder="The file's own")
        form.add_choice(
            "format",
            "Format",
            {None: "Found from the content"} | {k: f.title for k, f in FORMATS.items()},
        )
        form.add_text(
            "encoding", "Encoding", placeholder="Found from the content; or such as cp1251"
        )
        form.add_text(
            "rate",
            "Frame rate",
            placeholder="For times that count frames. Label Studio's default is 24",
        )
        form.add_text("tiers", "ELAN tiers", placeholder="All; or their names, with ; between them")
        if form.ask():
            plan, actor = form.outcome, document.annotator
            # Someone with no work of their own here has come for what they import.
            idle = actor not in document.annotators and not document.next_undo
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
            or not (files := questions.ask_returned_packages(self._window))
        ):
            return
        form = PreviewDialog(
            self._window, "Merge returns", "Merge", partial(_planned_merge, project.path, files)
        )
        form.add_text(
            "names",
            "Other names",
            placeholder="OLD=NEW, with ; between them, where two people used one name",
        )
        if form.ask():
            plan = form.outcome
            self._tasks.start(
                project.path,
                lambda p: merging.apply_merge(p, plan, actor),
                lambda: self._show(plan),
            )

    def assign_videos(self) -> None:
        if (project := self._document.project) is None or not self._document.save_typing():
            return
        form = PreviewDialog(
            self._window, "Hand out packages", "Write them", partial(_planned_deal, project.path)
        )
        form.add_text("names", "Annotators", placeholder="Their names, with commas between them")
        form.add_number(
            "shared",
            "Videos that all get",
            round(100 * assignment.AssignmentOptions.shared_fraction),
            100,
            "%",
        )
        form.add_number(
            "blind",
            "Of those, without drafts",
            round(100 * assignment.AssignmentOptions.blind_fraction),
            100,
            "%",
        )
        form.add_number("seed", "Seed", 0, 99999)
        form.add_checkbox("sent_back", "In place of a deal, the videos with notes for each")
        form.add_paths("folder", "Folder", project.path.parent / "packages", "folder")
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
            selection = CaptionFilter(
                drafts, video=document.video.name if FORMATS[name].one_video else None
            )
            self._export(
                project.path,
                partial(select_captions, selection=selection, warn=self._tasks.noticed.emit),
                exporting.ExportOptions(name),
                path,
            )

    def publish(self) -> None:
        document, project = self._document, self._document.project
        if project is None or not document.save_typing():
            return
        form = PreviewDialog(
            self._window, "Export or publish", "Export", partial(_planned_export, project.path)
        )
        form.add_choice("format", "Format", {name: each.title for name, each in WRITABLE.items()})
        people = {
            (False, name): f"Those of {name}" for name in sorted(project.history.annotators())
        }
        form.add_choice(
            "events",
            "Events",
            {(False, None): "Reviewed"} | people | {(True, None): "The latest drafts"},
        )
        form.add_choice(
            "split", "Split", {None: "All"} | {split: split for split in document.splits}
        )
        form.add_text(
            "version",
            "Publish as version",
            placeholder="Such as 1.0: adds a manifest, and numbers the annotators",
        )
        form.add_checkbox("names", "Keep names and notes in what is published")
        form.add_checkbox("clips", "Cut each event's clip, in a dataset folder")
        form.add_checkbox("bom", "Start with a byte-order mark, for Excel")
        form.add_paths("output", "File or folder", project.path.with_suffix(""), "new")
        if form.ask():
            gathered, how, path = form.outcome
            self._export(project.path, lambda _: gathered, how, path)

    def _export(
        self,
        project: Path,
        get: Callable[[Project], SelectedCaptions],
        how: exporting.ExportOptions,
        path: Path,
    ) -> None:
        def export(opened: Project) -> None:
            exporting.export_captions(gathered := get(opened), how, path, self._tasks.noticed.emit)
            self._document.announced.emit(
                f"Exported {gathered.summary} to {path}. {exporting.describe_losses(how.format)}"
            )

        self._tasks.start(project, export, lambda: None)

    def _imported(self, path: Path, plan: ImportPlan, idle: bool) -> None:
        if self._document.project is None:
            self._opener.open([], path)
        self._show(plan, next(iter(plan.batch.revisions), None) if idle else None)

    def _show(self, plan: ChangePreview, annotator: str | None = None) -> None:
        self._document.refresh(annotator)
        self._document.announced.emit(plan.summary)


def _described(plan: ChangePreview) -> list[ReportBlock]:
    return [plan.summary, *plan.contents(), *(f"⚠ {text}" for text in plan.warnings())]


def _planned_import(
    path: Path, files: Sequence[Path], values: FormValues
) -> tuple[list[ReportBlock], object]:
    try:
        rate = float(values["rate"].replace(",", ".")) if values["rate"] else None
    except ValueError:
        rate = 0
    if rate is not None and not 0 < rate < 10_000:
        raise UserError(values["rate"], "this is no frame rate", "Write it like 29.97.")
    tiers = tuple(filter(None, map(str.strip, values["tiers"].split(";"))))
    hints = ReadOptions(
        values["format"], values["encoding"] or None, rate, tiers, values["collapse"]
    )
    readings = [reading for file in files for reading in read_path(file, hints)]
    choices = importing.ImportOptions(
        values["annotator"] or None, values["drafts"], values["split"] or None, values["replace"]
    )
    with Project(path, create=True) as project:
        plan = importing.plan_import(project, readings, choices)
    return _described(plan), plan if plan.batch else None


def _planned_merge(
    path: Path, files: Sequence[Path], values: FormValues
) -> tuple[list[ReportBlock], object]:
    with Project(path) as project:
        plan = merging.plan_merge(
            project, files, merging.parse_annotator_renames(values["names"].split(";"))
        )
    return _described(plan), plan or None


def _planned_deal(path: Path, values: FormValues) -> tuple[list[ReportBlock], object]:
    names, folder = tuple(values["names"].split(",")), single_path(values, "folder", "The folder")
    deal = assignment.AssignmentOptions(
        names, values["shared"] / 100, values["blind"] / 100, values["seed"], values["sent_back"]
    )
    with Project(path) as project:
        shares = assignment.plan_assignments(project, deal, folder)
    return [*assignment.describe_assignments(shares, folder), assignment.PACKAGE_DESCRIPTION], (
        shares,
        folder,
    )


def _planned_export(path: Path, values: FormValues) -> tuple[list[ReportBlock], object]:
    name, output, (drafts, annotator) = (
        values["format"],
        single_path(values, "output", "The file"),
        values["events"],
    )
    if not output.suffix and not FORMATS[name].one_video:
        output = output.with_name(output.name + FORMATS[name].suffix)
    in_folder = name == HUGGINGFACE
    how = exporting.ExportOptions(
        name,
        values["bom"],
        values["clips"] and in_folder,
        values["version"] or None,
        values["names"],
    )
    warnings: list[str] = []
    with Project(path) as project:
        gathered = select_captions(
            project, CaptionFilter(drafts, annotator, split=values["split"]), warnings.append
        )
    replaces = ", in place of what is there" * output.exists()
    lines: list[ReportBlock] = [
        f"{gathered.summary} go to {output}{replaces}.",
        exporting.describe_losses(name),
    ]
    return [*lines, *(f"⚠ {text}" for text in warnings)], (gathered, how, output)
