"""Request and response serializers of clinics. Services validate the values."""

from rest_framework import serializers

from assessments.clinic_settings.selectors import list_numbering_partners
from assessments.clinic_settings.validators import KEY_RULE
from diagnosis_site.api.serializers import StrictSerializer
from diagnosis_site.clinics.models import Clinic


class ClinicSerializer(serializers.ModelSerializer[Clinic]):
    default_units = serializers.DictField(child=serializers.CharField())
    shares_numbering_with = serializers.SerializerMethodField(
        help_text="The key of one of the caller's clinics that has the same patients, if any."
    )

    audit_subject = serializers.UUIDField(
        read_only=True, help_text="The `subject` of the audit entries about this clinic."
    )

    class Meta:
        model = Clinic
        fields = [
            *("key", "name", "time_zone", "language", "default_units"),
            *("shares_numbering_with", "audit_subject", "created_at"),
        ]

    def get_shares_numbering_with(self, clinic: Clinic) -> str | None:
        return next((partner.key for partner in list_numbering_partners(clinic)), None)


class ClinicChangesSerializer(StrictSerializer):
    """Whatever is left out stays as it is."""

    name = serializers.CharField(required=False)
    time_zone = serializers.CharField(
        required=False, allow_blank=True, help_text="An IANA name, or blank for the server's."
    )
    language = serializers.CharField(
        required=False, allow_blank=True, help_text="A language code, or blank for the browser's."
    )
    default_units = serializers.DictField(
        child=serializers.CharField(),
        required=False,
        help_text="The unit that forms preselect, by field name. It replaces the whole mapping, "
        "and never changes how the API reads a number.",
    )
    shares_numbering_with = serializers.CharField(
        required=False,
        allow_null=True,
        help_text="The key of a clinic to share record numbers and patients with, or null.",
    )


class NewClinicSerializer(ClinicChangesSerializer):
    """A clinic. It starts with each disease's default policy."""

    key = serializers.CharField(help_text=f"It cannot change. {KEY_RULE}")
    name = serializers.CharField()
