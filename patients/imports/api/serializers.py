"""Request and response bodies of the imports API."""

from typing import Any

from rest_framework import serializers

from diagnosis_site.api.clinics import ClinicRequestField, ClinicResponseField
from diagnosis_site.api.serializers import StrictSerializer
from diseases import list_disease_keys
from patients.custom_fields.api.serializers import CustomFieldDefinitionSerializer
from patients.custom_fields.proposals import MAX_PROPOSAL_COUNT
from patients.imports.forms import get_group_title
from patients.models.imports import RUNNING_STATUSES, ChangeKind, ChangeReason, Import


class UploadSerializer(serializers.Serializer[Any]):
    clinic = ClinicRequestField()
    disease = serializers.ChoiceField(list_disease_keys())
    file = serializers.FileField(allow_empty_file=True, help_text="CSV, TSV, Excel, SPSS or Stata")


class ImportAnswersSerializer(serializers.Serializer[Any]):
    answers = serializers.DictField(
        child=serializers.CharField(allow_blank=True, max_length=1000),
        help_text="An option for each id. They are added to the answers given before.",
    )


class KeptColumnSerializer(CustomFieldDefinitionSerializer):
    column = serializers.CharField(help_text="Its heading. Any other key overrides the proposal.")

    def get_fields(self) -> dict[str, Any]:
        fields = super().get_fields()
        for name, field in fields.items():
            field.required = name == "column"
        return fields


class KeepColumnsSerializer(StrictSerializer):
    columns = serializers.ListField(
        child=KeptColumnSerializer(), min_length=1, max_length=MAX_PROPOSAL_COUNT
    )


class CommitSerializer(serializers.Serializer[Any]):
    skip_bad_rows = serializers.BooleanField(default=False)


class ImportQuestionSerializer(serializers.Serializer[Any]):
    id = serializers.CharField()
    text = serializers.CharField()
    options = serializers.ListField(child=serializers.CharField())
    suggestion = serializers.CharField(allow_null=True, help_text="The likeliest option, if any")
    samples = serializers.ListField(
        child=serializers.CharField(), default=list, help_text="A few cells of the file"
    )
    group = serializers.SerializerMethodField(help_text="A title shared by related questions")

    def get_group(self, question: dict[str, Any]) -> str:
        return get_group_title(question)


class ImportDecisionSerializer(ImportQuestionSerializer):
    answer = serializers.CharField(allow_null=True, allow_blank=True)


class ImportChangeFilterSerializer(serializers.Serializer[Any]):
    kind = serializers.ChoiceField(ChangeKind.values, required=False)


class ImportChangeSerializer(serializers.Serializer[Any]):
    kind = serializers.CharField(help_text=", ".join(ChangeKind.values))
    row = serializers.IntegerField(help_text="As a spreadsheet numbers it")
    patient = serializers.CharField(allow_blank=True, help_text="The record number")
    record = serializers.UUIDField(source="visit_id", allow_null=True)
    field = serializers.CharField(allow_blank=True)
    stored_value = serializers.CharField()
    file_value = serializers.CharField()
    reason = serializers.CharField(allow_blank=True, help_text=", ".join(ChangeReason.values))
    question_id = serializers.CharField(
        allow_blank=True, help_text="The id to answer, for a mismatch, a doubt or a conflict"
    )
    resolution = serializers.CharField(allow_blank=True, help_text="The answer so far")


class ImportSummarySerializer(serializers.ModelSerializer[Import]):
    progress = serializers.SerializerMethodField(help_text="Of the job in hand, from 0 to 1")
    message = serializers.CharField(allow_blank=True, help_text="Why it failed or stopped")
    clinic = ClinicResponseField()

    class Meta:
        model = Import
        fields = [
            *(
                "id",
                "disease",
                "status",
                "source",
                "file_name",
                "progress",
                "message",
                "created_at",
            ),
            "purged_at",
            "clinic",
        ]

    def get_progress(self, file_import: Import) -> float:
        return (
            file_import.job.progress
            if file_import.job and file_import.status in RUNNING_STATUSES
            else 1
        )


class ImportDetailSerializer(ImportSummarySerializer):
    questions = ImportQuestionSerializer(many=True)
    decisions = ImportDecisionSerializer(
        many=True, help_text="Every choice made. Any can be changed."
    )
    preview = serializers.DictField(
        help_text="Counts, each field's distribution, warnings, revisions and the first problems"
    )

    class Meta(ImportSummarySerializer.Meta):
        fields = [*ImportSummarySerializer.Meta.fields, "questions", "decisions", "preview"]
