"""The options that set what a model is asked, which `analyze` and `try-prompt` share."""

from typing import Annotated, Any

from typer import BadParameter, Option

from dvcapp.cli import panels
from dvcapp.cli.options import check_choice
from dvcapp.core.annotation.instruction import (
    MAX_FRAMES_PER_EVENT,
    PROMPT_PRESETS,
    parse_language,
    parse_prompt,
)

SPEECH_OFF = "off"  # the value of --speech that gives the model no transcript

PromptOption = Annotated[
    str | None,
    Option(
        "--prompt",
        metavar="TEXT",
        help='The instruction that the model gets after each event\'s frames, or "" for its own.',
        rich_help_panel=panels.PROMPT,
    ),
]
PresetOption = Annotated[
    str | None,
    Option(
        "--prompt-preset",
        metavar="NAME",
        help=f"Use a ready-made prompt: {', '.join(PROMPT_PRESETS)}.",
        rich_help_panel=panels.PROMPT,
    ),
]
LanguageOption = Annotated[
    str | None,
    Option(
        "--language",
        help='Ask for captions in this language, such as "German".',
        rich_help_panel=panels.PROMPT,
    ),
]
FramesOption = Annotated[
    int | None,
    Option(
        "--frames",
        min=0,
        max=MAX_FRAMES_PER_EVENT,
        help="Show the model this many frames of each event, or with 0 its usual number.",
        rich_help_panel=panels.PROMPT,
    ),
]


def instruction_changes(
    prompt: str | None, preset: str | None, language: str | None, frames: int | None
) -> dict[str, Any]:
    """Return the new value of each of the project's settings whose option was given."""
    check_choice(PROMPT_PRESETS, preset, "--prompt-preset")
    changes: dict[str, Any] = {}
    if prompt is not None and preset is not None:
        raise BadParameter("give either it or --prompt-preset", param_hint="--prompt")
    if prompt is not None:
        changes["prompt"] = parse_prompt(prompt)
    if preset is not None:
        changes["prompt"] = PROMPT_PRESETS[preset].text
    if language is not None:
        changes["language"] = parse_language(language)
    if frames is not None:
        changes["frames_per_event"] = frames
    return changes
