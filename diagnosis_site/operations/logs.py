"""JSON log lines, built only from fields that cannot hold patient data or a secret.

No pattern can find a name or a record number in free text, so these are omitted: exception
messages, the arguments of third-party records, and request paths and query strings.
"""

import errno
import json
import logging
import re
import sys
import threading
import traceback
import warnings
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

FIRST_PARTY_PACKAGES = ("assessments", "diagnosis_site", "diseases", "models_registry", "patients")
PLACEHOLDER_PATTERN = re.compile(r"%(\(\w+\))?[-+#\d.]*[a-z]")
REDACTED = "…"


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "source": f"{record.module}:{record.lineno}",
            "process": record.process,
            "message": _format_message(record),
        }
        if match := getattr(getattr(record, "request", None), "resolver_match", None):
            line["route"] = f"/{match.route}"
        if _is_first_party(record):
            line |= getattr(record, "fields", {})
        if record.exc_info:
            line["errors"] = list(_serialize_exception_chain(record.exc_info[1]))
        return json.dumps(line, default=str, ensure_ascii=False)


def install_logging_hooks() -> None:
    """Log warnings and uncaught exceptions, which Python would otherwise print unredacted."""
    logger = logging.getLogger(__name__)

    def log_uncaught_exception(error: BaseException | None) -> None:
        logger.critical("Uncaught exception", exc_info=error)

    def log_warning(
        _: object, category: type, filename: str, lineno: int, *extra_arguments: object
    ) -> None:
        logger.warning("%s at %s:%d", category.__name__, filename, lineno)

    sys.excepthook = lambda error_type, error, trace: log_uncaught_exception(error)
    sys.unraisablehook = lambda details: log_uncaught_exception(details.exc_value)
    threading.excepthook = lambda details: log_uncaught_exception(details.exc_value)
    warnings.showwarning = log_warning  # type: ignore[assignment]
    logging.raiseExceptions = False  # a handler that fails would print the record's arguments


def _is_first_party(record: logging.LogRecord) -> bool:
    return record.name.partition(".")[0] in FIRST_PARTY_PACKAGES


def _format_message(record: logging.LogRecord) -> str:
    """Return the message of `record`, with exception text and third-party arguments redacted."""
    if not isinstance(record.msg, str):
        return REDACTED
    if not _is_first_party(record):
        # With arguments, the message is a fixed template. Without, it may have been filled in.
        return PLACEHOLDER_PATTERN.sub(REDACTED, record.msg) if record.args else REDACTED
    if not record.args or isinstance(record.args, Mapping):
        return record.msg
    arguments = (
        type(argument).__name__ if isinstance(argument, BaseException) else argument
        for argument in record.args
    )
    return record.msg % tuple(arguments)


def _serialize_exception_chain(error: BaseException | None) -> Iterator[dict[str, Any]]:
    """Yield the type, error code and stack of `error` and of each of its causes."""
    seen_ids = set()
    while error and id(error) not in seen_ids:
        seen_ids.add(id(error))
        code = getattr(error, "sqlstate", None) or getattr(error, "sqlite_errorname", None)
        if isinstance(error, OSError) and error.errno:
            code = errno.errorcode.get(error.errno)
        frames = traceback.walk_tb(error.__traceback__)
        yield {
            "type": f"{type(error).__module__}.{type(error).__qualname__}",
            "code": code,
            "stack": [
                f"{frame.f_globals.get('__name__')}:{line_number} {frame.f_code.co_name}"
                for frame, line_number in frames
            ],
        }
        error = error.__cause__ or error.__context__
