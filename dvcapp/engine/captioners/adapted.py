"""The default captioner: frozen SmolVLM2, steered by trained cross-attention and PAM blocks."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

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


@dataclass(frozen=True)
class _Beam:
    """A sentence so far, carrying the α of the passes that chose its tokens."""

    ids: tuple[int, ...] = ()
    log_probabilities: tuple[float, ...] = ()
    alphas: tuple[tuple[float, ...], ...] = ()  # [token][layer]

    @property
    def total(self) -> float:
        return sum(self.log_probabilities)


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
                beam = self._search(self.backbone.evidence(frames, timeline, span))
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
                yield Draft(span, "".join(tokens), math.exp(beam.total / len(tokens)), trace)

    @torch.no_grad()
    def _search(self, evidence: Evidence) -> _Beam:
        """Beam search. Each sentence that ends gives up its place, until none is left."""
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
            totals[~torch.stack([self._rules.allowed(beam.ids) for beam in live])] = -math.inf
            grown, parents = [], []
            for choice in totals.flatten().topk(self.settings.beams - len(ended)).indices.tolist():
                parent, token = divmod(choice, totals.shape[1])
                beam = _Beam(
                    (*live[parent].ids, token),
                    (*live[parent].log_probabilities, float(steps[parent, token])),
                    (*live[parent].alphas, tuple(alphas[parent])),
                )
                if token == self._rules.stop_id:
                    ended.append(beam)
                else:
                    grown.append(beam)
                    parents.append(parent)
            live = grown
            past = {n: (keys[parents], values[parents]) for n, (keys, values) in past.items()}
        return max(
            ended, key=lambda beam: beam.total / len(beam.ids) ** self.settings.length_exponent
        )
