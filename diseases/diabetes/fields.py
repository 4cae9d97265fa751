"""The fields and sections of the diabetes form."""

from dataclasses import replace

from diseases import shared_fields as shared
from diseases.fields import Choice, FieldUse, Number, Option, Section, Unit, YesNo
from diseases.messages import mark_in_context
from diseases.messages import mark_text as _

# The mmol/L range stops below normal values in mg/dL, so that a wrong unit is caught either way.
GLUCOSE_UNITS = (
    Unit("mg/dL", 20, 2000, ucum="mg/dL", synonyms=("mg%",)),
    Unit("mmol/L", 1, 55, factor=18.016, ucum="mmol/L", synonyms=("mmol",)),
)
ANCESTRY = Choice(
    "ancestry",
    _("Ancestry"),
    use=FieldUse.STARTER,
    hint=_("Optional, as the patient describes it"),
    options=(
        Option(
            "european",
            mark_in_context("ancestry", "European"),
            _("European ancestry"),
            synonyms=("white", "caucasian"),
        ),
        Option(
            "african",
            mark_in_context("ancestry", "African"),
            _("African ancestry"),
            synonyms=("black", "african american"),
        ),
        Option(
            "hispanic",
            mark_in_context("ancestry", "Hispanic"),
            _("Hispanic ancestry"),
            synonyms=("latino", "latina"),
        ),
        Option(
            "asian",
            mark_in_context("ancestry", "Asian"),
            _("Asian ancestry"),
            synonyms=("south asian", "east asian"),
        ),
        Option(
            "other", mark_in_context("ancestry", "Other"), _("other ancestry"), synonyms=("mixed",)
        ),
    ),
    synonyms=("ethnicity", "race", "ethnic group"),
)

SECTIONS = (
    Section(
        _("Patient"),
        (
            shared.AGE,
            shared.SEX,
            YesNo(
                "known_diabetes",
                _("Known diabetes"),
                direction=0,
                use=FieldUse.GUIDELINE,
                synonyms=("diagnosed diabetes",),
            ),
            shared.PREGNANT,
        ),
    ),
    Section(
        _("Measurements"),
        (
            replace(shared.BMI, use=FieldUse.STARTER),
            shared.HEIGHT,
            replace(shared.WEIGHT, use=FieldUse.GUIDELINE),
            Number(
                "waist",
                _("Waist"),
                use=FieldUse.STARTER,
                units=(
                    Unit("cm", 45, 250, ucum="cm"),
                    Unit("in", 18, 98, factor=2.54, ucum="[in_i]", synonyms=shared.INCH_SYNONYMS),
                ),
                zero_is_unknown=True,
                cuts=(80, 88, 94, 102, 110),
                synonyms=("waist circumference", "wc"),
            ),
            shared.SYSTOLIC_BP,
            replace(shared.DIASTOLIC_BP, use=FieldUse.STARTER),
        ),
    ),
    Section(
        _("History"),
        (
            YesNo(
                "family_history",
                _("Family history of diabetes"),
                use=FieldUse.STARTER,
                hint=_("Parent, brother or sister"),
                synonyms=("fhx", "family diabetes"),
            ),
            replace(shared.HYPERTENSION, use=FieldUse.STARTER),
            YesNo(
                "physically_active",
                _("Physically active"),
                use=FieldUse.STARTER,
                direction=-1,
                hint=_("Moderate or vigorous activity in a usual week, at work or leisure"),
                if_no=_("physically inactive"),
                synonyms=("active", "physical activity"),
            ),
            YesNo(
                "gestational_diabetes",
                _("Past gestational diabetes"),
                use=FieldUse.STARTER,
                shown_when=shared.UNLESS_MALE,
                synonyms=("gdm",),
            ),
            YesNo(
                "prediabetes_history",
                _("Earlier prediabetes"),
                use=FieldUse.STARTER,
                hint=_("Ever told of prediabetes or borderline diabetes"),
                synonyms=("prediabetes", "history of prediabetes", "impaired glucose tolerance"),
            ),
            YesNo(
                "cardiovascular_disease",
                _("Cardiovascular disease"),
                hint=_("Heart attack, angina, stroke or peripheral arterial disease"),
                synonyms=("cvd", "history of cvd"),
            ),
            YesNo(
                "polycystic_ovary_syndrome",
                _("Polycystic ovary syndrome"),
                shown_when=shared.UNLESS_MALE,
                synonyms=("pcos",),
            ),
            ANCESTRY,
        ),
    ),
    Section(
        _("Symptoms"),
        (
            YesNo(
                "polyuria", _("Polyuria"), synonyms=("frequent urination", "excessive urination")
            ),
            YesNo("polydipsia", _("Polydipsia"), synonyms=("thirst", "excessive thirst")),
            shared.WEIGHT_LOSS,
            YesNo("vomiting_or_drowsy", _("Vomiting or drowsy"), use=FieldUse.GUIDELINE),
        ),
    ),
    Section(
        _("Tests so far"),
        (
            Number(
                "fasting_glucose",
                _("Fasting glucose"),
                use=FieldUse.STARTER,
                test="fasting_glucose",
                units=GLUCOSE_UNITS,
                zero_is_unknown=True,
                cuts=(100, 110, 126),
                normal_range=(70, 99),
                synonyms=("fpg", "fbg", "fbs", "fasting plasma glucose", "fasting blood sugar"),
            ),
            Number(
                "ogtt_glucose",
                _("2-hour glucose"),
                use=FieldUse.STARTER,
                test="ogtt_glucose",
                hint=_("After a 75 g tolerance test"),
                units=GLUCOSE_UNITS,
                zero_is_unknown=True,
                cuts=(140, 170, 200),
                normal_range=(70, 139),
                synonyms=("ogtt", "2h glucose", "two hour glucose", "2hpg", "ogtt 2h"),
            ),
            Number(
                "random_glucose",
                _("Random glucose"),
                use=FieldUse.STARTER,
                test="random_glucose",
                cuts=(100, 140, 200),
                normal_range=(70, 139),
                units=GLUCOSE_UNITS,
                zero_is_unknown=True,
                synonyms=("rbs", "rbg", "random blood sugar", "random plasma glucose"),
            ),
            Number(
                "hba1c",
                _("HbA1c"),
                test="hba1c",
                use=FieldUse.GUIDELINE,
                units=(
                    Unit("%", 3, 20, ucum="%", synonyms=("percent", "pct")),
                    Unit("mmol/mol", 15, 195, factor=0.09148, offset=2.152, ucum="mmol/mol"),
                ),
                zero_is_unknown=True,
                synonyms=("a1c", "hba1c level", "glycated haemoglobin", "glycohemoglobin"),
            ),
            YesNo(
                "ketones_positive",
                _("Ketones"),
                use=FieldUse.GUIDELINE,
                test="ketones",
                hint=_("Blood ketones from 1.5 mmol/L, or urine ketones from 2+"),
                synonyms=("ketonuria", "urine ketones"),
            ),
        ),
        hint=_("Leave a test blank if it has not been done."),
    ),
    Section(
        _("More symptoms"),
        (
            shared.WEAKNESS,
            YesNo("polyphagia", _("Polyphagia"), synonyms=("excessive hunger",)),
            YesNo("blurred_vision", _("Blurred vision"), synonyms=("visual blurring",)),
            YesNo("slow_healing", _("Slow healing"), synonyms=("delayed healing",)),
        ),
        folded=True,
    ),
)
