"""Goodall's adaptive rule: the running form of spatial whitening."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from brainrec.arrays import Floats


@dataclass(frozen=True, eq=False)
class Goodall:
    """A network whose outputs y solve `mixing @ y = x`, and become uncorrelated as it learns.

    `mixing` (Goodall's A) converges to a square root of the inputs' covariance. `seen` counts the
    blocks behind it. With a finite `memory`, in blocks, it forgets and so follows a drift.
    `floor` is a variance added to every input, without which a silent one's gain has no limit.
    """

    mixing: Floats
    seen: float = 0
    memory: float = np.inf
    floor: float = 0

    def whiten(self, block: Floats) -> Floats:
        """(channel, sample) inputs to outputs."""
        return np.asarray(np.linalg.solve(self.mixing, block), float)

    def after(self, block: Floats) -> Goodall:
        """One step of t dA/dt = (x y' - A) / 2, on a (channel, sample) block of zero mean."""
        unmixing = np.linalg.inv(self.mixing)
        outputs = unmixing @ block
        covariance = outputs @ outputs.T / block.shape[1] + self.floor * unmixing @ unmixing.T
        # A finite step would overshoot on an artefact, so none may more than double a gain.
        step = 1 / max(2 * min(self.seen + 1, self.memory), np.linalg.eigvalsh(covariance)[-1])
        mixing = self.mixing + step * (self.mixing @ covariance - self.mixing)
        return Goodall(mixing, self.seen + 1, self.memory, self.floor)
