"""Queries of the audit trail, newest first, with keyset pagination."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time
from functools import cached_property
from uuid import UUID

from django.conf import settings
from django.contrib.auth import get_user_model
from django.contrib.auth.base_user import AbstractBaseUser
from django.db.models import Case, Q, QuerySet, Value, When
from django.db.models.lookups import Exact
from django.utils import timezone
from django.utils.module_loading import import_string

from diagnosis_site.audit.models import AuditEntry, build_user_action_key
from diagnosis_site.db.tuned_queries import fetch_distinct_values

EXPORT_CHUNK_SIZE = 2000
EXPORT_COLUMNS = ("id", "at", "user", "action", "patient", "subject")
ExportRow = tuple[int, datetime, UUID, str, UUID | None, UUID | None]


@dataclass(frozen=True)
class AuditSearch:
    """Audit trail filters. `user` is a username. Dates are inclusive, in the site's time zone."""

    user: str = ""
    action: str = ""
    since: date | None = None
    until: date | None = None
    patient: UUID | None = None
    subject: UUID | None = None

    def get_page(
        self, page_size: int, cursor: int | None = None
    ) -> tuple[list[AuditEntry], int | None]:
        """Return up to `page_size` entries after the entry id `cursor`, and the next cursor."""
        cursor_key = None
        if cursor is not None:
            cursor_key = AuditEntry.objects.filter(id=cursor).values_list("id", "at").first()
            if cursor_key is None:
                return [], None
        entries = list(
            self._select_entries_after_cursor(cursor_key).prefetch_related("user")[: page_size + 1]
        )
        return entries[:page_size], entries[page_size - 1].id if len(entries) > page_size else None

    def iter_rows(self) -> Iterator[ExportRow]:
        """Yield every matching row, in chunks, so that a slow download holds no transaction."""
        cursor_key = None
        while chunk := list(
            self._select_entries_after_cursor(cursor_key).values_list(*EXPORT_COLUMNS)[
                :EXPORT_CHUNK_SIZE
            ]
        ):
            yield from chunk
            cursor_key = chunk[-1][:2]

    def _select_entries_after_cursor(
        self, cursor_key: tuple[int, datetime] | None
    ) -> QuerySet[AuditEntry]:
        entries = self._filter_entries().order_by("-at", "-id")
        if self.since:
            entries = entries.filter(at__gte=_combine_in_site_zone(self.since, time.min))
        upper_bounds = [_combine_in_site_zone(self.until, time.max)] if self.until else []
        if cursor_key:
            # A batch's entries share one timestamp, so the id breaks ties.
            entries = entries.filter(Q(id__lt=cursor_key[0]) | Q(at__lt=cursor_key[1]))
            upper_bounds.append(cursor_key[1])
        # Given two upper bounds, SQLite might start its index scan from the later one.
        return entries.filter(at__lte=min(upper_bounds)) if upper_bounds else entries

    @cached_property
    def _patient_condition(self) -> Q:
        """Match the patient, their merged duplicates, and the CSV exports that included them."""
        if not self.patient:
            return Q()
        patient_ids, export_ids = import_string(settings.AUDIT_PATIENT_SCOPE)(self.patient)
        return Q(patient__in=patient_ids) | Q(subject__in=export_ids)

    def _filter_entries(self) -> QuerySet[AuditEntry]:
        id_condition = Q(subject=self.subject) if self.subject else Q()
        id_condition &= self._patient_condition
        lookups: dict[str, object] = {"action": self.action} if self.action else {}
        if self.user:
            user_model = get_user_model()
            usernames = (self.user, user_model.normalize_username(self.user))
            if not (user := user_model.objects.filter(username__in=usernames).first()):
                return AuditEntry.objects.none()
            lookups["user_id"] = user.id
        entries = AuditEntry.objects.filter(id_condition)
        if id_condition and lookups:
            # An id is far more selective than a user or an action, which SQLite cannot estimate.
            # Wrapping those lookups in CASE stops its planner from choosing their indexes.
            return entries.filter(Case(When(**lookups, then=True), default=False))
        if self.user and self.action:
            index_key = build_user_action_key(Value(lookups["user_id"]), Value(self.action))
            return entries.filter(Exact(build_user_action_key("user", "action"), index_key))
        return entries.filter(**lookups)


def get_audit_page(
    *, user: AbstractBaseUser, search: AuditSearch, page_size: int, cursor: int | None
) -> tuple[list[AuditEntry], int | None]:
    """Return `search.get_page(page_size, cursor)` for the admin `user`, who sees every entry."""
    return search.get_page(page_size, cursor)


def find_ids_by_suffix(column: str, suffix: str, limit: int) -> list[UUID]:
    """Return up to `limit` distinct ids in `column` that end with `suffix`. Scans its index."""
    entries = AuditEntry.objects.filter(**{f"{column}__endswith": suffix})
    return list(entries.values_list(column, flat=True).distinct()[:limit])


def list_recorded_actions() -> list[str]:
    """Return the distinct actions in the audit trail, sorted."""
    return fetch_distinct_values(AuditEntry._meta.db_table, "action")


def _combine_in_site_zone(day: date, time_of_day: time) -> datetime:
    return datetime.combine(day, time_of_day, timezone.get_current_timezone())
