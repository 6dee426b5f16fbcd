"""The training loop of every network, which resumes from its checkpoint."""

import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import torch
from torch import nn

from yeanay.base.files import replace_atomically

_WARMUP_STEPS, _CHECKPOINT_STEPS = 60, 250


def make_autocast() -> torch.autocast:
    """Returns a context that uses bfloat16 if the CPU has it, where it is five times as fast."""
    has_bfloat16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast("cpu", torch.bfloat16, enabled=has_bfloat16)


class Muon(torch.optim.Optimizer):
    """The Muon optimiser of Jordan et al.

    PyTorch's needs bfloat16, which many CPUs only emulate.
    """

    def __init__(self, matrices: list[nn.Parameter], decay: float) -> None:
        super().__init__(matrices, {"lr": 0, "decay": decay})

    @torch.no_grad()
    @make_autocast()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for matrix in (parameter for parameter in group["params"] if parameter.grad is not None):
            momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
            update = matrix.grad.lerp(momentum.lerp_(matrix.grad, 0.05), 0.95)
            wide = update if update.shape[0] <= update.shape[1] else update.T
            wide = wide / (wide.norm() + 1e-12)
            for _ in range(4):  # Newton-Schulz steps towards the nearest orthogonal matrix
                gram = wide @ wide.T
                polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
                wide = torch.addmm(wide, polynomial, wide, beta=3.4445)
            matrix.mul_(1 - group["lr"] * group["decay"])
            update_scale = 0.2 * max(matrix.shape) ** 0.5  # matches the RMS of Adam's updates
            matrix.sub_(
                wide if wide.shape == matrix.shape else wide.T, alpha=group["lr"] * update_scale
            )


def read_completed_steps(checkpoint: Path) -> int:
    return int(torch.load(checkpoint)[0]) if checkpoint.exists() else 0


def train_network(
    body: nn.Module,
    heads: nn.Module,
    compute_losses: Callable[[int], dict[str, torch.Tensor]],
    step_count: int,
    learning_rate: float,
    checkpoint: Path,
) -> None:
    """Trains the matrices of `body` with Muon and all other parameters with AdamW.

    The learning rate warms up and then decays linearly to zero. `compute_losses` receives the step
    index and returns named losses, whose sum is minimised.
    """
    matrices = [
        parameter
        for parameter in body.parameters()
        if parameter.ndim == 2 and min(parameter.shape) >= 64
    ]
    parameters = [*body.parameters(), *heads.parameters()]
    adam_parameters = [
        parameter for parameter in parameters if all(parameter is not matrix for matrix in matrices)
    ]
    optimisers = [
        Muon(matrices, 0.05),
        torch.optim.AdamW(adam_parameters, weight_decay=0.01, fused=True),
    ]
    components: list[nn.Module | torch.optim.Optimizer] = [body, heads, *optimisers]
    reported_steps, totals, start_time = 0, defaultdict[str, float](float), time.monotonic()
    if checkpoint.exists():
        reported_steps, states = torch.load(checkpoint)
        for component, state in zip(components, states, strict=True):
            component.load_state_dict(state)
    for step in range(reported_steps, step_count):
        with make_autocast():
            losses = compute_losses(step)
        torch.stack([*losses.values()]).sum().backward()
        for name, value in losses.items():
            totals[name] += value.item()
        nn.utils.clip_grad_norm_(parameters, 1, foreach=True)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = learning_rate * min(
                (step + 1) / _WARMUP_STEPS, 1, 1.5 * (1 - step / step_count)
            )
            optimiser.step()
            optimiser.zero_grad()
        if (step + 1) % _CHECKPOINT_STEPS == 0 or step + 1 == step_count:
            with replace_atomically(checkpoint) as temporary:
                torch.save(
                    (step + 1, [component.state_dict() for component in components]), temporary
                )
            means = [
                f"{name} {total / (step + 1 - reported_steps):.3f}"
                for name, total in totals.items()
            ]
            minutes = (time.monotonic() - start_time) / 60
            progress_message = ", ".join(
                [f"{step + 1} of {step_count}", *means, f"{minutes:.1f} min"]
            )
            print(f"{checkpoint.stem}: {progress_message}", flush=True)
            reported_steps = step + 1
            totals.clear()
