"""Adam or BertAdam, with the schedule, clipping, mixed precision and weight averaging around it."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from dvcapp.core.models.config import PaperTrainingConfig
from dvcapp.engine.devices import supports_bfloat16
from dvcapp.engine.papers.training.distributed import DistributedContext

# BertAdam has no bias correction. Adam's correction vanishes if its step count starts this high.
_STEP_WITHOUT_BIAS_CORRECTION = 1e6


class Optimiser:
    """Updates a network's trainable parameters, and holds all state that lasts between steps."""

    def __init__(
        self,
        network: nn.Module,
        config: PaperTrainingConfig,
        total_steps: int,
        distributed: DistributedContext,
    ) -> None:
        self._config = config
        self._total_steps = total_steps
        self._distributed = distributed
        self._parameters = {
            name: parameter
            for name, parameter in network.named_parameters()
            if parameter.requires_grad
        }
        parameters = list(self._parameters.values())
        device = distributed.device
        self._gradients = _allocate_flat_gradients(parameters, device)
        self._adam = _build_adam(parameters, config, device)
        # The exponential moving average of each parameter, if the configuration asks for one.
        self._averages: dict[str, Tensor] = {}
        if config.average:
            for name, parameter in self._parameters.items():
                self._averages[name] = parameter.detach().clone()
        self.precision = _choose_precision(config, device)
        self.scaler = torch.amp.GradScaler(device.type, enabled=self.precision == torch.float16)

    def state_tensors(self) -> dict[str, Tensor]:
        """Return the tensors of the state, and not copies, so that they can be overwritten."""
        tensors = {}
        for name, parameter in self._parameters.items():
            for kind, tensor in self._adam.state[parameter].items():
                tensors[f"{kind}/{name}"] = tensor
        for name, average in self._averages.items():
            tensors[f"average/{name}"] = average
        return tensors

    def autocast(self) -> torch.autocast:
        """Return the context in which to run the forward pass."""
        device_type = self._distributed.device.type
        if self.precision == torch.float32:
            return torch.autocast(device_type, enabled=False)
        return torch.autocast(device_type, dtype=self.precision)

    def zero_grad(self) -> None:
        self._gradients.zero_()

    def backward(self, loss: Tensor) -> None:
        """Add the gradients of one part of the batch's loss to those of the other parts."""
        self.scaler.scale(loss).backward()

    def step(self, steps_done: int) -> None:
        """Sum the gradients over all processes, and update the parameters."""
        config = self._config
        self._distributed.all_reduce(self._gradients)
        self.scaler.unscale_(self._adam)
        if config.clip:
            self._gradients *= (config.clip / (self._gradients.norm() + 1e-6)).clamp(max=1)

        factor = learning_rate_factor(steps_done / self._total_steps, config.warm_up)
        for group in self._adam.param_groups:
            group["lr"] = config.learning_rate * factor
        self.scaler.step(self._adam)
        self.scaler.update()

        # The decay starts low, so that the average soon forgets the initial weights.
        decay = min(config.average, (1 + steps_done) / (10 + steps_done))
        for name, average in self._averages.items():
            average.lerp_(self._parameters[name].detach(), 1 - decay)

    @contextmanager
    def use_averaged_weights(self) -> Iterator[None]:
        """Swap the moving averages into the network for the block, if there are any."""
        current_weights = {name: self._parameters[name].data for name in self._averages}
        for name, average in self._averages.items():
            self._parameters[name].data = average
        try:
            yield
        finally:
            for name, weights in current_weights.items():
                self._parameters[name].data = weights


def learning_rate_factor(progress: float, warm_up: float) -> float:
    """Return the schedule's factor: a linear rise to 1 at `warm_up`, then a linear fall to 0.

    Both arguments are fractions of all steps. Without any warm-up, the factor is always 1.
    """
    if warm_up == 0:
        return 1.0
    return min(progress / warm_up, (1 - progress) / (1 - warm_up))


def _allocate_flat_gradients(parameters: list[nn.Parameter], device: torch.device) -> Tensor:
    """Make every gradient a view of one buffer, so that a single all-reduce sums them all."""
    sizes = [parameter.numel() for parameter in parameters]
    buffer = torch.zeros(sum(sizes), device=device)
    for parameter, gradient in zip(parameters, buffer.split(sizes), strict=True):
        parameter.grad = gradient.view_as(parameter)
    return buffer


def _build_adam(
    parameters: list[nn.Parameter], config: PaperTrainingConfig, device: torch.device
) -> torch.optim.AdamW:
    """Build AdamW with its state already allocated, so that a resume file can fill it."""
    is_bert_adam = config.optimiser == "bert-adam"
    matrices = [parameter for parameter in parameters if parameter.dim() == 2]
    others = [parameter for parameter in parameters if parameter.dim() != 2]
    groups = [
        {"params": matrices, "weight_decay": config.weight_decay},
        {"params": others, "weight_decay": 0.0},
    ]
    adam = torch.optim.AdamW(groups, eps=1e-6 if is_bert_adam else 1e-8, fused=True)
    first_step = _STEP_WITHOUT_BIAS_CORRECTION if is_bert_adam else 0.0
    for parameter in parameters:
        adam.state[parameter] = {
            "step": torch.tensor(first_step, device=device),
            "exp_avg": torch.zeros_like(parameter),
            "exp_avg_sq": torch.zeros_like(parameter),
        }
    return adam


def _choose_precision(config: PaperTrainingConfig, device: torch.device) -> torch.dtype:
    if config.precision == "bf16":
        return torch.bfloat16
    if config.precision == "fp16":
        return torch.float16
    if config.precision == "auto" and device.type == "cuda":
        return torch.bfloat16 if supports_bfloat16(device) else torch.float16
    return torch.float32
