"""What a captioner learns from, its loss, and its score."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from dvcapp.core.annotation.records import Draft
from dvcapp.core.dataset import Footage, Labelled
from dvcapp.core.models.config import Recipe, margins_of
from dvcapp.core.models.vocabulary import Vocabulary
from dvcapp.core.progress import Reporter
from dvcapp.core.time import Span
from dvcapp.engine.nn.losses import Term, caption_term, pam_terms
from dvcapp.engine.papers.base import CaptionNetwork
from dvcapp.engine.papers.captioner import describe
from dvcapp.engine.papers.collate import Crop, batched, crop
from dvcapp.engine.papers.generation import padded
from dvcapp.engine.papers.training.dataset import Corpus
from dvcapp.engine.papers.training.distributed import Team
from dvcapp.scoring.clips import cider_each

_VIDEOS_AT_ONCE = 32


@dataclass(frozen=True)
class Example:
    """One event with one caption or, where there is memory, a video's events in a row."""

    footage: Footage
    events: tuple[tuple[Span, tuple[int, ...]], ...]  # ids from the start token to the stop token


class CaptionTask:
    metric = "CIDEr"

    def __init__(
        self, network: CaptionNetwork, vocabulary: Vocabulary, corpus: Corpus, recipe: Recipe
    ) -> None:
        self.network, self.vocabulary = network, vocabulary
        self._corpus, self._recipe = corpus, recipe
        self.examples = [each for video in corpus.train for each in self._examples(video)]
        self.held_out = [each for video in corpus.validation for each in self._examples(video)]

    def terms(self, batch: Sequence[Example]) -> dict[str, Term]:
        network, design, recipe = self.network, self.network.design, self._recipe
        batch = sorted(batch, key=lambda example: -len(example.events))
        never = network.specials.pad if design.architecture == "bmt" else None
        terms: dict[str, Term] = {}
        memory, device = None, next(network.parameters()).device
        for n in range(len(batch[0].events)):
            going = [(each.footage, *each.events[n]) for each in batch if n < len(each.events)]
            sources = batched([self._crop(footage, span) for footage, span, _ in going], device)
            ids, valid = padded([text for *_, text in going], network.specials.pad, device)
            # MART's memory reads the stop token too. The others need not see it.
            read = (ids, valid) if network.recurrent else (ids[:, :-1], valid[:, 1:])
            forced = network(sources, *read, None if memory is None else memory[: len(going)])
            memory, scored = forced.memory, valid[:, 1:]
            logits = network.logits(forced.hidden[:, : scored.shape[1]][scored])
            found = {"caption": caption_term(logits, ids[:, 1:][scored], recipe.smoothing, never)}
            margins = margins_of(design, recipe)
            found |= pam_terms(design.post_attention, forced.layers, margins, recipe.gamma)
            terms = {k: terms[k] + term if terms else term for k, term in found.items()}
        return terms

    def score(self, team: Team, reporter: Reporter) -> float:
        """CIDEr by the clips protocol, with each event as one clip."""
        videos = self._corpus.validation
        drafts = self.drafts(team.share(videos), reporter)
        texts = team.gather([[draft.text for draft in each] for each in drafts])
        references = [captions for video in videos for _, captions in video.events]
        scores = cider_each([text for each in texts for text in each], references)
        return sum(scores) / len(scores)

    @torch.no_grad()
    def drafts(self, videos: Sequence[Labelled], reporter: Reporter) -> list[list[Draft]]:
        """Return a draft for each event of each video."""
        drafts = []
        for first in range(0, len(videos), _VIDEOS_AT_ONCE):
            reporter.progress("Validating")
            events = [
                [(span, self._crop(video.footage, span)) for span, _ in video.events]
                for video in videos[first : first + _VIDEOS_AT_ONCE]
            ]
            found = describe(self.network, self.vocabulary, events, self.network.design.beams)
            drafts += [[beams[0] for beams in video] for video in found]
        return drafts

    def _crop(self, footage: Footage, span: Span) -> Crop:
        return crop(self.network.design, self._corpus.streams(footage), footage, span)

    def _examples(self, video: Labelled) -> list[Example]:
        specials, design = self.network.specials, self.network.design
        room = None if design.architecture == "bmt" else design.text_slots - 2
        events = [
            [(span, (specials.start, *self.vocabulary.ids(t)[:room], specials.stop)) for t in texts]
            for span, texts in video.events[: self._recipe.max_events or None]
        ]
        if not self.network.recurrent:
            return [Example(video.footage, (each,)) for event in events for each in event]
        return [
            Example(video.footage, tuple(event[n % len(event)] for event in events))
            for n in range(max(map(len, events), default=0))
        ]
