"""Orthogonal polynomials, for poly() and for the contrasts of ordered factors."""

from dataclasses import dataclass

import numpy as np

from selparity.core.arrays import Floats


@dataclass(frozen=True, slots=True, eq=False)
class Polynomials:
    """The three-term recurrence that makes polynomials orthonormal on some points."""

    centre: float
    shifts: tuple[float, ...]
    norms: tuple[float, ...]

    @classmethod
    def from_points(cls, points: Floats, degree: int) -> "Polynomials":
        centre = float(points.mean())
        x = points - centre
        shifts, norms = [], [float(np.sqrt(len(x)))]
        earlier, current = np.zeros_like(x), np.full_like(x, 1 / norms[0])
        for _ in range(degree):
            shifts.append(float(current @ (x * current)))
            following = (x - shifts[-1]) * current - norms[-1] * earlier
            norms.append(float(np.linalg.norm(following)))
            earlier, current = current, following / norms[-1]
        return cls(centre, tuple(shifts), tuple(norms))

    def evaluate_basis(self, points: Floats) -> Floats:
        """Return a row for each degree from 1 up."""
        x = points - self.centre
        rows = [np.zeros_like(x), np.full_like(x, 1 / self.norms[0])]
        for shift, last, norm in zip(self.shifts, self.norms[:-1], self.norms[1:], strict=True):
            rows.append(((x - shift) * rows[-1] - last * rows[-2]) / norm)
        return np.array(rows[2:])
