"""Periodic deletion of expired sessions and uploads, called through the inventory."""

import time
from contextlib import suppress

from django.conf import settings
from django.core.management import call_command

MAX_UPLOAD_SECONDS = 3600


def delete_expired_sessions() -> None:
    call_command("clearsessions", skip_checks=True)


def delete_incomplete_uploads() -> None:
    """Delete temporary upload files older than `MAX_UPLOAD_SECONDS`, left by a killed process."""
    for path in settings.FILE_UPLOAD_TEMP_DIR.iterdir():
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > MAX_UPLOAD_SECONDS:
                path.unlink()
