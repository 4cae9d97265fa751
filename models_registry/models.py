"""Datasets, training runs, model versions and their activation history."""

from typing import Any

from django.db import models
from django.urls import reverse
from django.utils import timezone

from diagnosis_site.accounts.models import User
from diagnosis_site.clinics.access import ClinicOwnedModel
from diagnosis_site.ids import UUIDModel
from diagnosis_site.jobs.models import Job, JobStatus
from models_registry.learning import rf_cl
from models_registry.learning.methods.registry import METHODS, UPDATE_METHOD, UPDATE_TITLE


class Dataset(UUIDModel):
    """A snapshot of a run's records: their ids and a checksum of their values, but no values."""

    disease = models.CharField(max_length=30)
    outcome = models.TextField()
    population = models.TextField()
    sampling = models.CharField(max_length=12)
    sources = models.JSONField()
    inputs = models.JSONField()  # names of the input fields
    summary = models.JSONField()  # `datasets.types.DatasetSummary`
    members = models.BinaryField()  # packed as `datasets.members.MEMBER`
    sha256 = models.CharField(max_length=64)
    reduced_at = models.DateTimeField(null=True)  # when erasure last removed members
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"{self.disease} dataset {self.sha256[:12]}"


class TrainingRun(UUIDModel):
    """A request to train and validate methods. `job` is its prepare job, then its report job."""

    disease = models.CharField(max_length=30)
    settings = models.JSONField()
    libraries = models.JSONField(default=dict)
    dataset = models.ForeignKey(Dataset, models.PROTECT, null=True, related_name="runs")
    # The version to update or recalibrate.
    base = models.ForeignKey("ModelVersion", models.PROTECT, null=True, related_name="+")
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    leaderboard = models.JSONField(null=True)
    is_scheduled = models.BooleanField(default=False)
    created_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True)
    succeeded_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"{self.disease} training run {self.id}"

    def get_absolute_url(self) -> str:
        return reverse("training-run", args=[self.id])

    @property
    def status(self) -> str:
        if self.succeeded_at:
            return JobStatus.SUCCEEDED
        if self.job is None or self.job.status == JobStatus.FAILED:
            return JobStatus.FAILED
        if self.job.cancel_requested or self.job.status == JobStatus.CANCELLED:
            return JobStatus.CANCELLED
        is_queued = self.job.status == JobStatus.QUEUED and not self.started_at
        return JobStatus.QUEUED if is_queued else JobStatus.RUNNING

    @property
    def is_finished(self) -> bool:
        return self.status not in (JobStatus.QUEUED, JobStatus.RUNNING)


class Fit(models.Model):
    """One fold's predictions, or a serialized model. Deleted once the run's reports are saved."""

    FINAL_FOLD = -1  # the `fold` of the model that is fitted to all training rows

    run = models.ForeignKey(TrainingRun, models.CASCADE, related_name="fits", db_index=False)
    method = models.CharField(max_length=50)
    fold = models.IntegerField()
    content = models.BinaryField()
    details = models.JSONField(default=dict)
    seconds = models.FloatField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "method", "fold"], name="fit_once")]

    def __str__(self) -> str:
        return f"{self.method}, fold {self.fold}"


class VersionQuerySet(models.QuerySet["ModelVersion"]):
    def defer_content(self) -> VersionQuerySet:
        """Defer the serialized model and its reference predictions, which can be megabytes."""
        return self.defer("content", "reference")


class ModelVersion(UUIDModel):
    """A trained model, with the hash and reference predictions that are checked on loading."""

    disease = models.CharField(max_length=30)
    number = models.PositiveIntegerField()
    method = models.CharField(max_length=50)
    is_starter = models.BooleanField(default=False)
    card = models.JSONField()
    validation = models.JSONField()
    format = models.CharField(max_length=10)
    content = models.BinaryField()
    sha256 = models.CharField(max_length=64)
    reference = models.JSONField()
    profile = models.JSONField(default=dict)  # see `learning.profile`
    run = models.ForeignKey(TrainingRun, models.PROTECT, null=True, related_name="versions")
    parent = models.ForeignKey("self", models.PROTECT, null=True, related_name="recalibrations")
    # The `sha256`, `lineage` and `label` of the package that it was imported from, if any.
    import_provenance = models.JSONField(null=True)
    embeds_patients = models.BooleanField(default=False)
    destroyed_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField(default=timezone.now)

    objects = VersionQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["disease", "number"], name="version_number")]

    def __str__(self) -> str:
        return f"{self.disease} v{self.number}"

    def save(self, *args: Any, **kwargs: Any) -> None:
        if not self._state.adding:
            raise TypeError("ModelVersion is immutable: save() can only insert a new row.")
        super().save(*args, **kwargs)

    def get_absolute_url(self) -> str:
        return reverse("model", args=[self.id])

    @property
    def is_imported(self) -> bool:
        return self.import_provenance is not None

    @property
    def title(self) -> str:
        method = self.method_title
        if self.is_imported:
            return f"{method}, imported"
        if self.card["recalibrated"]:
            return f"{method}, recalibrated"
        if self.method == rf_cl.METHOD:
            return f"Starter model ({method})"
        if self.is_starter and self.disease == "heart":
            return "Starter model (UCI cohort)"
        return "Starter model" if self.is_starter else method

    @property
    def method_title(self) -> str:
        if self.method == rf_cl.METHOD:
            return rf_cl.TITLE
        if self.method == UPDATE_METHOD:
            return UPDATE_TITLE
        return METHODS[self.method].title if self.method in METHODS else self.method

    @property
    def input_names(self) -> tuple[str, ...]:
        """The names of the input fields. A published equation has no `profile` that lists them."""
        return rf_cl.INPUTS if self.method == rf_cl.METHOD else tuple(self.profile)

    @property
    def patient_count(self) -> int:
        """The number of patients that it was fitted to or, for a recalibration, recalibrated on."""
        if self.parent_id and self.run and self.run.dataset:
            return self.run.dataset.summary["patients"]
        return self.card["patients"]


class Report(models.Model):
    """A trained version's aggregate validation metrics, and their SVG charts."""

    version = models.OneToOneField(ModelVersion, models.CASCADE, primary_key=True)
    figures = models.JSONField()  # `reports.types.ValidationMetrics`
    charts = models.JSONField()

    def __str__(self) -> str:
        return f"Report on {self.version_id}"


class Publication(models.Model):
    """The parts of a version's publication bundle that `job` computes from its records."""

    version = models.OneToOneField(ModelVersion, models.CASCADE, primary_key=True)
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    analysis = models.JSONField(null=True)  # `publication.types.RecordAnalysis`
    predictions = models.JSONField(null=True)  # sorted pairs of probability and outcome

    def __str__(self) -> str:
        return f"Publication of {self.version_id}"


class Decision(models.Model):
    """Base of append-only histories. A disease's row with the highest id is the current one."""

    disease = models.CharField(max_length=30, db_index=True)
    reason = models.TextField()
    created_by = models.ForeignKey(
        User, models.PROTECT, null=True, related_name="+"
    )  # null if installation created it
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        abstract = True


class Activation(Decision):
    """The activation of `version` for its disease, directly or by rollback."""

    version = models.ForeignKey(ModelVersion, models.PROTECT, related_name="activations")
    is_rollback = models.BooleanField(default=False)
    overridden = models.JSONField(default=list)  # the failed checks, as `ActivationCheckJson`

    def __str__(self) -> str:
        return f"{self.version} activated"


class SitePolicy(Decision, ClinicOwnedModel):
    """A clinic's band thresholds, prevalence and unavailable tests for one disease.

    It holds no patient data, so its manager is not scoped: filter by `clinic`.
    """

    prevalence = models.FloatField(null=True)
    is_prevalence_assumed = models.BooleanField(db_default=False)  # no admin has entered it
    # The log-odds offset that takes the cohort model `offset_version` to `prevalence`.
    prevalence_offset = models.FloatField(null=True)
    offset_version = models.ForeignKey(
        ModelVersion, models.PROTECT, null=True, related_name="+", db_index=False
    )
    unavailable_tests = models.JSONField(default=list)  # keys of `Disease.tests`
    intermediate_from = models.FloatField()
    high_from = models.FloatField()

    def __str__(self) -> str:
        return f"Policy for {self.disease}"


class Schedule(models.Model):
    """A disease's periodic retraining. It starts runs, and never activates their models."""

    disease = models.CharField(max_length=30, unique=True)
    settings = models.JSONField()
    every_days = models.PositiveSmallIntegerField()
    next_at = models.DateTimeField()
    problem = models.TextField(blank=True)  # the error of the last attempt to start a run
    created_by = models.ForeignKey(User, models.PROTECT, related_name="+")

    def __str__(self) -> str:
        return f"Retrain {self.disease} every {self.every_days} days"


class Validation(UUIDModel):
    """A test of `version` on stored records. It holds aggregate results only.

    `policy` supplies the bands. With several clinics, each record has its own clinic's prevalence.
    """

    disease = models.CharField(max_length=30)
    version = models.ForeignKey(ModelVersion, models.PROTECT, related_name="validations")
    policy = models.ForeignKey(SitePolicy, models.PROTECT, related_name="+")
    settings = models.JSONField()  # the record filters and `sampling` of `TrainingSettings`
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    report = models.JSONField(null=True)  # `validations.types.ValidationResult`
    charts = models.JSONField(default=dict)
    created_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    succeeded_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"{self.disease} validation {self.id}"

    def get_absolute_url(self) -> str:
        return reverse("validation", args=[self.id])

    @property
    def status(self) -> str:
        if self.succeeded_at:
            return JobStatus.SUCCEEDED
        return self.job.status if self.job else JobStatus.FAILED

    @property
    def is_finished(self) -> bool:
        return self.status not in (JobStatus.QUEUED, JobStatus.RUNNING)

    @property
    def message(self) -> str:
        """The job's progress or error message."""
        return self.job.message if self.job else ""
