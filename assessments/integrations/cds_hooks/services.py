"""Create cards, record their feedback, and register CDS clients."""

from collections.abc import Collection
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db import IntegrityError, transaction
from django.urls import reverse
from django.utils import timezone

from assessments.history import add_diagnosis_notes, load_recorded_diagnoses
from assessments.inputs import validate_inputs
from assessments.integrations.cds_hooks import cards
from assessments.integrations.cds_hooks.cards import OVERRIDE_REASONS
from assessments.integrations.cds_hooks.public_keys import parse_key_set
from assessments.integrations.cds_hooks.types import CdsCardBody
from assessments.integrations.extraction.values import ExtractedAnswers
from assessments.integrations.models import CdsClient, Feedback, Prefill
from assessments.integrations.terminology.services import count_unmapped_codes
from assessments.scoring import Scores, score_answers
from assessments.scoring.results import build_results
from assessments.scoring.translation import translate_result
from assessments.scoring.types import Result
from diagnosis_site.accounts.models import Role, User
from diagnosis_site.accounts.services.clinic_assignment import resolve_clinic_ids
from diagnosis_site.accounts.services.users import set_user_clinics
from diagnosis_site.audit.services import record_audit_entry
from diagnosis_site.exceptions import ServiceError
from diagnosis_site.ids import new_id
from diseases.definition import Disease
from models_registry.serving import get_active_model_and_policy
from patients.selectors import find_patient_by_number

LINK_LIFETIME = timedelta(hours=4)


def create_cards(
    *, user: User, disease: Disease, extracted: ExtractedAnswers, site_url: str
) -> list[CdsCardBody]:
    """Return at most one card for `extracted`, with a link to a prefilled form under `site_url`.

    A red flag gets a card even if the rest of the record is invalid. No visit or assessment is
    stored, because the hook fires whenever a chart is opened: the clinician creates them through
    the link.
    """
    count_unmapped_codes(extracted.unmapped_codes)
    assessment_input = extracted.build_input()
    answers, [record_number], errors = validate_inputs(disease, [assessment_input])
    patient_id = _find_patient_id(record_number)
    if patient_id:
        recorded_names = load_recorded_diagnoses(user, [patient_id])[patient_id]
        assessment_input = assessment_input.apply_history(disease, recorded_names)
        if assessment_input.counted_diagnoses:
            answers, _, errors = validate_inputs(disease, [assessment_input])
    if errors and not errors[0].extra:
        raise errors[0]
    card: cards.CdsCard | None
    if errors:
        card = cards.build_red_flag_card(errors[0], extracted)
    else:
        scores = score_answers(disease, *get_active_model_and_policy(disease.key), answers)
        [result] = build_results(scores)
        add_diagnosis_notes(result, assessment_input.counted_diagnoses)
        result = translate_result(result)
        card = cards.build_card(disease, result, _list_missing_fields(scores, result), extracted)
    if card is None or extracted.is_deceased:
        record_audit_entry(user, "cds.checked", patient=patient_id)
        return []
    card_id = new_id()
    with transaction.atomic():
        prefill = Prefill.objects.create(
            disease=disease.key,
            record_number=record_number,
            answers=extracted.get_answers(),
            notes=extracted.build_notes(),
            expires_at=timezone.now() + LINK_LIFETIME,
        )
        record_audit_entry(user, "cds.advised", patient=patient_id, subject=card_id)
    link = site_url + reverse("cds-prefill", args=[disease.key, prefill.id])
    return [cards.serialize_card(card, disease, card_id, link, extracted.subject)]


def audit_patient_action(user: User, action: str, record_number: str) -> None:
    """Audit `action` by `user`, with the patient's id if `record_number` is registered."""
    record_audit_entry(user, action, patient=_find_patient_id(record_number))


def _find_patient_id(record_number: str) -> UUID | None:
    patient = find_patient_by_number(record_number) if record_number else None
    return patient.id if patient else None


def _list_missing_fields(scores: Scores, result: Result) -> list[str]:
    """Return the required fields that are unknown, if only they prevent a probability."""
    if not scores.model or result["reason_code"] != "missing_answers":
        return []
    return [name for name in scores.model.card.required if not scores.answers.is_known(name)[0]]


def save_client(
    *,
    user: User,
    client: CdsClient,
    name: str,
    issuer: str,
    key_set: Any,
    is_active: bool = True,
    clinics: Collection[str] = (),
) -> None:
    """Create or update `client`, for the clinics with the keys `clinics`.

    An update keeps its service account and audit trail.
    """
    clinic_ids = resolve_clinic_ids(user=user, role=Role.INTEGRATION, clinic_keys=clinics)
    keys, is_new = parse_key_set(key_set), client._state.adding
    try:
        with transaction.atomic():
            if is_new:
                client.user = User.objects.get_service_account(
                    f"CDS client {client.id}", Role.INTEGRATION
                )
            User.objects.filter(id=client.user_id).update(name=name)
            set_user_clinics(user=user, account=client.user, clinic_ids=clinic_ids)
            client.name, client.issuer = name, issuer
            client.keys, client.is_active = keys, is_active
            client.save()
            record_audit_entry(
                user, f"cds_client.{'registered' if is_new else 'changed'}", subject=client.id
            )
    except IntegrityError:
        is_name_taken = CdsClient.objects.exclude(id=client.id).filter(name=name).exists()
        field = "name" if is_name_taken else "issuer"
        raise ServiceError.for_field(field, "taken", f"Another client has this {field}.") from None


@transaction.atomic
def record_feedback(*, user: User, disease: Disease, outcomes: list[dict[str, Any]]) -> None:
    """Store the latest of `outcomes` for each card. They may be repeated or out of order."""
    rows = []
    for outcome in outcomes:
        code = outcome.get("overrideReason", {}).get("reason", {}).get("code")
        fields = {
            "is_accepted": outcome["outcome"] == "accepted",
            "reason": code if code in OVERRIDE_REASONS else "",
            "at": outcome["outcomeTimestamp"],
        }
        rows.append((outcome["card"], fields))
    drafts = [
        Feedback(user=user, card=card, disease=disease.key, **fields) for card, fields in rows
    ]
    Feedback.objects.bulk_create(drafts, ignore_conflicts=True)
    for card, fields in rows:
        Feedback.objects.filter(user=user, card=card, at__lt=fields["at"]).update(**fields)
    record_audit_entry(user, "cds.feedback_received")
