"""Drafting with BMT, VTransformer or MART."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace

from dvcapp.core.dataset import Footage
from dvcapp.core.protocols import Reporter
from dvcapp.core.records import Draft
from dvcapp.core.time import Span
from dvcapp.core.vocabulary import Vocabulary
from dvcapp.engine.captioners.drafts import differing, draft_of
from dvcapp.engine.extractors.bank import Streams, footage_of
from dvcapp.engine.extractors.supply import Supply
from dvcapp.engine.inputs import Crop, batched, crop
from dvcapp.engine.nn.captioning import CaptionNetwork
from dvcapp.engine.nn.decoding import decode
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
    def __init__(self, network: CaptionNetwork, vocabulary: Vocabulary, supply: Supply) -> None:
        self.network = network.eval()
        self.vocabulary = vocabulary
        self.provenance: dict[str, object] = {"settings": asdict(network.design)}
        self._supply = supply

    def caption(self, media: Media, spans: Sequence[Span], reporter: Reporter) -> Iterator[Draft]:
        footage = replace(footage_of(media), spans=tuple(spans))
        return self._caption(footage, self._supply.streams(footage, reporter))

    def others(
        self, media: Media, span: Span, known: Sequence[str], reporter: Reporter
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

    def _caption(self, footage: Footage, streams: Streams) -> Iterator[Draft]:
        design, spans = self.network.design, sorted(footage.spans)
        size = max(len(spans), 1) if self.network.recurrent else _BATCH
        for first in range(0, len(spans), size):
            events = [(s, crop(design, streams, footage, s)) for s in spans[first : first + size]]
            for drafts in describe(self.network, self.vocabulary, [events], design.beams)[0]:
                yield drafts[0]
