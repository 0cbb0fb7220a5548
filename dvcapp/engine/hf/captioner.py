"""The captioner of `hf:` models, and of the checkpoints that are fine-tuned from them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from dvcapp.core.annotation.instruction import instruction_text
from dvcapp.core.annotation.records import Draft
from dvcapp.core.models.hf_adapter import HfAdapterConfig
from dvcapp.core.progress import ProgressReporter
from dvcapp.core.time import Span
from dvcapp.core.traces.trials import Trial
from dvcapp.engine.batching import AdaptiveBatcher
from dvcapp.engine.captioners.base import EngineCaptionContext, Question
from dvcapp.engine.captioners.drafts import diverse_drafts
from dvcapp.engine.hf.adapter import HfAdapter
from dvcapp.engine.hf.decoder import own_attention_layers
from dvcapp.engine.hf.generation import GeneratedReply, ReplyGenerator
from dvcapp.engine.hf.model import HfModel
from dvcapp.engine.hf.prompts import EventInputs, PromptBatch, PromptBuilder
from dvcapp.engine.hf.recorder import DRAFT_WEIGHTS, FORCED_WEIGHTS, TRIAL_WEIGHTS, Recorder
from dvcapp.engine.hf.replies import ReplyFormat
from dvcapp.engine.nn.interventions import AttentionLayer, intervene

_CPU_FRAMES = 4  # for each event; encoding them is most of the cost of a draft
_GPU_FRAMES = 8
_SAMPLING: dict[str, Any] = {"do_sample": True, "temperature": 0.7, "top_k": 50, "top_p": 0.9}
_SAMPLE_COUNT = 6
_MAX_QUESTION_TOKENS = 1000  # of the answer; a list of events is longer than a caption


class HfCaptioner:
    """Drafts, suggests and traces with a model of `transformers`, and with any PAM blocks.

    `settings` gives the prompt and the frame count for a project that has none of its own.
    """

    def __init__(
        self, model: HfModel, settings: HfAdapterConfig, adapter: HfAdapter | None = None
    ) -> None:
        self.model = model
        self.settings = settings
        self.adapter = None if adapter is None else adapter.eval()
        self.prompts = PromptBuilder(model)
        self.reply_format = ReplyFormat(model, self.prompts)
        self.batcher = AdaptiveBatcher("events", model.device, cpu_batch_size=4, gpu_batch_size=16)
        usual_frames = _CPU_FRAMES if model.device.type == "cpu" else _GPU_FRAMES
        self.default_frames = settings.frames or usual_frames

    def caption(self, spans: Sequence[Span], context: EngineCaptionContext) -> Iterator[Draft]:
        return self._run_in_batches(Trial(tuple(spans)), context, DRAFT_WEIGHTS)

    def trace(self, trial: Trial, context: EngineCaptionContext) -> Iterator[Draft]:
        max_weights = TRIAL_WEIGHTS if trial.text is None else FORCED_WEIGHTS
        return self._run_in_batches(trial, context, max_weights)

    def suggest(
        self, span: Span, known_captions: Sequence[str], context: EngineCaptionContext
    ) -> Iterator[Draft]:
        """Yield sampled captions, likeliest first. The words of the known ones are held back."""
        batch = self.prompts.build([self.read_event(context, span)])
        generator = self.generator(batch, context.reporter)
        samples: list[Draft] = []

        def first_token_of(word: str) -> int:
            token_id: int = self.model.tokenizer.encode(f" {word}", add_special_tokens=False)[0]
            return token_id

        def search(token_penalties: dict[int, float]) -> list[Draft]:
            if not samples:  # one call of `generate` gives them all, and encodes the frames once
                torch.manual_seed(len(known_captions))
                samples.extend(self._sample(generator, token_penalties, context.reporter))
            return samples

        yield from diverse_drafts(known_captions, first_token_of, lambda each: search(dict(each)))

    def answer(self, questions: Sequence[Question], context: EngineCaptionContext) -> list[str]:
        """Return the answers of the model alone, since any blocks have learnt only captions."""
        answers = []
        for question in questions:
            event = self.prompts.read_event(
                context, question.span, question.frame_count, question.instruction
            )
            # A prompt's times count from the start of its span, and these must be the video's.
            batch = self.prompts.build([replace(event, span=Span(0, question.span.end_us))])
            generator = replace(self.generator(batch, context.reporter), adapter=None)
            [reply] = generator.search(max_tokens=_MAX_QUESTION_TOKENS)
            answers.append("" if reply.cut_off else self.reply_format.answer(reply.token_ids).text)
        return answers

    def read_event(self, context: EngineCaptionContext, span: Span) -> EventInputs:
        """Return a span's frames, with the project's instruction."""
        prompt_context = context.prompt_context
        instruction = instruction_text(prompt_context, context.speech(span), self.settings.prompt)
        frame_count = prompt_context.frames_per_event or self.default_frames
        return self.prompts.read_event(context, span, frame_count, instruction)

    def generator(self, batch: PromptBatch, reporter: ProgressReporter) -> ReplyGenerator:
        return ReplyGenerator(self.model, self.reply_format, batch, reporter, self.adapter)

    def _attention_layers(self) -> dict[str, AttentionLayer]:
        """Return the layers that a trace shows: the PAM blocks, or else the model's own."""
        if self.adapter is not None:
            return {name: block.attention_layer for _, name, block in self.adapter.named_blocks()}
        num_heads = getattr(self.model.text_config, "num_attention_heads", 0)
        return own_attention_layers(self.model.layers, num_heads)

    def _run_in_batches(
        self, trial: Trial, context: EngineCaptionContext, max_weights: int
    ) -> Iterator[Draft]:
        def draft_batch(spans: Sequence[Span]) -> list[Draft]:
            events = [self.read_event(context, span) for span in spans]
            events = [self.prompts.change_frames(event, trial.options) for event in events]
            generator = self.generator(self.prompts.build(events), context.reporter)
            with intervene(self._attention_layers(), trial.options):
                return self.draft(generator, trial, max_weights)

        has_warned = False
        spans = sorted(trial.spans)
        for draft in self.batcher.run(draft_batch, spans, context.reporter, first_batch_size=1):
            if not has_warned and (draft.trace.cut_off or not draft.text):
                has_warned = True
                context.warn(_unfinished_notice(context, draft))
            yield draft

    def draft(self, generator: ReplyGenerator, trial: Trial, max_weights: int) -> list[Draft]:
        """Return a draft for each event of the generator's batch."""
        recorder = Recorder(generator.batch, max_weights, keeps_vectors=trial.vectors)
        if trial.text is None and trial.options.beams <= 1:
            return self._drafts_of(generator.search(recorder), recorder)
        if trial.text is None:
            replies = generator.search(num_beams=trial.options.beams)
        else:
            token_ids = self.reply_format.encode(trial.text, trial.tokens)
            replies = [GeneratedReply(token_ids, cut_off=False)] * len(generator.batch.events)
        generator.force(recorder, [reply.token_ids for reply in replies])
        return self._drafts_of(replies, recorder)

    def _sample(
        self,
        generator: ReplyGenerator,
        token_penalties: dict[int, float],
        reporter: ProgressReporter,
    ) -> list[Draft]:
        """Return whole sampled captions of the generator's one event, likeliest first."""
        penalise = _penalty_processor(token_penalties)

        def sample_batch(rows: Sequence[int]) -> list[Draft]:
            recorder = Recorder(generator.batch, DRAFT_WEIGHTS)
            replies = generator.search(
                recorder, num_return_sequences=len(rows), logits_processor=[penalise], **_SAMPLING
            )
            return self._drafts_of(replies, recorder)

        batcher = AdaptiveBatcher("suggestions", self.model.device, _SAMPLE_COUNT, _SAMPLE_COUNT)
        drafts = batcher.run(sample_batch, range(_SAMPLE_COUNT), reporter)
        whole_drafts = [draft for draft in drafts if draft.text and not draft.trace.cut_off]
        return sorted(whole_drafts, key=lambda draft: draft.score or 0, reverse=True)

    def _drafts_of(self, replies: Sequence[GeneratedReply], recorder: Recorder) -> list[Draft]:
        return [
            recorder.draft(row, reply.token_ids, self.reply_format, cut_off=reply.cut_off)
            for row, reply in enumerate(replies)
        ]


def _penalty_processor(token_penalties: dict[int, float]) -> Callable[[Tensor, Tensor], Tensor]:
    """Return a logits processor that subtracts each token's penalty from its score."""

    def penalise(_input_ids: Tensor, scores: Tensor) -> Tensor:
        penalties = torch.zeros(scores.shape[1])
        penalties[list(token_penalties)] = torch.tensor(list(token_penalties.values()))
        return scores - penalties.to(scores.device)

    return penalise


def _unfinished_notice(context: EngineCaptionContext, draft: Draft) -> str:
    place = f"{context.path.name}, {draft.span}"
    if draft.text:
        return (
            f"{place}: the model's reply was cut off at the length limit. The checks list every "
            "such draft. Ask for a shorter caption in the project's prompt."
        )
    if draft.trace.cut_off:
        return (
            f"{place}: the model reached the length limit before it began a caption, so the draft "
            'is empty. If it thinks at length, choose its "Instruct" version.'
        )
    return f"{place}: the model wrote no caption, so the draft is empty. Try another prompt."
