"""`Disease.derivations` restated as formulas. The tests compare both forms on random patients."""

from diseases.consistency import MAX_PREGNANCY_AGE
from diseases.definition import Disease
from diseases.diabetes import FEMALE_ONLY_FIELDS
from diseases.fields import Choice
from diseases.shared_fields import MIN_PREGNANCY_AGE
from diseases.tb import IMPLICATIONS


def describe_derivations(disease: Disease) -> list[dict[str, str]]:
    """Return, in order, each `field` that is set to the formula `value` where `when` holds."""
    sex = disease.fields["sex"]
    assert isinstance(sex, Choice)
    is_male = f"sex == {sex.words.index('male')}"
    is_out_of_age = f"age < {MIN_PREGNANCY_AGE} or age >= {MAX_PREGNANCY_AGE}"
    rules = [("pregnant", f"({is_male} or {is_out_of_age})", "0")]
    if any(field.derives == "bmi" for field in disease.fields):
        rules.append(("bmi", "known(weight + height)", "weight / (height / 100) ** 2"))
    if disease.key == "diabetes":
        rules += [(name, is_male, "0") for name in FEMALE_ONLY_FIELDS if name != "pregnant"]
    if disease.key == "tb":
        rules += [(implied, f"{name} > 0", "1") for name, (implied, _) in IMPLICATIONS.items()]
    rules = [(name, f"not known({name}) and {when}", value) for name, when, value in rules]
    if disease.key == "tb":
        rules += [
            ("symptom_days", f"{days} > 0 and not symptom_days >= {days}", days)
            for days in ("7 * cough_weeks", "fever_days")
        ]
    return [{"field": name, "when": when, "value": value} for name, when, value in rules]
