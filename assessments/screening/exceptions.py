"""Conflicts between users of the queue."""

from django.utils.translation import gettext

from assessments.screening.models import QueueEntry, QueueStatus
from diagnosis_site.exceptions import ConflictError


def describe_closure(entry: QueueEntry) -> str:
    """Return a sentence that says who completed or removed `entry`."""
    text = (
        gettext("%(name)s has already completed this visit.")
        if entry.status == QueueStatus.COMPLETED
        else gettext("%(name)s has removed this visit from the queue.")
    )
    return text % {"name": entry.closed_by}


class ClosedEntryError(ConflictError):
    """The queue entry has been completed or removed."""

    def __init__(self, entry: QueueEntry) -> None:
        consequence = gettext("Your answers were not saved.")
        super().__init__(f"{describe_closure(entry)} {consequence}")


class StaleEntryError(ConflictError):
    """The queue entry has been updated since its form was rendered."""

    def __init__(self) -> None:
        super().__init__(
            gettext(
                "The nurse changed this visit while you had it open. Check the answers, and send "
                "the form again."
            )
        )
