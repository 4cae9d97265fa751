"""Obstructive coronary artery disease."""

from diseases.consistency import (
    PREGNANCY_AGE_CONTRADICTION,
    PRESSURE_CONTRADICTION,
    derive_not_pregnant,
    is_minor,
    require_female,
)
from diseases.definition import Disease, Exclusion
from diseases.heart.cad_consortium import CAD_CONSORTIUM
from diseases.heart.evidence import DIAGNOSTIC_TESTS
from diseases.heart.fields import SECTIONS
from diseases.heart.guidelines import GUIDELINES
from diseases.heart.steps import STEPS
from diseases.messages import mark_text as _

HEART = Disease(
    key="heart",
    name=_("Heart disease"),
    noun=_("coronary narrowing"),
    outcome=_("coronary artery narrowing of more than 50%"),
    population=_("adults with no known coronary disease"),
    sections=SECTIONS,
    required=("age", "sex", "chest_pain_type"),
    exclusions=(
        Exclusion(
            "known_cad",
            lambda answers: answers.is_yes("known_cad"),
            _("The model covers people with no known coronary disease."),
        ),
        Exclusion("child", is_minor, _("The model covers adults.")),
    ),
    assumed_no={
        "known_cad": _("coronary disease has not been diagnosed"),
        "dyspnoea": _("there is no dyspnoea on exertion"),
        "pregnant": _("the patient is not pregnant"),
    },
    derivations=(derive_not_pregnant,),
    contradictions=(
        PREGNANCY_AGE_CONTRADICTION,
        PRESSURE_CONTRADICTION,
        require_female("pregnant"),
    ),
    diagnostic_tests=DIAGNOSTIC_TESTS,
    guidelines=GUIDELINES,
    steps=STEPS,
    published_score=CAD_CONSORTIUM,
    thresholds=(0.05, 0.15),
    outcome_synonyms=("num", "ahd", "heart disease", "cad", "condition"),
    outcome_tests=(_("Invasive angiography"), _("CT coronary angiography")),
)
