"""A second torch device, "sim", that computes on the CPU and keeps a GPU's rules.

It refuses tensors from two devices in one operation, float64, `.numpy()` and the operators that
only the CPU has. It tests no real kernel, and enters no branch for `device.type == "cuda"`.

Importing this module changes torch for good, and rests on an experimental API of torch's. So only
the processes that the `gpu` fixture starts import it.
"""

from collections import Counter
from functools import cache

import torch
from torch.utils._python_dispatch import return_and_correct_aliasing
from torch.utils._pytree import tree_leaves
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

from dvcapp.engine import devices

_setup_privateuseone_for_python_backend("sim")
torch.sim.get_amp_supported_dtype = lambda: [torch.bfloat16, torch.float16]

SIM = torch.device("sim", 0)
aten = torch.ops.aten
# A GPU takes indices from the CPU in these.
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
FACTORIES = (
    aten.empty.memory_format,
    aten.empty_strided.default,
    aten.arange.default,
    aten.arange.start,
    aten.arange.start_step,
    aten.eye.default,
    aten.eye.m,
)

devices.visible_gpus = lambda: [SIM]
matches_by_fault = Counter()  # its keys are the faults in force
errors_in_backward = []


def set_faults(faults):
    matches_by_fault.clear()
    matches_by_fault.update(dict.fromkeys(faults, 0))


class SimTensor(torch.Tensor):
    """A tensor on the simulated device. Its numbers are in `on_cpu`."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, on_cpu):
        if on_cpu.dtype == torch.float64:
            raise TypeError("float64 on the simulated device, which MPS would refuse")
        tensor = cls._make_wrapper_subclass(
            cls,
            on_cpu.shape,
            on_cpu.stride(),
            on_cpu.storage_offset(),
            dtype=on_cpu.dtype,
            device=SIM,
        )
        tensor.on_cpu = on_cpu
        return tensor

    def tolist(self):
        return self.on_cpu.tolist()

    def __repr__(self):
        return repr(self.on_cpu)

    @property
    def data(self):
        return self.detach()

    @data.setter
    def data(self, other):
        self.on_cpu = other.on_cpu

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        return run_operator(operator, *args, **(kwargs or {}))


operator_name = cache(str)


def raise_faults(operator, args):
    for fault in matches_by_fault:
        if fault.operator not in operator_name(operator):
            continue
        if fault.when is not None and not fault.when([*filter(torch.is_tensor, tree_leaves(args))]):
            continue
        matches_by_fault[fault] += 1
        failures = matches_by_fault[fault] - fault.after
        if failures > 0 and (fault.times is None or failures <= fault.times):
            error = getattr(torch, fault.error.class_name, RuntimeError)(fault.error.text)
            is_in_backward = torch._C._current_graph_task_id() != -1
            if not is_in_backward:
                raise error
            errors_in_backward.append(error)


def backward_then_raise(*args, **kwargs):
    """Raise a backward pass's fault at its end, because one from inside would abort the process."""
    errors_in_backward.clear()
    original_backward(*args, **kwargs)
    if errors_in_backward:
        raise errors_in_backward[0]


original_backward, torch.autograd.backward = torch.autograd.backward, backward_then_raise


def map_leaves(function, value):
    if type(value) in (list, tuple):
        return type(value)([map_leaves(function, each) for each in value])
    return function(value)


def run_operator(operator, *args, **kwargs):
    raise_faults(operator, args)
    if operator.namespace != "aten":
        raise NotImplementedError(f"{operator} is for the CPU only")

    def unwrap_any(value):
        return value.on_cpu if isinstance(value, SimTensor) else value

    def unwrap(value):
        if isinstance(value, torch.Tensor) and not isinstance(value, SimTensor) and value.dim():
            raise RuntimeError(f"{operator}: expected all tensors to be on the same device")
        return unwrap_any(value)

    is_copy = operator is aten.copy_.default
    cpu_args = []
    for position, argument in enumerate(args):
        may_mix = is_copy or (position == 1 and operator.overloadpacket in INDEXING)
        cpu_args.append(map_leaves(unwrap_any if may_mix else unwrap, argument))
    cpu_kwargs = {
        name: "cpu" if name == "device" else map_leaves(unwrap, value)
        for name, value in kwargs.items()
    }
    result = operator(*cpu_args, **cpu_kwargs)
    if is_copy:
        return args[0]
    if torch.device(kwargs.get("device") or SIM).type != SIM.type:
        return result
    result = map_leaves(lambda each: SimTensor(each) if torch.is_tensor(each) else each, result)
    if operator._schema.is_mutable:
        return return_and_correct_aliasing(operator, args, kwargs, result)
    return result


def register(operator):
    library.impl(operator, lambda *a, **k: run_operator(operator, *a, **k), "PrivateUse1")


def copy_from(source, target, non_blocking=False):
    return run_operator(aten.copy_.default, target, source)


library = torch.library.Library("aten", "IMPL")
library.impl("_copy_from", copy_from, "PrivateUse1")
register(aten._local_scalar_dense.default)  # for `torch.tensor` of a list of such tensors
for factory in FACTORIES:
    register(factory)
