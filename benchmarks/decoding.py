"""Time greedy decoding with the key–value cache against decoding without, at the papers' sizes.

The weights are random, so nearly every sentence runs to the length limit.

Usage: python benchmarks/decoding.py [--device D]
"""

import argparse
import time

import torch

from dvcapp.core.models.presets import PRESETS
from dvcapp.engine.devices import choose_device, describe_device
from dvcapp.engine.papers.base import MaskedFeatures
from dvcapp.engine.papers.generation import generate
from dvcapp.engine.papers.networks import CAPTION_NETWORKS

# For each: spans, words in the vocabulary, and the most rows. BMT's are those of its 35 s sample.
CASES = {
    "bmt": (100, 10_172, {"audio": 36, "visual": 14}),
    "mart": (6, 3_500, {"visual": 98}),
    "vtransformer": (6, 3_500, {"visual": 100}),
}


def main(device: torch.device) -> None:
    for name, (count, words, rows) in CASES.items():
        torch.manual_seed(0)
        design = PRESETS[name][0]
        network = CAPTION_NETWORKS[name](design, words).to(device).eval()
        shares, sources = torch.rand(count, 1, device=device), {}
        for modality, most in rows.items():
            features = torch.randn(count, most, design.width_of(modality), device=device)
            sources[modality] = MaskedFeatures(
                features, torch.arange(most, device=device) < shares * most
            )
        generate(network, sources)  # warm-up
        seconds, tokens = [], []
        for cached in (True, False):
            began = time.perf_counter()
            found = generate(network, sources, use_cache=cached).beams
            seconds.append(time.perf_counter() - began)
            tokens.append([beams[0].token_ids for beams in found])
        same = sum(first == second for first, second in zip(*tokens, strict=True))
        print(
            f"{name} on {describe_device(device)}: {seconds[1] / seconds[0]:.1f}× faster "
            f"({seconds[0]:.2f} s against {seconds[1]:.2f} s); "
            f"the same tokens for {same} of {count} spans",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    main(choose_device(parser.parse_args().device))
