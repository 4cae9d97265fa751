"""Raw SQL for the frequent queries whose ORM equivalents are measurably too slow."""

from typing import Any

from diagnosis_site.db.queries import fetch_all, fetch_prepared


def fetch_token_state(digest: str) -> tuple[object, ...] | None:
    """Return the mutable columns of the token with `digest` and of its user, or None.

    There is a row for each clinic of the site, with its columns and the user's membership.
    It runs on every API request, and takes 0.05 ms of CPU time against 0.9 ms with the ORM.
    """
    rows = fetch_prepared(
        """SELECT expires_at, revoked_at, last_used_at, role, is_active, member.id, clinic.*
        FROM accounts_token token JOIN accounts_user account ON account.id = token.user_id
        CROSS JOIN clinics_clinic clinic LEFT JOIN accounts_user_clinics member
            ON member.user_id = account.id AND member.clinic_id = clinic.id
        WHERE digest = %s ORDER BY clinic.id""",
        [digest],
    )
    return tuple(rows) or None


def fetch_custom_field_states() -> list[tuple[Any, str, Any]]:
    """Return each custom field's id, label and retirement flag, as the driver gives them.

    It runs on every request, where the ORM would take three times as long.
    """
    return fetch_prepared("SELECT id, label, is_retired FROM patients_customfield ORDER BY id")


def fetch_distinct_values(table: str, column: str) -> list[str]:
    """Return the sorted distinct values of the indexed `column`. Both arguments must be trusted.

    This loose index scan reads one index entry per value, where DISTINCT would read every row.
    """
    rows = fetch_all(
        f"""WITH RECURSIVE scan(value) AS (
            SELECT MIN("{column}") FROM "{table}"
            UNION ALL
            SELECT (SELECT MIN("{column}") FROM "{table}" WHERE "{column}" > scan.value)
            FROM scan WHERE scan.value IS NOT NULL
        ) SELECT value FROM scan WHERE value IS NOT NULL"""
    )
    return [value for (value,) in rows]
