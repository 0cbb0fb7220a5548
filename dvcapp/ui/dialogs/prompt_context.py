"""The dialog for what the captioner is told besides the frames: topic, glossary and speech."""

from typing import Any

from PySide6.QtWidgets import QWidget

from dvcapp.core.annotation.project_settings import ProjectSettings
from dvcapp.core.annotation.prompt_context import SPEECH_MODELS, parse_topic_and_glossary
from dvcapp.ui.dialogs.form import FormValues, PreviewDialog, PreviewResult

# In the order of `SPEECH_MODELS`.
_SPEECH_MODEL_LABELS = "Tiny: fastest (151 MB)", "Base (290 MB)", "Small: most accurate (967 MB)"
_EXPLANATION = (
    "These settings are saved in the project and included in its packages. The papers' models "
    "and some plug-ins do not use them. Existing drafts stay as they are until you draft their "
    "video again."
)


def ask_prompt_context(parent: QWidget, current: ProjectSettings) -> dict[str, Any] | None:
    """Return new values for the fields of `ProjectSettings` that make up the prompt context.

    Returns None if the user cancels.
    """
    dialog = PreviewDialog(parent, "Topic, glossary and speech", "Save", _preview)
    dialog.add_text("topic", "Topic", current.topic, placeholder="For example: long jump")
    dialog.add_text(
        "glossary",
        "Glossary",
        ", ".join(current.glossary),
        placeholder="For example: athlete, sand pit",
    )
    labels = dict(zip(SPEECH_MODELS, _SPEECH_MODEL_LABELS, strict=True))
    dialog.add_choice("speech_model", "Whisper model", labels)
    dialog.fields["speech_model"].setCurrentText(labels.get(current.speech_model, ""))
    dialog.add_checkbox("use_speech", "Give the transcript to the captioner", current.use_speech)
    dialog.resize(640, 300)
    if not dialog.ask():
        return None
    changes: dict[str, Any] = dialog.outcome
    return changes


def _preview(values: FormValues) -> PreviewResult:
    topic, glossary = parse_topic_and_glossary(values["topic"], values["glossary"])
    changes = {
        "topic": topic,
        "glossary": glossary,
        "speech_model": values["speech_model"],
        "use_speech": values["use_speech"],
    }
    return [_EXPLANATION], changes
