"""Prior correction: convert predictions from one prevalence to another by a log-odds offset."""

import math

import numpy as np
from numpy.typing import ArrayLike

from models_registry.learning.features import Floats


def compute_prevalence_offset(source: float, target: float) -> float:
    """Return `logit(target) - logit(source)`."""
    return math.log(target / (1 - target)) - math.log(source / (1 - source))


def shift_probability(probability: ArrayLike, offset: float) -> Floats:
    """Return `expit(logit(probability) + offset)`. Probabilities of 0 and 1 are unchanged."""
    values = np.asarray(probability, dtype=float)
    scaled = values * math.exp(offset)
    return scaled / (scaled + (1 - values))
