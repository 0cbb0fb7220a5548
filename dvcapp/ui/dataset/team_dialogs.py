"""A lead's dialogs: handing out videos, settling cases in bulk, and dividing into splits.

The `_preview_*` functions run on a worker thread, so they open their own connection to the project.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from dvcapp.core.annotation.video_annotations import CONSENSUS
from dvcapp.core.errors import UserError
from dvcapp.core.progress import NullReporter
from dvcapp.core.quality.adjudication import EASY_CASE_RULE
from dvcapp.core.quality.voting import DEFAULT_TOLERANCE_US, MAJORITY_RULE
from dvcapp.store.project import Project
from dvcapp.ui.dialogs.form import FormValues, PreviewDialog, PreviewResult, single_path
from dvcapp.ui.dialogs.report import ReportBlock, describe_plan
from dvcapp.ui.services import Services
from dvcapp.workflows.team import assignment, splitting
from dvcapp.workflows.team.bulk_settling import SettlingRules, plan_settling
from dvcapp.workflows.team.copies import COPY_RULE
from dvcapp.workflows.team.video_filter import REVIEW_STATES, VideoCriteria

_MAX_SEED = 99_999
_MAX_BATCH_SIZE = 99_999
_MAX_TOLERANCE_MS = 60_000
_MILLISECOND_US = 1000


def assign_videos(window: QWidget, services: Services) -> None:
    """Divide the videos among annotators, and write their packages."""
    document = services.document
    project = document.project
    if project is None or not document.save_all():
        return
    preview = partial(_preview_assignments, project.path)
    dialog = PreviewDialog(window, "Assign videos to annotators", "Write the packages", preview)
    defaults = assignment.AssignmentOptions(annotators=())
    dialog.add_text("names", "Annotators", placeholder="Their names, separated by commas")
    dialog.add_paths("list", "List of videos", None)
    dialog.fields["list"].setPlaceholderText("Optional. A column of annotators says who gets which")
    _add_split_field(dialog, document.splits)
    states = {name: state.title for name, state in REVIEW_STATES.items()}
    dialog.add_choice("state", "Filter", {None: "All videos", **states})
    dialog.add_text("search", "Search", placeholder="Words in a video's id, category or captions")
    for name, label, fraction in (
        ("shared", "Videos that every annotator gets", defaults.shared_fraction),
        ("blind", "Shared videos that are sent without drafts", defaults.blind_fraction),
    ):
        dialog.add_number(name, label, round(100 * fraction), maximum=100, suffix="%")
    dialog.add_number("batch_size", "Most videos in one package", 0, maximum=_MAX_BATCH_SIZE)
    dialog.fields["batch_size"].setSpecialValueText("No limit")
    dialog.add_number("seed", "Random seed", defaults.seed, maximum=_MAX_SEED)
    dialog.add_checkbox(
        "sent_back", "Do not divide the videos: give each annotator only those sent back with notes"
    )
    dialog.add_paths("folder", "Folder", project.path.parent / "packages", kind="folder")
    if not dialog.ask():
        return
    assignments, folder = dialog.outcome
    services.tasks.start(
        project.path,
        lambda opened: assignment.write_packages(opened, assignments, folder),
        lambda: document.announced.emit(f"Wrote the packages to {folder}"),
    )


def _preview_assignments(project_path: Path, values: FormValues) -> PreviewResult:
    folder = single_path(values, "folder", "The folder")
    options = assignment.AssignmentOptions(
        annotators=tuple(values["names"].split(",")),
        shared_fraction=values["shared"] / 100,
        blind_fraction=values["blind"] / 100,
        seed=values["seed"],
        sent_back_only=values["sent_back"],
        criteria=VideoCriteria((), values["split"], values["state"], values["search"]),
        list_file=single_path(values, "list", "The list") if values["list"] else None,
        batch_size=values["batch_size"],
    )
    warnings: list[str] = []
    with Project(project_path) as project:
        assignments = assignment.plan_assignments(project, options, folder, warnings.append)
    blocks: list[ReportBlock] = [
        *(f"⚠ {text}" for text in warnings),
        *assignment.describe_assignments(assignments, folder),
        assignment.PACKAGE_DESCRIPTION,
    ]
    return blocks, (assignments, folder)


def settle_in_bulk(window: QWidget, services: Services) -> None:
    """Preview what a vote, the rule for easy cases or a preferred annotator would settle."""
    document = services.document
    project = document.project
    if project is None or not document.save_all():
        return
    preview = partial(_preview_settling, project.path)
    dialog = PreviewDialog(window, "Settle cases in bulk", "Settle", preview)
    dialog.add_checkbox("majority", "First, keep what most annotators agree on", True)
    dialog.add_number(
        "tolerance",
        "Boundaries agree within",
        DEFAULT_TOLERANCE_US // _MILLISECOND_US,
        maximum=_MAX_TOLERANCE_MS,
        suffix=" ms",
    )
    dialog.add_checkbox("easy", "Then combine changes that do not conflict", True)
    names = sorted(set(document.annotators) - {CONSENSUS})
    dialog.add_choice("prefer", "Then prefer", {(): "Nobody", **{(name,): name for name in names}})
    _add_split_field(dialog, document.splits)
    if dialog.ask():
        services.quality.settle(dialog.outcome)


def _preview_settling(project_path: Path, values: FormValues) -> PreviewResult:
    rules = SettlingRules(
        majority=values["majority"],
        easy=values["easy"],
        prefer=values["prefer"],
        tolerance_us=values["tolerance"] * _MILLISECOND_US,
        criteria=VideoCriteria(split=values["split"]),
    )
    with Project(project_path) as project:
        plan = plan_settling(project, rules)
    blocks: list[ReportBlock] = [*plan.summary_lines(), "You can undo all of this in one step."]
    if rules.majority:
        blocks.append(MAJORITY_RULE)
    if rules.easy:
        blocks.append(EASY_CASE_RULE)
    rows = [
        (ruling.case.video.name, ruling.rule, ", ".join(ruling.overruled), ruling.description)
        for ruling in plan.contested
    ]
    if rows:
        blocks.append([("Video", "Settled", "Not kept", "Kept"), *rows])
    return blocks, plan if plan else None


def split_at_random(window: QWidget, services: Services) -> None:
    """Divide the videos into training, validation and test splits."""
    document = services.document
    project = document.project
    if project is None or not document.save_all():
        return
    preview = partial(_preview_split, project.path)
    dialog = PreviewDialog(window, "Split the videos at random", "Set the splits", preview)
    dialog.add_text("shares", "Train, val and test", splitting.DEFAULT_SHARES)
    dialog.add_number("seed", "Random seed", 0, maximum=_MAX_SEED)
    dialog.add_checkbox("reassign", "Also divide the videos that are in a split already")
    dialog.add_checkbox("pictures", "Compare the videos' pictures, to find more copies", True)
    if not dialog.ask():
        return
    plan: splitting.SplitPlan = dialog.outcome

    def show_result() -> None:
        document.refresh()
        document.announced.emit(plan.summary)

    write = partial(splitting.apply_split, plan=plan)
    services.tasks.start_write(project.path, "the splits", write, show_result)


class _NoticeList(NullReporter):
    def __init__(self) -> None:
        self.notices: list[str] = []

    def notice(self, text: str) -> None:
        self.notices.append(text)


def _preview_split(project_path: Path, values: FormValues) -> PreviewResult:
    if not values["shares"]:
        raise UserError("The shares", "none are given", f"Write {splitting.DEFAULT_SHARES}.")
    options = splitting.SplitOptions(
        splitting.parse_shares(values["shares"]),
        seed=values["seed"],
        reassign=values["reassign"],
        compare_pictures=values["pictures"],
    )
    reporter = _NoticeList()
    with Project(project_path) as project:
        plan = splitting.plan_split(project, options, reporter)
    plan.notes += reporter.notices
    blocks = [*describe_plan(plan), f"Copies always go into the same split. {COPY_RULE}"]
    return blocks, plan if plan.splits_by_id else None


def _add_split_field(dialog: PreviewDialog, splits: Sequence[str]) -> None:
    dialog.add_choice("split", "Split", {None: "All", **{split: split for split in splits}})
