"""Role declarations for page views and API handlers. An undecorated one is for admins only."""

from collections.abc import Callable
from typing import Any

from django.http import HttpRequest

from diagnosis_site.accounts.models import Role, User


class AuthenticatedRequest(HttpRequest):
    """A page request that `AccessMiddleware` has authenticated and authorized."""

    user: User
    htmx: Any


def allow_roles[View: Callable[..., Any]](*roles: str) -> Callable[[View], View]:
    """Return a decorator that allows admins and the users with one of `roles` to call a view."""

    def set_roles(view: View) -> View:
        view.roles = roles  # type: ignore[attr-defined]
        return view

    return set_roles


def allow_doctors[View: Callable[..., Any]](view: View) -> View:
    """Allow doctors and admins to call `view`."""
    view.roles = (Role.DOCTOR,)  # type: ignore[attr-defined]
    return view


def allow_clinicians[View: Callable[..., Any]](view: View) -> View:
    """Allow nurses, doctors and admins to call `view`, which must show a nurse no result."""
    view.roles = (Role.DOCTOR, Role.NURSE)  # type: ignore[attr-defined]
    return view


def allow_analysts[View: Callable[..., Any]](view: View) -> View:
    """Allow analysts and admins to call `view`, which must show no name and activate nothing."""
    view.roles = (Role.ANALYST,)  # type: ignore[attr-defined]
    return view


def allow_assessors[View: Callable[..., Any]](view: View) -> View:
    """Allow the roles that may read an estimate to call `view`: doctor, integration and admin."""
    view.roles = (Role.DOCTOR, Role.INTEGRATION)  # type: ignore[attr-defined]
    return view


def allow_all_roles[View: Callable[..., Any]](view: View) -> View:
    """Allow every authenticated user to call `view`, which must expose no patient data."""
    view.roles = tuple(Role)  # type: ignore[attr-defined]
    return view


def allow_anonymous[View: Callable[..., Any]](view: View) -> View:
    """Allow anonymous requests to the page `view`.

    The view must expose no patient data, or verify a secret itself.
    """
    view.is_public = True  # type: ignore[attr-defined]
    return view
