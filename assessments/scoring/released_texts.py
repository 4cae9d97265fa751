"""The sentences that 0.1.0 stored in results, marked so that they can be translated as worded.

Stored results are matched by these exact strings, so never edit one.
"""

from diseases.messages import mark_text as _

# The finding and the action of each guideline.
RELEASED_GUIDELINES = (
    (
        _("Danger signs are present."),
        _("Give emergency care now, with airborne precautions. Test for TB once stable."),
    ),
    (
        _("The sputum test is positive."),
        _("Check rifampicin resistance, start treatment, notify, and trace contacts."),
    ),
    (
        _("A child has symptoms of TB."),
        _("Refer for paediatric TB evaluation, with a rapid molecular test first."),
    ),
    (_("A person with HIV has a TB symptom."), _("Send sputum for a rapid molecular test today.")),
    (_("The patient is coughing blood."), _("Send sputum for a rapid molecular test today.")),
    (_("The chest X-ray is abnormal."), _("Send sputum for a rapid molecular test today.")),
    (
        _("A cough may have lasted 2 weeks or more."),
        _("Send sputum for a rapid molecular test today."),
    ),
    (
        _("There is a TB symptom, and HIV has not been excluded."),
        _("Send sputum for a rapid molecular test today, and offer an HIV test."),
    ),
    (_("HIV status is unknown."), _("Offer an HIV test.")),
    (
        _("The patient is a contact of someone with TB."),
        _("Evaluate for TB; if it is excluded, consider preventive treatment."),
    ),
    (
        _("A negative sputum test does not exclude TB."),
        _("If suspicion remains, repeat it, and consider a chest X-ray and culture."),
    ),
    (
        _("Glucose is under 54 mg/dL (3.0 mmol/L)."),
        _("Check the unit at once. If it is right, treat hypoglycaemia now."),
    ),
    (
        _("Glucose is 300 mg/dL (16.7 mmol/L) or more."),
        _("Check ketones now, and arrange emergency assessment."),
    ),
    (
        _(
            "Glucose is 200 mg/dL (11.1 mmol/L) or more, with vomiting or drowsiness, or with "
            "classic symptoms under age 20."
        ),
        _("Check ketones now, and arrange emergency assessment."),
    ),
    (
        _("Systolic pressure is 180 or more, or diastolic 120 or more."),
        _("Repeat the reading, and assess today for organ damage."),
    ),
    (
        _("Blood pressure is 160/110 or more in pregnancy."),
        _("Arrange emergency obstetric review today, now if it stays this high."),
    ),
    (_("Blood pressure is 140/90 or more in pregnancy."), _("Arrange obstetric review today.")),
    (
        _(
            "Glucose is raised for pregnancy: fasting from 92 mg/dL (5.1 mmol/L), or 2-hour from "
            "153 (8.5)."
        ),
        _("Refer to the antenatal diabetes service."),
    ),
    (_("Two tests are in the diabetic range, which confirms diabetes."), _("Start diabetes care.")),
    (
        _(
            "Random glucose is 200 mg/dL (11.1 mmol/L) or more with classic symptoms, which is "
            "diagnostic."
        ),
        _("Start diabetes care."),
    ),
    (_("One test is in the diabetic range and another is not."), _("Repeat the abnormal test.")),
    (_("One test is in the diabetic range."), _("Confirm it promptly with a second test.")),
    (
        _(
            "Random glucose is 200 mg/dL (11.1 mmol/L) or more, which is diagnostic only with "
            "classic symptoms."
        ),
        _("Confirm it promptly with HbA1c or fasting glucose."),
    ),
    (_("There are classic symptoms and no glucose result."), _("Test glucose today.")),
    (
        _("A test is in the prediabetes range."),
        _("Offer a diabetes prevention programme, and test again within a year."),
    ),
    (
        _("The ADA risk test gives 5 points or more, and there is no screening blood test."),
        _("Test HbA1c or fasting glucose."),
    ),
    (
        _("HbA1c is below the prediabetes range."),
        _("Screen again within 3 years, or sooner if symptoms or risks appear."),
    ),
    (
        _("Diabetes is already diagnosed."),
        _("Review any results against the patient's own treatment targets."),
    ),
    (
        _("HbA1c is unreliable in anaemia, haemoglobinopathy and pregnancy."),
        _("Use glucose tests if any of these applies."),
    ),
    (
        _("Chest discomfort is present now, at rest, new or worsening."),
        _("Record an ECG within 10 minutes, and arrange emergency care."),
    ),
    (_("An exercise test or scan is abnormal."), _("Refer to cardiology for further imaging.")),
    (
        _("Acute chest pain has not been ruled out."),
        _(
            "Ask whether discomfort is present now, at rest, new or worsening. If so, record an "
            "ECG within 10 minutes."
        ),
    ),
    (
        _("The pain is typical angina."),
        _("Do not defer testing: arrange CT coronary angiography or a cardiology review."),
    ),
)
# Steps, reasons, sources and a population.
RELEASED_SENTENCES = (
    _("WHO consolidated guidelines on tuberculosis"),
    _("A positive sputum test answers the question that the model estimates."),
    _("Pretest's own cautious choice"),
    _("The model covers ages 15 and over."),
    _(
        "The model covers people with cough, fever, weight loss or night sweats. Having none of "
        "them does not rule TB out."
    ),
    _("Look for other causes. Test for TB if symptoms reach 2 weeks or get worse."),
    _("Send sputum for a rapid molecular test, or get a chest X-ray."),
    _("Send sputum for a rapid molecular test today."),
    _("Judge clinically: TB is not ruled out. Test if you suspect it."),
    _("No estimate is given from a glucose this low."),
    _("WHO 2013, hyperglycaemia first detected in pregnancy"),
    _("ADA Standards of Care, diagnosis and classification"),
    _("A result in the diabetic range answers the question that the model estimates."),
    _("HbA1c has been measured, so the guideline answers and no estimate is needed."),
    _("The model covers people with no known diabetes."),
    _("The model does not cover pregnancy."),
    _("The model covers ages 20 and over."),
    _("Keep to routine screening: every 3 years from age 35, earlier with risks."),
    _("Test HbA1c at this visit or the next."),
    _("Test HbA1c promptly, with a fasting glucose if there is none yet."),
    _("Judge clinically, and test glucose if you suspect diabetes."),
    _("AHA/ACC 2021 chest pain guideline"),
    _("The estimate is for stable symptoms. It cannot rule out a heart attack."),
    _("The model covers people with no known coronary disease."),
    _("The model covers adults."),
    _("Consider deferring tests, and look for other causes."),
    _("Arrange CT coronary angiography."),
    _("Arrange CT coronary angiography or functional imaging."),
    _("Arrange functional imaging."),
    _("Refer for invasive coronary angiography."),
    _("Judge clinically, and review cardiovascular risk factors."),
    _(
        "Without symptoms or an abnormal test, neither the model nor the published score applies: "
        "both come from patients who were referred for angiography."
    ),
    _("patients with stable chest pain and no known coronary disease"),
)
REFERRAL_CAVEAT = _(
    "Having no symptoms counts towards disease only because of referral: people without pain reach "
    "angiography for other strong reasons. In the public cohort 79% of them had disease, against "
    "43% with typical angina."
)
# The rules made from the terms of a published score.
RELEASED_RULE_TEMPLATES = (
    _("IF {conditions} THEN the odds of {disease} are {ratio} times as high"),
    # Translators: 50 is the reference age, in years.
    _("IF {conditions} THEN the odds of {disease} are {ratio} times as high as at 50"),
)
