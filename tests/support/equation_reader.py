"""Compute a probability from equation.json alone. This module must import nothing of Pretest."""

import itertools
import math
from math import nan


def is_known(value):
    return not math.isnan(value)


def compute_expit(log_odds):
    return 1 / (1 + math.exp(-log_odds))


def compute_logit(probability):
    return math.log(probability / (1 - probability))


def evaluate_formula(formula, values):
    names = {
        "known": is_known,
        "expit": compute_expit,
        "logit": compute_logit,
        "min": min,
        "max": max,
        "nan": nan,
    }
    return bool(formula) and eval(formula, {"__builtins__": {}}, values | names)


def evaluate_basis(function, value):
    distance = (value - function["start"]) / function["width"]
    if distance < 0:
        return -math.log(1 - distance) if function["lower_tail"] else 0
    if distance > 1:
        return 1 + math.log(distance) if function["upper_tail"] else 1
    return distance


def evaluate_additive(component, values):
    known_tests = {
        test
        for test, names in component["tests"].items()
        if any(is_known(values[n]) for n in names)
    }
    (equation,) = (entry for entry in component["equations"] if set(entry["tests"]) == known_tests)
    total = equation["intercept"]
    for name, term in equation["terms"].items():
        if is_known(values[name]):
            basis = [
                evaluate_basis(function, values[name]) for function in component["basis"][name]
            ]
            total += term["constant"] + math.sumprod(basis, term["coefficients"])
    return total


def evaluate_rf_cl(component, values):
    constants, pain = component["constants"], values["chest_pain_type"]
    age = values["age"] if is_known(values["age"]) else constants["reference_age"]
    is_angina = pain in (constants["typical_index"], constants["atypical_index"])
    variables = {
        "intercept": 1,
        "age": min(age, constants["max_age"]),
        "male": values["sex"] == constants["male_index"] if is_known(values["sex"]) else 0.5,
        "typical": pain == constants["typical_index"],
        "non_anginal": is_known(pain) and not is_angina and values["dyspnoea"] != 1,
    }
    scores = []
    for variables["group"] in (1, 2, 3):
        score = sum(
            value
            * math.prod(
                variables[part] for part in ([name] if name in variables else name.split("_"))
            )
            for name, value in component["coefficients"].items()
        )
        scores.append(max([score, *scores]))
    factors = {name: values[name] for name in component["risk_factors"]}
    if values["cholesterol"] >= constants["cholesterol_threshold"]:
        factors["dyslipidaemia"] = 1
    if values["systolic_bp"] >= constants["systolic_threshold"]:
        factors["hypertension"] = 1
    options = [[value] if is_known(value) else [0, 1] for value in factors.values()]
    probabilities = [
        compute_expit(scores[int(sum(row)) // 2]) for row in itertools.product(*options)
    ]
    mean = sum(probabilities) / len(probabilities)
    return constants["calibration_intercept"] + constants["calibration_slope"] * compute_logit(mean)


def evaluate_model(equation, values):
    evaluators = {"additive": evaluate_additive, "rf_cl": evaluate_rf_cl}
    parts = (evaluators[part["kind"]](part, values) for part in equation["components"])
    return equation["prevalence_offset"] + sum(parts)


def evaluate_term(term, values):
    for case in term["cases"]:
        if evaluate_formula(case["when"], values):
            return evaluate_formula(case["log_ratio"], values)
    return None


def remove_tests(values, tests):
    return values | {name: nan for test in tests for name in test["fields"]}


def has_result(test, result, values):
    return bool(test["results"]) and evaluate_formula(test["results"][result], values)


def apply_derivations(equation, answers):
    values = {entry["name"]: answers.get(entry["name"], nan) for entry in equation["variables"]}
    for rule in equation["derivations"]:
        if evaluate_formula(rule["when"], values):
            values[rule["field"]] = evaluate_formula(rule["value"], values)
    return values


def find_entered_tests(tests, values):
    return {t["key"]: t for t in tests if any(is_known(values[n]) for n in t["result_fields"])}


def compute_log_odds(equation, values, derived_names):
    """Follow steps 3 to 7 of the procedure."""
    inputs, tests = dict(values), equation["tests"]
    for name in set(equation["lower_bounded"]) & set(derived_names):
        if evaluate_model(equation, inputs) < evaluate_model(equation, inputs | {name: nan}):
            inputs[name] = nan
    untested = evaluate_model(equation, remove_tests(inputs, tests))
    entered = find_entered_tests(tests, values)
    dropped_tests = []
    for test in (test for test in tests if test["results"]):
        others = [other for other in tests if other is not test]
        change = evaluate_model(equation, remove_tests(inputs, others)) - untested
        is_negative = has_result(test, "negative", values) or has_result(test, "normal", values)
        if (
            entered.keys() & test["superseded_by"]
            or (change < 0 and has_result(test, "positive", values))
            or (change > 0 and is_negative)
        ):
            dropped_tests.append(test)
    total = evaluate_model(equation, remove_tests(inputs, dropped_tests))
    return total + sum_evidence_terms(equation, values, untested)


def sum_evidence_terms(equation, values, untested):
    tests = equation["tests"]
    entered = find_entered_tests(tests, values)
    findings = [evaluate_term(term, values) or 0 for term in equation["findings"]]
    context = values | {"pretest": untested + sum(findings)}
    ratios = {t["key"]: evaluate_term(t["term"], context) for t in tests if t["term"]}
    for test in tests:
        later_keys = entered.keys() & test["superseded_by"]
        if later_keys and (ratio := ratios.pop(test["key"], None)) is not None:
            for key in later_keys & ratios.keys():
                if has_result(entered[key], "negative", values):
                    ratios[key] = min(ratios[key], ratio)
    groups = {index: [ratio] for index, ratio in enumerate(findings)}
    for test in tests:
        if ratio := ratios.get(test["key"]):
            groups.setdefault(test["term"]["group"] or (test["key"],), []).append(ratio)
    negative = sum(min(0, *group) for group in groups.values())
    if equation["min_negative_ratio"]:
        negative = max(negative, math.log(equation["min_negative_ratio"]))
    return negative + sum(max(0, *group) for group in groups.values())


def compute_probability(equation, answers, derived_names=()):
    """Return the probability for `answers`, of which `derived_names` follow from the others."""
    values = {entry["name"]: answers.get(entry["name"], nan) for entry in equation["variables"]}
    log_odds = compute_log_odds(equation, values, derived_names)
    for test in equation["tests"]:
        if test["term"] and has_result(test, "negative", values) and test["results"]["boundary"]:
            boundary = {
                name: evaluate_formula(formula, values)
                for name, formula in test["results"]["boundary"].items()
            }
            variants = (values | boundary, remove_tests(values, [test]))
            floor = min(compute_log_odds(equation, variant, derived_names) for variant in variants)
            log_odds = max(log_odds, floor)
    return compute_expit(log_odds)
