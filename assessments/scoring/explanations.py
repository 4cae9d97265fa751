"""The part of a result that explains its estimate: interval, contributions, evidence and rules."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import cast

import numpy as np

from assessments.scoring import Scores
from assessments.scoring.estimates import CombinedEstimator
from assessments.scoring.types import Result, ResultRule
from biostatistics import Z_95
from diseases.answers import Floats
from diseases.definition import Disease
from diseases.estimation import LogOdds, to_probability
from diseases.evidence import EvidenceTerm
from models_registry.learning.predictor import Explanation
from models_registry.rule_formatting import serialize_rule, serialize_rules
from models_registry.serving import ServedModel

MAX_MODEL_TERM_RULES = 5
MIN_RULE_LOG_ODDS = 0.05  # a smaller term would read as "1 times as high"


class ExplanationBuilder:
    """Builds per-row explanations. Columns are converted to lists once, for performance."""

    def __init__(self, scores: Scores, estimator: CombinedEstimator, log_odds: LogOdds) -> None:
        self._disease, self._model = scores.disease, estimator.model
        self._prevalence = estimator.prevalence.value
        predictor, inputs = self._model.predictor, log_odds.model_inputs
        explanation = predictor.explain(inputs)
        self._intervals = _compute_intervals(explanation, log_odds).tolist()
        self._baselines = (explanation.baseline + estimator.prevalence.offset).tolist()
        self._model_terms = np.where(np.isnan(inputs), np.nan, explanation.contributions).tolist()
        self._evidence_terms = log_odds.terms.tolist()
        self._rule_indices = predictor.rules.select_rules(
            inputs, explanation.contributions
        ).tolist()
        swings = explanation.swings * np.isnan(scores.answers.get_matrix(self._model.inputs))
        swings[:, [scores.disease.fields[name].is_retired for name in self._model.inputs]] = 0
        self._ask_next = np.where(swings.max(axis=1) > 0, swings.argmax(axis=1), -1).tolist()

    def explain(self, row: int, result: Result, known: dict[str, float]) -> set[str]:
        """Fill in `result` for the patient at `row`, and return the fields that it counts."""
        model, probability = self._model, result["probability"]
        assert probability is not None
        pairs = zip(model.inputs, self._model_terms[row], strict=True)
        model_terms = {name: term for name, term in pairs if not math.isnan(term)}
        baseline = self._baselines[row]
        reference = to_probability(baseline) if self._prevalence is None else self._prevalence
        is_above = bool(probability > reference)
        rules = list(self._get_model_rules(row, model_terms, known, is_above))
        contributions, counted = dict(model_terms), set(model_terms)
        for term, log_ratio in zip(
            self._disease.evidence_terms, self._evidence_terms[row], strict=True
        ):
            if math.isnan(log_ratio):
                continue
            conditions = self._select_conditions(term, known)
            name = conditions[0][0]
            contributions[name] = log_ratio
            if log_ratio:
                counted.update(term.fields)
                ratio = math.exp(log_ratio)
                result["evidence"].append(
                    {"field": name, "likelihood_ratio": ratio, "source": term.source}
                )
                rules.append(_format_term_rule(self._disease, conditions, ratio, term, is_above))
        ranked = sorted(contributions.items(), key=lambda pair: -abs(pair[1]))
        interval, ask_next = self._intervals[row], self._ask_next[row]
        result["estimated_by"] = "model"
        result["outcome"], result["population"] = model.card.outcome, model.card.population
        result["prevalence"] = self._prevalence
        result["model"] = {"id": str(model.id), "method": model.method, "version": model.number}
        result["interval"] = None if math.isnan(interval[0]) else interval
        result["rules"], result["baseline"] = rules, baseline
        result["contributions"] = [{"field": name, "log_odds": term} for name, term in ranked]
        result["ask_next"] = model.inputs[ask_next] if ask_next >= 0 else None
        return counted

    def _get_model_rules(
        self, row: int, terms: dict[str, float], known_values: dict[str, float], is_above: bool
    ) -> Iterator[ResultRule]:
        """Yield the mined rules that the patient meets or, for a model with none, its terms."""
        if self._model.predictor.rules.rules and self._prevalence is not None:
            rules = _format_mined_rules(self._disease, self._model, self._prevalence, is_above)
            yield from (rules[index] for index in self._rule_indices[row] if index >= 0)
        elif self._model.predictor.is_exact:
            ranked = sorted(terms.items(), key=lambda pair: -abs(pair[1]))
            for name, term in ranked[:MAX_MODEL_TERM_RULES]:
                if abs(term) > MIN_RULE_LOG_ODDS:
                    conditions = ((name, "==", known_values[name]),)
                    yield _format_term_rule(
                        self._disease, conditions, math.exp(term), None, is_above
                    )

    def _select_conditions(
        self, term: EvidenceTerm, known_values: dict[str, float]
    ) -> tuple[tuple[str, str, float], ...]:
        """Return the answers that `term` depends on: only the abnormal ones, if there are any."""
        fields = self._disease.fields
        names = [name for name in term.fields if name in known_values]
        abnormal = [name for name in names if fields[name].is_abnormal(known_values[name])]
        return tuple((name, "==", known_values[name]) for name in abnormal or names)


def _compute_intervals(explanation: Explanation, log_odds: LogOdds) -> Floats:
    """Return 95% bounds as (patients, 2), with NaN where an applied term has no known error."""
    is_applied = abs(log_odds.terms) > 0
    variance = np.square(np.where(is_applied, log_odds.standard_errors, 0)).sum(axis=1)
    model_margins = np.array([explanation.low, explanation.high]) - explanation.log_odds
    margins = np.sqrt(np.square(model_margins) + Z_95**2 * variance) * [[-1], [1]]
    return to_probability(log_odds.total + margins).T


@lru_cache(maxsize=48)
def _format_mined_rules(
    disease: Disease, model: ServedModel, prevalence: float, is_above: bool
) -> list[ResultRule]:
    """Return the model's rules for a patient above `prevalence`, or for one below it."""
    return [
        cast(ResultRule, rule | {"against_estimate": (rule["ratio"] > 1) != is_above})
        for rule in serialize_rules(disease, model.predictor, prevalence)
    ]


@lru_cache(maxsize=4096)
def _format_term_rule(
    disease: Disease,
    conditions: tuple[tuple[str, str, float], ...],
    ratio: float,
    term: EvidenceTerm | None,
    is_above: bool,
) -> ResultRule:
    source = term.source if term else ""
    rule = serialize_rule(disease, conditions, ratio=ratio, patients=None, source=source)
    return cast(ResultRule, rule | {"against_estimate": (ratio > 1) != is_above})
