"""The fields of the heart form. Numeric codes are those of the UCI Heart Disease files."""

from dataclasses import replace

from diseases import shared_fields as shared
from diseases.fields import Choice, FieldUse, Number, Option, Section, Unit, YesNo
from diseases.messages import mark_in_context
from diseases.messages import mark_text as _

CHEST_PAIN_TYPE = Choice(
    "chest_pain_type",
    _("Chest pain"),
    use=FieldUse.STARTER,
    hint=_(
        "Typical is substernal, brought on by exertion and relieved by rest; atypical has two of "
        "the three"
    ),
    options=(
        Option(
            "typical",
            mark_in_context("chest pain", "Typical"),
            _("typical angina"),
            1,
            ("typical angina", "ta", "typ angina"),
        ),
        Option(
            "atypical",
            mark_in_context("chest pain", "Atypical"),
            _("atypical angina"),
            2,
            ("atypical angina", "ata", "nontypical", "atyp angina"),
        ),
        Option(
            "non_anginal",
            mark_in_context("chest pain", "Non-anginal"),
            _("non-anginal pain"),
            3,
            ("non anginal pain", "nap"),
        ),
        Option("asymptomatic", _("Asymptomatic"), _("asymptomatic"), 4, ("asy", "asympt")),
    ),
    order=(("non_anginal", "atypical", "typical"),),
    synonyms=("cp", "chest", "cp type"),
)
RESTING_ECG = Choice(
    "resting_ecg",
    _("Resting ECG"),
    test="resting_ecg",
    options=(
        Option("normal", mark_in_context("resting ECG", "Normal"), _("a normal resting ECG"), 0),
        Option(
            "st_t_abnormal",
            _("ST-T abnormality"),
            _("an ST-T abnormality at rest"),
            1,
            ("st", "st t wave abnormality", "st t wave abnormal"),
        ),
        Option(
            "lv_hypertrophy",
            _("LV hypertrophy"),
            _("LV hypertrophy on the ECG"),
            2,
            ("lvh", "left ventricular hypertrophy", "left vent hyper"),
        ),
    ),
    order=(("normal", "st_t_abnormal"), ("normal", "lv_hypertrophy")),
    synonyms=(
        *("restecg", "ecg", "ekg", "ekg results", "ecg result"),
        *("resting electrocardiogram", "resting electrocardiographic results"),
    ),
)
EXERCISE_TEST = (
    Number(
        "max_heart_rate",
        _("Peak heart rate"),
        test="exercise",
        direction=-1,
        units=(Unit("bpm", 40, 250, ucum="/min", synonyms=("beats/min",)),),
        zero_is_unknown=True,
        cuts=(120, 140, 160),
        synonyms=(
            *("thalach", "thalch", "thalachh", "max hr", "peak hr", "maximum heart rate"),
            *("max heart rate achieved", "maximum heart rate achieved"),
        ),
    ),
    YesNo(
        "exercise_angina",
        _("Angina on exercise"),
        test="exercise",
        synonyms=("exang", "exng", "exercise induced angina"),
    ),
    Number(
        "st_depression",
        _("ST depression"),
        test="exercise",
        hint=_("Relative to rest"),
        units=(Unit("mm", -5, 10, ucum="mm"),),
        cuts=(0.5, 1, 2),
        normal_range=(-5, 0.99),
        synonyms=("oldpeak",),
    ),
    Choice(
        "st_slope",
        _("ST slope at peak"),
        test="exercise",
        options=(
            Option("up", mark_in_context("ST slope", "Upsloping"), _("an upsloping ST segment"), 1),
            Option(
                "flat",
                mark_in_context("ST slope", "Flat"),
                _("a flat ST segment"),
                2,
                ("horizontal",),
            ),
            Option(
                "down", mark_in_context("ST slope", "Downsloping"), _("a downsloping ST segment"), 3
            ),
        ),
        order=(("up", "flat", "down"),),
        synonyms=("slope", "slp", "slope of st", "slope of peak exercise st segment"),
    ),
)
IMAGING = (
    Number(
        "vessels",
        _("Vessels on fluoroscopy"),
        test="fluoroscopy",
        hint=_("Major vessels seen, 0 to 3. Not from angiography"),
        units=(Unit("", 0, 3),),
        is_integer=True,
        cuts=(1, 2),
        normal_range=(0, 0),
        synonyms=("ca", "caa", "num major vessels", "major vessels", "number of vessels fluro"),
    ),
    Choice(
        "thallium",
        _("Thallium scan"),
        test="thallium",
        options=(
            Option(
                "normal", mark_in_context("thallium scan", "Normal"), _("a normal thallium scan"), 3
            ),
            Option("fixed", _("Fixed defect"), _("a fixed thallium defect"), 6),
            Option(
                "reversible",
                _("Reversible defect"),
                _("a reversible thallium defect"),
                7,
                ("reversable", "reversable defect"),
            ),
        ),
        order=(("normal", "fixed", "reversible"),),
        synonyms=("thal", "thall", "thallium stress test", "spect"),
    ),
    Number(
        "calcium_score",
        _("Coronary calcium score"),
        test="calcium",
        units=(Unit("Agatston", 0, 20000, ucum="1", synonyms=("au", "agatston units")),),
        cuts=(1, 10, 100, 400, 1000),
        normal_range=(0, 0),
        synonyms=("cacs", "cac", "cac score", "agatston", "agatston score", "calcium score"),
    ),
    YesNo(
        "stress_echo_positive",
        _("Positive stress echo"),
        test="stress_echo",
        if_no=_("a negative stress echo"),
        synonyms=("stress echo", "stress echocardiogram"),
    ),
    YesNo(
        "stress_cmr_positive",
        _("Positive stress CMR"),
        test="stress_cmr",
        if_no=_("a negative stress CMR"),
        synonyms=("stress cmr", "stress mri"),
    ),
    YesNo(
        "pet_positive",
        _("Positive PET"),
        test="pet",
        if_no=_("a negative PET"),
        synonyms=("pet", "pet result"),
    ),
    YesNo(
        "ccta_obstructive",
        _("Obstructive disease on CT angiography"),
        use=FieldUse.GUIDELINE,
        test="ccta",
        hint=_("A narrowing of more than 50%"),
        synonyms=("ccta", "ctca", "ct angiography", "ct coronary angiography"),
    ),
)

SECTIONS = (
    Section(
        _("Patient"),
        (
            YesNo(
                "acute_chest_pain",
                _("Acute chest pain"),
                use=FieldUse.GUIDELINE,
                hint=_("Discomfort or its equivalent: now, or at rest, or new, or worsening"),
            ),
            shared.AGE,
            replace(
                shared.SEX, options=(replace(shared.FEMALE, code=0), replace(shared.MALE, code=1))
            ),
            CHEST_PAIN_TYPE,
            YesNo(
                "dyspnoea",
                _("Dyspnoea on exertion"),
                use=FieldUse.STARTER,
                synonyms=("dyspnea", "breathlessness", "shortness of breath", "sob", "doe"),
            ),
            shared.PREGNANT,
            YesNo(
                "known_cad",
                _("Known coronary disease"),
                use=FieldUse.GUIDELINE,
            ),
        ),
    ),
    Section(
        _("Risk factors"),
        (
            replace(shared.DIABETES, use=FieldUse.STARTER),
            replace(shared.HYPERTENSION, use=FieldUse.STARTER),
            YesNo(
                "dyslipidaemia",
                _("Dyslipidaemia"),
                use=FieldUse.STARTER,
                synonyms=("dyslipidemia", "hyperlipidaemia", "hyperlipidemia"),
            ),
            replace(shared.EVER_SMOKED, use=FieldUse.STARTER),
            YesNo(
                "family_history_cad",
                _("Family history of coronary disease"),
                use=FieldUse.STARTER,
                hint=_("In a parent, brother or sister: men before 55, women before 65"),
                synonyms=("family history", "fhx", "family history of cad", "fh cad"),
            ),
        ),
    ),
    Section(
        _("At rest"),
        (
            replace(
                shared.SYSTOLIC_BP,
                synonyms=(
                    *shared.SYSTOLIC_BP.synonyms,
                    *("trestbps", "trtbps", "rest bp", "resting bp", "resting blood pressure"),
                    *("resting bp s", "bp", "blood pressure"),
                ),
            ),
            shared.DIASTOLIC_BP,
            Number(
                "cholesterol",
                _("Total cholesterol"),
                use=FieldUse.STARTER,
                units=(
                    Unit("mg/dL", 50, 1000, ucum="mg/dL", synonyms=("mg%",)),
                    Unit("mmol/L", 1.2, 26, factor=38.67, ucum="mmol/L", synonyms=("mmol",)),
                ),
                zero_is_unknown=True,
                cuts=(200, 240, 280),
                normal_range=(0, 239),
                synonyms=("chol", "serum cholesterol", "serum cholestoral", "tot chol", "tc"),
            ),
            YesNo(
                "fasting_sugar_high",
                _("High fasting glucose"),
                hint=_("Over 120 mg/dL (6.7 mmol/L)"),
                if_yes=_("fasting glucose over 120 mg/dL"),
                if_no=_("fasting glucose up to 120 mg/dL"),
                synonyms=("fbs", "fasting bs", "fasting blood sugar", "fbs over 120", "fbs 120"),
            ),
            RESTING_ECG,
        ),
    ),
    Section(_("Exercise test"), EXERCISE_TEST, hint=_("Leave it blank if it has not been done.")),
    Section(_("Imaging"), IMAGING),
)
