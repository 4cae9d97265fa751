"""The TRIPOD+AI checklist (Collins et al., BMJ 2024;385:e078378), with paraphrased items."""

from diseases import get_disease
from models_registry.datasets.training_data import MIN_CLASS_COUNT
from models_registry.learning.disclosure import has_small_class
from models_registry.learning.methods.registry import UPDATE_METHOD
from models_registry.models import ModelVersion
from models_registry.publication.disclosure import format_count
from models_registry.publication.types import Section, Table
from models_registry.reports.types import SampleSize, ValidationMetrics

ITEMS = {
    "1": "Title: development or evaluation, population and outcome",
    "2": "Abstract, following the separate checklist for abstracts",
    "3a": "Background: the clinical problem, and models that already exist",
    "3b": "Background: whom the model is for, who uses it, and at what point in care",
    "3c": "Background: known inequalities in health between groups",
    "4": "Objectives of the study",
    "5a": "Data: where they came from, why, and how representative they are",
    "5b": "Data: the period of collection",
    "6a": "Participants: level of care, and how many centres where",
    "6b": "Participants: who was eligible",
    "6c": "Participants: treatments, and how the analysis dealt with them",
    "7": "Cleaning and checking of the data",
    "8a": "Outcome: definition, timing and method of assessment",
    "8b": "Outcome: who judged it, if judgement was needed",
    "8c": "Outcome: blinding of its assessment",
    "9a": "Predictors: how the candidates were chosen",
    "9b": "Predictors: definitions, timing and blinding",
    "9c": "Predictors: who judged them, if judgement was needed",
    "10": "Sample size, and why it is enough",
    "11": "Missing data",
    "12a": "Analysis: how the records were divided",
    "12b": "Analysis: the form in which predictors entered",
    "12c": "Analysis: kind of model, fitting, tuning and internal validation",
    "12d": "Analysis: differences between centres",
    "12e": "Analysis: measures and plots of performance",
    "12f": "Analysis: updating or recalibration",
    "12g": "Analysis: how the evaluated predictions were computed",
    "13": "Any correction for class imbalance",
    "14": "Any steps taken for fairness",
    "15": "What the model outputs, and any thresholds",
    "16": "How the evaluation data differ from the development data",
    "17": "Ethical approval and consent",
    "18a": "Funding, and the funders' role",
    "18b": "Competing interests",
    "18c": "Access to the protocol",
    "18d": "Registration of the study",
    "18e": "Access to the data",
    "18f": "Access to the analysis code",
    "19": "Involvement of patients and the public",
    "20a": "Results: flow of participants",
    "20b": "Results: characteristics of participants",
    "20c": "Results: evaluation participants beside development participants",
    "21": "Results: participants and outcomes in each analysis",
    "22": "Results: the complete model, and the terms of its reuse",
    "23a": "Results: performance with intervals, overall and in subgroups",
    "23b": "Results: variation in performance between centres",
    "24": "Results of updating",
    "25": "Interpretation, including fairness",
    "26": "Limitations",
    "27a": "In use: poor or absent inputs",
    "27b": "In use: what users must do and know",
    "27c": "Next steps for research",
}
# Pretest's text answers these in full. The authors complete every other item.
COMPLETE_ITEMS = frozenset({"11", "12a", "12b", "12e", "12g", "21", "23a", "27a"})


def build_checklist_section(
    version: ModelVersion, metrics: ValidationMetrics | None, section_titles: set[str]
) -> Section:
    """Return the checklist of `version`. Answers refer only to sections in `section_titles`."""
    answers = _describe_model(version, section_titles)
    if metrics:
        answers |= _describe_study(version, metrics)
    rows = []
    for number, topic in ITEMS.items():
        status = "Filled in" if number in COMPLETE_ITEMS else "Authors to complete"
        answer = answers.get(number, "")
        rows.append([number, topic, status if answer else "For the authors", answer])
    introduction = (
        "Items are numbered as in Collins et al., BMJ 2024;385:e078378, and paraphrased. "
        "Check each answer, and submit the journal's own form."
    )
    header = ["Item", "Topic", "Status", "What Pretest knows"]
    return Section(
        "TRIPOD+AI checklist", [introduction], [Table("Items", header, rows, "tripod_ai.csv")]
    )


def _describe_model(version: ModelVersion, section_titles: set[str]) -> dict[str, str]:
    card, disease = version.card, get_disease(version.disease)
    answers = {
        "1": f"A diagnostic prediction model of {card['outcome']} among {card['population']}.",
        "3b": f"For clinicians who assess {card['population']}.",
        "5a": " ".join(
            [
                f"Sources: {', '.join(card['sources'])}.",
                *card["credits"],
                f"Sampling: {card['sampling'].replace('_', '-')}.",
            ]
        ),
        "6b": " ".join(exclusion.reason for exclusion in disease.exclusions),
        "8a": f"The outcome is {card['outcome']}.",
        "12c": f"Method: {version.title}.",
        "15": "A probability. Each site sets the thresholds of its risk bands.",
        "27a": "Implausible values are refused. No probability is given while a required answer "
        "is unknown, or for a patient outside the model's population.",
        "27b": "A clinician enters or confirms the answers, and interprets the result.",
    }
    if "Equation" in section_titles:
        answers |= {
            "9b": "Units and coding are in the table of variables.",
            "11": "Records with unknown answers are kept. The equation states how each component "
            "treats an unknown answer.",
            "12b": "Every transformation and coefficient is under Equation.",
            "22": "See Equation, and equation.json.",
        }
    if "Participants" in section_titles:
        answers["20b"] = "See Participants, and participants.csv."
    if version.parent:
        change = "Recalibrated" if card["recalibrated"] else "Updated"
        answers["12f"] = f"{change} from version {version.parent.number} ({version.parent.title})."
        answers["24"] = "The equation and the performance are those of the resulting model."
    return answers


def _describe_sample_size(version: ModelVersion, size: SampleSize) -> str:
    if version.method == UPDATE_METHOD and not version.card["recalibrated"]:
        return (
            f"No sample size was calculated for the {size['parameters']} parameters: an update "
            "shrinks them towards an earlier model. Pretest requires only "
            f"{MIN_CLASS_COUNT} patients with the outcome and {MIN_CLASS_COUNT} without."
        )
    return (
        f"By {size['rule']}, the sample is {'' if size['enough'] else 'not '}large enough "
        f"for {size['parameters']} parameters."
    )


def _describe_study(version: ModelVersion, metrics: ValidationMetrics) -> dict[str, str]:
    assert version.run
    assert version.run.dataset
    run, summary, size = version.run, version.run.dataset.summary, metrics["sample_size"]
    exclusions = (
        f"Left out ({format_count(entry['records'])}): {entry['reason']}"
        for entry in summary["left_out"]
    )
    unused_labels = [entry["label"] for entry in summary["objections"] if not entry["used"]]
    training = format_sample(size["patients"], size["cases"])
    answers = {
        "7": "Values were converted to stated units and checked for plausibility. Duplicate "
        "records were counted once.",
        "9a": "Fields were screened for too few answers and for revealing the outcome. "
        f"Left out: {', '.join(unused_labels) or 'none'}.",
        "10": _describe_sample_size(version, size),
        "12a": f"{metrics['protocol']}. A patient is never on both sides of a split. The final "
        "model was fitted to all records outside any separate test set.",
        "12c": f"Method: {version.title}. Validation: {metrics['protocol']}. "
        f"Seed: {run.settings['seed']}.",
        "12e": "AUROC, Brier score, calibration slope and intercept, with calibration, decision, "
        "ROC and precision-recall curves.",
        "12g": "Each prediction came from a model fitted without that patient.",
        "14": "Performance is reported by sex and age where the groups are large enough.",
        "18f": ", ".join(f"{name} {number}" for name, number in run.libraries.items()),
        "20a": " ".join([f"Training patients: {training}.", *exclusions]),
        "21": f"Training patients: {training}. "
        f"Held-out records: {format_sample(metrics['patients'], metrics['cases'])}.",
        "23a": "See Performance.",
    }
    if dates := summary["dates"]:
        answers["5b"] = f"Visits from {dates[0][:4]} to {dates[1][:4]}."
    if summary["sites"]:
        answers["6a"] = f"Number of sites: {summary['sites']}."
    if summary["sites"] > 1:
        answers["12d"] = "Performance was computed for each site. Site is not a predictor."
        answers["23b"] = "See Performance, which numbers the sites that are large enough."
    return answers


def format_sample(total_count: int, case_count: int) -> str:
    """Return a sample's size, with `case_count` unless either class is small."""
    if has_small_class(total_count, case_count):
        return f"{format_count(total_count)} (number with the outcome suppressed)"
    return f"{total_count:,} ({case_count:,} with the outcome)"
