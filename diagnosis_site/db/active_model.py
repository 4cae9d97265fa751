"""The query for a disease's active model and policy, which runs on every assessment."""

from uuid import UUID

from django.db.models import Model

from diagnosis_site.db.queries import fetch_prepared


def fetch_active_ids(
    disease: str,
    clinic_id: int | None,
    *,
    versions: type[Model],
    activations: type[Model],
    policies: type[Model],
) -> tuple[UUID | None, int]:
    """Return the id of the active version of `disease`, unless destroyed, and of its policy.

    The policy is that of `clinic_id`. Ignore its id if `clinic_id` is None.
    The ORM takes several times longer to build this query than the database takes to run it.
    """
    sql = f"""
        SELECT
            (SELECT id FROM {versions._meta.db_table} WHERE destroyed_at IS NULL AND id = (
                SELECT version_id FROM {activations._meta.db_table}
                WHERE disease = %s ORDER BY id DESC LIMIT 1)),
            (SELECT MAX(id) FROM {policies._meta.db_table} WHERE disease = %s AND clinic_id = %s)
    """
    [(version_id, policy_id)] = fetch_prepared(sql, [disease, disease, clinic_id])
    return UUID(str(version_id)) if version_id else None, policy_id
