"""The default captioner: frozen SmolVLM2, steered by trained cross-attention and PAM blocks."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dvcapp.core.detail import FRAMES, Look
from dvcapp.core.features import Features
from dvcapp.core.protocols import Reporter
from dvcapp.core.records import Draft
from dvcapp.core.time import Span
from dvcapp.core.trials import Handling, Trial
from dvcapp.engine.captioners.backbone import Backbone
from dvcapp.engine.captioners.drafts import detailed, differing, draft_of, forced_beam
from dvcapp.engine.captioners.sentence import SentenceRules
from dvcapp.engine.nn.adapter import Adapter, Reading
from dvcapp.engine.nn.pam import Modulation
from dvcapp.engine.nn.search import Beam, search
from dvcapp.engine.nn.smolvlm import KeysValues
from dvcapp.media.frames import FrameReader
from dvcapp.media.probe import Media


@dataclass(frozen=True)
class _Scene:
    """One span, read and ready for any number of sentences."""

    span: Span
    frames_us: NDArray[np.int64]
    rows_us: NDArray[np.int64]
    reading: Reading
    prompt: KeysValues
    beams: int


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
        self._layers = [f"decoder.{n}.visual" for n in self.settings.layers]

    def caption(self, media: Media, spans: Sequence[Span], reporter: Reporter) -> Iterator[Draft]:
        timeline = self.backbone.timeline.extract(media, reporter)
        return self._passes(media, timeline, Trial(tuple(spans)), whole=False)

    def attempt(self, media: Media, trial: Trial, reporter: Reporter) -> Iterator[Draft]:
        timeline = self.backbone.timeline.extract(media, reporter)
        return self._passes(media, timeline, trial, whole=True)

    def others(
        self, media: Media, span: Span, known: Sequence[str], reporter: Reporter
    ) -> Iterator[Draft]:
        backbone = self.backbone
        with FrameReader(media) as reader:
            frames = backbone.key_frames.extract(reader, span)
        scene = self._scene(span, frames, backbone.timeline.extract(media, reporter), Handling())
        return differing(
            known,
            lambda word: backbone.ids(f" {word}")[0],
            lambda costs: [self._draft(scene, beam) for beam in self._search(scene, costs)],
        )

    def _passes(
        self, media: Media, timeline: Features, trial: Trial, *, whole: bool
    ) -> Iterator[Draft]:
        with FrameReader(media) as reader:
            for span in sorted(trial.spans):
                frames = self.backbone.key_frames.extract(reader, span)
                yield self._traced(
                    self._scene(span, frames, timeline, trial.handling), trial, whole
                )

    @torch.no_grad()
    def _scene(self, span: Span, frames: Features, timeline: Features, how: Handling) -> _Scene:
        backbone, settings = self.backbone, self.settings
        if "picture" in how.mute:
            frames, timeline = (replace(each, rows=0 * each.rows) for each in (frames, timeline))
        evidence = backbone.evidence(frames, timeline, span)
        off = [n for n, name in zip(settings.layers, self._layers, strict=True) if name in how.off]
        reading = Reading(self.adapter, evidence, settings.strength, off)
        rows_us, prompt = backbone.rows_of(timeline, span).spans_us, backbone.read_prompt(evidence)
        return _Scene(span, frames.spans_us, rows_us, reading, prompt, how.beams or settings.beams)

    def _draft(self, scene: _Scene, beam: Beam, *, forced: bool = False) -> Draft:
        first, *rest = self._spelt(beam.ids)
        return draft_of(
            scene.span,
            beam,
            (first.lstrip(), *rest),
            self._layers,
            cut_off=not forced and len(beam.ids) == self._rules.max_tokens,
            key_frames_us=tuple(scene.frames_us[:, 0].tolist()),
        )

    def _spelt(self, ids: Sequence[int]) -> list[str]:
        """A letter of several tokens goes to the last of them."""
        decode, pieces, first = self.backbone.tokenizer.decode, [], 0
        for stop in range(1, len(ids) + 1):
            text = decode(list(ids[first:stop]), skip_special_tokens=False)
            waits = text.endswith("\ufffd") and stop < len(ids)
            pieces.append("" if waits else text)
            first = first if waits else stop
        return pieces

    @torch.no_grad()
    def _traced(self, scene: _Scene, trial: Trial, whole: bool) -> Draft:
        """Pass once over the whole sentence, for what the search does not keep."""
        backbone, network, spellings = self.backbone, self.backbone.network, self._rules.spellings
        beam = self._search(scene, {})[0] if trial.text is None else None
        pieces = [f" {trial.tokens[0]}", *trial.tokens[1:]] if trial.tokens else []
        ids = (
            beam.ids if beam else [*map(spellings.index, pieces)] or backbone.ids(f" {trial.text}")
        )
        seen, device = scene.prompt[0][0].shape[2], backbone.device
        positions = torch.arange(seen + len(ids), device=device)
        modulations: list[Modulation] = []
        hidden, _ = network.run(
            network.embed(torch.tensor([[backbone.start_id, *ids[:-1]]], device=device)),
            positions[None, seen:],
            (positions[seen:, None] >= positions)[None, None],
            scene.prompt,
            range(network.depth),
            scene.reading.into(modulations),
        )
        scores = network.logits(hidden[0]).log_softmax(dim=-1)
        beam = beam or forced_beam(ids, scores, [pam.alpha[0] for pam in modulations])
        looks, rows = [], len(scene.rows_us)
        for layer, pam in zip(self._layers, modulations, strict=True):
            assert pam.attention is not None
            weights = pam.attention()[0].transpose(0, 1).cpu().numpy()
            side = math.isqrt((weights.shape[2] - rows) // len(scene.frames_us))
            patches = weights[:, :, :-rows].reshape(*weights.shape[:2], -1, side, side)
            looks.append(Look(layer, FRAMES, scene.frames_us, patches))
            looks.append(Look(layer, "visual", scene.rows_us, weights[:, :, -rows:]))
        draft = self._draft(scene, beam, forced=trial.text is not None)
        return detailed(draft, ids, scores, lambda n: spellings[n].strip(), looks, whole=whole)

    @torch.no_grad()
    def _search(self, scene: _Scene, costs: Mapping[int, float]) -> list[Beam]:
        network, device, settings = self.backbone.network, self.backbone.device, self.settings
        reading, past = scene.reading, scene.prompt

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
            beams=scene.beams,
            stop_id=self._rules.stop_id,
            max_tokens=settings.max_tokens,
            length_exponent=settings.length_exponent,
        )[0]
