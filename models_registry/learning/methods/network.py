"""A one-hidden-layer perceptron with connection pruning, which scikit-learn does not provide."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from models_registry.learning.features import Floats, Ints, Mask

WEIGHT_DECAY = 0.1  # L2 penalty, relative to a loss summed over rows
MAX_ITERATIONS = 40
PRUNING_TOLERANCE = 0.01  # maximum loss of balanced accuracy


@dataclass(frozen=True)
class NetworkBatch:
    """Inputs and targets with rows on the last axis, which is fastest for small networks."""

    inputs: Floats  # (n_columns + 1, n_rows); the last input is 1, for the bias
    weighted_targets: Floats  # (n_classes, n_rows); one-hot, scaled by class weight

    @classmethod
    def from_arrays(cls, X: Floats, y: Ints, class_weights: Floats) -> NetworkBatch:
        return cls(np.vstack([X.T, np.ones(len(X))]), np.diag(class_weights)[:, y])

    def take(self, rows: Ints) -> NetworkBatch:
        return NetworkBatch(
            self.inputs.take(rows, axis=1), self.weighted_targets.take(rows, axis=1)
        )


@dataclass(frozen=True)
class PrunableNetwork:
    """A tanh hidden layer and softmax output. The last column of each weight matrix is the bias."""

    hidden_weights: Floats  # (n_hidden, n_columns + 1)
    output_weights: Floats  # (n_classes, n_hidden + 1)
    is_connected: Mask  # mask of the unpruned `hidden_weights`

    @classmethod
    def initialize(
        cls, batch: NetworkBatch, n_hidden: int, rng: np.random.Generator
    ) -> PrunableNetwork:
        """Return a fully connected network with `n_hidden` units and random weights."""
        input_count, n_classes = len(batch.inputs), len(batch.weighted_targets)
        hidden_weights = rng.normal(0, input_count**-0.5, (n_hidden, input_count))
        output_weights = rng.normal(0, 0.5, (n_classes, n_hidden + 1))
        return cls(hidden_weights, output_weights, np.ones(hidden_weights.shape, dtype=bool))

    @property
    def connected_inputs(self) -> Mask:
        """Mask of the input columns that have at least one connection."""
        return self.is_connected[:, :-1].sum(axis=0) > 0

    def predict_proba(self, batch: NetworkBatch) -> Floats:
        return self._run_forward_pass(batch)[1].T

    def find_correct_rows(self, batch: NetworkBatch) -> Mask:
        """Return the mask of the rows of `batch` that are classified correctly."""
        return self.predict_proba(batch).argmax(axis=1) == batch.weighted_targets.argmax(axis=0)

    def fit(self, batch: NetworkBatch) -> PrunableNetwork:
        """Return a copy trained on `batch` by L-BFGS, starting from the current weights."""
        initial_weights = np.concatenate(
            [self.hidden_weights[self.is_connected], self.output_weights.ravel()]
        )
        options = {"maxiter": MAX_ITERATIONS, "ftol": 1e-4}
        result = minimize(
            self.compute_loss, initial_weights, (batch,), "L-BFGS-B", jac=True, options=options
        )
        return self._replace_weights(result.x)

    def compute_loss(self, weights: Floats, batch: NetworkBatch) -> tuple[float, Floats]:
        """Return the penalized cross-entropy on `batch` and its gradient at the flat `weights`."""
        network = self._replace_weights(weights)
        hidden, probabilities = network._run_forward_pass(batch)
        output_error = probabilities * batch.weighted_targets.sum(axis=0) - batch.weighted_targets
        hidden_error = (network.output_weights[:, :-1].T @ output_error) * (1 - hidden**2)
        output_gradient = np.column_stack([output_error @ hidden.T, output_error.sum(axis=1)])
        gradient = np.concatenate(
            [(hidden_error @ batch.inputs.T)[self.is_connected], output_gradient.ravel()]
        )
        cross_entropy = -np.vdot(batch.weighted_targets, np.log(probabilities + 1e-300))
        penalty = WEIGHT_DECAY * weights @ weights / 2
        return float(cross_entropy + penalty), gradient + WEIGHT_DECAY * weights

    def prune_connections(self, batch: NetworkBatch) -> PrunableNetwork:
        """Return a copy with the least salient connections removed, retrained on `batch`.

        The number removed per step is halved whenever balanced accuracy falls by more than
        `PRUNING_TOLERANCE`.
        """
        min_accuracy = self._compute_balanced_accuracy(batch) - PRUNING_TOLERANCE
        network, prune_count = self, int(self.is_connected[:, :-1].sum()) // 2
        while prune_count:
            candidate = network._remove_connections(prune_count).fit(batch)
            if candidate._compute_balanced_accuracy(batch) >= min_accuracy:
                network = candidate
                prune_count = min(prune_count, int(network.is_connected[:, :-1].sum()) // 2)
            else:
                prune_count //= 2
        return network

    def _remove_connections(self, count: int) -> PrunableNetwork:
        """Return a copy without the `count` least salient connections.

        Saliency is the absolute weight times the largest absolute outgoing weight of its hidden
        unit.
        """
        saliency = (
            np.abs(self.hidden_weights) * np.abs(self.output_weights[:, :-1]).max(axis=0)[:, None]
        )
        saliency[~self.is_connected] = saliency[:, -1] = np.inf
        is_connected = self.is_connected.copy()
        is_connected.flat[saliency.argsort(axis=None)[:count]] = False
        return replace(self, is_connected=is_connected)

    def _compute_balanced_accuracy(self, batch: NetworkBatch) -> float:
        class_totals = batch.weighted_targets.sum(axis=1)
        correct_totals = batch.weighted_targets @ self.find_correct_rows(batch)
        return float((correct_totals[class_totals > 0] / class_totals[class_totals > 0]).mean())

    def _replace_weights(self, weights: Floats) -> PrunableNetwork:
        hidden_weights = np.zeros(self.hidden_weights.shape)
        hidden_weights[self.is_connected] = weights[: -self.output_weights.size]
        return PrunableNetwork(
            hidden_weights,
            weights[-self.output_weights.size :].reshape(self.output_weights.shape),
            self.is_connected,
        )

    def _run_forward_pass(self, batch: NetworkBatch) -> tuple[Floats, Floats]:
        """Return the hidden activations and the class probabilities for `batch`."""
        hidden = np.tanh(self.hidden_weights @ batch.inputs)
        scores = self.output_weights[:, :-1] @ hidden + self.output_weights[:, -1:]
        exponentials = np.exp(scores - scores.max(axis=0))
        return hidden, exponentials / exponentials.sum(axis=0)
