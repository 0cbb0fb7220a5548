"""What the commands of the Model menu do, and those that use the speech."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from dvcapp.core.annotation.intervals import without_rejected
from dvcapp.core.annotation.prompt_context import SPEECH_MODELS, parse_topic_and_glossary
from dvcapp.core.time import Span
from dvcapp.media import transcripts
from dvcapp.ui.actions.collection import ActionCollection
from dvcapp.ui.dialogs.model import ModelDialog, model_to_settings
from dvcapp.ui.services import Services
from dvcapp.ui.workbench import Workbench

if TYPE_CHECKING:
    from dvcapp.ui.dialogs.form import FormValues

_WHISPERS = "Tiny: quickest (151 MB)", "Base (290 MB)", "Small: most exact (967 MB)"
_HINTS_NOTE = (
    "These are kept in the project, and go with its packages. The built-in models and those "
    "learnt from them read them; the papers' models do not. Drafts that are there stay until you "
    "draft their video again."
)


class ModelHandlers:
    """Dialogs are imported when they are wanted, so that the window starts sooner."""

    def __init__(self, parts: Services, bench: Workbench, commands: ActionCollection) -> None:
        self._parts, self._bench, self._hint = parts, bench, commands.shortcut_hint
        self._say: Callable[[str], None] = parts.document.announced.emit
        drafter = parts.draft_scheduler
        self.table: dict[str, Callable[[], object]] = {
            "suggest": drafter.suggest,
            "coarser": lambda: drafter.set_detail(drafter.detail - 1),
            "finer": lambda: drafter.set_detail(drafter.detail + 1),
            "draft": drafter.draft,
            "draft_all": drafter.draft_all,
            "cancel": self._cancel,
            "learn": parts.finetuning.start,
            "lesson": self._show_lesson,
            "go_back": parts.finetuning.roll_back,
            "hints": self._set_hints,
            "choose_model": self._choose_model,
            "quote": self._quote,
            "find_speech": self._find_speech,
        }

    def _cancel(self) -> None:
        """Stop what the status bar shows."""
        (self._parts.jobs if self._parts.jobs.current else self._parts.finetuning.jobs).cancel()

    def _show_lesson(self) -> None:
        from dvcapp.ui.dialogs.form import PreviewDialog

        learner = self._parts.finetuning
        if (lesson := learner.report) is not None:
            button = (
                "Use it, and redraft what is untouched" if learner.candidate_checkpoint else None
            )
            shown = lesson.to_blocks(), learner.candidate_checkpoint
            if PreviewDialog(
                self._bench.window(), "What was learnt", button, lambda _: shown
            ).ask():
                learner.activate_candidate()

    def _set_hints(self) -> None:
        from dvcapp.ui.dialogs.form import PreviewDialog

        def preview(values: "FormValues") -> tuple[list[str], object]:
            return [_HINTS_NOTE], parse_topic_and_glossary(values["topic"], values["glossary"])

        document, terms = self._parts.document, self._parts.document.project_settings
        form = PreviewDialog(self._bench.window(), "Topic, glossary and speech", "Save", preview)
        form.add_text("topic", "Topic", terms.topic, "Such as: long jump")
        form.add_text(
            "glossary", "Glossary", ", ".join(terms.glossary), "Such as: athlete, sand pit"
        )
        sizes = dict(zip(SPEECH_MODELS, _WHISPERS, strict=True))
        form.add_choice("speech_model", "Whisper", sizes)
        form.fields["speech_model"].setCurrentText(sizes.get(terms.speech_model, ""))
        form.add_checkbox("use_speech", "Tell the captioner what is said", terms.use_speech)
        form.resize(640, 300)
        if form.ask() and document.project is not None:
            (topic, glossary), values = form.outcome, form.values
            speech = {key: values[key] for key in ("speech_model", "use_speech")}
            terms = replace(document.project.settings, topic=topic, glossary=glossary, **speech)
            document.project.settings = document.project_settings = terms
            self._parts.transcription.schedule()
            self._say(f"Saved. {self._hint('draft')} drafts this video with them")

    def _choose_model(self) -> None:
        parts = self._parts
        dialog = ModelDialog(self._bench.window(), parts.finetuning.default_model)
        if dialog.exec():
            parts.settings.set("model", model_to_settings(dialog.model))
            parts.finetuning.set_default_model(dialog.model)
            self._say(f"{self._hint('draft')} now drafts with {dialog.model.name}")
        dialog.deleteLater()

    def _quote(self) -> None:
        """Put in what is said at the playhead or, failing that, during the event."""
        event, heard = self._parts.document.selected, self._parts.transcription.transcript
        if event is None or heard is None:
            self._say("There is no speech lane: the video is silent, or the lane is switched off")
            return
        now_us, field = self._parts.player.time_us, self._bench.editor.caption
        inside = event.span.start_us < now_us < event.span.end_us
        said = heard.text_during(Span(now_us, now_us + 1)) * inside or heard.text_during(event.span)
        if not said:
            self._say("Nothing was heard during this event")
            return
        self._bench.focus_widget(field)
        cursor = field.textCursor()
        before = field.document().characterAt(cursor.selectionStart() - 1)
        field.insertPlainText(" " * (cursor.selectionStart() > 0 and before != " ") + f'"{said}"')

    def _find_speech(self) -> None:
        from dvcapp.ui.dialogs.speech import SpeechSearchDialog

        document, own = self._parts.document, self._parts.transcription.transcript
        heard = [(document.video, own)] if document.video and own else []
        for video in sorted(document.videos.values(), key=lambda video: video.name):
            if video.fingerprint and not (own and video == document.video):
                heard.append(
                    (
                        video,
                        transcripts.load_first_track(
                            video.fingerprint, document.project_settings.speech_model
                        ),
                    )
                )
        dialog = SpeechSearchDialog(
            self._bench.window(), [pair for pair in heard if pair[1].transcribed_us]
        )
        if dialog.exec() and (chosen := dialog.selected_match):
            video, said = chosen
            if self._parts.navigation.go_to_span(video.id, said.span):
                middle_us = (said.span.start_us + said.span.end_us) // 2
                under = [e for e in without_rejected(document.events) if e.span.contains(middle_us)]
                if under:
                    document.select(min(under, key=lambda e: e.span.length_us).id)
        dialog.deleteLater()
