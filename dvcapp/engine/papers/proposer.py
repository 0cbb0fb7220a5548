"""Event spans from BMT's proposal generator. A video longer than its window is seen in several."""

import math
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import torch
from torch import Tensor

from dvcapp.core.models.config import Modality
from dvcapp.core.progress import Reporter
from dvcapp.core.time import Span, to_seconds, to_us
from dvcapp.engine.extractors.model_features import Supply
from dvcapp.engine.extractors.provider import Streams, footage_of
from dvcapp.engine.papers.base import Sources
from dvcapp.engine.papers.collate import Crop, batched
from dvcapp.engine.papers.proposal_generator import (
    ProposalGenerator,
    clipped,
    long_enough,
    suppress,
    top,
)
from dvcapp.media.probe import Media


def window_starts(duration_s: float, window_s: float) -> list[float]:
    """Windows overlap by half, so any event up to half a window long lies whole in one."""
    return [n * window_s / 2 for n in range(max(1, math.ceil(2 * duration_s / window_s) - 1))]


def window(network: ProposalGenerator, streams: Streams, start_s: float) -> Crop:
    made = {}
    for modality, stream in streams.items():
        rows = stream.rows[_first_row(network, modality, start_s) :][: network.cells(modality)]
        width = network.design.width_of(modality)
        made[modality] = rows if len(rows) else np.zeros((1, width), np.float32)
    return made


def filled(network: ProposalGenerator, windows: Sequence[Crop]) -> Sources:
    lengths = {modality: network.cells(modality) for modality in network.design.features}
    return batched(windows, next(network.parameters()).device, lengths)


@torch.no_grad()
def proposals(
    network: ProposalGenerator, streams: Streams, duration_s: float, count: int, reporter: Reporter
) -> Tensor:
    """Return start, end and confidence, best first: of `count` a window, those that survive NMS."""
    design, found = network.design, []
    starts, quarter = window_starts(duration_s, design.window), design.window / 4
    for n, start_s in enumerate(starts):
        reporter.progress("Finding events", n, len(starts))
        raw, _ = network(filled(network, [window(network, streams, start_s)]))
        rows = torch.cat(
            [
                each[0].cpu()
                + torch.tensor([_first_row(network, m, start_s) * design.stride_of(m), 0, 0])
                for m, each in network.candidates(raw).items()
            ]
        )
        # Each window answers for the centres in its middle half, and the outer ones for the rest.
        low = start_s + quarter if n else -math.inf
        high = start_s + 3 * quarter if n < len(starts) - 1 else math.inf
        own = rows[(rows[:, 0] >= low) & (rows[:, 0] < high)]
        found.append(top(long_enough(clipped(own, duration_s)), count))
    return suppress(top(torch.cat(found), count * len(starts)), design.nms)


def confident(rows: Tensor, threshold: float) -> list[Span]:
    """Return the spans that reach the threshold, and in any case the best one."""
    kept = (row for n, row in enumerate(rows.tolist()) if not n or row[2] >= threshold)
    return sorted(Span(to_us(start), to_us(end)) for start, end, _ in kept)


def _first_row(network: ProposalGenerator, modality: Modality, start_s: float) -> int:
    return round(start_s / network.design.stride_of(modality))


class LearnedProposer:
    def __init__(self, network: ProposalGenerator, supply: Supply) -> None:
        self.network = network.eval()
        self._supply = supply

    def provenance(self, detail: int) -> object:
        return asdict(self.network.design)

    def propose(
        self, media: Media, detail: int, reporter: Reporter
    ) -> tuple[list[Span], tuple[float, ...]]:
        """Each step of `detail` doubles the proposals that are kept, and lowers the threshold."""
        design, duration_s = self.network.design, to_seconds(media.duration_us)
        streams = self._supply.streams(footage_of(media), reporter)
        count = math.ceil(design.top * 2.0**detail)
        rows = proposals(self.network, streams, duration_s, count, reporter)
        strength = [0.0] * (math.ceil(duration_s) + 1)
        for *edges, confidence in reversed(rows.tolist()):
            for edge_s in edges:
                strength[round(edge_s)] = round(confidence, 2)
        spans = confident(rows, design.threshold ** (2.0**detail))
        end_us = media.duration_us
        return [Span(s.start_us, min(s.end_us, end_us)) for s in spans], tuple(strength)
