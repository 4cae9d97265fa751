"""The readable form of equation.json, with every number at full precision."""

from models_registry.publication.types import Section, Table
from models_registry.reports.types import JsonObject

PREVALENCE_ORIGINS = {
    "model": "The model is used at the prevalence of its own records.",
    "assumed": "It takes the model to an assumed prevalence, which no admin has confirmed.",
    "site": "It takes the model to the prevalence that this site has set.",
    "unset": "The model comes from a case-control sample, and gives no probability until a "
    "prevalence is set.",
}


def build_equation_sections(equation: JsonObject) -> list[Section]:
    steps = [f"Step {number}. {step}" for number, step in enumerate(equation["procedure"], 1)]
    offset = (
        f"The prevalence offset is {equation['prevalence_offset']}. "
        f"{PREVALENCE_ORIGINS[equation['prevalence_origin']]} To move a model from one prevalence "
        "to another, add logit(new) - logit(old) to it."
    )
    withholding = f"Withholding rules: {' '.join(equation['withholding_rules'])}"
    derivations = Table(
        "Derivations",
        ["Variable", "Condition", "Value"],
        [[rule["field"], rule["when"], rule["value"]] for rule in equation["derivations"]],
    )
    return [
        Section(
            "Equation",
            [*steps, offset, withholding],
            [_build_variable_table(equation), derivations],
        ),
        *(
            _build_rf_cl_section(component)
            if component["kind"] == "rf_cl"
            else _build_additive_section(component)
            for component in equation["components"]
        ),
        _build_evidence_section(equation),
    ]


def _build_variable_table(equation: JsonObject) -> Table:
    rows = []
    for variable in equation["variables"]:
        name, choices = variable["name"], enumerate(variable.get("choices", ["no", "yes"]))
        coding = variable.get("unit", "; ".join(f"{index} = {word}" for index, word in choices))
        notes = [
            key.replace("_", "-") for key in ("required", "lower_bounded") if name in equation[key]
        ]
        rows.append([name, variable["label"], coding, ", ".join(notes)])
    return Table("Variables", ["Name", "Meaning", "Unit or coding", "Notes"], rows)


def _build_rf_cl_section(component: JsonObject) -> Section:
    tables = [
        Table(
            f"RF-CL {key}",
            ["Name", "Value"],
            [[name, str(value)] for name, value in component[key].items()],
        )
        for key in ("coefficients", "constants")
    ]
    source = (
        "The equation is from Winther et al., JACC 2020;76:2421. "
        f"The risk factors are {', '.join(component['risk_factors'])}."
    )
    return Section("Component: RF-CL", [source, *component["definition"]], tables)


def _build_additive_section(component: JsonObject) -> Section:
    tables = []
    for equation in component["equations"]:
        rows = [["Intercept", "", "", "", str(equation["intercept"])]]
        for name, term in equation["terms"].items():
            rows.append([f"{name}, constant", "", "", "", str(term["constant"])])
            for function, value in zip(component["basis"][name], term["coefficients"], strict=True):
                tails = ", ".join(end for end in ("lower", "upper") if function[f"{end}_tail"])
                rows.append(
                    [name, str(function["start"]), str(function["width"]), tails, str(value)]
                )
        known_tests = "; ".join(equation["tests"]) or "none"
        caption = f"Tests known: {known_tests}" if component["tests"] else "Coefficients"
        tables.append(Table(caption, ["Input", "Start", "Width", "Tails", "Coefficient"], rows))
    paragraphs = list(component["definition"])
    if component["masked_inputs"]:
        paragraphs.append(
            f"An outer knot of {', '.join(component['masked_inputs'])} was the lowest or highest "
            "value among the patients, so it has been moved inwards to a round number. The "
            "equation is exact between the knots shown, and approximate beyond a moved one."
        )
    return Section("Component: additive model", paragraphs, tables)


def _build_evidence_section(equation: JsonObject) -> Section:
    terms = [*equation["findings"], *(test["term"] for test in equation["tests"] if test["term"])]
    term_rows = [
        [term["label"], case["when"], case["log_ratio"], term["group"], term["source"]]
        for term in terms
        for case in term["cases"]
    ]
    test_rows = [
        [
            f"{test['key']}{' (reference test)' if test['is_reference'] else ''}",
            ", ".join(test["fields"]),
            ", ".join(test["result_fields"]),
            "; ".join(f"{key}: {value}" for key, value in (test["results"] or {}).items() if value),
            ", ".join(test["superseded_by"]),
        ]
        for test in equation["tests"]
    ]
    tables = [
        Table("Terms", ["Term", "Condition", "Log ratio", "Group", "Source"], term_rows),
        Table("Tests", ["Test", "Fields", "Result fields", "Results", "Superseded by"], test_rows),
    ]
    findings = ", ".join(term["label"] for term in equation["findings"]) or "none"
    summary = (
        f"Terms of findings that are not tests: {findings}. "
        f"Minimum negative ratio: {equation['min_negative_ratio'] or 'none'}."
    )
    return Section("Evidence terms", [summary], [table for table in tables if table.rows])
