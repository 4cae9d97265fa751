"""Count unmapped codes, and change a site's code mappings."""

import hashlib
import re
from collections.abc import Collection

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from assessments.integrations.models import CodeMapping, UnmappedCode
from assessments.integrations.terminology.meanings import get_meaning_labels
from diagnosis_site.accounts.models import User
from diagnosis_site.audit.services import record_audit_entry
from diagnosis_site.exceptions import ServiceError
from diseases.value_sets.definitions import Code
from diseases.value_sets.loader import normalize_code

MAX_CODES_PER_REQUEST = 500
# Printable ASCII with no space: anything else may be free text, which could name a patient.
SYSTEM_PATTERN = re.compile(r"[!-~]{0,200}")
CODE_PATTERN = re.compile(r"[!-~]{1,64}")


def count_unmapped_codes(codes: Collection[tuple[str, Code]]) -> None:
    """Add one request to the count of each `(usage, code)` in `codes`."""
    today = timezone.localdate()
    rows = {
        hashlib.sha256(f"{usage} {code.system} {code.code}".encode()).hexdigest(): (usage, code)
        for usage, code in codes
        if SYSTEM_PATTERN.fullmatch(code.system) and CODE_PATTERN.fullmatch(code.code)
    }
    # Concurrent requests lock their rows in one order, so that they cannot deadlock.
    if not (digests := sorted(rows)[:MAX_CODES_PER_REQUEST]):
        return
    drafts = [
        UnmappedCode(digest, usage, code.system, code.code, 0, today)
        for digest in digests
        for usage, code in [rows[digest]]
    ]
    with transaction.atomic():
        UnmappedCode.objects.bulk_create(
            drafts,
            update_conflicts=True,
            unique_fields=["digest"],
            update_fields=["last_received_on"],
        )
        UnmappedCode.objects.filter(digest__in=digests).update(request_count=F("request_count") + 1)


@transaction.atomic
def create_mapping(*, user: User, system: str, code: str, meaning: str) -> None:
    """Map `code` of `system` to `meaning`. Repeating a mapping changes nothing."""
    if meaning not in get_meaning_labels():
        raise ServiceError.for_field(
            "meaning", "invalid_choice", "Choose one of the listed meanings."
        )
    normalized = normalize_code(system, code)
    if not normalized.code or (normalized.system == "icd10" and len(normalized.code) < 3):
        raise ServiceError.for_field("code", "invalid", "An ICD-10 code has at least 3 characters.")
    draft = CodeMapping(system=normalized.system, code=normalized.code, meaning=meaning)
    CodeMapping.objects.bulk_create([draft], ignore_conflicts=True)
    if CodeMapping.objects.filter(id=draft.id).exists():
        record_audit_entry(user, "code_mapping.created", subject=draft.id)


@transaction.atomic
def delete_mapping(*, user: User, mapping: CodeMapping) -> None:
    record_audit_entry(user, "code_mapping.deleted", subject=mapping.id)
    mapping.delete()
