"""What a captioner learns from, its loss, and its score."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from dvcapp.core.annotation.records import Draft
from dvcapp.core.dataset import LabelledVideo, VideoSource
from dvcapp.core.models.config import PaperTrainingConfig, layer_margins
from dvcapp.core.models.vocabulary import Vocabulary
from dvcapp.core.progress import ProgressReporter
from dvcapp.core.time import Span
from dvcapp.engine.nn.losses import LossTerm, caption_loss, pam_losses
from dvcapp.engine.papers.base import CaptionNetwork
from dvcapp.engine.papers.captioner import caption_videos
from dvcapp.engine.papers.collate import FeatureCrop, collate_crops, crop_features
from dvcapp.engine.papers.generation import pad_token_ids
from dvcapp.engine.papers.training.dataset import FeatureDataset
from dvcapp.engine.papers.training.distributed import DistributedContext
from dvcapp.scoring.clips import cider_per_clip

_VIDEOS_AT_ONCE = 32


@dataclass(frozen=True)
class CaptionExample:
    """One event with one caption or, where there is memory, a video's events in a row."""

    footage: VideoSource
    events: tuple[tuple[Span, tuple[int, ...]], ...]  # ids from the start token to the stop token


class CaptionTask:
    metric = "CIDEr"

    def __init__(
        self,
        network: CaptionNetwork,
        vocabulary: Vocabulary,
        corpus: FeatureDataset,
        recipe: PaperTrainingConfig,
    ) -> None:
        self.network, self.vocabulary = network, vocabulary
        self._corpus, self._recipe = corpus, recipe
        self.train_examples = [each for video in corpus.train for each in self._examples(video)]
        self.validation_examples = [
            each for video in corpus.validation for each in self._examples(video)
        ]

    def losses(self, batch: Sequence[CaptionExample]) -> dict[str, LossTerm]:
        network, design, recipe = self.network, self.network.config, self._recipe
        batch = sorted(batch, key=lambda example: -len(example.events))
        never = network.special_tokens.pad if design.architecture == "bmt" else None
        terms: dict[str, LossTerm] = {}
        memory, device = None, next(network.parameters()).device
        for n in range(len(batch[0].events)):
            going = [(each.footage, *each.events[n]) for each in batch if n < len(each.events)]
            sources = collate_crops(
                [self._crop(footage, span) for footage, span, _ in going], device
            )
            ids, valid = pad_token_ids(
                [text for *_, text in going], network.special_tokens.pad, device
            )
            # MART's memory reads the stop token too. The others need not see it.
            read = (ids, valid) if network.is_recurrent else (ids[:, :-1], valid[:, 1:])
            forced = network(sources, *read, None if memory is None else memory[: len(going)])
            memory, scored = forced.memory, valid[:, 1:]
            logits = network.logits(forced.hidden[:, : scored.shape[1]][scored])
            found = {"caption": caption_loss(logits, ids[:, 1:][scored], recipe.smoothing, never)}
            margins = layer_margins(design, recipe)
            found |= pam_losses(design.post_attention, forced.loss_pam, margins, recipe.gamma)
            terms = {k: terms[k] + term if terms else term for k, term in found.items()}
        return terms

    def evaluate(self, team: DistributedContext, reporter: ProgressReporter) -> float:
        """CIDEr by the clips protocol, with each event as one clip."""
        videos = self._corpus.validation
        drafts = self.drafts(team.shard(videos), reporter)
        texts = team.all_gather([[draft.text for draft in each] for each in drafts])
        references = [captions for video in videos for _, captions in video.events]
        scores = cider_per_clip([text for each in texts for text in each], references)
        return sum(scores) / len(scores)

    @torch.no_grad()
    def drafts(
        self, videos: Sequence[LabelledVideo], reporter: ProgressReporter
    ) -> list[list[Draft]]:
        """Return a draft for each event of each video."""
        drafts = []
        for first in range(0, len(videos), _VIDEOS_AT_ONCE):
            reporter.progress("Validating")
            events = [
                [(span, self._crop(video.source, span)) for span, _ in video.events]
                for video in videos[first : first + _VIDEOS_AT_ONCE]
            ]
            found = caption_videos(self.network, self.vocabulary, events, self.network.config.beams)
            drafts += [[beams[0] for beams in video] for video in found]
        return drafts

    def _crop(self, footage: VideoSource, span: Span) -> FeatureCrop:
        return crop_features(self.network.config, self._corpus.streams(footage), footage, span)

    def _examples(self, video: LabelledVideo) -> list[CaptionExample]:
        specials, design = self.network.special_tokens, self.network.config
        room = None if design.architecture == "bmt" else design.text_slots - 2
        events = [
            [
                (span, (specials.start, *self.vocabulary.encode(t)[:room], specials.stop))
                for t in texts
            ]
            for span, texts in video.events[: self._recipe.max_events or None]
        ]
        if not self.network.is_recurrent:
            return [CaptionExample(video.source, (each,)) for event in events for each in event]
        return [
            CaptionExample(video.source, tuple(event[n % len(event)] for event in events))
            for n in range(max(map(len, events), default=0))
        ]
