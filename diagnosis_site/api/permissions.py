"""Role checks of API handlers."""

from typing import TYPE_CHECKING

from django.utils.translation import gettext_lazy
from rest_framework.permissions import BasePermission
from rest_framework.request import Request

from diagnosis_site.accounts.models import User
from diagnosis_site.languages.selection import restrict_language

if TYPE_CHECKING:
    from rest_framework.views import APIView


def get_handler_roles(view: APIView, method: str) -> tuple[str, ...]:
    """Return the roles, besides admin, that a decorator allows on the handler of HTTP `method`."""
    return getattr(getattr(view, method.lower()), "roles", ())


class RolePermission(BasePermission):
    """Allows admins, and the roles that a decorator declares on the requested handler.

    A handler that no clinician may call then runs in English.
    """

    message = gettext_lazy("This token's role does not allow this call.")

    def has_permission(self, request: Request, view: APIView) -> bool:
        roles = get_handler_roles(view, str(request.method))
        is_allowed = isinstance(request.user, User) and request.user.has_role(*roles)
        if is_allowed:
            restrict_language(roles)
        return is_allowed
