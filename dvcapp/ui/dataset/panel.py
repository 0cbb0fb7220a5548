"""The lead's lists, each with its own controls."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QGridLayout,
    QPushButton,
    QSpinBox,
    QTabBar,
    QVBoxLayout,
    QWidget,
)

from dvcapp.core.annotation.project_settings import CAPTION_STYLES
from dvcapp.core.quality.adjudication import BOTH, COMBINED, NEITHER, AdjudicationItem
from dvcapp.core.quality.validation import ValidationIssue
from dvcapp.core.text import format_counts, pluralize
from dvcapp.ui.actions.collection import ActionCollection
from dvcapp.ui.dataset.controller import QualityController, QualityItem, QualityListKind
from dvcapp.ui.dialogs.report import ReportView
from dvcapp.ui.project.document import Document
from dvcapp.ui.widgets import factory, theme
from dvcapp.ui.widgets.list_view import TextListView

_TITLES: dict[QualityListKind, str] = {
    "checks": "Checks",
    "cases": "Cases",
    "spot_check": "Spot check",
}
_EMPTY = {
    "checks": "No problems were found.",
    "cases": "No case is open.",
    "spot_check": "Nobody has reviewed an event yet.",
}
_COMMANDS = {COMBINED: "take_combined", BOTH: "take_both", NEITHER: "take_neither"}


class DatasetPanel(QWidget):
    def __init__(
        self, document: Document, desk: QualityController, commands: ActionCollection
    ) -> None:
        super().__init__()
        self._document = document
        self._desk = desk
        self._commands = commands
        self._case: AdjudicationItem | None = None
        self.tabs = factory.with_accessible_name(QTabBar(drawBase=False), "Which list")
        self.list = _Items()
        self.totals = factory.plain_label(role="muted", wrap=True)
        self.overlap_box = QCheckBox("Overlap is an error")
        self.style_box = factory.with_accessible_name(QComboBox(), "The style of captions")
        self.candidates = ReportView("What each made of it")
        self.size_box, self.seed_box = (
            QSpinBox(minimum=1, maximum=9999, suffix=" of each"),
            QSpinBox(maximum=99999, prefix="Seed "),
        )
        self._choices = QGridLayout()
        self._lay_out()
        self.tabs.tabBarClicked.connect(self._choose_list)
        self.list.row_picked.connect(desk.go_to)
        self.overlap_box.clicked.connect(self._set_terms)
        self.style_box.activated.connect(self._set_terms)
        for box in (self.size_box, self.seed_box):
            box.setKeyboardTracking(False)
            box.valueChanged.connect(
                lambda: desk.resample(self.size_box.value(), self.seed_box.value())
            )
        desk.changed.connect(self._refresh)
        document.video_changed.connect(self._show_case)

    def _lay_out(self) -> None:
        self.style_box.addItems(list(CAPTION_STYLES.values()))
        self.size_box.setValue(self._desk.sample_size)
        factory.with_accessible_name(self.size_box, "Events of each annotator")
        factory.with_accessible_name(self.seed_box, "Seed")
        for title in _TITLES.values():
            self.tabs.addTab(title)
        for control in (self.tabs, self.overlap_box, self.style_box):
            factory.set_tab_focus(control, factory.Key.Key_Space)
        self.list.setFocusPolicy(self.tabs.focusPolicy())
        choices, sampling = QWidget(), QWidget()
        choices.setLayout(self._choices)
        self._choices.setContentsMargins(0, 0, 0, 0)
        self._choices.setSpacing(3)
        sampling.setLayout(
            factory.hbox(
                self.size_box,
                self.seed_box,
                factory.action_button(self._commands["send_back"], "solid"),
            )
        )
        easy = factory.action_button(self._commands["settle_easy"], "solid")
        self._pages = [
            [self.overlap_box, self.style_box],
            [self.candidates, choices, easy],
            [sampling],
        ]
        shares: dict[QWidget, int] = {self.list: 2, self.candidates: 3}
        layout = QVBoxLayout(self)
        layout.setContentsMargins(5, 0, 0, 5)
        layout.setSpacing(4)
        for widget in (
            self.tabs,
            self.list,
            self.totals,
            *(w for page in self._pages for w in page),
        ):
            layout.addWidget(widget, shares.get(widget, 0))

    def _choose_list(self, number: int) -> None:
        if number >= 0:
            self._desk.show_list(list(_TITLES)[number])

    def _set_terms(self) -> None:
        style = list(CAPTION_STYLES)[self.style_box.currentIndex()]
        self._desk.set_project_settings(
            replace(
                self._document.project_settings,
                forbid_overlap=self.overlap_box.isChecked(),
                style=style,
            )
        )

    def _refresh(self) -> None:
        desk, terms = self._desk, self._document.project_settings
        if desk.kind is None:
            return
        page = list(_TITLES).index(desk.kind)
        self.tabs.setCurrentIndex(page)
        for number, controls in enumerate(self._pages):
            for widget in controls:
                widget.setVisible(number == page)
        self.overlap_box.setChecked(terms.forbid_overlap)
        self.style_box.setCurrentText(CAPTION_STYLES.get(terms.style, ""))
        self.list.set_empty_text(_EMPTY[desk.kind] if desk.is_ready else "Reading the project…")
        self.list.show_items(desk.items, desk.current)
        self.totals.setText(
            f"{_totals(desk.items)} {self._commands.shortcut_hint('next_item')} goes to the next."
            * bool(desk.items)
        )
        self._show_case()

    def _show_case(self) -> None:
        if (case := self._desk.current_case) is self._case:
            return
        self._case = case
        described = case.describe() if case else {}
        self.candidates.show_blocks(
            [[(name, line) for name, lines in described.items() for line in lines]],
            header_row=False,
        )
        while (old := self._choices.takeAt(0)) is not None:
            if (widget := old.widget()) is not None:
                widget.deleteLater()
        keys = (
            dict(
                zip(
                    case.events_by_annotator if case else (),
                    ("take_first", "take_second"),
                    strict=False,
                )
            )
            | _COMMANDS
        )
        for number, choice in enumerate(case.choices if case else ()):
            key = f" ({self._commands.shortcut_hint(keys[choice])})" if choice in keys else ""
            button = QPushButton(choice[:16].replace("&", "&&") + key)
            button.setMinimumWidth(60)
            factory.set_tab_focus(button, factory.Key.Key_Space)
            button.clicked.connect(partial(self._choose, choice))
            self._choices.addWidget(button, *divmod(number, 4))

    def _choose(self, choice: str, _checked: bool = False) -> None:
        self._desk.adjudicate(choice)


class _Items(TextListView):
    def __init__(self) -> None:
        super().__init__("The lead's list")
        self._items: Sequence[QualityItem] = ()

    def show_items(self, items: Sequence[QualityItem], current: QualityItem | None) -> None:
        if items is not self._items:
            self._items = items
            self.show_rows([_lines(item) for item in items])
        self.set_current_row(
            next((n for n, item in enumerate(items) if item is current), None), reveal=True
        )


def _lines(item: QualityItem) -> str:
    if isinstance(item, ValidationIssue):
        kind, video, person, _, detail, text = item.table_row
        return f"{kind.capitalize()}: {detail}\n{', '.join(filter(None, (video, person, text)))}"
    if isinstance(item, AdjudicationItem):
        sides = ", ".join(
            f"{name} {sum(e.is_label for e in events)}"
            for name, events in item.events_by_annotator.items()
        )
        return f"{item.video.name}, {item.span}\n{'Easy. ' * item.is_easy}Events: {sides}"
    flag = "" if item.event.flag is None else f"{theme.FLAG_SYMBOL} "
    return f"{flag}{item.event.text}\n{item.annotator}, {item.event.status}, {item.video.name}"


def _totals(items: Sequence[QualityItem]) -> str:
    if kinds := [item.kind for item in items if isinstance(item, ValidationIssue)]:
        return f"{format_counts(kinds)}."
    if found := [item for item in items if isinstance(item, AdjudicationItem)]:
        return (
            f"{pluralize(len(found), 'open case')}, {sum(case.is_easy for case in found):,} easy."
        )
    return f"{pluralize(len(items), 'event')}."
