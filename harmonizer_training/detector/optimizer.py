"""Muon (Jordan and others, 2024) for the convolutions, and AdamW for everything else."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.9
_WEIGHT_DECAY = 0.05
# Gives updates the size that AdamW's have, so that one learning rate serves both.
_UPDATE_RMS = 0.2
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


class MuonWithAdamW(torch.optim.AdamW):
    """Groups marked `orthogonal` get Muon. Torch's own takes no convolutions and needs bfloat16."""

    def __init__(self, groups: Iterable[dict[str, Any]]) -> None:
        super().__init__(groups, betas=(0.9, 0.99), weight_decay=0, foreach=True)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"] if group["orthogonal"] else ():
                state = self.state[weight]
                if not state:
                    state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
                momentum = state["momentum"].lerp_(weight.grad, 1 - _MOMENTUM)
                # In this order a channels-last weight is a matrix without being copied.
                ahead = weight.grad.lerp(momentum, _MOMENTUM).permute(0, 2, 3, 1)
                update = _orthogonalised(ahead.flatten(1))
                weight.mul_(1 - group["lr"] * _WEIGHT_DECAY)
                step_size = group["lr"] * _UPDATE_RMS * max(update.shape) ** 0.5
                weight.sub_(update.reshape(ahead.shape).permute(0, 3, 1, 2), alpha=step_size)
                weight.grad = None  # AdamW passes over a weight that has no gradient.
        return super().step(closure)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Brings the singular values near 1. Iterating on the small Gram matrix saves most of the work."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    gram = matrix @ matrix.T
    first, third, fifth = _NEWTON_SCHULZ
    product = None
    for remaining in reversed(range(4)):
        factor = torch.addmm(gram, gram, gram, beta=third, alpha=fifth)
        factor.diagonal().add_(first)
        product = factor if product is None else factor @ product
        if remaining:
            gram = factor @ gram @ factor
    assert product is not None
    return product @ matrix
