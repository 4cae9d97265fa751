"""Published risk scores, shown beside every estimate."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from diseases.answers import Answers, Floats, Predicate


@dataclass(frozen=True)
class ScoreColumns:
    """A score per patient, NaN where it does not apply. `low < high` when items are unknown.

    `terms` is (patients, items), NaN where an item is unknown or unused; for a regression
    `intercept` plus the terms is the log-odds.
    """

    low: Floats
    high: Floats
    terms: Floats
    variant: NDArray[np.intp]
    intercept: Floats | None = None

    @property
    def ranking(self) -> Floats:
        """The midpoint of `low` and `high`, by which validation ranks patients."""
        return (self.low + self.high) / 2


@dataclass(frozen=True)
class PointsItem:
    """An item that scores `points(value)`, from `min_points` to `max_points`.

    `value` is the answer to `field`, unless `get_value` computes it from several answers.
    """

    field: str
    points: Callable[[Floats], NDArray[Any]] = lambda value: value
    max_points: int = 1
    min_points: int = 0
    get_value: Callable[[Answers], Floats] | None = None


@dataclass(frozen=True)
class PointsScore:
    """A score that sums the points of its `items`, for patients to whom it `applies`."""

    name: str
    citation: str
    items: tuple[PointsItem, ...]
    applies: Predicate

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name,)

    @property
    def fields(self) -> tuple[str, ...]:
        return tuple(item.field for item in self.items)

    def __call__(self, answers: Answers) -> ScoreColumns:
        values = answers.get_matrix(self.fields)
        terms = np.empty_like(values)
        for column, item in enumerate(self.items):
            if item.get_value:
                values[:, column] = item.get_value(answers)
            terms[:, column] = item.points(values[:, column])
        unknown = np.isnan(values)
        terms[unknown] = 0
        total = np.where(self.applies(answers), terms.sum(axis=1), np.nan)
        low = total + unknown @ np.array([item.min_points for item in self.items], dtype=float)
        high = total + unknown @ np.array([item.max_points for item in self.items], dtype=float)
        terms[unknown] = np.nan
        return ScoreColumns(low, high, terms, np.zeros(len(answers), dtype=np.intp))


@dataclass(frozen=True)
class RegressionScore:
    """A logistic equation, or several variants of one, whose score is log-odds.

    `names` has one entry per variant. `equation` returns each row's variant index,
    intercept and term per entry of `fields`.
    """

    name: str
    names: tuple[str, ...]
    citation: str
    fields: tuple[str, ...]
    equation: Callable[[Answers], tuple[NDArray[np.intp], Floats, Floats]]
    applies: Predicate

    def __call__(self, answers: Answers) -> ScoreColumns:
        variant, intercept, terms = self.equation(answers)
        total = intercept + np.where(np.isnan(terms), 0, terms).sum(axis=1)
        log_odds = np.where(self.applies(answers), total, np.nan)
        return ScoreColumns(log_odds, log_odds, terms, variant, intercept)


PublishedScore = PointsScore | RegressionScore
