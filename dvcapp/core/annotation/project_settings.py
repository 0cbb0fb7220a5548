"""A project's own settings."""

from dataclasses import dataclass

from dvcapp.core.annotation.prompt_context import SPEECH_MODELS, PromptContext

CAPTION_STYLES = {
    "any": "Any style",
    "sentence": "A capital first and a full stop last",  # as in ActivityNet
    "plain": "Lower case, with no full stop",  # as in YouCook2
}


@dataclass(frozen=True)
class ProjectSettings:
    forbid_overlap: bool = False
    style: str = "any"
    annotator: str = ""  # whom the window works as, unless it is told otherwise
    blind: tuple[str, ...] = ()  # the ids of videos that were handed out without drafts
    topic: str = ""
    glossary: tuple[str, ...] = ()
    speech_model: str = SPEECH_MODELS[0]
    use_speech: bool = False  # whether the captioner is told what is said
    # The files of the models that it has taken up, in order; "" is the user's usual model.
    models: tuple[str, ...] = ()

    @property
    def prompt_context(self) -> PromptContext:
        return PromptContext(self.topic, self.glossary, self.speech_model * self.use_speech)
