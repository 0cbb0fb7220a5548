"""Drafting with BMT, VTransformer or MART."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace

import numpy as np
import torch
from numpy.typing import NDArray

from dvcapp.core.annotation.prompt_context import Hints
from dvcapp.core.annotation.records import Draft
from dvcapp.core.dataset import Footage
from dvcapp.core.models.vocabulary import Vocabulary, tokenise
from dvcapp.core.progress import Reporter
from dvcapp.core.time import Span
from dvcapp.core.traces.attention import Look, Moments
from dvcapp.core.traces.trials import SENSES, Trial
from dvcapp.engine.captioners.drafts import detailed, differing, draft_of, forced_beam
from dvcapp.engine.extractors.model_features import Supply
from dvcapp.engine.extractors.provider import Streams, footage_of
from dvcapp.engine.nn.pam import Layers, alphas_of
from dvcapp.engine.papers.base import CaptionNetwork
from dvcapp.engine.papers.collate import Crop, batched, crop, row_spans
from dvcapp.engine.papers.generation import Decoded, decode, padded
from dvcapp.media.probe import Media

_BATCH = 32
_SUGGESTING_BEAMS = 5


def describe(
    network: CaptionNetwork,
    vocabulary: Vocabulary,
    videos: Sequence[Sequence[tuple[Span, Crop]]],
    beams: int,
    costs: Mapping[int, float] | None = None,
) -> list[list[list[Draft]]]:
    """Return each event's drafts, best first, for a few videos at once.

    MART takes every video's first event, then every second one, and so on, carrying its memory.
    """
    order = sorted(range(len(videos)), key=lambda video: -len(videos[video]))
    places = [(video, n) for video in order for n in range(len(videos[video]))]
    if network.recurrent:
        turns = [[p for p in places if p[1] == n] for n in range(max(map(len, videos), default=0))]
    else:
        turns = [places[first : first + _BATCH] for first in range(0, len(places), _BATCH)]
    drafts: list[list[list[Draft]]] = [[] for _ in videos]
    memory, device, stop = None, next(network.parameters()).device, network.specials.stop
    for turn in turns:
        sources = batched([videos[video][n][1] for video, n in turn], device)
        memory = None if memory is None else memory[: len(turn)]
        decoded = decode(network, sources, memory, beams=beams, costs=costs)
        memory, layers = decoded.memory, decoded.layers
        for (video, n), found in zip(turn, decoded.sentences, strict=True):
            span = videos[video][n][0]
            drafts[video].append(
                [
                    draft_of(span, b, vocabulary.spell(b.ids), layers, cut_off=b.ids[-1] != stop)
                    for b in found
                ]
            )
    return drafts


class PaperCaptioner:
    """It has no prompt, and so takes no hints."""

    def __init__(self, network: CaptionNetwork, vocabulary: Vocabulary, supply: Supply) -> None:
        self.network = network.eval()
        self.vocabulary = vocabulary
        self.provenance: dict[str, object] = {"settings": asdict(network.design)}
        self._supply = supply

    def caption(
        self, media: Media, spans: Sequence[Span], _: Hints, reporter: Reporter
    ) -> Iterator[Draft]:
        footage = replace(footage_of(media), spans=tuple(spans))
        streams = self._supply.streams(footage, reporter)
        return self._passes(footage, streams, Trial(tuple(spans)), whole=False)

    def attempt(self, media: Media, trial: Trial, _: Hints, reporter: Reporter) -> Iterator[Draft]:
        footage = replace(footage_of(media), spans=trial.all_spans)
        streams = self._supply.streams(footage, reporter)
        for modality in streams.keys() & {SENSES[sense] for sense in trial.handling.mute}:
            streams[modality] = replace(streams[modality], rows=0 * streams[modality].rows)
        return self._passes(footage, streams, trial, whole=True)

    def others(
        self, media: Media, span: Span, known: Sequence[str], _: Hints, reporter: Reporter
    ) -> Iterator[Draft]:
        """MART sees the span as if it were the video's first."""
        network, words = self.network, self.vocabulary
        footage = replace(footage_of(media), spans=(span,))
        event = span, crop(network.design, self._supply.streams(footage, reporter), footage, span)
        return differing(
            known,
            lambda word: words.ids(word)[0],
            lambda costs: describe(network, words, [[event]], _SUGGESTING_BEAMS, costs)[0][0],
        )

    def _passes(
        self, footage: Footage, streams: Streams, trial: Trial, *, whole: bool
    ) -> Iterator[Draft]:
        network, design = self.network, self.network.design
        spans, memory = sorted(trial.spans), None
        if network.recurrent and spans:
            spans = sorted([*spans, *(s for s in {*trial.context} - {*spans} if s < spans[-1])])
        size = 1 if network.recurrent else _BATCH
        for turn in (spans[first : first + size] for first in range(0, len(spans), size)):
            crops = [crop(design, streams, footage, span) for span in turn]
            with _switched_off(network, trial.handling.off):
                sources = batched(crops, next(network.parameters()).device)
                decoded = decode(
                    network, sources, memory, beams=trial.handling.beams or design.beams
                )
                drafts = self._traced(turn, streams, decoded, trial, whole=whole)
            memory = decoded.memory
            yield from (draft for draft in drafts if draft.span in trial.spans)

    @torch.no_grad()
    def _traced(
        self, spans: list[Span], streams: Streams, decoded: Decoded, trial: Trial, *, whole: bool
    ) -> list[Draft]:
        """Pass once more over whole sentences, for what the search does not keep."""
        network, words, specials = self.network, self.vocabulary, self.network.specials
        given = tokenise(trial.text or "") if not trial.tokens else []
        forced = (
            words.unspell(trial.tokens)
            if trial.tokens
            else [*words.ids(trial.text or ""), specials.stop]
        )
        sentences = [found[0].ids if trial.text is None else forced for found in decoded.sentences]
        inputs = [(specials.start, *ids[:-1]) for ids in sentences]
        device = next(network.parameters()).device
        hidden, layers, _ = network.advance(decoded.start, *padded(inputs, specials.pad, device))
        weights = {
            name: pam.attention().cpu().numpy() for name, pam in layers.items() if pam.attention
        }
        drafts = []
        for n, (span, ids) in enumerate(zip(spans, sentences, strict=True)):
            scores = network.logits(hidden[n, : len(ids)]).float().log_softmax(dim=-1)
            beam = decoded.sentences[n][0]
            if trial.text is not None:
                beam = forced_beam(ids, scores, alphas_of(layers.values(), hidden)[n, : len(ids)])
            pieces = trial.tokens or words.spell(ids, given)
            cut_off = trial.text is None and ids[-1] != specials.stop
            draft = draft_of(span, beam, pieces, list(layers), cut_off=cut_off)
            if unknown := tuple(k for k in range(len(given)) if ids[k] == specials.unknown):
                draft = replace(draft, trace=replace(draft.trace, unknown=unknown))
            times = {str(m): row_spans(network.design, s, span) for m, s in streams.items()}
            looks, moments = self._in_time(weights, decoded.start.moments, n, times)
            drafts.append(
                detailed(
                    draft,
                    ids,
                    scores,
                    lambda k: words.spell([0, k])[-1].strip(),
                    looks,
                    moments,
                    whole=whole,
                )
            )
        return drafts

    def _in_time(
        self,
        weights: Mapping[str, NDArray[np.float32]],
        moments: Layers,
        n: int,
        times: Mapping[str, NDArray[np.int64]],
    ) -> tuple[list[Look], list[Moments]]:
        """Keep the video's own rows of a batch's item `n`: no padding, memory or special slot."""

        def rows(layer: str, first: int) -> tuple[str, slice]:
            source = "audio" if layer.endswith("audio") else "visual"
            return source, slice(first, first + len(times[source]))

        looks, found = [], []
        for layer, values in weights.items():
            source, keys = rows(layer, self.network.first_key)
            looks.append(Look(layer, source, times[source], values[n, :, :, keys].swapaxes(0, 1)))
        for layer, pam in moments.items():
            source, queries = rows(layer, self.network.first_query)
            found.append(Moments(layer, times[source], pam.alpha[n, queries].cpu().numpy()))
        return looks, found


@contextmanager
def _switched_off(network: CaptionNetwork, layers: Sequence[str]) -> Iterator[None]:
    modulators = [network.modulators()[name] for name in layers]
    try:
        for modulator in modulators:
            modulator.off = True
        yield
    finally:
        for modulator in modulators:
            modulator.off = False
