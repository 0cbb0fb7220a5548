"""The ready-made schemas that a project can start from."""

from dvcapp.core.annotation.fields import Choice, Field, FieldType
from dvcapp.core.annotation.records import DEFAULT_TRACK
from dvcapp.core.annotation.schema import DEFAULT_SCHEMA, Schema, Track


def _numbered(*names: str, first_key: int = 1) -> tuple[Choice, ...]:
    """Return choices that the number keys pick, in order."""
    return tuple(Choice(name, key=str(key)) for key, name in enumerate(names, start=first_key))


_VIDEO_GENERATION = Schema(
    tracks=(
        Track(
            DEFAULT_TRACK,
            title="shots",
            forbid_overlap=True,
            fields=(
                Field(
                    "camera",
                    FieldType.CHOICE,
                    _numbered("static", "pan", "tilt", "zoom", "tracking", "handheld"),
                    required=True,
                    prompt="How does the camera move?",
                ),
                Field(
                    "shot size",
                    FieldType.CHOICE,
                    _numbered("close-up", "medium", "wide", first_key=7),
                    prompt="How close is the camera to its subject?",
                ),
                Field(
                    "defects",
                    FieldType.CHOICES,
                    (Choice("blur"), Choice("watermark"), Choice("text on screen")),
                    prompt="Which of these does the picture have?",
                ),
                Field("style", prompt="Describe the lighting, the colours and the visual style."),
            ),
        ),
        Track("summary", whole_video=True, prompt="Describe the whole video in a few sentences."),
    ),
    guidelines="""\
# Video generation

- Give each shot one event, from cut to cut.
- Write the caption as a prompt for this shot: the subject, its action and the setting.
- Put the camera's movement in **camera**, and the look in **style**.
- Describe the whole video once, on the **summary** track.
""",
)

_ROBOT_SUBTASKS = Schema(
    tracks=(
        Track(
            DEFAULT_TRACK,
            title="subtasks",
            forbid_overlap=True,
            fields=(
                Field(
                    "action",
                    FieldType.CHOICE,
                    _numbered("reach", "grasp", "move", "place", "open", "close", "other"),
                    required=True,
                    prompt="What does the robot do?",
                ),
                Field("success", FieldType.YES_NO, key="8", prompt="Does the robot succeed?"),
            ),
        ),
        Track(
            "episode",
            whole_video=True,
            prompt="In one sentence, what task does the robot carry out?",
            fields=(
                Field(
                    "outcome",
                    FieldType.CHOICE,
                    _numbered("success", "partial", "failure"),
                    required=True,
                    prompt="Does the robot complete its task?",
                ),
            ),
        ),
    ),
    guidelines="""\
# Robot subtasks

- Start a subtask when the robot begins to move towards its goal, and end it when the goal is met.
- Write each caption as an instruction, such as "Pick up the red cup".
- A second attempt is a subtask of its own. Set **success** to no on the first.
- Summarise the whole task on the **episode** track, and give its **outcome**.
""",
)

_QUESTIONS_AND_ANSWERS = Schema(
    tracks=(
        Track(DEFAULT_TRACK),
        Track(
            "questions",
            captioned=False,
            fields=(
                Field("question", required=True, prompt="Ask one question about what happens."),
                Field("answer", required=True, prompt="Answer the question briefly."),
                Field(
                    "kind",
                    FieldType.CHOICE,
                    _numbered("what", "who", "where", "when", "why", "how", "how many"),
                ),
            ),
        ),
    ),
    guidelines="""\
# Questions and answers

- Mark the shortest span that shows the answer.
- Ask only what cannot be answered without watching.
- Keep the answer short, and do not repeat the question in it.
""",
)

_TWO_LANGUAGES = Schema(
    tracks=(
        Track(
            DEFAULT_TRACK,
            fields=(
                Field(
                    "translation",
                    required=True,
                    prompt="Describe what happens in one sentence, in Spanish.",
                    language="es",
                ),
            ),
        ),
    ),
    language="en",
    guidelines="""\
# Two languages

- Write the caption in English, and its **translation** in Spanish.
- Both say the same, each as a native speaker would say it.
""",
)

TEMPLATES = {
    "dense-captions": DEFAULT_SCHEMA,
    "video-generation": _VIDEO_GENERATION,
    "robot-subtasks": _ROBOT_SUBTASKS,
    "questions-and-answers": _QUESTIONS_AND_ANSWERS,
    "two-languages": _TWO_LANGUAGES,
}
