"""One step of either paper's optimiser, and everything that it remembers between steps."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from dvcapp.core.models.config import PaperTrainingConfig
from dvcapp.engine.papers.training.distributed import DistributedContext

_LONG_AGO = 1e6  # steps. Starting from here switches off Adam's bias correction, as BERT's does


class Optimiser:
    def __init__(
        self,
        network: nn.Module,
        recipe: PaperTrainingConfig,
        total_steps: int,
        team: DistributedContext,
    ) -> None:
        self._recipe, self._total_steps, self._team = recipe, total_steps, team
        self._named = {name: p for name, p in network.named_parameters() if p.requires_grad}
        trained, device = list(self._named.values()), team.device
        # One buffer holds every gradient, so that the processes add them up in one message.
        self._gradients = torch.zeros(sum(p.numel() for p in trained), device=device)
        for p, part in zip(
            trained, self._gradients.split([p.numel() for p in trained]), strict=True
        ):
            p.grad = part.view_as(p)
        bert = recipe.optimiser == "bert-adam"
        groups = [
            {"params": [p for p in trained if p.dim() == 2], "weight_decay": recipe.weight_decay},
            {"params": [p for p in trained if p.dim() != 2], "weight_decay": 0.0},
        ]
        self._adam = torch.optim.AdamW(groups, eps=1e-6 if bert else 1e-8, fused=True)
        for p in trained:
            moments = {name: torch.zeros_like(p) for name in ("exp_avg", "exp_avg_sq")}
            self._adam.state[p] = {"step": torch.tensor(_LONG_AGO * bert, device=device), **moments}
        self._average = [p.detach().clone() for p in trained] if recipe.average else []
        self.precision = _precision(recipe, device)
        self.scaler = torch.amp.GradScaler(device.type, enabled=self.precision == torch.float16)

    def tensors(self) -> dict[str, Tensor]:
        """Return its state itself, and not a copy, so that it can be saved or overwritten."""
        state = {
            f"{kind}/{name}": tensor
            for name, p in self._named.items()
            for kind, tensor in self._adam.state[p].items()
        }
        return state | {f"average/{n}": t for n, t in zip(self._named, self._average, strict=False)}

    def autocast(self) -> torch.autocast:
        mixed = self.precision != torch.float32
        return torch.autocast(self._team.device.type, self.precision if mixed else None, mixed)

    def step(self, loss: Tensor, done: int) -> None:
        """`loss` is this process's part of the batch's, and `done` counts the earlier steps."""
        recipe, trained = self._recipe, list(self._named.values())
        self._gradients.zero_()
        self.scaler.scale(loss).backward()
        self._team.all_reduce(self._gradients)
        self.scaler.unscale_(self._adam)
        if recipe.clip:
            self._gradients *= (recipe.clip / (self._gradients.norm() + 1e-6)).clamp(max=1)
        for group in self._adam.param_groups:
            group["lr"] = recipe.learning_rate * learning_rate_factor(
                done / self._total_steps, recipe.warm_up
            )
        self.scaler.step(self._adam)
        self.scaler.update()
        decay = min(recipe.average, (1 + done) / (10 + done))
        for average, p in zip(self._average, trained, strict=False):
            average.lerp_(p.detach(), 1 - decay)

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Let the network use its moving average, if it has one."""
        pairs = list(zip(self._named.values(), self._average, strict=False))
        own = [p.data for p, _ in pairs]
        for p, average in pairs:
            p.data = average
        try:
            yield
        finally:
            for (p, _), data in zip(pairs, own, strict=True):
                p.data = data


def learning_rate_factor(progress: float, warm_up: float) -> float:
    return min(progress / warm_up, (1 - progress) / (1 - warm_up)) if warm_up else 1.0


def _precision(recipe: PaperTrainingConfig, device: torch.device) -> torch.dtype:
    name = recipe.precision
    if name == "auto" and device.type == "cuda":
        name = "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    return {"bf16": torch.bfloat16, "fp16": torch.float16}.get(name, torch.float32)
