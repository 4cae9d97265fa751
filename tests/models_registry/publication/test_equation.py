import json
from dataclasses import replace

import numpy as np
import pytest

from assessments.scoring.estimates import CombinedEstimator
from diseases import get_disease, list_disease_keys
from diseases.estimation import to_probability
from diseases.parsing import parse_answers
from models_registry.publication.equation import build_equation
from models_registry.publication.equation_document import build_equation_sections
from models_registry.serving import Policy, resolve_prevalence
from tests.support.equation_reader import apply_derivations, compute_probability
from tests.support.random_patients import (
    generate_patients,
    load_starter_model,
    train_local_model,
    update_starter_model,
)

pytestmark = pytest.mark.slow


def recalibrate_starter_model(key):
    model = load_starter_model(key)
    return replace(model, predictor=model.predictor.recalibrate(0.4, 0.8, np.eye(2) / 100))


def export_equation(key, model):
    policy = Policy(1, 0.07, 0.1, 0.3, prevalence_offset=-0.6, offset_version_id=model.id)
    equation = json.loads(
        json.dumps(build_equation(get_disease(key), model, policy), allow_nan=False)
    )
    return equation, CombinedEstimator(get_disease(key), model, resolve_prevalence(model, policy))


def recompute_probabilities(equation, answers):
    names = answers.fields.names
    return [
        compute_probability(
            equation,
            dict(zip(names, row, strict=True)),
            [name for name in equation["lower_bounded"] if answers.is_derived(name)[index]],
        )
        for index, row in enumerate(answers.values.tolist())
    ]


@pytest.mark.parametrize("key", list_disease_keys())
@pytest.mark.parametrize(
    "load_model",
    [load_starter_model, recalibrate_starter_model, train_local_model, update_starter_model],
)
def test_equation_independent_reader_matches_product(key, load_model):
    equation, estimator = export_equation(key, load_model(key))
    answers = parse_answers(get_disease(key), generate_patients(key, 200))[0]
    for component in equation["components"]:
        for name in component.get("masked_inputs", ()):
            first, last = component["basis"][name][0], component["basis"][name][-1]
            clipped = answers[name].clip(first["start"], last["start"] + last["width"])
            answers = answers.with_values({name: clipped})

    expected = to_probability(estimator.estimate(answers).total)

    assert recompute_probabilities(equation, answers) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("key", list_disease_keys())
def test_equation_derivations_match_product(key):
    equation, _ = export_equation(key, train_local_model(key))
    answers = parse_answers(get_disease(key), generate_patients(key, 500))[0]
    names = [variable["name"] for variable in equation["variables"]]
    compared_names = [
        name for name in names if name in get_disease(key).predictors or name == "pregnant"
    ]
    entered = np.where(answers.units == 0, answers.entered, answers.values)

    rows = [
        apply_derivations(equation, dict(zip(answers.fields.names, row, strict=True)))
        for row in entered.tolist()
    ]

    actual = [[row[name] for name in compared_names] for row in rows]
    np.testing.assert_allclose(actual, answers.get_matrix(compared_names), atol=1e-6)


def test_equation_knot_at_extreme_value_is_masked_and_exact_between_knots():
    model = train_local_model("diabetes")
    additive, column = model.predictor.model, model.inputs.index("bmi")
    first, last = additive.basis.membership[column].nonzero()[0][[0, -1]]
    ranges = additive.ranges.copy()
    ranges[:, column] = additive.basis.starts[[first, last]] + [0, additive.basis.widths[last]]
    predictor = replace(model.predictor, model=replace(additive, ranges=ranges))

    equation, estimator = export_equation("diabetes", replace(model, predictor=predictor))

    basis = equation["components"][0]["basis"]["bmi"]
    low, high = basis[0]["start"], basis[-1]["start"] + basis[-1]["width"]
    assert ranges[0, column] < low < high < ranges[1, column]
    patients = [
        {"age": 50, "sex": "male", "bmi": bmi} for bmi in np.linspace(low, high, 30).tolist()
    ]
    answers = parse_answers(get_disease("diabetes"), patients)[0]
    expected = to_probability(estimator.estimate(answers).total)
    assert recompute_probabilities(equation, answers) == pytest.approx(expected, abs=1e-9)


def test_equation_document_contains_every_coefficient():
    equation, _ = export_equation("heart", update_starter_model("heart"))
    sections = build_equation_sections(equation)
    cells = {cell for s in sections for table in s.tables for row in table.rows for cell in row}
    published, correction = equation["components"]
    expected = [*published["coefficients"].values(), *published["constants"].values()]
    for entry in correction["equations"]:
        expected.append(entry["intercept"])
        for term in entry["terms"].values():
            expected += [term["constant"], *term["coefficients"]]
    assert set(map(str, expected)) <= cells
