"""A model label in the active language."""

from diagnosis_site.localization import translate_text
from diseases.messages import mark_text
from diseases.messages import mark_text as _
from models_registry.reports.types import ModelLabel

# The starters' texts that come from stored data or from `learning`, and are looked up as worded.
STARTER_TEXTS = (
    _("Starter model"),
    _("Starter model (RF-CL)"),
    _("Starter model (UCI cohort)"),
    _("Additive model"),
    _("Adds up one effect per answer, each held to its clinical direction, and explains exactly."),
    _(
        "The risk-factor-weighted clinical likelihood: a published logistic equation of age, sex, "
        "symptoms and the number of risk factors."
    ),
    _("10-fold cross-validation"),
    # Translators: "left out" means left out of training, and used to test the model.
    _("Kharitode study left out"),
    _("STOMP study left out"),
    _("Trained to 2016, tested on 2017-20, without blood tests"),
    _("Trained to 2016, tested on 2017-20, without blood tests or ancestry"),
    _("Trained to 2016, tested on 2017-20, random glucose known"),
    _("Trained to 2016, tested on 2017-20, fasting glucose known"),
    _("NHANES 2007-08 left out, without blood tests"),
    _("NHANES 2009-10 left out, without blood tests"),
    _("NHANES 2011-12 left out, without blood tests"),
    _("NHANES 2013-14 left out, without blood tests"),
    _("NHANES 2015-16 left out, without blood tests"),
    _("Each cycle left out, pooled, with any blood tests done"),
    _(
        "UCI patients with chest pain, all referred for angiography, before any test, mean of four "
        "hospitals"
    ),
    _("UCI patients with chest pain, all referred for angiography, before any test, pooled"),
    _("Each hospital left out, mean of four"),
    _("Each hospital left out, patients with chest pain, mean of four"),
    _("Each hospital left out, patients with chest pain, pooled"),
    _("Cleveland's complete records, 10-fold cross-validation"),
)


def translate_label(label: ModelLabel) -> ModelLabel:
    """Return `label` in the active language. Text quoted from a training report stays English."""
    return {
        "title": translate_text(label["title"]),
        "notice": translate_text(label["notice"]),
        "warnings": list(map(translate_text, label["warnings"])),
        "validation": [
            row | {"protocol": translate_text(mark_text(row["protocol"]))}
            for row in label["validation"]
        ],
        "sections": [
            {
                "title": translate_text(section["title"]),
                "items": [
                    {"name": translate_text(item["name"]), "text": translate_text(item["text"])}
                    for item in section["items"]
                ],
            }
            for section in label["sections"]
        ],
    }
