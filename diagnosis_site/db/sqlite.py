"""Maintenance that only SQLite needs."""

import sqlite3
from contextlib import closing

from django.db import connection

# Writers wait while the checkpoint waits for readers, so this is also their longest delay.
CHECKPOINT_TIMEOUT_SECONDS = 0.1


def is_sqlite() -> bool:
    return connection.vendor == "sqlite"


def truncate_write_ahead_log() -> None:
    """Empty the write-ahead log, which keeps old copies of deleted rows.

    Times out after `CHECKPOINT_TIMEOUT_SECONDS` if a reader, such as a backup, still uses the log.
    The periodic clean-up retries.
    """
    if not is_sqlite():
        return
    path = connection.settings_dict["NAME"]
    with closing(sqlite3.connect(path, timeout=CHECKPOINT_TIMEOUT_SECONDS)) as database:
        database.execute("PRAGMA wal_checkpoint(PASSIVE)")  # copies pages without the write lock
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
