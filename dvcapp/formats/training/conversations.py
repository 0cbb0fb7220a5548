"""Questions and answers about videos, from which the conversation formats are written."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from dvcapp.core.annotation.fields import Field, FieldType, format_value
from dvcapp.core.annotation.records import (
    DEFAULT_TRACK,
    Caption,
    CaptionedVideo,
    normalize_whitespace,
)
from dvcapp.core.time import Span
from dvcapp.formats.base import FIELD_TASK_PREFIX, DeferredFile, WriteContext
from dvcapp.formats.training.examples import NamedVideo, named_videos_by_split

CAPTION_PROMPT = "Describe what happens in this video."
_EVENTS_PROMPT = "List the {} in this video, each with its start and end in seconds."
_GROUNDING_PROMPT = 'When does this happen in the video: "{}" Give the start and end in seconds.'
# On a track with these two fields, an annotator has written both sides of the conversation.
_QUESTION_FIELD = "question"
_ANSWER_FIELD = "answer"
# Trainers replace these with media wherever they stand, and tokenizers read <|x|> as a control
# token. Neither has a way to escape them.
_SPECIAL_TOKEN = re.compile(
    r"<(video|image|audio|bbox|ref-object|cot-process|start-image|\|\w+\|)>"
)
_LEADING_PLACEHOLDER = re.compile(r"\A\s*<(video|image)>\s*")


class Conversation(NamedTuple):
    """One question about a video, and its answer."""

    id: str
    video_path: str  # relative to the export's folder
    question: str  # without a placeholder for the video
    answer: str


class ConversationBuilder:
    """Makes the conversations of one export, and collects the video files that they refer to."""

    def __init__(self, context: WriteContext) -> None:
        self.files: dict[str, DeferredFile] = {}
        self._context = context
        self._schema = context.settings.schema
        self._paths: dict[str, str | None] = {}  # by a file's path or, without clips, by a stem
        self._escaped_count = 0

    def conversations_by_split(
        self, videos: Sequence[CaptionedVideo]
    ) -> dict[str, list[Conversation]]:
        """Return the conversations of every task. Raises `UserError` if a task gives none."""
        counts = dict.fromkeys(self._context.options.tasks or ("caption",), 0)
        by_split = defaultdict(list)
        for split, members in named_videos_by_split(videos, self._context).items():
            for named, task in product(members, counts):
                for conversation in self._for_task(task, named):
                    by_split[split].append(conversation)
                    counts[task] += 1
        for task, count in counts.items():
            if count == 0:
                cause = f'no event gives a conversation for the task "{task}"'
                raise self._context.error(cause, _task_remedy(videos))
        self._context.report_rows(sum(counts.values()), "conversation")
        self.warn_of_changes()
        return by_split

    def caption(self, named: NamedVideo, key: str, caption: Caption) -> Conversation | None:
        """Return the conversation that asks for an event's caption, or None if it has no frame."""
        prompt = (
            _LEADING_PLACEHOLDER.sub("", self._context.options.prompt)
            or self._schema.track(caption.track).prompt
            or self._context.settings.prompt
            or CAPTION_PROMPT
        )
        return self._about_event(named, key, caption, key, prompt.strip(), caption.text)

    def as_text(self, text: str) -> str:
        """Put spaces into anything that a trainer would take for a placeholder."""
        escaped, count = _SPECIAL_TOKEN.subn(r"< \1 >", text)
        if count:
            self._escaped_count += 1
        return escaped

    def warn_of_changes(self) -> None:
        if self._escaped_count:
            self._context.warn(
                "Texts in which a tag such as <video> is written < video >, so that a trainer "
                f"takes it for text: {self._escaped_count:,}."
            )

    def _for_task(self, task: str, named: NamedVideo) -> Iterator[Conversation]:
        found: Iterable[Conversation | None]
        if task == "caption":
            captions = named.keyed_captions()
            found = (self.caption(named, key, each) for key, each in captions if each.text)
        elif task == "events":
            found = self._timed_events(named)
        elif task == "grounding":
            found = self._grounding(named)
        elif task == "fields":
            found = self._fields(named, lambda name: name not in self._named_fields())
        else:
            found = self._fields(named, lambda name: FIELD_TASK_PREFIX + name == task)
        return filter(None, found)

    def _named_fields(self) -> set[str]:
        """Return the fields that have a task of their own, and so must not be asked for twice."""
        tasks = self._context.options.tasks
        prefix = FIELD_TASK_PREFIX
        return {task.removeprefix(prefix) for task in tasks if task.startswith(prefix)}

    def _timed_events(self, named: NamedVideo) -> Iterator[Conversation | None]:
        """Yield one list for each track and annotator, since each is a complete account."""
        lines_by_author = defaultdict(list)
        for caption in self._timed_captions(named):
            line = f"{_format_span(caption.span)}: {caption.text}"
            lines_by_author[caption.track, caption.annotator].append(line)
        for index, ((track, _), lines) in enumerate(lines_by_author.items()):
            noun = "events" if track == DEFAULT_TRACK else f'events of the kind "{track}"'
            question = _EVENTS_PROMPT.format(noun)
            yield self._about_video(named, f"events_{index:03}", question, "\n".join(lines))

    def _grounding(self, named: NamedVideo) -> Iterator[Conversation | None]:
        """Yield one question for each sentence. The answer has every time at which it happens."""
        spans_by_sentence: dict[tuple[str, str | None], dict[Span, None]] = defaultdict(dict)
        for caption in self._timed_captions(named):
            spans_by_sentence[caption.text, caption.annotator][caption.span] = None
        for index, ((sentence, _), spans) in enumerate(spans_by_sentence.items()):
            answer = "\n".join(map(_format_span, spans))
            question = _GROUNDING_PROMPT.format(sentence)
            yield self._about_video(named, f"grounding_{index:03}", question, answer)

    def _timed_captions(self, named: NamedVideo) -> list[Caption]:
        """Return the captions whose times say something, in order."""
        return [
            caption
            for caption in named.video.sorted_captions
            if caption.text
            and not self._schema.track(caption.track).whole_video
            and caption.span.start_us < named.video.extent_us
        ]

    def _fields(
        self, named: NamedVideo, is_wanted: Callable[[str], bool]
    ) -> Iterator[Conversation | None]:
        for key, caption in named.keyed_captions():
            values = caption.fields
            has_own_question = _QUESTION_FIELD in values and _ANSWER_FIELD in values
            for index, name in enumerate(sorted(values)):
                if not is_wanted(name):
                    continue
                if has_own_question and name == _ANSWER_FIELD:
                    question = normalize_whitespace(format_value(values[_QUESTION_FIELD]))
                else:
                    question = _field_question(
                        self._schema.track(caption.track).field(name) or Field(name)
                    )
                answer = format_value(values[name]).strip()
                row_id = f"{key}_field_{index}"
                yield self._about_event(named, key, caption, row_id, question, answer)

    def _about_event(
        self, named: NamedVideo, key: str, caption: Caption, row_id: str, question: str, answer: str
    ) -> Conversation | None:
        if self._context.include_clips:
            path = self._add_file(
                key, "clips", lambda: self._context.clip(named.video, caption.span)
            )
        else:
            path = self._whole_video_path(named)
            question = f"Watch the part from {_format_span(caption.span)}. {question}"
        if path is None:
            return None
        return Conversation(row_id, path, self.as_text(question), self.as_text(answer))

    def _about_video(
        self, named: NamedVideo, label: str, question: str, answer: str
    ) -> Conversation | None:
        path = self._whole_video_path(named)
        if path is None:
            return None
        row_id = f"{named.stem}_{label}"
        return Conversation(row_id, path, self.as_text(question), self.as_text(answer))

    def _whole_video_path(self, named: NamedVideo) -> str | None:
        if self._context.include_clips:
            return self._add_file(named.stem, "videos", lambda: self._context.whole(named.video))
        if named.stem not in self._paths:
            self._paths[named.stem] = self._context.path_to(named.video)
        return self._paths[named.stem]

    def _add_file(
        self, stem: str, folder: str, make: Callable[[], DeferredFile | None]
    ) -> str | None:
        """Add a video file once, and return its path, or None if it holds no frame."""
        path = f"{folder}/{stem}.mp4"
        if path not in self._paths:
            content = make()
            self._paths[path] = None if content is None else path
            if content is not None:
                self.files[path] = content
        return self._paths[path]


def _task_remedy(videos: Sequence[CaptionedVideo]) -> str:
    names = {name for video in videos for caption in video.captions for name in caption.fields}
    if not names:
        return "Choose another task. These events have no fields."
    return f"Choose another task. These events have the fields: {', '.join(sorted(names))}."


def _field_question(field: Field) -> str:
    question = field.prompt.strip() or f'What is the "{field.name}" of this video?'
    choices = ", ".join(field.choice_names)
    if field.type is FieldType.CHOICE and choices:
        return f"{question} Answer with one of: {choices}."
    if field.type is FieldType.CHOICES and choices:
        return f"{question} Answer with all that apply of: {choices}."
    if field.type is FieldType.YES_NO:
        return f"{question} Answer yes or no."
    return question


def _format_span(span: Span) -> str:
    start, end = span.seconds
    return f"{start} to {end} seconds"
