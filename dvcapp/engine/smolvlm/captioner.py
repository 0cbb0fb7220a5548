"""The default captioner: frozen SmolVLM2, steered by trained cross-attention and PAM blocks."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import PurePath

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from dvcapp.core.annotation.prompt_context import Hints
from dvcapp.core.annotation.records import Draft
from dvcapp.core.progress import Reporter
from dvcapp.core.time import Span
from dvcapp.core.traces.attention import FRAMES, Look
from dvcapp.core.traces.trials import Handling, Trial
from dvcapp.engine.batching import Batcher
from dvcapp.engine.captioners.drafts import detailed, differing, draft_of, forced_beam
from dvcapp.engine.checkpoint import Settings
from dvcapp.engine.nn.beam_search import Beam, search
from dvcapp.engine.nn.pam import Modulation, alphas_of
from dvcapp.engine.pretrained import is_folder
from dvcapp.engine.smolvlm.adapter import Adapter, Evidence, Reading, joined
from dvcapp.engine.smolvlm.backbone import Backbone, Scene
from dvcapp.engine.smolvlm.decoder import Prompt
from dvcapp.engine.smolvlm.generation import Stepper
from dvcapp.engine.smolvlm.logits_processor import SentenceRules
from dvcapp.media.frames import FrameReader
from dvcapp.media.probe import Media


class Batch:
    """Some scenes, read by the frozen decoder and ready for any blocks and sentences."""

    def __init__(
        self, backbone: Backbone, scenes: Sequence[Scene], question: str, reporter: Reporter
    ) -> None:
        self.scenes, self.reporter = scenes, reporter
        prompts = []
        for scene in scenes:
            reporter.progress("Reading")
            prompts.append(backbone.read_prompt(scene, question))
        self.prompt = Prompt.joined(prompts)
        self.evidence: Evidence = joined([backbone.evidence(scene) for scene in scenes])


class AdaptedCaptioner:
    def __init__(self, backbone: Backbone, settings: Settings, adapter: Adapter) -> None:
        self.backbone = backbone
        self.settings = settings
        self.adapter = adapter.eval()
        base = PurePath(settings.base).name if is_folder(settings.base) else settings.base
        self.provenance: dict[str, object] = {
            "pretrained_sha256": backbone.weight_hashes,
            "settings": asdict(settings) | {"base": base},
            "precision": backbone.key_frames.precision,
        }
        self.batcher = Batcher("events", backbone.device, 8, 64)
        self._rules = SentenceRules(
            backbone.tokenizer,
            backbone.network.vocabulary,
            backbone.device,
            capital=settings.capital,
        )

    def caption(
        self, media: Media, spans: Sequence[Span], hints: Hints, reporter: Reporter
    ) -> Iterator[Draft]:
        return self._passes(media, Trial(tuple(spans)), hints, reporter, whole=False)

    def attempt(
        self, media: Media, trial: Trial, hints: Hints, reporter: Reporter
    ) -> Iterator[Draft]:
        return self._passes(media, trial, hints, reporter, whole=True)

    def others(
        self, media: Media, span: Span, known: Sequence[str], hints: Hints, reporter: Reporter
    ) -> Iterator[Draft]:
        with FrameReader(media) as reader:
            batch = self._batch(reader, [span], Handling(), hints, reporter)

        def write(costs: Mapping[int, float]) -> list[Draft]:
            stepper = self._stepper(batch, self._reading(batch, Handling()))
            [beams] = self._search(batch, stepper, Handling(), costs)
            return [self._draft(batch.scenes[0], beam) for beam in filter(self._is_whole, beams)]

        yield from differing(known, lambda word: self.backbone.ids(f" {word}")[0], write)

    @torch.no_grad()
    def write(self, batch: Batch, trial: Trial, *, whole: bool = False) -> list[Draft]:
        """Find or force each sentence, and pass over it once for what the search does not keep."""
        network, reading = self.backbone.network, self._reading(batch, trial.handling)
        if trial.text is None:
            stepper = self._stepper(batch, reading)
            found = self._search(batch, stepper, trial.handling, {})
            beams = [next(filter(self._is_whole, each), each[0]) for each in found]
            sentences = [beam.ids for beam in beams]
            states = [stepper.entering(beam.owner, beam.ids) for beam in beams]
            hidden, first = pad_sequence(states, batch_first=True), reading.first_layer
        else:
            pieces = [f" {trial.tokens[0]}", *trial.tokens[1:]] if trial.tokens else []
            ids = [*map(self._rules.spellings.index, pieces)] or self.backbone.ids(f" {trial.text}")
            beams, sentences = [], [tuple(ids)] * len(batch.scenes)
            hidden, first = network.embed([(self.backbone.start_id, *ids[:-1])] * len(sentences)), 0
        modulations: list[Modulation] = []
        hidden, _ = network.run(
            hidden,
            *batch.prompt.followed_by([[len(ids)] for ids in sentences]),
            batch.prompt.past,
            range(first, network.depth),
            reading.into(modulations),
        )
        alphas, looks, drafts = alphas_of(modulations, hidden), self._looks(batch, modulations), []
        for n, (scene, written) in enumerate(zip(batch.scenes, sentences, strict=True)):
            scores = network.logits(hidden[n, : len(written)]).log_softmax(dim=-1)
            if beams and self._is_whole(beams[n]):
                beam = beams[n]
            else:
                if beams:
                    written = self._rules.ended(written, scores[:, self._rules.stop_id].tolist())
                beam = forced_beam(written, scores[: len(written)], alphas[n, : len(written)])
            draft = self._draft(scene, beam, forced=not beams)
            drafts.append(detailed(draft, written, scores, self._word, looks[n], whole=whole))
        return drafts

    def _passes(
        self, media: Media, trial: Trial, hints: Hints, reporter: Reporter, *, whole: bool
    ) -> Iterator[Draft]:
        with FrameReader(media) as reader:

            def work(spans: Sequence[Span]) -> list[Draft]:
                batch = self._batch(reader, spans, trial.handling, hints, reporter)
                return self.write(batch, trial, whole=whole)

            yield from self.batcher.run(work, sorted(trial.spans), reporter, first=1)

    def _batch(
        self,
        reader: FrameReader,
        spans: Sequence[Span],
        how: Handling,
        hints: Hints,
        reporter: Reporter,
    ) -> Batch:
        hints = Hints(hints.topic, hints.glossary) if "sound" in how.mute else hints
        scenes = self.backbone.scenes(reader, spans, self.settings, hints, reporter)
        muted = [scene.muted(how.mute) for scene in scenes]
        return Batch(self.backbone, muted, self.settings.prompt, reporter)

    def _stepper(self, batch: Batch, reading: Reading) -> Stepper:
        return Stepper(self.backbone.network, batch.prompt, reading, self.backbone.start_id)

    @torch.no_grad()
    def _reading(self, batch: Batch, how: Handling) -> Reading:
        return Reading(self.adapter, batch.evidence, self.settings.strength, how.off)

    def _is_whole(self, beam: Beam) -> bool:
        return beam.ids[-1] == self._rules.stop_id

    def _draft(self, scene: Scene, beam: Beam, *, forced: bool = False) -> Draft:
        first, *rest = self._spelt(beam.ids if forced or self.settings.full_stop else beam.ids[:-1])
        return draft_of(
            scene.span,
            beam,
            (first.lstrip(), *rest),
            [name for _, name, _ in self.adapter.in_order()],
            cut_off=False,
            key_frames_us=tuple(scene.features[FRAMES].spans_us[:, 0].tolist()),
        )

    def _word(self, token: int) -> str:
        return self._rules.spellings[token].strip()

    def _spelt(self, ids: Sequence[int]) -> list[str]:
        """A letter of several tokens goes to the last of them."""
        decode, pieces, first = self.backbone.tokenizer.decode, [], 0
        for stop in range(1, len(ids) + 1):
            text = decode(list(ids[first:stop]), skip_special_tokens=False)
            waits = text.endswith("\ufffd") and stop < len(ids)
            pieces.append("" if waits else text)
            first = first if waits else stop
        return pieces

    def _looks(self, batch: Batch, modulations: Sequence[Modulation]) -> list[list[Look]]:
        """Return each scene's attention, by block and source, without the batch's padding."""
        looks: list[list[Look]] = [[] for _ in batch.scenes]
        for (_, name, block), pam in zip(self.adapter.in_order(), modulations, strict=True):
            assert pam.attention is not None
            padded = [batch.evidence[source].rows.shape[1:-1] for source in block.sources]
            parts = pam.attention().transpose(1, 2).cpu().split([*map(math.prod, padded)], dim=3)
            for source, shape, part in zip(block.sources, padded, parts, strict=True):
                patches = [math.isqrt(shape[1])] * 2 if source == FRAMES else []
                for own, scene, weights in zip(looks, batch.scenes, part, strict=True):
                    spans_us = scene.features[source].spans_us
                    weights = weights.unflatten(2, (shape[0], *patches))[:, :, : len(spans_us)]
                    own.append(Look(name, source, spans_us, weights.numpy()))
        return looks

    @torch.no_grad()
    def _search(
        self, batch: Batch, stepper: Stepper, how: Handling, costs: Mapping[int, float]
    ) -> list[list[Beam]]:
        settings = self.settings

        def adjust(live: Sequence[Beam], scores: Tensor) -> None:
            batch.reporter.progress("Writing")
            scores[:, list(costs)] -= scores.new_tensor(list(costs.values()))
            allowed = torch.stack([self._rules.allowed(beam.ids) for beam in live])
            scores.masked_fill_(~allowed, -math.inf)

        return search(
            stepper,
            adjust,
            len(batch.scenes),
            beams=how.beams or settings.beams,
            stop_id=self._rules.stop_id,
            max_tokens=settings.max_tokens,
            length_exponent=settings.length_exponent,
        )
