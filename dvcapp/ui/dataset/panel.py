"""The Dataset panel: quality checks, cases to adjudicate and spot checks, each on its own tab."""

from collections.abc import Sequence
from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QApplication,
    QCheckBox,
    QComboBox,
    QGridLayout,
    QPushButton,
    QSpinBox,
    QTabBar,
    QVBoxLayout,
    QWidget,
)

from dvcapp.core.annotation.fields import describe_content
from dvcapp.core.annotation.project_settings import CAPTION_STYLES
from dvcapp.core.quality.adjudication import (
    AdjudicationChoice,
    AdjudicationItem,
    Resolution,
    choice_label,
)
from dvcapp.core.quality.validation import ValidationIssue
from dvcapp.core.sequences import changed_slices
from dvcapp.core.text import format_counts, pluralize
from dvcapp.ui.actions.collection import ActionCollection
from dvcapp.ui.actions.dataset import ANNOTATOR_ORDINALS
from dvcapp.ui.dataset.controller import QualityController, QualityItem, QualityListKind
from dvcapp.ui.dialogs.report import ReportView
from dvcapp.ui.project.document import Document
from dvcapp.ui.widgets import factory, theme
from dvcapp.ui.widgets.list_view import RowTexts, TextListView

_TAB_TITLES: dict[QualityListKind, str] = {
    "checks": "Checks",
    "cases": "Cases",
    "spot_check": "Spot check",
}
_EMPTY_TEXTS: dict[QualityListKind, str] = {
    "checks": "No problems were found.",
    "cases": "There are no cases left to adjudicate.",
    "spot_check": "Nobody has reviewed an event yet.",
}
# The actions whose shortcuts are shown on the buttons of a case.
_ANNOTATOR_ACTION_IDS = [f"take_{ordinal}" for ordinal in ANNOTATOR_ORDINALS]
_RESOLUTION_ACTION_IDS: dict[AdjudicationChoice, str] = {
    Resolution.COMBINED: "take_combined",
    Resolution.BOTH: "take_both",
    Resolution.NEITHER: "take_neither",
}
_BUTTONS_PER_ROW = 3
_BUTTON_MAX_CHARACTERS = 18
_BUTTON_MIN_WIDTH_PX = 60


class DatasetPanel(QWidget):
    """Shows the `QualityController`'s current list, with the controls that belong to that list."""

    def __init__(
        self, document: Document, quality: QualityController, actions: ActionCollection
    ) -> None:
        super().__init__()
        self._document = document
        self._quality = quality
        self._actions = actions
        self._shown_case: AdjudicationItem | None = None
        self._item_totals = _ItemTotals()

        self.tabs = factory.with_accessible_name(QTabBar(drawBase=False), "Dataset lists")
        for title in _TAB_TITLES.values():
            self.tabs.addTab(title)
        factory.set_tab_focus(self.tabs, Qt.Key.Key_Space)
        self.list = _QualityItemList()
        self.list.setFocusPolicy(self.tabs.focusPolicy())
        self.totals = factory.plain_label(role="muted", wrap=True)
        self._controls: dict[QualityListKind, Sequence[QWidget]] = {
            "checks": self._create_check_controls(),
            "cases": self._create_case_controls(),
            "spot_check": self._create_spot_check_controls(),
        }
        self._lay_out()

        self.tabs.tabBarClicked.connect(self._open_tab)
        self.list.row_picked.connect(quality.go_to)
        quality.changed.connect(self._refresh)
        document.video_changed.connect(self._show_case)

    def _create_check_controls(self) -> Sequence[QWidget]:
        self.overlap_box = QCheckBox("Report overlapping events")
        self.overlap_box.clicked.connect(self._save_check_settings)
        self.style_box = factory.with_accessible_name(QComboBox(), "Caption style")
        self.style_box.addItems(list(CAPTION_STYLES.values()))
        self.style_box.activated.connect(self._save_check_settings)
        controls = self.overlap_box, self.style_box
        for control in controls:
            factory.set_tab_focus(control, Qt.Key.Key_Space)
        return controls

    def _create_case_controls(self) -> Sequence[QWidget]:
        self.candidates = ReportView("Each annotator's version")
        choice_buttons = QWidget()
        self._choice_grid = QGridLayout(choice_buttons)
        self._choice_grid.setContentsMargins(0, 0, 0, 0)
        self._choice_grid.setSpacing(3)
        bulk_buttons = QWidget()
        actions = self._actions["settle_easy"], self._actions["settle_in_bulk"]
        bulk_buttons.setLayout(
            factory.hbox(
                *(factory.action_button(action, "solid") for action in actions), factory.STRETCH
            )
        )
        return self.candidates, choice_buttons, bulk_buttons

    def _create_spot_check_controls(self) -> Sequence[QWidget]:
        self.size_box = factory.with_accessible_name(
            QSpinBox(minimum=1, maximum=9999, suffix=" each"), "Events per annotator"
        )
        self.size_box.setToolTip("How many events to sample from each annotator")
        self.size_box.setValue(self._quality.sample_size)
        self.seed_box = factory.with_accessible_name(
            QSpinBox(maximum=99999, prefix="Seed "), "Seed"
        )
        for box in (self.size_box, self.seed_box):
            box.setKeyboardTracking(False)
            box.valueChanged.connect(self._resample)
        send_back_button = factory.action_button(self._actions["send_back"], "solid")
        row = QWidget()
        row.setLayout(factory.hbox(self.size_box, self.seed_box, send_back_button))
        return [row]

    def _lay_out(self) -> None:
        layout = QVBoxLayout(self)
        layout.setContentsMargins(5, 0, 0, 5)
        layout.setSpacing(4)
        layout.addWidget(self.tabs)
        layout.addWidget(self.list, stretch=2)
        layout.addWidget(self.totals)
        for controls in self._controls.values():
            for control in controls:
                layout.addWidget(control)
        layout.setStretchFactor(self.candidates, 3)

    def _open_tab(self, index: int) -> None:
        if index >= 0:  # it is -1 for a click beside the tabs
            self._quality.show_list(list(_TAB_TITLES)[index])

    def _save_check_settings(self) -> None:
        settings = replace(
            self._document.project_settings,
            forbid_overlap=self.overlap_box.isChecked(),
            style=list(CAPTION_STYLES)[self.style_box.currentIndex()],
        )
        self._quality.set_project_settings(settings)

    def _resample(self) -> None:
        self._quality.resample(self.size_box.value(), self.seed_box.value())

    def _refresh(self) -> None:
        quality = self._quality
        if quality.kind is None:
            return
        self.tabs.setCurrentIndex(list(_TAB_TITLES).index(quality.kind))
        for kind, controls in self._controls.items():
            for control in controls:
                control.setVisible(kind == quality.kind)
        settings = self._document.project_settings
        self.overlap_box.setChecked(settings.forbid_overlap)
        self.style_box.setCurrentText(CAPTION_STYLES.get(settings.style, ""))

        empty_text = _EMPTY_TEXTS[quality.kind] if quality.is_ready else "Reading the project…"
        self.list.set_empty_text(empty_text)
        self.list.show_items(quality.items, quality.current_row)
        if quality.items:
            shortcut = self._actions.shortcut_hint("next_item")
            self.totals.setText(
                f"{self._item_totals.text(quality.items)} Press {shortcut} for the next."
            )
        else:
            self.totals.setText("")
        self._show_case()

    def _show_case(self) -> None:
        """Show each annotator's version of the current case, and a button for each choice."""
        case = self._quality.current_case
        if case is self._shown_case:
            return
        self._shown_case = case
        versions = case.describe() if case else {}
        table = [(name, line) for name, lines in versions.items() for line in lines]
        self.candidates.show_blocks([table], header_row=False)
        self._remove_choice_buttons()
        if case is not None:
            self._add_choice_buttons(case)

    def _remove_choice_buttons(self) -> None:
        while (item := self._choice_grid.takeAt(0)) is not None:
            button = item.widget()
            if button is not None:
                button.deleteLater()

    def _add_choice_buttons(self, case: AdjudicationItem) -> None:
        action_ids: dict[AdjudicationChoice, str] = dict(
            zip(case.events_by_annotator, _ANNOTATOR_ACTION_IDS, strict=False)
        )
        action_ids |= _RESOLUTION_ACTION_IDS
        for index, choice in enumerate(case.choices):
            row, column = divmod(index, _BUTTONS_PER_ROW)
            button = self._create_choice_button(choice, action_ids.get(choice))
            self._choice_grid.addWidget(button, row, column)

    def _create_choice_button(
        self, choice: AdjudicationChoice, action_id: str | None
    ) -> QPushButton:
        text = choice_label(choice)[:_BUTTON_MAX_CHARACTERS].replace("&", "&&")
        if action_id is not None:
            text += f" ({self._actions.shortcut_hint(action_id)})"
        button = QPushButton(text)
        button.setMinimumWidth(_BUTTON_MIN_WIDTH_PX)
        factory.set_tab_focus(button, Qt.Key.Key_Space)
        button.setToolTip("With Shift, you also edit the caption")
        button.clicked.connect(lambda: self._choose(choice))
        return button

    def _choose(self, choice: AdjudicationChoice) -> None:
        with_shift = bool(QApplication.keyboardModifiers() & Qt.KeyboardModifier.ShiftModifier)
        self._quality.adjudicate(choice, editing=with_shift)


class _QualityItemList(TextListView):
    def __init__(self) -> None:
        super().__init__("Items to review")
        self._items: Sequence[QualityItem] = ()
        self._row_texts = RowTexts(_item_text)

    def show_items(self, items: Sequence[QualityItem], current_row: int | None) -> None:
        if items is not self._items:
            self._items = items
            self.show_rows(self._row_texts.of(items))
        self.set_current_row(current_row, reveal=True)


def _item_text(item: QualityItem) -> str:
    """Return the two lines that stand for an item in the list."""
    if isinstance(item, ValidationIssue):
        kind, video, annotator, _, detail, caption = item.table_row
        location = ", ".join(part for part in (video, annotator, caption) if part)
        return f"{kind.capitalize()}: {detail}\n{location}"
    if isinstance(item, AdjudicationItem):
        return item.summary
    flag = "" if item.event.flag is None else f"{theme.FLAG_SYMBOL} "
    content = describe_content(item.event.text, item.event.track, item.event.fields)
    return f"{flag}{content}\n{item.annotator}, {item.event.status}, {item.video.name}"


class _ItemTotals:
    """Summarises a list. When it changes, only the items that differ are counted."""

    def __init__(self) -> None:
        self._items: Sequence[QualityItem] = ()
        self._easy_count = 0

    def text(self, items: Sequence[QualityItem]) -> str:
        """Return a sentence about a list that is not empty, and whose items are of one type."""
        if items is not self._items:
            removed, added = changed_slices(self._items, items)
            self._easy_count += _count_easy(items[added]) - _count_easy(self._items[removed])
            self._items = items
        if isinstance(items[0], AdjudicationItem):
            return f"{pluralize(len(items), 'open case')}, {self._easy_count:,} easy."
        issue_kinds = [item.kind for item in items if isinstance(item, ValidationIssue)]
        if issue_kinds:
            return f"{format_counts(issue_kinds)}."
        return f"{pluralize(len(items), 'event')}."


def _count_easy(items: Sequence[QualityItem]) -> int:
    return sum(isinstance(item, AdjudicationItem) and item.is_easy for item in items)
