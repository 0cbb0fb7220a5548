"""The settings that are stored in a project file."""

from dataclasses import dataclass

from dvcapp.core.annotation.prompt_context import SPEECH_MODELS, PromptContext
from dvcapp.core.annotation.records import DEFAULT_TRACK
from dvcapp.core.annotation.schema import DEFAULT_SCHEMA, Schema

CAPTION_STYLES = {
    "any": "Any style",
    "sentence": "A capital first and a full stop last",  # as in ActivityNet
    "plain": "Lower case, with no full stop",  # as in YouCook2
}


@dataclass(frozen=True)
class ProjectSettings:
    """A project's annotation rules, prompt context and models. Each field is stored by name."""

    forbid_overlap: bool = False
    style: str = "any"  # a key of `CAPTION_STYLES`
    annotator: str = ""  # the name that the window edits under by default
    blind: tuple[str, ...] = ()  # the ids of the videos that were assigned without drafts
    topic: str = ""
    glossary: tuple[str, ...] = ()
    speech_model: str = SPEECH_MODELS[0]
    use_speech: bool = False  # whether the captioner's prompt includes the transcript
    prompt: str = ""  # this and the next two are as in `PromptContext`
    language: str = ""
    frames_per_event: int = 0
    longer_events: bool = False  # whether drafts include longer events that overlap the others
    model_events: bool = False  # whether a captioner that can do so proposes the events too
    # The files of the models that were activated, oldest first. "" is the user's default model.
    models: tuple[str, ...] = ()
    schema: Schema = DEFAULT_SCHEMA

    @property
    def prompt_context(self) -> PromptContext:
        speech = self.speech_model if self.use_speech else ""
        return PromptContext(
            topic=self.topic,
            glossary=self.glossary,
            speech=speech,
            prompt=self.prompt or self.schema.track(DEFAULT_TRACK).prompt,
            language=self.language,
            frames_per_event=self.frames_per_event,
        )
