"""What the commands of the Dataset menu do, and those that import and export."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING

from dvcapp.core.annotation.records import normalize_whitespace
from dvcapp.core.quality import adjudication
from dvcapp.ui.dialogs import questions
from dvcapp.ui.services import Services
from dvcapp.ui.workbench import Workbench

if TYPE_CHECKING:
    from dvcapp.ui.dataset.exchange import ExchangeController


class LeadHandlers:
    def __init__(self, parts: Services, bench: Workbench) -> None:
        self._document, self._desk, self._window = parts.document, parts.quality, bench.window()
        self._parts, desk = parts, parts.quality
        self.table: dict[str, Callable[[], object]] = {
            "import": lambda: self.files.import_files(questions.ask_annotations(self._window)),
            "export": lambda: self.files.export(drafts=False),
            "export_drafts": lambda: self.files.export(drafts=True),
            "publish": lambda: self.files.publish(),
            "hand_out": lambda: self.files.assign_videos(),
            "merge_returns": lambda: self.files.merge_returns(),
            "work_as": self._work_as,
            "set_split": self._set_split,
            "checks": partial(bench.show_dataset_list, "checks"),
            "cases": partial(bench.show_dataset_list, "cases"),
            "spot_check": partial(bench.show_dataset_list, "spot_check"),
            "next_item": partial(desk.step, 1),
            "previous_item": partial(desk.step, -1),
            "settle_easy": self._settle_easy,
            "take_first": partial(desk.adjudicate, 0),
            "take_second": partial(desk.adjudicate, 1),
            "take_combined": partial(desk.adjudicate, adjudication.COMBINED),
            "take_both": partial(desk.adjudicate, adjudication.BOTH),
            "take_neither": partial(desk.adjudicate, adjudication.NEITHER),
            "edit_first": partial(desk.adjudicate, 0, editing=True),
            "edit_second": partial(desk.adjudicate, 1, editing=True),
            "send_back": self._send_back,
            "agreement": partial(self._report, "agreement"),
            "changes": partial(self._report, "changes"),
            "scores": partial(self._report, "scores"),
        }

    @cached_property
    def files(self) -> "ExchangeController":
        from dvcapp.ui.dataset.exchange import (
            ExchangeController,  # with the formats, it would slow the window's start
        )

        return ExchangeController(self._window, self._parts)

    def _report(self, name: str) -> None:
        from dvcapp.ui.dataset import reports  # with the scorers, it would slow the window's start

        project = self._document.project
        if not self._document.save_typing():
            return
        if name == "scores":
            reports.show_scores(self._window, project.path if project else None)
        elif project is not None:
            show = reports.show_agreement if name == "agreement" else reports.show_changes
            show(self._window, project.path)

    def _work_as(self) -> None:
        document = self._document
        names = [
            document.annotator,
            *sorted(document.project.history.annotators() if document.project else ()),
        ]
        if name := normalize_whitespace(
            questions.ask_choice(self._window, "Work as", "Whose events to show and edit", names)
            or ""
        ):
            document.refresh(name)

    def _set_split(self) -> None:
        video = self._document.video
        used = sorted({split for each in self._document.videos.values() for split in each.splits})
        names = [*(video.splits if video else ()), *used, "train", "val", "test", ""]
        if (
            name := questions.ask_choice(
                self._window, "Set the split", "This video's only split", names
            )
        ) is not None:
            self._desk.set_split(name)

    def _settle_easy(self) -> None:
        if questions.confirm(
            self._window,
            "Settle the easy cases",
            f"{adjudication.EASY_CASE_RULE}\n\nThis can be undone.",
        ):
            self._desk.adjudicate_easy()

    def _send_back(self) -> None:
        if (
            note := questions.ask_text(self._window, "Send back", "What should they look at?")
        ) is not None:
            self._desk.send_back(note)
