"""The default captioner: frozen SmolVLM2, steered by trained cross-attention and PAM blocks."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict

import torch
from torch import Tensor

from dvcapp.core.features import Features
from dvcapp.core.protocols import Reporter
from dvcapp.core.records import Draft
from dvcapp.core.time import Span
from dvcapp.engine.captioners.backbone import Backbone
from dvcapp.engine.captioners.drafts import differing, draft_of
from dvcapp.engine.captioners.sentence import SentenceRules
from dvcapp.engine.nn.adapter import Adapter, Evidence, Reading
from dvcapp.engine.nn.pam import Modulation
from dvcapp.engine.nn.search import Beam, search
from dvcapp.media.frames import FrameReader
from dvcapp.media.probe import Media


class AdaptedCaptioner:
    def __init__(self, backbone: Backbone, adapter: Adapter) -> None:
        self.backbone = backbone
        self.adapter = adapter.eval()
        self.settings = backbone.settings
        self.provenance: dict[str, object] = {
            "pretrained_sha256": backbone.weight_hashes,
            "settings": asdict(self.settings),
        }
        self._rules = SentenceRules(backbone.tokenizer, self.settings.max_tokens, backbone.device)

    def caption(self, media: Media, spans: Sequence[Span], reporter: Reporter) -> Iterator[Draft]:
        return self._caption(media, self.backbone.timeline.extract(media, reporter), sorted(spans))

    def others(
        self, media: Media, span: Span, known: Sequence[str], reporter: Reporter
    ) -> Iterator[Draft]:
        backbone = self.backbone
        with FrameReader(media) as reader:
            frames = backbone.key_frames.extract(reader, span)
        evidence = backbone.evidence(frames, backbone.timeline.extract(media, reporter), span)
        return differing(
            known,
            lambda word: backbone.ids(f" {word}")[0],
            lambda costs: [self._draft(span, frames, b) for b in self._search(evidence, costs)],
        )

    def _caption(self, media: Media, timeline: Features, spans: Sequence[Span]) -> Iterator[Draft]:
        with FrameReader(media) as reader:
            for span in spans:
                frames = self.backbone.key_frames.extract(reader, span)
                beams = self._search(self.backbone.evidence(frames, timeline, span), {})
                yield self._draft(span, frames, beams[0])

    def _draft(self, span: Span, frames: Features, beam: Beam) -> Draft:
        first, *rest = (self._rules.spellings[n] for n in beam.ids)
        return draft_of(
            span,
            beam,
            (first.lstrip(), *rest),
            [f"decoder.{n}.visual" for n in self.settings.layers],
            cut_off=len(beam.ids) == self._rules.max_tokens,
            key_frames_us=tuple(frames.spans_us[:, 0].tolist()),
        )

    @torch.no_grad()
    def _search(self, evidence: Evidence, costs: Mapping[int, float]) -> list[Beam]:
        network, device, settings = self.backbone.network, self.backbone.device, self.settings
        reading = Reading(self.adapter, evidence, settings.strength)
        past = self.backbone.read_prompt(evidence)

        def step(live: Sequence[Beam], parents: list[int]) -> tuple[Tensor, Tensor]:
            nonlocal past
            latest = [[beam.ids[-1] if beam.ids else self.backbone.start_id] for beam in live]
            modulations: list[Modulation] = []
            hidden, past = network.run(
                network.embed(torch.tensor(latest, device=device)),
                torch.tensor([[past[0][0].shape[2]]], device=device),
                None,
                {n: (keys[parents], values[parents]) for n, (keys, values) in past.items()},
                range(network.depth),
                reading.into(modulations),
            )
            alphas = torch.cat([pam.alpha for pam in modulations], dim=1)
            return network.logits(hidden[:, 0]).log_softmax(dim=-1), alphas

        def adjust(live: Sequence[Beam], scores: Tensor) -> None:
            scores[:, list(costs)] -= scores.new_tensor(list(costs.values()))
            scores[~torch.stack([self._rules.allowed(beam.ids) for beam in live])] = -math.inf

        return search(
            step,
            adjust,
            1,
            beams=settings.beams,
            stop_id=self._rules.stop_id,
            max_tokens=settings.max_tokens,
            length_exponent=settings.length_exponent,
        )[0]
