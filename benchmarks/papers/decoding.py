"""Time greedy decoding with and without the key–value cache, at the papers' model sizes.

The weights are random, so nearly every caption runs to the length limit.

Usage: python benchmarks/papers/decoding.py [--device D]
"""

import argparse
import time
from dataclasses import dataclass

import torch

from dvcapp.core.models.presets import PRESETS
from dvcapp.engine.devices import choose_device, describe_device
from dvcapp.engine.papers.base import CaptionNetwork, FeatureBatch, MaskedFeatures
from dvcapp.engine.papers.generation import generate
from dvcapp.engine.papers.networks import CAPTION_NETWORKS


@dataclass(frozen=True)
class Workload:
    span_count: int
    vocabulary_size: int
    max_rows: dict[str, int]  # by modality


# BMT's row counts are those of its 35 s sample video.
WORKLOADS = {
    "bmt": Workload(span_count=100, vocabulary_size=10_172, max_rows={"audio": 36, "visual": 14}),
    "mart": Workload(span_count=6, vocabulary_size=3_500, max_rows={"visual": 98}),
    "vtransformer": Workload(span_count=6, vocabulary_size=3_500, max_rows={"visual": 100}),
}


def random_features(network: CaptionNetwork, workload: Workload) -> FeatureBatch:
    """Return a batch in which each span fills a random fraction of the rows."""
    device = network.device
    fractions = torch.rand(workload.span_count, 1, device=device)
    features = {}
    for modality, max_rows in workload.max_rows.items():
        width = network.config.width_of(modality)
        rows = torch.randn(workload.span_count, max_rows, width, device=device)
        mask = torch.arange(max_rows, device=device) < fractions * max_rows
        features[modality] = MaskedFeatures(rows, mask)
    return features


def time_generation(
    network: CaptionNetwork, features: FeatureBatch, *, use_cache: bool
) -> tuple[float, list[tuple[int, ...]]]:
    """Return the seconds that generation took, and each span's token ids."""
    started = time.perf_counter()
    output = generate(network, features, use_cache=use_cache)
    elapsed_s = time.perf_counter() - started
    return elapsed_s, [beams[0].token_ids for beams in output.beams]


def main(device: torch.device) -> None:
    for architecture, workload in WORKLOADS.items():
        torch.manual_seed(0)
        config, _ = PRESETS[architecture]
        network = CAPTION_NETWORKS[architecture](config, workload.vocabulary_size).to(device).eval()
        features = random_features(network, workload)
        generate(network, features)  # warm-up
        cached_s, cached_ids = time_generation(network, features, use_cache=True)
        uncached_s, uncached_ids = time_generation(network, features, use_cache=False)
        equal_count = sum(
            cached == uncached for cached, uncached in zip(cached_ids, uncached_ids, strict=True)
        )
        print(
            f"{architecture} on {describe_device(device)}: {uncached_s / cached_s:.1f}× faster "
            f"({cached_s:.2f} s against {uncached_s:.2f} s); "
            f"the same tokens for {equal_count} of {workload.span_count} spans",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    main(choose_device(parser.parse_args().device))
