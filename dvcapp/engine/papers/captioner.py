"""The captioner that drafts, traces and suggests captions with the papers' networks."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dvcapp.core.annotation.records import Draft
from dvcapp.core.dataset import VideoSource
from dvcapp.core.models.config import Modality
from dvcapp.core.models.vocabulary import Vocabulary, tokenise
from dvcapp.core.progress import ProgressReporter
from dvcapp.core.time import Span
from dvcapp.core.traces.attention import AttentionMap, TemporalAlpha
from dvcapp.core.traces.trials import InferenceOptions, Trial
from dvcapp.engine.batching import AdaptiveBatcher
from dvcapp.engine.captioners.base import EngineCaptionContext
from dvcapp.engine.captioners.drafts import (
    diverse_drafts,
    draft_from_beam,
    layer_vectors,
    teacher_forced_beam,
    with_trace_detail,
)
from dvcapp.engine.captioners.frame_changes import change_rows
from dvcapp.engine.extractors.model_features import ModelFeatures
from dvcapp.engine.extractors.provider import FeaturesByModality, video_source_of
from dvcapp.engine.nn.beam_search import Beam
from dvcapp.engine.nn.interventions import AttentionLayer, intervene
from dvcapp.engine.nn.pam import PamByLayer, stack_alphas
from dvcapp.engine.papers.base import CaptionNetwork
from dvcapp.engine.papers.collate import FeatureCrop, collate_crops, crop_features, row_spans
from dvcapp.engine.papers.generation import GenerationOutput, generate, pad_token_ids

_BATCH_SIZE = 32
_SUGGESTION_BEAMS = 5


class PaperCaptioner:
    """A `Captioner` for the papers' networks."""

    def __init__(
        self, network: CaptionNetwork, vocabulary: Vocabulary, model_features: ModelFeatures
    ) -> None:
        self.network = network.eval()
        self.vocabulary = vocabulary
        self.provenance: dict[str, object] = {"settings": asdict(network.config)}
        self._model_features = model_features
        self._attention_layers = _attention_layers(network)
        # A recurrent network reads the events one at a time, to build up its memory.
        batch_size = 1 if network.is_recurrent else _BATCH_SIZE
        self._batcher = AdaptiveBatcher("events", network.device, batch_size, batch_size)

    def caption(self, spans: Sequence[Span], context: EngineCaptionContext) -> Iterator[Draft]:
        """Return a draft for each span, in start order."""
        video = replace(video_source_of(context.media), spans=tuple(spans))
        features = self._model_features.load(video, context.reporter)
        return self._run_trial(
            video, features, Trial(tuple(spans)), context.reporter, full_attention=False
        )

    def trace(self, trial: Trial, context: EngineCaptionContext) -> Iterator[Draft]:
        """Return a draft for each of the trial's spans, with its attention at full resolution."""
        video = replace(video_source_of(context.media), spans=trial.all_spans)
        features = self._model_features.load(video, context.reporter)
        return self._run_trial(video, features, trial, context.reporter, full_attention=True)

    def suggest(
        self, span: Span, known_captions: Sequence[str], context: EngineCaptionContext
    ) -> Iterator[Draft]:
        """Return captions for one span that differ from the known ones.

        MART captions the span without memory, as if it were the video's first event.
        """
        video = replace(video_source_of(context.media), spans=(span,))
        features = self._model_features.load(video, context.reporter)
        events = [(span, crop_features(self.network.config, features, video, span))]

        def first_token_id(word: str) -> int:
            return self.vocabulary.encode(word)[0]

        def generate_drafts(token_penalties: Mapping[int, float]) -> list[Draft]:
            [[drafts]] = caption_videos(
                self.network, self.vocabulary, [events], _SUGGESTION_BEAMS, token_penalties
            )
            return drafts

        return diverse_drafts(known_captions, first_token_id, generate_drafts)

    def _run_trial(
        self,
        video: VideoSource,
        features: FeaturesByModality,
        trial: Trial,
        reporter: ProgressReporter,
        *,
        full_attention: bool,
    ) -> Iterator[Draft]:
        network = self.network
        spans = sorted(trial.spans)
        if network.is_recurrent and spans:
            # The video's earlier events are captioned too, to build up the memory.
            earlier = {span for span in trial.context if span < spans[-1]} - set(spans)
            spans = sorted([*spans, *earlier])
        num_beams = trial.options.beams or network.config.beams

        memory = None

        def draft_batch(batch_spans: Sequence[Span]) -> list[Draft]:
            nonlocal memory
            crops = [self._crop(features, video, span, trial.options) for span in batch_spans]
            with intervene(self._attention_layers, trial.options):
                batch = collate_crops(crops, network.device)
                generated = generate(network, batch, memory, num_beams=num_beams)
                drafts = self._traced_drafts(
                    batch_spans, features, generated, trial, full_attention=full_attention
                )
            memory = generated.memory
            return drafts

        for draft in self._batcher.run(draft_batch, spans, reporter):
            if draft.span in trial.spans:
                yield draft

    def _crop(
        self,
        features: FeaturesByModality,
        video: VideoSource,
        span: Span,
        options: InferenceOptions,
    ) -> FeatureCrop:
        """Return a span's rows, muted, masked and shuffled as a trial asks."""
        config = self.network.config
        crop = crop_features(config, features, video, span)
        return {
            modality: change_rows(
                rows, row_spans(config, features[modality], span), modality, options
            )
            for modality, rows in crop.items()
        }

    @torch.no_grad()
    def _traced_drafts(
        self,
        spans: Sequence[Span],
        features: FeaturesByModality,
        generated: GenerationOutput,
        trial: Trial,
        *,
        full_attention: bool,
    ) -> list[Draft]:
        """Return a batch's drafts, with the attention and the runner-up tokens of each.

        The search keeps neither, so they come from one teacher-forced pass over the generated
        captions, or over the trial's caption if it has one.
        """
        network = self.network
        special_tokens = network.special_tokens
        if trial.text is None:
            captions = [beams[0].token_ids for beams in generated.beams]
        else:
            captions = [self._forced_token_ids(trial)] * len(spans)
        inputs = [(special_tokens.start, *caption[:-1]) for caption in captions]
        input_ids, input_mask = pad_token_ids(inputs, special_tokens.pad, network.device)
        hidden, token_pam, _ = network.decode_step(generated.initial_state, input_ids, input_mask)
        alphas = stack_alphas(token_pam.values(), hidden)
        attention = {
            name: pam.attention_weights().cpu().numpy()
            for name, pam in token_pam.items()
            if pam.attention_weights is not None
        }

        drafts = []
        for index, (span, token_ids) in enumerate(zip(spans, captions, strict=True)):
            length = len(token_ids)
            log_probabilities = network.logits(hidden[index, :length]).float().log_softmax(dim=-1)
            if trial.text is None:
                beam = generated.beams[index][0]
                draft = _generated_draft(self.vocabulary, span, beam, generated.layer_names)
            else:
                beam = teacher_forced_beam(token_ids, log_probabilities, alphas[index, :length])
                draft = self._forced_draft(trial, span, beam, list(token_pam))
            row_spans_us = {
                modality: row_spans(network.config, sequence, span)
                for modality, sequence in features.items()
            }
            draft = with_trace_detail(
                draft,
                token_ids,
                log_probabilities,
                self._token_text,
                self._attention_maps(attention, index, row_spans_us),
                self._temporal_alpha(generated.initial_state.video_pam, index, row_spans_us),
                full_attention=full_attention,
                vectors=layer_vectors(token_pam, index) if trial.vectors else (),
            )
            drafts.append(draft)
        return drafts

    def _forced_token_ids(self, trial: Trial) -> tuple[int, ...]:
        """Return the ids of the trial's caption, from its tokens if it has them."""
        if trial.tokens:
            return tuple(self.vocabulary.pieces_to_ids(trial.tokens))
        return (*self.vocabulary.encode(trial.text or ""), self.network.special_tokens.stop)

    def _forced_draft(self, trial: Trial, span: Span, beam: Beam, layer_names: list[str]) -> Draft:
        """Return the draft of the trial's caption. Unknown words keep their text and are marked."""
        if trial.tokens:
            return draft_from_beam(span, beam, trial.tokens, layer_names, cut_off=False)
        words = tokenise(trial.text or "")
        pieces = self.vocabulary.ids_to_pieces(beam.token_ids, words)
        draft = draft_from_beam(span, beam, pieces, layer_names, cut_off=False)
        unknown_id = self.network.special_tokens.unknown
        unknown = tuple(index for index in range(len(words)) if beam.token_ids[index] == unknown_id)
        if not unknown:
            return draft
        return replace(draft, trace=replace(draft.trace, unknown=unknown))

    def _token_text(self, token_id: int) -> str:
        # A dummy token goes first, because the first piece of a sentence is capitalised.
        return self.vocabulary.ids_to_pieces([0, token_id])[-1].strip()

    def _attention_maps(
        self,
        attention: Mapping[str, NDArray[np.float32]],
        batch_index: int,
        row_spans_us: Mapping[Modality, NDArray[np.int64]],
    ) -> list[AttentionMap]:
        """Return one span's attention to the video, without padding, memory or special slots."""
        first = self.network.video_key_offset
        maps = []
        for layer_name, weights in attention.items():
            modality = _modality_of(layer_name)
            spans_us = row_spans_us[modality]
            to_video = weights[batch_index, :, :, first : first + len(spans_us)]
            by_token = to_video.swapaxes(0, 1)  # [tokens, heads, rows]
            maps.append(AttentionMap(layer_name, modality, spans_us, by_token))
        return maps

    def _temporal_alpha(
        self,
        video_pam: PamByLayer,
        batch_index: int,
        row_spans_us: Mapping[Modality, NDArray[np.int64]],
    ) -> list[TemporalAlpha]:
        """Return α at each of one span's video rows, without padding or special slots."""
        first = self.network.video_query_offset
        series = []
        for layer_name, pam in video_pam.items():
            spans_us = row_spans_us[_modality_of(layer_name)]
            alpha = pam.alpha[batch_index, first : first + len(spans_us)]
            series.append(TemporalAlpha(layer_name, spans_us, alpha.cpu().numpy()))
        return series


def caption_videos(
    network: CaptionNetwork,
    vocabulary: Vocabulary,
    videos: Sequence[Sequence[tuple[Span, FeatureCrop]]],
    num_beams: int,
    token_penalties: Mapping[int, float] | None = None,
) -> list[list[list[Draft]]]:
    """Caption the events of a few videos together, without tracing their attention.

    Each video is a sequence of events. The result is indexed by video, event and beam, with the
    best beam first.
    """
    drafts: list[list[list[Draft]]] = [[] for _ in videos]
    memory: Tensor | None = None
    event_counts = [len(events) for events in videos]
    for batch in _plan_batches(event_counts, is_recurrent=network.is_recurrent):
        events = [videos[video_index][event_index] for video_index, event_index in batch]
        features = collate_crops([crop for _, crop in events], network.device)
        if memory is not None:
            memory = memory[: len(batch)]  # the videos that have run out of events come last
        generated = generate(
            network, features, memory, num_beams=num_beams, token_penalties=token_penalties
        )
        memory = generated.memory
        for (video_index, _), (span, _), beams in zip(batch, events, generated.beams, strict=True):
            drafts[video_index].append(
                [_generated_draft(vocabulary, span, beam, generated.layer_names) for beam in beams]
            )
    return drafts


def _plan_batches(
    event_counts: Sequence[int], *, is_recurrent: bool
) -> list[list[tuple[int, int]]]:
    """Return batches of (video index, event index), with the videos that have most events first.

    A recurrent network gets every video's first event, then every second event, and so on, so
    that it can carry each video's memory from one batch to the next.
    """
    video_order = sorted(range(len(event_counts)), key=lambda video: -event_counts[video])
    if is_recurrent:
        return [
            [(video, event) for video in video_order if event < event_counts[video]]
            for event in range(max(event_counts, default=0))
        ]
    events = [(video, event) for video in video_order for event in range(event_counts[video])]
    return [events[first : first + _BATCH_SIZE] for first in range(0, len(events), _BATCH_SIZE)]


def _generated_draft(
    vocabulary: Vocabulary, span: Span, beam: Beam, layer_names: Sequence[str]
) -> Draft:
    pieces = vocabulary.ids_to_pieces(beam.token_ids)
    cut_off = beam.token_ids[-1] != vocabulary.special_tokens.stop
    return draft_from_beam(span, beam, pieces, layer_names, cut_off=cut_off)


def _modality_of(layer_name: str) -> Modality:
    return "audio" if layer_name.endswith("audio") else "visual"


def _attention_layers(network: CaptionNetwork) -> dict[str, AttentionLayer]:
    """Pair each post-attention module with its cross-attention, which the same module holds."""
    parents = {child: parent for parent in network.modules() for child in parent.children()}
    modules = network.post_attention_modules()
    module_counts = Counter(parents.get(module) for module in modules.values())
    layers = {}
    for name, post_attention in modules.items():
        parent = parents.get(post_attention)
        if module_counts[parent] > 1:  # in a plug-in, whose attention could belong to either
            parent = None
        attention = getattr(parent, "cross", None) or getattr(parent, "attention", None)
        num_heads = getattr(attention, "num_heads", network.config.heads)
        # The second name is that of torch's own `nn.MultiheadAttention`.
        projection = getattr(attention, "out", None) or getattr(attention, "out_proj", None)
        layers[name] = AttentionLayer(post_attention, projection, num_heads)
    return layers
