"""The job that validates a model version, and stores aggregate results only."""

from typing import Any, cast

from django.utils import timezone

from diagnosis_site.clinics.access import use_clinic
from diagnosis_site.exceptions import ServiceError
from diagnosis_site.jobs.context import JobContext
from diseases import get_disease
from models_registry.datasets.records import read_records
from models_registry.datasets.snapshots import resolve_sampling
from models_registry.models import Validation
from models_registry.reports.charts import render_charts
from models_registry.selectors import get_policies_by_clinic
from models_registry.serialization import ModelLoadError
from models_registry.serving import get_active_model, get_policy, get_served_model
from models_registry.training.settings import TrainingSettings
from models_registry.validations.evaluation import evaluate_model
from models_registry.validations.prevalence import resolve_validation_prevalence
from models_registry.validations.types import ValidationResult
from models_registry.validations.verdicts import build_verdict


def run_validation(job: JobContext) -> None:
    """Score the selected records with the validation's version, and store the report."""
    validation = Validation.objects.get(job=job.job)
    disease, policy = get_disease(validation.disease), get_policy(validation.policy_id)
    settings = TrainingSettings.from_json(validation.settings)
    try:
        model = get_served_model(validation.version_id)
    except ModelLoadError as error:
        raise ServiceError(str(error)) from error
    job.report_progress(0.1, "Reading the records")
    records = read_records(disease, settings.list_keys(disease.key))
    if not len(records):
        raise ServiceError("These records have been withdrawn or erased.")
    job.report_progress(0.5, "Comparing estimates with outcomes")
    sampling = resolve_sampling(disease, set(records.sources), settings.sampling)
    is_case_control = sampling == "case_control"
    policies = get_policies_by_clinic(disease.key) | {validation.policy.clinic_id: policy}
    prevalences = {}
    for clinic_id in set(records.clinic_ids.tolist()):
        with use_clinic(clinic_id):
            prevalences[clinic_id] = resolve_validation_prevalence(
                disease, model, policies[clinic_id], is_case_control
            )
    findings = evaluate_model(
        disease,
        model,
        records,
        policy=policy,
        policies=policies,
        prevalences=prevalences,
        is_case_control=is_case_control,
        active=get_active_model(disease.key),
    )
    report: ValidationResult = {**findings, "verdict": build_verdict(findings)}
    metrics = cast("Any", findings["metrics"])  # has every key that the charts read
    charts = render_charts(metrics) if metrics else {}
    with job.finish_in_transaction():
        Validation.objects.filter(id=validation.id).update(
            report=report, charts=charts, succeeded_at=timezone.now()
        )
