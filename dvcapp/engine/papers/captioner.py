"""Drafting with BMT, VTransformer or MART."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace

import numpy as np
import torch
from numpy.typing import NDArray

from dvcapp.core.annotation.prompt_context import PromptContext
from dvcapp.core.annotation.records import Draft
from dvcapp.core.dataset import VideoSource
from dvcapp.core.models.vocabulary import Vocabulary, tokenise
from dvcapp.core.progress import ProgressReporter
from dvcapp.core.time import Span
from dvcapp.core.traces.attention import AttentionMap, TemporalAlpha
from dvcapp.core.traces.trials import MODALITIES, Trial
from dvcapp.engine.captioners.drafts import (
    diverse_drafts,
    draft_from_beam,
    teacher_forced_beam,
    with_trace_detail,
)
from dvcapp.engine.extractors.model_features import ModelFeatures
from dvcapp.engine.extractors.provider import FeaturesByModality, video_source_of
from dvcapp.engine.nn.pam import PamByLayer, stack_alphas
from dvcapp.engine.papers.base import CaptionNetwork
from dvcapp.engine.papers.collate import FeatureCrop, collate_crops, crop_features, row_spans
from dvcapp.engine.papers.generation import GenerationOutput, generate, pad_token_ids
from dvcapp.media.probe import MediaInfo

_BATCH = 32
_SUGGESTING_BEAMS = 5


def caption_videos(
    network: CaptionNetwork,
    vocabulary: Vocabulary,
    videos: Sequence[Sequence[tuple[Span, FeatureCrop]]],
    beams: int,
    costs: Mapping[int, float] | None = None,
) -> list[list[list[Draft]]]:
    """Return each event's drafts, best first, for a few videos at once.

    MART takes every video's first event, then every second one, and so on, carrying its memory.
    """
    order = sorted(range(len(videos)), key=lambda video: -len(videos[video]))
    places = [(video, n) for video in order for n in range(len(videos[video]))]
    if network.is_recurrent:
        turns = [[p for p in places if p[1] == n] for n in range(max(map(len, videos), default=0))]
    else:
        turns = [places[first : first + _BATCH] for first in range(0, len(places), _BATCH)]
    drafts: list[list[list[Draft]]] = [[] for _ in videos]
    memory, device, stop = None, next(network.parameters()).device, network.special_tokens.stop
    for turn in turns:
        sources = collate_crops([videos[video][n][1] for video, n in turn], device)
        memory = None if memory is None else memory[: len(turn)]
        decoded = generate(network, sources, memory, num_beams=beams, token_penalties=costs)
        memory, layers = decoded.memory, decoded.layer_names
        for (video, n), found in zip(turn, decoded.beams, strict=True):
            span = videos[video][n][0]
            drafts[video].append(
                [
                    draft_from_beam(
                        span,
                        b,
                        vocabulary.ids_to_pieces(b.token_ids),
                        layers,
                        cut_off=b.token_ids[-1] != stop,
                    )
                    for b in found
                ]
            )
    return drafts


class PaperCaptioner:
    """It has no prompt, and so takes no hints."""

    def __init__(
        self, network: CaptionNetwork, vocabulary: Vocabulary, supply: ModelFeatures
    ) -> None:
        self.network = network.eval()
        self.vocabulary = vocabulary
        self.provenance: dict[str, object] = {"settings": asdict(network.config)}
        self._supply = supply

    def caption(
        self, media: MediaInfo, spans: Sequence[Span], _: PromptContext, reporter: ProgressReporter
    ) -> Iterator[Draft]:
        footage = replace(video_source_of(media), spans=tuple(spans))
        streams = self._supply.load(footage, reporter)
        return self._passes(footage, streams, Trial(tuple(spans)), whole=False)

    def trace(
        self, media: MediaInfo, trial: Trial, _: PromptContext, reporter: ProgressReporter
    ) -> Iterator[Draft]:
        footage = replace(video_source_of(media), spans=trial.all_spans)
        streams = self._supply.load(footage, reporter)
        for modality in streams.keys() & {MODALITIES[sense] for sense in trial.options.mute}:
            streams[modality] = replace(streams[modality], rows=0 * streams[modality].rows)
        return self._passes(footage, streams, trial, whole=True)

    def suggest(
        self,
        media: MediaInfo,
        span: Span,
        known: Sequence[str],
        _: PromptContext,
        reporter: ProgressReporter,
    ) -> Iterator[Draft]:
        """MART sees the span as if it were the video's first."""
        network, words = self.network, self.vocabulary
        footage = replace(video_source_of(media), spans=(span,))
        event = (
            span,
            crop_features(network.config, self._supply.load(footage, reporter), footage, span),
        )
        return diverse_drafts(
            known,
            lambda word: words.encode(word)[0],
            lambda costs: caption_videos(network, words, [[event]], _SUGGESTING_BEAMS, costs)[0][0],
        )

    def _passes(
        self, footage: VideoSource, streams: FeaturesByModality, trial: Trial, *, whole: bool
    ) -> Iterator[Draft]:
        network, design = self.network, self.network.config
        spans, memory = sorted(trial.spans), None
        if network.is_recurrent and spans:
            spans = sorted([*spans, *(s for s in {*trial.context} - {*spans} if s < spans[-1])])
        size = 1 if network.is_recurrent else _BATCH
        for turn in (spans[first : first + size] for first in range(0, len(spans), size)):
            crops = [crop_features(design, streams, footage, span) for span in turn]
            with _switched_off(network, trial.options.off):
                sources = collate_crops(crops, next(network.parameters()).device)
                decoded = generate(
                    network, sources, memory, num_beams=trial.options.beams or design.beams
                )
                drafts = self._traced(turn, streams, decoded, trial, whole=whole)
            memory = decoded.memory
            yield from (draft for draft in drafts if draft.span in trial.spans)

    @torch.no_grad()
    def _traced(
        self,
        spans: list[Span],
        streams: FeaturesByModality,
        decoded: GenerationOutput,
        trial: Trial,
        *,
        whole: bool,
    ) -> list[Draft]:
        """Pass once more over whole sentences, for what the search does not keep."""
        network, words, specials = self.network, self.vocabulary, self.network.special_tokens
        given = tokenise(trial.text or "") if not trial.tokens else []
        forced = (
            words.pieces_to_ids(trial.tokens)
            if trial.tokens
            else [*words.encode(trial.text or ""), specials.stop]
        )
        sentences = [
            found[0].token_ids if trial.text is None else forced for found in decoded.beams
        ]
        inputs = [(specials.start, *ids[:-1]) for ids in sentences]
        device = next(network.parameters()).device
        hidden, layers, _ = network.decode_step(
            decoded.initial_state, *pad_token_ids(inputs, specials.pad, device)
        )
        weights = {
            name: pam.attention_weights().cpu().numpy()
            for name, pam in layers.items()
            if pam.attention_weights
        }
        drafts = []
        for n, (span, ids) in enumerate(zip(spans, sentences, strict=True)):
            scores = network.logits(hidden[n, : len(ids)]).float().log_softmax(dim=-1)
            beam = decoded.beams[n][0]
            if trial.text is not None:
                beam = teacher_forced_beam(
                    ids, scores, stack_alphas(layers.values(), hidden)[n, : len(ids)]
                )
            pieces = trial.tokens or words.ids_to_pieces(ids, given)
            cut_off = trial.text is None and ids[-1] != specials.stop
            draft = draft_from_beam(span, beam, pieces, list(layers), cut_off=cut_off)
            if unknown := tuple(k for k in range(len(given)) if ids[k] == specials.unknown):
                draft = replace(draft, trace=replace(draft.trace, unknown=unknown))
            times = {str(m): row_spans(network.config, s, span) for m, s in streams.items()}
            looks, moments = self._in_time(weights, decoded.initial_state.video_pam, n, times)
            drafts.append(
                with_trace_detail(
                    draft,
                    ids,
                    scores,
                    lambda k: words.ids_to_pieces([0, k])[-1].strip(),
                    looks,
                    moments,
                    full_attention=whole,
                )
            )
        return drafts

    def _in_time(
        self,
        weights: Mapping[str, NDArray[np.float32]],
        moments: PamByLayer,
        n: int,
        times: Mapping[str, NDArray[np.int64]],
    ) -> tuple[list[AttentionMap], list[TemporalAlpha]]:
        """Keep the video's own rows of a batch's item `n`: no padding, memory or special slot."""

        def rows(layer: str, first: int) -> tuple[str, slice]:
            source = "audio" if layer.endswith("audio") else "visual"
            return source, slice(first, first + len(times[source]))

        looks, found = [], []
        for layer, values in weights.items():
            source, keys = rows(layer, self.network.video_key_offset)
            looks.append(
                AttentionMap(layer, source, times[source], values[n, :, :, keys].swapaxes(0, 1))
            )
        for layer, pam in moments.items():
            source, queries = rows(layer, self.network.video_query_offset)
            found.append(TemporalAlpha(layer, times[source], pam.alpha[n, queries].cpu().numpy()))
        return looks, found


@contextmanager
def _switched_off(network: CaptionNetwork, layers: Sequence[str]) -> Iterator[None]:
    modulators = [network.post_attention_modules()[name] for name in layers]
    try:
        for modulator in modulators:
            modulator.is_bypassed = True
        yield
    finally:
        for modulator in modulators:
            modulator.is_bypassed = False
