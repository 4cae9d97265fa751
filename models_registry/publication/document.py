"""The sections of the publication report, which the page and the bundle both render."""

from diagnosis_site.accounts.models import User
from models_registry.learning.disclosure import MIN_COUNT, has_small_class
from models_registry.models import ModelVersion
from models_registry.publication.checklist import build_checklist_section, format_sample
from models_registry.publication.disclosure import SUPPRESSED
from models_registry.publication.equation_document import build_equation_sections
from models_registry.publication.selectors import find_analysis
from models_registry.publication.types import PublicationBody, RecordAnalysis, Section, Table
from models_registry.reports.formatting import format_interval, format_metric
from models_registry.reports.types import JsonObject, ValidationMetrics
from models_registry.selectors import list_visible_reports

METRIC_TITLES = {
    "auroc": "AUROC",
    "brier": "Brier score",
    "calibration_slope": "Calibration slope",
    "calibration_intercept": "Calibration intercept",
}


def build_sections(user: User, version: ModelVersion, body: PublicationBody) -> list[Section]:
    report = list_visible_reports(user).filter(version=version).first()
    summary = [
        f"{version.title}, for {version.card['outcome']} among {version.card['population']}.",
        *version.card["credits"],
    ]
    if "synthetic" in version.card["sources"]:
        summary.append("It was trained on synthetic data. Do not use its numbers for a patient.")
    sections = [Section("Summary", summary + body["omissions"])]
    if report:
        sections.append(_build_performance_section(report.figures, report.charts))
    elif version.validation:
        sections.append(_build_stored_validation_section(version))
    if analysis := find_analysis(user, version):
        sections += [_build_participant_section(analysis), _build_curve_section(analysis)]
    if body["equation"]:
        sections += build_equation_sections(body["equation"])
    titles = {section.title for section in sections}
    return [*sections, build_checklist_section(version, report.figures if report else None, titles)]


def _build_performance_section(metrics: ValidationMetrics, charts: dict[str, str]) -> Section:
    rows, site_count = [["All", *_format_metrics(dict(metrics))]], 0
    for subgroup in metrics["subgroups"]:
        if not has_small_class(subgroup["patients"], subgroup["cases"]):
            site_count += subgroup["by"] == "site"
            name = site_count if subgroup["by"] == "site" else subgroup["name"]
            rows.append([f"{subgroup['by'].title()}: {name}", *_format_metrics(subgroup)])
    paragraphs = [
        f"{metrics['protocol']}. Held-out records: "
        f"{format_sample(metrics['patients'], metrics['cases'])}. Groups with fewer than "
        f"{MIN_COUNT} records with or without the outcome are left out."
    ]
    if has_small_class(metrics["patients"], metrics["cases"]):
        paragraphs.append("The charts are left out, because their steps would show small counts.")
        charts = {}
    header = ["Group", *METRIC_TITLES.values()]
    table = Table("Estimates with 95% intervals", header, rows, "performance.csv")
    return Section("Performance", paragraphs, [table], charts)


def _format_metrics(metrics: JsonObject) -> list[str]:
    return [
        f"{format_metric(estimate['value'], '.3f')} "
        f"({format_interval(estimate, '.3f') or 'no interval'})"
        for estimate in (metrics[key] for key in METRIC_TITLES)
    ]


def _build_stored_validation_section(version: ModelVersion) -> Section:
    rows = [
        [row["protocol"], *(format_metric(row[key], ".3f") for key in METRIC_TITLES)]
        for row in version.validation
    ]
    table = Table("Estimates", ["Validation", *METRIC_TITLES.values()], rows, "performance.csv")
    return Section("Performance", ["These results came with the model."], [table])


def _build_participant_section(analysis: RecordAnalysis) -> Section:
    note = (
        "The patients that this version was fitted to, each counted once, by a record with the "
        f"outcome if they have one. {SUPPRESSED} replaces a figure that describes fewer than "
        f"{MIN_COUNT} patients, or from which such a figure could be calculated."
    )
    header = ["Characteristic", "Statistic", "All", "With the outcome", "Without the outcome"]
    table = Table("Characteristics", header, analysis["participants"], "participants.csv")
    return Section("Participants", [note], [table])


def _build_curve_section(analysis: RecordAnalysis) -> Section:
    note = (
        f"Pretest {analysis['release']} refitted the method to nested random fractions of each "
        "validation fold's training patients, and predicted each held-out record once. The last "
        "point can therefore differ from the performance above. Sizes too small to fit are "
        "left out."
    )
    rows = [
        [
            str(point["training_records"]),
            *(f"{point[key]:.3f}" for key in ("auroc", "auroc_low", "auroc_high", "brier")),
        ]
        for point in analysis["learning_curve"]
    ]
    header = ["Training records", "AUROC", "95% lower", "95% upper", "Brier score"]
    table, chart = (
        Table("By size", header, rows, "learning_curve.csv"),
        analysis["learning_curve_chart"],
    )
    return Section("Learning curve", [note], [table], {"learning": chart} if chart else {})
