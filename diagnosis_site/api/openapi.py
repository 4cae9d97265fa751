"""OpenAPI generation for the roles, errors and idempotency keys that `ApiView` implements."""

from collections.abc import Iterator
from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import OpenApiParameter

from diagnosis_site.api import idempotency
from diagnosis_site.api.permissions import get_handler_roles

COMMON_ERRORS = {
    "400": "The request is not valid, and nothing was changed.",
    "401": "The token is missing, unknown, expired or revoked.",
    "403": "The token's role does not allow this call, or it has no clinic.",
    "429": "The token has passed its rate limit. Wait for `Retry-After` seconds.",
}
PATH_ERRORS = {"404": "There is no such thing, or this token may not see it."}
BODY_ERRORS = {
    "409": "The request conflicts with what is stored now, and nothing was changed.",
    "413": "The body is too large.",
    "415": "The body is not of a type listed here.",
}
IDEMPOTENCY_ERRORS = {
    "410": "The key's first request was carried out, and a patient in it has since been erased.",
    "422": "The `Idempotency-Key` was used for a different request.",
}
IDEMPOTENCY_KEY_PARAMETER = OpenApiParameter(
    idempotency.HEADER_NAME,
    {"type": "string", "pattern": f"^{idempotency.KEY_PATTERN.pattern}$"},
    OpenApiParameter.HEADER,
    description="Any unique text, such as a UUID. For 24 hours, a retry with the same key gets "
    "the first response again and creates nothing.",
)
CLINIC_PARAMETER = OpenApiParameter(
    "clinic", str, description="Confines the call to one of the token's clinics, by its key."
)


class ApiAutoSchema(AutoSchema):
    view: Any

    def get_override_parameters(self) -> list[Any]:
        parameters = [IDEMPOTENCY_KEY_PARAMETER] if self._accepts_idempotency_key() else []
        return [*parameters, CLINIC_PARAMETER] if self.view.authentication_classes else parameters

    def get_operation(self, *args: Any, **kwargs: Any) -> dict[str, Any] | None:
        operation = super().get_operation(*args, **kwargs)
        if operation is None or not self.view.authentication_classes:
            return operation
        roles = sorted({"admin", *map(str, get_handler_roles(self.view, self.method))})
        description = f"{operation.get('description', '')}\n\nRoles: {', '.join(roles)}."
        operation["description"] = description.strip()
        responses = operation["responses"]
        for status, error_description in self._get_error_descriptions().items():
            responses.setdefault(status, {"description": error_description})
        media_type, component = self.view.error_schema
        error_reference = self.resolve_serializer(component, "response").ref
        for status, response in responses.items():
            if status >= "400":
                response["content"] = {media_type: {"schema": error_reference}}
        responses["429"]["headers"] = {"Retry-After": {"schema": {"type": "integer"}}}
        return operation | {"responses": dict(sorted(responses.items()))}

    def _get_error_descriptions(self) -> dict[str, str]:
        return (
            COMMON_ERRORS
            | (PATH_ERRORS if "{" in self.path else {})
            | (BODY_ERRORS if self.method != "GET" else {})
            | (IDEMPOTENCY_ERRORS if self._accepts_idempotency_key() else {})
        )

    def _accepts_idempotency_key(self) -> bool:
        return self.method == "POST" and self.view.takes_idempotency_key


def restore_dollar_signs(endpoints: list[tuple[Any, ...]]) -> Iterator[tuple[Any, ...]]:
    """Yield `endpoints` with the `$` of each FHIR operation name restored.

    The schema generator strips it as a regular expression anchor.
    """
    for path, route, *rest in endpoints:
        _, is_operation, name = route.rpartition("/$")
        yield (f"{path.removesuffix(name)}${name}" if is_operation else path, route, *rest)


class _BearerTokenScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = "diagnosis_site.api.authentication.BearerTokenAuthentication"
    name = "token"

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer", "description": "A token from an admin."}
