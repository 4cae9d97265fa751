from django.db.models import QuerySet

from diagnosis_site.accounts.models import User
from patients.models import CustomField


def select_custom_fields(*, user: User) -> QuerySet[CustomField]:
    """Select the custom fields that `user` may read, in form order. That is every field."""
    return CustomField.objects.order_by("id")
