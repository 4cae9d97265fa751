"""The model label of a version. Its sections follow Model Facts, and its items TRIPOD+AI."""

from diseases.messages import mark_in_context
from diseases.messages import mark_text as _
from models_registry.models import ModelVersion
from models_registry.reports.label.context import LabelContext
from models_registry.reports.label.data import describe_data
from models_registry.reports.label.method import describe_method, list_evidence_terms
from models_registry.reports.label.performance import describe_performance
from models_registry.reports.label.provenance import (
    describe_provenance,
    list_imported_items,
    list_warnings,
)
from models_registry.reports.label.scope import describe_limits, describe_purpose
from models_registry.reports.types import ModelLabel

PERFORMANCE_TITLE = mark_in_context("model label", "Performance")
NOTICE = _("Pretest is not a certified medical device, and no clinician has reviewed it.")


def build_label(version: ModelVersion) -> ModelLabel:
    context = LabelContext.from_version(version)
    sections = {
        mark_in_context("model label", "Purpose"): describe_purpose(context),
        mark_in_context("model label", "Data"): describe_data(context),
        mark_in_context("model label", "Method"): describe_method(context),
        _("Evidence terms"): list_evidence_terms(context),
        PERFORMANCE_TITLE: describe_performance(context),
        _("As stated by the exporting site"): list_imported_items(context),
        mark_in_context("model label", "Limits"): describe_limits(context),
        mark_in_context("model label", "Provenance"): describe_provenance(context),
    }
    return {
        "title": _(
            "{disease} model, version {number}",
            disease=context.disease.name,
            number=str(version.number),
        ),
        "notice": NOTICE,
        "warnings": list(list_warnings(context)),
        "validation": version.validation,
        "sections": [
            {
                "title": title,
                "items": [{"name": name, "text": text} for name, text in items.items() if text],
            }
            for title, items in sections.items()
            if items
        ],
    }
