"""Fields and units that several diseases share. A disease customizes one with `replace`."""

from diseases.fields import Choice, DisplayCondition, FieldUse, Number, Option, Unit, YesNo
from diseases.messages import mark_text as _


def build_duration_units(max_days: int) -> tuple[Unit, ...]:
    return (
        Unit("days", 0, max_days, ucum="d", synonyms=("day",)),
        Unit("weeks", 0, max_days // 7, factor=7, ucum="wk", synonyms=("week", "wks")),
    )


def build_pressure_units(low: int, high: int) -> tuple[Unit, ...]:
    return (Unit("mmHg", low, high, ucum="mm[Hg]", synonyms=("mm Hg",)),)


INCH_SYNONYMS = ("inch", "inches")
UNLESS_MALE = (DisplayCondition("sex", "!=", "male"),)
MIN_PREGNANCY_AGE = 8  # the earliest normal onset of puberty
IF_PREGNANCY_POSSIBLE = (*UNLESS_MALE, DisplayCondition("age", "not <", MIN_PREGNANCY_AGE))

AGE = Number(
    "age",
    _("Age"),
    use=FieldUse.STARTER,
    units=(Unit("years", 0, 120, ucum="a", synonyms=("year", "yrs", "yr", "y")),),
    cuts=(30, 35, 40, 45, 50, 55, 60, 65, 70),
    synonyms=("patient age", "age at visit"),
)
FEMALE = Option("female", _("Female"), _("female"), synonyms=("f", "woman"))
MALE = Option("male", _("Male"), _("male"), synonyms=("m", "man"))
SEX = Choice(
    "sex",
    _("Sex"),
    use=FieldUse.STARTER,
    options=(FEMALE, MALE),
    order=(("female", "male"),),
    synonyms=("gender", "patient sex", "sex at birth"),
)
WEIGHT = Number(
    "weight",
    _("Weight"),
    derives="bmi",
    units=(
        Unit("kg", 1, 400, ucum="kg", synonyms=("kgs", "kilograms")),
        Unit("lb", 2, 880, factor=0.45359237, ucum="[lb_av]", synonyms=("lbs", "pounds")),
    ),
    zero_is_unknown=True,
    synonyms=("body weight", "wt"),
)
SYSTOLIC_BP = Number(
    "systolic_bp",
    _("Systolic pressure"),
    use=FieldUse.STARTER,
    units=build_pressure_units(50, 300),
    zero_is_unknown=True,
    cuts=(120, 130, 140, 160),
    normal_range=(90, 159),
    synonyms=("sbp", "systolic", "systolic blood pressure", "bp systolic", "sys bp"),
)
DIASTOLIC_BP = Number(
    "diastolic_bp",
    _("Diastolic pressure"),
    units=build_pressure_units(10, 200),
    zero_is_unknown=True,
    cuts=(80, 90, 100),
    normal_range=(0, 99),
    synonyms=("dbp", "diastolic", "diastolic blood pressure", "bp diastolic", "dia bp"),
)
BMI = Number(
    "bmi",
    _("BMI"),
    hint=_("Or give height and weight"),
    units=(Unit("kg/m²", 10, 100, ucum="kg/m2"),),
    zero_is_unknown=True,
    cuts=(25, 30, 35, 40),
    synonyms=("body mass index",),
)
HEIGHT = Number(
    "height",
    _("Height"),
    use=FieldUse.GUIDELINE,
    direction=0,
    derives="bmi",
    units=(
        Unit("cm", 40, 250, ucum="cm"),
        Unit("m", 0.4, 2.5, factor=100, ucum="m", synonyms=("metres", "meters")),
        Unit("in", 16, 98, factor=2.54, ucum="[in_i]", synonyms=INCH_SYNONYMS),
    ),
    zero_is_unknown=True,
    synonyms=("body height", "ht"),
)
PREGNANT = YesNo(
    "pregnant",
    _("Pregnant now"),
    use=FieldUse.GUIDELINE,
    direction=0,
    shown_when=IF_PREGNANCY_POSSIBLE,
    synonyms=("pregnancy", "pregnancy status"),
)
WEIGHT_LOSS = YesNo(
    "weight_loss",
    _("Weight loss"),
    hint=_("Unintended"),
    synonyms=("sudden weight loss", "loss of weight", "unexplained weight loss", "lost weight"),
)
WEAKNESS = YesNo("weakness", _("Weakness"), synonyms=("fatigue", "tiredness"))
DIABETES = YesNo(
    "diabetes",
    _("Diabetes"),
    synonyms=("diabetic", "dm", "diabetes mellitus"),
)
HYPERTENSION = YesNo(
    "hypertension",
    _("Hypertension"),
    hint=_("Ever diagnosed"),
    synonyms=("high blood pressure", "high bp", "htn", "hypertensive"),
)
EVER_SMOKED = YesNo(
    "ever_smoked",
    _("Ever smoked"),
    if_yes=_("has smoked"),
    if_no=_("never smoked"),
    synonyms=("smoker", "smoking", "smoking history", "ever smoker"),
)
