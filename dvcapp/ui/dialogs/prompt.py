"""The dialog for the project's prompt, which can first be tried on the selected event."""

import textwrap
from dataclasses import replace
from typing import Any

from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QPlainTextEdit,
    QPushButton,
    QSpinBox,
    QVBoxLayout,
    QWidget,
)

from dvcapp.captioners.prompts import prompt_notices
from dvcapp.core.annotation import instruction
from dvcapp.core.annotation.instruction import PROMPT_PRESETS
from dvcapp.core.annotation.records import Draft
from dvcapp.core.errors import UserError
from dvcapp.core.jobs import Failed, JobOutcome, Notice, Progress, Reply
from dvcapp.ui.dialogs.report import ReportBlock, ReportView
from dvcapp.ui.inference.job_queue import JobQueue, QueuedTask
from dvcapp.ui.project.document import Document
from dvcapp.ui.widgets import factory
from dvcapp.workflows.drafting.task import DraftTask
from dvcapp.workflows.models import ModelSelection

_OWN_PROMPT = "The model's own"
_CUSTOM_PROMPT = "Custom"
_LANGUAGES = "", "English", "Chinese", "French", "German", "Japanese", "Korean", "Spanish"
_MAX_SHOWN_PROMPT_CHARS = 100
_FOOTNOTE = "These settings are saved in the project. Existing drafts stay as they are."


class PromptDialog(QDialog):
    """Edits the prompt, the language and the frame count. Once accepted, it has `changes`."""

    def __init__(
        self, parent: QWidget, document: Document, jobs: JobQueue, model: ModelSelection
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Prompt, language and frames")
        self.changes: dict[str, Any] = {}  # new values for fields of `ProjectSettings`
        self._document = document
        self._jobs = jobs
        self._model = model
        self._event = document.selected
        self._task: DraftTask | None = None  # the try that is running
        self._tries: list[ReportBlock] = []  # newest first

        settings = document.project_settings
        self.preset = QComboBox()
        self.preset.addItem(_OWN_PROMPT, "")
        for preset in PROMPT_PRESETS.values():
            self.preset.addItem(preset.title, preset.text)
        self.preset.addItem(_CUSTOM_PROMPT)
        self.prompt = QPlainTextEdit(settings.prompt, tabChangesFocus=True)
        self.prompt.setPlaceholderText("Leave this empty for the model's own prompt")
        self.language = QComboBox(editable=True)
        self.language.addItems(_LANGUAGES)
        self.language.setCurrentText(settings.language)
        self.frames = QSpinBox(maximum=instruction.MAX_FRAMES_PER_EVENT)
        self.frames.setSpecialValueText(_OWN_PROMPT)
        self.frames.setValue(settings.frames_per_event)
        self.model_events = QCheckBox("Let the model propose the &events too")
        self.model_events.setChecked(settings.model_events)
        self.message = factory.plain_label(wrap=True)
        self.try_button = QPushButton("&Try on the selected event", autoDefault=False)
        self.status = factory.ElidedLabel(role="muted")
        self.report = ReportView("The captions that were tried")
        standard = QDialogButtonBox.StandardButton
        self._buttons = QDialogButtonBox(standard.Save | standard.Cancel)
        self._lay_out()
        self._refresh()
        self._show_tries()

        self.preset.activated.connect(self._use_preset)
        self.prompt.textChanged.connect(self._refresh)
        self.language.currentTextChanged.connect(self._refresh)
        self.frames.valueChanged.connect(self._refresh)
        self.model_events.toggled.connect(self._refresh)
        self.try_button.clicked.connect(self._try)
        self._buttons.accepted.connect(self.accept)
        self._buttons.rejected.connect(self.reject)
        self.finished.connect(self._withdraw_try)
        jobs.replied.connect(self._on_reply)

    def _lay_out(self) -> None:
        form = QFormLayout()
        form.addRow("P&reset", self.preset)
        form.addRow("&Prompt", self.prompt)
        form.addRow("&Language", self.language)
        form.addRow("&Frames per event", self.frames)
        form.addRow("", self.model_events)
        self.prompt.setFixedHeight(6 * self.fontMetrics().lineSpacing())
        try_row = factory.hbox(self.try_button, 8)
        try_row.addWidget(self.status, stretch=1)
        layout = QVBoxLayout(self)
        layout.addLayout(form)
        layout.addWidget(self.message)
        layout.addLayout(try_row)
        layout.addWidget(self.report, stretch=1)
        footnote = factory.plain_label(_FOOTNOTE, role="muted")
        layout.addLayout(factory.hbox(footnote, factory.STRETCH, self._buttons))
        self.resize(760, 560)

    def _use_preset(self) -> None:
        text = self.preset.currentData()
        if text is None:
            self.prompt.setFocus()
        else:  # unlike `setPlainText`, this can be undone
            self.prompt.selectAll()
            self.prompt.insertPlainText(text)

    def _refresh(self) -> None:
        """Check the fields, and say in what ways the model would fall short of them."""
        try:
            self.changes = {
                "prompt": instruction.parse_prompt(self.prompt.toPlainText()),
                "language": instruction.parse_language(self.language.currentText()),
                "frames_per_event": self.frames.value(),
                "model_events": self.model_events.isChecked(),
            }
        except UserError as error:
            self.changes = {}
            notices = [str(error)]
        else:
            settings = replace(self._document.project_settings, **self.changes)
            notices = prompt_notices(self._model.backend, settings.prompt_context)
            if settings.model_events and not self._model.backend.supports_proposals:
                notices.append("This model cannot propose events, so they come from change points.")
        self.message.setText("\n".join(f"⚠ {notice}" for notice in notices))
        self.message.setVisible(bool(notices))
        index = self.preset.findData(self.prompt.toPlainText().strip())
        self.preset.setCurrentIndex(index if index >= 0 else self.preset.count() - 1)
        self._buttons.button(QDialogButtonBox.StandardButton.Save).setEnabled(bool(self.changes))
        can_try = self._event is not None and not self._document.is_blind
        self.try_button.setEnabled(bool(self.changes) and can_try)
        if self._task is None:
            self.status.setText(self._idle_text())

    def _idle_text(self) -> str:
        if self._event is None:
            return "No event is selected."
        if self._document.is_blind:
            return "This video is to be captioned without drafts, so try the prompt on another."
        server = self._model.server
        where = "" if server is None else f" on {server.host}"
        return f"{self._event.span}, with {self._model.info.name}{where}. A try saves nothing."

    def _try(self) -> None:
        video = self._document.video
        if video is None or self._event is None:
            return
        settings = replace(self._document.project_settings, **self.changes)
        try:
            task = DraftTask.for_preview(settings, video, self._model, self._event.span)
        except UserError as error:
            self._add_try(f"⚠ {error}")
            return
        if self._task is not None and self._task.job == task.job:
            return
        self._withdraw_try()
        self._task = task
        self.status.setText("Waiting for the model…")
        self._jobs.add_first(task)

    def _withdraw_try(self) -> None:
        task, self._task = self._task, None
        if task is not None:
            self._jobs.withdraw(task)

    def _on_reply(self, task: QueuedTask, reply: Reply) -> None:
        if self._task is None or task is not self._task:
            return
        match reply:
            case Progress(stage, done, total):
                self.status.setText(f"{stage}: {done} of {total}" if total > 1 else f"{stage}…")
            case Notice(text) if text not in self.message.text():
                self._add_try(f"⚠ {text}")
            case Draft():
                context = self._task.job.prompt_context
                asked = " ".join(filter(None, [context.prompt, context.language])) or _OWN_PROMPT
                caption = f"{reply.text} [cut off]" if reply.trace.cut_off else reply.text
                frames = str(len(reply.trace.key_frames_us) or "–")
                self._add_try([["Try", caption], ["Prompt", _shorten(asked)], ["Frames", frames]])
            case Failed(error):
                self._add_try(f"⚠ {error}")
        if isinstance(reply, JobOutcome):
            self._task = None
            self.status.setText(self._idle_text())

    def _add_try(self, block: ReportBlock) -> None:
        self._tries.insert(0, block)
        self._show_tries()

    def _show_tries(self) -> None:
        """Show the tries above the event's caption, and the prompt that its draft came from."""
        blocks = list(self._tries)
        if self._event is not None:
            rows = [["Now", self._event.text]]
            for run in self._document.runs:
                if self._event.draft in run.drafts and "prompt" in run.provenance:
                    rows.append(["Prompt", _shorten(str(run.provenance["prompt"]))])
            blocks.append(rows)
        self.report.show_blocks(blocks, header_row=False)


def _shorten(prompt: str) -> str:
    return textwrap.shorten(prompt, _MAX_SHOWN_PROMPT_CHARS, placeholder="…")
