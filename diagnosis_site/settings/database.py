"""PostgreSQL connection options that depend on the server's address."""

import os
import ssl
from typing import Any

LOCAL_HOSTS = ("", "localhost", "127.0.0.1", "::1")


def get_tls_options(database: dict[str, Any]) -> dict[str, str]:
    """Verify a remote server's certificate, unless the operator has chosen an `sslmode`.

    libpq's default accepts any certificate, and falls back to plain text.
    """
    options = database.get("OPTIONS", {})
    host = database["HOST"] or options.get("host") or os.environ.get("PGHOST", "")
    is_mode_chosen = "sslmode" in options or "PGSSLMODE" in os.environ
    if is_mode_chosen or host in LOCAL_HOSTS or host.startswith("/"):
        return {}
    authorities = os.environ.get("PGSSLROOTCERT") or ssl.get_default_verify_paths().cafile
    return {"sslmode": "verify-full", "sslrootcert": authorities or "system"}
