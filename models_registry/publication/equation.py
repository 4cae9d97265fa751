"""The machine-readable equation of a model version: the content of equation.json."""

import re
from dataclasses import asdict

import numpy as np

from diseases.definition import Disease
from diseases.fields import Choice, Field, Number
from models_registry.learning import rf_cl
from models_registry.learning.additive.model import AdditiveModel
from models_registry.learning.additive.predictor import AdditivePredictor
from models_registry.learning.predictor import Predictor
from models_registry.learning.updated_rf_cl import UpdatedRfClPredictor
from models_registry.model_card import HOSPITAL_SOURCE
from models_registry.publication.derivations import describe_derivations
from models_registry.publication.disclosure import round_towards
from models_registry.publication.evidence import describe_findings, describe_tests
from models_registry.reports.types import JsonObject
from models_registry.serving import Policy, ServedModel, resolve_card_prevalence

FORMAT = "pretest-equation/1"
PROCEDURE = [
    "Code each answer as in the table of variables: a number in its stated unit, 1 for yes and 0 "
    "for no, or a choice's index from 0. An unknown answer is nan. Then apply the "
    "derivations in order. Formulas are in Python syntax; a "
    "comparison with nan is false, known(x) is true unless x is nan, and expit is the inverse of "
    "logit.",
    "M(answers) is the sum of the model's components, plus the prevalence offset.",
    "If a lower-bounded variable was unknown until derived, and M is lower with it than with "
    "it unknown, M takes it as unknown.",
    "Let untested be M with the fields of every test unknown. M takes as unknown the fields of a "
    "test that has result conditions if a test that supersedes it was entered, or if M with that "
    "test alone is below untested for a positive result, or above it for a negative or normal "
    "one. A test is entered if any of its result fields is known. Let model be M of what remains.",
    "An evidence term is the log ratio of its first case whose condition holds, and is absent if "
    "none does. Let pretest be untested plus the terms of findings. Then evaluate the "
    "terms of tests.",
    "In the order listed, remove the term of each test that an entered test supersedes. If the "
    "superseding result is negative, its term becomes the lower of the two.",
    "Of the terms in one group, keep only the greatest positive and the least negative. If there "
    "is a minimum negative ratio, the sum of all negative terms is at least its logarithm. The "
    "log-odds are model plus the remaining terms.",
    "If a test with a term and a boundary is negative, repeat steps 3 to 7 with the boundary's "
    "values, and again with that test's fields unknown. The log-odds are at least the lower of "
    "these two results.",
    "The probability is expit(log-odds). Pretest gives none if a required answer is unknown or a "
    "withholding rule applies. Validation takes the fields of reference tests as unknown.",
]
ADDITIVE_DEFINITION = [
    "Use the equation whose tests are exactly those with a known input. Its value is the "
    "intercept plus, for each known input, that input's constant and the sum of its coefficients "
    "times its basis functions. An unknown input adds 0: nothing is imputed.",
    "For an input x, let t = (x - start) / width. A basis function is min(max(t, 0), 1), minus "
    "ln(1 - t) if it has a lower tail and t < 0, plus ln(t) if it has an upper tail and t > 1.",
]
RF_CL_DEFINITION = [
    "Let age be at most max_age, or reference_age if unknown. male is 1 if sex is male_index, 0.5 "
    "if unknown, or else 0. typical is 1 if chest_pain_type is typical_index. non_anginal is 1 if "
    "chest_pain_type is known and is neither typical_index nor atypical_index, and dyspnoea is "
    "not 1. Otherwise both are 0.",
    "For group = 1, 2 and 3, z(group) is the intercept plus each coefficient times the variable, "
    "or the product of the two variables, that it is named after. Raise each z to the greatest z "
    "of any lower group. Groups 1, 2 and 3 are 0-1, 2-3 and 4-5 risk factors.",
    "Cholesterol from cholesterol_threshold counts as dyslipidaemia, and systolic_bp from "
    "systolic_threshold as hypertension. p is the mean of expit(z) over every combination of yes "
    "and no for the unknown risk factors. The value is calibration_intercept + calibration_slope "
    "* logit(p).",
]


def build_equation(disease: Disease, model: ServedModel, policy: Policy) -> JsonObject | None:
    """Return the equation of `model` under `policy`, or None if it has no closed form."""
    components = _list_components(model.predictor, HOSPITAL_SOURCE in model.card.sources)
    if not components:
        return None
    prevalence = resolve_card_prevalence(model.card, model.id, policy)
    derivations = describe_derivations(disease)
    names = {*model.inputs, *model.card.required}
    names.update(*(re.findall(r"\w+", rule["when"]) for rule in derivations))
    names |= {name for fields in disease.test_fields.values() for name in fields}
    names |= {name for term in disease.evidence_terms for name in term.fields}
    return {
        "format": FORMAT,
        "disease": disease.key,
        "version": model.number,
        "outcome": model.card.outcome,
        "population": model.card.population,
        "procedure": PROCEDURE,
        "variables": [_describe_variable(field) for field in disease.fields if field.name in names],
        "derivations": derivations,
        "required": model.card.required,
        "lower_bounded": list(disease.lower_bounded_fields),
        "components": components,
        "prevalence_offset": prevalence.offset if prevalence else 0.0,
        "prevalence_origin": prevalence.origin if prevalence else "unset",
        "findings": describe_findings(disease, model.inputs),
        "tests": describe_tests(disease, model.inputs),
        "min_negative_ratio": disease.min_negative_ratio,
        "withholding_rules": [text for _, _, text in disease.withholding_rules],
    }


def _describe_variable(field: Field) -> JsonObject:
    variable: JsonObject = {"name": field.name, "label": field.label}
    if isinstance(field, Number):
        return variable | {"kind": "number", "unit": field.unit.name}
    if isinstance(field, Choice):
        return variable | {"kind": "choice", "choices": list(field.words)}
    return variable | {"kind": "yes_no"}


def _list_components(predictor: Predictor, is_confidential: bool) -> list[JsonObject]:
    if isinstance(predictor, UpdatedRfClPredictor):
        correction = _describe_additive(predictor.correction.model, is_confidential)
        return [_describe_rf_cl(predictor.equation), correction]
    if isinstance(predictor, AdditivePredictor):
        return [_describe_additive(predictor.model, is_confidential)]
    return [_describe_rf_cl(predictor)] if isinstance(predictor, rf_cl.RfClPredictor) else []


def _describe_rf_cl(predictor: rf_cl.RfClPredictor) -> JsonObject:
    return {
        "kind": "rf_cl",
        "definition": RF_CL_DEFINITION,
        "risk_factors": list(rf_cl.RISK_FACTORS),
        "coefficients": asdict(predictor.coefficients),
        "constants": asdict(predictor.encoding)
        | {"calibration_intercept": predictor.intercept, "calibration_slope": predictor.slope},
    }


def _describe_additive(model: AdditiveModel, is_confidential: bool) -> JsonObject:
    """Describe `model` without its training ranges. `is_confidential` masks extreme knots too."""
    basis, names = model.basis, [feature.name for feature in model.features]
    starts, ends = basis.starts.copy(), basis.starts + basis.widths
    if is_confidential:
        for column, feature in enumerate(model.features):
            indices = basis.membership[column].nonzero()[0]
            if feature.kind != "number" or not len(indices):
                continue
            (first, last), (minimum, maximum) = indices[[0, -1]], model.ranges[:, column]
            if minimum != 0 and np.isclose(starts[first], minimum, rtol=1e-13, atol=0):
                starts[first] = round_towards(float(starts[first]), float(ends[first]))
            if np.isclose(ends[last], maximum, rtol=1e-13, atol=0):
                ends[last] = round_towards(float(ends[last]), float(starts[last]))
    is_moved = (starts != basis.starts) | (ends != basis.starts + basis.widths)
    widths = np.where(is_moved, ends - starts, basis.widths)
    # Between the published knots, the rescaled functions equal the original ones.
    scales, origins = widths / basis.widths, (starts - basis.starts) / basis.widths - model.centre
    rows = {
        name: mask.nonzero()[0]
        for name, mask in zip(names, basis.membership, strict=True)
        if mask.any()
    }
    tests = {
        bit: [name for name, own in zip(names, model.test_bits, strict=True) if own == bit]
        for bit in sorted(set(model.test_bits.tolist()) - {0})
    }
    return {
        "kind": "additive",
        "definition": ADDITIVE_DEFINITION,
        "tests": {" or ".join(inputs): inputs for inputs in tests.values()},
        "masked_inputs": [name for name, indices in rows.items() if is_moved[indices].any()],
        "basis": {
            name: [
                {
                    "start": float(starts[index]),
                    "width": float(widths[index]),
                    "lower_tail": index in basis.lower_tail_indices,
                    "upper_tail": index in basis.upper_tail_indices,
                }
                for index in indices
            ]
            for name, indices in rows.items()
        },
        "equations": [
            {
                "tests": [" or ".join(inputs) for bit, inputs in tests.items() if bit & test_mask],
                "intercept": float(equation.intercept),
                "terms": {
                    name: {
                        "constant": float(equation.weights[indices] @ origins[indices]),
                        "coefficients": (equation.weights * scales)[indices].tolist(),
                    }
                    for name, indices in rows.items()
                },
            }
            for test_mask, equation in enumerate(model.equations)
        ],
    }
