"""Fitting any of the papers' networks.

The order of examples and the dropout are drawn from the seed and the step's number alone. A run
therefore resumes exactly, and sees the same batches however many processes share them.
"""

import math
import random
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import torch
from torch import Tensor, nn

from dvcapp.core.errors import UserError
from dvcapp.core.models.config import EpochMetrics, PaperTrainingConfig
from dvcapp.core.progress import ProgressReporter
from dvcapp.engine.nn.losses import LossTerm
from dvcapp.engine.papers.training.distributed import DistributedContext
from dvcapp.engine.papers.training.optimiser import Optimiser
from dvcapp.engine.papers.training.resume import ResumeFile, TrainerState


class TrainingTask(Protocol):
    metric: str

    @property
    def network(self) -> nn.Module: ...

    @property
    def train_examples(self) -> Sequence[Any]: ...

    @property
    def validation_examples(self) -> Sequence[Any]: ...

    def losses(self, batch: Sequence[Any]) -> dict[str, LossTerm]:
        """Return the same names for any batch."""

    def evaluate(self, team: DistributedContext, reporter: ProgressReporter) -> float:
        """Judge the network on the validation videos. Higher is better."""


class Trainer:
    def __init__(
        self,
        task: TrainingTask,
        recipe: PaperTrainingConfig,
        team: DistributedContext,
        resume: ResumeFile,
        reporter: ProgressReporter,
    ) -> None:
        self._task, self._recipe, self._team = task, recipe, team
        self._resume, self._reporter = resume, reporter
        self._steps = math.ceil(len(task.train_examples) / recipe.batch)
        self._optimiser = Optimiser(task.network, recipe, recipe.epochs * self._steps, team)
        weights = task.network.state_dict()
        self._best = {name: tensor.clone() for name, tensor in weights.items()}
        self._tensors = self._optimiser.tensors()
        for prefix, tensors in (("weights", weights), ("best", self._best)):
            self._tensors |= {f"{prefix}/{name}": tensor for name, tensor in tensors.items()}
        place = TrainerState() if team.rank else resume.restore(self._tensors)
        self._place = team.broadcast(list(self._tensors.values()), place)
        if self._place.scaler:
            self._optimiser.scaler.load_state_dict(self._place.scaler)

    def fit(self, show: Callable[[list[EpochMetrics]], None]) -> list[EpochMetrics]:
        """Leave the network with its best epoch's weights, and call `show` after each epoch."""
        history, recipe = self._place.history, self._recipe
        if self._place.done:
            self._reporter.notice(f"Resuming after step {self._place.done:,}.")
        while len(history) < recipe.epochs and not self._stale():
            self._train(len(history))
            self._review()
            self._save()
            show(history)
        if len(history) < recipe.epochs:
            self._reporter.notice(f"Stopped early: no better epoch in the last {recipe.patience}.")
        self._task.network.load_state_dict(self._best)
        return history

    def _stale(self) -> bool:
        history = self._place.history
        return bool(history) and len(history) - best_epoch(history).number >= self._recipe.patience

    def _train(self, epoch: int) -> None:
        recipe, place, examples = self._recipe, self._place, self._task.train_examples
        order = random.Random(f"{recipe.seed} {epoch}").sample(examples, len(examples))
        self._task.network.train()
        for step in range(place.done - epoch * self._steps, self._steps):
            self._reporter.progress(f"Epoch {epoch + 1} of {recipe.epochs}", step, self._steps)
            dice = random.Random(f"{recipe.seed} {place.done} {self._team.rank}")
            torch.manual_seed(dice.getrandbits(62))
            loss, tokens = self._loss(order[step * recipe.batch : (step + 1) * recipe.batch])
            whole = float(self._team.all_reduce(loss.detach().clone()))
            if not math.isfinite(whole):
                cause = f"the loss stopped being a number at step {place.done + 1:,}"
                remedy = (
                    f"Lower learning_rate or set precision=fp32, and delete {self._resume.path}."
                )
                raise UserError("Training", cause, remedy)
            self._optimiser.step(loss * (tokens if recipe.summed else 1), place.done)
            place.done, place.loss_sum = place.done + 1, place.loss_sum + whole
            if self._resume.due:
                self._save()

    def _loss(self, batch: Sequence[Any]) -> tuple[Tensor, float]:
        """Return this process's part of the batch's loss, and the count behind its first term."""
        mine = self._team.shard(batch)
        with self._optimiser.autocast():
            terms = list(self._task.losses(mine or batch[:1]).values())
        part = float(bool(mine))  # a process with nothing to do still takes part in the sums
        counts = torch.tensor([part * term.count for term in terms], device=self._team.device)
        counts = self._team.all_reduce(counts).clamp(min=1)
        totals = torch.stack([term.weight * term.total for term in terms])
        return part * (totals / counts).sum(), float(counts[0])

    @torch.no_grad()
    def _review(self) -> None:
        task, place, size = self._task, self._place, self._recipe.batch
        number, loss = len(place.history) + 1, place.loss_sum / self._steps
        epoch = EpochMetrics(number, loss)
        task.network.eval()
        with self._optimiser.averaged():
            if task.validation_examples:
                total = torch.zeros((), device=self._team.device)
                for first in range(0, len(task.validation_examples), size):
                    self._reporter.progress("Validating")
                    batch = task.validation_examples[first : first + size]
                    total += self._loss(batch)[0] * len(batch) / len(task.validation_examples)
                score = task.evaluate(self._team, self._reporter)
                epoch = EpochMetrics(number, loss, float(self._team.all_reduce(total)), score)
            place.history.append(epoch)
            place.loss_sum = 0.0
            if best_epoch(place.history) is epoch:
                for name, tensor in task.network.state_dict().items():
                    self._best[name].copy_(tensor)

    def _save(self) -> None:
        if not self._team.rank:
            self._place.scaler = self._optimiser.scaler.state_dict()
            self._resume.save(self._tensors, self._place)


def best_epoch(history: Sequence[EpochMetrics]) -> EpochMetrics:
    return max(history, key=lambda epoch: epoch.sort_key)
