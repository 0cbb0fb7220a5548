"""The default captioner: frozen SmolVLM2, steered by trained cross-attention and PAM blocks."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import torch

from dvcapp.core.features import Features
from dvcapp.core.records import Draft, LayerTrace, Trace
from dvcapp.core.time import Span
from dvcapp.engine.captioners.backbone import Backbone
from dvcapp.engine.captioners.sentence import SentenceRules
from dvcapp.engine.nn.adapter import Adapter, Evidence, Reading
from dvcapp.engine.nn.pam import Modulation
from dvcapp.media.frames import FrameReader
from dvcapp.media.probe import Media

_REUSE_COST = 0.8  # in log probability, for each earlier use of a word


@dataclass(frozen=True)
class _Beam:
    """A sentence so far, carrying the α of the passes that chose its tokens."""

    ids: tuple[int, ...] = ()
    log_probabilities: tuple[float, ...] = ()
    alphas: tuple[tuple[float, ...], ...] = ()  # [token][layer]
    total: float = 0.0  # what the search ranks by


class AdaptedCaptioner:
    def __init__(self, backbone: Backbone, adapter: Adapter) -> None:
        self.backbone = backbone
        self.adapter = adapter.eval()
        self.settings = backbone.settings
        self._rules = SentenceRules(backbone.tokenizer, self.settings.max_tokens, backbone.device)

    def caption(self, media: Media, timeline: Features, spans: Sequence[Span]) -> Iterator[Draft]:
        """Yield one draft for each span, in the order given."""
        with FrameReader(media) as reader:
            for span in spans:
                frames = self.backbone.key_frames.extract(reader, span)
                beams = self._search(self.backbone.evidence(frames, timeline, span))
                yield self._draft(span, frames, beams[0])

    def others(
        self, media: Media, timeline: Features, span: Span, known: Sequence[str]
    ) -> Iterator[Draft]:
        """Yield captions for one span that differ from those `known`, and from each other.

        The search pays for each word that was used before. The passes themselves are the usual
        ones, so α and the probabilities are the model's own.
        """
        with FrameReader(media) as reader:
            frames = self.backbone.key_frames.extract(reader, span)
        evidence = self.backbone.evidence(frames, timeline, span)
        said = list(known)
        while True:
            words = re.findall(r"\w{3,}", " ".join(said))
            used = Counter(self.backbone.ids(f" {word}")[0] for word in words)
            beams = self._search(evidence, {n: _REUSE_COST * count for n, count in used.items()})
            drafts = (self._draft(span, frames, beam) for beam in beams)
            if (fresh := next((d for d in drafts if d.text not in said), None)) is None:
                return
            said.append(fresh.text)
            yield fresh

    def _draft(self, span: Span, frames: Features, beam: _Beam) -> Draft:
        first, *rest = (self._rules.spellings[n] for n in beam.ids)
        tokens = (first.lstrip(), *rest)
        layers = zip(self.settings.layers, zip(*beam.alphas, strict=True), strict=True)
        trace = Trace(
            tokens=tokens,
            probabilities=tuple(map(math.exp, beam.log_probabilities)),
            layers=tuple(LayerTrace(f"decoder.{n}.visual", alpha) for n, alpha in layers),
            key_frames_us=tuple(frames.spans_us[:, 0].tolist()),
            cut_off=len(tokens) == self._rules.max_tokens,
        )
        return Draft(span, "".join(tokens), math.exp(fmean(beam.log_probabilities)), trace)

    @torch.no_grad()
    def _search(self, evidence: Evidence, costs: Mapping[int, float] | None = None) -> list[_Beam]:
        """Beam search, best first. A sentence that ends gives up its place, until none is left."""
        network, device = self.backbone.network, self.backbone.device
        reading = Reading(self.adapter, evidence, self.settings.strength)
        past = self.backbone.read_prompt(evidence)
        live, ended = [_Beam()], list[_Beam]()
        while live:
            latest = [[beam.ids[-1] if beam.ids else self.backbone.start_id] for beam in live]
            modulations: list[Modulation] = []
            hidden, past = network.run(
                network.embed(torch.tensor(latest, device=device)),
                torch.tensor([[past[0][0].shape[2]]], device=device),
                None,
                past,
                range(network.depth),
                reading.into(modulations),
            )
            alphas = torch.cat([pam.alpha for pam in modulations], dim=1).tolist()  # [beam][layer]
            steps = network.logits(hidden[:, 0]).log_softmax(dim=-1)  # [beams, vocabulary]
            totals = steps + torch.tensor([[beam.total] for beam in live], device=device)
            if costs:
                totals[:, list(costs)] -= torch.tensor(list(costs.values()), device=device)
            totals[~torch.stack([self._rules.allowed(beam.ids) for beam in live])] = -math.inf
            grown, parents = [], []
            for choice in totals.flatten().topk(self.settings.beams - len(ended)).indices.tolist():
                parent, token = divmod(choice, totals.shape[1])
                beam = _Beam(
                    (*live[parent].ids, token),
                    (*live[parent].log_probabilities, float(steps[parent, token])),
                    (*live[parent].alphas, tuple(alphas[parent])),
                    float(totals[parent, token]),
                )
                if token == self._rules.stop_id:
                    ended.append(beam)
                else:
                    grown.append(beam)
                    parents.append(parent)
            live = grown
            past = {n: (keys[parents], values[parents]) for n, (keys, values) in past.items()}
        exponent = self.settings.length_exponent
        return sorted(ended, key=lambda beam: -beam.total / len(beam.ids) ** exponent)
