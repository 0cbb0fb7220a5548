"""The training task of a captioning network: its examples, its loss and its validation metric."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from dvcapp.core.annotation.records import Draft
from dvcapp.core.dataset import LabelledVideo, VideoSource
from dvcapp.core.models.config import EpochMetrics, PaperTrainingConfig, layer_margins
from dvcapp.core.models.vocabulary import Vocabulary
from dvcapp.core.progress import ProgressReporter
from dvcapp.core.time import Span
from dvcapp.core.traces.averages import mean_alpha_by_layer
from dvcapp.engine.nn.losses import LossTerm, caption_loss, pam_losses
from dvcapp.engine.papers.base import CaptionNetwork
from dvcapp.engine.papers.collate import FeatureCrop, collate_crops, crop_features
from dvcapp.engine.papers.generation import pad_token_ids
from dvcapp.engine.papers.split_captioner import CroppedVideo, SplitCaptioner
from dvcapp.engine.papers.training.dataset import FeatureDataset
from dvcapp.engine.papers.training.distributed import DistributedContext
from dvcapp.scoring.clips import cider_per_clip


@dataclass(frozen=True)
class TokenisedEvent:
    """An event with one of its reference captions."""

    video: VideoSource
    span: Span
    token_ids: tuple[int, ...]  # from the start token to the stop token


# One event or, for a recurrent network, a video's events in order.
CaptionExample = tuple[TokenisedEvent, ...]


class CaptionTask:
    """The `TrainingTask` of BMT, VTransformer and MART."""

    metric = "CIDEr"

    def __init__(
        self,
        network: CaptionNetwork,
        vocabulary: Vocabulary,
        dataset: FeatureDataset,
        training_config: PaperTrainingConfig,
    ) -> None:
        self.network = network
        self.vocabulary = vocabulary
        self._dataset = dataset
        self._training_config = training_config
        self._validation_alpha: dict[str, float] = {}
        self.train_examples = [
            example for video in dataset.train for example in self._examples_of(video)
        ]
        self.validation_examples = [
            example for video in dataset.validation for example in self._examples_of(video)
        ]

    def losses(self, batch: Sequence[CaptionExample]) -> dict[str, LossTerm]:
        """Return the caption loss and any modulation losses, over all events of the batch."""
        # With the longest examples first, those that still have events are a prefix of the memory.
        batch = sorted(batch, key=len, reverse=True)
        totals: dict[str, LossTerm] = {}
        memory = None
        for event_index in range(len(batch[0])):
            events = [example[event_index] for example in batch if event_index < len(example)]
            if memory is not None:
                memory = memory[: len(events)]
            terms, memory = self._event_losses(events, memory)
            for name, term in terms.items():
                totals[name] = totals[name] + term if name in totals else term
        return totals

    def evaluate(self, distributed: DistributedContext, reporter: ProgressReporter) -> float:
        """Return CIDEr by the clips protocol, with each validation event as one clip."""
        videos = self._dataset.validation
        local_drafts = self._draft_videos(distributed.shard(videos), reporter)
        drafts = [draft for each in distributed.all_gather(local_drafts) for draft in each]
        self._validation_alpha = mean_alpha_by_layer(drafts)
        predictions = [draft.text for draft in drafts]
        references = [captions for video in videos for _, captions in video.events]
        scores = cider_per_clip(predictions, references)
        return sum(scores) / len(scores)

    def with_pam_metrics(self, epoch: EpochMetrics, term_losses: Sequence[float]) -> EpochMetrics:
        _, *modulation_losses = term_losses  # the caption loss comes first
        modulation_loss = sum(modulation_losses) if modulation_losses else None
        return replace(epoch, modulation_loss=modulation_loss, alpha=self._validation_alpha)

    def _event_losses(
        self, events: Sequence[TokenisedEvent], memory: Tensor | None
    ) -> tuple[dict[str, LossTerm], Tensor | None]:
        """Teacher-force one event of each example. Returns the loss terms and the new memory."""
        network = self.network
        config = network.config
        pad_id = network.special_tokens.pad
        crops = [self._crop(event.video, event.span) for event in events]
        features = collate_crops(crops, network.device)
        captions = [event.token_ids for event in events]
        token_ids, token_mask = pad_token_ids(captions, pad_id, network.device)
        targets = token_ids[:, 1:]
        has_target = token_mask[:, 1:]

        # MART's memory also reads the stop token. The other networks do not need it as an input.
        if network.is_recurrent:
            output = network(features, token_ids, token_mask, memory)
        else:
            output = network(features, token_ids[:, :-1], has_target)
        logits = network.logits(output.hidden[:, : targets.shape[1]][has_target])

        smoothing = self._training_config.smoothing
        excluded_id = pad_id if config.architecture == "bmt" else None
        terms = {"caption": caption_loss(logits, targets[has_target], smoothing, excluded_id)}
        margins = layer_margins(config, self._training_config)
        gamma = self._training_config.gamma
        terms |= pam_losses(config.post_attention, output.loss_pam, margins, gamma)
        if self._training_config.modulation_reduction == "sum":
            # Divided by one and the same count, the terms keep the proportions of their sums.
            token_count = terms["caption"].count
            terms = {name: replace(term, count=token_count) for name, term in terms.items()}
        return terms, output.memory

    @torch.no_grad()
    def _draft_videos(
        self, videos: Sequence[LabelledVideo], reporter: ProgressReporter
    ) -> list[tuple[Draft, ...]]:
        """Return the best draft for each event of each video."""

        def crop_events(video: LabelledVideo) -> CroppedVideo:
            reporter.progress("Validating")
            source = video.source
            return source.name, [(span, self._crop(source, span)) for span, _ in video.events]

        drafted = self._validation_captioner.caption(map(crop_events, videos), reporter)
        return [drafts for _, drafts in drafted]

    @cached_property
    def _validation_captioner(self) -> SplitCaptioner:
        """This is made on first use, because the network moves to its device after `__init__`."""
        return SplitCaptioner(self.network, self.vocabulary, "validation videos")

    def _crop(self, video: VideoSource, span: Span) -> FeatureCrop:
        return crop_features(self.network.config, self._dataset.features_of(video), video, span)

    def _examples_of(self, video: LabelledVideo) -> list[CaptionExample]:
        """Return a video's examples, which together use every caption of its events."""
        events = video.events
        if self._training_config.max_events > 0:
            events = events[: self._training_config.max_events]
        # For each event, one version for each of its captions.
        versions_by_event = [
            [TokenisedEvent(video.source, span, self._tokenise(caption)) for caption in captions]
            for span, captions in events
        ]
        if not self.network.is_recurrent:
            return [(version,) for versions in versions_by_event for version in versions]
        # The nth example has every event's nth caption. Events with fewer captions repeat theirs.
        example_count = max((len(versions) for versions in versions_by_event), default=0)
        return [
            tuple(versions[index % len(versions)] for versions in versions_by_event)
            for index in range(example_count)
        ]

    def _tokenise(self, caption: str) -> tuple[int, ...]:
        """Return a caption's ids with the start and stop tokens. Only BMT never truncates it."""
        config = self.network.config
        special_tokens = self.network.special_tokens
        word_ids = self.vocabulary.encode(caption)
        if config.architecture != "bmt":
            word_ids = word_ids[: config.text_slots - 2]
        return (special_tokens.start, *word_ids, special_tokens.stop)
