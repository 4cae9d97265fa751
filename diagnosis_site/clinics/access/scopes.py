"""The scope of the running request, job or command: which clinics it may read and write.

A request starts with `DENIED_SCOPE`, until authentication replaces it. Jobs and commands start
with no scope, which stands for the whole site.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self
from uuid import UUID

from django.utils import timezone

from diagnosis_site.clinics.exceptions import (
    ClinicRequiredError,
    MissingScopeError,
    NoClinicError,
    UnknownClinicError,
)
from diagnosis_site.clinics.models import Clinic


@dataclass(frozen=True)
class ClinicScope:
    """A caller's access to clinics. Requests share these `Clinic` objects: never modify one.

    Attributes:
        site_clinics: Every clinic, in order of creation.
        permitted_clinics: Those that the caller may select.
        selected_clinics: Those that queries read.
        current_clinic: The one that writes go to and record numbers refer to, if there is one.
    """

    site_clinics: tuple[Clinic, ...]
    permitted_clinics: tuple[Clinic, ...]
    selected_clinics: tuple[Clinic, ...]
    current_clinic: Clinic | None

    @classmethod
    def build(
        cls, site_clinics: Collection[Clinic], member_ids: Collection[int], *, is_admin: bool
    ) -> Self:
        """Return the scope of a member of the clinics `member_ids`, with all of theirs selected.

        An admin is permitted every clinic, and so is everyone on a site with one. A caller's only
        membership is their current clinic.
        """
        clinics = tuple(site_clinics)
        own = tuple(clinic for clinic in clinics if clinic.id in member_ids or len(clinics) == 1)
        permitted = clinics if is_admin else own
        return cls(clinics, permitted, permitted, own[0] if len(own) == 1 else None)

    def narrow_to(self, clinic: Clinic) -> Self:
        return replace(self, selected_clinics=(clinic,), current_clinic=clinic)

    def find_permitted_clinic(self, key: object) -> Clinic | None:
        return next((clinic for clinic in self.permitted_clinics if clinic.key == key), None)

    @property
    def is_narrowed(self) -> bool:
        """Whether queries need a filter, because some clinic is not selected."""
        return len(self.selected_clinics) < len(self.site_clinics)

    @cached_property
    def visible_clinics(self) -> tuple[Clinic, ...]:
        """The selected clinics, and those that share patients with one of them."""
        groups = {clinic.numbering_group for clinic in self.selected_clinics}
        return tuple(clinic for clinic in self.site_clinics if clinic.numbering_group in groups)


@dataclass
class Caller:
    """The authenticated user of a request, and whether they were denied a clinic.

    `working_clinic` is the current clinic that authentication set, before any view narrowed it.
    `denied_clinic` is None if the denial was not about an existing clinic.
    """

    user_id: UUID | None = None
    working_clinic: Clinic | None = None
    is_denied: bool = False
    denied_clinic: Clinic | None = None


DENIED_SCOPE = ClinicScope((), (), (), None)
_scope: ContextVar[ClinicScope | None] = ContextVar("clinic_scope", default=None)
_caller: ContextVar[Caller | None] = ContextVar("clinic_caller", default=None)


def get_active_scope() -> ClinicScope | None:
    """Return the scope that was set, or None. Raises `MissingScopeError` for `DENIED_SCOPE`."""
    if (scope := _scope.get()) is DENIED_SCOPE:
        raise MissingScopeError("This request has no authenticated caller, so it has no clinics.")
    return scope


def peek_scope() -> ClinicScope:
    """Return the scope that was set, or else `DENIED_SCOPE`. It never queries or raises."""
    return _scope.get() or DENIED_SCOPE


def get_scope() -> ClinicScope:
    """Return the scope that was set, or else load the scope of the whole site."""
    return get_active_scope() or load_site_scope()


def load_site_scope() -> ClinicScope:
    return ClinicScope.build(Clinic.objects.order_by("id"), (), is_admin=True)


def get_current_clinic() -> Clinic:
    """Return the clinic that writes go to. Raises `ClinicRequiredError` if that is ambiguous."""
    scope = get_scope()
    if scope.current_clinic:
        return scope.current_clinic
    if not scope.permitted_clinics:
        raise NoClinicError
    raise ClinicRequiredError([clinic.key for clinic in scope.permitted_clinics])


def get_current_clinic_id() -> int:
    return get_current_clinic().id


def get_current_numbering_group() -> int:
    return get_current_clinic().numbering_group


def get_clinic(clinic_id: int) -> Clinic:
    """Return the clinic of a stored row, without a query if the scope has it."""
    clinics = (clinic for clinic in peek_scope().site_clinics if clinic.id == clinic_id)
    return next(clinics, None) or Clinic.objects.get(id=clinic_id)


def list_permitted_clinics() -> tuple[Clinic, ...]:
    return get_scope().permitted_clinics


def has_multiple_clinics() -> bool:
    """Return whether the site has more than one clinic."""
    return len(get_scope().site_clinics) > 1


def find_clinic_key(clinic_id: int | None = None) -> str | None:
    """Return the key that a response gives for `clinic_id`, or else for the current clinic.

    It is None on a site with one clinic, and outside a request.
    """
    scope = peek_scope()
    if len(scope.site_clinics) < 2:
        return None
    return (get_clinic(clinic_id) if clinic_id else get_current_clinic()).key


def resolve_clinic(key: object) -> Clinic:
    """Return the caller's clinic with `key`, which is untrusted.

    Raises `UnknownClinicError` otherwise. The denial is audited when the request ends, so that
    no rollback can lose the entry.
    """
    scope = get_scope()
    if clinic := scope.find_permitted_clinic(key):
        return clinic
    report_access_denial(next((clinic for clinic in scope.site_clinics if clinic.key == key), None))
    raise UnknownClinicError


def report_access_denial(clinic: Clinic | None = None) -> None:
    if caller := _caller.get():
        caller.is_denied, caller.denied_clinic = True, clinic


def get_working_clinic() -> Clinic | None:
    """Return the clinic of the request's user, even inside a block that selects another."""
    return caller.working_clinic if (caller := _caller.get()) else None


@contextmanager
def use_scope(scope: ClinicScope | None) -> Iterator[None]:
    """Apply `scope`, and the time zone of its current clinic, in the block."""
    token = _scope.set(scope)
    previous_scope = token.old_value if isinstance(token.old_value, ClinicScope) else None
    zone = _get_time_zone(scope)
    try:
        with nullcontext() if zone == _get_time_zone(previous_scope) else timezone.override(zone):
            yield
    finally:
        _scope.reset(token)


@contextmanager
def select_clinic(key: object) -> Iterator[Clinic]:
    """Narrow the scope to the caller's clinic with the untrusted `key`.

    None stands for the current clinic. Raises `ClinicSelectionError` if there is no such clinic.
    """
    clinic = get_current_clinic() if key is None else resolve_clinic(key)
    with use_scope(get_scope().narrow_to(clinic)):
        yield clinic


@contextmanager
def use_clinic(clinic_id: int) -> Iterator[Clinic]:
    """Narrow the scope to `clinic_id`, unchecked: it must come from a row that was in scope."""
    scope = get_scope()
    clinic = next(clinic for clinic in scope.site_clinics if clinic.id == clinic_id)
    with use_scope(scope.narrow_to(clinic)):
        yield clinic


@contextmanager
def use_numbering_group(clinic_id: int) -> Iterator[None]:
    """Like `use_clinic`, and also select the clinics that share patients with `clinic_id`."""
    with use_clinic(clinic_id):
        scope = get_scope()
        with use_scope(replace(scope, selected_clinics=scope.visible_clinics)):
            yield


@contextmanager
def use_permitted_clinics() -> Iterator[None]:
    """Widen the scope to every clinic of the caller's. The current clinic stays the same."""
    scope = get_scope()
    with use_scope(replace(scope, selected_clinics=scope.permitted_clinics)):
        yield


@contextmanager
def use_whole_site() -> Iterator[None]:
    """Remove the scope, for system work whose rows the caller never sees."""
    with use_scope(None):
        yield


@contextmanager
def open_request_scope() -> Iterator[Caller]:
    """Deny access to patient data in the block, until it calls `activate_scope`."""
    caller = Caller()
    scope_token, caller_token = _scope.set(DENIED_SCOPE), _caller.set(caller)
    try:
        yield caller
    finally:
        if _get_time_zone(_scope.get()):
            timezone.deactivate()
        _caller.reset(caller_token)
        _scope.reset(scope_token)


def activate_scope(scope: ClinicScope, user_id: UUID) -> None:
    """Apply `scope`, on behalf of `user_id`, for the rest of `open_request_scope`."""
    if not (caller := _caller.get()):
        raise MissingScopeError("activate_scope() must be called inside open_request_scope().")
    caller.user_id, caller.working_clinic = user_id, scope.current_clinic
    if zone := _get_time_zone(scope):
        timezone.activate(zone)
    elif _get_time_zone(_scope.get()):
        timezone.deactivate()
    _scope.set(scope)


def _get_time_zone(scope: ClinicScope | None) -> str | None:
    return (scope and scope.current_clinic and scope.current_clinic.time_zone) or None
