"""The errors of model packages."""

from diagnosis_site.exceptions import ErrorDetail, ServiceError


class InvalidPackageError(ServiceError):
    """A package was rejected. `path` is the dotted JSON path of the cause, if it has one."""

    def __init__(self, path: str | None, code: str, cause: str) -> None:
        detail = f"The package was rejected. {f'{path}: ' if path else ''}{cause}"
        super().__init__(detail, [ErrorDetail(path, code, detail)])
