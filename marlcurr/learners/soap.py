"""Adam in the eigenbasis of each layer's gradients: SOAP (Vyas et al., 2024), on the side of the layer's inputs.

Observations are strongly correlated, and what tells one action from another lies in their small directions. Adam
scales each input by itself, so it moves slowly along those. Here it scales each direction instead.
"""

from typing import Any

import torch
from torch import Tensor, nn

from marlcurr.learners.optimizer import Optimizer
from marlcurr.networks.dense import Dense

BLOCK = 256
"""The most inputs that share one basis, so that a wide layer's cost grows only with its width."""
PERIOD = 50
"""Steps between two choices of the bases. Earlier ones come at the powers of two."""


class Soap(Optimizer):
    """A `Dense` layer's bias counts as one more input. Other parameters get plain Adam."""

    _decay = 0.99

    def __init__(self, module: nn.Module, lr: float, max_grad_norm: float) -> None:
        super().__init__(module, lr, max_grad_norm)
        places = {parameter: place for place, parameter in enumerate(self._parameters)}
        layers = [each for each in module.modules() if isinstance(each, Dense)]
        self._pairs = [(places[layer.weight], places[layer.bias]) for layer in layers]
        self._plain = sorted(set(places.values()).difference(*self._pairs))
        joined = [torch.cat([layer.weight, layer.bias]).detach() for layer in layers]
        self._gradients, self._changes = ([torch.zeros_like(each) for each in joined] for _ in range(2))
        self._blocks, self._change_blocks = _blocks(self._gradients), _blocks(self._changes)
        self._moves = [torch.zeros_like(block) for block in self._blocks]
        self._moved = [self._parameters[place] for pair in self._pairs for place in pair]
        self._pieces = [piece for change in self._changes for piece in (change[:-1], change[-1:])]
        self._state |= self._moments(self._moves + [self._parameters[place] for place in self._plain]) | {
            "bases": [torch.eye(len(block), dtype=block.dtype, device=block.device) for block in self._blocks],
            "spreads": [block.new_zeros(len(block), len(block)) for block in self._blocks],
        }

    @torch.no_grad()
    def review(self, count: int) -> None:
        """Now and then, choose new bases and carry Adam's moments over to them. That waits for a GPU."""
        if count % PERIOD and (count > PERIOD or count & (count - 1)):
            return
        parts: Any = (self._state[name] for name in ("spreads", "bases", "means", "squares"))
        for spread, basis, mean, square in zip(*parts, strict=False):
            new = torch.linalg.eigh(spread.to("cpu", torch.float64)).eigenvectors.to(basis)
            turn = new.T @ basis
            basis.copy_(new)
            mean.copy_(turn @ mean)
            square.copy_(turn.square() @ square)

    def _move(self, gradients: list[Tensor], skip: Tensor | None) -> None:
        for (weight, bias), joined in zip(self._pairs, self._gradients, strict=True):
            torch.cat([gradients[weight], gradients[bias]], out=joined)
            if skip is not None:
                joined.masked_fill_(skip.bool(), 0)
        bases, turned = self._state["bases"], []
        for block, basis, spread in zip(self._blocks, bases, self._state["spreads"], strict=True):
            spread.addmm_(block, block.T, beta=self._decay)
            turned.append(basis.T @ block)
        torch._foreach_zero_(self._moves)
        plain = [self._parameters[place] for place in self._plain]
        self._adam(self._moves + plain, turned + [gradients[place] for place in self._plain], skip)
        for basis, move, change in zip(bases, self._moves, self._change_blocks, strict=True):
            torch.mm(basis, move, out=change)
        torch._foreach_add_(self._moved, self._pieces)


def _blocks(matrices: list[Tensor]) -> list[Tensor]:
    return [block for matrix in matrices for block in matrix.tensor_split(-(-len(matrix) // BLOCK))]
