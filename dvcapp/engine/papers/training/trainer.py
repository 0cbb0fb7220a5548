"""The training loop for all of the papers' networks, with validation and early stopping.

The order of the examples and the dropout masks are drawn from the seed and the step's number, and
from no earlier random state. A run therefore resumes exactly, and has the same batches however
many processes share them.
"""

import math
import operator
import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, Protocol

import torch
from torch import Tensor, nn

from dvcapp.core.errors import UserError
from dvcapp.core.models.config import EpochMetrics, PaperTrainingConfig
from dvcapp.core.progress import ProgressReporter
from dvcapp.engine.accumulation import GradientAccumulator
from dvcapp.engine.nn.losses import LossTerm
from dvcapp.engine.papers.training.distributed import DistributedContext
from dvcapp.engine.papers.training.optimiser import Optimiser
from dvcapp.engine.papers.training.resume import ResumeFile, TrainerState


class TrainingTask(Protocol):
    """A network with its examples, its loss and its validation metric."""

    metric: str  # the name of what `evaluate` returns

    @property
    def network(self) -> nn.Module: ...

    @property
    def train_examples(self) -> Sequence[Any]: ...

    @property
    def validation_examples(self) -> Sequence[Any]: ...

    def losses(self, batch: Sequence[Any]) -> dict[str, LossTerm]:
        """Return a batch's loss terms. Every batch must give the same names in the same order."""

    def evaluate(self, distributed: DistributedContext, reporter: ProgressReporter) -> float:
        """Return the metric on the validation videos. Higher is better."""

    def with_pam_metrics(self, epoch: EpochMetrics, term_losses: Sequence[float]) -> EpochMetrics:
        """Add the modulation loss, from each term's validation loss, and the α of `evaluate`."""


class Trainer:
    """Trains a task's network, and continues from the resume file if there is one."""

    def __init__(
        self,
        task: TrainingTask,
        config: PaperTrainingConfig,
        distributed: DistributedContext,
        resume_file: ResumeFile,
        reporter: ProgressReporter,
    ) -> None:
        self._task = task
        self._config = config
        self._distributed = distributed
        self._resume_file = resume_file
        self._reporter = reporter
        self._steps_per_epoch = math.ceil(len(task.train_examples) / config.batch)
        total_steps = config.epochs * self._steps_per_epoch
        self._optimiser = Optimiser(task.network, config, total_steps, distributed)
        self._accumulator = GradientAccumulator(distributed.device, reporter)

        weights = task.network.state_dict()
        self._best_weights = {name: tensor.clone() for name, tensor in weights.items()}
        # Everything that the resume file holds. These are the live tensors, and not copies.
        self._saved_tensors = self._optimiser.state_tensors()
        for name, tensor in weights.items():
            self._saved_tensors[f"weights/{name}"] = tensor
        for name, tensor in self._best_weights.items():
            self._saved_tensors[f"best/{name}"] = tensor

        state = TrainerState()
        if distributed.is_main_process:
            state = resume_file.restore(self._saved_tensors)
        self._state = distributed.broadcast(list(self._saved_tensors.values()), state)
        if self._state.scaler:
            self._optimiser.scaler.load_state_dict(self._state.scaler)

    def fit(self, on_epoch_end: Callable[[list[EpochMetrics]], None]) -> list[EpochMetrics]:
        """Train, load the best epoch's weights into the network, and return every epoch's metrics.

        `on_epoch_end` is called with the metrics so far.
        """
        history = self._state.history
        if self._state.done > 0:
            self._reporter.notice(f"Resuming after step {self._state.done:,}.")
        while len(history) < self._config.epochs:
            if self._is_out_of_patience():
                self._reporter.notice(
                    "Stopped early, because the validation score stopped improving "
                    f"(patience={self._config.patience})."
                )
                break
            self._train_epoch(len(history))
            self._finish_epoch()
            self._save()
            on_epoch_end(history)
        self._task.network.load_state_dict(self._best_weights)
        return history

    def _is_out_of_patience(self) -> bool:
        history = self._state.history
        if not history:
            return False
        return len(history) - best_epoch(history).number >= self._config.patience

    def _train_epoch(self, epoch_index: int) -> None:
        """Run the steps of an epoch that are not yet done."""
        config = self._config
        examples = self._task.train_examples
        shuffled = random.Random(f"{config.seed} {epoch_index}").sample(examples, len(examples))
        stage = f"Epoch {epoch_index + 1} of {config.epochs}"
        first_step = self._state.done - epoch_index * self._steps_per_epoch
        self._task.network.train()
        for step in range(first_step, self._steps_per_epoch):
            self._reporter.progress(stage, step, self._steps_per_epoch)
            self._train_step(shuffled[step * config.batch : (step + 1) * config.batch])
            if self._resume_file.is_save_due:
                self._save()

    def _train_step(self, batch: Sequence[Any]) -> None:
        state = self._state
        seed_source = random.Random(f"{self._config.seed} {state.done} {self._distributed.rank}")
        torch.manual_seed(seed_source.getrandbits(62))

        batch_loss = float(self._distributed.all_reduce(self._backward(batch)))
        if not math.isfinite(batch_loss):
            raise UserError(
                "Training",
                f"the loss became NaN or infinite at step {state.done + 1:,}",
                f"Lower learning_rate or set precision=fp32, and delete {self._resume_file.path}.",
            )
        self._optimiser.step(state.done)
        state.done += 1
        state.loss_sum += batch_loss

    def _backward(self, batch: Sequence[Any]) -> Tensor:
        """Backpropagate this process's part of the batch's loss, and return that part.

        Each term is divided by its count over the whole batch. The processes sum their counts
        exactly once a step, even if only some of them run out of memory and begin again.
        """
        shard, shard_weight = self._shard(batch)
        counts: Tensor | None = None

        def backward(micro_batch: Sequence[Any]) -> Tensor:
            nonlocal counts
            if counts is None and len(micro_batch) < len(shard):
                with torch.no_grad():
                    parts = [self._terms(part) for part in self._accumulator.split(shard)]
                counts = self._batch_counts(_add_up(parts), shard_weight)
            terms = self._terms(micro_batch)
            if counts is None:
                counts = self._batch_counts(terms, shard_weight)
            loss = shard_weight * _term_means(terms, counts).sum()
            # The first count of a captioner is its number of tokens.
            self._optimiser.backward(loss * float(counts[0]) if self._config.summed else loss)
            return loss.detach()

        return torch.stack(self._accumulator.run(backward, shard, self._optimiser.zero_grad)).sum()

    def _shard(self, batch: Sequence[Any]) -> tuple[Sequence[Any], float]:
        """Return this process's examples of a batch, and the weight of their loss."""
        shard = self._distributed.shard(batch)
        if not shard:
            # This process must still join the all-reduces, so it runs an example with no weight.
            return batch[:1], 0.0
        return shard, 1.0

    def _terms(self, examples: Sequence[Any]) -> list[LossTerm]:
        with self._optimiser.autocast():
            return list(self._task.losses(examples).values())

    def _batch_counts(self, terms: Sequence[LossTerm], shard_weight: float) -> Tensor:
        """Return each term's count, summed over all processes."""
        local_counts = [shard_weight * term.count for term in terms]
        counts = torch.tensor(local_counts, device=self._distributed.device)
        return self._distributed.all_reduce(counts).clamp(min=1)

    @torch.no_grad()
    def _finish_epoch(self) -> None:
        """Validate, add the epoch to the history, and keep its weights if it is the best so far."""
        task = self._task
        state = self._state
        task.network.eval()
        with self._optimiser.use_averaged_weights():
            epoch = EpochMetrics(len(state.history) + 1, state.loss_sum / self._steps_per_epoch)
            if task.validation_examples:
                term_losses = self._validation_losses()
                score = task.evaluate(self._distributed, self._reporter)
                epoch = replace(epoch, validation_loss=sum(term_losses), score=score)
                epoch = task.with_pam_metrics(epoch, term_losses)
            state.history.append(epoch)
            state.loss_sum = 0.0
            if best_epoch(state.history) is epoch:
                for name, tensor in task.network.state_dict().items():
                    self._best_weights[name].copy_(tensor)

    def _validation_losses(self) -> list[float]:
        """Return each term's mean over the validation batches, weighted by their sizes."""
        examples = self._task.validation_examples
        batch_size = self._config.batch
        total = torch.zeros((), device=self._distributed.device)
        for first in range(0, len(examples), batch_size):
            self._reporter.progress("Validating")
            batch = examples[first : first + batch_size]
            shard, shard_weight = self._shard(batch)
            terms = _add_up(self._accumulator.run(self._terms, shard))
            losses = shard_weight * _term_means(terms, self._batch_counts(terms, shard_weight))
            total = total + losses * len(batch) / len(examples)
        term_losses: list[float] = self._distributed.all_reduce(total).tolist()
        return term_losses

    def _save(self) -> None:
        if self._distributed.is_main_process:
            self._state.scaler = self._optimiser.scaler.state_dict()
            self._resume_file.save(self._saved_tensors, self._state)


def _add_up(parts: Sequence[Sequence[LossTerm]]) -> list[LossTerm]:
    """Return each term's sum over the micro-batches."""
    return [reduce(operator.add, same_terms) for same_terms in zip(*parts, strict=True)]


def _term_means(terms: Sequence[LossTerm], counts: Tensor) -> Tensor:
    return torch.stack([term.weight * term.total for term in terms]) / counts


def best_epoch(history: Sequence[EpochMetrics]) -> EpochMetrics:
    """Return the epoch with the highest score. Ties go to the lower loss, then the later epoch."""
    return max(history, key=lambda epoch: epoch.sort_key)
