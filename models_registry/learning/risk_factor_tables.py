"""Lookup tables over every combination of RF-CL's five risk factors.

A combination is a base-3 code, with a digit per factor: 0 for unknown, 1 for no and 2 for yes.
"""

from functools import cache
from itertools import product
from math import factorial
from typing import NamedTuple

import numpy as np

from models_registry.learning.features import Floats, Ints

FACTOR_COUNT = 5
GROUP_COUNT = 3  # of 0-1, 2-3 and 4-5 risk factors
DIGIT_VALUES = 3 ** np.arange(FACTOR_COUNT)
CODES = np.arange(3**FACTOR_COUNT)
DIGITS = CODES[:, None] // DIGIT_VALUES % 3
SUBSETS = np.array(list(product((0, 1), repeat=FACTOR_COUNT)))


class EffectTables(NamedTuple):
    """The factors' effects, as linear functions of the log-odds under each of `group_weights`.

    The factors are interchangeable, so few weights and few functions are distinct. For each code,
    `weight_indices` gives its row of `group_weights`, and `effect_indices` the columns of
    `effect_weights` for its five Shapley values and then its five swings.
    """

    group_weights: Floats
    weight_indices: Ints
    effect_weights: Floats
    effect_indices: Ints


@cache
def get_group_weights() -> Floats:
    """Return the probability of each risk factor group for each code, as (243, 3)."""
    if_present = np.array([0.5, 0.0, 1.0])[DIGITS][:, None]
    subset_probabilities = np.where(SUBSETS, if_present, 1 - if_present).prod(axis=2)
    return subset_probabilities @ np.eye(GROUP_COUNT)[SUBSETS.sum(axis=1) // 2]


@cache
def get_effect_tables() -> EffectTables:
    group_weights, weight_indices = np.unique(get_group_weights(), axis=0, return_inverse=True)
    selectors = np.eye(len(group_weights), dtype=np.intp)[weight_indices]  # (codes, weights)
    subset_codes = DIGITS * DIGIT_VALUES @ SUBSETS.T
    shapley_values = np.einsum("csw,sf->cfw", selectors[subset_codes], _count_orderings())
    increments = (DIGITS == 0) * DIGIT_VALUES
    swings = selectors[CODES[:, None] + 2 * increments] - selectors[CODES[:, None] + increments]
    effects = np.hstack([shapley_values / factorial(FACTOR_COUNT), swings])
    effect_weights, effect_indices = np.unique(
        effects.reshape(-1, len(group_weights)), axis=0, return_inverse=True
    )
    return EffectTables(
        group_weights, weight_indices, effect_weights.T, effect_indices.reshape(len(CODES), -1)
    )


def _count_orderings() -> Ints:
    """Return the Shapley weight of each of `SUBSETS` for each factor times 5!, as (32, 5)."""
    by_size = np.array(
        [factorial(size) * factorial(FACTOR_COUNT - 1 - size) for size in range(FACTOR_COUNT)]
    )
    return (2 * SUBSETS - 1) * by_size[SUBSETS.sum(axis=1, keepdims=True) - SUBSETS]
