"""Piecewise-linear basis functions of the additive model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from models_registry.learning.features import Floats, Ints, Mask


@dataclass(frozen=True, eq=False)
class PiecewiseLinearBasis:
    """Basis functions that each increase linearly from 0 to 1 over an interval of one feature.

    Function i covers `starts[i]` to `starts[i] + widths[i]` of feature `columns[i]`. The functions
    in `lower_tail_indices` and `upper_tail_indices` are extrapolated logarithmically beyond that
    end, which keeps them strictly monotone and limits the influence of outliers.
    """

    n_features: int
    columns: Ints
    starts: Floats
    widths: Floats
    lower_tail_indices: Ints
    upper_tail_indices: Ints

    def __len__(self) -> int:
        return len(self.columns)

    def select_functions(self, is_selected: Mask) -> PiecewiseLinearBasis:
        """Return the basis of the functions where `is_selected`, on the same features."""
        new_indices = is_selected.cumsum() - 1
        return PiecewiseLinearBasis(
            self.n_features,
            self.columns[is_selected],
            self.starts[is_selected],
            self.widths[is_selected],
            new_indices[self.lower_tail_indices[is_selected[self.lower_tail_indices]]],
            new_indices[self.upper_tail_indices[is_selected[self.upper_tail_indices]]],
        )

    def build_design_matrix(self, X: Floats) -> Floats:
        """Return the transposed design matrix of `X`, of shape (len(self) + n_features, n_samples).

        The first rows are the basis function values, which are 0 for unknown features. The
        remaining rows indicate whether each feature is known.
        """
        function_count, (columns, starts, scales) = len(self), self._affine_maps
        values = X.T.copy()
        is_unknown = np.isnan(values)
        np.copyto(values, self._origins[:, None], where=is_unknown)
        # The rows after the basis values are a buffer for the tails before they receive the
        # indicators.
        design = np.empty((max(len(columns), function_count + self.n_features), len(X)))
        # All indices are in range. mode="clip" only avoids NumPy's intermediate buffer for `out`.
        distances = values.take(columns, axis=0, out=design[: len(columns)], mode="clip")
        distances -= starts
        distances *= scales
        basis_values, tails = distances[:function_count], distances[function_count:]
        basis_values.clip(0.0, 1.0, out=basis_values)
        if len(cells := np.flatnonzero(tails > 0)):  # few values are beyond the outer knots
            tail_rows, samples = np.divmod(cells, len(X))
            functions, signs = self._tail_targets
            extrapolations = signs[tail_rows] * np.log1p(tails.ravel()[cells])
            basis_values[functions[tail_rows], samples] += extrapolations
        design[function_count : function_count + self.n_features] = ~is_unknown
        return design[: function_count + self.n_features]

    @cached_property
    def membership(self) -> Mask:
        """Whether each function belongs to each feature, of shape (n_features, len(self))."""
        return np.arange(self.n_features)[:, None] == self.columns

    @cached_property
    def _origins(self) -> Floats:
        """The lowest knot of each feature, at which all of its basis functions are 0."""
        origin = np.zeros(self.n_features)
        columns, first_indices = np.unique(self.columns, return_index=True)
        origin[columns] = self.starts[first_indices]
        return origin

    @cached_property
    def _tail_targets(self) -> tuple[Ints, Floats]:
        """The function that each tail extends, and its sign: lower tails, then upper tails."""
        lower, upper = self.lower_tail_indices, self.upper_tail_indices
        return np.append(lower, upper), np.repeat([-1.0, 1.0], [len(lower), len(upper)])

    @cached_property
    def _affine_maps(self) -> tuple[Ints, Floats, Floats]:
        """Column, start and scale of the normalized distance for each function, then each tail."""
        indices = np.concatenate(
            [np.arange(len(self)), self.lower_tail_indices, self.upper_tail_indices]
        )
        starts = np.append(self.starts, self.starts[self.lower_tail_indices])
        starts = np.append(starts, (self.starts + self.widths)[self.upper_tail_indices])
        scales = 1 / self.widths[indices]
        scales[len(self) : len(self) + len(self.lower_tail_indices)] *= -1
        return self.columns[indices], starts[:, None], scales[:, None]
