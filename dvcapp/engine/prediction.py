"""Captions a whole split of a dataset with one of the papers' models, in batches of videos."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import torch

from dvcapp.core.dataset import VideoSource
from dvcapp.core.errors import ModelError, UserError
from dvcapp.core.jobs import PredictJob, VideoPredictions
from dvcapp.core.progress import NestedReporter, ProgressReporter
from dvcapp.engine.captioners.base import EngineLoadContext
from dvcapp.engine.devices import choose_device
from dvcapp.engine.extractors.provider import FeatureProvider
from dvcapp.engine.loading import load_paper_captioner, load_proposer
from dvcapp.engine.papers.collate import crop_features
from dvcapp.engine.papers.split_captioner import CroppedVideo, SplitCaptioner


@torch.no_grad()
def predict(job: PredictJob, reporter: ProgressReporter) -> Iterator[VideoPredictions]:
    """Yield the captions of each video. Videos without usable features are left out."""
    provider = FeatureProvider(job.runtime, choose_device(job.runtime.device))
    captioner = load_paper_captioner(EngineLoadContext(str(job.source), provider, reporter))
    network = captioner.network
    proposer = None if job.proposer is None else load_proposer(job.proposer, provider)

    def crop_events(video: VideoSource, nested: ProgressReporter) -> CroppedVideo:
        features = provider.load_for_model(network.config, video, nested)
        if proposer is not None:
            spans, _ = proposer.propose_from_features(features, video.duration_us, 0, nested)
            video = replace(video, spans=tuple(spans))
        spans = sorted(span for span in video.spans if span.length_us > 0)
        crops = [crop_features(network.config, features, video, span) for span in spans]
        return video.name, list(zip(spans, crops, strict=True))

    videos = _usable(job.videos, crop_events, reporter)
    split_captioner = SplitCaptioner(network, captioner.vocabulary, "videos")
    for name, drafts in split_captioner.caption(videos, reporter):
        yield VideoPredictions(name, drafts)


def _usable(
    videos: Sequence[VideoSource],
    crop_events: Callable[[VideoSource, ProgressReporter], CroppedVideo],
    reporter: ProgressReporter,
) -> Iterator[CroppedVideo]:
    """Yield the videos that have features. Raises `UserError` if none has."""
    errors = []
    nested = NestedReporter(reporter)
    for done, video in enumerate(videos):
        try:
            yield crop_events(video, nested.start_item("Captioning", done, len(videos)))
        except ModelError:  # an extractor is at fault, so every video would fail
            raise
        except UserError as error:
            errors.append(error)
    if errors:
        if len(errors) == len(videos):
            raise errors[0]
        reporter.notice(f"Videos left out: {len(errors)}. The first: {errors[0]}")
