"""Request and response serializers of the registry's API. Services validate the values."""

from functools import cached_property
from typing import Any, Literal
from uuid import UUID

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from diagnosis_site.api.clinics import ClinicRequestField, ClinicResponseField
from diagnosis_site.api.components import (
    build_array_schema,
    build_enum_schema,
)
from diagnosis_site.api.schema_types import build_schema
from diagnosis_site.api.serializers import StrictSerializer
from diseases import list_disease_keys
from models_registry.datasets.types import DatasetSummary
from models_registry.learning.methods.registry import DEFAULT_METHOD, MethodSpec
from models_registry.model_card import ModelCardJson
from models_registry.models import (
    Activation,
    Dataset,
    ModelVersion,
    Schedule,
    SitePolicy,
    TrainingRun,
)
from models_registry.reports.checks import run_activation_checks
from models_registry.reports.types import (
    ActivationCheckJson,
    JsonObject,
    Leaderboard,
    ValidationRow,
)
from models_registry.reports.verdicts import update_leaderboard
from models_registry.selectors import get_active_version_ids, get_run_progress
from models_registry.training.settings import (
    INTEGER_LIMITS,
    METHOD_TITLES,
    SAMPLING_DESIGNS,
    VALIDATION_SCHEMES,
)
from patients.models import Source


def create_json_field(annotation: Any) -> Any:
    """Return a read-only field for stored JSON, with the schema of the type `annotation`."""
    field_class = type("TypedJsonField", (serializers.JSONField,), {})
    return extend_schema_field(build_schema(annotation))(field_class)(read_only=True)


class MethodSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    title = serializers.CharField()
    summary = serializers.CharField()
    paper = serializers.CharField()
    max_rows = serializers.IntegerField(allow_null=True)
    embeds_patients = serializers.BooleanField()
    is_default = serializers.SerializerMethodField()

    def get_is_default(self, method: MethodSpec) -> bool:
        return method.name == DEFAULT_METHOD


class DatasetSerializer(serializers.ModelSerializer[Dataset]):
    sources = serializers.ListField(child=serializers.CharField())
    inputs = serializers.ListField(child=serializers.CharField())
    summary = create_json_field(DatasetSummary)

    class Meta:
        model = Dataset
        exclude = ["members"]


class TrainingRunSerializer(serializers.ModelSerializer[TrainingRun]):
    status = create_json_field(Literal["queued", "running", "succeeded", "failed", "cancelled"])
    progress = serializers.SerializerMethodField(help_text="From 0 to 1.")
    message = serializers.SerializerMethodField(help_text="What it is doing, or why it failed.")
    models = serializers.SerializerMethodField(help_text="The versions that it made, best first.")
    dataset = DatasetSerializer(allow_null=True)
    settings = create_json_field(JsonObject)
    libraries = create_json_field(JsonObject)
    leaderboard = serializers.SerializerMethodField()
    created_by = serializers.CharField()

    class Meta:
        model = TrainingRun
        exclude = ["job", "base"]

    @cached_property
    def _active_ids(self) -> set[UUID]:
        return get_active_version_ids()

    @extend_schema_field(build_schema(Leaderboard | None))
    def get_leaderboard(self, run: TrainingRun) -> Leaderboard | None:
        return update_leaderboard(run.leaderboard, self._active_ids)

    def get_progress(self, run: TrainingRun) -> float:
        return get_run_progress(run)[0]

    def get_message(self, run: TrainingRun) -> str:
        return get_run_progress(run)[1]

    def get_models(self, run: TrainingRun) -> list[UUID]:
        entries = run.leaderboard["entries"] if run.leaderboard else ()
        return [entry["model"] for entry in entries if entry["kind"] == "candidate"]


class ModelSerializer(serializers.ModelSerializer[ModelVersion]):
    title = serializers.CharField()
    is_imported = serializers.BooleanField(help_text="Whether it came from a package.")
    is_live = serializers.SerializerMethodField()
    card = create_json_field(ModelCardJson)
    validation = create_json_field(list[ValidationRow])

    class Meta:
        model = ModelVersion
        exclude = ["content", "reference", "profile", "import_provenance"]

    def get_is_live(self, version: ModelVersion) -> bool:
        return version.id in self.context["active_ids"]


class ModelDetailSerializer(ModelSerializer):
    checks = serializers.SerializerMethodField(help_text="What activating it would check now.")

    @extend_schema_field(build_schema(list[ActivationCheckJson]))
    def get_checks(self, version: ModelVersion) -> list[ActivationCheckJson]:
        return [check.to_json() for check in run_activation_checks(version)]


class ActivationSerializer(serializers.ModelSerializer[Activation]):
    model = serializers.UUIDField(source="version_id")
    number = serializers.IntegerField(source="version.number")
    overridden = create_json_field(list[ActivationCheckJson])
    created_by = serializers.CharField(allow_null=True, help_text="Null where set-up did it.")

    class Meta:
        model = Activation
        exclude = ["id", "version"]


class PolicySerializer(serializers.ModelSerializer[SitePolicy]):
    created_by = serializers.CharField(allow_null=True, help_text="Null where set-up did it.")
    clinic = ClinicResponseField()
    is_prevalence_assumed = serializers.BooleanField(
        help_text="True while `prevalence` is a default that no admin has entered."
    )
    unavailable_tests = serializers.ListField(child=serializers.CharField())

    class Meta:
        model = SitePolicy
        exclude = ["id", "prevalence_offset", "offset_version"]


class ScheduleSerializer(serializers.ModelSerializer[Schedule]):
    settings = create_json_field(JsonObject)
    created_by = serializers.CharField()

    class Meta:
        model = Schedule
        exclude = ["id"]


SOURCE_SCHEMA = build_enum_schema(*Source.values)


@extend_schema_field({"oneOf": [SOURCE_SCHEMA, build_array_schema(SOURCE_SCHEMA, minItems=1)]})
class SourceListField(serializers.ListField):
    def to_internal_value(self, data: Any) -> list[Any]:
        return super().to_internal_value([data] if isinstance(data, str) else data)


@extend_schema_field(build_array_schema(build_enum_schema(*METHOD_TITLES), minItems=1))
class MethodListField(serializers.ListField):
    child = serializers.CharField()


def _create_integer_field(name: str, help_text: str) -> serializers.IntegerField:
    minimum, maximum = INTEGER_LIMITS[name]
    return serializers.IntegerField(
        min_value=minimum, max_value=maximum, required=False, help_text=help_text
    )


def _create_list_field(child: Any, help_text: str) -> serializers.ListField:
    return serializers.ListField(child=child, max_length=200, required=False, help_text=help_text)


class RecordFilterSerializer(StrictSerializer):
    def get_fields(self) -> dict[str, Any]:
        # As an attribute, `source` would shadow `Field.source`.
        sources = SourceListField(
            child=serializers.CharField(),
            allow_empty=False,
            required=False,
            help_text="One source or several. The default is `hospital`.",
        )
        return super().get_fields() | {"source": sources}

    imports = _create_list_field(serializers.UUIDField(), "Only the records of these imports.")
    clinics = _create_list_field(
        serializers.CharField(), "Keys of the clinics to use. The default is all of the caller's."
    )
    sites = _create_list_field(serializers.CharField(), "Only the records of these sites.")
    date_from = serializers.DateField(required=False)
    date_to = serializers.DateField(required=False)
    include_clinical = serializers.BooleanField(
        required=False, help_text="Also use diagnoses that no test confirmed."
    )
    sampling = serializers.ChoiceField(
        list(SAMPLING_DESIGNS),
        required=False,
        help_text="Of hospital records. The default is `cohort`.",
    )


class RecordSelectionSerializer(RecordFilterSerializer):
    population = serializers.CharField(
        required=False, help_text="Who these patients are. The default is the live model's."
    )
    validation = serializers.ChoiceField(list(VALIDATION_SCHEMES), required=False)
    folds = _create_integer_field("folds", "The default is 10.")
    repeats = _create_integer_field("repeats", "Of the folds, or the number of bootstrap samples.")
    test_source = serializers.ChoiceField(Source.values, required=False)
    test_import = serializers.UUIDField(required=False)
    seed = _create_integer_field("seed", "The default is 0.")
    time_limit = _create_integer_field("time_limit", "In seconds. The default is 3,600.")


class TrainingSettingsSerializer(RecordSelectionSerializer):
    methods = MethodListField(allow_empty=False, max_length=200, required=False)
    inputs = _create_list_field(
        serializers.CharField(), "Only these fields. The default is every usable one."
    )


class NewTrainingRunSerializer(TrainingSettingsSerializer):
    disease = serializers.ChoiceField(list_disease_keys())


class NewRecalibrationSerializer(RecordSelectionSerializer):
    disease = serializers.ChoiceField(list_disease_keys())


class NewScheduleSerializer(TrainingSettingsSerializer):
    every_days = serializers.IntegerField()
    first_at = serializers.DateTimeField(
        required=False, help_text="The default is one period from now."
    )


class NewActivationSerializer(StrictSerializer):
    reason = serializers.CharField()
    override = serializers.BooleanField(
        default=False, help_text="Go ahead although a check has failed."
    )


class NewRollbackSerializer(StrictSerializer):
    reason = serializers.CharField(default="", allow_blank=True)


class NewPolicySerializer(StrictSerializer):
    """Whatever is left out stays as it is."""

    clinic = ClinicRequestField()
    prevalence = serializers.FloatField(allow_null=True, required=False)
    intermediate_from = serializers.FloatField(required=False)
    high_from = serializers.FloatField(required=False)
    unavailable_tests = _create_list_field(
        serializers.CharField(), "Keys of tests that the clinic cannot order."
    )
    reason = serializers.CharField()
