"""Errors of clinic selection and scoping."""

from django.utils.translation import gettext

from diagnosis_site.exceptions import ErrorDetail, ServiceError


class ClinicSelectionError(ServiceError):
    """The caller's clinic cannot be determined."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(detail, [ErrorDetail("clinic", code, detail)])


class UnknownClinicError(ClinicSelectionError):
    """A key names no clinic of the caller's. The error does not reveal whether one exists."""

    def __init__(self) -> None:
        super().__init__("unknown_clinic", gettext("None of your clinics has this key."))


class ClinicRequiredError(ClinicSelectionError):
    """The caller has several clinics, and the operation needs one."""

    def __init__(self, keys: list[str]) -> None:
        detail = gettext("Name the clinic. Choose one of: %(keys)s.") % {"keys": ", ".join(keys)}
        super().__init__("required", detail)


class NoClinicError(ClinicSelectionError):
    """The caller belongs to no clinic."""

    status = 403

    def __init__(self) -> None:
        detail = gettext("Your account belongs to no clinic. Ask an admin to add you to one.")
        super().__init__("no_clinic", detail)


class MissingScopeError(RuntimeError):
    """A request used patient data before it authenticated a caller."""
