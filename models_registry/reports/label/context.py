"""The stored data from which each section of a model label is built."""

from dataclasses import dataclass

from diseases import get_disease
from diseases.definition import Disease
from diseases.messages import mark_text as _
from models_registry.clinic_selection import get_reference_clinic
from models_registry.model_card import ModelCard
from models_registry.models import Activation, Dataset, ModelVersion, Report
from models_registry.reports.types import ValidationMetrics
from models_registry.selectors import get_current_policy, list_activations
from models_registry.serving import Policy, get_policy

LabelItems = dict[str, str]
NOT_ASSESSED = _("Not assessed.")


@dataclass(frozen=True)
class LabelContext:
    """The inputs to the label of `version`. `original` precedes any recalibration."""

    version: ModelVersion
    original: ModelVersion
    card: ModelCard
    disease: Disease
    policy: Policy
    metrics: ValidationMetrics | None
    dataset: Dataset | None
    activations: list[Activation]

    @classmethod
    def from_version(cls, version: ModelVersion) -> LabelContext:
        disease = get_disease(version.disease)
        report = Report.objects.defer("charts").filter(version=version).first()
        return cls(
            version=version,
            original=_get_original_version(version),
            card=ModelCard(**version.card),
            disease=disease,
            policy=get_policy(get_current_policy(disease, get_reference_clinic()).id),
            metrics=report.figures if report else None,
            dataset=Dataset.objects.defer("members").filter(runs__versions=version).first(),
            activations=list(list_activations().filter(version=version)),
        )


def _get_original_version(version: ModelVersion) -> ModelVersion:
    """Return the root of the recalibration lineage of `version`, which may be itself."""
    while version.parent_id and version.card["recalibrated"]:
        version = ModelVersion.objects.defer_content().get(id=version.parent_id)
    return version
